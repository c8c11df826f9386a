"""Timing the engine. Each measurement has a new process, so that cold is cold and a memory peak is its own."""

import multiprocessing
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from retimbre.audio.encode import Destination
from retimbre.demo import demo_melody
from retimbre.methods.registry import METHODS
from retimbre.request import RenderRequest
from retimbre.styles.examples import gather
from retimbre.styles.format import TIMESTEPS, Learned, Preset
from retimbre_evaluation.memory import peak_megabytes

if TYPE_CHECKING:
    from retimbre.engine import Engine

_LEARNING_STEPS = 10


def in_new_process(measure: Callable[..., dict[str, Any]], *arguments: object) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def time_render(seconds: float, backbone: str, device: str, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Seconds in each stage for two stereo files, the first cold and the second warm, and the process's peak memory.

    The files differ, so that nothing cached from the first clip spares the second any work.
    """
    method, clips = METHODS[settings["method"]], [_stereo_file(seconds, delay, folder) for delay in (500, 600)]
    cold = _Stopwatch("importing")
    if method.uses_torch:
        import torch
    from retimbre.engine import Engine

    cold(0, "loading")
    engine = Engine(device, folder)
    style = _style(engine, backbone) if method.backbones else _instant_style()
    request = partial(RenderRequest, styles=[style], output=folder, settings=settings, backbone=backbone)
    engine.stylize(request(source=clips[0]), cold)
    figures = {"method": method.name, "seconds": seconds, "cold": cold.stop()}
    engine.stylize(request(source=clips[1]), warm := _Stopwatch("loading"))
    figures |= {"warm": warm.stop(), "peak_mb": peak_megabytes(), "gpu_peak_mb": None}
    if method.uses_torch and engine.resources.device.type == "cuda":
        figures["gpu_peak_mb"] = torch.cuda.max_memory_allocated(engine.resources.device) / 1e6
    return figures


def _stereo_file(seconds: float, delay: int, folder: Path) -> Path:
    """The demo's melody over and over, `delay` frames later on the right."""
    melody = demo_melody()
    bar, frames = np.stack([melody.samples, np.roll(melody.samples, delay)], 1), round(seconds * melody.rate)
    blocks = (bar[: frames - start] for start in range(0, frames, len(bar)))
    return Destination(folder, "clip").write(blocks, rate=melody.rate, channels=2, frames=frames, comment="bench")


def compare(backbone: str, device: str, folder: Path) -> dict[str, Any]:
    """One mono window and inversion, warm, beside the baseline."""
    import torch

    from retimbre.engine import Engine
    from retimbre.methods.diffusion.backbones.graphs import PLAIN_CALLS
    from retimbre.methods.diffusion.inversion import Inversion
    from retimbre.methods.diffusion.material import windows_of
    from retimbre_evaluation.baseline import STEPS, Baseline

    engine, melody = Engine(device, folder), demo_melody()
    model, style = engine.backbone(backbone), _style(engine, backbone)
    baseline = Baseline(Engine(device, folder).backbone(backbone), torch.from_numpy(np.tile(melody.samples, 2)))
    inversion = Inversion(model, windows_of(style), "tve")

    def ours(settings: dict[str, object]) -> None:
        chosen = {**settings, "method": "diffusion"}
        engine.stylize(RenderRequest(source=melody, styles=[style], settings=chosen, backbone=backbone))

    baseline.stylize(1)
    ours({"steps": PLAIN_CALLS + 1 if model.device.type == "cuda" else 2})  # a warm card has its CUDA graph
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


def _instant_style() -> Preset:
    return Preset("bench", gather([demo_melody()])[0])


def _style(engine: "Engine", backbone: str) -> Preset:
    """The backbone's first word as a learned preset. What a word says has no bearing on time."""
    from retimbre.dsp.mel import spectrogram_of
    from retimbre.methods.mel.examples import example_windows
    from retimbre.methods.mel.profile import Profile

    model, preset = engine.backbone(backbone), _instant_style()
    mel = next(example_windows(preset.examples))
    profile, spectrogram = Profile.of([mel]), spectrogram_of(mel[None].to(model.device))
    facts = {"backbone": model.name, "fingerprint": model.fingerprint, "iterations": 0, "first_loss": 0, "loss": 0}
    words = model.first_word(spectrogram).cpu().expand(TIMESTEPS, -1, -1).numpy()
    return replace(
        profile.stored_with(preset), learned=Learned.model_validate({"learner": "ti", **facts}), embedding=words
    )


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
