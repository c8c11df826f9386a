"""Having the synth play a style over the keyboard, and cutting what it played into zones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from retimbre.audio.buffer import peak_of
from retimbre.corpus.description import key_name
from retimbre.corpus.unit import FRAME_S
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.methods.sampler.patch import corpora_of, patch_of
from retimbre.render.looping import with_loop
from retimbre.render.zone import RATE, Zone
from retimbre.score.events import rows_of
from retimbre.score.general_midi import DRUM_CHANNEL, KIT_KEYS, drum_of
from retimbre.score.interpreter import CONTROL, NOTE_ON, Interpreter
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset
from retimbre.synth.synth import Synth

_ROOTS = sorted({*range(24, 109, 3), *range(48, 85)})  # every key from C3 to C6, where a shift is heard in the tone
_DRUM_NAMES = {36: "kick", 38: "snare", 45: "tom", 42: "hat", 46: "cymbal"}
_NOTE_ROUNDS, _DRUM_ROUNDS = 2, 4
_LOOP_S, _SETTLED_S, _HIT_S = 2.0, (0.6, 1.5), 1.6
_LOUD_BED = 0.5  # Its drips and crackles would be heard to come round, so its loop is twice as long.
_STRUCK_S, _STRUCK_DB = (1.0, 6.0), 60  # how long a struck note is recorded, and the fall that is waited for
_FADE, _SILENT = 0.3, 3e-4  # of a note that still rings at its end; and of its peak, -70 dB
_LEVEL, _CEILING = 10 ** (-15 / 20), 10 ** (-1 / 20)


def _run_out(audio: Floats) -> Floats:
    """Without the silence at its end, and faded."""
    sizes = np.abs(audio).max(1)
    audio = audio[: np.flatnonzero(sizes >= _SILENT * sizes.max())[-1] + 1]
    fall = np.minimum(np.linspace(1 / _FADE, 0, len(audio), dtype=np.float32), 1)
    return np.asarray(audio * (fall * fall)[:, None])


class Multisample:
    """A style's zones. A drum style has its kit on General MIDI's keys, and its tuned notes above them."""

    def __init__(self, preset: Preset, cache: Cache) -> None:
        self._patch, corpora = patch_of(preset, cache), corpora_of(Blend.of([(preset, 1)]), cache)
        # In a saved blend the heaviest style shapes the zones, but a held sound needs its loop.
        self._corpus = max(corpora, key=lambda pair: (pair[0].units[0].held, pair[1]))[0]
        self.has_kit = self._patch.kit

    def zones(self) -> list[Zone]:
        """With their round robins, at one gain."""
        zones = [zone for turn in range(_NOTE_ROUNDS) for zone in self._notes(turn)]
        drums = [zone for turn in range(_DRUM_ROUNDS if self.has_kit else 0) for zone in self._drums(turn)]
        zones += {(zone.name, zone.audio[:4096].tobytes()): zone for zone in drums}.values()
        gain = min(_LEVEL, _CEILING / (peak_of(zone.audio for zone in zones) + TINY))
        for zone in zones:
            np.multiply(zone.audio, gain, out=zone.audio)
        return zones

    def _played(self, channel: int, key: int, turn: int, seconds: float) -> Floats:
        """A key that is struck as hard as can be, and held."""
        interpreter, patch, frames = Interpreter(), self._patch, Synth.latency + round(seconds * RATE)
        interpreter.take((CONTROL + channel, 7, 127))
        rows, audio = rows_of(interpreter.take((NOTE_ON + channel, key, 127)), 2, patch.width), []
        for bank, weight in patch.banks:
            synth = Synth(bank, RATE, 2, replace(patch.settings, seed=patch.settings.seed + turn), weight)
            synth.send(rows)
            audio.append(synth.process(frames)[Synth.latency :])
        return np.ascontiguousarray(np.sum(audio, 0))

    def _drums(self, turn: int) -> Iterator[Zone]:
        for key, name in _DRUM_NAMES.items():
            audio = self._played(DRUM_CHANNEL, key, turn, min(4 * drum_of(key)[1], _HIT_S))
            yield Zone(name, _run_out(audio), tuple(one for one in KIT_KEYS if drum_of(one) == drum_of(key)))

    def _notes(self, turn: int) -> Iterator[Zone]:
        units = self._corpus.units
        release_s, held = float(np.median([unit.release_s for unit in units])), units[0].held
        settled_s = float(np.clip(2 * max(unit.attack_frames for unit in units) * FRAME_S, *_SETTLED_S))
        loop_s = _LOOP_S * (2 if self._corpus.bed_level > _LOUD_BED else 1)
        seconds = settled_s + loop_s if held else float(np.clip(_STRUCK_DB / -max(u.decay for u in units), *_STRUCK_S))
        lowest = KIT_KEYS.stop if self.has_kit else 0
        roots = [root for root in _ROOTS if root >= lowest]
        for root, keys in groupby(range(lowest, 128), lambda key: min(roots, key=lambda near: abs(near - key))):
            audio = self._played(0, root, turn, seconds)
            audio, loop = with_loop(audio, round(settled_s * RATE)) if held else (_run_out(audio), None)
            yield Zone(f"{root:03}-{key_name(root)}", audio, tuple(keys), root, loop, release_s)
