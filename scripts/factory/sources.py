"""The recordings that the factory draws on, where Debian's packages install them."""

from functools import cache
from pathlib import Path

import numpy as np
import soxr

from factory.soundfont import Recording, SoundFont
from retimbre.audio.decode import read_audio
from retimbre.demo import RATE, Wave

PACKAGES = "sonic-pi-samples musescore-general-soundfont-lossless fluid-soundfont-gs"
_SONIC_PI = Path("/usr/share/sonic-pi/samples")
_MUSESCORE = Path("/usr/share/sounds/sf2/MuseScore_General_Full.sf2")
_FLUID_GS = Path("/usr/share/sounds/sf2/FluidR3_GS.sf2")


def _installed(path: Path) -> Path:
    if not path.exists():
        raise SystemExit(f"{path} is missing. On Debian, run: sudo apt-get install {PACKAGES}")
    return path


@cache
def _font(path: Path) -> SoundFont:
    return SoundFont(_installed(path))


def sonic_pi(name: str) -> Wave:
    """In mono, at RATE."""
    clip = read_audio(_installed(_SONIC_PI / f"{name}.flac"))
    return np.asarray(soxr.resample(clip.samples.mean(1), clip.rate, RATE), np.float64)


def musescore(name: str) -> Recording:
    return _font(_MUSESCORE).recording(name)


def fluid_gs(name: str) -> Recording:
    return _font(_FLUID_GS).recording(name)
