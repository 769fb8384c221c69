"""What the test runners that these tests do not install print for a failed test, cut down to the lines that matter."""

import pytest

from modelseam.drills.crashes import crash_in
from modelseam.sources.files import in_words

JEST = "FAIL ./a.test.js\n  ● Console\n\n    console.error\n      TypeError: logged\n\n  ● greets\n\n    {}\n"
VITEST = "TypeError: logged\n\n⎯⎯⎯ Failed Tests 1 ⎯⎯⎯\n\n FAIL  a.spec.mjs > greets\n{}\n"
MOCHA = "TypeError: logged\n  0 passing (9ms)\n  1 failing\n\n  1) greets:\n     {}\n      at a.js:1\n"


@pytest.mark.parametrize(
    ("output", "crash"),
    [
        (JEST.format("TypeError: no choices"), "TypeError: no choices"),
        (JEST.format("500 from the endpoint"), "Error: 500 from the endpoint"),
        (JEST.format("expect(received).toBe(expected)"), None),
        (VITEST.format("Error: 500"), "Error: 500"),
        (VITEST.format("AssertionError: expected false to be true"), None),
        (MOCHA.format("SyntaxError: not JSON"), "SyntaxError: not JSON"),
        (MOCHA.format("AssertionError [ERR_ASSERTION]: false == true"), None),
        ("FAILED a.py::test_it - KeyError: 'no such user'\n", None),
        (MOCHA.format("NoAnswerError: try later"), None),
        ("FAILED a.py::test_it - KeyError: 'choices'\n", "KeyError: 'choices'"),
        ("=== FAILURES ===\n___ test_it ___\nE   KeyError: 'choices'\n1 failed in 0.1s\n", "KeyError: 'choices'"),
        ("=== FAILURES ===\n___ test_it ___\nE   KeyError: 'a'\n\nE   assert 1 == 2\nE     + where\n", None),
        ("F\n1 failed in 0.1s\n", "a test failed, and the runner did not say why"),
        ("Error: no answer came, so nothing was done\n", None),
    ],
)
def test_only_an_exception_that_nobody_meant_is_a_crash(output, crash):
    source = in_words("throw new NoAnswerError(why); raise KeyError('no such user')")
    assert crash_in(output, lambda: source) == crash
