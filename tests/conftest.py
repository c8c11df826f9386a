import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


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
