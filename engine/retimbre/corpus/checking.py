"""Checking units by playing them and hearing them back."""

from dataclasses import replace

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.corpus.additive import resynthesized
from retimbre.corpus.ringing import strongest_partial
from retimbre.corpus.unit import FRAME_S, HOP, RATE, Unit
from retimbre.dsp.series import ramps
from retimbre.dsp.spectrum import Floats
from retimbre.score.transcribe import score_of

_NOTE_FRAMES = 110  # 0.32 s, which is enough for a note to be heard
_REST_FRAMES = 30  # 87 ms, so that two notes on one key are heard as two
_IN_TUNE = 0.3  # semitones
_CLEAR = 0.5  # of the power of all the notes that are heard


def played(unit: Unit, key: float) -> Floats:
    """A short mono note, and a rest."""
    first = unit.attack_frames
    frames = np.arange(first, first + _NOTE_FRAMES + 1)
    gains = 10 ** (unit.contour_at(frames) / 40) * np.minimum(np.minimum(frames - first, frames[-1] - frames) / 3, 1)
    audio = resynthesized(unit, key, first, int(frames[-1]))
    return np.pad(audio[0] * ramps(gains, HOP), (0, _REST_FRAMES * HOP))


def checked(units: list[Unit]) -> tuple[dict[Unit, Unit], tuple[str, ...]]:
    """The units that sound the key they are asked for, each with its quality revised; and a warning if few do.

    One whose partials fit the key but which is heard some octaves away is kept, since it is in tune.
    """
    keys = [float(np.clip(round(unit.key), 40, 88)) for unit in units]
    sounds = list(map(played, units, keys))
    notes = score_of(Clip(np.concatenate(sounds), RATE)).confident_notes()
    slot_s, passed = (_NOTE_FRAMES + _REST_FRAMES) * FRAME_S, {}
    for slot, (unit, key, sound) in enumerate(zip(units, keys, sounds, strict=True)):
        heard = [(note.key, note.energy) for note in notes if (note.start + note.length / 2) // slot_s == slot]
        pitches, weights = np.array(heard or [strongest_partial(sound)]).T  # a short knock is not heard as a note
        if (share := np.average(np.abs((pitches - key + 6) % 12 - 6) < _IN_TUNE, weights=weights)) > _CLEAR:
            passed[unit] = replace(unit, quality=unit.quality * share)
    if not passed:
        return {}, ("its notes did not play back in tune, so it is played as an unpitched sound",)
    if len(passed) < len(units) / 2:
        return passed, (f"only {len(passed)} of its {len(units)} notes played back in tune, and the rest are left out",)
    return passed, ()
