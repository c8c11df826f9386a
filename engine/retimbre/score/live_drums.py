"""Hearing a kit or a beatboxer as they play."""

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, Floats, ear_weights, power_of
from retimbre.score import features, networks
from retimbre.score.events import MIX, Rows
from retimbre.score.features import HANN_BANDWIDTH, LIVE_HIT_DELAY, LIVE_HIT_HOP, LIVE_HIT_WINDOWS, RATE
from retimbre.score.hits import STRUCK, drums_of_hit, ring_key, struck_drums
from retimbre.score.live_frames import SILENT, LiveFrames
from retimbre.score.model import Hit
from retimbre.score.performance import start_of

_LEAST_GAP_S = 0.03  # Hits of one drum that are closer are heard as one.
_LENGTHS_S = (0.12, 0.12, 0.06)  # usual for a kick, a snare and a hat, whose own decay is yet to come
_WINDOW = LIVE_HIT_WINDOWS[0][0]
_WEIGHTS = ear_weights(np.fft.rfftfreq(_WINDOW, 1 / RATE)) / HANN_BANDWIDTH


class DrumListener:
    """A `Listener` that gives hits, each from its first 10 ms."""

    def __init__(self, rate: int, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self._weights = networks.shipped_weights("live_hit")
        self.latency = round(LIVE_HIT_DELAY * LIVE_HIT_HOP * rate / RATE)
        self.reset()
        self.process(np.zeros((self.latency, channels), np.float32))  # builds the filter banks before audio is due
        self.reset()

    def reset(self) -> None:
        self._frames = LiveFrames(self._rate, self._channels, _WINDOW, LIVE_HIT_HOP)
        self._past: networks.Past = defaultdict(deque)
        self._powers = deque([np.zeros(_WINDOW // 2 + 1, np.float32)], round(LIVE_HIT_DELAY) + 3)
        self._hits, self._struck_s = 0, np.full(len(networks.DRUMS), -np.inf)

    def process(self, block: Samples) -> Rows:
        rows = [row for time, audio in self._frames.ending_in(block) for row in self._hits_at(time, audio)]
        return np.reshape(rows, (-1, MIX + 2 * self._channels))

    def _hits_at(self, time: float, audio: Floats) -> Iterator[Rows]:
        spectra = [features.latest_spectra(audio, window, self._rate) for window in LIVE_HIT_WINDOWS]
        powers = [power_of(one).sum(0) for one in spectra]
        spectrogram = self._frames.normalized(features.live_hit_spectrogram(*powers))
        chances = expit(networks.live_hit_logits(np, self._weights, spectrogram[:, None], self._past)[:, 0])
        self._powers.append(power := powers[0])
        if chances[0] <= STRUCK or power.sum() < SILENT:
            return
        rested = time - self._struck_s > _LEAST_GAP_S  # A player's hand and foot may be a few frames apart.
        struck = struck_drums(chances[1:]) if rested.all() else rested & (chances[1:] > STRUCK)
        self._struck_s[struck] = time
        rise = spectra[0] * np.sqrt(np.maximum(1 - self._powers[0] / (power + TINY), 0) * _WEIGHTS)
        for drum, level, placement in drums_of_hit(rise, struck, alone=bool(rested.all())):
            self._hits += 1
            hit = Hit(time, _LENGTHS_S[drum], drum, level, ring_key(power, drum), placement)
            yield start_of(hit, self._hits, self._frames.loud(level), False)
