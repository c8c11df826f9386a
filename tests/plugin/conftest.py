import pytest

from studios import studio_in


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with studio_in(tmp_path_factory.mktemp("studio")) as made:
        yield made


@pytest.fixture(autouse=True)
def home(studio):
    """The tests of a file share a home, as they share its engine."""
    return studio.home
