"""A command's output under Actions: its masks work, and nothing else that it prints is obeyed."""

import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelseam.github.relay import Defuser, relayed_output

PIECES = ["::", ":", "#", "##[", "[", "error", "add-mask", "::add-mask::", "]", " ", "\u00a0", "\n", "\r", "é", "x"]


def commands_in(log):
    """The names of the commands that GitHub's runner would obey."""
    for line in re.split("[\r\n]", log.decode(errors="replace")):
        if found := re.match(r"\s*::(.*?)::", line) or re.search(r"##\[(.*?)\]", line):
            yield found[1]


def relayed(data, size):
    defuser = Defuser()
    return b"".join(defuser.feed(data[at : at + size]) for at in range(0, len(data), size)) + defuser.finish()


@given(st.lists(st.sampled_from(PIECES), max_size=20), st.integers(1, 9))
def test_only_masks_are_obeyed_wherever_the_chunks_end(pieces, size):
    data = "".join(pieces).encode()
    assert set(commands_in(relayed(data, size))) <= {"add-mask"}
    assert relayed(data, size) == relayed(data, 1000)


def test_a_mask_and_ordinary_output_pass_unchanged():
    data = b"\x1b[32mtests/a.py::test_b\x1b[0m \xff\r\n  ::add-mask::a##[b]%25\n"
    assert relayed(data, 1) == data


@pytest.mark.parametrize(("start", "rest"), [(b"#", b"#[error]a"), (b"##", b"[error]a"), (b" ", b"::add-mask::##[a]")])
def test_an_endless_line_is_passed_on_in_parts_and_stays_safe(start, rest):
    defuser = Defuser()
    first = defuser.feed(b"x" * 2**21 + b"  " + start)
    assert len(first) > 2**20
    assert list(commands_in(first + defuser.feed(rest) + defuser.finish())) == []


def test_a_mask_is_not_glued_to_the_other_streams_open_line(capfd):
    program = "import os; os.write(1, b'...'); os.write(2, b'::add-mask::hunter2\\n::error::no')"
    with relayed_output() as (stdout, stderr):
        subprocess.run([sys.executable, "-c", program], stdout=stdout, stderr=stderr, check=True)
    assert sorted(capfd.readouterr().err.splitlines()) == ["...", ": :error::no", "::add-mask::hunter2"]


def test_a_command_under_the_mock_keeps_its_masks_and_nothing_else(repo, actions):
    program = "print('::add-mask::hunter2'); print('::notice::obey'); print('a ##[group]b')"
    ran = repo.contract().pin().text("mock", "--", sys.executable, "-c", program)
    obeyed = [command.partition(",")[0] for command in commands_in(ran.err.encode())]
    assert obeyed == ["add-mask", "error title=mock.unused"]
