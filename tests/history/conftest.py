import pytest

from modelseam.history.store import Store


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return (
        request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "store/results.db")
    )


@pytest.fixture
def store(location):
    opened = Store(location)
    yield opened
    opened.close()
