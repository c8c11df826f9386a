"""The synth's speed and memory, beside version 0.5.0 in the same run.

Run `python benchmarks/sampler.py MIX SOLO EXAMPLE OTHER_EXAMPLE` in a git clone, on an idle machine. MIX is dense
stereo music, SOLO is a single line, and each example is one audio file. It works in temporary homes with engines of
its own, and exits non-zero if a target is missed.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import mido
import numpy as np
from copies import Copies

import retimbre
from retimbre.score.events import MAX_VOICES
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder, Message, new_id
from retimbre_bridge.transports.osc import ask

BASELINE_COMMIT = "cb276db"
SOLO_SPEEDUP, MIX_SPEEDUP = 3, 2
MOST_COLD, MOST_CURVES = 1.3, 2  # times the baseline's time, and a plain render's
MOST_MB = 400
MOST_BLOCK_SHARE = 1 / 3
MOST_GROWTH = 1.25  # from the shortest clip to the longest, in memory and in time for each minute
MIX_S, SHORT_S = 30, 5
_HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Version:
    """`packages` go on PYTHONPATH, before the installed ones."""

    method: str
    packages: tuple[Path, ...]

    @contextmanager
    def new_home(self) -> Iterator[Path]:
        """Processes that start within this run this version, in an empty home."""
        with tempfile.TemporaryDirectory() as home:
            paths = {"PYTHONPATH": os.pathsep.join(map(str, self.packages))} if self.packages else {}
            with patch.dict(os.environ, paths, RETIMBRE_HOME=home, PYTHONDONTWRITEBYTECODE=""):
                yield Path(home)

    def renders(self, jobs: list[tuple[Path, Path]]) -> dict[str, Any]:
        with self.new_home() as home:
            command = [_HERE / "timed_renders.py", self.method, home / "out.wav", *itertools.chain(*jobs)]
            figures: dict[str, Any] = json.loads(_python(*command))
        assert not self.packages or Path(figures["package"]).is_relative_to(self.packages[0]), figures["package"]
        return figures


def exported_baseline(folder: Path, method: str) -> Version:
    archive = folder / "baseline.tar"
    subprocess.run(["git", "archive", "-o", archive, BASELINE_COMMIT], cwd=_HERE.parent, check=True)
    with tarfile.open(archive) as files:
        files.extractall(folder / "baseline", filter="data")
    (folder / "baseline/presets").rename(folder / "baseline/engine/retimbre_presets")
    return Version(method, tuple(folder / "baseline" / name for name in ("engine", "bridge", "evaluation")))


def warm(version: Version, files: Copies, mix: Path, example: Path, other: Path, repeats: int) -> list[float]:
    """A new clip in a known style; that clip in another known style; and that clip in a new style."""
    jobs = [(files.fresh(mix, SHORT_S), style) for style in (example, other)]
    for _ in range(repeats):
        clip = files.fresh(mix, MIX_S)
        jobs += [(clip, example), (clip, other), (clip, files.fresh(other))]
    seconds = version.renders(jobs)["seconds"][2:]
    return [median(seconds[kind::3]) for kind in range(3)]


def cold(version: Version, clip: Path, example: Path, repeats: int) -> float:
    """The whole command. A first run, which compiles the bytecode, is not counted."""
    seconds = []
    for _ in range(1 + repeats):
        with version.new_home() as home:
            started = time.perf_counter()
            _python(
                "-m",
                "retimbre_bridge",
                "stylize",
                clip,
                "-o",
                home / "out.wav",
                "-s",
                example,
                "--method",
                version.method,
            )
            seconds.append(time.perf_counter() - started)
    return median(seconds[1:])


def resident(version: Version, files: Copies, mix: Path, example: Path, repeats: int) -> tuple[list[float], bool]:
    """Seconds from the launch to the first result, then by OSC for the same job and for a new clip, once it has loaded.

    Also whether the first result came before any model was in memory.
    """
    clip, *new_clips = (files.fresh(mix, SHORT_S) for _ in range(1 + repeats))
    with version.new_home() as home:
        client, started = Client(home), time.perf_counter()
        port = client.start(port=0).port
        try:
            client.wait(client.stylize(clip, [example], settings={"method": version.method}))
            seconds, before_any_model = [time.perf_counter() - started], not client.overview().resident
            client.wait_until_loaded()
            pairs = ("method", version.method, "key", JobFolder(home).key.read_text())
            for source in (clip, *new_clips):
                job = Message.of("stylize", new_id("bench"), str(source), str(example), *pairs)
                started = time.perf_counter()
                ask(port, job, "done")
                seconds.append(time.perf_counter() - started)
        finally:
            client.stop()
    return [*seconds[:2], median(seconds[2:])], before_any_model


def long(version: Version, warm_up: Path, clip: Path, example: Path) -> tuple[float, float]:
    """Seconds, warm, and the peak megabytes of a process that renders only these two clips."""
    figures = version.renders([(warm_up, example), (clip, example)])
    return figures["seconds"][1], figures["peak_mb"]


def curves_over_plain(clip: Path, example: Path, other: Path) -> float:
    """The time of a render with seven curves, over that of the same render with none. Both have the clip's score."""
    random, names = (
        np.random.default_rng(0),
        ("blend", "strength", "tone", "highs", "cleanup", "follow_level", "follow_pitch"),
    )
    curves = {name: [(second, random.random()) for second in range(MIX_S)] for name in names}
    seconds = []
    for curve in (None, None, curves):
        started = time.perf_counter()
        retimbre.stylize(clip, [example, other], curve=curve)
        seconds.append(time.perf_counter() - started)
    return seconds[2] / seconds[1]


