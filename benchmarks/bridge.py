"""What the bridge costs: a ping during a render, the time added to a job, and memory over many jobs.

Run `python benchmarks/bridge.py`. It works in a temporary home with an engine of its own, and exits non-zero if a
target is missed.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

from retimbre.demo import demo_melody
from retimbre.engine import Engine
from retimbre.request import RenderRequest
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder, Message, new_id
from retimbre_bridge.transports.osc import ask

PING_TARGET_MS, ADDED_TARGET_MS, GROWTH_TARGET_MB = 50, 50, 20
_PINGS, _TIMED_JOBS = 500, 40


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def pings_during_a_render(client: Client, port: int, long_clip: Path) -> list[float]:
    job = client.stylize(long_clip, ["erhu"], settings={"method": "diffusion", "steps": 100})
    while client.job(job).stage != "stylizing":
        assert not client.job(job).ended, client.job(job).error
    times = []
    for _ in range(_PINGS):
        times.append(milliseconds(lambda: ask(port, Message.of("ping", "bench"), "pong")))
        time.sleep(0.01)
    assert client.job(job).state == "running", "the render ended before the pings did"
    client.cancel(job)
    return times


def added_to_a_job(client: Client, port: int, clip: Path) -> dict[str, list[float]]:
    """Strength 0 reads and writes the file but skips the method, whose own jitter would drown the difference."""
    engine, folder = Engine("cpu", client.home), client.home / "results"
    pairs = ("strength", 0, "key", JobFolder(client.home).key.read_text())
    ways: dict[str, Callable[[], object]] = {
        "direct": lambda: engine.stylize(
            RenderRequest(source=clip, styles=["erhu"], output=folder, settings={"strength": 0})
        ),
        "OSC": lambda: ask(port, Message.of("stylize", new_id("bench"), str(clip), "erhu", *pairs), "done"),
        "Python client": lambda: client.wait(client.stylize(clip, ["erhu"], folder, {"strength": 0})),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(1 + _TIMED_JOBS):
        for name, way in ways.items():
            times[name].append(milliseconds(way))
    direct = median(times.pop("direct"))
    return {name: [taken - direct for taken in taken_ms[1:]] for name, taken_ms in times.items()}


def megabytes_after_each_job(client: Client, clip: Path, jobs: int) -> list[float]:
    sizes = []
    for seed in range(jobs):
        style, method = ("erhu", "birds", "supersaw")[seed % 3], ("diffusion", "sampler")[seed % 2]
        settings = {"method": method, "seed": seed, "strength": 0.3 + seed % 50 / 100, "quality": "draft"}
        client.wait(client.stylize(clip, [style], settings=settings))
        sizes.append(client.overview().memory_bytes / 1e6)
    return sizes


def verdict(label: str, value: float, target: float, unit: str, detail: str) -> bool:
    print(f"{'ok  ' if value < target else 'MISS'}  {label:38} {value:6.1f} {unit}  (target {target}; {detail})")
    return value < target


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200, help="renders over which memory is watched")
    jobs, melody = max(parser.parse_args().jobs, 10), demo_melody()
    with tempfile.TemporaryDirectory() as folder:
        client, clip, long_clip = Client(Path(folder)), Path(folder, "short.wav"), Path(folder, "long.wav")
        soundfile.write(clip, melody.samples[: 2 * melody.rate], melody.rate)
        soundfile.write(long_clip, np.resize(melody.samples, 600 * melody.rate), melody.rate)
        port = client.start(port=0).port
        try:
            print(f"The engine runs on {client.wait_until_loaded().device}.")
            sizes = megabytes_after_each_job(client, clip, jobs)
            added = added_to_a_job(client, port, clip)
            pings = pings_during_a_render(client, port, long_clip)
        finally:
            client.stop()
    tenth = jobs // 10
    early, late = median(sizes[tenth : 2 * tenth]), median(sizes[-tenth:])
    met = [verdict("slowest ping during a render", max(pings), PING_TARGET_MS, "ms", f"median {median(pings):.1f}")]
    for name, times in added.items():
        met.append(verdict(f"added to a job, {name}", median(times), ADDED_TARGET_MS, "ms", f"most {max(times):.1f}"))
    growth = f"{early:.0f} to {late:.0f}, second tenth to last"
    met.append(verdict(f"memory growth over {jobs} jobs", late - early, GROWTH_TARGET_MB, "MB", growth))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
