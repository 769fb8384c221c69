"""The mock's answer when a program asks which models there are: those that the contract names."""

import json
import re
from typing import Any

from modelseam.contract.model import Contract
from modelseam.server.server import Incoming, Outgoing

_EPOCH = "1970-01-01T00:00:00Z"


def model_list(contract: Contract, request: Incoming) -> Outgoing | None:
    """Returns None if the request is for something else."""
    path = request.path.partition("?")[0].rstrip("/")
    if path.endswith("/api/show"):  # LiteLLM asks Ollama this before a call
        about = {"template": "{{ .Prompt }}", "model_info": {}, "capabilities": ["completion", "tools"]}
        return Outgoing(pieces=[json.dumps(about).encode()])
    if request.method != "GET" or not re.search("/(models|api/tags)$", path):
        return None
    models = list(dict.fromkeys(endpoint.model for endpoint in contract.endpoints.values() if endpoint.model))
    body: dict[str, Any]
    if path.endswith("/api/tags"):
        body = {"models": [{"name": model, "model": model, "modified_at": _EPOCH, "size": 0} for model in models]}
    elif "x-goog-api-key" in request.headers or "/v1beta/models" in path:
        names = [f"models/{model.removeprefix('models/')}" for model in models]
        body = {"models": [{"name": name, "supportedGenerationMethods": ["generateContent"]} for name in names]}
    elif "anthropic-version" in request.headers:
        data = [{"type": "model", "id": model, "display_name": model, "created_at": _EPOCH} for model in models]
        body = {"data": data, "has_more": False}
    else:
        entries = [{"object": "model", "id": model, "created": 0, "owned_by": "modelseam"} for model in models]
        body = {"object": "list", "data": entries}
    return Outgoing(pieces=[json.dumps(body).encode()])
