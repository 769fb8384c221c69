"""Tells a program's calls apart, so that a drill can spoil one and answer the others well.

A program that stops at its first bad reply would otherwise never show what it does with its second.
"""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from modelseam.mock.mock import Served

_MOST_REPEATS = 2  # of one identical request; more than that is a loop, not another place in the code


class DrilledCall(NamedTuple):
    prompt: str  # or recording
    endpoint: str
    label: str
    fingerprint: int
    repeat: int  # how many identical requests came before it
    position: int  # how many requests of the same prompt came before it
    is_first: bool  # of the whole run
    healthy: frozenset[int]  # the fingerprints of all requests in the healthy run


def distinct_calls(served: Sequence[Served]) -> list[DrilledCall]:
    """Returns the calls of a healthy run, in order."""
    matched = [(call.prompt, _endpoint(call), fingerprint_of(call)) for call in served if call.prompt]
    healthy = frozenset(fingerprint for _, _, fingerprint in matched)
    totals = Counter(prompt for prompt, _, _ in matched)
    repeats, positions = Counter[int](), Counter[str]()
    calls: list[DrilledCall] = []
    for prompt, endpoint, fingerprint in matched:
        if repeats[fingerprint] < _MOST_REPEATS:
            calls.append(
                DrilledCall(
                    prompt=prompt,
                    endpoint=endpoint,
                    label=f"{prompt} (call {positions[prompt] + 1})" if totals[prompt] > 1 else prompt,
                    fingerprint=fingerprint,
                    repeat=repeats[fingerprint],
                    position=positions[prompt],
                    is_first=not calls,
                    healthy=healthy,
                )
            )
        repeats[fingerprint] += 1
        positions[prompt] += 1
    return calls


def only(call: DrilledCall) -> Callable[[Served], bool]:
    """Returns a test, good for one run, that picks this call and the program's further tries at it."""
    lock = threading.Lock()
    earlier: list[int] = []  # requests of the same prompt
    was_reached = False

    def is_chosen(served: Served) -> bool:
        nonlocal was_reached
        if served.prompt != call.prompt:
            return False
        fingerprint = fingerprint_of(served)
        with lock:
            if fingerprint == call.fingerprint:
                chosen = was_reached or earlier.count(fingerprint) >= call.repeat
            elif fingerprint in call.healthy:
                chosen = False
            else:  # a repair, or a request that holds the time, which only its place can identify
                chosen = was_reached or len(earlier) == call.position
            earlier.append(fingerprint)
            was_reached = was_reached or chosen
        return chosen

    return is_chosen


def fingerprint_of(served: Served) -> int:
    recorded = served.played.exchange if served.played and not served.played.pinned else None
    return hash((served.prompt, recorded.request.digest() if recorded else repr(served.request)))


def _endpoint(served: Served) -> str:
    endpoint = served.played.pinned.call.endpoint if served.played and served.played.pinned else served.endpoint
    return endpoint.name if endpoint else ""
