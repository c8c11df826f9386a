"""Instruments as folders of single notes, and a plain player that shares no code with the sampler that it judges."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import oaconvolve

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import read_audio
from retimbre.errors import RetimbreError
from retimbre_evaluation.material import audio_in
from retimbre_evaluation.measures import mono_of
from retimbre_evaluation.parts import PlayedNote

RATE = 44_100
_RELEASE_S = 0.03
_REVERB_S = 0.8  # in which the room falls by 60 dB
_PREDELAY_S = 0.01
_DIRECT_TO_REVERB_DB = 6


@dataclass(frozen=True)
class Recordings:
    """One instrument: mono recordings at RATE and at one RMS level, by MIDI key."""

    name: str
    notes: dict[int, Samples]

    def play(self, part: Sequence[PlayedNote], seconds: float) -> Samples:
        """Each note is the nearest recording, resampled to its key, with a linear release after its end."""
        played = np.zeros(round(seconds * RATE), np.float32)
        for note in part:
            root = min(self.notes, key=lambda key: abs(key - note.key))
            sound = soxr.resample(self.notes[root], RATE * 2 ** ((note.key - root) / 12), RATE)
            gate = np.clip(1 + (note.length - np.arange(len(sound)) / RATE) / _RELEASE_S, 0, 1)
            span = played[round(note.start * RATE) :][: len(sound)]
            span += (note.gain * sound * gate)[: len(span)]
        return played


def read_instruments(folder: Path) -> list[Recordings]:
    """Each subfolder whose files are named by MIDI key, such as 060.flac. Other files and folders are passed over."""
    instruments = []
    for path in filter(Path.is_dir, audio_in(folder, folders=True)):
        files = {int(file.stem): file for file in audio_in(path) if file.stem.isdecimal() and int(file.stem) < 128}
        notes = {key: mono_of(read_audio(file), RATE) for key, file in sorted(files.items())}
        if silent := [files[key] for key, samples in notes.items() if not samples.any()]:
            raise RetimbreError("bad_audio", f"{silent[0]} is silent in mono. Replace it.")
        if notes:
            instruments.append(Recordings(path.name, notes))
    if not instruments:
        raise RetimbreError(
            "bad_request", f"{folder} has no instrument. Give each a folder of notes named by MIDI key, as 060.wav."
        )
    return instruments


def in_a_room(samples: Samples, seed: int) -> Samples:
    """Convolved with an impulse and exponentially decaying white noise, and cut to its own length."""
    time = np.arange(round(_REVERB_S * RATE)) / RATE
    response = np.random.default_rng(seed).normal(size=len(time)) * 1e-3 ** (time / _REVERB_S) * (time >= _PREDELAY_S)
    response *= 10 ** (-_DIRECT_TO_REVERB_DB / 20) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(oaconvolve(samples, response)[: len(samples)], np.float32)
