import os
import secrets
from contextlib import closing

import pytest

from serving import HELD_SEED, Osc, holding, serving, until
from sounds import melody, save


@pytest.fixture(scope="session")
def jack_settings():
    """MIDI goes through a JACK server of the tests' own, which runs only while a test needs it."""
    return {
        "MIDO_BACKEND": "mido.backends.rtmidi/UNIX_JACK",
        "RTMIDI_API": "UNIX_JACK",
        "JACK_DEFAULT_SERVER": f"retimbre-test-{os.getpid()}",
        "JACK_NO_START_SERVER": "1",
        "JACK_NO_AUDIO_RESERVATION": "1",
    }


@pytest.fixture(scope="session")
def _shared(tmp_path_factory, jack_settings):
    with serving(tmp_path_factory.mktemp("served") / "home é", env=jack_settings | holding()) as served:
        yield served


@pytest.fixture
def served(_shared, home, monkeypatch):
    """One engine for most tests. Each leaves it idle, and has to leave it alive."""
    monkeypatch.setenv("RETIMBRE_HOME", str(_shared.home))
    yield _shared
    client = _shared.client
    with closing(Osc(_shared.port, _shared.key)) as osc:
        for job in reversed(client.overview().jobs):
            if not job.ended:
                osc.ask("cancel", job.id)
    until(lambda: client.overview().state == "idle")


@pytest.fixture
def osc(served):
    with closing(Osc(served.port, served.key)) as line:
        yield line


@pytest.fixture
def clip(tmp_path):
    return save(tmp_path / "my clip.wav", melody(1))


@pytest.fixture
def job():
    """An id that the shared engine has not seen."""
    return secrets.token_hex(6)


@pytest.fixture
def blocker(osc, tmp_path):
    """The id of a render that is under way, and does not end by itself."""
    id_, held_clip = f"slow-{secrets.token_hex(4)}", save(tmp_path / "long.wav", melody(1))
    osc.send("stylize", id_, held_clip, "erhu", "seed", HELD_SEED, "output", tmp_path / "slow")
    osc.until_stylizing(id_)
    return id_
