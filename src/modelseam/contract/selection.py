"""Which prompts and endpoints a command is about, and where in the contract a finding points."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelseam.contract.calls import Call, case_calls
from modelseam.contract.model import Contract, Prompt
from modelseam.errors import ConfigError, Mistake, some_of, suggest
from modelseam.findings import Finding
from modelseam.jsondata import KeyPath
from modelseam.signals import Signal

_ENDPOINT_KEYS = {Signal.AUTH: "key_env", Signal.MODEL_NOT_FOUND: "model", Signal.MODEL_UNEXPECTED: "model"}


class Selection(NamedTuple):
    prompt_names: Sequence[str] = ()
    endpoint_names: Sequence[str] = ()

    def prompts(self, contract: Contract) -> list[Prompt]:
        wanted = (
            ("prompt", self.prompt_names, [*contract.prompts, *contract.recordings.names]),
            ("endpoint", self.endpoint_names, contract.endpoints),
        )
        unknown = [
            f'there is no {kind} "{name}"; {suggest(name, known)}'
            for kind, names, known in wanted
            for name in names
            if name not in known
        ]
        if unknown:
            raise ConfigError(*unknown)
        names = dict.fromkeys(self.prompt_names or contract.prompts)
        return [contract.prompts[name] for name in names if name in contract.prompts]

    def takes_recording(self, name: str, endpoint: str) -> bool:
        return (not self.prompt_names or name in self.prompt_names) and self.takes(endpoint)

    def takes(self, endpoint: str) -> bool:
        return not self.endpoint_names or endpoint in self.endpoint_names

    def golden_prompts(self, contract: Contract) -> list[Prompt]:
        """Those that need a golden on a chosen endpoint."""
        return [prompt for prompt in self.prompts(contract) if any(map(self.takes, prompt.endpoints))]

    def golden_calls(self, contract: Contract) -> dict[str, list[Call]]:
        """By prompt, the calls that need a golden."""
        return {
            prompt.name: [call for call in case_calls(contract, prompt) if self.takes(call.endpoint.name)]
            for prompt in self.golden_prompts(contract)
        }

    def declared_calls(self, contract: Contract) -> list[Call]:
        """Those of the one declared prompt that is chosen."""
        for calls in self.golden_calls(contract).values():
            return calls
        raise self.nothing_to_do(contract)

    def nothing_to_do(self, contract: Contract) -> ConfigError:
        if self.endpoint_names and (contract.prompts or contract.recordings.names):
            return ConfigError(f"no chosen prompt uses {' or '.join(self.endpoint_names)}, so there is nothing to do")
        if recorded := [
            name for name in self.prompt_names or contract.recordings.names if name not in contract.prompts
        ]:
            what = f"{some_of(recorded)} can be recorded only by the program that sends it"
            return ConfigError(f"this needs a declared prompt, and {what}; run `modelseam record -- COMMAND`")
        message = "the contract has no prompts, so there is nothing to check; add one under `prompts`"
        message += ", or record your program's with `modelseam record -- COMMAND`"
        return ConfigError(Mistake(message, *contract.locate(("prompts",))))


def calls_of_case(calls: Sequence[Call], case: str | None) -> list[Call]:
    """Those of one prompt's calls that are for a case, which may be left out where there is only one."""
    names = list(dict.fromkeys(call.case_name for call in calls))
    if case is None and len(names) > 1:
        raise ConfigError(f'prompt "{calls[0].prompt.name}" has several cases; pass --case, and {suggest("", names)}')
    if case is not None and case not in names:
        raise ConfigError(f'prompt "{calls[0].prompt.name}" has no case "{case}"; {suggest(case, names)}')
    return [call for call in calls if case in (None, call.case_name)]


def located(findings: Iterable[Finding], contract: Contract, call: Call) -> tuple[Finding, ...]:
    """Points each finding at the prompt, the case or the endpoint, whichever the reader would change."""

    def placed(finding: Finding) -> Finding:
        signal, name = finding.signal, call.prompt.name
        if signal is Signal.UNEXPECTED:
            return at(finding, contract, ("prompts", name, "cases", call.case_name, "expect"))
        is_the_prompts = signal.is_output or signal in (Signal.USAGE_OVER_LIMIT, Signal.USAGE_OVER_COST)
        # A recording, and not the contract, names the model that its program asks for.
        if call.prompt.recorded and call.prompt.recorded.file and (is_the_prompts or signal.startswith("model.")):
            return finding._replace(file=call.prompt.recorded.file, line=1)
        if is_the_prompts and name in contract.prompts:
            return at(finding, contract, ("prompts", name))
        return at(finding, contract, ("endpoints", call.endpoint.name, _ENDPOINT_KEYS.get(signal, "")))

    return tuple(map(placed, findings))


def at(finding: Finding, contract: Contract, path: KeyPath) -> Finding:
    file, line = contract.locate(path)
    return finding._replace(file=file, line=line)
