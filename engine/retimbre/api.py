"""The two calls for Python programs. They share one engine, so a model is loaded only once."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.decode import Clip, Source
from retimbre.audio.names import is_midi
from retimbre.engine import Engine
from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre.methods.registry import USUAL_LEARNER
from retimbre.progress import Progress, no_progress
from retimbre.request import RenderRequest, TrainRequest
from retimbre.results import Result, Step, Trained
from retimbre.styles.blend import Style

PathLike = str | os.PathLike[str]
Audio = PathLike | Clip | NDArray[Any]
_engine = functools.lru_cache(maxsize=2)(Engine)


def stylize(
    audio: Audio,
    style: Style | NDArray[Any] | list[Style | NDArray[Any]],
    output: PathLike | None = None,
    *,
    rate: int | None = None,
    backbone: PathLike | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress = no_progress,
    **settings: object,
) -> Result:
    """Give `audio` the sound of `style`, or of a list of styles blended.

    `rate` is the sample rate of any bare array, and of the result of a MIDI file.
    Without `output`, the result's `audio` holds the sound.
    """
    source = _source(audio, rate)
    styles = [_style(one, rate) for one in (style if isinstance(style, list) else [style])]
    request = RenderRequest(
        source=source,
        styles=styles,
        output=None if output is None else Path(output),
        settings=settings | ({"rate": rate} if is_midi(source) else {}),
        backbone=None if backbone is None else os.fspath(backbone),
        force=force,
    )
    result = _engine(device, home()).stylize(request, progress)
    if result.audio is not None and isinstance(source, Clip) and source.samples.ndim == 1:
        return replace(result, audio=result.audio[:, 0])
    return result


def train(
    name: str,
    clips: Audio | Sequence[Audio] = (),
    *,
    rate: int | None = None,
    learner: str = USUAL_LEARNER,
    source: Audio | Sequence[Audio] = (),
    iterations: int | None = None,
    backbone: PathLike | None = None,
    device: str = "auto",
    force: bool = False,
    on_step: Callable[[Step], None] = no_progress,
) -> Trained:
    """Learn a style from clips or folders, and save it as the preset `name`. A repeated call resumes.

    The learner "cyclebegan" also takes `source`, the singer to convert from.
    """
    request = TrainRequest(
        name=name,
        clips=_sources(clips, rate),
        learner=learner,
        source=_sources(source, rate),
        iterations=iterations,
        backbone=None if backbone is None else os.fspath(backbone),
        force=force,
    )
    run = _engine(device, home()).train(request)
    with closing(run.steps()) as steps:
        for step in steps:
            on_step(step)
    return run.save()


def _source(audio: Audio, rate: int | None) -> Source:
    if isinstance(audio, np.ndarray):
        if rate is None:
            raise RetimbreError("bad_request", "An array has no sample rate. Give rate=, or a Clip(samples, rate).")
        return Clip(audio, rate)
    return audio if isinstance(audio, Clip) else Path(audio)


def _sources(clips: Audio | Sequence[Audio], rate: int | None) -> list[Source]:
    several = [clips] if isinstance(clips, str) or not isinstance(clips, Sequence) else clips
    return [_source(clip, rate) for clip in several]


def _style(style: Any, rate: int | None) -> Any:
    if isinstance(style, tuple):
        return _style(style[0], rate), *style[1:]
    return _source(style, rate) if isinstance(style, np.ndarray) else style
