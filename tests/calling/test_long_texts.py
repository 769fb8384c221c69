"""A long prompt is sent as the very bytes that `json` would write."""

from hypothesis import given
from hypothesis import strategies as st

import modelseam
from modelseam.calling.long_texts import compact_bytes
from modelseam.jsondata import compact

PIECES = st.text(st.sampled_from('a"\\\n\t\r\x00\x1f\x7f/é注\u2028😀\ud83d'), max_size=6)
LONG_TEXTS = st.builds(lambda start, end: start + " " * 16_000 + end, PIECES, PIECES)


@given(
    st.recursive(
        PIECES | LONG_TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(PIECES, inner), max_leaves=6
    )
)
def test_the_bytes_are_the_same(body):
    assert compact_bytes(body) == compact(body).encode(errors="backslashreplace")


def test_a_long_var_arrives_whole(repo, server):
    repo.contract()
    question = 'say "é"\\\n' * 5000
    modelseam.load().ask("answer", {"question": question})
    assert question in server.requests[0].body["messages"][0]["content"]
