"""What the samples of one case show."""

import pytest

from modelseam.probing.sequential import Outcome, Repeats, Standing


@pytest.mark.parametrize("outcome", [Outcome.OUTAGE, Outcome.RATE_LIMITED, Outcome.BAD_ANSWER])
def test_a_case_holds_only_once_a_sample_has_passed(outcome):
    standing = Standing(1, repeats=Repeats(one_pass_is_enough=True))
    standing.add(outcome)
    assert not standing.holds
    standing.add(Outcome.PASSED)
    assert standing.holds
