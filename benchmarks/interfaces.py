"""The seconds that each feature takes through each interface, on a small and a large input, as a Markdown table.

Usage: python benchmarks/interfaces.py SINGER MIX EXAMPLE OTHER_SINGER [--features NAME...] [--interfaces NAME...]

Each is an audio file, which is cut or repeated to length. The MIDI file has the notes that are heard in MIX. The voice
is learned from SINGER to OTHER_SINGER, and styles are made of EXAMPLE. Each interface has a process and a home of its
own, and all get the same files, no two of which have the same samples. One that stays in memory first does each feature
on a small input that is not timed. drivers.py says what is done in each.
"""

import argparse
import multiprocessing
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from copies import Copies
from drivers import DRIVERS, STYLE, Driver, Job, Python
from users import new_user

from retimbre.home import home
from retimbre.score.midi_writing import midi_of
from retimbre.score.transcribe import score_of
from retimbre.styles.library import Library

VOICE = "voice"
_LEARNING = {"iterations": 10}
_VOICE_LEARNING = {"learner": "cyclebegan", "iterations": 50}


@dataclass(frozen=True)
class Feature:
    """`action` is a driver's method. `live` has the settings with which a stream plays the feature, if it can."""

    action: str
    audio: str
    options: Mapping[str, Any] = field(default_factory=dict)
    live: Mapping[str, Any] | None = None
    seconds: tuple[float, float] = (5, 60)


FEATURES = {
    "solo": Feature("render", "singer", live={}),
    "mix": Feature("render", "mix", live={"hear": "chords"}),
    "midi": Feature("render", "midi", live={}),
    "words": Feature("render", "singer", {"words": 1}, {"words": 1}),
    "drums-keep": Feature("render", "mix", {"drums": "keep"}),
    "curve": Feature("render", "singer", {"curve": "tone=0:0,60:1"}, {"curve": "tone"}),
    "room": Feature("render", "singer", {"room": 0.5}, {"room": 0.5}),
    "diffusion": Feature("render", "mix", {"method": "diffusion"}),
    "gram-time": Feature("render", "mix", {"method": "gram-time"}, seconds=(5, 20)),
    "gram-2d": Feature("render", "mix", {"method": "gram-2d"}, seconds=(5, 20)),
    VOICE: Feature("render", "singer"),
    "notes": Feature("hear", "mix"),
    "add": Feature("add", "example"),
    "sfz": Feature("export", "example"),
    "learn": Feature("learn", "example", _LEARNING),
    "learn-voice": Feature("learn", "other_singer", _VOICE_LEARNING, seconds=(10, 60)),
}
Times = dict[str, list[float]]


def jobs_for(name: str, given: argparse.Namespace, copies: Copies) -> list[Job]:
    """One to warm up with, the small one and the large one. The styles that they need go into the library."""
    feature, jobs = FEATURES[name], []
    options = {**feature.options, **({"source": given.singer} if "learner" in feature.options else {})}
    if name == VOICE:
        Python().learn(Job(given.other_singer, VOICE, {**_VOICE_LEARNING, "source": given.singer}))
    small, large = feature.seconds
    for seconds in (small, small, max(large * given.scale, small)):
        file = copies.fresh(vars(given).get(feature.audio, given.mix), seconds)
        if feature.audio == "midi":
            (file := file.with_suffix(".mid")).write_bytes(midi_of(score_of(file.with_suffix(".wav"))))
        plays = VOICE if name == VOICE else STYLE
        jobs.append(Job(file, plays if feature.action in ("render", "hear") else f"made-{file.stem}", options))
        if feature.action == "export":
            Python().add(jobs[-1])
    return jobs


def processor_seconds(driver: Driver) -> float:
    seconds = 0.0
    for process in (one for root in driver.processes() for one in (root, *root.children(recursive=True))):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def timed(interface: str, jobs: Mapping[str, Sequence[Job]], presets: Path, cpu: bool) -> Times:
    """For each feature that the interface offers."""
    times = Times()
    with new_user():
        shutil.copytree(presets, Library(home()).folder)
        with closing(DRIVERS[interface]()) as driver:
            for name, (warm_up, *inputs) in jobs.items():
                feature = FEATURES[name]
                action = getattr(driver, feature.action, None)
                if hasattr(driver, "play") and feature.live is not None:
                    action = driver.play
                    warm_up, *inputs = (Job(job.file, job.style, feature.live) for job in (warm_up, *inputs))
                if not action:
                    continue
                if driver.is_resident:
                    action(warm_up)
                for job in inputs:
                    driver.settle()
                    started = processor_seconds(driver) if cpu else time.perf_counter()
                    action(job)
                    ended = processor_seconds(driver) if cpu else time.perf_counter()
                    times.setdefault(name, []).append(ended - started)
                driver.settle()
                print(f"{interface}, {name}: {cell(times[name])}", file=sys.stderr)
    return times


def cell(seconds: Sequence[float]) -> str:
    return ", ".join(f"{one:.{2 if one < 1 else 1}f}" for one in seconds)


def main(given: argparse.Namespace, folder: Path) -> None:
    with patch.dict("os.environ", RETIMBRE_HOME=str(folder)):
        copies, presets = Copies(folder), Library(folder).folder
        presets.mkdir()
        jobs = {name: jobs_for(name, given, copies) for name in given.features}
    columns = []
    for interface in given.interfaces:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            columns.append(process.submit(timed, interface, jobs, presets, given.cpu).result())
    print("| Feature | Input, s |", " | ".join(given.interfaces), f"|\n{'|---' * (2 + len(columns))}|")
    for name in given.features:
        small, large = FEATURES[name].seconds
        cells = (cell(column.get(name, ())) for column in columns)
        print(f"| {name} | {small:g}, {max(large * given.scale, small):g} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for recording in ("singer", "mix", "example", "other_singer"):
        parser.add_argument(recording, type=lambda text: Path(text).absolute())
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=DRIVERS, default=list(DRIVERS))
    parser.add_argument("--scale", type=float, default=1, help="times the length of each large input")
    parser.add_argument(
        "--cpu", action="store_true", help="count the processor time of all processes, for a busy machine"
    )
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
