"""What the synth's compiled code keeps between ticks."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.takes import GRID
from retimbre.dsp.spectrum import Floats
from retimbre.score.events import MAX_VOICES, MIX, Rows
from retimbre.synth.equalizer import AIR_TAPS, SECTIONS, TICK

SLOTS = MAX_VOICES + 64
"""Beside the voices, there is room for those that fade out."""
SCRATCH = 4096  # samples in a row of the scratch: two periods of a low note
DIALS: tuple[str, ...] = ("strength", "tone", "highs", "cleanup", "follow_level", "follow_pitch", "weight")
DIALS += ("formant", "width", "attack", "release")
STRENGTH, TONE, HIGHS, CLEANUP, FOLLOW_LEVEL, FOLLOW_PITCH, WEIGHT = range(7)
FORMANT, WIDTH, ATTACK_S, RELEASE_S = range(7, len(DIALS))
"""Those from FORMANT on may be negative, and those from ATTACK_S on jump where the others glide."""
LEFT_OUT = -1.0
"""The value of a dial whose setting is None."""


class Phase(IntEnum):
    FREE = 0
    HELD = 1
    RELEASED = 2


VOICE = np.dtype(
    [
        *((name, np.int64) for name in ("phase", "take", "delay", "ramp_ticks", "ticks", "duck_ticks")),
        *((name, np.int64) for name in ("is_bed", "is_heard")),
        *((name, np.float64) for name in ("position", "speed", "key", "age_s", "time_s", "level_db", "swell_db")),
        *((name, np.float64) for name in ("own_db", "fade", "fade_step", "likeness", "duck", "duck_step", "seed")),
        *((name, np.float64) for name in ("amplitude", "vibrato", "shift", "duck_floor")),
        *((name, np.float64) for name in ("rise", "rise_step", "settled", "is_widened")),
        ("gains", np.float64, (2, 2)),
        ("curve", np.float32, len(GRID)),
        ("applied", np.float32, len(GRID)),
        ("weights", np.float32, 2 * SECTIONS + 1),
        ("response", np.float32, TICK),
        ("ringing", np.float32, 2 * SECTIONS),
        ("memory", np.float32, (2, 2 * SECTIONS)),
    ],
    align=True,
)
"""One take that is being played.

`position` is in the take's samples. `age_s` is its time on the take's contour, and `time_s` the time since its start.
`fade` goes up to 1, or down to 0, where it ends; `likeness` is its correlation with the voice that it crosses with.
`curve` is its tone in dB before the dials, and `applied` what its filter's `weights` and `response` were made for.
`rise` goes up to 1 over a given attack, and `settled` early in a given release. `gains` are those of its last tick,
by signal and channel, if that had a given width.
"""
SCALARS = np.dtype(
    [
        *((name, np.float64) for name in ("rate", "seed", "power", "noise_power", "recent", "hanging", "ambience")),
        *((name, np.float64) for name in ("harmony", "last_end_s", "last_name")),
        *((name, np.int64) for name in ("tick", "notes", "stolen", "slots", "share", "shares")),
    ],
    align=True,
)
"""Only the first `slots` can be in use. Of every so many `shares` notes, it sounds the one numbered `share`."""


class State(NamedTuple):
    """`rows` has the event that started each voice, with its present values, and `steps` their change in a tick.

    `dials` is (3, DIALS): the value, its change in a tick, and the ticks that are left of that.
    """

    scalars: NDArray[Any]
    voices: NDArray[Any]
    rows: Rows
    steps: Rows
    dials: NDArray[np.float64]
    mix: Floats
    """(channels, AIR_TAPS - 1 + TICK): the sum of the voices, after what is left of the ticks before."""
    scratch: Floats


def new_state(rate: float, channels: int, seed: int, dials: list[float], share: tuple[int, int]) -> State:
    scalars, rows = np.zeros(1, SCALARS), np.zeros((SLOTS + 1, MIX + 2 * channels))
    scalars["rate"], scalars["seed"], scalars["last_name"] = rate, seed, np.nan
    scalars["share"], scalars["shares"] = share
    mix, scratch = np.zeros((channels, AIR_TAPS - 1 + TICK), np.float32), np.zeros((6, SCRATCH), np.float32)
    values = np.array([dials, np.zeros(len(DIALS)), np.zeros(len(DIALS))])
    return State(scalars, np.zeros(SLOTS + 1, VOICE), rows, rows.copy(), values, mix, scratch)
