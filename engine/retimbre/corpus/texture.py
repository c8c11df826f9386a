"""What an example without notes is made of: a bed of steady noise, and the strokes and chirps that stand out of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d

from retimbre.corpus.noise import THUMP_HZ
from retimbre.corpus.unit import FRAME_S, HOP, RATE, SHORTEST_S, Segment, Stroke, level_of
from retimbre.dsp.series import local_maxima, runs_of, smoothed, weighted_median
from retimbre.dsp.spectrum import TINY, Floats, band_weights, ear_weights, istft, key_of, parabolic_peak, power_of, stft
from retimbre.score.model import BAND_CENTRES_HZ

_WINDOW = 1024  # samples: 23 ms, short enough to part a stroke from the bed
_STRIDE = 256  # samples
_HERTZ = np.fft.rfftfreq(_WINDOW, 1 / RATE)
_EAR = ear_weights(_HERTZ)
_LONGEST_STROKE_S = 1.5  # which a cymbal needs
_LONGEST_CHIRP_S = 0.6  # A longer one is cut there.
_LEAST_CONTRAST = 1.0  # of a stroke's new power to the bed's
_LOWEST_CHIRP_HZ = 700  # A lower ridge is a hum or a drum's ring.
_RISE = 256  # samples in which a stroke speaks
_BURST_FRAMES = 7  # in which a clap may strike again
QUIET_BED = 0.1
"""Under this level, a bed is only the silence between one-shots."""
_RIDGE = 0.45  # of a frame's power, in a chirp


@dataclass(frozen=True)
class Texture:
    """`bed_level` is the bed's RMS over that of the events, as the ear weighs them."""

    bed: Floats
    bed_level: float
    strokes: list[Stroke]
    chirps: list[Segment]


