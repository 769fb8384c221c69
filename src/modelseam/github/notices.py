"""Opens an issue for a warning that needs a person, since a warning on a green night reaches nobody.

We never close such an issue. Once a person has, it does not come back for the same thing.
"""

import re
import time
from collections.abc import Iterator, Sequence

from modelseam.contract.calls import sha256
from modelseam.github.context import repository_name, run_link
from modelseam.github.incident import contract_as_code
from modelseam.github.issues_api import LONGEST_BODY, Issue, IssuesApi, Update
from modelseam.reports.causes import Cause, Group, causes
from modelseam.reports.headline import endpoint_states, title
from modelseam.reports.layout import moment
from modelseam.reports.markdown import render_cause
from modelseam.reports.report import Report
from modelseam.signals import Signal

_TITLES = {
    Signal.DRIFT_TOKENS: "token counts changed on {where}",
    Signal.DRIFT_LATENCY: "replies got slower on {where}",
    Signal.DRIFT_PASS_RATE: "the pass rate fell on {where}",
    Signal.MODEL_RETIRING: "the model on {where} will retire",
}
# These are raised night after night, with other figures each time. They count as new only after a week's rest.
_LASTING = (Signal.DRIFT_LATENCY, Signal.DRIFT_PASS_RATE)
_REST_SECONDS = 7.5 * 86400  # the half day lets a weekly probe continue the same spell
_DATE = r"\d{4}-\d\d-\d\d"
_MOST_FACTS = 500


def keep_notices(api: IssuesApi, report: Report, scope: str) -> Iterator[Update]:
    """One issue for each signal and endpoint. A signal that the policy makes a failure is in the incident issue."""
    for cause in causes(report):
        if cause.signal not in _TITLES or cause.fails:
            continue
        by_endpoint: dict[str | None, list[Group]] = {}
        for group in cause.groups:
            by_endpoint.setdefault(group.example.endpoint, []).append(group)
        for endpoint, groups in by_endpoint.items():
            marker = f"<!-- modelseam notice {sha256(f'{scope} {cause.signal} {endpoint}')[:16]} -->"
            yield _keep_notice(api, report, cause._replace(groups=groups), marker)


def _keep_notice(api: IssuesApi, report: Report, cause: Cause, marker: str) -> Update:
    earlier = list(api.ours(marker, state="all"))
    facts = _facts(cause)
    is_new = _is_new(cause, facts, earlier)
    issue = next((each for each in earlier if each.is_open), None)
    if issue is None and is_new:
        number = api.open(_title(report, cause), _body(report, cause, marker, facts))
        return Update(f"opened issue {number} for {cause.signal}", is_news=True)
    if issue is None:
        closed = earlier[0]
        if cause.signal in _LASTING:
            api.edit(closed, body=re.sub(r"<!-- seen \d+ -->", _seen_now(), closed.body))
        return Update(f"issue {closed.number} for {cause.signal} was closed, so none is opened", is_news=False)

    api.edit(issue, title=_title(report, cause), body=_body(report, cause, marker, facts | _facts_in(issue)))
    if is_new:
        api.comment(issue, f"There is more of this, and the issue now shows the latest. {run_link()}")
    return Update(f"issue {issue.number} for {cause.signal} is still open", is_news=is_new)


def _is_new(cause: Cause, facts: set[str], earlier: Sequence[Issue]) -> bool:
    if cause.signal in _LASTING:
        seen = [int(time_seen) for issue in earlier for time_seen in re.findall(r"<!-- seen (\d+) -->", issue.body)]
        return time.time() - max(seen, default=0) > _REST_SECONDS
    return not facts <= {fact for issue in earlier for fact in _facts_in(issue)}


def _facts(cause: Cause) -> set[str]:
    """Hashes of what was found: each prompt's change of token count, or each model with its last day."""
    if cause.signal in _LASTING:
        return set()
    if cause.signal is Signal.MODEL_RETIRING:
        # Only the first name and the date: the message also counts the days that are left.
        messages = [each.finding.message for each in cause.occurrences]
        found = [(re.findall(r'"[^"]*"', message)[:1], re.findall(_DATE, message)) for message in messages]
        return {sha256(repr(fact))[:8] for fact in found}
    return {sha256(f"{each.prompt} {each.finding.message}")[:8] for each in cause.occurrences[:_MOST_FACTS]}


def _facts_in(issue: Issue) -> set[str]:
    found = re.search(r"<!-- facts ([\w ]*) -->", issue.body)
    return set(found[1].split()[:_MOST_FACTS]) if found else set()


def _seen_now() -> str:
    return f"<!-- seen {time.time():.0f} -->"


def _title(report: Report, cause: Cause) -> str:
    example = cause.groups[0].example
    hosts = {state.name: state.host for state in endpoint_states(report)}
    text = _TITLES[cause.signal].format(where=hosts.get(example.endpoint or "") or example.endpoint or "the endpoint")
    # A model's id may hold a date too, so quoted text is left out.
    last_day = re.search(_DATE, re.sub(r'"[^"]*"', "", example.finding.message))
    if cause.signal is Signal.MODEL_RETIRING and last_day:
        text += f" on {last_day[0]}"
    return title(report, repository_name(), text)


def _body(report: Report, cause: Cause, marker: str, facts: set[str]) -> str:
    return (
        f"{marker}\n<!-- facts {' '.join(sorted(facts))} -->\n{_seen_now()}\n"
        f"The live probe of {contract_as_code(report)} has a warning, which fails nothing. {run_link()}\n\n"
        f"{render_cause(report, cause, LONGEST_BODY)}\n"
        f"---\n\nLast seen on {moment(time.time())}. Close this issue when you have looked into it: "
        "it will not come back for the same thing.\n"
    )
