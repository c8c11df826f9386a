import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from serving import holding

# Two workers that fill librosa's numba cache at once can leave a kernel from one and its wrapper from the other, and
# every process that loads those then crashes. So each worker has its own.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir(), "retimbre-test-numba", worker))

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

QUICK = {
    "cli": ("sampler_commands",),
    "docs": ("examples", "links"),
    "engine": ("arithmetic", "audio_files", "registry", "shared_stage"),
    "evaluation": ("measures",),
    "gui": ("ab_loop", "window"),
    "hosts": ("live_midi", "patcher", "reaper_midi"),
    "live": ("stream",),
    "plugin": ("sound",),
    "sampler": ("factory", "line", "midi_reading", "score"),
    "service": ("jobs", "job_folder", "reference"),
    "words": ("vocoder",),
}
"""By folder, the files that `pytest -m quick` runs."""


def pytest_sessionstart():
    """Compile once, ahead of the tests' many processes."""
    from retimbre.demo import demo_melody
    from retimbre.live.chain import warm_up
    from retimbre.score.transcribe import score_of

    warm_up(listen=True)
    score_of(demo_melody())


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: part of the short round, which samples every package")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") in QUICK.get(item.path.parent.name, ()):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the user's own data."""
    folder = tmp_path / "home"
    monkeypatch.setenv("RETIMBRE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def compact():
    import torch

    from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
    from retimbre.methods.diffusion.backbones.loading import load_backbone

    return load_backbone(COMPACT_FOLDER, torch.device("cpu"), torch.float32)


@pytest.fixture
def engine(home):
    from retimbre.engine import Engine

    return Engine("cpu", home)


@pytest.fixture(scope="session")
def riffusion_folder(tmp_path_factory):
    from fake_riffusion import build

    return build(tmp_path_factory.mktemp("riffusion"))


@pytest.fixture
def held_renders(monkeypatch):
    """Any engine that the test starts holds each render that has `serving.HELD_SEED`."""
    for name, value in holding().items():
        monkeypatch.setenv(name, value)
