"""A call's cost is the reply's own figure, else by the endpoint's price, else by genai-prices, and never a guess."""

import base64
import json
import subprocess
import sys

import genai_prices
import pytest
from support import ROOT, VARS, Say, chat, chat_body, delta, signals, sse

import modelseam
from modelseam.calling.cost import cost_of
from modelseam.contract.built_in import built_in_prompt
from modelseam.contract.calls import address
from modelseam.contract.model import Endpoint
from modelseam.findings import Reply
from modelseam.judge.reply import judge
from modelseam.messages import text_message

OPENAI = "https://api.openai.com/v1"
PRICE = {"input": 1, "output": 10, "cached_input": 0.1, "cache_write": 2}
CONFORMANCE = ROOT.parent / "shared/conformance"
URLS = {
    "openai.com": OPENAI,
    "anthropic.com": "https://api.anthropic.com",
    "googleapis.com": "https://generativelanguage.googleapis.com",
    "groq.com": "https://api.groq.com/openai/v1",
    "mistral.ai": "https://api.mistral.ai/v1",
    "deepseek.com": "https://api.deepseek.com",
    "cerebras.ai": "https://api.cerebras.ai/v1",
    "azure.com": "https://demo.openai.azure.com/openai/v1",
    "z.ai": "https://api.z.ai/api/paas/v4",
}


def priced(body, api="openai-chat", *, url="http://127.0.0.1", model="demo-1", price=None, headers=None, stream=False):
    endpoint = Endpoint("main", api, url, model, price=price, stream=stream)
    call = address(built_in_prompt("ping"), endpoint, (text_message("user", "hi"),))
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return cost_of(judge(call.request, Reply(200, headers or {}, data), call.expectations), call)


def with_usage(model="demo-1", **usage):
    return chat_body(model=model, usage={"prompt_tokens": 1000, "completion_tokens": 100} | usage)


@pytest.mark.parametrize(
    ("api", "body", "millionths"),
    [
        ("openai-chat", with_usage(prompt_tokens_details={"cached_tokens": 600, "cache_write_tokens": 100}), 1560),
        ("openai-chat", with_usage(completion_tokens_details={"reasoning_tokens": 60}, total_tokens=1100), 2000),
        ("openai-chat", with_usage(completion_tokens_details={"reasoning_tokens": 60}, total_tokens=1160), 2600),
        ("openai-chat", with_usage(prompt_tokens_details={"cached_tokens": 5000}), 1100),
        ("anthropic", {"usage": {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 1}}, 120),
        (
            "gemini",
            {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 9}},
            110,
        ),
        ("bedrock", {"usage": {"inputTokens": 10, "cacheWriteInputTokens": 100, "outputTokens": 1}}, 220),
    ],
)
def test_cached_and_reasoning_tokens_are_priced_as_billed(api, body, millionths):
    assert priced(body, api, price=PRICE) == pytest.approx(millionths / 1e6)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0}, 0),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.49}}, 0.5),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"estimated_cost": 0.5}, 0.5),
        *[({"cost": nonsense}, 0.002) for nonsense in (-1, "0.5", True, float("nan"))],
    ],
)
def test_the_replys_own_figure_comes_first(usage, cost):
    assert priced(with_usage(**usage), price=PRICE, url=OPENAI) == cost


def test_a_gateways_header_counts_unless_it_is_zero():
    costs = [priced(with_usage(), price=PRICE, headers={"x-litellm-response-cost": text}) for text in ("5e-05", "0.0")]
    assert costs == [0.00005, 0.002]


def test_the_price_list_is_for_the_model_that_answered_at_that_provider(monkeypatch):
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=100)
    listed = float(genai_prices.calc_price(usage, "gpt-5.5", provider_id="openai").total_price)
    monkeypatch.setenv("DEMO_URL", OPENAI)
    assert priced(with_usage("gpt-5.5-2026-04-23"), url="${DEMO_URL}", model="gpt-5.4-mini") == listed
    assert priced(with_usage("gpt-5.5"), url=OPENAI, price=PRICE) == 0.002
    flex = sse(delta("Hi", "stop") | {"model": "gpt-5.5", "service_tier": "flex", "usage": with_usage()["usage"]})
    assert priced(flex, url=OPENAI, stream=True) == listed / 2


def test_the_price_list_charges_for_reasoning_that_is_only_in_the_total():
    url, model = URLS["googleapis.com"] + "/v1beta/openai", "gemini-3.8-flash"
    hidden = priced(with_usage(model, total_tokens=2000), url=url, model=model)
    assert hidden == priced(with_usage(model, completion_tokens=1000, total_tokens=2000), url=url, model=model) > 0


def test_bedrock_is_priced_by_the_model_that_was_asked_for():
    url, body = "https://bedrock-runtime.us-east-1.amazonaws.com", {"usage": {"inputTokens": 10**6, "outputTokens": 0}}
    assert priced(body, "bedrock", url=url, model="us.amazon.nova-lite-v1:0") == 0.06


def test_usage_that_the_price_list_cannot_read_is_priced_by_its_counts():
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
    options = {"url": URLS["googleapis.com"], "model": "gemini-3.8-flash"}
    odd = priced({"usageMetadata": usage | {"promptTokensDetails": [{"modality": 1}]}}, "gemini", **options)
    assert odd == priced({"usageMetadata": usage}, "gemini", **options) > 0


