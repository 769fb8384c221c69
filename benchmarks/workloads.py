"""Seeded projects to time. To profile one: `python benchmarks/workloads.py NAME FOLDER [--count N] [--seed N]`."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import yaml
from measure import MODELSEAM, environment, run, serving
from samples import ITEMS_SCHEMA, SHARED_SCHEMA, distinct, prose, words
from server import MODEL

Json = dict[str, Any]
BASE_PATHS = {"openai-chat": "/v1", "openai-responses": "/v1", "anthropic": "", "gemini": "", "ollama": ""}
# Only what Jinja and promptfoo's Nunjucks both understand.
LOGIC = """{% if urgent %}Answer {{ customer.name | upper }} today.{% else %}Answer within NUMBER days.{% endif %}
{% for order in orders %}{{ loop.index }}. {{ order.item | trim }}{% if order.price > NUMBER %} (dear){% endif %}
{% endfor %}Tags: {{ customer.tags | join(", ") }}
"""


class Prompt(NamedTuple):
    text: str
    cases: list[Json]  # the vars of each
    fields: Json  # of its entry in the contract


class Workload(NamedTuple):
    prompts: list[Prompt]
    endpoints: dict[str, Json]

    @property
    def calls(self) -> int:
        return sum(len(prompt.cases) for prompt in self.prompts)


def endpoint(api: str = "openai-chat", **fields: Any) -> Json:
    return {"api": api, "url": "${BENCH_URL}" + BASE_PATHS.get(api, "/custom"), "model": MODEL, **fields}


def prompt(random: Random, *, size: int = 400, cases: int = 1, logic: bool = False, reply: str = "shared") -> Prompt:
    """`reply` is `shared`, `schema` (one of its own), or a whole tag such as `items 200`."""
    seed = random.randrange(10**9)
    schemas = {"shared": "schema.json", "schema": distinct(seed)[0], "items": ITEMS_SCHEMA}
    kind, _, number = reply.partition(" ")
    text = prose(random, size) + LOGIC.replace("NUMBER", str(seed % 100)) * logic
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


def write(workload: Workload, folder: Path) -> None:
    (folder / "prompts").mkdir(parents=True)
    entries = {}
    for index, (text, cases, fields) in enumerate(workload.prompts):
        (folder / "prompts" / f"p{index}.txt").write_text(text, encoding="utf-8")
        entries[f"p{index}"] = fields | {"cases": {f"c{number}": {"vars": case} for number, case in enumerate(cases)}}
    (folder / "schema.json").write_text(json.dumps(SHARED_SCHEMA))
    contract = {"endpoints": workload.endpoints, "limits": {"body_bytes": 64 * 2**20}, "prompts": entries}
    for name, document in {"contract": contract, "policy": {"probe": {"budget": {"calls": 100_000}}}}.items():
        text = yaml.dump({"version": 1} | document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        (folder / f"modelseam.{name}.yml").write_text(text, encoding="utf-8")


def write_promptfoo(workload: Workload, folder: Path, url: str) -> None:
    """The same prompt files, vars and schemas, in the form that costs promptfoo least."""

    def tests_of(prompt: Prompt, **extra: Any) -> list[Json]:
        schema = prompt.fields["schema"]
        asserts = [{"type": "is-json", "value": SHARED_SCHEMA if isinstance(schema, str) else schema}]
        return [{"vars": case, "assert": asserts, **extra} for case in prompt.cases]

    first = workload.prompts[0]
    prompts: list[Any] = [f"file://prompts/p{index}.txt" for index in range(len(workload.prompts))]
    if all(prompt.fields == first.fields for prompt in workload.prompts):
        tests = tests_of(first)  # promptfoo crosses each test with every prompt, so the first one's vars serve all
    else:
        prompts = [{"id": file, "label": f"p{index}"} for index, file in enumerate(prompts)]
        tests = [test for index, each in enumerate(workload.prompts) for test in tests_of(each, prompts=[f"p{index}"])]
    config = {
        "prompts": prompts,
        "providers": [{"id": f"openai:chat:{MODEL}", "config": {"apiBaseUrl": f"{url}/v1", "apiKey": "unused"}}],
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
