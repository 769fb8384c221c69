"""What counts when a request is matched with the recorded ones."""

import pytest
from shelf import asking, differ


def tool_turn(first, second, answered):
    calls = [{"id": first, "function": {"name": "a"}}, {"id": second, "function": {"name": "b"}}]
    return asking(
        {"role": "assistant", "tool_calls": calls}, {"role": "tool", "tool_call_id": answered, "content": "1"}
    )


@pytest.mark.parametrize(
    ("recorded", "sent", "matches"),
    [
        (asking("a", top_p=1), asking("a", top_p=1.0), True),
        (asking("a", top_p=1), asking("a", top_p=True), False),
        (asking("at 2027-01-02T10:00:00Z"), asking("at 2028-11-12 23:59:01.25+01:00"), True),
        (asking("at 10:00:01"), asking("at 11:12:13"), True),
        (asking("open at 09:00"), asking("open at 10:00"), False),
        (asking("id 123e4567-e89b-12d3-a456-426614174000"), asking("id 00000000-0000-4000-8000-00000000000A"), True),
        (asking("on 2027-01-02"), asking("on "), False),
        (asking("a", model="gpt-4o-2024-08-06"), asking("a", model="gpt-4o-2024-11-20"), False),
        (asking("see request #12"), asking("see request #345"), True),
        (asking("a"), asking("a "), False),
        (tool_turn("x", "y", "x"), tool_turn("p", "q", "p"), True),
        (tool_turn("x", "y", "x"), tool_turn("p", "q", "q"), False),
    ],
)
def test_what_counts_in_a_match(shelf, recorded, sent, matches):
    shelf.save(recorded)
    assert bool(shelf.player()(sent)) is matches
    assert bool(differ(recorded, sent, r"request #\d+")) is not matches


def test_an_exact_match_wins_and_repeats_come_in_order(shelf):
    for day, reply in [("01", "a"), ("02", "b"), ("02", "c")]:
        shelf.save(asking(f"2027-01-{day}"), reply)
    play = shelf.player()
    assert [play(asking(f"2027-01-{day}")) for day in ("02", "02", "02", "09", "09")] == list("bccac")
    assert play(asking("2027-01-02"), is_recording=True) is None
