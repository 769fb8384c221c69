"""Months of nights and releases on a noisy free tier, with the default policy and a clock that the test controls.

Only the network is replaced. For the figures in docs/policy.md, set SIMULATION_SCALE=5 and pass `-s`.
"""

import json
import os
import random
import time

import pytest
from support import GOOD, SCHEMA, chat_body

from modelseam.calling.client import Client
from modelseam.contract.project import find_files, read_project
from modelseam.contract.selection import Selection
from modelseam.findings import Finding, Reply
from modelseam.history.store import open_store
from modelseam.probing import sampler
from modelseam.probing.plan import plan_of
from modelseam.probing.probe import probe, probe_for_release
from modelseam.probing.sequential import EndpointSampling, Outcome, Standing
from modelseam.signals import Signal

SCALE = int(os.environ.get("SIMULATION_SCALE", "1"))
RUNS = {1: 100 * SCALE, 20: 50 * SCALE, 100: 40 * SCALE}  # by the number of prompts
DAY, TIMEOUT = 86400, 30
ERRORS, BAD_JSON, RUNS_WITH_AN_OUTAGE, LONGEST_OUTAGE = 0.035, 0.01, 0.05, 20
SIZES = pytest.mark.parametrize("prompts", RUNS)


def reply(body, status=200):
    return Reply(status, {"content-type": "application/json"}, json.dumps(body).encode())


def failure(status, message="try again"):
    return reply({"error": {"message": message}}, status)


class FreeTier:
    """The endpoint and the clock. `fault(prompt)` may return a reply to give in place of a healthy one."""

    def __init__(self, repo, monkeypatch, prompts):
        self.rng, self.time, self.repo, self.prompts = random.Random(prompts), time.time(), repo, prompts
        self.fault, self.outage, self.is_noisy, self.slowness = lambda prompt: None, (0, 0), False, 1.0
        self.outage_share = RUNS_WITH_AN_OUTAGE
        monkeypatch.setattr(time, "time", self.now)
        monkeypatch.setattr(sampler, "Clock", lambda: self)
        monkeypatch.setattr(Client, "post", self.post)
        names = [f"p{number}" for number in range(prompts)]
        for name in names:
            repo.write(f"prompts/{name}.txt", f"Answer question {name} in JSON.")
        contract = {"endpoints": {"main": repo.endpoint(error_format=None)}, "limits": {"timeout": f"{TIMEOUT}s"}}
        repo.write(
            "modelseam.contract.yml",
            {"version": 1, **contract, "prompts": {name: {"schema": SCHEMA} for name in names}},
        )
        repo.policy(gate={})
        assert repo.run("record").status == 0
        self.load()
        self.store = open_store(str(repo.path))
        for _ in range(3):
            self.night()
        self.is_noisy = True

    def now(self):
        return self.time

    def sleep(self, seconds, cancel):
        self.time += seconds

    def load(self):
        self.project = read_project(find_files(None, None, {}))._replace(may_call_live=True)
        self.calls = plan_of(self.project, Selection()).calls

    def post(self, call, target, *, malformed=False, **options):
        answer = failure(400, "no input") if malformed else self._answer(call.prompt.name)
        # Calls vary by 35%, whole nights by 20%, and one call in 20 stalls.
        seconds = self.slowness * self.rng.lognormvariate(-0.2, 0.35) * self.rng.choices([1, 5], [19, 1])[0]
        if answer.status != 200:
            seconds = TIMEOUT if answer.broken else 0.05
        self.time += seconds
        return answer._replace(latency_ms=seconds * 1000, received_at=self.time)

    def _answer(self, prompt):
        if self.outage[0] <= self.time < self.outage[1]:
            return failure(503)
        if self.is_noisy and self.rng.random() < ERRORS:
            return failure(self.rng.choice([429, 503]))
        return self.fault(prompt) or reply(chat_body("{" if self.is_noisy and self.rng.random() < BAD_JSON else GOOD))

    def _run(self, command, slower):
        self.slowness = slower * self.rng.lognormvariate(0, 0.2)
        if self.is_noisy and self.rng.random() < self.outage_share:
            start = self.time + self.rng.uniform(0, 0.8 * (self.prompts - 1))
            self.outage = (start, start + self.rng.uniform(0, LONGEST_OUTAGE))
        return command(self.project, self.calls, self.store, lambda *progress: None)

    def night(self, slower=1.0):
        self.time += DAY
        return self._run(probe, slower)

    def release(self):
        self.time += 60
        return self._run(probe_for_release, 1.0)


