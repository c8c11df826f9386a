"""The stage: a voice and what the synth played in, and the played sound with the voice's words out."""

import functools

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, Floats, decibels
from retimbre.words.averages import Averages
from retimbre.words.envelopes import HERTZ, HOP_S, POINTS, Curves, analyser_for, smoother, transformed
from retimbre.words.filters import designer_for
from retimbre.words.kernels import AMOUNT, CEILING, NOISE, excite, speak

_MOST_HOPS = 64  # that are worked on at once, so that they stay in the processor's cache
_SLEW_S = 0.04  # the least time in which the amount goes from 0 to 1
_MEMORY_S = np.array([4.0, 1.0, 3.0])  # of the voice's mean spectrum, of the style's, and of their levels
_QUIET = 10 ** (-55 / 10)  # the power under which live input is taken for the room
_COLOUR = smoother(3.0)  # Narrower peaks of a style's would be heard as a vowel.
_COLOUR_DB = 18  # the most by which the style's colour moves a band from the voice's
_HARMONICS = np.array([[1.0], [2.0]])  # The style's odd and even harmonics are averaged, and so keep their balance.
_MOST_BOOST = 10 ** (42 / 10)
_MOST_CUT_DB = 50
_ABSENT = 10 ** (-20 / 10)  # of the wanted power: what is played softer than this is raised less and less
_FILL = 10 ** (-6 / 10)  # of what the played sound lacks for a vowel, that noise makes up
_HISS_HZ = 2500  # A sound with most of its power above this is a consonant.
_EXCITER_HZ, _EXCITER_GAIN = 1500, 0.15
_CREST = 6  # over the wanted RMS: a filter that was made for a pause must not raise the attack after it further
_RIPPLE = 2  # by which the power of one hop of a steady low note may exceed its mean
_RELEASE_S = 0.005
_NOISE_FRAMES = 2**19


@functools.cache
def _noise() -> Floats:
    return np.random.default_rng(0).standard_normal(_NOISE_FRAMES, np.float32)


