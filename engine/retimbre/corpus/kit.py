"""Which of an example's strokes play each pad of its kit, unless the user has pinned one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.unit import Corpus, Stroke, level_of
from retimbre.dsp.spectrum import Floats
from retimbre.styles.pins import PAD_NAMES, PadName

_APART = 9  # semitones of brightness that the kick and the hat should have from the snare, at least
_ALIKE_DB = 2.5  # RMS between two envelopes, for a cost of 1: within it, strokes take turns
_RANGE_DB = 50  # under an envelope's peak, within which two are compared
_BRIGHTEST_KICK = 60  # a MIDI key
_THUMP_COST = 40  # semitones of spectral spread: a kick with a hat on it is full too, but is no snare
_TOM_KEY = 50  # the brightness of a mid tom, at 147 Hz
_TOM_STEP = 5  # semitones: toms are tuned a fourth apart
_IN_TUNE = 2  # semitones, within which a stroke is taken for a tom as it is
_STAND_IN = 4  # semitones by which a stroke is moved for a second pad, so that the two can be told apart
_SAME_DRUM = 2  # semitones of brightness and spread, within which two strokes are of one drum
_TAKEN = 100  # a cost that only the lack of any other stroke outweighs
_RINGING = 0.01  # of a stroke's power, down to which it rings


class Pick(NamedTuple):
    """An index among the strokes, or None if none will do, and the semitones to move it by."""

    stroke: int | None
    shift: float = 0


def _ring(stroke: Stroke) -> int:
    level = level_of(stroke.audio, 0.02)
    return int(np.count_nonzero(level > _RINGING * level.max()))


def is_kick(stroke: Stroke) -> bool:
    return stroke.brightness <= _BRIGHTEST_KICK or stroke.thump > 0.5


def picks_of(strokes: Sequence[Stroke]) -> dict[PadName, Pick]:
    """The kick, the snare and the hat are the dullest, the fullest and the brightest stroke, moved until they differ.

    The toms are the purest strokes near a tom's pitch, and the cymbals the bright ones that ring the longest.
    """
    if not strokes:
        return dict.fromkeys(PAD_NAMES, Pick(None))
    brightness, spreads, thumps = np.array([(one.brightness, one.spectral_spread, one.thump) for one in strokes]).T
    kick, hat = int(brightness.argmin()), int(brightness.argmax())
    low, high, crack = brightness[kick], brightness[hat], spreads - _THUMP_COST * thumps
    has_kick = is_kick(strokes[kick])
    snare = int(np.argmax(crack - 0.5 * np.abs(brightness - (low + high) / 2)))
    rings = np.array(list(map(_ring, strokes)))
    traits = np.stack([brightness, spreads, _SAME_DRUM * np.log2(rings)], 1)  # twice as long a ring is another drum
    alike = np.linalg.norm(traits[:, None] - traits, axis=2) < _SAME_DRUM
    clap = int(np.argmax(crack - np.abs(brightness - brightness[snare]) - _APART * alike[snare] - _TAKEN * alike[hat]))
    hat_shift = max(brightness[snare] + _APART - high, 0)
    picks: dict[PadName, Pick] = {
        "kick": Pick(kick if has_kick else None, min(brightness[snare] - _APART - low, 0)),
        "snare": Pick(snare),
        "closed hat": Pick(hat, hat_shift),
        "clap": Pick(clap, _STAND_IN if alike[snare, clap] else 0),
    }
    toms: tuple[PadName, ...] = ("low tom", "mid tom", "high tom")
    for step, name in enumerate(toms, -1):
        away = max(_TOM_KEY, low + _TOM_STEP * (2 if has_kick else -1)) + step * _TOM_STEP - brightness
        tom = int(np.argmin(np.abs(away) + spreads))
        picks[name] = Pick(tom, away[tom] if abs(away[tom]) > _IN_TUNE else 0)
    others = np.flatnonzero((brightness > high - _APART) & ~alike[hat] & ~alike[snare]).tolist()
    bright = sorted(others or np.flatnonzero(alike[hat]).tolist(), key=lambda index: -rings[index])
    cymbals: tuple[PadName, ...] = ("open hat", "crash", "ride")
    for rank, name in enumerate(cymbals):
        cymbal, earlier = bright[rank % len(bright)], [bright[before % len(bright)] for before in range(rank)]
        picks[name] = Pick(cymbal, hat_shift - _STAND_IN * alike[cymbal, earlier].sum())
    return {name: Pick(picks[name].stroke, round(picks[name].shift)) for name in PAD_NAMES}


def kit_of(corpus: Corpus, envelopes: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(strokes, pads) of cost, and of the semitones to move by. In `envelopes` too, the pinned strokes come last.

    Strokes that sound like a pad's pick take turns with it. A pinned one plays alone, and only on its own pad.
    """
    count = len(corpus.strokes)
    costs, shifts = np.full((len(envelopes), len(PAD_NAMES)), np.inf), np.zeros((len(envelopes), len(PAD_NAMES)))
    shapes = np.maximum(envelopes, envelopes.max(1, keepdims=True) - _RANGE_DB)[:count]
    for pad, (name, pick) in enumerate(picks_of(corpus.strokes).items()):
        if name in corpus.pinned:
            costs[count + list(corpus.pinned).index(name), pad] = 0
        elif pick.stroke is not None:
            costs[:count, pad] = np.square(shapes - shapes[pick.stroke]).mean(1, np.float64) / _ALIKE_DB**2
            shifts[:count, pad] = pick.shift
    return costs, shifts
