"""One cause on one line, the headline, the tables, and what is left out of published reports."""

import json
from xml.etree import ElementTree

import pytest
from made_reports import PRIVATE, PROMPTS, THIRD_OF_JANUARY, drift, healthy, outage, probe, sample, swap
from support import REPORT_SCHEMA

from modelseam.findings import Finding, Spent, Usage
from modelseam.reports.escape import prose
from modelseam.reports.formats import RENDERERS
from modelseam.reports.headline import headline
from modelseam.reports.json_report import render_json
from modelseam.reports.layout import dollars
from modelseam.reports.report import Report
from modelseam.signals import Action, Signal

text, markdown = RENDERERS["text"], RENDERERS["markdown"]
BROKEN = Finding(Signal.NOT_JSON, 'expected a value, in "Sure!"')


def as_json(report, **options):
    document = json.loads(render_json(report, **options))
    REPORT_SCHEMA.validate(document)
    return document


@pytest.mark.parametrize("output_format", ["text", "markdown", "junit"])
def test_a_swap_is_told_once(output_format):
    shown = RENDERERS[output_format](swap())
    if output_format == "junit":
        shown = ElementTree.fromstring(shown.encode()).find("testsuite/system-out").text
    assert shown.count("the reply names") == 1
    assert "10 prompts" in shown
    assert "input-token count" not in shown
    assert all(name in shown for name in [*PROMPTS, "drift.model", "drift.tokens"])


def test_json_has_each_cause_once_and_still_every_finding():
    document = as_json(swap())
    cause = {"signal": "model.unexpected", "action": "closed", "count": 10, "prompts": PROMPTS}
    assert document["causes"] == [cause | {"explains": ["drift.model", "drift.tokens"]}]
    assert len(document["findings"]) == 20


def test_drift_that_no_failure_explains_is_shown():
    report = swap()
    report = report._replace(findings=[*report.findings, *drift(Signal.DRIFT_TOKENS, "was 1, now 2", ["other"])])
    assert "other @ main: was 1, now 2" in text(report)


def test_errors_that_differ_only_in_their_ids_are_one_line_but_other_statuses_are_not():
    assert text(outage()).count("HTTP 503") == 1
    mixed = probe([*outage().results[:5], *outage(500).results[5:]])
    assert [text(mixed).count(status) for status in ("HTTP 503", "HTTP 500")] == [1, 1]


def test_each_diff_is_shown():
    changed = [Finding(Signal.PIN_CHANGED, "it changed", file=f"{name}.txt", diff=f"+{name}") for name in "ab"]
    assert [f"+{name}" in text(Report("check", findings=changed)) for name in "ab"] == [True, True]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('expected "large", but the reply names "small"', "expected `large`, but the reply names `small`"),
        ("HTTP 429, retry after 2s: Slow down please", "HTTP 429, retry after 2s: `Slow down please`"),
        ("the reply took 5.1s, and the limit is 5s (p95)", "the reply took 5.1s, and the limit is 5s (p95)"),
        ("it isn't JSON: 'say \"hi\" @you", 'it isn\'t JSON: `say "hi" @you`'),
        ("$.answer is missing; see www.example.com.", "`$.answer` is missing; see `www.example.com`."),
        ("raise `limits.cost` from $0.01", "raise `limits.cost` from \\$0.01"),
    ],
)
def test_our_words_are_prose_and_the_rest_is_code(message, expected):
    assert prose(message) == expected


def test_columns_that_say_nothing_are_left_out():
    assert " ".join(text(healthy()).split("\n")[0].split()) == "Prompt Endpoint Model Passed Latency Tokens a call"
    many = probe([sample("a", cost=0.002), sample("a", cost=0.004)] * 3)
    assert all(column in markdown(many) for column in ("Pass rate (95%)", "p95", "Cost a call", "$0.0030"))
    assert "Passed" not in markdown(outage())


