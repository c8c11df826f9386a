"""The synths that play one source of notes: one for each style of a blend, and those of earlier styles that ring on."""

from dataclasses import dataclass, field

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.live.droning import Drone
from retimbre.live.instrument import Instrument
from retimbre.live.plan import Row, RunningPlan
from retimbre.live.snapping import Snapper
from retimbre.score.events import KIND, TIME, Event, Kind, rows_of
from retimbre.score.scales import scale_of
from retimbre.settings import Settings
from retimbre.synth.state import DIALS
from retimbre.synth.synth import Synth, dial

_NEW_SOUNDS = (Kind.START, Kind.HIT, Kind.NOISE, Kind.AMBIENCE)


@dataclass
class _Layer:
    synth: Synth
    plan: RunningPlan
    snapper: Snapper
    origin_s: float
    """The stream's time at the synth's first frame."""
    silent_at: int | None = None
    """Once it has been replaced, the synth's frame at which it was first found with no voice."""
    drone: Drone = field(default_factory=Drone)

    def send(self, rows: list[Row]) -> None:
        if rows:
            events = np.array(rows)
            events[:, TIME] -= self.origin_s
            self.synth.send(events)

    def has_finished(self) -> bool:
        """Whether all that is still to come from it is silence."""
        if self.synth.sounding:
            self.silent_at = None
        elif self.silent_at is None:
            self.silent_at = self.synth.frames
        return self.silent_at is not None and self.synth.frames > self.silent_at + 2 * Synth.latency


class Ensemble:
    """Its times are the stream's, and it starts at that stream's frame `first`.

    When the style changes, notes that are `heard` go on in the new one, and a keyboard's finish in the old one.
    """

    def __init__(
        self, instrument: Instrument, settings: Settings, rate: int, channels: int, *, first: int, heard: bool
    ) -> None:
        self._rate, self._channels, self._frames, self._heard = rate, channels, first, heard
        self._instrument, self._settings = instrument, settings
        self._playing, self._finishing = self._new_layers(), list[_Layer]()

    @property
    def sounding(self) -> int:
        return sum(layer.synth.sounding for layer in self._playing + self._finishing)

    def change(self, instrument: Instrument, settings: Settings) -> None:
        """From the next frame on."""
        time, before = self._frames / self._rate, self._settings
        is_same = instrument.digests == self._instrument.digests and settings.seed == before.seed
        weights = [weight for _, weight in self._instrument.patch.banks]
        self._instrument, self._settings = instrument, settings
        if not is_same:
            self._hand_over(time)
            return
        moved = [name for name in DIALS if name != "weight" and getattr(settings, name) != getattr(before, name)]
        for layer, old, (_, new) in zip(self._playing, weights, instrument.patch.banks, strict=True):
            if not scale_of(settings.scale):
                layer.send(layer.drone.ending(time))
            dials = [dial(time, name, getattr(settings, name)) for name in moved]
            if new != old:
                dials.append(dial(time, "weight", new))
            layer.send(rows_of(dials, self._channels).tolist())

    def send(self, rows: list[Row]) -> None:
        for layer in self._playing:
            layer.send(layer.snapper.take(layer.plan.take(rows, self._settings), scale_of(self._settings.scale)))
        for layer in self._finishing:
            layer.send(layer.snapper.take([row for row in rows if row[KIND] not in _NEW_SOUNDS], None))

    def drone(self, moves: list[Row]) -> None:
        """Have the pitched styles play an `Ambience`'s moves on the tonic chord."""
        scale = scale_of(self._settings.scale)
        for layer in self._playing:
            if scale and (bank := layer.synth.bank).pitched:
                layer.send(layer.drone.take(moves, scale.chord_near(bank.middle_key)))

    def process(self, frames: int) -> Samples:
        """The next (frames, channels)."""
        block = self._playing[0].synth.process(frames).copy()
        for layer in self._playing[1:] + self._finishing:
            block += layer.synth.process(frames)
        self._frames += frames
        if self._finishing:
            self._finishing = [layer for layer in self._finishing if not layer.has_finished()]
        return block

    def _new_layers(self) -> list[_Layer]:
        return [
            _Layer(
                Synth(bank, self._rate, self._channels, self._settings, weight),
                RunningPlan(compass if self._heard else None),
                Snapper(heard=self._heard),
                self._frames / self._rate,
            )
            for (bank, weight), compass in zip(self._instrument.patch.banks, self._instrument.compasses, strict=True)
        ]

    def _hand_over(self, time: float) -> None:
        earlier, self._playing = self._playing, self._new_layers()
        self._finishing += earlier
        if self._heard:
            quiet = rows_of([Event(time, Kind.AMBIENCE)], self._channels).tolist()  # or its background would play on
            for layer in earlier:
                layer.send(layer.plan.fading(time) + layer.drone.ending(time) + quiet)
            for layer in self._playing:
                carried = layer.plan.carry_on(earlier[0].plan, time, self._settings)
                layer.send(layer.snapper.take(carried, scale_of(self._settings.scale)))
