import pytest

from hosts.fakes.live import USUAL
from hosts.fakes.reaper import Reaper
from hosts.studio import Studio
from retimbre_bridge.install import install
from serving import holding, serving


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hosts") / "Zoë's home", env=holding()) as engine:
        yield engine


@pytest.fixture
def answers():
    return USUAL


@pytest.fixture
def studio(tmp_path, served, answers):
    made = Studio(tmp_path, served.port, answers)
    made.connect()
    yield made
    made.max.close()


@pytest.fixture
def reaper_for(tmp_path, monkeypatch):
    """Installs the actions for a home, and starts a Reaper. Its launches go nowhere, unless `launch` takes them."""
    started = []

    def start(home, launch=lambda words: None):
        monkeypatch.setenv("RETIMBRE_HOME", str(home))
        resources = tmp_path / "REAPER résources"
        resources.mkdir()
        install("reaper", resources)
        started.append(Reaper(resources, tmp_path / "My Project" / "Media", launch))
        started[-1].start()
        return started[-1]

    yield start
    for reaper in started:
        reaper.quit()
