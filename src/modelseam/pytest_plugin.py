"""Fixtures for testing your own code against the mock. pytest loads this by itself.

Every run of pytest imports it, so the rest of modelseam is imported only once a test or an option asks for it.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from modelseam.mock.mock import Mock

# One needs another port, one waits out the real timeout, one mends itself, and one shows only after many steps.
_NOT_FOR_EVERY_TEST = ("unreachable", "timeout", "flaky", "endless-tools")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("modelseam_contract", "The contract that the modelseam_mock fixture serves, or its folder.")
    parser.addoption(
        "--modelseam-record",
        action="store_true",
        help="Send each test's requests that have no recording to the real endpoint, and save them.",
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The mock is set up before a test's other fixtures, since those may call the model too."""
    for item in items:
        names = getattr(item, "fixturenames", None)
        if names is not None and (config.getoption("modelseam_record") or "modelseam_mock" in names):
            names[:] = ["modelseam_mock", *(name for name in names if name != "modelseam_mock")]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A test that takes `modelseam_fault` runs once for each fault that leaves no answer to use."""
    if "modelseam_fault" in metafunc.fixturenames:
        from modelseam.faults.table import FAULTS

        fatal = [fault.name for fault in FAULTS.values() if fault.signal.fixed or fault.signal.is_outage]
        metafunc.parametrize("modelseam_fault", [name for name in fatal if name not in _NOT_FOR_EVERY_TEST])


@pytest.fixture
def modelseam_mock(request: pytest.FixtureRequest) -> "Iterator[Mock]":
    """The mock, with the environment pointed at it. The test fails if it sent something that is not pinned."""
    from modelseam.cli.pytest_fixture import mock_for_test

    yield from mock_for_test(request)
