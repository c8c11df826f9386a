"""Catching feedback: the output coming back from loudspeakers into the microphone, and playing itself.

The guard fits a filter from the output to the microphone, as an echo canceller does. It grows suspicious when that
filter is strong and keeps predicting the microphone's phases, or when the microphone stays hot. It then dips the output
for a moment. A performer goes on, and feedback dies away.
"""

import math
from collections import deque
from collections.abc import Generator

import numpy as np
import scipy.fft

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, hann, power_of

_HOP_S = 0.04  # between two decisions
_WINDOW_HOPS = 8  # 0.32 s, which holds most of a room's response
_ANALYSIS_RATE = 12_000  # Hz, which holds _BAND
_AGE_HOPS = 6  # by which the filter is older than the frame that it predicts, so that the two hardly overlap
_FIT_S = 1.5  # the filter's memory
_BAND = slice(round(100 * _WINDOW_HOPS * _HOP_S), round(3500 * _WINDOW_HOPS * _HOP_S))  # the bins of 100 to 3500 Hz
_AGREEMENT = 0.3  # the mean cosine of the predicted phases' errors. On headphones it stays under 0.05.
_WEAKEST_LOOP = 0.2  # -14 dB: a weaker path sustains no sound
_SUSPICIOUS_S = 0.8  # of suspicion, before the output is dipped
_HOT = 0.125  # -9 dBFS, as a power
_QUIET = 1e-6  # -60 dB, as a power
_DIP_HOPS = (4, 20)  # the least and the most. A dip goes on only while the microphone is hot, or its level falls.
_SLOWEST_FALL_DB = 0.5  # in a hop, as in a room with a reverberation time of 5 s
_FALL_DB = 8  # that shows feedback
_FADE_S = 0.01  # into a dip and out of it, so that it does not click
_TRUST_S = 1.0  # after a dip that found a performer, who may have been singing over feedback
_TRUST_GROWTH = 4  # for each such dip
_MOST_TRUST_S = 60.0  # so that feedback that starts later is still caught
_MUTE_S = 2.0  # after a catch, in which the room dies away
_TRIM_DB = 6  # by which the output stays softer after each catch


class FeedbackGuard:
    """Give it each block of the microphone, with the output that was made from it."""

    def __init__(self, rate: float) -> None:
        self.dips = self.trim_db = 0
        """How often it has dipped the output, and how much softer it keeps it for the feedback that it has caught."""
        self._decimation = max(round(rate / _ANALYSIS_RATE), 1)
        self._hop = self._decimation * scipy.fft.next_fast_len(round(_HOP_S * rate / self._decimation), True)
        self._filled, self._taken = 0, np.zeros((2, self._hop), np.float32)
        """Of the present hop: the microphone, and the output."""
        self._fade_step = 1 / (_FADE_S * rate)
        self._gain = self._wanted = 1.0
        self._window = np.zeros((2, _WINDOW_HOPS * self._hop // self._decimation), np.float32)
        self._forget()
        self._steps = self._watch()

    def process(self, microphone: Samples, output: Samples) -> None:
        """From (frames,) and (frames, channels). It turns `output` down in place."""
        microphone, at = np.fmax(np.fmin(microphone, 1), -1), 0
        while at < len(output):
            count = min(len(output) - at, self._hop - self._filled)
            part, into = slice(at, at + count), slice(self._filled, self._filled + count)
            self._turn_down(output[part])
            self._taken[:, into] = microphone[part], output[part].sum(1) / output.shape[1]
            at, self._filled = at + count, (self._filled + count) % self._hop
            if not self._filled:
                next(self._steps)

    def _turn_down(self, output: Samples) -> None:
        if self._gain != self._wanted:
            reach = self._fade_step * np.arange(1, len(output) + 1)
            gains = self._gain + np.clip(self._wanted - self._gain, -reach, reach)
            output *= gains[:, None]
            self._gain = self._wanted if reach[-1] >= abs(self._wanted - self._gain) else float(gains[-1])
        elif self._gain != 1:
            output *= self._gain

    def _watch(self) -> Generator[None]:
        """It goes on after each hop."""
        trust_s, suspicious_s, since_dip_s = 0.0, 0.0, 0.0
        powers = deque[float](maxlen=_WINDOW_HOPS)
        while True:
            powers.append(self._power())
            is_suspicious = (self._hears_the_output() and powers[-1] > _QUIET) or powers[-1] > _HOT
            suspicious_s = min(max(suspicious_s + (_HOP_S if is_suspicious else -_HOP_S), 0), _SUSPICIOUS_S)
            since_dip_s += _HOP_S
            if suspicious_s == _SUSPICIOUS_S and since_dip_s > trust_s:
                if (yield from self._dip(sum(powers) / len(powers))):
                    self.trim_db, trust_s = self.trim_db + _TRIM_DB, 0
                    for _ in range(round(_MUTE_S / _HOP_S)):
                        yield
                else:
                    trust_s = min(max(_TRUST_GROWTH * trust_s, _TRUST_S), _MOST_TRUST_S)
                self._wanted, suspicious_s, since_dip_s = 10 ** (-self.trim_db / 20), 0, 0
                self._forget()
            yield

    def _dip(self, before: float) -> Generator[None, None, bool]:
        """Silence the output, and return whether the microphone's power then falls away from what it was `before`."""
        self._wanted, self.dips, last, waited = 0, self.dips + 1, before, 0
        for _ in range(_DIP_HOPS[1]):
            yield
            fall_db, last = 10 * math.log10(2 * before / (last + self._power() + TINY) + TINY), self._power()
            waited += last <= _HOT  # a microphone that clips hides the fall
            if waited >= _DIP_HOPS[0] and not _SLOWEST_FALL_DB * (waited - _DIP_HOPS[0]) <= fall_db < _FALL_DB:
                break
        return fall_db >= _FALL_DB

    def _power(self) -> float:
        return float(self._taken[0].var())

    def _forget(self) -> None:
        bins = self._window.shape[1] // 2 + 1
        self._window[:] = 0
        self._spectra = deque[np.ndarray](maxlen=_AGE_HOPS)
        self._cross, self._own = np.zeros(bins, np.complex64), np.zeros(bins, np.float32)

    def _hears_the_output(self) -> bool:
        """Every bin counts alike (Knapp and Carter, 1976), since a voice's own harmonics agree with the output too."""
        keep, hop = math.exp(-_HOP_S / _FIT_S), self._taken.reshape(2, -1, self._decimation).mean(2)
        self._window = np.concatenate([self._window[:, hop.shape[1] :], hop], 1)
        heard, played = spectra = scipy.fft.rfft(self._window * hann(size := self._window.shape[1]))
        if len(self._spectra) == _AGE_HOPS:
            old_heard, old_played = self._spectra[0]
            self._cross = keep * self._cross + old_heard * old_played.conj()
            self._own = keep * self._own + power_of(old_played)
        self._spectra.append(spectra)
        # Only what follows the output counts. A performer, and the dry sound, are at the microphone first.
        causal = scipy.fft.rfft(scipy.fft.irfft(_phases(self._cross))[: size // 2], size)
        agreement = (_phases(heard * played.conj()) * causal.conj())[_BAND].real.mean()
        is_strong = np.mean((np.abs(self._cross) > _WEAKEST_LOOP * self._own)[_BAND]) > 0.5
        return bool(is_strong and agreement > _AGREEMENT)


def _phases(spectrum: np.ndarray) -> np.ndarray:
    return np.asarray(spectrum / (np.abs(spectrum) + TINY))
