"""The calls for Python programs. They share one engine, so a model is loaded only once."""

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
from retimbre.request import RenderRequest, TrainRequest
from retimbre.results import Result, Step, Trained
from retimbre.score.note_list import NoteList
from retimbre.styles.blend import Style
from retimbre.system.progress import Progress, no_progress

PathLike = str | os.PathLike[str]
Audio = PathLike | Clip | NDArray[Any]
Styles = Style | NDArray[Any] | list[Style | NDArray[Any]]
_engine = functools.lru_cache(maxsize=2)(Engine)


def stylize(
    audio: Audio,
    style: Styles,
    output: PathLike | None = None,
    *,
    rate: int | None = None,
    score: NoteList | PathLike | None = None,
    backbone: PathLike | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress = no_progress,
    **settings: object,
) -> Result:
    """Give `audio` the sound of `style`, and keep its melody and timing. Call it from one thread at a time.

    Args:
        audio: The path of an audio or MIDI file, a `Clip`, or a float array shaped (frames,) or (frames, channels).
        style: A preset's name; the path of an audio file, a folder of audio or a preset file; a `Clip`; or an array.
            A list of up to 8 is a blend, where `(style, weight)` gives one its share.
        output: A `.wav`, `.flac`, `.aif` or `.aiff` file, or a folder, which gets the next free name.
            Left out, nothing is written and the result holds the samples.
        rate: The sample rate in Hz of every bare array, or of the result if `audio` is a MIDI file.
        score: Notes to play in place of the clip's own: an edited result of `transcribe`, or a `.notes` file.
        backbone: The diffusion model: "compact", "riffusion" or a folder. Left out, the style decides.
        device: "auto", "cpu", "cuda" or "mps". The sampler always runs on the CPU.
        force: Replace `output` if it exists. An input is never replaced.
        progress: Called with the fraction done and the stage's name. It may raise to stop the render.
        **settings: Any of those in docs/settings.md, such as `strength`, `mix`, `transpose`, `seed` or `curve`.

    Returns:
        A `Result`. It has `path`, or else `audio`, as float32 in the input's shape, or in stereo where `width`
        is given for a mono clip; `rate`, `channels`, `frames` and `peak_db`; the `styles`, `method`, `backbone`,
        `device`, `settings` and `seed` that were used; what the clip was `heard` as; and `notes`, which are sentences
        to show to the user.

    Raises:
        RetimbreError: A file, a style or a setting cannot be used, or the output cannot be written.

    Examples:
        From file to file, in a factory style:

        >>> import retimbre
        >>> result = retimbre.stylize("lead.wav", "erhu", "lead-erhu.wav", mix=0.8)
        >>> result.path.name, result.method
        ('lead-erhu.wav', 'sampler')

        From array to array, blending an example of your own with a preset:

        >>> import soundfile
        >>> samples, rate = soundfile.read("lead.wav")
        >>> result = retimbre.stylize(samples, ["example.wav", ("birds", 0.3)], rate=rate, seed=2)
        >>> result.audio.shape == samples.shape, result.styles
        (True, [('example', 0.7), ('birds', 0.3)])
    """
    source = _source(audio, rate)
    request = RenderRequest(
        source=source,
        styles=styles_in(style, rate),
        output=None if output is None else Path(output),
        settings=settings | ({"rate": rate} if is_midi(source) else {}),
        score=score if score is None or isinstance(score, NoteList) else Path(score),
        backbone=None if backbone is None else os.fspath(backbone),
        force=force,
    )
    result = _engine(device, home()).stylize(request, progress)
    if result.audio is not None and isinstance(source, Clip) and source.samples.ndim == result.channels == 1:
        return replace(result, audio=result.audio[:, 0])
    return result


def transcribe(
    audio: Audio, *, rate: int | None = None, progress: Progress = no_progress, **settings: object
) -> NoteList:
    """The notes and drum hits that `stylize` would play for `audio`, to edit and to hand back as its `score`.

    Args:
        audio: The path of an audio or MIDI file, a `Clip`, or a float array.
        rate: The sample rate in Hz of a bare array.
        progress: Called with the fraction done and the stage's name. It may raise to stop.
        **settings: Those of `stylize`, of which `hear`, `words`, `cleanup`, `tempo`, `start` and `end` count.

    Returns:
        A `NoteList`, in the seconds of the whole clip. docs/notes.md lists its edits.

    Raises:
        RetimbreError: The file or a setting cannot be used.

    Examples:
        Raise the second note by a semitone:

        >>> import retimbre
        >>> score = retimbre.transcribe("lead.wav").moved([1], semitones=1)
        >>> retimbre.stylize("lead.wav", "erhu", score=score).method
        'sampler'
    """
    return _engine("auto", home()).transcribe(_source(audio, rate), settings, progress)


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
    """Learn a style from examples, and save it as a preset. After an interruption, the same call resumes.

    This is optional: `stylize` takes any audio as a style at once.

    Args:
        name: The preset's name, of 1 to 80 printable characters.
        clips: The examples, each an audio file, a folder of them, a `Clip` or an array. Left out, the preset `name` is
            learned from the audio that it holds.
        rate: The sample rate in Hz of every bare array.
        learner: "tve" (or "tve-word") for time-varying inversion, "ti" for plain textual inversion, which does as well
            on Compact, or "cyclebegan" for a voice.
        source: For "cyclebegan" only: recordings of the singer to convert from.
        iterations: The most training steps to take. Left out, the learner and the backbone decide.
        backbone: The diffusion model: "compact", "riffusion" or a folder. Left out, it is Riffusion if that is
            installed and there is an NVIDIA card, and otherwise Compact.
        device: "auto", "cpu", "cuda" or "mps".
        force: Replace a preset of that name. The old one goes to the trash folder.
        on_step: Called with each `Step`, which has `number`, `iterations`, `fraction`, `loss` and `probe_loss`.
            It may raise to stop the run.

    Returns:
        A `Trained`. It has the preset's `name` and `path`; the `learner`, `backbone` and `iterations` that were used;
        the count of `clips` and their length in `seconds`; the probe loss before and after, as `first_loss` and `loss`;
        by what share it came `closer` to a held-out part of the examples than the instant style did, and whether it
        `stays_instant` because that was too little; and `notes`, which are sentences to show to the user.

    Raises:
        RetimbreError: The name is taken or not allowed, an example cannot be used, or the backbone is missing.

    Examples:
        A very short run. Leave `iterations` out for a real one.

        >>> import retimbre
        >>> trained = retimbre.train("my-sound", ["example.wav"], iterations=1)
        >>> retimbre.stylize("lead.wav", trained.name).styles
        [('my-sound', 1.0)]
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


def styles_in(style: Styles, rate: int | None) -> list[Style]:
    """The one style, or those of a blend, with each bare array as a clip at `rate`."""
    return [_style(one, rate) for one in (style if isinstance(style, list) else [style])]


def _style(style: Any, rate: int | None) -> Any:
    if isinstance(style, tuple):
        return _style(style[0], rate), *style[1:]
    return _source(style, rate) if isinstance(style, np.ndarray) else style
