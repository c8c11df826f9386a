"""Timing the engine. Each measurement has a new process, so that cold is cold and a memory peak is its own."""

import multiprocessing
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from retimbre.audio.encode import Destination
from retimbre.request import RenderRequest
from retimbre.styles.examples import gather
from retimbre.styles.format import TIMESTEPS, Learned, Preset
from retimbre.synth import demo_melody

if TYPE_CHECKING:
    from retimbre.engine import Engine

_LEARNING_STEPS = 10


def in_new_process(measure: Callable[..., dict[str, Any]], *arguments: object) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def time_render(seconds: float, backbone: str, device: str, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Seconds in each stage for a stereo file, rendered twice, and the process's peak memory."""
    melody = demo_melody()
    bar, frames = np.stack([melody.samples, np.roll(melody.samples, 500)], 1), round(seconds * melody.rate)
    blocks = (bar[: frames - start] for start in range(0, frames, len(bar)))
    clip = Destination(folder, "clip").write(blocks, rate=melody.rate, channels=2, frames=frames, comment="bench")
    memory, cold = _PeakMemory(), _Stopwatch("importing")
    import torch

    from retimbre.engine import Engine

    cold(0, "loading")
    engine = Engine(device, folder)
    styles = [_style(engine, backbone)]
    request = RenderRequest(source=clip, styles=styles, output=folder, settings=settings, backbone=backbone)
    render = partial(engine.stylize, request)
    render(progress=cold)
    stages = {"cold": cold.stop()}
    render(progress=(warm := _Stopwatch("loading")))
    gpu = (
        torch.cuda.max_memory_allocated(engine.resources.device) / 1e6
        if engine.resources.device.type == "cuda"
        else None
    )
    return {"seconds": seconds, **stages, "warm": warm.stop(), "peak_mb": memory.peak / 1e6, "gpu_peak_mb": gpu}


def compare(backbone: str, device: str, folder: Path) -> dict[str, Any]:
    """One mono window and inversion, warm, beside the baseline."""
    import torch

    from retimbre.engine import Engine
    from retimbre.methods.diffusion.embeddings import encode_examples
    from retimbre.methods.diffusion.inversion import Inversion
    from retimbre_evaluation.baseline import STEPS, Baseline

    engine, melody = Engine(device, folder), demo_melody()
    model, style = engine.backbone(backbone), _style(engine, backbone)
    baseline = Baseline(Engine(device, folder).backbone(backbone), torch.from_numpy(np.tile(melody.samples, 2)))
    inversion = Inversion(model, encode_examples(style.examples, model)[0], "tve")

    def ours(settings: dict[str, object]) -> None:
        engine.stylize(RenderRequest(source=melody, styles=[style], settings=settings, backbone=backbone))

    baseline.stylize(1)
    ours({"steps": 2})
    return {
        "backbone": model.name,
        "device": str(engine.resources.device),
        "threads": torch.get_num_threads(),
        "window_s": {
            "baseline": _seconds(baseline.stylize),
            "equal steps": _seconds(partial(ours, {"steps": STEPS})),
            "standard": _seconds(partial(ours, {})),
            "draft": _seconds(partial(ours, {"quality": "draft"})),
        },
        "inversion_samples_per_s": {
            "baseline": _rate(baseline.learn),
            "ours": inversion.batch_size * _rate(inversion.advance),
        },
        "style_from_audio_s": _seconds(partial(_style, engine, backbone)),
    }


def _style(engine: "Engine", backbone: str) -> Preset:
    """The backbone's first word as a learned preset. What a word says has no bearing on time."""
    from retimbre.methods.diffusion.embeddings import encode_examples

    model, preset = engine.backbone(backbone), Preset("bench", gather([demo_melody()])[0])
    latents, profile = encode_examples(preset.examples, model)
    facts = {"backbone": model.name, "fingerprint": model.fingerprint, "iterations": 0, "first_loss": 0, "loss": 0}
    words = model.first_word(latents).cpu().expand(TIMESTEPS, -1, -1).numpy()
    return replace(profile.stored_with(preset), learned=Learned.model_validate({"learner": "ti", **facts}), words=words)


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _rate(step: Callable[[], object]) -> float:
    step()
    return _LEARNING_STEPS / sum(_seconds(step) for _ in range(_LEARNING_STEPS))


class _Stopwatch:
    """A progress callback that adds up the time in each stage."""

    def __init__(self, stage: str) -> None:
        self._stage, self._since, self._totals = stage, time.perf_counter(), defaultdict[str, float](float)

    def __call__(self, _fraction: float, stage: str) -> None:
        now = time.perf_counter()
        self._totals[self._stage] += now - self._since
        self._stage, self._since = stage, now

    def stop(self) -> dict[str, float]:
        self(1, "")
        return {**self._totals, "total": sum(self._totals.values())}


class _PeakMemory:
    """Resident bytes, sampled every 10 ms for as long as the process lives."""

    def __init__(self) -> None:
        self.peak = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        process = psutil.Process()
        while True:
            self.peak = max(self.peak, process.memory_info().rss)
            time.sleep(0.01)
