"""What to try next, decided with no server, no clock and no file."""

import pytest
from support import GOOD, SCHEMA, as_bytes, chat, error, signals
from support_agent import LOOKUP, ORDER, says

from modelseam.calling.attempt import assess
from modelseam.calling.attempts import Attempts, Done, Rules, Send, Wait, library_rules
from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import address
from modelseam.contract.model import Case, Endpoint, Limits, OfferedTool
from modelseam.contract.policy import Policy
from modelseam.findings import Finding, Reply
from modelseam.judge.reply import judge
from modelseam.messages import Media, Message, Tool, text_message
from modelseam.redaction import Redactor
from modelseam.schemas.validator import sent_schema
from modelseam.signals import Action, Signal

MAIN, SPARE, THIRD = (Endpoint(name, "openai-chat", "", "demo-1") for name in ("main", "spare", "third"))
POLICY = Policy()
HELLO = text_message("user", "hi")
BAD = chat("{")


def question(messages=(HELLO,), case=None, **fields):
    prompt = built_in_prompt("ping")._replace(**{"schema": sent_schema(SCHEMA), "repair": True} | fields)
    return address(prompt, MAIN, messages, case)


def loop(**fields):
    tools = {"lookup": OfferedTool(Tool("lookup", None, ORDER), sent_schema(ORDER))}
    case = Case("late", {}, (), tool_results={"lookup": "sent"})
    return question(case=case, tools=tools, **fields)


def wait_for(seconds):
    return error(429, headers={"retry-after": str(seconds)})


def attempt(call, say, policy=POLICY):
    reply = Reply(say.status, {"content-type": "application/json", **say.headers}, as_bytes(say.body))
    return assess(call, reply, judge(call.request, reply, call.expectations), policy, Redactor(), offline=True)


def play(*replies, call=None, fallbacks=(), policy=POLICY, rules=None):
    """Each request as "phase endpoint", and the end, which must come with the last reply."""
    attempts = Attempts(call or question(), rules or library_rules(policy, fallbacks))
    step, sent = attempts.first, []
    for say in replies:
        send = step.then if isinstance(step, Wait) else step
        assert isinstance(send, Send), f"it ended after {sent}"
        sent.append(f"{send.phase} {send.call.endpoint.name}")
        step = attempts.next(attempt(send.call, say, policy))
    assert isinstance(step, Done), f"it went on after {sent}"
    return sent, step


@pytest.mark.parametrize(
    ("replies", "phases", "found"),
    [
        ([chat()], [], []),
        ([BAD, chat()], ["repairing"], ["output.repaired"]),
        ([wait_for(1), chat()], ["retrying"], []),
        ([error(500), chat()], ["retrying"], []),
        ([wait_for(1), BAD, chat()], ["retrying", "repairing"], ["output.repaired"]),
        ([BAD, wait_for(1), chat()], ["repairing", "retrying"], ["output.repaired"]),
    ],
)
def test_ways_to_an_answer(replies, phases, found):
    sent, done = play(*replies)
    assert (sent[1:], done.accepted, signals(done)) == ([f"{phase} main" for phase in phases], True, found)


@pytest.mark.parametrize(
    ("replies", "root"),
    [
        ([BAD, BAD], "output.not_json"),
        ([wait_for(1), wait_for(1)], "error.rate_limit"),
        ([wait_for(11)], "error.rate_limit"),
        ([error(401)], "error.auth"),
        ([error(500, headers={"x-should-retry": "false"})], "error.server"),
        ([chat(finish="content_filter")], "output.refused"),
    ],
)
def test_each_second_chance_comes_once_and_only_where_it_can_help(replies, root):
    _, done = play(*replies)
    assert (done.accepted, signals(done)[0]) == (False, root)


@pytest.mark.parametrize(("say", "longest", "low", "high"), [(wait_for(3), 10, 3, 3), (error(500), 0.01, 0.001, 0.01)])
def test_a_wait_is_the_named_one_or_a_short_one_within_the_policy(say, longest, low, high):
    call = question()
    step = Attempts(call, library_rules(POLICY._replace(retry_max_wait=longest), ())).next(attempt(call, say))
    assert low <= step.seconds <= high


