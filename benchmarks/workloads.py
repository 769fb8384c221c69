"""Seeded projects to time. To profile one: `python benchmarks/workloads.py NAME FOLDER [--count N] [--seed N]`."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import yaml
from measure import MODELSEAM, environment, run, serving
from samples import ITEMS_SCHEMA, LOOKUP_SCHEMA, SHARED_SCHEMA, distinct, png, prose, words
from server import MODEL

Json = dict[str, Any]
BASE_PATHS = {"openai-chat": "/v1", "openai-responses": "/v1", "anthropic": "", "gemini": "", "ollama": ""}
# Only what Jinja and promptfoo's Nunjucks both understand.
LOGIC = """{% if urgent %}Answer {{ customer.name | upper }} today.{% else %}Answer within NUMBER days.{% endif %}
{% for order in orders %}{{ loop.index }}. {{ order.item | trim }}{% if order.price > NUMBER %} (dear){% endif %}
{% endfor %}Tags: {{ customer.tags | join(", ") }}
"""
TOOLS = {name: {"description": f"Does a {name}.", "schema": LOOKUP_SCHEMA} for name in ("lookup", "refund")}
TOOL_RESULT = {"status": "sent", "carrier": "Acme Post"}


class Prompt(NamedTuple):
    text: str
    cases: list[Json]  # the vars of each
    fields: Json  # of its entry in the contract
    image: bytes = b""  # sent after the text
    steps: int = 0  # tool calls before the answer
    system: str = ""  # if there is one, the file is a list of messages


class Workload(NamedTuple):
    prompts: list[Prompt]
    endpoints: dict[str, Json]
    files: Mapping[str, str] = {}  # that the prompts include

    @property
    def calls(self) -> int:
        return sum(len(prompt.cases) for prompt in self.prompts)

    @property
    def requests(self) -> int:
        """One for each step of each case."""
        return sum(len(prompt.cases) * (prompt.steps + 1) for prompt in self.prompts)


def endpoint(api: str = "openai-chat", **fields: Any) -> Json:
    return {"api": api, "url": "${BENCH_URL}" + BASE_PATHS.get(api, "/custom"), "model": MODEL, **fields}


def prompt(random: Random, *, size: int = 400, cases: int = 1, logic: bool = False, reply: str = "shared") -> Prompt:
    """`reply` is `shared`, `schema` (one of its own), or a whole tag such as `items 200`."""
    seed = random.randrange(10**9)
    schemas = {"shared": "schema.json", "schema": distinct(seed)[0], "items": ITEMS_SCHEMA}
    kind, _, number = reply.partition(" ")
    text = prose(random, size)
    if logic:
        text += LOGIC.replace("NUMBER", str(seed % 100))
    text += f"Question: {{{{ question }}}}\n(ref {kind} {number or seed})\n"
    values = [{"question": words(random, 10)} | (_logic_vars(random) if logic else {}) for _ in range(cases)]
    return Prompt(text, values, {"schema": schemas[kind]} if kind in schemas else {})


def _logic_vars(random: Random) -> Json:
    return {
        "urgent": random.random() < 0.5,
        "customer": {"name": words(random, 2), "tags": words(random, 3).split()},
        "orders": [{"item": words(random, 3), "price": random.randrange(100)} for _ in range(random.randint(1, 6))],
    }


def alike(random: Random, count: int, at: Json | None = None, **options: Any) -> Workload:
    return Workload([prompt(random, **options) for _ in range(count)], {"main": at or endpoint()})


def with_includes(random: Random, count: int) -> Workload:
    """Prompts with logic of their own, which also include two of ten shared files."""
    files = {f"prompts/parts/{index}.txt": prose(random, 300) + LOGIC.replace("NUMBER", "9") for index in range(10)}
    prompts = []
    for made in alike(random, count, logic=True).prompts:
        tags = "".join(f'{{% include "{name}" %}}\n' for name in random.sample(sorted(files), 2))
        prompts.append(made._replace(text=tags + made.text))
    used = {name: text for name, text in files.items() if any(name in each.text for each in prompts)}
    return Workload(prompts, {"main": endpoint()}, used)


def message_lists(random: Random, count: int) -> Workload:
    return Workload([prompt(random)._replace(system=prose(random, 600)) for _ in range(count)], {"main": endpoint()})


def with_images(random: Random, count: int, size: int) -> Workload:
    return Workload([prompt(random)._replace(image=png(random, size)) for _ in range(count)], {"main": endpoint()})


def with_tools(random: Random, count: int, steps: int) -> Workload:
    fields = {"schema": "schema.json", "tools": TOOLS, "limits": {"steps": steps + 1}}
    prompts = [prompt(random, reply=f"steps {steps}")._replace(fields=fields, steps=steps) for _ in range(count)]
    return Workload(prompts, {"main": endpoint()})


def spread(random: Random, count: int, endpoints: int, varied: bool = False) -> Workload:
    """Prompts dealt over endpoints of every API, half of which stream."""
    kinds = [endpoint(api, stream=stream) for api in BASE_PATHS for stream in (False, True)] + [endpoint("custom")]
    named = {f"e{index}": kinds[index % len(kinds)] | {"params": {"seed": index}} for index in range(endpoints)}
    prompts = []
    for index in range(count):
        options: Json = {}
        if varied:
            options = {"size": random.choice([200, 1000, 4000]), "cases": random.randint(1, 3), "reply": "schema"}
        made = prompt(random, logic=varied and index % 3 == 0, **options)
        prompts.append(made._replace(fields=made.fields | {"endpoint": f"e{index % endpoints}"}))
    return Workload(prompts, named)


def _of_api(api: str, stream: bool) -> Callable[[Random, int], Workload]:
    return lambda random, count: alike(random, count, endpoint(api, stream=stream), reply="schema")


# name: (the usual count, the maker). The count is of prompts, unless the name says what else there is many of.
WORKLOADS: dict[str, tuple[int, Callable[[Random, int], Workload]]] = {
    "plain": (1000, alike),
    "schemas": (300, lambda random, count: alike(random, count, reply="schema")),
    "jinja": (300, lambda random, count: alike(random, count, logic=True)),
    "includes": (300, with_includes),
    "messages": (300, message_lists),
    "2-steps": (100, lambda random, count: with_tools(random, count, steps=2)),
    "20-steps": (100, lambda random, count: with_tools(random, count, steps=20)),
    "100kb-images": (50, lambda random, count: with_images(random, count, 100_000)),
    "1mb-images": (50, lambda random, count: with_images(random, count, 1_000_000)),
    "cases": (500, lambda random, count: alike(random, 1, cases=count)),
    "50kb-prompts": (50, lambda random, count: alike(random, count, size=50_000)),
    "500kb-prompts": (50, lambda random, count: alike(random, count, size=500_000)),
    "20kb-replies": (50, lambda random, count: alike(random, count, reply="items 200")),
    "200kb-replies": (50, lambda random, count: alike(random, count, reply="items 2000")),
    "endpoints": (200, lambda random, count: spread(random, count, endpoints=count)),
    "mixed": (100, lambda random, count: spread(random, count, endpoints=11, varied=True)),
    **{api: (100, _of_api(api, stream=False)) for api in [*BASE_PATHS, "custom"]},
    **{f"{api}-stream": (100, _of_api(api, stream=True)) for api in BASE_PATHS},
}


def make(name: str, count: int | None, seed: int) -> Workload:
    usual, maker = WORKLOADS[name]
    return maker(Random(seed), count or usual)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _messages(prompt: Prompt, image_part: Json) -> list[Json]:
    content = [{"type": "text", "text": prompt.text}, image_part] if prompt.image else prompt.text
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return [*system, {"role": "user", "content": content}]


def _write_prompt(prompt: Prompt, name: str, folder: Path) -> Json:
    """Returns its entry in the contract."""
    fields, case_fields = dict(prompt.fields), {}
    if prompt.image or prompt.system:
        fields["file"] = f"prompts/{name}.yml"
        text = yaml.dump({"messages": _messages(prompt, {"media": "photo"})}, Dumper=_Dumper, allow_unicode=True)
        (folder / fields["file"]).write_text(text, encoding="utf-8")
    else:
        (folder / f"prompts/{name}.txt").write_text(prompt.text, encoding="utf-8")
    if prompt.image:
        (folder / f"{name}.png").write_bytes(prompt.image)
        case_fields["files"] = {"photo": f"{name}.png"}
    if prompt.steps:
        case_fields["tool_results"] = {"lookup": TOOL_RESULT}
    return fields | {"cases": {f"c{number}": {"vars": case} | case_fields for number, case in enumerate(prompt.cases)}}


def write(workload: Workload, folder: Path) -> None:
    (folder / "prompts/parts").mkdir(parents=True)
    for name, text in workload.files.items():
        (folder / name).write_text(text, encoding="utf-8")
    entries = {f"p{index}": _write_prompt(each, f"p{index}", folder) for index, each in enumerate(workload.prompts)}
    (folder / "schema.json").write_text(json.dumps(SHARED_SCHEMA))
    contract = {"endpoints": workload.endpoints, "limits": {"body_bytes": 64 * 2**20}, "prompts": entries}
    for name, document in {"contract": contract, "policy": {"probe": {"budget": {"calls": 100_000}}}}.items():
        text = yaml.dump({"version": 1} | document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        (folder / f"modelseam.{name}.yml").write_text(text, encoding="utf-8")


def _promptfoo_files(prompt: Prompt, name: str, folder: Path) -> list[str]:
    """promptfoo runs no tool loop, so it gets each request of one as a prompt of its own."""
    if not (prompt.image or prompt.system or prompt.steps):
        return [f"prompts/{name}.txt"]
    messages = _messages(prompt, {"type": "image_url", "image_url": {"url": "{{ photo }}"}})
    files = []
    for step in range(prompt.steps + 1):
        files.append(f"{name}-{step}.json")
        (folder / files[-1]).write_text(json.dumps(messages))
        function = {"name": "lookup", "arguments": json.dumps({"order": step})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(TOOL_RESULT)})
    return files


def write_promptfoo(workload: Workload, folder: Path, url: str) -> None:
    """The same prompt files, vars and schemas, in the form that costs promptfoo least."""

    def tests_of(prompt: Prompt, name: str, labels: list[str] | None = None) -> list[Json]:
        schema = prompt.fields["schema"]
        asserts = [{"type": "is-json", "value": SHARED_SCHEMA if isinstance(schema, str) else schema}]
        photo = {"photo": f"file://{name}.png"} if prompt.image else {}
        only = {"prompts": labels} if labels else {}
        return [{"vars": case | photo, "assert": asserts} | only for case in prompt.cases]

    first = workload.prompts[0]
    named = {f"p{index}": each for index, each in enumerate(workload.prompts)}
    files = {name: _promptfoo_files(each, name, folder) for name, each in named.items()}
    prompts: list[Any] = [f"file://{file}" for own in files.values() for file in own]
    provider: Json = {"apiBaseUrl": f"{url}/v1", "apiKey": "unused"}
    if first.steps:
        tools = [
            {"name": name, "description": each["description"], "parameters": each["schema"]}
            for name, each in TOOLS.items()
        ]
        provider["tools"] = [{"type": "function", "function": tool} for tool in tools]
        tests = [{"vars": first.cases[0]}]  # with no assertion, since no one schema suits every step
    elif all(each.fields == first.fields and not each.image for each in workload.prompts):
        tests = tests_of(first, "p0")  # promptfoo crosses each test with every prompt, so one set of vars serves all
    else:
        prompts = [{"id": file, "label": name} for name, file in zip(named, prompts, strict=True)]
        tests = [test for name, each in named.items() for test in tests_of(each, name, [name])]
    config = {
        "prompts": prompts,
        "providers": [{"id": f"openai:chat:{MODEL}", "config": provider}],
        "defaultTest": {"options": {"disableVarExpansion": True}},
        "tests": tests,
    }
    (folder / "promptfooconfig.json").write_text(json.dumps(config))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a workload to a new folder, and records its goldens.")
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, help="of prompts, cases or endpoints")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    workload = make(arguments.name, arguments.count, arguments.seed)
    write(workload, arguments.folder)
    with serving() as url:
        run([MODELSEAM, "record"], arguments.folder, environment(BENCH_URL=url))
    print(f"{arguments.folder}: {workload.calls} goldens. Live commands need server.py running, at $BENCH_URL.")


if __name__ == "__main__":
    main()
