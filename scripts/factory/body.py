"""Body percussion: single strokes in mono, each at its level in the kit."""

import numpy as np

from factory.signals import clock, faded, highpassed
from factory.sources import fluid_gs, musescore, sonic_pi
from retimbre.demo import RATE, Wave

_STROKE_S = 0.35
_FLOOR_MODES = ((58, 1.0, 0.07), (93, 0.5, 0.045), (151, 0.3, 0.03))  # a wooden stage: hertz, gain and decay in seconds
_HEEL_S = 0.13  # then the toe comes down
_SHOE_GAIN = 1.2  # of the floor's peak


def _stroke(samples: Wave, rumble_hz: float, peak: float) -> Wave:
    sound = highpassed(samples, rumble_hz)
    sound = faded(sound, _STROKE_S, min(0.15, len(sound) / RATE / 2))
    return np.asarray(sound * peak / np.abs(sound).max())


def stomp() -> Wave:
    """A recorded footstep, on a synthetic floor that gives it the weight of a kick."""
    age = clock(_STROKE_S)
    floor = sum(gain * np.sin(2 * np.pi * hertz * age) * np.exp(-age / decay) for hertz, gain, decay in _FLOOR_MODES)
    heel = faded(fluid_gs("FootStep").resampled(), _HEEL_S, _HEEL_S / 2)
    shoe = np.pad(heel, (0, len(age) - len(heel)))
    return _stroke(floor / np.abs(floor).max() + _SHOE_GAIN * shoe / np.abs(shoe).max(), 30, 0.9)


def clap() -> Wave:
    return _stroke(musescore("Clap").resampled()[: RATE // 5], 200, 0.9)


def snap(name: str = "perc_snap") -> Wave:
    return _stroke(sonic_pi(name), 400, 0.7)


def kit() -> list[Wave]:
    return [stomp(), snap(), clap(), snap("perc_snap2")]
