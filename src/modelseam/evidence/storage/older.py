"""Turns the formats of earlier releases into today's model: goldens 1 and 2, and recordings 1.

Nothing else knows of them. `record` writes them again in today's format.
"""

import hashlib
from typing import Any

from modelseam.apis.recorded import Json
from modelseam.contract.calls import address, request_sha, sha256_of_json
from modelseam.contract.model import Contract, Prompt
from modelseam.evidence.calls import answer_in, call_to_judge, reply_of
from modelseam.evidence.conversations import grouped
from modelseam.evidence.model import Answer, Conversation, Exchange, Pin, Recording, declared_request
from modelseam.evidence.replies import REPLY_KEYS
from modelseam.evidence.requests import Request, Thread, canonical, recorded_api
from modelseam.evidence.storage.entries import shared_by
from modelseam.evidence.storage.media import MediaFolder
from modelseam.files.document import Document
from modelseam.files.validation import validate
from modelseam.findings import Usage
from modelseam.judge.recorded import judge_reply
from modelseam.model_names import same_model

GOLDEN_VERSIONS, RECORDING_VERSIONS = (1, 2), (1,)


def read_golden(document: Document, golden: Recording, contract: Contract, prompt: Prompt) -> Recording:
    validate(document, "older/golden")
    document.raise_any()
    golden.pins = {part: Pin(**pin) for part, pin in document.data["files"].items()}
    golden.needs_rewriting = True
    for case, by_endpoint in document.data["cases"].items():
        for endpoint, fields in by_endpoint.items():
            answers = _answers(fields)
            if not answers:
                document.note(("cases", case, endpoint, "reply"), "a case with no `steps` must have a reply")
            has_no_hash = document.data["version"] == 1 and "sha256" not in fields
            is_edited = not has_no_hash and fields.get("sha256") != _golden_sha256(fields)
            model = fields.get("asked_for") or _model_asked_for(fields, golden, contract, prompt, (case, endpoint))
            conversation = Conversation(golden, case)
            for answer in answers:
                exchange = Exchange(declared_request(endpoint, model), answer, source=fields["source"])
                exchange.request_sha256, exchange.recorded_at = fields["request_sha256"], fields["recorded_at"]
                exchange.is_edited = is_edited
                conversation.add(exchange)
            golden.conversations.append(conversation)
    document.raise_any()
    return golden


def _answers(fields: Json) -> list[Answer]:
    def answer(text: str | None, calls: list[Json], counts: Json | None) -> Answer:
        named_calls = tuple((call["name"], call["arguments"]) for call in calls)
        return Answer(text, named_calls, fields["model_id"], Usage(**counts) if counts else None)

    steps = [answer(step.get("text"), step["calls"], step.get("usage")) for step in fields.get("steps", ())]
    return steps if fields["reply"] is None else [*steps, answer(fields["reply"], [], fields["usage"])]


def _golden_sha256(fields: Json) -> str | None:
    def counts(usage: Json | None) -> Any:
        return Usage(**usage).as_dict() if usage else None

    steps = [
        [step.get("text", ""), [[call["name"], call["arguments"]] for call in step["calls"]], counts(step.get("usage"))]
        for step in fields.get("steps", ())
    ]
    said = [fields["reply"], fields["source"], fields["model_id"], counts(fields["usage"])]
    digest = sha256_of_json([*said, fields["request_sha256"], fields.get("asked_for"), steps])
    return None if fields["source"] == "written" else digest


def _model_asked_for(
    fields: Json, golden: Recording, contract: Contract, prompt: Prompt, key: tuple[str, str]
) -> str | None:
    """Format 1 does not say. It was today's, unless the same text now makes another request."""
    endpoint = contract.endpoints.get(key[1])
    if endpoint is None or endpoint.model is None or fields["source"] != "recorded":
        return None
    case = next((case for case in prompt.cases if case.name == key[0]), None)
    is_same_text = all(golden.pins.get(part) == Pin(file.sha256, file.text) for part, file in prompt.files.items())
    if case and is_same_text and not same_model(endpoint.model, fields["model_id"]):
        is_same_request = fields["request_sha256"] == request_sha(address(prompt, endpoint, case.messages, case))
        return endpoint.model if is_same_request else str(fields["model_id"])
    return endpoint.model


def read_recording(document: Document, recording: Recording, contract: Contract, media: MediaFolder) -> Recording:
    """`recording` has what the head of the file says."""
    echo, threads, names = document.data.get("echo", {}), dict[str, Thread](), dict[Exchange, str]()
    echo_digest = hashlib.sha256(canonical(echo).encode()).digest()
    for number, fields in enumerate(document.data["exchanges"]):
        if fields["name"] in threads:
            document.note(("exchanges", number), f'a second exchange is named "{fields["name"]}"; rename it')
        if "after" in fields and fields["after"] not in threads:
            document.note(("exchanges", number, "after"), f'no exchange above is named "{fields["after"]}"')
        document.raise_any()
        request = _request(fields, recording.shared.request, threads)
        threads[fields["name"]] = request.thread
        reply = {key: fields[key] for key in REPLY_KEYS if key in fields}
        sha256 = hashlib.sha256(request.digest() + echo_digest + canonical(reply).encode()).hexdigest()
        echoed = {
            key: request.settings.get(key) if value == {"$request": key} else value for key, value in echo.items()
        }
        exchange = Exchange(request, Answer(), _with_echo(reply, echoed), is_edited=sha256 != fields["sha256"])
        call = call_to_judge(contract, request, media.read, recording.name)
        exchange.answer = answer_in(judge_reply(call, reply_of(exchange, media.read)), exchange.reply)
        exchange.is_judged = bool(call.prompt.recorded and call.prompt.recorded.is_judged)
        names[exchange] = fields["name"]
    for first, conversation in grouped(recording, names).items():
        conversation.name, conversation.saved_at = names[first], recording.path
        recording.conversations.append(conversation)
    recording.shared, recording.needs_rewriting = shared_by(recording.exchanges[0]), True
    return recording


def _request(fields: Json, shared: Request, threads: dict[str, Thread]) -> Request:
    thread = threads[fields["after"]] if "after" in fields else shared.thread
    thread = thread.first(fields.get("keep", thread.length))
    settings, messages_key = shared.settings | fields.get("request", {}), recorded_api(shared.api).messages_key
    if type(settings.get(messages_key)) is list and settings[messages_key]:
        thread = thread.plus(settings.pop(messages_key))
    settings = {key: value for key, value in settings.items() if key not in fields.get("without", ())}
    path, headers = fields.get("path", shared.path), fields.get("headers", shared.headers)
    return shared._replace(path=path, headers=headers, settings=settings, thread=thread)


def _with_echo(value: Any, echoed: Json) -> Any:
    """`$echo: true` stood for the settings that each of OpenAI's Responses repeats."""
    if isinstance(value, list):
        return [_with_echo(item, echoed) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _with_echo(item, echoed) for key, item in value.items() if key != "$echo"}
    return echoed | own if "$echo" in value else own
