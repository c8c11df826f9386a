"""What a file costs beyond its length: `retimbre stylize` on 200 one-second files, and on the same audio as one file.

Usage: python benchmarks/batch.py [COUNT]

Each time is the whole command's, from its start, with no engine running. It is the least of three runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from retimbre.demo import demo_melody

RUNS = 3
STYLIZE = (sys.executable, "-m", "retimbre_bridge", "stylize")


def timed(source: Path, folder: Path, results: int, *options: str) -> float:
    seconds = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory(dir=folder) as output:
            command = [*STYLIZE, str(source), "-o", output, "-s", "erhu", *options]
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, env=os.environ | {"RETIMBRE_HOME": str(folder)})
            seconds.append(time.perf_counter() - started)
            if len(os.listdir(output)) != results:  # noqa: PTH208
                sys.exit(f"{source} did not give {results} results.")
    return min(seconds)


def main(folder: Path, count: int) -> None:
    melody = demo_melody()
    # Every second differs, since the score of a clip that was heard before is cached.
    seconds = [np.roll(melody.samples, -7919 * index)[: melody.rate] for index in range(count)]
    (short := folder / "short").mkdir()
    for index, samples in enumerate(seconds):
        soundfile.write(short / f"{index}.wav", samples, melody.rate)
    soundfile.write(long := folder / "long.wav", np.concatenate(seconds), melody.rate)
    whole, alone = timed(long, folder, 1), timed(short, folder, count, "--jobs", "1")
    print(f"1 file of {count} s:              {whole:6.2f} s")
    print(f"{count} files of 1 s, one core:   {alone:6.2f} s, or {1000 * (alone - whole) / count:.1f} ms more a file")
    print(f"{count} files of 1 s, {os.cpu_count()} cores:    {timed(short, folder, count):6.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)
