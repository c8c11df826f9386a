"""Chirps strung into phrases, so that a long note is a run of chirps on its pitch and not a whistle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.unit import FRAME_S, HOP, Partials, Unit
from retimbre.dsp.series import ramps, smoothed, weighted_median

_PHRASES = 6  # which take turns
_PHRASE_S = 2.0  # before a phrase loops
_HARMONICS = 3  # A chirp is nearly a sine.
_GAP_S = 0.05  # after each chirp
_ECHO = 0.4  # of a chirp's amplitude, that sounds in the gap
_LOUD_GLIDE = 0.3  # semitones that a chirp may stray from its note where it is loudest
_FAINT = 4  # A chirp glides freely where its power is this many times under its highest.


def _tamed(chirp: Unit) -> tuple[NDArray[Any], ...]:
    """A chirp's amplitudes, phases, bend and noise, faded in and out, and with a faint echo on the note after it.

    A chirp that glides all the way has no note. It keeps its glides where it is faint, and a trace where it is loud.
    """
    count, gap = len(chirp.contour), round(_GAP_S / FRAME_S)
    gains = (
        10 ** (chirp.contour / 20)
        * np.sin(np.minimum(np.minimum(np.arange(count) / 2, np.arange(count)[::-1] / 5), 1) * np.pi / 2) ** 2
    )
    rows = ((0, max(_HARMONICS - chirp.partials.series, 0)), (0, 0))
    amplitudes, phases = (
        np.pad(one.T[:_HARMONICS], rows) for one in (chirp.partials.amplitudes, chirp.partials.phases)
    )
    power = smoothed(np.square(amplitudes * gains).sum(0), 0.01 / FRAME_S)
    faint = np.clip(1 - _FAINT * power / power.max(), 0, 1)
    bend = faint * chirp.bend + (1 - faint) * _LOUD_GLIDE * np.tanh(chirp.bend / _LOUD_GLIDE)
    gains /= np.sqrt(power.max() / 2)
    amplitudes = np.pad(amplitudes * gains, ((0, 0), (0, gap)))
    amplitudes[0, count:] = _ECHO * np.hanning(gap) ** 0.5 * np.linspace(1, 0.5, gap)
    return (
        amplitudes,
        np.pad(phases, ((0, 0), (0, gap)), "edge"),
        np.pad(bend, (0, gap)),
        np.pad(chirp.noise * ramps(np.r_[gains, 0], HOP), ((0, 0), (0, gap * HOP))),
    )


def phrases_of(chirps: Sequence[Unit]) -> list[Unit]:
    """Each begins with another of the chirps, which are given best first."""
    key = weighted_median(*np.array([(chirp.key, chirp.quality) for chirp in chirps]).T)
    tamed, phrases = list(map(_tamed, chirps)), []
    for first in range(min(len(chirps), _PHRASES)):
        run = (tamed[first:] + tamed[:first]) * round(_PHRASE_S / _GAP_S)
        run = run[: 1 + np.searchsorted(np.cumsum([len(bend) for _, _, bend, _ in run]), _PHRASE_S / FRAME_S)]
        amplitudes, phases, bend, noise = (np.concatenate(one, -1, dtype=np.float32) for one in zip(*run, strict=True))
        level = np.sqrt(np.square(amplitudes).sum(0).mean() / 2)
        amplitudes, noise = amplitudes / level, noise / level
        partials = Partials(np.arange(1.0, _HARMONICS + 1), _HARMONICS, amplitudes.T, phases.T, None)
        phrases.append(
            replace(
                chirps[first],
                key=key,
                partials=partials,
                noise=noise,
                contour=0 * bend,
                bend=bend,
                loop=0,
                quality=1,
                recording=None,
                length_s=1,
            )
        )
    return phrases
