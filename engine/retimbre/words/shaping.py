"""What the vocoder decides at each hop: the spectrum that is wanted, and the filter and the noise that give it.

These loops are compiled because live, one hop at a time, numpy's calls would cost several times their arithmetic.
"""

import math

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.words.envelopes import HOP_S
from retimbre.words.kernels import AMOUNT, CEILING, NOISE
from retimbre.words.scale import HERTZ, POINTS, Curves, smoother

VOICE, CARRIER = range(2)
WEIGHT, POWER, AVERAGES = range(POINTS, POINTS + 3)
"""The running averages of each of the two are a row: a weighted sum of its spectra in dB, then these."""
HISS, LEVEL, FIGURES = range(3)
"""The columns of a hop's figures: how far the voice is a consonant, and the power that is wanted."""
FLOOR = 1e-11  # of a spectrum's power, for each hertz: about 80 dB under a formant
_MEMORIES_S = (6.0, 0.4)  # of the voice's mean spectrum, and of the style's, which may move
_LEVEL_MEMORY_S = 3.0  # over which the voice's level and the style's are compared
_QUIET = 10 ** (-55 / 10)  # the power under which the voice is taken for the room
_SILENT = 1e-15  # more than the envelope of digital silence has
_SMOOTHERS = np.array([smoother(4.0), smoother(2.0)])  # A long vowel must not pass for the voice's mean spectrum.
_COLOUR_DB = 30  # the most by which the style's colour moves a band from the voice's
_TREBLE = 1 / (1 + (2500 / HERTZ) ** 6)  # A sound with most of its power here is a consonant.
_ARTICULATION = 0.4  # of the style's own rises and falls in dB that a vowel keeps, so that a strike is still one
_OWN_LEVELS = (10 ** (-18 / 10), 10 ** (9 / 10))  # beside the voice's: the range of those
_SOFTEST_HISS = 10 ** (-9 / 10)
_MOST_BOOST = 10 ** (42 / 10)
_FUNDAMENTALS_HZ = 700  # Under this, a gap beneath a peak holds only noise, which must not be raised to fill it.
_SKIRT = 10 ** (-2 / 10)  # for each point: the most by which the played spectrum is taken to fall there
_MOST_CUT = 10 ** (-50 / 10)
_ABSENT = 10 ** (-20 / 10)  # of the wanted power: what is played softer than this is raised less and less
_FILL = 10 ** (-6 / 10)  # of what the played sound lacks for a vowel, that noise makes up
_CREST = 4  # over the wanted RMS: a filter that was made for a pause must not raise the attack after it further
_NEPERS = math.log(10) / 10  # for each dB of power