def test_a_longest_wait_of_zero_allows_no_retry():
    assert not play(wait_for(0), policy=POLICY._replace(retry_max_wait=0))[1].accepted


@pytest.mark.parametrize("say", [BAD, error(500)])
def test_a_probe_neither_repairs_nor_retries_a_plain_outage(say):
    assert not play(say, rules=Rules(POLICY))[1].accepted


def test_a_prompt_may_forbid_the_repair():
    assert not play(BAD, call=question(repair=False))[1].accepted


def test_fallbacks_come_in_order_and_the_first_outage_is_the_cause():
    sent, done = play(error(500), error(404, "no such model", code="model_not_found"), chat(), fallbacks=[SPARE, THIRD])
    assert sent == ["sending main", "falling_back spare", "falling_back third"]
    assert (signals(done), done.outage.signal) == (["model.fallback"], "error.server")


def test_bad_output_never_leads_to_a_fallback():
    assert play(BAD, BAD, fallbacks=[SPARE])[0] == ["sending main", "repairing main"]


def test_a_fallback_gets_the_question_without_the_repair():
    _, done = play(BAD, error(500), chat(), fallbacks=[SPARE])
    assert [len(each.call.request.messages) for each in done.attempts] == [1, 3, 1]


def test_a_fallback_that_cannot_carry_the_question_is_passed_over():
    with_pdf = question((Message("user", (Media(b"%PDF-1.4"),)),))
    sent, _ = play(error(500), chat(), call=with_pdf, fallbacks=[SPARE._replace(api="ollama"), THIRD])
    assert sent[1] == "falling_back third"


def test_a_fallbacks_answer_fails_where_the_policy_says_so():
    policy = POLICY._replace(actions={**POLICY.actions, Signal.FALLBACK: Action.CLOSED})
    sent, done = play(error(500), error(500), chat(), fallbacks=[SPARE], policy=policy)
    assert (sent[1:], done.accepted) == (["retrying main", "falling_back spare"], False)


def test_an_overspent_reply_ends_the_question():
    _, done = play(chat("{", tokens=(90, 90)), call=question(limits=Limits(total_tokens=100)), fallbacks=[SPARE])
    assert signals(done) == ["output.not_json", "usage.over_limit"]


def test_a_skipped_endpoint_is_the_outage():
    attempts, why = Attempts(question(), library_rules(POLICY, [SPARE])), Finding(Signal.SERVER, "it is down")
    done = attempts.next(attempt(attempts.skip(why).call, chat()))
    assert (done.accepted, done.skipped, done.outage, signals(done)) == (True, ("main",), why, ["model.fallback"])


def test_each_step_of_a_loop_has_its_own_repair():
    bad_call, good_call = says("openai-chat", None, ("lookup", {})), says("openai-chat", None, LOOKUP)
    sent, done = play(bad_call, good_call, BAD, chat(), call=loop())
    assert sent == ["sending main", "repairing main"] * 2
    assert [message.role for message in done.call.request.messages] == ["user", "assistant", "tool"]
    assert [each.judged.text for each in done.steps] == ["", GOOD]


def test_a_loop_ends_at_its_limit():
    _, done = play(*[says("openai-chat", None, LOOKUP)] * 3, call=loop(limits=Limits(steps=2)))
    assert signals(done) == ["output.too_many_steps"]


def test_a_loop_that_is_stopped_between_steps_is_not_accepted():
    attempts = Attempts(loop(), Rules(POLICY))
    attempts.next(attempt(attempts.first.call, says("openai-chat", None, LOOKUP)))
    done = attempts.stop(Finding(Signal.BUDGET_EXHAUSTED, "no call is left"))
    assert (done.accepted, signals(done)) == (False, [Signal.BUDGET_EXHAUSTED])
