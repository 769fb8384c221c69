"""Spots the schemas on which jsonschema-rs would spend exponential time or memory."""

from typing import Any

import jsonschema_rs

from modelseam.jsondata import KeyPath
from modelseam.schemas.subschemas import subschemas

UNEVALUATED_DEPTH = 6

_UNEVALUATED = frozenset({"unevaluatedProperties", "unevaluatedItems"})
_CHECKED_AGAIN = frozenset({"allOf", "anyOf", "oneOf", "if", "dependentSchemas", "contains"})
_URI = "file:///bundled"


def refuse_nested_unevaluated(schema: Any) -> None:
    """Each `unevaluated…` keyword checks the subschemas beside it again, so nesting them multiplies the work."""
    depths: dict[KeyPath, int] = {}
    for path, subschema in subschemas(schema):
        # A subschema lies one or two steps below its parent.
        depth = depths.get(path[:-1], depths.get(path[:-2], 0))
        if not _UNEVALUATED.isdisjoint(subschema) and not _CHECKED_AGAIN.isdisjoint(subschema):
            depth += 1
        if depth > UNEVALUATED_DEPTH:
            raise ValueError(
                f"`unevaluatedProperties` or `unevaluatedItems` is nested more than {UNEVALUATED_DEPTH} deep, which "
                "takes too long to check; move the inner schemas to `$defs`, and refer to them with `$ref`"
            )
        depths[path] = depth


def inlines_within(bundled: Any, most_chars: int) -> bool:
    """Whether a schema stays about this small once each `$ref` is replaced by its target.

    Twenty files that each refer twice to the next come to a million copies of the last.
    """
    root = jsonschema_rs.Registry([(_URI, bundled)]).resolver(_URI).lookup("#")
    # Each target goes with the references that led to it, since a circular one is left in place.
    pending: list[tuple[Any, jsonschema_rs.Resolver, frozenset[tuple[str, str]]]] = [
        (root.contents, root.resolver, frozenset())
    ]
    chars = 0
    while pending:
        target, resolver, followed = pending.pop()
        chars += len(str(target))
        if chars > most_chars:
            return False
        resolvers: dict[KeyPath, jsonschema_rs.Resolver] = {}
        for path, subschema in subschemas(target):
            here = resolvers.get(path[:-1]) or resolvers.get(path[:-2]) or resolver
            if path and isinstance(own_uri := subschema.get("$id", subschema.get("id")), str):
                here = here.lookup(own_uri).resolver
            resolvers[path] = here
            reference = subschema.get("$ref")
            if isinstance(reference, str) and (here.base_uri, reference) not in followed:
                found = here.lookup(reference)
                pending.append((found.contents, found.resolver, followed | {(here.base_uri, reference)}))
    return True