def block_share(example: Path) -> float:
    """Of a block of 128 frames at 48 kHz, that all voices take while they bend, at the 99.9th percentile."""
    stream, silence, seconds = retimbre.Stream(example, 48_000, 2, listen=False), np.zeros((128, 2), np.float32), []
    for key in range(30, 30 + MAX_VOICES):
        stream.send(mido.Message("note_on", note=key))
    for block in range(10_000):
        started = time.perf_counter()
        stream.send(mido.Message("pitchwheel", pitch=round(4000 * np.sin(block / 30))))
        stream.process(silence)
        seconds.append(time.perf_counter() - started)
    return float(np.percentile(seconds, 99.9)) * 48_000 / 128


def _python(*arguments: object) -> bytes:
    return subprocess.run([sys.executable, "-P", *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout


def row(label: str, now: float, before: float | None, unit: str = "s") -> None:
    beside = "" if before is None else f"{before:9.2f} {unit:2}{before / now:8.1f}"
    print(f"{label:52}{now:9.2f} {unit:2}{beside}", flush=True)


def main(given: argparse.Namespace, folder: Path) -> bool:
    versions, files = (Version(given.method, ()), exported_baseline(folder, given.method)), Copies(folder)
    mix, example, other = (path.absolute() for path in (given.mix, given.example, given.other_example))
    short = files.fresh(mix, SHORT_S)
    print(f"{'':52}{given.method:>11} {'0.5.0':>11} {'ratio':>8}")
    warms = [warm(version, files, mix, example, other, given.repeats) for version in versions]
    kinds = ("warm", "again in another style, already built", "again in a style that is built in the call")
    for kind, now, before in zip(kinds, *warms, strict=True):
        row(f"{MIX_S} s, {kind}", now, before)
    solos = [warm(version, files, given.solo.absolute(), example, other, given.repeats)[0] for version in versions]
    row(f"{MIX_S} s of a solo, warm", solos[0], solos[1])
    colds = [cold(version, short, example, given.repeats) for version in versions]
    row(f"{SHORT_S} s from a cold shell", colds[0], colds[1])
    (answers, before_any_model), (old_answers, _) = (
        resident(version, files, mix, example, given.repeats) for version in versions
    )
    kinds = ("from the engine's launch to its first result", "the same job through OSC", "a new clip through OSC")
    for kind, now, before in zip(kinds, answers, old_answers, strict=True):
        row(f"{SHORT_S} s, {kind}", now, before)
    paces, peaks = [], []
    for minutes in sorted(given.minutes):
        clip = files.fresh(mix, 60 * minutes)
        seconds, peak = long(versions[0], short, clip, example)
        old = long(versions[1], short, clip, example) if minutes <= given.baseline_minutes else (None, None)
        clip.unlink()
        row(f"{minutes:g} min, warm", seconds, old[0])
        row(f"{minutes:g} min, peak memory", peak, old[1], "MB")
        paces.append(seconds / minutes)
        peaks.append(peak)
    if given.method != "sampler":  # the targets are the synth's
        return True
    with versions[0].new_home():
        curved, share = curves_over_plain(files.fresh(mix, MIX_S), example, other), block_share(example)
    at_least = [
        ("times as fast on a solo", solos[1] / solos[0], SOLO_SPEEDUP),
        ("times as fast on a mix", warms[1][0] / warms[0][0], MIX_SPEEDUP),
    ]
    at_most = [
        ("times the time from a cold shell", colds[0] / colds[1], MOST_COLD),
        ("times the time with seven curves", curved, MOST_CURVES),
        (f"of a block for {MAX_VOICES} bending voices", share, round(MOST_BLOCK_SHARE, 3)),
        ("MB at the most", max(peaks), MOST_MB),
        ("times the memory, longest clip to shortest", peaks[-1] / peaks[0], MOST_GROWTH),
        ("times the time for each minute, longest clip to shortest", paces[-1] / paces[0], MOST_GROWTH),
    ]
    verdicts = {f"{value:.2f} {what} (target {target})": value >= target for what, value, target in at_least}
    verdicts |= {f"{value:.2f} {what} (limit {limit})": value <= limit for what, value, limit in at_most}
    verdicts["the resident engine answers before any model has loaded"] = before_any_model
    for verdict, met in verdicts.items():
        print("ok  " if met else "MISS", verdict)
    return all(verdicts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("mix", "solo", "example", "other_example"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--method", default="sampler", help="what this version runs")
    parser.add_argument("--repeats", type=int, default=3, help="runs of which a warm or cold time is the median")
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 10, 30], help="lengths of the long clips")
    parser.add_argument("--baseline-minutes", type=float, default=1, help="the longest clip that 0.5.0 renders")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(parser.parse_args(), Path(scratch)))
