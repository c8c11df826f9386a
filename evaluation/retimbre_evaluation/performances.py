"""Performance pairs: two passages by one player. One is the example, and the other is the right answer."""

from dataclasses import replace
from pathlib import Path

import librosa
import numpy as np
from numpy.typing import NDArray

from retimbre.audio.decode import Clip
from retimbre.audio.names import AUDIO_SUFFIXES
from retimbre.dsp.spectrum import hertz_of
from retimbre.errors import RetimbreError
from retimbre.score.events import Kind
from retimbre.score.midi_file import read_midi_file
from retimbre.score.midi_reading import notes_in, sequence_of
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre_evaluation.material import Material, read_clip, scorable
from retimbre_evaluation.measures import mono_of

RATE = 44_100
USUAL_SECONDS = 5
_PITCH_RATE = 22_050
_FRAME = 1024  # 46 ms
_HOP = 128
_PITCH_RANGE_HZ = (44, 2100)  # the lowest has two cycles in a frame
_TOP_HZ = 16_000
_EDGE_S = 0.005  # in which a written note rises. It falls in ten times that.
_DECAY_S = 1.0  # a written note's time constant


def load_performances(folder: Path, seconds: float | None = None, *, own_example: bool = False) -> Material:
    """Each `NAME-b` file under the folder is a right answer, and `NAME-a` is its example, unless it is its own.

    The clip is a sawtooth with the answer's pitch and level. For chords it plays the notes of `NAME-b.mid`.
    """
    answers = {}
    for path in sorted(folder.rglob("*-b.*")):
        example = path.with_stem(path.stem.removesuffix("b") + "a")
        if path.suffix.lower() in AUDIO_SUFFIXES and example.exists():
            name = "-".join(path.relative_to(folder).with_suffix("").parts).removesuffix("-b")
            answer, notes = read_clip(path, seconds or USUAL_SECONDS), path.with_suffix(".mid")
            samples = _written(notes, len(answer.samples) / answer.rate) if notes.exists() else _followed(answer)
            clip = scorable(Clip((0.5 * samples / np.abs(samples).max()).astype(np.float32)[:, None], RATE, name), path)
            answers[clip, Preset(name, gather([replace(answer, name=name) if own_example else example])[0])] = answer
    if len(answers) < 2:
        raise RetimbreError("bad_request", f"{folder} needs at least two pairs of files named NAME-a and NAME-b.")
    return Material([clip for clip, _ in answers], [style for _, style in answers], list(answers), [], answers)


def _sawtooth(hertz: NDArray[np.float64]) -> NDArray[np.float64]:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    orders = range(1, int(_TOP_HZ / hertz.min()) + 1)
    return sum((np.sin(n * phase) / n * np.clip((_TOP_HZ - n * hertz) / 1000, 0, 1) for n in orders), 0 * phase)


def _followed(answer: Clip) -> NDArray[np.float64]:
    """By pYIN (Mauch and Dixon, 2014), with any leap allowed. Where it finds no pitch, the nearest one goes on."""
    mono, (low, high) = mono_of(answer, _PITCH_RATE), _PITCH_RANGE_HZ
    hertz, voiced, _ = librosa.pyin(
        mono, fmin=low, fmax=high, sr=_PITCH_RATE, frame_length=_FRAME, hop_length=_HOP, max_transition_rate=900
    )
    if not voiced.any():
        raise RetimbreError("bad_audio", f"{answer.name} has no line to follow. Put its notes beside it, as MIDI.")
    frames = np.arange(len(mono) * RATE // _PITCH_RATE) * (_PITCH_RATE / RATE / _HOP)
    pitched, every = np.flatnonzero(voiced), np.arange(len(hertz))
    nearest = pitched[np.abs(pitched[:, None] - every).argmin(0)]
    level = librosa.feature.rms(y=mono, frame_length=_FRAME, hop_length=_HOP)[0]
    return np.asarray(_sawtooth(np.interp(frames, every, hertz[nearest])) * np.interp(frames, every, level))


def _written(path: Path, seconds: float) -> NDArray[np.float64]:
    audio = np.zeros(round(seconds * RATE))
    for note, end in notes_in(sequence_of(read_midi_file(path)).events):
        span = audio[round(note.time * RATE) : round((end + 10 * _EDGE_S) * RATE)]
        if note.kind == Kind.START and len(span):
            age = np.arange(len(span)) / RATE
            edges = np.minimum(age / _EDGE_S, 1) * np.clip(1 - (age - end + note.time) / (10 * _EDGE_S), 0, 1)
            span += note.level * edges * np.exp(-age / _DECAY_S) * _sawtooth(0 * age + hertz_of(note.key + note.bend))
    return audio
