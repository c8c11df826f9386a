import numpy as np
import pytest

from asking import stylize
from playing import clip
from retimbre.engine import Engine


@pytest.fixture(scope="session")
def sampler_engine(tmp_path_factory):
    return Engine("cpu", tmp_path_factory.mktemp("sampler"))


@pytest.fixture
def method():
    """A test that is parametrized by this name runs on those methods."""
    return


@pytest.fixture
def rendered(sampler_engine, method):
    """A render at the default settings, but in the clip's own octave."""

    def render(samples, *styles, **settings):
        styles = [clip(one, "example") if isinstance(one, np.ndarray) else one for one in styles]
        return stylize(sampler_engine, clip(samples), styles, None, {"register": "clip", "method": method} | settings)

    return render


@pytest.fixture
def played(rendered):
    return lambda *arguments, **settings: rendered(*arguments, **settings).audio.squeeze()
