"""Having the synth play a style over the keyboard, and cutting what it played into zones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from retimbre.audio.buffer import peak_of
from retimbre.corpus.description import key_name
from retimbre.corpus.unit import FRAME_S
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.methods.sampler.patch import corpora_of, patch_of
from retimbre.render.layout import slots_within
from retimbre.render.looping import with_loop
from retimbre.render.zone import BITS, RATE, Zone
from retimbre.score.events import rows_of
from retimbre.score.general_midi import DRUM_CHANNEL, KIT_KEYS, PADS, amplitude_of, pad_of
from retimbre.score.interpreter import CONTROL, NOTE_ON, Interpreter
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.examples import EXAMPLE_RATE
from retimbre.styles.format import Preset
from retimbre.styles.pins import PAD_NAMES
from retimbre.synth.synth import Synth
from retimbre.synth.voices import LEAST_RELEASE_S

_MOST_BYTES = 29_500_000  # of audio, which leaves the headers room in 30 MB
_DRUM_ROUNDS = 4  # round robins of each pad
_NEPERS_IN_60_DB = 6.91
_LONGEST_ATTACK_S = 0.9  # A longer one is left to the player's envelope, or it would fill every sample.
_HARDEST = 127  # velocity
_UNPITCHED_MIDDLE = 66  # the key around which a style with no notes of its own is sampled densely
_MONO = 1e-3  # of the peak: channels that differ by less are stored as one
_LOOP_S = 2.0  # of a held note, at the most
_SETTLED_S = (0.6, 1.5)  # the least and the most that come before that loop
_HIT_S = 1.6  # the longest that a drum is recorded
_LOUD_BED = 0.5  # Its drips and crackles would be heard to come round, so its loop is twice as long.
_STRUCK_S = (1.0, 6.0)  # the least and the most that a struck note is recorded
_STRUCK_DB = 60  # the fall that is waited for
_FADE = 0.3  # of its length, over which a note that still rings is faded out
_SILENT = 3e-4  # of its peak: -70 dB
_LEVEL = 10 ** (-15 / 20)  # of a note at full velocity, so that a chord has room
_CEILING = 10 ** (-1 / 20)  # of any sample's peak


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
        self.has_kit, self._swell_s = self._patch.kit, 0.0
        if (attack_s := self._patch.settings.attack or 0) > _LONGEST_ATTACK_S:
            self._patch = self._patch._replace(settings=replace(self._patch.settings, attack=None))
            self._swell_s = attack_s
        self._pinned_s = {
            pad: stroke.audio.shape[1] / EXAMPLE_RATE for corpus, _ in corpora for pad, stroke in corpus.pinned.items()
        }
        self._is_mono = False
        left, right = self._played(0, _UNPITCHED_MIDDLE, _HARDEST, 0, _SETTLED_S[0]).T
        self._is_mono = bool(np.abs(left - right).max() <= _MONO * np.abs(left).max())

    def zones(self) -> list[Zone]:
        """With their layers and round robins, at one gain. The notes have the room that the drums leave."""
        turns = [zone for turn in range(_DRUM_ROUNDS if self.has_kit else 0) for zone in self._drums(turn)]
        drums = {(zone.name, zone.audio[:4096].tobytes()): zone for zone in turns}.values()
        zones = [*self._notes(_MOST_BYTES * 8 // BITS - sum(zone.audio.size for zone in drums)), *drums]
        gain = min(_LEVEL, _CEILING / (peak_of(zone.audio for zone in zones) + TINY))
        for zone in zones:
            np.multiply(zone.audio, gain, out=zone.audio)
        return zones

    def _played(self, channel: int, key: int, velocity: int, turn: int, seconds: float) -> Floats:
        """A key that is struck and held, at the level of full velocity, since a player turns it down again."""
        interpreter, patch, frames = Interpreter(), self._patch, Synth.latency + round(seconds * RATE)
        interpreter.take((CONTROL + channel, 7, 127))
        rows, audio = rows_of(interpreter.take((NOTE_ON + channel, key, velocity)), 2, patch.width), []
        for bank, weight in patch.banks:
            synth = Synth(bank, RATE, 2, replace(patch.settings, seed=patch.settings.seed + turn), weight)
            synth.send(rows)
            audio.append(synth.process(frames)[Synth.latency :])
        stereo = np.sum(audio, 0) / np.float32(amplitude_of(velocity))
        return np.ascontiguousarray(stereo.mean(1, keepdims=True) if self._is_mono else stereo)

    def _drums(self, turn: int) -> Iterator[Zone]:
        for index, (name, pad) in enumerate(zip(PAD_NAMES, PADS, strict=True)):
            seconds = self._pinned_s.get(name, min(4 * pad.length_s, _HIT_S))
            audio = self._played(DRUM_CHANNEL, pad.keys[0], _HARDEST, turn, seconds)
            keys = tuple(key for key in KIT_KEYS if pad_of(key) == index)
            yield Zone(name, audio if name in self._pinned_s else _run_out(audio), keys)

    def _notes(self, most_samples: int) -> Iterator[Zone]:
        units = self._corpus.units
        release_s, held = float(np.median([unit.release_s for unit in units])), units[0].held
        settled_s = float(np.clip(2 * max(unit.attack_frames for unit in units) * FRAME_S, *_SETTLED_S))
        if (attack_s := self._patch.settings.attack) is not None:
            settled_s = max(settled_s, attack_s + _SETTLED_S[0])
        if self._patch.settings.release is not None:
            release_s = max(self._patch.settings.release, LEAST_RELEASE_S) / _NEPERS_IN_60_DB
        loop_s = _LOOP_S * (2 if self._corpus.bed_level > _LOUD_BED else 1)
        seconds = settled_s + loop_s if held else float(np.clip(_STRUCK_DB / -max(u.decay for u in units), *_STRUCK_S))
        most = most_samples / (seconds * RATE * (1 if self._is_mono else 2))
        middle = self._corpus.middle_key if self._corpus.pitched else _UNPITCHED_MIDDLE
        for root, keys, layer, turn in slots_within(most, middle, KIT_KEYS.stop if self.has_kit else 0):
            audio = self._played(0, root, layer.velocity, turn, seconds)
            audio, loop = with_loop(audio, round(settled_s * RATE)) if held else (_run_out(audio), None)
            name = f"{root:03}-{key_name(root)}-{layer.name}"
            yield Zone(name, audio, keys, root, loop, release_s, layer.velocities, self._swell_s)