@pytest.mark.parametrize("render", [text, markdown])
def test_a_pass_says_what_its_evidence_is(render):
    results = [
        sample(name, evidence=kind) for name, kind in zip("abc", ["recorded", "recorded", "written"], strict=True)
    ]
    assert "3 of 3 accepted (2 recorded, 1 written)" in render(Report("check", results))


@pytest.mark.parametrize("output_format", RENDERERS)
def test_every_format_gives_the_cost(output_format):
    assert "0.0042" in RENDERERS[output_format](healthy(spent=Spent(10, 210, 0.0042)))


def test_an_unknown_cost_is_null_and_never_zero():
    report = probe([sample("a", cost=0.5), sample("a", usage=Usage(5, 5, 10, cached_tokens=3))])
    document = as_json(report)
    assert [result["cost"] for result in document["results"]] == [0.5, None]
    assert (document["spent"]["cost"], document["stats"][0]["mean_cost"]) == (None, None)
    assert [result["usage"].get("cached_tokens", "absent") for result in document["results"]] == ["absent", 3]
    assert "(cost unknown)" in text(report)


def test_small_and_large_sums_of_money():
    assert [dollars(amount) for amount in (0, 0.0000123, 0.5, 1234.5)] == ["$0.00", "$0.000012", "$0.50", "$1,234.50"]


ONE_BROKEN = probe([*healthy().results[1:], *[sample(PROMPTS[0], BROKEN)] * 6])
SECRET_HOST = probe([each._replace(host=None) for each in outage().results], folder=".")


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (outage(failing_since=THIRD_OF_JANUARY), "billing: 0 of 10 on openrouter.ai, HTTP 503, since 3 January"),
        (SECRET_HOST, "app: 0 of 10 on main, HTTP 503"),
        (ONE_BROKEN, "billing: 9 of 10 on openrouter.ai, output.not_json in prompt-a"),
        (swap(), "billing: 0 of 10 on openrouter.ai, answered by small"),
        (swap("<!channel> @everyone"), "billing: 0 of 10 on openrouter.ai, model.unexpected"),
        (healthy(was_failing=True), "billing: 10 of 10 on openrouter.ai, passing again"),
        (healthy(drift(Signal.DRIFT_LATENCY, "slow")), "billing: 10 of 10 on openrouter.ai, warning: drift.latency"),
        (outage()._replace(command="gate"), "billing: release blocked, 0 of 10 on openrouter.ai, HTTP 503"),
        (Report("check", findings=[BROKEN], contract="eu.yml"), "eu.yml: check failed, output.not_json"),
    ],
)
def test_the_headline(report, expected):
    assert headline(report, "app") == expected


def test_a_failed_summary_says_what_broke_since_when_and_what_is_fine():
    backup = [sample(prompt, endpoint="backup") for prompt in PROMPTS]
    shown = markdown(probe([*ONE_BROKEN.results, *backup], failing_since=THIRD_OF_JANUARY))
    assert shown.split("\n")[0].endswith("failed: `billing`")
    assert "**Failing:** 1 of 10 cases on `main` at `openrouter.ai`, with the model `large`" in shown
    assert "(6 of 6 samples)" in shown
    assert "**Since:** 3 January 2027, 03:17 UTC" in shown
    assert "**Still fine:** every case on `backup`" in shown


@pytest.mark.parametrize(
    "name", ["mock.unmatched", "mock.differs", "mock.params", "drill.crash", "output.not_json", "error_contract.format"]
)
def test_a_published_report_quotes_no_request_and_no_reply(name):
    fix = PRIVATE if name.startswith("mock.") else None
    finding = Finding(Signal(name), PRIVATE, Action.OPEN, diff=PRIVATE, fix=fix)
    report = Report("check", [sample("a", finding, value=PRIVATE)], [finding])
    assert PRIVATE in json.dumps(as_json(report))
    assert PRIVATE not in json.dumps(as_json(report, with_content=False))


def test_a_published_drill_does_not_quote_the_programs_output():
    assert PRIVATE not in render_json(Report("drill", notes=[f"it said: {PRIVATE}"]), with_content=False)
