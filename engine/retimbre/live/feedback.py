"""Catching feedback: the output coming back from loudspeakers into the microphone, and playing itself.

A performer leads the output, and feedback follows it. So the guard fits a filter from the output to the microphone, as
an echo canceller does, and grows suspicious when that filter keeps predicting what the microphone hears next. It then
dips the output for a moment. A performer goes on, and feedback dies away.
"""

import math
from collections import deque
from collections.abc import Generator

import numpy as np
import scipy.fft

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, hann, power_of
from retimbre.live.stages import Delay

_HOP_S = 0.04
_WINDOW_HOPS = 8  # 0.32 s, which holds most of a room's response
_ANALYSIS_RATE = 12_000
_AGE_HOPS = 6  # by which the filter is older than the frame that it predicts, so that the two hardly overlap
_FIT_S = 1.5  # the filter's memory
_EXPLAINED = 0.5  # of the microphone's power that the filter predicts, in a suspicious frame
_SUSPICIOUS_S = 0.8
_HOT = 0.9  # of full scale. An output that keeps peaking over it is suspicious whatever the filter says.
_HOT_S = 0.6
_QUIET = 1e-6  # -60 dB, as a power
_DIP_HOPS = 6
_FALL = 0.16  # -8 dB: a room with a reverberation time of 1.2 s falls that far in the dip
_FADE_S = 0.01
_TRUST_S = 20.0  # after a dip that found a performer. It doubles each time.
_MUTE_S = 2.0
_TRIM_DB = 6  # by which the output stays softer after each catch


class FeedbackGuard:
    """Give it each block of the microphone, with the output that was made from it."""

    def __init__(self, rate: float) -> None:
        self.dips = self.trim_db = 0
        """How often it has dipped the output, and how much softer it keeps it for the feedback that it has caught."""
        self._decimation = max(round(rate / _ANALYSIS_RATE), 1)
        self._hop = self._decimation * scipy.fft.next_fast_len(round(_HOP_S * rate / self._decimation), True)
        self._filled, self._taken = 0, np.zeros((3, self._hop), np.float32)
        """Of the present hop: the microphone, the output, and the microphone as late as the output has it dry."""
        self._dry, self._fade_step = Delay(0, 1), 1 / (_FADE_S * rate)
        self._gain = self._wanted = 1.0
        self._window = np.zeros((3, _WINDOW_HOPS * self._hop // self._decimation), np.float32)
        self._forget()
        self._steps = self._watch()

    def expect_dry(self, latency: int) -> None:
        """If the microphone's own sound is in the output, it is this many frames late."""
        self._dry = Delay(latency, 1)

    def process(self, microphone: Samples, output: Samples) -> None:
        """From (frames,) and (frames, channels). It turns `output` down in place."""
        microphone = np.fmax(np.fmin(microphone, 1), -1)
        dry, at = self._dry.process(microphone[:, None])[:, 0], 0
        while at < len(output):
            count = min(len(output) - at, self._hop - self._filled)
            part, into = slice(at, at + count), slice(self._filled, self._filled + count)
            self._turn_down(output[part])
            self._taken[:, into] = microphone[part], output[part].sum(1) / output.shape[1], dry[part]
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
        trust_s, trusted_s, suspicious_s, hot_s = _TRUST_S, 0.0, 0.0, 0.0
        powers = deque[float](maxlen=_WINDOW_HOPS)
        while True:
            trim = 10 ** (-self.trim_db / 20)
            powers.append(self._power())
            is_hot = np.abs(self._taken[1]).max() > _HOT * trim or np.abs(self._taken[0]).max() > _HOT
            is_suspicious = self._explained() > _EXPLAINED and powers[-1] > _QUIET
            suspicious_s = max(suspicious_s + (_HOP_S if is_suspicious else -_HOP_S), 0)
            hot_s, trusted_s = max(hot_s + (_HOP_S if is_hot else -_HOP_S), 0), trusted_s - _HOP_S
            if (suspicious_s > _SUSPICIOUS_S or hot_s > _HOT_S) and trusted_s <= 0:
                self._wanted, self.dips = 0, self.dips + 1
                for _ in range(_DIP_HOPS):
                    yield
                if self._power() < _FALL * sum(powers) / len(powers):
                    self.trim_db += _TRIM_DB
                    for _ in range(round(_MUTE_S / _HOP_S)):
                        yield
                else:
                    trusted_s, trust_s = trust_s, 2 * trust_s
                self._wanted, suspicious_s, hot_s = 10 ** (-self.trim_db / 20), 0, 0
                self._forget()
            elif trusted_s > 0:
                suspicious_s = hot_s = 0
            yield

    def _power(self) -> float:
        return float(self._taken[0].var())

    def _forget(self) -> None:
        bins = self._window.shape[1] // 2 + 1
        self._window[:] = 0
        self._spectra = deque[np.ndarray](maxlen=_AGE_HOPS)
        self._cross, self._own, self._dry_sums = np.zeros(bins, np.complex64), np.zeros(bins, np.float32), np.zeros(2)

    def _explained(self) -> float:
        """The share of the newest frame's power at the microphone that the output predicts."""
        keep, hop = math.exp(-_HOP_S / _FIT_S), self._taken.reshape(3, -1, self._decimation).mean(2)
        self._window = np.concatenate([self._window[:, hop.shape[1] :], hop], 1)
        self._dry_sums = keep * self._dry_sums + hop[1:] @ hop[2]
        # The dry sound in the output would predict any performer, so it is taken out.
        wet = self._window[1] - np.float32(self._dry_sums[0] / (self._dry_sums[1] + TINY)) * self._window[2]
        heard, played = spectra = scipy.fft.rfft(np.stack([self._window[0], wet]) * hann(len(wet)))
        if len(self._spectra) == _AGE_HOPS:
            old_heard, old_played = self._spectra[0]
            self._cross = keep * self._cross + old_heard * old_played.conj()
            self._own = keep * self._own + power_of(old_played)
        self._spectra.append(spectra)
        predicted = played * self._cross / (self._own + 1e-4 * self._own.max() + TINY)
        return float(1 - power_of(heard - predicted).sum() / (power_of(heard).sum() + TINY))