class Vocoder:
    """Any size of block gives the same samples. At `amount` 0 they are the played ones, `latency` frames late.

    `channels` are those of the played sound. With `look_ahead` it has a latency, and the words are exactly in time.
    """

    def __init__(self, rate: float, channels: int, amount: float = 1, *, look_ahead: bool = False) -> None:
        self.rate, self.channels = rate, channels
        self.amount = amount
        """From 0 to 1. It may be set between any two blocks."""
        self.keyed = False
        """Whether keys give the notes. Then consonants too are heard only while something is played."""
        self._analyser, self._designer = analyser_for(rate, causal=not look_ahead), designer_for(rate)
        self.latency = self._analyser.fall + self._analyser.hop if look_ahead else 0
        self._kept = max(self._analyser.size, self.latency + self._designer.length)
        self._pole, self._release = np.exp(-2 * np.pi * _EXCITER_HZ / rate), np.exp(-1 / (_RELEASE_S * rate))
        self._noise = np.pad(_noise(), (0, self._designer.length), "wrap")
        self._treble = 1 / (1 + (_HISS_HZ / HERTZ) ** 6)
        self.reset()

    def reset(self) -> None:
        self._frames, self._reached = 0, -1.0
        self._history = np.zeros((3, self.channels, self._kept), np.float32)  # the voice, the carrier, what was played
        self._lows, self._limiter = np.zeros((self.channels, 2)), np.zeros(1 + self.channels)
        self._averages = Averages(_MEMORY_S / HOP_S, POINTS)
        self._taps = np.zeros((2, 2, self._designer.length), np.float32)
        self._controls = np.zeros((2, NOISE + self.channels))

    def process(self, voice: Samples, played: Samples, amounts: NDArray[np.floating] | None = None) -> Samples:
        """All are finite (frames, channels), but the voice may have one channel.

        `amounts` has a value for each frame, in place of `amount`.
        """
        size = _MOST_HOPS * self._analyser.hop
        if len(played) <= size:
            return self._process(voice, played, amounts)
        parts = [slice(start, start + size) for start in range(0, len(played), size)]
        return np.concatenate(
            [self._process(voice[one], played[one], None if amounts is None else amounts[one]) for one in parts]
        )

    def _process(self, voice: Samples, played: Samples, amounts: NDArray[np.floating] | None) -> Samples:
        count, hop, kept = len(played), self._analyser.hop, self._kept
        signals = np.empty((3, self.channels, kept + count), np.float32)
        signals[..., :kept], signals[0, :, kept:], signals[2, :, kept:] = self._history, voice.T, played.T
        excite(signals[2], kept, self._pole, _EXCITER_GAIN, self._lows, signals[1])
        taps, controls = self._taps, self._controls
        if starts := range(-self._frames % hop, count, hop):
            reached = self._slewed([self.amount] * len(starts) if amounts is None else amounts[starts].tolist())
            if reached.any():
                windows = np.stack([signals[:2, :, kept + at - self._analyser.size : kept + at] for at in starts], 1)
                fresh = self._design(windows, reached)
            else:
                fresh = np.zeros((len(starts), *taps.shape[1:]), np.float32), np.zeros((len(starts), controls.shape[1]))
            if not self._frames:
                taps, controls = fresh[0][[0, 0]], fresh[1][[0, 0]]
            passed = int(starts[0] == 0)
            taps, controls = np.concatenate([taps[passed:], fresh[0]]), np.concatenate([controls[passed:], fresh[1]])
        out = signals[2, :, kept - self.latency : kept - self.latency + count].copy()
        grid = hop, self._frames, kept - self.latency - self._designer.length + 1
        speak(signals[1], self._noise, taps, controls, grid, self._release, self._limiter, out)
        self._history, self._taps, self._controls = signals[..., count:], taps[-2:], controls[-2:]
        self._frames += count
        return out.T

    def _slewed(self, amounts: list[float]) -> NDArray[np.float64]:
        for index, amount in enumerate(amounts):
            start, step = amount if self._reached < 0 else self._reached, HOP_S / _SLEW_S
            self._reached = amounts[index] = min(max(amount, start - step), start + step)
        return np.array(amounts, float)

    def _design(self, windows: Floats, amounts: NDArray[np.float64]) -> tuple[Floats, NDArray[np.float64]]:
        """(2, hops, channels, size) of the voice and the carrier -> each hop's taps and controls."""
        analyser, amount = self._analyser, amounts[:, None]
        spectra = analyser.spectra(windows)
        if not self.latency:  # a window that holds only the start of a note takes it for softer than it is
            newest = np.square(windows[1, ..., -analyser.hop :]).mean(-1).sum(-1)
            spectra[1] *= np.maximum(newest / (_RIPPLE * spectra[1].sum(-1).sum(-1) + TINY), 1)[:, None, None]
        frames = analyser.frames(spectra.sum(2) / self.channels, _HARMONICS)
        (voice, carrier), (sung, played) = frames.density, np.vecdot(frames.density, analyser.ear) + TINY
        treble = np.vecdot(voice, analyser.ear * self._treble) / sung
        hiss = np.minimum(treble * (3 - 2 * frames.voicing[0]), 1) ** 2
        wanted, level = self._wanted(frames.density, sung, played, (1 - hiss) * (amounts > 0))

        present = (played / (played + _ABSENT * level))[:, None]
        share = hiss[:, None] * (1 - frames.voicing[0][:, None] * (1 - self._treble))
        gains = wanted * (1 - share) / (carrier + wanted / (1 + _MOST_BOOST * present**2)) + TINY
        lacking = np.maximum(wanted * (1 - share) - gains * carrier, 0)
        noise = (wanted * share + _FILL * lacking) * (present if self.keyed else 1) + TINY

        # Part of the way, the shape goes by dB and the level by amplitude, so that the middle is half of each.
        got = np.vecdot(gains * carrier, analyser.ear)[:, None] / played[:, None] + TINY
        shape = np.maximum(gains / got, 10 ** (-_MOST_CUT_DB / 10)) ** amount
        shape *= played[:, None] / (np.vecdot(shape * carrier, analyser.ear)[:, None] + TINY)
        gains = shape * (1 - amount + amount * np.sqrt(got)) ** 2
        controls = np.empty((len(amounts), NOISE + self.channels))
        powers = spectra[0].sum(-1, dtype=np.float64) + TINY
        expected = np.vecdot(wanted + (1 - amount) * carrier, analyser.widths_hz)
        controls[:, AMOUNT], controls[:, CEILING] = amounts, _CREST * np.sqrt(self.channels * expected)
        controls[:, NOISE:] = amount * np.sqrt(powers * (self.channels * self.rate / 2) / powers.sum(1, keepdims=True))
        taps = self._designer.taps(10 * np.log10(np.stack([gains, noise], 1)))
        taps[amounts == 0] = controls[amounts == 0] = 0
        return np.ascontiguousarray(taps), controls

    def _wanted(
        self, densities: Curves, sung: NDArray[np.float64], played: NDArray[np.float64], voiced: NDArray[np.float64]
    ) -> tuple[Curves, NDArray[np.float64]]:
        """The voice's spectrum in the style's usual colour and at its usual level, and that level."""
        values, weights = np.zeros((len(sung), 3, POINTS)), np.ones((len(sung), 3))
        values[:, 0], values[:, 1] = decibels(densities / np.stack([sung, played])[..., None] + 1e-13)
        values[:, 2, 0], values[:, 2, 1] = sung, played
        weights[:, 0], weights[:, 1] = np.sqrt(sung), np.sqrt(played)
        heard = voiced * sung / (sung + _QUIET) * played / (played + _QUIET)
        means = self._averages(values, weights, heard[:, None])
        colour = _COLOUR_DB * np.tanh(transformed(means[:, 1] - means[:, 0], _COLOUR) / _COLOUR_DB)
        wanted = densities[0] * 10 ** (colour / 10)
        level = sung * (means[:, 2, 1] + _QUIET) / (means[:, 2, 0] + _QUIET)
        return wanted * (level / (np.vecdot(wanted, self._analyser.ear) + TINY))[:, None], level
