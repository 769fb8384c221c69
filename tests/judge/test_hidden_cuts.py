"""Plain text that used the whole token limit may have been cut, whatever the server says."""

import pytest
from support import chat_body, judged, signals
from support_agent import says


@pytest.mark.parametrize(
    ("used", "found"), [(19, []), (20, ["output.truncated"]), (21, ["output.truncated"]), (22, [])]
)
def test_a_server_that_goes_well_past_the_limit_ignores_it_and_cut_nothing(used, found):
    body = says("openai-responses", "A plain answer").body
    body["usage"]["output_tokens"] = used
    assert signals(judged(body, api="openai-responses", schema=None, params={"max_output_tokens": 20})) == found


@pytest.mark.parametrize(("finish", "found"), [("stop", []), (None, ["output.truncated"])])
def test_at_the_limit_only_a_finish_reason_shows_that_the_text_is_whole(finish, found):
    body = chat_body("A plain answer", finish=finish, tokens=(12, 20))
    assert signals(judged(body, schema=None, params={"max_tokens": 20})) == found
