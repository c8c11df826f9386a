"""How accurately notes and hits are heard, offline and live: real instruments, dry and in a room, and real drums.

Run `python benchmarks/transcription.py INSTRUMENTS BAND...`. INSTRUMENTS has a folder of notes, named by MIDI key, for
each instrument. A BAND has `<song>-mix` recordings, perhaps `<song>-drums`, and `<song>-hits.tsv` with the seconds and
the drum of each hit. A live listener's latency is taken off its times. It exits non-zero if a target is missed.
"""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import Clip, read_audio
from retimbre.score.events import BEND, DRUM, KEY, KIND, PART, TIME, Kind
from retimbre.score.live_chords import ChordListener
from retimbre.score.live_drums import DrumListener
from retimbre.score.transcribe import score_of
from retimbre_evaluation.material import audio_in
from retimbre_evaluation.parts import PlayedNote, chorale, melody
from retimbre_evaluation.recordings import RATE, Recordings, in_a_room, read_instruments
from retimbre_evaluation.transcription import HIT_TOLERANCE_S, Counts, frame_counts, hit_counts, onset_counts

TARGETS = {"solos": 0.95, "four parts": 0.96, "four parts live": 0.91, "hits": 0.85, "snares": 0.75}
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


def offline_notes(samples: Samples) -> list[PlayedNote]:
    return [PlayedNote(note.start, note.length, note.key) for note in score_of(Clip(samples, RATE)).confident_notes()]


def live_notes(samples: Samples) -> list[PlayedNote]:
    listener = ChordListener(RATE, 1)
    rows = listener.process(np.pad(samples, (0, RATE))[:, None])
    parts = [rows[rows[:, PART] == part] for part in rows[rows[:, KIND] == Kind.START, PART]]
    return [
        PlayedNote(own[0, TIME] - listener.latency / RATE, np.ptp(own[:, TIME]), own[0, KEY] + np.median(own[:, BEND]))
        for own in parts
    ]


def note_accuracy(instruments: list[Recordings], clips: int, first_seed: int) -> bool:
    frames, onsets = (defaultdict[tuple[str, str, str], Counts](Counts) for _ in range(2))
    delays = list[float]()
    for played, player, true, dry, seed in performances(instruments, clips, first_seed):
        for place, samples in (("dry", dry), ("room", in_a_room(dry, seed))):
            hearings = {played: offline_notes(samples)}
            if not player:
                hearings[f"{played} live"] = live = live_notes(samples)
                gaps = (a.start - b.start for a in live for b in true if abs(a.key - b.key) < 0.5)
                delays += [gap + ChordListener(RATE, 1).latency / RATE for gap in gaps if -0.06 < gap < 0.25]
            for kind, heard in hearings.items():
                counts = frame_counts(true, heard), onset_counts(true, heard)
                for row in {(kind, place, ""), (kind, place, player)}:
                    frames[row] += counts[0]
                    onsets[row] += counts[1]
    _print_delays("A live note", delays)
    print(f"{'':36}{'frame F1':>10}{'precision':>10}{'recall':>10}{'onset F1':>10}")
    for row in sorted(frames):
        kind, place, player = row
        label = f"  {player}" if player else f"{kind}, {place} (target {TARGETS[kind]:.2f})"
        print(f"{label:36}{_cells(frames[row])}{onsets[row].f1:10.3f}")
    return all(counts.f1 >= TARGETS[kind] for (kind, _, player), counts in frames.items() if not player)


def offline_hits(clip: Clip) -> tuple[list[tuple[float, int]], float]:
    """Each one's time and drum, and the latency in seconds. A clip named `drums` is heard as that."""
    return [(hit.start, hit.drum) for hit in score_of(clip, hear="drums" if clip.name == "drums" else "auto").hits], 0


def live_hits(clip: Clip) -> tuple[list[tuple[float, int]], float]:
    listener = DrumListener(clip.rate, clip.samples.shape[1])
    return [(row[TIME], int(row[DRUM])) for row in listener.process(clip.samples)], listener.latency / clip.rate


def hit_accuracy(band: Path, stem: str, hear: Callable[[Clip], tuple[list[tuple[float, int]], float]]) -> bool:
    overall, rows = f"{band.name}, {stem}, {hear.__name__}", defaultdict[str, Counts](Counts)
    songs = {path.stem.removesuffix(f"-{stem}"): path for path in audio_in(band) if path.stem.endswith(f"-{stem}")}
    delays = list[float]()
    for song, path in songs.items():
        with (band / f"{song}-hits.tsv").open() as file:
            true = [(float(row["seconds"]), row["drum"]) for row in csv.DictReader(file, delimiter="\t")]
        hits, latency = hear(replace(read_audio(path), name=stem))
        for label in (overall, f"  {song}"):
            rows[label] += hit_counts((time for time, _ in true), (time - latency for time, _ in hits))
        for index, (name, labels) in enumerate(DRUMS.items()):
            wanted = (time for time, drum in true if drum in labels)
            rows[f"  {name}"] += hit_counts(wanted, (time - latency for time, drum in hits if drum == index))
        gaps = [min((time - at for at, _ in true), key=abs) for time in {time for time, _ in hits}]
        delays += [gap for gap in gaps if abs(gap - latency) < HIT_TOLERANCE_S]
    if not songs:
        return True
    print(f"{'':36}{'hit F1':>10}{'precision':>10}{'recall':>10}{'hits':>10}")
    for label in (overall, *(f"  {name}" for name in (*songs, *DRUMS))):
        print(f"{label:36}{_cells(rows[label])}{rows[label].true:10}")
    if hear is live_hits:
        _print_delays("A live hit", delays)
        return True
    return rows[overall].f1 >= TARGETS["hits"] and rows["  snare or tom"].f1 >= TARGETS["snares"]


def _print_delays(what: str, delays_s: list[float]) -> None:
    median, most = np.percentile(delays_s, [50, 90]) * 1000
    print(f"{what} is heard after {median:.0f} ms at the median, and nine in ten within {most:.0f} ms.")


def _cells(counts: Counts) -> str:
    return f"{counts.f1:10.3f}{counts.precision:10.3f}{counts.recall:10.3f}"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instruments", type=Path)
    parser.add_argument("bands", type=Path, nargs="+")
    parser.add_argument("--clips", type=int, default=6, help="chorales, and solos for each instrument")
    parser.add_argument("--seed", type=int, default=0, help="of the first clip; tune on others than are reported")
    given = parser.parse_args()
    met = [note_accuracy(read_instruments(given.instruments), given.clips, given.seed)]
    met += [hit_accuracy(*one) for one in product(given.bands, ("mix", "drums"), (offline_hits, live_hits))]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
