"""A 30 s stereo clip through the engine, beside the same 30 s in mono through Compact's prototype with 6 steps.

Usage: python benchmarks/prototype.py RECIPE_FOLDER CLIP EXAMPLE
"""

import importlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from retimbre.backbones.catalog import COMPACT_FOLDER
from retimbre.engine import Engine
from retimbre.spectrogram import FRAMES

_WINDOW_SAMPLES, _ROUNDS = FRAMES * 441, 3


def main(recipe: Path, clip: Path, example: Path, folder: Path) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(recipe))
    probe = importlib.import_module("probe")
    model, engine = probe.Compact(COMPACT_FOLDER), Engine("cpu", folder)
    word = model.learn([probe.read(example)])

    def prototype() -> None:
        mono = probe.read(clip)
        for start in range(0, len(mono), _WINDOW_SAMPLES):
            probe.audio_of(model.stylize(mono[start:], word, strength=0.9, scale=2, steps=6))

    runs: dict[str, Callable[[], object]] = {
        "prototype": prototype,
        "standard": lambda: engine.stylize(clip, [example], folder),
        "draft": lambda: engine.stylize(clip, [example], folder, {"quality": "draft"}),
    }
    runs["draft"]()
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for name in [*runs] * _ROUNDS:
        started = time.perf_counter()
        runs[name]()
        seconds[name].append(time.perf_counter() - started)
    for name, times in seconds.items():
        print(f"{name:10}{median(times):6.2f} s{median(seconds['prototype']) / median(times):6.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), Path(home))
