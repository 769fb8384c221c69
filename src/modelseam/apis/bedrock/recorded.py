"""Where things lie in the JSON of Bedrock's Converse API."""

import json

from modelseam.apis.bedrock.frames import MEDIA_TYPE, read_frames, write_event
from modelseam.apis.recorded import Event, Recorded, texts_in
from modelseam.jsondata import KeyPath

# An id or an ARN, percent-encoded into one step of the path. It never holds `..`, however that is spelt.
_MODEL = r"/model/\w(?:[\w:-]|\.(?!\.)|%3[Aa]|%2[Ff])*"


class RecordedBedrock(Recorded):
    system_keys = ("system",)
    tool_keys = ("toolConfig",)
    schema_patterns = ("outputConfig.textFormat",)
    call_id_patterns = ("content.*.toolUse.toolUseId", "content.*.toolResult.toolUseId")
    model_in_path = r"/model/([^/?]+)/"
    model_paths = rf"{_MODEL}/converse(-stream)?"
    other_paths = rf"{_MODEL}/(invoke|invoke-with-response-stream|count-tokens)"
    changing_keys = ("p",)  # padding of a random length

    def delta_texts(self, event: Event) -> list[KeyPath]:
        if event.name != "contentBlockDelta":
            return []
        return texts_in(event.data, "delta.text", "delta.toolUse.input", "delta.reasoningContent.text")

    def read_stream(self, content_type: str, body: bytes) -> list[Event] | None:
        if MEDIA_TYPE not in content_type:
            return None
        events = []
        for frame in read_frames(body):
            if frame.headers.get(":message-type") != "event":
                raise ValueError("a frame of the stream reports an error")
            events.append(Event(frame.headers.get(":event-type", ""), json.loads(frame.payload)))
        return events

    def write_event(self, content_type: str, event: Event) -> bytes:
        return write_event(event.name, event.data)


RECORDED = RecordedBedrock()
