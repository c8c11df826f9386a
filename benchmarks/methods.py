"""Each method's time for one window and for a song, and the time that CycleBEGAN takes to learn a voice.

Usage: python benchmarks/methods.py TARGET_FOLDER SOURCE_FOLDER SONG
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from retimbre.audio.decode import read_audio
from retimbre.engine import Engine
from retimbre.methods.registry import METHODS
from retimbre.request import RenderRequest, TrainRequest


def main(target: Path, source: Path, song: Path, home: Path) -> None:
    engine, whole, started = Engine("cpu", home), read_audio(song), time.perf_counter()
    run = engine.train(TrainRequest(name="voice", clips=[target], learner="cyclebegan", source=[source]))
    list(run.steps())
    print(f"CycleBEGAN learned in {time.perf_counter() - started:.0f} s. Convergence: {run.probes}")
    voice, window = run.snapshot(), replace(whole, samples=whole.samples[: 5 * whole.rate])
    warm_up = replace(window, samples=window.samples[::-1])  # another clip, since a clip's score is cached
    for method in METHODS:
        engine.stylize(RenderRequest(source=warm_up, styles=[voice], settings={"method": method, "quality": "draft"}))
        for clip in (window, whole):
            started, length = time.perf_counter(), len(clip.samples) / clip.rate
            engine.stylize(RenderRequest(source=clip, styles=[voice], settings={"method": method}))
            seconds = time.perf_counter() - started
            print(f"{method:12}{length:5.0f} s in {seconds:6.2f} s, {length / seconds:5.1f} times real time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), Path(folder))