def stroke_of(audio: Floats, start: int, *, fades: bool = True) -> Stroke:
    fade = np.minimum(np.linspace(3, 0, audio.shape[1], dtype=np.float32), 1) if fades else np.float32(1)
    power = power_of(stft(audio[0, : RATE // 10], _WINDOW, _STRIDE)).sum(0) + TINY
    brightness = float(key_of(np.average(_HERTZ, weights=power)))
    spectral_spread = float(np.sqrt(np.cov(key_of(_HERTZ[1:]), aweights=power[1:], ddof=0)))
    thump = float(power[_HERTZ < THUMP_HZ].sum() / power.sum())
    level = np.sqrt(level_of(audio, 0.04).max() * (power @ _EAR) / power.sum())
    return Stroke(audio * fade / np.float32(level), brightness, spectral_spread, thump, start=start)


def _onsets(power: Floats, floor: Floats) -> NDArray[np.intp]:
    """The frames at which sound arrives that is neither the bed nor what was still ringing."""
    earlier = maximum_filter1d(np.pad(power, ((12, 0), (0, 0))), 8, axis=0)[4:-8]
    fresh = np.maximum(power - 2 * earlier - 6 * floor, 0)
    # A tick may be faint beside a rumble and still stand far out of its own bands, so both ways of counting are used.
    standing = np.sqrt((fresh / (floor + 1e-6 * floor.max() + TINY)).mean(1))
    strength = np.sqrt(np.sqrt(fresh @ _EAR) * standing)
    return local_maxima(strength * (standing > _LEAST_CONTRAST), 0.15 * strength.max(), 10)


def _dying(audio: Floats) -> Floats:
    """A stroke without the softer ones that follow it in a loop: after its attack, no band may rise again."""
    spectra = stft(audio, _WINDOW // 2, _STRIDE // 2)
    bands = band_weights(_HERTZ[::2], BAND_CENTRES_HZ)
    power = power_of(spectra[0]) @ bands.T + TINY
    held = maximum_filter1d(power, _BURST_FRAMES, axis=0, origin=_BURST_FRAMES // 2)[2 * _BURST_FRAMES :]
    gains = np.ones_like(power)
    gains[2 * _BURST_FRAMES :] = np.minimum(1.5 * np.minimum.accumulate(held) / power[2 * _BURST_FRAMES :], 1)
    return istft(spectra * (np.sqrt(gains) @ bands), _STRIDE // 2, audio.shape[1])


def _strokes(events: Floats, onsets: NDArray[np.intp]) -> Iterator[Stroke]:
    for onset, following in zip(onsets * _STRIDE, [*onsets[1:] * _STRIDE, 2**40], strict=False):
        first = max(int(onset) - 6 * _STRIDE, 0)
        audio = events[:, first : min(following - 3 * _STRIDE, onset + int(_LONGEST_STROKE_S * RATE))]
        energy = np.square(np.diff(audio[0, : 10 * _STRIDE], prepend=0)).cumsum(dtype=np.float64)
        coming, past = energy[_RISE:] - energy[:-_RISE], energy[:-_RISE] * _RISE / np.arange(1, len(energy) - _RISE + 1)
        skipped = int(np.r_[0, coming / (past + 0.02 * coming.max(initial=0) + TINY)].argmax())
        rise = np.abs(np.diff(audio[0, skipped : skipped + _RISE], prepend=audio[0, skipped]))
        audio = audio[:, (skipped := max(skipped + int(np.argmax(rise > 0.15 * rise.max())) - 24, 0)) :]
        audio = np.pad(audio, ((0, 0), (0, max(4 * HOP - audio.shape[1], 0))))
        level = level_of(audio)
        length = (np.flatnonzero(level >= 1e-5 * level.max())[-1] + 4) * HOP
        fade_in = np.minimum(np.arange(1, length + 1, dtype=np.float32) / 16, 1)[: audio.shape[1]]
        yield stroke_of(_dying(audio[:, :length]) * fade_in, first + skipped)


def _chirps(events: Floats) -> Iterator[Segment]:
    """Stretches in which one narrow ridge has most of the power, with the ridge as their pitch."""
    power = power_of(stft(events[0], 512, HOP))[: events.shape[1] // HOP]
    lowest, rows = round(_LOWEST_CHIRP_HZ * 512 / RATE), np.arange(len(power))
    peaks = lowest + uniform_filter1d(power, 3, axis=0)[:, lowest:-3].argmax(1)
    ridge = power[rows[:, None], peaks[:, None] + np.arange(-2, 3)].sum(1)
    pitch = key_of((peaks + parabolic_peak(*(power[rows, peaks + side] for side in (-1, 0, 1)))[0]) * RATE / 512)
    level = smoothed(ridge, 2)
    on = (level > _RIDGE * smoothed(power[:, 3:].sum(1), 2)) & (level > 0.1 * maximum_filter1d(level, 101))
    for first, last in runs_of(median_filter(on & (level > 0.01 * level.max()), 9)):
        first, last = max(first - 3, 0), min(last + 3, first + round(_LONGEST_CHIRP_S / FRAME_S), len(power))
        if (last - first) * FRAME_S > SHORTEST_S:
            track, weights = median_filter(pitch[first:last], 5, mode="nearest"), ridge[first:last]
            key = weighted_median(track, weights)
            bend = smoothed(track - key, 1, weights * (np.abs(track - key) < 7)).clip(-7, 7)
            audio = events[:, first * HOP : last * HOP]
            weight = float(level[first:last].max() / level.max())
            yield Segment(audio, key, bend, audio[:, :1], weight, chirp=True, start=int(first) * HOP)


def _regular(onsets: NDArray[Any]) -> bool:
    """Whether events keep a beat of their own, which would fight the clip's."""
    gaps = np.diff(onsets)
    return len(gaps) < 3 or np.median(np.abs(gaps / np.median(gaps) - 1)) < 0.15


def texture_of(audio: Floats) -> Texture:
    spectra = stft(audio, _WINDOW, _STRIDE)
    power = power_of(spectra[0])
    floor = np.quantile(power, 0.3, axis=0).astype(np.float32) / 0.357  # the mean of noise with that quantile
    local = uniform_filter1d(uniform_filter1d(power, 3, axis=0), 3, axis=1) + TINY
    steady = np.minimum(3 * floor / local, 1)
    events = istft(spectra * np.sqrt(1 - steady), _STRIDE, audio.shape[1])
    onsets, chirps = _onsets(power, floor), list(_chirps(events))
    standing = (power * (1 - steady)) @ _EAR
    chirped = sum(float(np.square(chirp.audio[0]).sum()) for chirp in chirps) / (np.square(events[0]).sum() + TINY)
    if chirped < 0.3 or standing.mean() < 0.3 * floor @ _EAR:
        chirps = []
    level, strokes = float(np.sqrt(floor @ _EAR / (standing.mean() + TINY))), list(_strokes(events, onsets))
    # Events that come at random over a floor are the texture itself, as in a fire. Chirps would be wrong notes.
    if level > QUIET_BED and not chirps and not _regular(onsets):
        return Texture(audio, max(level, 1), strokes, chirps)
    return Texture(istft(spectra * np.sqrt(steady), _STRIDE, audio.shape[1]), level, strokes, chirps)
