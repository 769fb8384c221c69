"""Where things lie in the JSON of Google's Gemini API, which takes its keys in either of two spellings."""

from modelseam.apis.recorded import NAME_IN_PATH, Event, Recorded, texts_in
from modelseam.jsondata import KeyPath, dig

_VERSION = r"(/v1(alpha|beta1?)?)?"
_VERTEX = rf"(/projects/{NAME_IN_PATH}/locations/{NAME_IN_PATH})?(/publishers/google)?"
_MODEL = rf"{_VERSION}{_VERTEX}/(models|tunedModels)/[\w][\w.@-]*"
_SCHEMA_KEYS = ("responseSchema", "responseJsonSchema", "response_schema", "response_json_schema")


class RecordedGemini(Recorded):
    messages_key = "contents"
    system_keys = ("systemInstruction", "system_instruction")
    schema_patterns = tuple(f"{top}.{key}" for top in ("generationConfig", "generation_config") for key in _SCHEMA_KEYS)
    call_id_patterns = tuple(
        f"parts.*.{part}.id" for part in ("functionCall", "functionResponse", "function_call", "function_response")
    )
    state_keys = ("cachedContent", "cached_content", "contents.*.parts.*.fileData", "contents.*.parts.*.file_data")
    model_in_path = r"/(?:models|tunedModels)/([^/:?]+):"
    model_paths = rf"{_MODEL}:(generateContent|streamGenerateContent)"
    other_paths = rf"{_VERSION}/models|{_MODEL}(:(embedContent|batchEmbedContents|countTokens))?"
    changing_keys = ("usageMetadata", "createTime")

    def delta_texts(self, event: Event) -> list[KeyPath]:
        match dig(event.data, "candidates"):
            case [{"content": {"parts": [dict(part)]}} as candidate]:
                if candidate.keys() <= {"content", "index", "safetyRatings"} and part.keys() <= {"text", "thought"}:
                    return texts_in(event.data, "candidates.*.content.parts.*.text")
        return []


RECORDED = RecordedGemini()
