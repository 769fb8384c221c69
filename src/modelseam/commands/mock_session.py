"""The goldens that a mock serves, and what its callers are found to have done."""

import os
from collections.abc import Sequence

from modelseam.bounds import MESSAGE_CHARS
from modelseam.commands.check import pin_findings
from modelseam.commands.selection import Selection
from modelseam.contract.policy import decide
from modelseam.contract.project import Project
from modelseam.evidence.golden_format import read_goldens
from modelseam.evidence.pins import reply_key
from modelseam.findings import Finding
from modelseam.judge import judge_text
from modelseam.serving.environment import mock_environment
from modelseam.serving.matching import Pinned
from modelseam.serving.mock import Mock
from modelseam.signals import Signal


class Stage:
    """The goldens that a mock serves. An outdated one is served too, and reported if it was used."""

    def __init__(self, project: Project, selection: Selection) -> None:
        self.project = project
        self._calls = selection.golden_calls(project.contract)
        self._goldens = read_goldens(project.files.folder, (project.contract.prompts[name] for name in self._calls))
        self.pinned = [
            Pinned(call, golden.replies.get(reply_key(call)) if golden else None)
            for name, (_, golden) in self._goldens.items()
            for call in self._calls[name]
        ]

    def open(self, port: int = 0, faults: Sequence[str] = ()) -> Mock:
        mock = Mock(self.project.contract, self.pinned, port)
        try:
            if faults:
                mock.fail(*faults)
        except BaseException:
            mock.close()
            raise
        return mock

    def environment(self, url: str) -> dict[str, str]:
        # A test's calls do not belong in the history, unless the caller names a store for them.
        return {"MODELSEAM_STORE": "off", **os.environ, **mock_environment(self.project.contract, url, os.environ)}

    def golden_faults(self, prompts: Sequence[str | None]) -> list[Finding]:
        goldens = {name: self._goldens[name] for name in prompts if name}
        findings, current = pin_findings(self.project, self._calls, goldens)
        for call, golden in current:
            breaches = judge_text(golden.reply, call._replace(case=None)).findings if golden else ()
            findings += [
                each._replace(message=each.message[:MESSAGE_CHARS], file=goldens[call.prompt.name][0])
                for each in breaches
            ]
        return [finding for finding in findings if finding.signal is not Signal.GOLDEN_ORPHAN]

    def findings(self, mock: Mock, *, must_be_used: bool) -> tuple[Finding, ...]:
        findings = [*mock.findings, *self.golden_faults([call.prompt for call in mock.calls])]
        if must_be_used and not mock.calls and not mock.findings:
            findings.append(Finding(Signal.MOCK_UNUSED, "no request came, so nothing about the prompts was proved"))
        return decide(findings, self.project.policy)
