"""Whether the model that answered is one that the endpoint expects."""

from fnmatch import fnmatchcase

from modelseam.contract.model import Endpoint
from modelseam.model_names import same_model

__all__ = ["is_expected", "same_model"]


def is_expected(reported: str, endpoint: Endpoint) -> bool:
    if reported == endpoint.model and not endpoint.expect_model:
        return True
    if endpoint.expect_model:
        return any(fnmatchcase(reported.lower(), pattern.lower()) for pattern in endpoint.expect_model)
    return endpoint.model is None or same_model(endpoint.model, reported)
