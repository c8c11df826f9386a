"""How accurately the score is heard: notes on real instruments, dry and in a room, and drum hits in real mixes.

Run `python benchmarks/transcription.py INSTRUMENTS BAND`. INSTRUMENTS has a folder of notes, named by MIDI key, for
each instrument. BAND has `<song>-mix` recordings, and `<song>-hits.tsv` with the seconds and the drum of each hit. It
exits non-zero if a target is missed.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import Clip
from retimbre.score.transcribe import score_of
from retimbre_evaluation.material import audio_in
from retimbre_evaluation.parts import PlayedNote, chorale, melody
from retimbre_evaluation.recordings import RATE, Recordings, in_a_room, read_instruments
from retimbre_evaluation.transcription import Counts, frame_counts, hit_counts, onset_counts

TARGETS = {"solos": 0.95, "four parts": 0.90, "hits": 0.85}
SECONDS = 10
DRUMS = {"kick": ("KD",), "snare or tom": ("SD", "TT"), "hat or cymbal": ("HH", "CY")}
_SOLO_SPAN = 14  # semitones


def performances(
    instruments: list[Recordings], clips: int, first_seed: int
) -> Iterator[tuple[str, str, list[PlayedNote], Samples, int]]:
    """The kind of each clip, who plays it, its notes, its audio and its seed.

    An instrument's solos move up through its range. Each voice of a chorale goes to an instrument that reaches it.
    """
    for at, seed in enumerate(range(first_seed, first_seed + clips)):
        for instrument in instruments:
            bottom, top = min(instrument.notes), max(instrument.notes)
            low = round(np.linspace(bottom, max(top - _SOLO_SPAN, bottom), clips)[at])
            part = melody(low, min(low + _SOLO_SPAN, top), SECONDS, seed)
            yield "solos", instrument.name, part, instrument.play(part, SECONDS), seed
        voices, random = chorale(SECONDS, seed), np.random.default_rng(seed)
        played = np.zeros(SECONDS * RATE, np.float32)
        for voice in voices:
            keys = [note.key for note in voice]
            able = [
                one for one in instruments if min(one.notes) <= min(keys) and max(keys) <= max(one.notes)
            ] or instruments
            played += able[random.integers(len(able))].play(voice, SECONDS)
        yield "four parts", "", [note for voice in voices for note in voice], played, seed


def note_accuracy(instruments: list[Recordings], clips: int, first_seed: int) -> bool:
    frames, onsets = (
        defaultdict[tuple[str, str, str], Counts](Counts),
        defaultdict[tuple[str, str, str], Counts](Counts),
    )
    for kind, player, true, dry, seed in performances(instruments, clips, first_seed):
        for place, samples in (("dry", dry), ("room", in_a_room(dry, seed))):
            heard = [
                PlayedNote(note.start, note.length, note.key)
                for note in score_of(Clip(samples, RATE)).confident_notes()
            ]
            counts = frame_counts(true, heard), onset_counts(true, heard)
            for row in {(kind, place, ""), (kind, place, player)}:
                frames[row] += counts[0]
                onsets[row] += counts[1]
    print(f"{'':36}{'frame F1':>10}{'precision':>10}{'recall':>10}{'onset F1':>10}")
    for row in sorted(frames):
        kind, place, player = row
        label = f"  {player}" if player else f"{kind}, {place} (target {TARGETS[kind]:.2f})"
        print(f"{label:36}{_cells(frames[row])}{onsets[row].f1:10.3f}")
    return all(counts.f1 >= TARGETS[kind] for (kind, _, player), counts in frames.items() if not player)


def hit_accuracy(band: Path) -> bool:
    overall, rows = f"hits (target {TARGETS['hits']:.2f})", defaultdict[str, Counts](Counts)
    mixes = {path.stem.removesuffix("-mix"): path for path in audio_in(band) if path.stem.endswith("-mix")}
    for song, mix in mixes.items():
        with (band / f"{song}-hits.tsv").open() as file:
            true = [(float(row["seconds"]), row["drum"]) for row in csv.DictReader(file, delimiter="\t")]
        hits = score_of(mix).hits
        for label in (overall, f"  {song}"):
            rows[label] += hit_counts((time for time, _ in true), (hit.start for hit in hits))
        for index, (name, labels) in enumerate(DRUMS.items()):
            wanted = (time for time, drum in true if drum in labels)
            rows[f"  {name}"] += hit_counts(wanted, (hit.start for hit in hits if hit.drum == index))
    print(f"{'':36}{'hit F1':>10}{'precision':>10}{'recall':>10}{'hits':>10}")
    for label in (overall, *(f"  {name}" for name in (*mixes, *DRUMS))):
        print(f"{label:36}{_cells(rows[label])}{rows[label].true:10}")
    return rows[overall].f1 >= TARGETS["hits"]


def _cells(counts: Counts) -> str:
    return f"{counts.f1:10.3f}{counts.precision:10.3f}{counts.recall:10.3f}"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instruments", type=Path)
    parser.add_argument("band", type=Path)
    parser.add_argument("--clips", type=int, default=6, help="chorales, and solos for each instrument")
    parser.add_argument("--seed", type=int, default=0, help="of the first clip; tune on others than are reported")
    given = parser.parse_args()
    return note_accuracy(read_instruments(given.instruments), given.clips, given.seed) & hit_accuracy(given.band)


if __name__ == "__main__":
    sys.exit(not main())