@pytest.fixture
def tier(repo, monkeypatch, prompts):
    made = FreeTier(repo, monkeypatch, prompts)
    yield made
    made.store.close()


def share(flags):
    return sum(map(bool, flags)) / len(flags)


def fails_half_the_time(tier, bad):
    return lambda prompt: bad if prompt == "p0" and tier.rng.random() < 0.5 else None


@SIZES
def test_healthy_nights_and_releases_are_green_and_cheap(tier, prompts):
    nights, releases = zip(*((tier.night(), tier.release()) for _ in range(RUNS[prompts])), strict=True)
    for name, reports in (("nights", nights), ("releases", releases)):
        red = share([report.exit_status for report in reports])
        drifted = share([any(signal.startswith("drift.") for signal in report.signals) for report in reports])
        planned = prompts + 1  # with the call for the error contract
        calls = sum(report.spent.calls for report in reports) / len(reports) / planned
        print(f"\n{prompts} prompts, {len(reports)} {name}: {red:.2%} red, {drifted:.2%} drift, {calls:.2f}x the calls")
        assert red <= 0.01
        assert drifted <= 0.03
        assert calls <= 1.5


@SIZES
def test_an_outage_of_up_to_twenty_seconds_in_every_run_fails_none(tier, prompts):
    tier.outage_share = 1
    red = share([tier.night().exit_status for _ in range(RUNS[prompts] // 2)])
    print(f"\n{prompts} prompts, an outage every night: {red:.2%} red")
    assert red <= 0.01


LASTING_FAULTS = {
    "error.server": failure(503),
    "error.rate_limit_no_retry_after": failure(429),
    "transport.unreachable": Reply(broken=Finding(Signal.UNREACHABLE, "refused")),
    "transport.timeout": Reply(broken=Finding(Signal.TIMEOUT, "no reply")),
    "error.model_not_found": failure(404, "The model `demo-1` does not exist"),
    "model.unexpected": reply(chat_body(model="other-2", tokens=(20, 9))),
    "usage.lost": reply(chat_body(tokens=None)),
}


@SIZES
def test_a_lasting_fault_is_red_at_once_and_the_first_release_after_it_passes(tier, prompts):
    for signal, answer in LASTING_FAULTS.items():
        tier.fault = lambda prompt, answer=answer: answer
        for _ in range(2):
            began = tier.time + DAY
            night = tier.night()
            assert night.exit_status
            assert signal in night.signals
            if Signal(signal).is_outage:
                timeouts = 3 if answer.broken else 0
                assert tier.time - began <= timeouts * TIMEOUT + 62
                assert night.spent.calls <= 5
        tier.fault = lambda prompt: None
        release = tier.release()
        assert release.exit_status == 0
        assert not [name for name in release.signals if name.startswith("drift.")]
        assert tier.night().exit_status == 0


@pytest.mark.parametrize("prompts", [1])
@pytest.mark.parametrize("text", ["You are out of credit.", ""])
def test_a_notice_in_place_of_json_is_named_and_holds_up_no_later_release(tier, text):
    tier.is_noisy, notice = False, reply(chat_body(text, tokens=None))
    once = iter([notice])
    tier.fault = lambda prompt: next(once, None)
    assert tier.night().exit_status == 0

    tier.fault = lambda prompt: notice
    night = tier.night()
    assert night.exit_status == 1
    assert "usage.lost" in night.signals
    tier.fault = lambda prompt: None
    assert tier.release().exit_status == 0


@pytest.mark.parametrize("prompts", [20])
def test_a_server_error_for_one_prompt_is_not_told_as_the_endpoints_outage(tier):
    tier.is_noisy, tier.fault = False, lambda prompt: failure(500) if prompt == "p7" else None
    [note] = [note for note in tier.night().notes if "failed" in note]
    assert note.startswith('"main" answered the other cases, but failed every try of p7')
    tier.fault = lambda prompt: failure(500)
    assert [note for note in tier.night().notes if note.startswith('every call to "main" failed')]


@pytest.mark.parametrize("prompts", [20])
def test_bad_answers_to_every_prompt_hold_up_no_later_release_but_those_to_one_do(tier):
    tier.is_noisy, empty = False, reply(chat_body(""))
    for broken, status in ((lambda prompt: True, 0), (lambda prompt: prompt == "p0", 1)):
        tier.fault = lambda prompt, broken=broken: empty if broken(prompt) else None
        assert [tier.night().exit_status for _ in range(2)] == [1, 1]
        tier.fault = lambda prompt: None
        assert tier.release().exit_status == status


@SIZES
@pytest.mark.parametrize("bad", [reply(chat_body("{")), failure(500)], ids=["bad JSON", "HTTP 500"])
def test_a_prompt_that_always_fails_is_red_the_first_night(tier, prompts, bad):
    tier.fault = lambda prompt: bad if prompt == "p0" else None
    for _ in range(3 * SCALE):
        assert {sample.prompt for sample in tier.night().results if sample.fails} == {"p0"}


@SIZES
def test_a_prompt_that_fails_half_the_time_is_red_within_three_nights(tier, prompts):
    caught = []
    for _ in range(RUNS[prompts]):
        tier.fault = fails_half_the_time(tier, reply(chat_body("{")))
        caught.append(any(tier.night().exit_status for _ in range(3)))
        tier.time += 8 * DAY  # so that the next trial knows nothing of this one
    print(f"\n{prompts} prompts, {len(caught)} trials: red within three nights in {share(caught):.1%}")
    assert share(caught) >= 0.8


@SIZES
def test_the_gate_stops_such_a_prompt_if_it_has_changed_and_lets_a_sound_change_through(tier, prompts):
    tier.repo.write("prompts/p0.txt", "A new wording.")
    tier.load()
    sound = share([tier.release().exit_status for _ in range(RUNS[prompts] // 2)])
    tier.fault = fails_half_the_time(tier, reply(chat_body("{")))
    stopped = share([tier.release().exit_status for _ in range(RUNS[prompts])])
    print(f"\n{prompts} prompts: the gate stops {stopped:.1%} of bad changes and {sound:.2%} of sound ones")
    assert stopped >= 0.9
    assert sound <= 0.01


@pytest.mark.parametrize("prompts", [1, 20])
def test_an_endpoint_that_slows_down_is_still_noticed(tier, prompts):
    for _ in range(27):
        tier.night()
    assert any("drift.latency" in tier.night(slower=5).signals for _ in range(3))


def is_red(rng, prompts, outcome_of_first_prompt=lambda: None):
    """One night of the sampling rule alone, which is quick enough to measure small rates."""
    sampling, now = EndpointSampling([Standing(1) for _ in range(prompts)], lambda reason: True), 0.0
    while turn := sampling.next_turn(now):
        now = turn.starts_at + 0.5
        (noise,) = rng.choices([Outcome.OUTAGE, Outcome.BAD_ANSWER, Outcome.PASSED], cum_weights=[0.035, 0.045, 1])
        sampling.finish(turn, (turn.case == 0 and outcome_of_first_prompt()) or noise, now)
    return not all(evidence.holds for evidence in sampling.cases)


def test_the_rule_keeps_false_alarms_under_one_percent_at_a_hundred_prompts():
    rng = random.Random(0)
    red = share([is_red(rng, 100) for _ in range(1000 * SCALE)])
    print(f"\nthe rule alone, 100 prompts: {red:.2%} red")
    assert red <= 0.01


@pytest.mark.parametrize("bad", [Outcome.BAD_ANSWER, Outcome.OUTAGE])
def test_the_rule_finds_a_prompt_that_fails_half_the_time_in_either_way(bad):
    rng = random.Random(0)
    trials = [any(is_red(rng, 1, lambda: rng.choice([bad, None])) for _ in range(3)) for _ in range(10_000)]
    print(f"\nthe rule alone, {bad.name} half the time: red within three nights in {share(trials):.1%}")
    assert share(trials) >= 0.8
