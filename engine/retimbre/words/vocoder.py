"""The stage: a voice and what the synth played in, and the played sound with the voice's words out."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.words.envelopes import HOP_S, analyser_for
from retimbre.words.filters import designer_for
from retimbre.words.kernels import AMOUNT, CEILING, NOISE, excite, speak
from retimbre.words.scale import POINTS, Curves
from retimbre.words.shaping import AVERAGES, CARRIER, FIGURES, VOICE, colour, shape

Revoicing = Callable[[Curves, Curves, NDArray[np.intp]], Curves]
"""The voice's spectra, those in the style's colour, and the frame that each is of -> the spectra that are wanted."""
_MOST_HOPS = 64  # that are worked on at once, so that they stay in the processor's cache
_SLEW_S = 0.04  # the least time in which the amount goes from 0 to 1
_PLAYED = 2  # its place in the history, after the voice and the carrier
_HARMONICS = 2  # of an instrument's that are averaged, so that the odd and the even ones keep their balance
_EXCITER_HZ = 800  # over which a dull sound gains harmonics
_EXCITER_GAIN = 0.15  # so low that they are heard only where the sound has none of its own
_RIPPLE = 2  # by which the power of one hop of a steady low note may exceed its mean
_RELEASE_S = 0.005  # of the limiter after the filter
_NOISE_FRAMES = 2**19
_NOISE_FROM_HZ = 150  # The filters are too short to cut a thump under this.


@functools.lru_cache(2)
def _noise(rate: float) -> Floats:
    """A seamless loop, which is white but for its rumble."""
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(_NOISE_FRAMES))
    passed = np.minimum(np.fft.rfftfreq(_NOISE_FRAMES, 1 / rate) / _NOISE_FROM_HZ, 1) ** 3
    return np.fft.irfft(spectrum * passed).astype(np.float32)


class Vocoder:
    """Any size of block gives the same samples. At `amount` 0 they are the played ones, `latency` frames late.

    `channels` are those of the played sound. With `look_ahead` it has a latency, and the words are exactly in time.
    """

    def __init__(
        self,
        rate: float,
        channels: int,
        amount: float = 1,
        *,
        look_ahead: bool = False,
        revoicing: Revoicing | None = None,
    ) -> None:
        self.rate, self.channels, self._revoicing = rate, channels, revoicing
        self.amount = amount
        """From 0 to 1. It may be set between any two blocks."""
        self.keyed = False
        """Whether keys give the notes. Then consonants too are heard only while something is played."""
        self._analyser, self._designer = analyser_for(rate, causal=not look_ahead), designer_for(rate)
        self.latency = self._analyser.fall + self._analyser.hop if look_ahead else 0
        self._kept = max(self._analyser.size, self.latency + self._designer.length)
        self._pole, self._release = np.exp(-2 * np.pi * _EXCITER_HZ / rate), np.exp(-1 / (_RELEASE_S * rate))
        self._noise = np.pad(_noise(rate), (0, self._designer.length), "wrap")
        self._harmonics = np.array([1, 1 if revoicing else _HARMONICS], float)
        self.reset()

    def reset(self) -> None:
        self.position = 0
        """The number that `revoicing` is told for the next frame."""
        self._frames, self._reached = 0, -1.0
        self._history = np.zeros((3, self.channels, self._kept), np.float32)
        self._lows, self._limiter = np.zeros((self.channels, 2)), np.zeros(1 + self.channels)
        self._averages = np.zeros((2, AVERAGES))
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
        count, hop, size, kept = len(played), self._analyser.hop, self._analyser.size, self._kept
        signals = np.empty((3, self.channels, kept + count), np.float32)
        signals[..., :kept], signals[VOICE, :, kept:], signals[_PLAYED, :, kept:] = self._history, voice.T, played.T
        excite(signals[_PLAYED], kept, self._pole, _EXCITER_GAIN, self._lows, signals[CARRIER])
        taps, controls = self._taps, self._controls
        if starts := range(-self._frames % hop, count, hop):
            reached = self._slewed([self.amount] * len(starts) if amounts is None else amounts[starts].tolist())
            if reached.any():
                windows = np.array([signals[:_PLAYED, :, kept + at - size : kept + at] for at in starts]).swapaxes(0, 1)
                fresh = self._design(windows, reached, starts)
            else:
                fresh = np.zeros((len(starts), *taps.shape[1:]), np.float32), np.zeros((len(starts), controls.shape[1]))
            if not self._frames:
                taps, controls = fresh[0][[0, 0]], fresh[1][[0, 0]]
            passed = int(starts[0] == 0)
            taps, controls = np.concatenate([taps[passed:], fresh[0]]), np.concatenate([controls[passed:], fresh[1]])
        out = signals[_PLAYED, :, kept - self.latency : kept - self.latency + count].copy()
        grid = hop, self._frames, kept - self.latency - self._designer.length + 1
        speak(signals[CARRIER], self._noise, taps, controls, grid, self._release, self._limiter, out)
        self._history, self._taps, self._controls = signals[..., count:], taps[-2:], controls[-2:]
        self._frames, self.position = self._frames + count, self.position + count
        return out.T

    def _slewed(self, amounts: list[float]) -> NDArray[np.float64]:
        for index, amount in enumerate(amounts):
            start, step = amount if self._reached < 0 else self._reached, HOP_S / _SLEW_S
            self._reached = amounts[index] = min(max(amount, start - step), start + step)
        return np.array(amounts, float)

    def _design(
        self, windows: Floats, amounts: NDArray[np.float64], starts: range
    ) -> tuple[Floats, NDArray[np.float64]]:
        """(2, hops, channels, size) of the voice and the carrier -> each hop's taps and controls."""
        analyser, hops = self._analyser, len(amounts)
        spectra = analyser.spectra(windows)
        powers, spectra = spectra.sum(-1) + np.float32(TINY), spectra.sum(2) / np.float32(self.channels)
        totals = powers.sum(-1, keepdims=True)
        if not self.latency:  # a window that holds only the start of a note takes it for softer than it is
            newest = np.square(windows[CARRIER, ..., -analyser.hop :]).sum(-1).sum(-1, keepdims=True)
            spectra[CARRIER] *= np.maximum(newest / (_RIPPLE * analyser.hop * totals[CARRIER]), 1)
        spectra[VOICE, :, analyser.rumble] = 0
        frames = analyser.frames(spectra.reshape(2 * hops, -1), self._harmonics.repeat(hops))
        voice, carrier, voicing = frames.density[:hops], frames.density[hops:], frames.voicing[:hops]

        wanted, figures = np.empty((hops, POINTS)), np.empty((hops, FIGURES))
        colour(voice, carrier, voicing, amounts, analyser.ear, self._averages, wanted, figures)
        if self._revoicing:
            wanted = self._revoicing(voice, wanted, self.position - analyser.fall + np.array(starts))
        curves, controls = np.empty((hops, 2, POINTS), np.float32), np.empty((hops, NOISE + self.channels))
        controls[:, AMOUNT], weights = amounts, (analyser.ear, analyser.widths_hz)
        shape(wanted, carrier, voicing, figures, weights, self._designer.realized, self.keyed, curves, controls)
        controls[:, CEILING] *= self.channels**0.5  # it may all be in one
        shares = powers[VOICE] / totals[VOICE]
        controls[:, NOISE:] = controls[:, NOISE, None] * np.sqrt(shares * (self.channels * self.rate / 2))
        taps = self._designer.taps(curves)
        if not amounts.all():
            taps[amounts == 0] = controls[amounts == 0] = 0
        return taps, controls