def test_an_unknown_cost_is_none():
    assert priced(with_usage("gpt-5.5"), url="https://gateway.example.com") is None
    assert priced(with_usage("no-such-model"), url=OPENAI) is None
    assert priced(chat_body(tokens=None), price=PRICE) is None
    assert priced(chat_body(usage={"prompt_tokens": 5}), price=PRICE) is None
    assert priced(chat_body(usage={"total_tokens": 5}), price=PRICE) is None


def test_a_limit_on_cost_is_held_in_reports_and_in_the_library(repo, server):
    repo.contract(main={"price": PRICE}, limits={"cost": 0.000102})
    report = repo.run("probe").report
    assert (report["verdict"], report["results"][0]["cost"], report["spent"]["cost"]) == ("pass", 0.000102, 0.000102)
    assert modelseam.load().ask("answer", VARS).cost == 0.000102
    server.will(chat(tokens=(13, 9)))
    [finding] = repo.run("probe").report["results"][0]["findings"]
    assert (finding["signal"], finding["action"]) == ("usage.over_cost", "closed")
    assert finding["message"] == "the call cost $0.000103, and the limit is $0.000102"


def test_a_limit_on_an_unknown_cost_fails_live_but_not_offline(repo, server):
    repo.contract(limits={"cost": 1}).pin()
    ran = repo.run("probe")
    assert (ran.status, ran.signals, ran.report["spent"]["cost"]) == (1, ["usage.unchecked"], None)
    assert repo.run("check").status == 0
    server.will(Say(with_usage(cost=0.5)))
    assert signals(repo.run("probe").report["results"][0]) == []


def test_check_holds_the_recorded_counts_to_a_limit(repo):
    repo.contract(main={"url": OPENAI, "model": "gpt-5.5"}).pin()
    assert repo.contract(main={"url": OPENAI, "model": "gpt-5.5"}, limits={"cost": 1e-9}).run("check").signals == [
        "usage.over_cost"
    ]


def test_a_passing_check_does_not_load_the_price_list(repo):
    repo.contract(main={"url": OPENAI, "model": "gpt-5.5"}).pin()
    program = "import sys, runpy\ntry: runpy.run_module('modelseam', run_name='__main__')\nfinally: print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", program, "check"], capture_output=True, text=True, check=True)
    assert "genai_prices" not in ran.stdout.split()


def plain_reply(case, data):
    """The usage, the model and the tier of a recorded reply, read without any of our code."""
    if not case["stream"]:
        return json.loads(data)
    reply = {}
    for line in data.splitlines():
        if line.startswith(b"data: {"):
            event = json.loads(line[6:])
            event = event.get("response") or (event["message"] if event.get("type") == "message_start" else event)
            usage = (reply.get("usage") or {}) | (event.get("usage") or event.get("x_groq", {}).get("usage") or {})
            reply |= {key: value for key, value in event.items() if value} | {"usage": usage}
    return reply


def listed_by_genai_prices(case, data):
    reply, url = plain_reply(case, data), URLS[case["provider"]]
    flavor = {"openai-chat": "chat", "openai-responses": "responses"}.get(case["api"], "default")
    if case["provider"] in ("groq.com", "mistral.ai"):
        flavor = "default"
    is_flex = reply.get("service_tier") == "flex" or b"ON_DEMAND_FLEX" in data
    extracted = genai_prices.extract_usage(reply, provider_api_url=url, api_flavor=flavor)
    return extracted.usage, extracted.calc_price(price_context={"service_tier": "flex"} if is_flex else None)


@pytest.mark.skipif(not CONFORMANCE.is_dir(), reason="the recorded replies are not in this repository")
def test_costs_agree_with_genai_prices_on_recorded_replies():
    by_list = by_price = 0
    for case in map(json.loads, (CONFORMANCE / "traffic.jsonl").read_bytes().splitlines()):
        data = base64.b64decode(case["body_base64"]) if "body_base64" in case else case["body"].encode()
        try:
            usage, listed = listed_by_genai_prices(case, data)
        except (LookupError, ValueError):
            continue
        if listed.model_price.input_mtok is None:  # listed, but with no prices
            assert priced(data, case["api"], url=URLS[case["provider"]], stream=case["stream"]) is None
            continue
        wanted, options = pytest.approx(float(listed.total_price)), {"stream": case["stream"]}
        cost = priced(data, case["api"], url=URLS[case["provider"]], **options)
        # Gemini's OpenAI API has its reasoning in the total alone. We count that, and genai-prices does not.
        if (case["provider"], case["api"]) == ("googleapis.com", "openai-chat"):
            assert cost >= float(listed.total_price), case["id"]
            continue
        assert cost == wanted, case["id"]
        by_list += 1

        # Our own arithmetic must agree too, wherever four flat prices say it all.
        names = {"input": "input", "output": "output", "cached_input": "cache_read", "cache_write": "cache_write"}
        prices = {ours: getattr(listed.model_price, f"{theirs}_mtok") for ours, theirs in names.items()}
        prices = {name: float(getattr(price, "base", price)) for name, price in prices.items() if price is not None}
        others = ("web_searches", "cache_write_1h_tokens", "input_audio_tokens", "output_image_tokens")
        if not any(map(usage.reported_value, others)):
            assert priced(data, case["api"], price=prices, **options) == wanted, case["id"]
            by_price += 1
    print(f"{by_list} agree by the list, and {by_price} by `price`")
    assert by_list > 250
    assert by_price > 200
