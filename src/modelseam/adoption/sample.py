"""A sample prompt with a written reply, so that an empty repository has something to try."""

from collections.abc import Iterator
from typing import Any

from modelseam.adoption.contract_text import Draft, endpoint_step, with_model
from modelseam.adoption.scaffold import InitOptions, Scaffold, contract_head
from modelseam.contract.selection import Selection
from modelseam.errors import ConfigError
from modelseam.evidence.model import Answer
from modelseam.recording.keyless import pin_reply

_FILE, _GOLDEN = "prompts/answer.txt", "prompts/answer.golden.yml"
_TEXT = """\
Answer the question. Reply with one JSON object and nothing else, with the keys
"answer" (a string) and "confidence" (a number from 0 to 1).

Question: {{ question }}
"""
_ENTRY = """\
prompts:
  answer: # a sample, in prompts/answer.txt: put your own prompts in its place
    schema:
      type: object
      required: [answer, confidence]
      properties:
        answer: { type: string }
        confidence: { type: number, minimum: 0, maximum: 1 }
    cases:
      arithmetic:
        vars: { question: "is 2+2 4?" }
"""
_REPLY = '{"answer": "yes", "confidence": 0.99}'


def sample_draft(scaffold: Scaffold, options: InitOptions, endpoint: dict[str, Any]) -> Draft:
    for name in (_FILE, _GOLDEN):
        if scaffold.folder.exists(name):
            raise ConfigError(f"the sample would be written to {scaffold.shown(name)}, which is there already")
    text = contract_head({"main": with_model(endpoint, options)}) + _ENTRY
    findings = [
        "This contract checks only a sample prompt, and none of yours.",
        "If your prompts are in code, run `modelseam init -- COMMAND` instead, with a command that sends them.\n",
    ]
    to_do = [
        *endpoint_step(scaffold, options, endpoint),
        "Run `modelseam check`. It passes now, on a written reply; `modelseam record` gets a real one.",
    ]
    return Draft(text, findings, to_do, is_sample=True)


def write_sample(scaffold: Scaffold) -> Iterator[str]:
    yield scaffold.create(_FILE, _TEXT)
    pin_reply(scaffold.read_project(), Selection(["answer"]), None, [Answer(_REPLY)])
    yield f"wrote  {scaffold.shown(_GOLDEN)}"
