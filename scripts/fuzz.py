"""Coverage-guided fuzzing: python scripts/fuzz.py streams|replies|yaml [libFuzzer flags]. It needs atheris."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["modelseam"]):
    from modelseam.apis import API_NAMES, mock_for
    from modelseam.apis.custom.wire import DEFAULT_REPLY
    from modelseam.apis.mock import STATUSES
    from modelseam.calling.attempt import assess
    from modelseam.contract.built_in import built_in_prompt
    from modelseam.contract.calls import address
    from modelseam.contract.loading import read_contract
    from modelseam.contract.model import Endpoint
    from modelseam.contract.policy import Policy, read_policy
    from modelseam.errors import ConfigError
    from modelseam.files.folder import Folder
    from modelseam.findings import Reply, Usage
    from modelseam.judge.error_contract import judge_refusal
    from modelseam.judge.reply import judge
    from modelseam.messages import ModelResponse, Text, ToolCall
    from modelseam.redaction import Redactor
    from modelseam.schemas.validator import JsonSchema
    from modelseam.server.replies import reply_with

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SCHEMA = JsonSchema({"type": "object", "required": ["a"], "properties": {"a": {"maximum": 1}}}, "file:///", {}.get)
PROMPT = built_in_prompt("ping")._replace(schema=SCHEMA, unwrap=True)
SEED_POLICY = "version: 1\nsignals: {'*': open}\nkeep_raw: 1h\nprobe: {samples: 2, budget: {calls: 3}}\ngate: {}\n"
SEED_CONTRACT = """version: 1
x-a: &a {api: custom, url: "${U:-http://a}", request: {q: ["{{ prompt }}"]}, reply: {text: a.0}, headers: {a: b}}
endpoints: {b: {<<: *a, fallback: c}, c: *a}
ignore: [a]
prompts: {triage: {endpoint: [b], system: prompts/triage.txt, tool: t, params: {b: {}}, stale_max_age: 1h, schema: a}}
"""


def reply_target(stream):
    """The first byte of an input picks the API, the tool and the status."""
    setups = [
        (
            address(PROMPT._replace(tool=tool), Endpoint("e", api, "", "m", stream=stream, reply=DEFAULT_REPLY), ()),
            status,
        )
        for api in API_NAMES
        if not (stream and api == "custom")
        for tool in (None, "t")
        for status in ((200,) if stream else (200, 400, 429, 500))
    ]

    def run(data):
        call, status = setups[data[0] % len(setups) if data else 0]
        reply = Reply(status, {"retry-after": data[-12:].decode("latin-1")}, data[1:])
        judged = assess(call, reply, judge(call.request, reply, call.expectations), Policy(), Redactor()).judged
        assert judged.valid or judged.findings
        json.dumps([judged.value, judged.model, judged.findings], allow_nan=False, ensure_ascii=False).encode()
        judge_refusal(reply, call.endpoint)

    def seeds():
        for number, (call, _) in enumerate(setups):
            api, tool = mock_for(call.endpoint.api), call.request.forced_tool
            part = ToolCall("call_1", tool, {"a": 0.5}) if tool else Text('{"a": 0.5}')
            response = ModelResponse((part,), "stop", Usage(1, 2, 3), "m-2027-01-01")
            good = b"".join(reply_with(api, response, call.request).pieces)
            errors = [api.error(cause, "try again in 2s")[1] for cause in STATUSES]
            bad = [good + api.error_event(each) if stream else json.dumps(each).encode() for each in errors]
            yield from (bytes([number]) + body for body in (good, *bad))

    return run, seeds()


class OneFile(Folder):
    """The examples folder, with the input as one more file."""

    def __init__(self, text):
        super().__init__(str(EXAMPLES), str(EXAMPLES))
        self.text = text

    def read(self, name):
        return self.text if name == "input.yml" else super().read(name)


def yaml_target():
    def run(data):
        for read in (read_contract, read_policy):
            with contextlib.suppress(ConfigError):
                read(OneFile(data.decode(errors="replace")), "input.yml")

    return run, [(EXAMPLES / "modelseam.contract.yml").read_bytes(), SEED_CONTRACT.encode(), SEED_POLICY.encode()]


if __name__ == "__main__":
    name, *flags = sys.argv[1:]
    target, inputs = yaml_target() if name == "yaml" else reply_target({"streams": True, "replies": False}[name])
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(inputs):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([sys.argv[0], "-max_total_time=600", "-timeout=10", *flags, corpus], target)
        atheris.Fuzz()
