"""Having the sampler play a style over the keyboard, and cutting what it played into zones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from retimbre.audio.buffer import DiskBuffer, peak_of
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.errors import RetimbreError, writing_to
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.description import key_name
from retimbre.methods.sampler.prepare import instrument_for, prepare
from retimbre.methods.sampler.unit import FRAME_S, Instrument
from retimbre.multisample.looping import with_loop
from retimbre.multisample.zone import RATE, Zone
from retimbre.progress import no_progress
from retimbre.score.general_midi import KIT_KEYS, drum_of
from retimbre.score.model import STEP_S, Note, Score
from retimbre.score.written import hit_of, placed_at, score_with
from retimbre.settings import Settings
from retimbre.styles.blend import Blend
from retimbre.styles.format import Preset

_ROOTS = range(24, 109, 3)
_DRUM_NAMES = {36: "kick", 38: "snare", 45: "tom", 42: "hat", 46: "cymbal"}
_NOTE_ROUNDS, _DRUM_ROUNDS = 2, 4
_LOOP_S, _SETTLED_S, _HIT_S = 2.0, (0.6, 1.5), 1.6
_LOUD_BED = 0.5  # Its drips and crackles would be heard to come round, so its loop is twice as long.
_STRUCK_S, _STRUCK_DB = (1.0, 6.0), 60  # how long a struck note is recorded, and the fall that is waited for
_FADE, _SILENT = 0.3, 3e-4  # of a note that still rings at its end; and of its peak, -70 dB
_LEVEL, _CEILING = 10 ** (-15 / 20), 10 ** (-1 / 20)
_SOUND = ("seed", "tone", "highs", "cleanup", "follow_level", "follow_pitch")  # what a preset may change of a note


def _run_out(audio: Floats) -> Floats:
    """Without the silence at its end, and faded."""
    sizes = np.abs(audio).max(1)
    audio = audio[: np.flatnonzero(sizes >= _SILENT * sizes.max())[-1] + 1]
    fall = np.minimum(np.linspace(1 / _FADE, 0, len(audio), dtype=np.float32), 1)
    return np.asarray(audio * (fall * fall)[:, None])


def _on_the_keys(drum: Zone) -> Zone:
    return replace(drum, keys=tuple(key for key in drum.keys if key in KIT_KEYS), drum_channel=False)


class Multisample:
    """A style's zones. Its dials are those that it stores, but every key plays its own pitch.

    Each key that is `chromatic` has a zone of its own, and the others share one with their neighbours.
    """

    def __init__(self, preset: Preset, resources: Resources, chromatic: Sequence[int] = ()) -> None:
        self._blend, self._resources = Blend.of([(preset, 1)]), resources
        if silent := [one.name for one in self._blend.presets if not one.examples]:
            raise RetimbreError("wrong_method", f"Keys play a style's audio, and {silent[0]!r} has none.")
        stored = {name: value for name, value in preset.settings.items() if name in _SOUND}
        self._settings = Settings(method="sampler", register="clip", **stored)  # type: ignore[arg-type]
        heard = [(instrument_for(one, resources.cache), weight) for one, weight in preset.members if weight]
        self.instrument: Instrument = max(heard, key=lambda pair: (pair[0].units[0].held, pair[1]))[0]
        """The one that shapes the zones. In a saved blend that is the heaviest, but a held sound needs its loop."""
        self._gain, self._roots = 0.0, sorted({*_ROOTS, *chromatic})

    def rounds(self) -> Iterator[list[Zone]]:
        """The first covers every key, so that playing can start. The others are its round robins."""
        heard: set[tuple[str, bytes]] = set()
        for turn in range(_DRUM_ROUNDS if self.instrument.strokes else _NOTE_ROUNDS):
            zones = [*self._drums(turn), *(self._notes(turn) if turn < _NOTE_ROUNDS else ())]
            peaks = [peak_of([zone.audio]) + TINY for zone in zones]
            self._gain = self._gain or min(_LEVEL, _CEILING / max(peaks))
            fresh = []
            for zone, peak in zip(zones, peaks, strict=True):
                if (mark := (zone.name, zone.audio[:4096].tobytes())) not in heard:
                    heard.add(mark)
                    np.multiply(zone.audio, min(self._gain, _CEILING / peak), out=zone.audio)
                    fresh.append(zone)
            kit = [zone for zone in fresh if zone.drum_channel and self.instrument.percussive]
            yield [*fresh, *map(_on_the_keys, kit)]

    def _played(self, score: Score, turn: int, starts: Sequence[float], seconds: float) -> Iterator[Floats]:
        """So many seconds of the score from each start."""
        settings = replace(self._settings, seed=self._settings.seed + turn)
        renderer = prepare(self._blend, settings, self._resources, score)
        with writing_to(scratch := self._resources.home / "scratch"):
            scratch.mkdir(parents=True, exist_ok=True)
        with DiskBuffer(2, scratch) as nothing, nothing.blank(2) as played:
            renderer(nothing, played, rate=RATE, frames=round(score.seconds * RATE), progress=no_progress)
            for start in starts:
                audio = played.read(round(start * RATE), round((start + seconds) * RATE))
                audio[:16] *= np.linspace(0, 1, 16, dtype=np.float32)[:, None]  # a bed of noise was there already
                yield audio

    def _drums(self, turn: int) -> Iterator[Zone]:
        starts = [index * 2 * _HIT_S for index in range(len(_DRUM_NAMES))]
        hits = [hit_of(key, start, 1, 0) for key, start in zip(_DRUM_NAMES, starts, strict=True)]
        played = self._played(score_with([], hits, starts[-1] + _HIT_S), turn, starts, _HIT_S)
        for (key, name), hit, audio in zip(_DRUM_NAMES.items(), hits, played, strict=True):
            keys = tuple(one for one in range(128) if drum_of(one) == drum_of(key))
            yield Zone(name, _run_out(audio[: round(min(4 * hit.length, _HIT_S) * RATE)]), keys, drum_channel=True)

    def _notes(self, turn: int) -> Iterator[Zone]:
        units = self.instrument.units
        release_s, held = float(np.median([unit.release_s for unit in units])), units[0].held
        settled_s = float(np.clip(2 * max(unit.attack_frames for unit in units) * FRAME_S, *_SETTLED_S))
        loop_s = _LOOP_S * (1 + (self.instrument.bed_level > _LOUD_BED))
        seconds = settled_s + loop_s if held else float(np.clip(_STRUCK_DB / -max(u.decay for u in units), *_STRUCK_S))
        apart_s = seconds + 4 * max(unit.release_s for unit in units) + 0.05
        lowest = KIT_KEYS.stop * self.instrument.percussive
        roots = [root for root in self._roots if root >= lowest]
        level = np.ones(round(seconds / STEP_S) + 2, np.float32)
        notes = [
            Note(index * apart_s, seconds + STEP_S, root, 0 * level, level, placed_at(0), written=True)
            for index, root in enumerate(roots)
        ]
        played = self._played(score_with(notes, [], notes[-1].end), turn, [note.start for note in notes], seconds)
        nearest = groupby(range(lowest, 128), lambda key: min(roots, key=lambda root: abs(root - key)))
        for (root, keys), audio in zip(nearest, played, strict=True):
            audio, loop = with_loop(audio, round(settled_s * RATE)) if held else (_run_out(audio), None)
            yield Zone(f"{root:03}-{key_name(root)}", audio, tuple(keys), root, loop, release_s)
