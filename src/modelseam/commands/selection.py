"""Which prompts and endpoints a command is about, and where in the contract a finding points."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelseam.calling.client import Attempt
from modelseam.contract.calls import case_calls, case_name
from modelseam.contract.model import Call, Contract, Prompt
from modelseam.errors import ConfigError, Mistake, suggest
from modelseam.findings import Finding
from modelseam.jsondata import KeyPath
from modelseam.reports.report import Sample
from modelseam.signals import Signal


class Selection(NamedTuple):
    prompt_names: Sequence[str] = ()
    endpoint_names: Sequence[str] = ()

    @property
    def is_everything(self) -> bool:
        return not self.prompt_names and not self.endpoint_names

    def prompts(self, contract: Contract) -> list[Prompt]:
        wanted = (
            ("prompt", self.prompt_names, contract.prompts),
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
        return [contract.prompts[name] for name in dict.fromkeys(self.prompt_names or contract.prompts)]

    def takes(self, endpoint: str) -> bool:
        return not self.endpoint_names or endpoint in self.endpoint_names

    def golden_calls(self, contract: Contract) -> dict[str, list[Call]]:
        """By prompt, the calls that need a golden. A run that would check nothing is refused."""
        calls = {
            prompt.name: chosen
            for prompt in self.prompts(contract)
            if (chosen := [call for call in case_calls(contract, prompt) if self.takes(call.endpoint.name)])
        }
        if not calls:
            raise self.nothing_to_do(contract)
        return calls

    def nothing_to_do(self, contract: Contract) -> ConfigError:
        if contract.prompts:
            return ConfigError(f"no chosen prompt uses {' or '.join(self.endpoint_names)}, so there is nothing to do")
        message = "the contract has no prompts, so there is nothing to check; add one under `prompts`"
        return ConfigError(Mistake(message, *contract.locate(("prompts",))))


def located(findings: Iterable[Finding], contract: Contract, call: Call) -> tuple[Finding, ...]:
    """Points each finding at the prompt, the case or the endpoint, whichever the reader would change."""

    def place(signal: Signal) -> KeyPath:
        if signal is Signal.UNEXPECTED:
            return "prompts", call.prompt.name, "cases", case_name(call), "expect"
        if (signal.is_output or signal is Signal.USAGE_OVER_LIMIT) and call.prompt.name in contract.prompts:
            return "prompts", call.prompt.name
        key = {Signal.AUTH: "key_env", Signal.MODEL_NOT_FOUND: "model", Signal.MODEL_UNEXPECTED: "model"}.get(
            signal, ""
        )
        return "endpoints", call.endpoint.name, key

    return tuple(at(finding, contract, place(finding.signal)) for finding in findings)


def at(finding: Finding, contract: Contract, path: KeyPath) -> Finding:
    file, line = contract.locate(path)
    return finding._replace(file=file, line=line)


def sample_of(attempt: Attempt, findings: tuple[Finding, ...]) -> Sample:
    call, judged = attempt.call, attempt.judged
    accepted = judged.accepted
    return Sample(
        call.prompt.name,
        case_name(call),
        call.endpoint.name,
        "accepted" if accepted else "rejected",
        call.prompt.sha,
        attempt.model_id,
        findings,
        attempt.redactor.value(judged.value) if accepted else None,
        attempt.number,
        attempt.reply.latency_ms,
        judged.first_token_ms,
        judged.usage,
    )


def skipped(call: Call, findings: tuple[Finding, ...] = ()) -> Sample:
    names = (call.prompt.name, case_name(call), call.endpoint.name)
    return Sample(*names, "skipped", call.prompt.sha, call.endpoint.model_id(), findings)
