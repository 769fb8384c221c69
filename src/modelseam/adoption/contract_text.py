"""Writes the contract for the prompts that were adopted, and says what only a person can add to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from modelseam.adoption.entries import (
    Adopted,
    Entry,
    fields_of,
    has_jinja_logic,
    jinja_options_in,
    pinned_paths,
)
from modelseam.adoption.finding import Found, may_be_a_prompt
from modelseam.adoption.guessing import reads_like_a_system_prompt, role_in_name
from modelseam.adoption.scaffold import EXAMPLE_ENDPOINT, USUAL_TOKENS, InitOptions, Scaffold, contract_head
from modelseam.adoption.telling import findings
from modelseam.contract.file_settings import models_agree
from modelseam.contract.stubs import STUB, stubs_in
from modelseam.errors import ConfigError, some_of
from modelseam.evidence.strays import prompt_like_files
from modelseam.files.ignoring import git_ignores
from modelseam.files.yaml_writer import write_yaml

_EXAMPLE_MODEL = "meta-llama/llama-3.3-70b-instruct:free"
_MANY_STUBS = 100


class Draft(NamedTuple):
    text: str  # of the contract
    findings: list[str]  # the lines to show first
    to_do: list[str]
    is_sample: bool = False


def draft_contract(
    scaffold: Scaffold, options: InitOptions, endpoint: dict[str, Any], found: Found, adopted: Adopted
) -> Draft:
    entries = adopted.entries
    needs_options = any(map(has_jinja_logic, entries))
    jinja_options = jinja_options_in(scaffold.folder, found.code) if needs_options else {}
    endpoints, homes = _endpoints(endpoint, options, entries)
    prompts = {}
    for entry in entries:
        home = {} if homes[entry.name] == "main" else {"endpoint": homes[entry.name]}
        prompts[entry.name] = home | fields_of(entry, list(jinja_options))
    # No token is shorter than a character, so this leaves the usual room beside the longest prompt.
    longest = max(sum(len(part.file.text) for part in entry.parts) for entry in entries)
    text = contract_head(endpoints, USUAL_TOKENS + longest // 10_000 * 10_000)
    unused = _unused_files(scaffold, entries)
    if unused:
        text += write_yaml({"ignore": [_as_glob(path) for path in unused]})
    beside = dict.fromkeys(unused, "it was not looked at; to adopt it, name it with --prompts")
    adopted = adopted._replace(left_out=beside | adopted.left_out)
    text += write_yaml({"prompts": prompts})
    to_do = [*endpoint_step(scaffold, options, endpoints["main"]), *_steps(scaffold, entries, prompts, jinja_options)]
    return Draft(text, list(findings(found, adopted)), to_do)


def with_model(endpoint: dict[str, Any], options: InitOptions) -> dict[str, Any]:
    """The endpoint as a prompt that names no model needs it."""
    if "model" in endpoint or endpoint["api"] == "custom":
        return endpoint
    if options.url:
        raise ConfigError("--url needs --model too: the name of the model to call")
    return endpoint | {"model": _EXAMPLE_MODEL if endpoint["url"] == EXAMPLE_ENDPOINT["url"] else STUB}


def endpoint_step(scaffold: Scaffold, options: InitOptions, endpoint: Mapping[str, Any]) -> Iterator[str]:
    if options.url:
        return
    contract = scaffold.shown(scaffold.contract)
    if endpoint["url"] == EXAMPLE_ENDPOINT["url"]:
        yield f"In {contract}, the endpoint is an example: set its url, key_env and model."
        yield f"If you change key_env, replace {endpoint['key_env']} in the workflow too."
        return
    step = f"In {contract}, check that the endpoint is your program's: {endpoint['url']}, going by your environment."
    yield f"{step} Set its model." if endpoint.get("model") == STUB else step


def _endpoints(
    endpoint: dict[str, Any], options: InitOptions, entries: Sequence[Entry]
) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """An endpoint for each model that the files name, and the endpoint of each prompt."""
    named = [entry.settings["model"] for entry in entries if "model" in entry.settings]
    if named and "model" not in endpoint:
        endpoint = endpoint | {"model": _as_the_host_calls_it(max(named, key=named.count), endpoint["url"])}
    endpoints = {"main": with_model(endpoint, options)}
    homes = {}
    for entry in entries:
        model = entry.settings.get("model")
        suitable = [
            name for name, endpoint in endpoints.items() if not model or models_agree(model, endpoint.get("model"))
        ]
        homes[entry.name] = suitable[0] if suitable else str(model)
        if not suitable:
            endpoints[str(model)] = endpoint | {"model": _as_the_host_calls_it(str(model), endpoint["url"])}
    return endpoints, homes


def _as_the_host_calls_it(model: str, url: str) -> str:
    """A router takes `openai/NAME`, and OpenAI itself only `NAME`."""
    publisher, _, name = model.partition("/")
    host = urlsplit(url).hostname or ""
    return name if name and publisher.lower() in host.replace("googleapis", "google").split(".") else model


def _unused_files(scaffold: Scaffold, entries: Sequence[Entry]) -> list[str]:
    """The files that `check` would call unlisted."""
    pinned = {path for entry in entries for path in pinned_paths(entry)}
    unused = set(filter(may_be_a_prompt, prompt_like_files(scaffold.folder, pinned))) - pinned
    is_ignored = git_ignores(scaffold.folder.path)
    return sorted(path for path in unused if not is_ignored(path))


def _as_glob(path: str) -> str:
    # Without the slash, a name at the top would match at any depth.
    return re.sub(r"[\[*?]", r"[\g<0>]", path if "/" in path else f"/{path}")


def _steps(
    scaffold: Scaffold, entries: Sequence[Entry], prompts: Mapping[str, Any], jinja_options: Mapping[str, str]
) -> Iterator[str]:
    def names(having: str, value: Any = None) -> str:
        return some_of(
            [name for name, prompt in prompts.items() if having in prompt and value in (None, prompt[having])]
        )

    stubs = list(stubs_in(prompts))
    if stubs:
        stubbed = some_of(list(dict.fromkeys(str(path[0]) for path in stubs)))
        yield f"In {scaffold.shown(scaffold.contract)}, replace each {STUB} with a real value. They are in: {stubbed}."
    if len(stubs) > _MANY_STUBS:
        yield f"That is {len(stubs):,} values. `modelseam init -- COMMAND` needs none: it records your program's own."
    if doubtful := [entry.name for entry in entries if _may_be_a_system_prompt(entry)]:
        yield (
            f"These read like system prompts, but are sent as the user's message: {some_of(doubtful)}. If that is "
            "wrong, name the file under `system` in place of `file`, and add a question under `user`."
        )
    if replacing := names("template", "replace"):
        yield f"Delete any var that is not a placeholder, so that its braces stay as text, in: {replacing}."
    if ignoring := names("ignore_keys"):
        yield f"Check that nothing under `ignore_keys` changes what your program sends, in: {ignoring}."
    if jinja_options:
        yield f"Check the Jinja options {', '.join(jinja_options)}, taken from {next(iter(jinja_options.values()))}."
    if evaluated := [entry.name for entry in entries if entry.settings.get("evaluators")]:
        yield f"`evaluators` are not run. For an exact answer, add an `expect`, in: {some_of(evaluated)}."
    if any("jsonSchema" not in entry.settings for entry in entries):
        yield "Give a `schema` to each prompt that answers in JSON. Without one, any text passes."
    yield "Run `modelseam record`, which saves the replies in *.golden.yml files. Then `modelseam check`, and commit."


def _may_be_a_system_prompt(entry: Entry) -> bool:
    """Its placeholders may hold the user's question, or only settings, and the file does not say which."""
    main = entry.main
    if entry.system or main is None or main.layout == "messages" or role_in_name(entry.name) == "user":
        return False
    return reads_like_a_system_prompt(main.body)
