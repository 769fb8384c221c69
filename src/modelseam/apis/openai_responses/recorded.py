"""Where things lie in the JSON of OpenAI's Responses API."""

from typing import Any

from modelseam.apis.openai_chat.recorded import DEPLOYMENT, OTHER_PATHS
from modelseam.apis.other_formats import OPENAI_PREFIX
from modelseam.apis.recorded import Event, Json, Recorded, paths_in, texts_in
from modelseam.jsondata import KeyPath, dig


class RecordedResponses(Recorded):
    messages_key = "input"
    system_keys = ("instructions", "prompt")
    schema_patterns = ("text.format",)
    call_id_patterns = ("call_id",)
    state_keys = ("previous_response_id", "conversation", "background", "input.*.content.*.file_id")
    model_in_path = DEPLOYMENT
    headers = ("openai-beta",)
    model_paths = rf"{OPENAI_PREFIX}/responses"
    other_paths = OTHER_PATHS
    names_events = True
    changing_keys = ("obfuscation", "sequence_number")
    counter_key = "sequence_number"

    def call_ids(self, message: Any) -> list[KeyPath]:
        own_id = texts_in(message, "id") if dig(message, "type") == "function_call" else []
        return super().call_ids(message) + own_id

    def leans_on_server(self, body: Json) -> bool:
        items = (dig(body, *path) for path in paths_in(body, "input.*"))
        return super().leans_on_server(body) or any(map(_is_reference, items))

    def delta_texts(self, event: Event) -> list[KeyPath]:
        kind = str(dig(event.data, "type"))
        # Each delta of sound is base64 by itself, and two of them do not join into one.
        if not kind.endswith(".delta") or kind.endswith("audio.delta") or event.data.get("logprobs"):
            return []
        return texts_in(event.data, "delta")


def _is_reference(item: Any) -> bool:
    kind = dig(item, "type")
    if kind == "reasoning":
        return bool(item.get("id")) and not item.get("encrypted_content") and not item.get("content")
    return kind == "item_reference" or (type(item) is dict and item.keys() == {"id"})


RECORDED = RecordedResponses()
