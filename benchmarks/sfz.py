"""Each factory style's SFZ export in sfizz, beside our own render of the same MIDI.

Usage: python benchmarks/sfz.py RECORDINGS...

The listener's features are standardized over the first 5 s of the audio in those folders. In brackets is the cosine
between two of our own renders with other seeds. It exits non-zero if a held style's cosine is under the target.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import mido
import numpy as np
import pysfizz

from retimbre.audio.decode import Clip, read_audio
from retimbre.engine import Engine
from retimbre.methods.sampler.prepare import corpus_for
from retimbre.render.sfz import export_sfz
from retimbre.request import RenderRequest
from retimbre_evaluation.listener import Likeness, Listener

COSINE, RATE, VELOCITY = 0.9, 48_000, 100
PARTS = {
    "one note of 10 s": [(0.0, 10.0, 69)],
    "a melody": [(0.6 * step, 0.5, key) for step, key in enumerate((60, 62, 64, 67, 69, 72, 71, 65))],
    "chords": [(2.5 * step, 2.2, root + up) for step, root in enumerate((53, 60)) for up in (0, 7, 16)],
}
_Notes = list[tuple[float, float, int]]


def midi_file(notes: _Notes, path: Path) -> Path:
    events = sorted(one for at, length, key in notes for one in ((at, VELOCITY, key), (at + length, 0, key)))
    ticks = np.diff([0, *(round(960 * at) for at, _, _ in events)]).tolist()
    messages = (mido.Message("note_on", note=k, velocity=v, time=t) for (_, v, k), t in zip(events, ticks, strict=True))
    mido.MidiFile(tracks=[mido.MidiTrack(messages)]).save(path)
    return path


def in_sfizz(notes: _Notes, path: Path, frames: int) -> Clip:
    synth, mix = pysfizz.Synth(RATE), np.zeros((frames, 2), np.float32)
    synth.load_sfz_file(path)
    for at, length, key in notes:
        mix[round(at * RATE) :] += synth.render_note(key, VELOCITY, length, 15).T[: frames - round(at * RATE)]
    return Clip(mix, RATE)


def main(folders: list[Path], home: Path) -> bool:
    engine, listener, met = Engine("cpu", home), Listener("openai/whisper-tiny"), []
    clips = [read_audio(path) for one in folders for path in sorted(one.rglob("*")) if path.suffix in (".flac", ".ogg")]
    heard = [listener.describe(replace(clip, samples=clip.samples[: 5 * clip.rate])) for clip in clips]
    space = Likeness(heard[1:], heard[:1])
    print(f"{'':16}{'export':>8}{'MB':>5}", *(f"{name:>18}" for name in PARTS))
    for entry in engine.library.scan()[0]:
        preset, started, cosines = engine.library.load(entry.name), time.perf_counter(), []
        exported = export_sfz(preset, home / "style.sfz", replace=True)
        spent, size = time.perf_counter() - started, sum(path.stat().st_size for path in exported.folder.iterdir())
        for notes in PARTS.values():
            request = RenderRequest(source=midi_file(notes, home / "notes.mid"), styles=[preset])
            takes = (engine.stylize(request.changed(settings={"register": "clip", "seed": seed})) for seed in (0, 7))
            own, other = (Clip(np.asarray(take.audio), RATE) for take in takes)
            first, *rest = map(listener.describe, (own, in_sfizz(notes, exported.path, len(own.samples)), other))
            cosines.append([space.cosine(first, one) for one in rest])
        held = corpus_for(preset, engine.resources.cache).units[0].held
        cells = (f"{sfizz:11.2f} ({seed:.2f})" for sfizz, seed in cosines)
        print(f"{entry.name:16}{spent:6.1f} s{size / 1e6:5.0f}", *cells, "held" * held)
        met.append(min(sfizz for sfizz, _ in cosines) >= COSINE or not held)
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(list(map(Path, sys.argv[1:])), Path(scratch)))
