"""No gain raises a floor: what is all but silent in a clip stays so, whatever else the clip holds."""

import numpy as np
import pytest

from asking import stylize
from retimbre import Clip
from sounds import RATE, decibels, noise

TIME = np.arange(3 * RATE) / RATE
FLOOR = noise(3) * 1e-4


def swell(hertz):
    return (0.3 * np.sin(2 * np.pi * hertz * TIME) * np.sin(np.pi * TIME.clip(0, 1)) + FLOOR).astype(np.float32)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"drums": "mute"},
        {"curve": "tone=0:0,3:1"},
        {"method": "gram-time", "quality": "draft", "steps": 1, "highs": 0},
    ],
    ids=str,
)
def test_a_sound_that_the_method_cannot_hear_passes_through(engine, settings):
    result = stylize(engine, Clip(clip := swell(15_000), RATE), ["erhu"], None, settings)
    assert decibels(result.audio[2 * RATE :]) < decibels(FLOOR) + 10
    assert decibels(result.audio[:RATE]) == pytest.approx(decibels(clip[:RATE]), abs=1)
    assert any("stays as it is" in line for line in result.notes)


@pytest.mark.parametrize("clip", [FLOOR, FLOOR + 0.5, swell(5), swell(9000)], ids=["dither", "DC", "5 Hz", "9 kHz"])
def test_a_floor_stays_down_under_a_noisy_style(engine, clip):
    result = stylize(engine, Clip(clip, RATE), ["rain-shower"])
    assert decibels(result.audio[-RATE // 2 :]) < decibels(FLOOR) + 10 and not any(
        "stays" in one for one in result.notes
    )
