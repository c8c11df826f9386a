"""Hearing any number of notes as they are played."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, Floats, decibels, power_of
from retimbre.score import features, networks
from retimbre.score.events import MIX, Event, Kind, Rows
from retimbre.score.features import (
    HANN_BANDWIDTH,
    LIVE_NOTE_DELAY,
    LIVE_NOTE_WINDOWS,
    LONG_WINDOW,
    LOWEST_KEY,
    NOTE_HOP,
)
from retimbre.score.live_frames import SILENT, LiveFrames
from retimbre.score.model import STEP_S, placement_of, spread_of
from retimbre.score.notes import pitch_trust
from retimbre.score.partials import readings_in
from retimbre.score.performance import mixes
from retimbre.score.tracking import ridges

_BEGINS = 0.6  # the probability at which a note starts, for a wrong one cannot be taken back
_ENDS = 0.3  # and at which it ends
_LEAST_FRAMES = 4  # before a key can be struck again
_TUNING_FRAMES = 100  # the memory of the running tuning


@dataclass
class _Held:
    """`key` and `level` are those that it started with. `peak` is its highest RMS so far, and `mix` its place."""

    part: int
    key: int
    level: float
    peak: float
    mix: Rows
    frames: int = 0


class ChordListener:
    """A `Listener` that starts, moves and ends notes. Each is a part of its own, and its `bend` has the tuning."""

    def __init__(self, rate: int, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self._weights = networks.shipped_weights("live_note")
        self.latency = round(LIVE_NOTE_DELAY * STEP_S * rate)
        self.reset()
        self.process(np.zeros((self.latency, channels), np.float32))  # builds the filter banks before audio is due
        self.reset()

    def reset(self) -> None:
        self._frames = LiveFrames(self._rate, self._channels, LONG_WINDOW, NOTE_HOP)
        self._past: networks.Past = defaultdict(deque)
        self._held: dict[int, _Held] = {}
        self._parts, self._tunings = 0, 0j

    def process(self, block: Samples) -> Rows:
        rows = [row for time, audio in self._frames.ending_in(block) for row in self._events_at(time, audio)]
        return np.reshape(rows, (-1, MIX + 2 * self._channels))

    def _events_at(self, time: float, audio: Floats) -> Iterator[Rows]:
        spectra = [features.latest_spectra(audio[:, None], window, self._rate) for window in LIVE_NOTE_WINDOWS]
        spectrogram = self._frames.normalized(features.note_spectrogram(*(power_of(one).sum(0) for one in spectra)))
        logits = networks.note_logits(np, self._weights, spectrogram[..., None], live=True, past=self._past)
        sounding, starting = (ridges(expit(one[:, 0, 0])) for one in logits[:2])
        yield from self._ends(time, sounding, starting)
        begun = np.flatnonzero(np.maximum(sounding, np.minimum(starting, 2 * sounding)) > _BEGINS) + LOWEST_KEY
        is_silent = power_of(spectra[1]).sum() < SILENT
        if keys := sorted({*self._held, *([] if is_silent else begun.tolist())}):
            yield from self._starts_and_moves(time, audio, np.array(keys), sounding)

    def _ends(self, time: float, sounding: Floats, starting: Floats) -> Iterator[Rows]:
        """A note that passes to the next key with no new attack goes on there."""
        for key, note in list(self._held.items()):
            row = key - LOWEST_KEY
            note.frames += 1
            is_struck_again = note.frames > _LEAST_FRAMES and starting[row] > _BEGINS
            if sounding[row] < _ENDS or is_struck_again:
                del self._held[key]
                free = [
                    at for at in (row - 1, row + 1) if 0 <= at < len(sounding) and at + LOWEST_KEY not in self._held
                ]
                beside = max(free, key=sounding.__getitem__, default=row)
                if not is_struck_again and starting[beside] < _ENDS < sounding[beside]:
                    self._held[beside + LOWEST_KEY] = note
                else:
                    yield np.concatenate([Event(time, Kind.END, note.part, note.key), note.mix])

    def _starts_and_moves(self, time: float, audio: Floats, keys: NDArray[np.intp], sounding: Floats) -> Iterator[Rows]:
        def spectra_through(size: int) -> NDArray[np.complex64]:
            return features.latest_spectra(audio[:, None], (size, LIVE_NOTE_WINDOWS[0][1]), self._rate)

        readings = readings_in(spectra_through, np.zeros_like(keys), keys, sounding[keys - LOWEST_KEY])
        power = readings.power.astype(float) / HANN_BANDWIDTH + TINY
        shares = power / power.sum()
        self._tunings += (shares @ np.exp(2j * np.pi * readings.pitch) - self._tunings) / _TUNING_FRAMES
        tuning = float(np.angle(self._tunings)) / (2 * np.pi)
        slides = pitch_trust(shares) * (readings.pitch - keys - tuning)
        for at, key in enumerate(keys.tolist()):
            rms, note = float(np.sqrt(power[at])), self._held.get(key)
            if note:
                note.peak = max(note.peak, rms)
                swell = float(decibels(power[at] / note.peak**2))
                event = Event(time, Kind.MOVE, note.part, ramp=STEP_S, swell=swell, slide=slides[at])
            else:
                self._parts += 1
                covariance, level = readings.covariance[at : at + 1], rms / self._frames.loud(float(power.max() ** 0.5))
                mix = mixes(placement_of(covariance, spread_of(covariance[0]), clear=False), 1)[0]
                note = self._held[key] = _Held(self._parts, key, level, rms, mix)
                event = Event(time, Kind.START, note.part, key, level)
            yield np.concatenate([event._replace(bend=key - note.key + tuning, gain=note.peak / note.level), note.mix])
