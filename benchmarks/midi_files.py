"""Render every MIDI file in a folder, and check its length against mido's.

Usage: python benchmarks/midi_files.py FOLDER [STYLE]

Debian's openttd-openmsx has such a folder. It exits non-zero if a length is wrong, or the speed is under its target.
"""

import sys
import tempfile
import time
from pathlib import Path

import mido

from retimbre.engine import Engine
from retimbre.request import RenderRequest

TIMES_REAL_TIME, LONGEST_RING_S = 100, 4


def main(folder: Path, style: str, home: Path) -> bool:
    engine, paths, speeds, rings, played_s, spent_s = (
        Engine("cpu", home),
        sorted(folder.glob("*.mid")),
        [],
        [],
        0.0,
        0.0,
    )
    engine.stylize(RenderRequest(source=paths[0], styles=[style], settings={"end": 1}))
    for path in paths:
        started = time.perf_counter()
        result = engine.stylize(RenderRequest(source=path, styles=[style], output=home / "out.wav", force=True))
        spent, seconds = time.perf_counter() - started, result.frames / result.rate
        speeds.append(seconds / spent)
        rings.append(seconds - mido.MidiFile(path).length)
        played_s, spent_s = played_s + seconds, spent_s + spent
        print(f"{path.name:40}{seconds:7.1f} s, {rings[-1]:5.2f} s of ring, {speeds[-1]:4.0f} times real time")
    print(f"{len(paths)} files, {played_s / 60:.0f} minutes: {played_s / spent_s:.0f} times real time", end=" ")
    print(
        f"(target {TIMES_REAL_TIME}), from {min(speeds):.0f} to {max(speeds):.0f}. Rings of up to {max(rings):.2f} s."
    )
    return played_s / spent_s >= TIMES_REAL_TIME and all(-1e-4 < ring < LONGEST_RING_S + 1e-4 for ring in rings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1]), (*sys.argv[2:], "erhu")[0], Path(scratch)))