@jitable
def _dot(first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    total = 0.0
    for point in range(POINTS):
        total += first[point] * second[point]
    return total


@jitable
def _remember(row: NDArray[np.float64], density: Curves, power: float, heard: float, memory_s: float) -> None:
    """A spectrum counts by its amplitude. Nothing is forgotten while nothing is `heard`."""
    step, weight = heard * HOP_S / memory_s, math.sqrt(power)
    for point in range(POINTS):
        row[point] += step * (weight * math.log(density[point] / power + FLOOR) / _NEPERS - row[point])
    row[WEIGHT] += step * (weight - row[WEIGHT])
    row[POWER] += heard * HOP_S / _LEVEL_MEMORY_S * (power - row[POWER])


@compiled
def colour(
    voice: Curves,
    carrier: Curves,
    voicing: NDArray[np.float64],
    amounts: NDArray[np.float64],
    ear: Curves,
    averages: NDArray[np.float64],
    wanted: Curves,
    figures: NDArray[np.float64],
) -> None:
    """Fill `wanted` with the voice's spectra in the style's usual colour, at any level, and fill `figures`."""
    for n in range(len(voice)):
        sung, played, treble = _dot(voice[n], ear), _dot(carrier[n], ear), 0.0
        for point in range(POINTS):
            treble += voice[n, point] * ear[point] * _TREBLE[point] / sung
        figures[n, HISS] = min(treble * (3 - 2 * voicing[n]), 1) ** 2
        if amounts[n]:
            heard = (1 - figures[n, HISS]) * sung / (sung + _QUIET) * played / (played + _QUIET)
            _remember(averages[VOICE], voice[n], sung, heard, _MEMORIES_S[VOICE])
            _remember(averages[CARRIER], carrier[n], played, heard, _MEMORIES_S[CARRIER])
        unknown = _QUIET * HOP_S / _LEVEL_MEMORY_S  # At first the voice keeps its own level.
        ratio = (averages[CARRIER, POWER] + unknown) / (averages[VOICE, POWER] + unknown)
        level = max(sung - _SILENT, 0) * ratio
        own_share = min(max(played / (level + TINY), _OWN_LEVELS[0]), _OWN_LEVELS[1])
        figures[n, LEVEL] = level * own_share ** (_ARTICULATION * (1 - figures[n, HISS]))
        usual, coloured = TINY, TINY
        for point in range(POINTS):
            own = _dot(averages[VOICE], _SMOOTHERS[VOICE, point]) / (averages[VOICE, WEIGHT] + TINY)
            style = _dot(averages[CARRIER], _SMOOTHERS[CARRIER, point]) / (averages[CARRIER, WEIGHT] + TINY)
            gain = math.exp(_NEPERS * _COLOUR_DB * math.tanh((style - own) / _COLOUR_DB))
            wanted[n, point], power = gain * voice[n, point], math.exp(_NEPERS * own) * ear[point]
            usual, coloured = usual + power, coloured + gain * power
        dulled = _dot(wanted[n], ear) / sung * usual / coloured  # A dull style has softer consonants.
        figures[n, LEVEL] *= min(max(dulled, _SOFTEST_HISS), 1) ** figures[n, HISS]


@compiled
def shape(
    wanted: Curves,
    carrier: Curves,
    voicing: NDArray[np.float64],
    figures: NDArray[np.float64],
    weights: tuple[Curves, Curves],
    realized: NDArray[np.float64],
    keyed: bool,
    curves: Floats,
    controls: NDArray[np.float64],
) -> None:
    """Fill `curves`, (hops, 2, POINTS), with the dB of the filter and of the noise, and `controls` as for mono.

    `weights` give a spectrum's level to the ear, and its power. `realized` takes a curve to what a filter makes of it.
    Part of the way, the shape goes by dB and the level by amplitude, so that the middle is half of each.
    """
    ear, widths = weights
    for n in range(len(wanted)):
        amount, level, played = controls[n, AMOUNT], figures[n, LEVEL], _dot(carrier[n], ear)
        scale, present = level / _dot(wanted[n], ear), max(played - _SILENT, 0) / (played + _ABSENT * level)
        gains, noise, reached, peak = curves[n, 0], curves[n, 1], 0.0, 0.0
        for point in range(POINTS - 1, -1, -1):
            peak = max(carrier[n, point], peak * _SKIRT) if HERTZ[point] < _FUNDAMENTALS_HZ else carrier[n, point]
            whole = wanted[n, point] * scale
            voiced = whole * (1 - figures[n, HISS] * (1 - voicing[n] * (1 - _TREBLE[point])))
            gain = voiced / (peak + whole / (1 + _MOST_BOOST * present**2))
            given = gain * peak
            hissed = (whole - voiced + _FILL * (voiced - given)) * (present if keyed else 1)
            gains[point], noise[point] = gain, math.log(max(hissed, TINY**1.5)) / _NEPERS
            reached += gain * carrier[n, point] * ear[point] / played
        for point in range(POINTS):
            gains[point] = amount * math.log(max(gains[point] / (reached + TINY), _MOST_CUT)) / _NEPERS
        filtered = 0.0
        for point in range(POINTS):
            filtered += math.exp(_NEPERS * _dot(gains, realized[point])) * carrier[n, point] * ear[point] / played
        makeup_db = math.log((1 - amount + amount * math.sqrt(reached)) ** 2 / filtered + TINY) / _NEPERS
        for point in range(POINTS):
            gains[point] += makeup_db
        expected = scale * _dot(wanted[n], widths) + (1 - amount) * _dot(carrier[n], widths)
        controls[n, CEILING] = _CREST * math.sqrt(expected)
        controls[n, NOISE] = amount if level and (present or not keyed) else 0
