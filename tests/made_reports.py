"""Reports of typical nights, made by hand, for the tests of what people are shown."""

from modelseam.findings import Finding, Spent, Usage
from modelseam.reports.report import Report, Sample
from modelseam.reports.stats import by_prompt_and_endpoint, summarize
from modelseam.signals import Action, Signal

PROMPTS = [f"prompt-{letter}" for letter in "abcdefghij"]
THIRD_OF_JANUARY = 1798946220  # 2027, 03:17 UTC
PRIVATE = "words that must stay private"


def sample(prompt, *findings, **fields):
    usual = {"case": "one", "endpoint": "main", "prompt_sha": "0" * 64, "model_id": "large", "host": "openrouter.ai"}
    if not any(finding.fails for finding in findings):
        usual |= {"status": "accepted", "latency_ms": 800.0, "usage": Usage(12, 9, 21), "http_status": 200}
    return Sample(prompt=prompt, findings=findings, **{"status": "rejected"} | usual | fields)


def probe(results, findings=(), **fields):
    stats = [summarize(group) for group in by_prompt_and_endpoint(results).values()]
    usual = {"folder": "billing", "contract": "modelseam.contract.yml", "spent": Spent(len(results), 210)}
    return Report("probe", results, findings, stats=stats, **usual | fields)


def drift(signal, message, prompts=PROMPTS):
    return [Finding(signal, message, Action.OPEN, prompt=prompt, endpoint="main") for prompt in prompts]


def healthy(findings=(), **fields):
    return probe([sample(prompt) for prompt in PROMPTS], findings, **fields)


def outage(status=503, signal=Signal.SERVER, **fields):
    results = [
        sample(prompt, Finding(signal, f"HTTP {status}: {PRIVATE}, request {number}"), http_status=status)
        for number, prompt in enumerate(PROMPTS)
    ]
    return probe(results, **fields)


def swap(model="small"):
    unexpected = Finding(Signal.MODEL_UNEXPECTED, f'expected "large", but the reply names "{model}"')
    drifted = drift(Signal.DRIFT_MODEL, f'the model was "large", and is now "{model}"')
    drifted += drift(Signal.DRIFT_TOKENS, "the input-token count of the same request was 12, and is now 17")
    return probe([sample(prompt, unexpected, model_id=model) for prompt in PROMPTS], drifted)
