"""Setting CycleBEGAN up with two singers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from retimbre.dsp.mel import HOP, RATE
from retimbre.dsp.octave import octave_down, octave_up
from retimbre.dsp.pitch import pitch_of
from retimbre.errors import RetimbreError
from retimbre.methods.learner import TrainingSetup
from retimbre.methods.mel.examples import example_windows
from retimbre.methods.mel.profile import Profile
from retimbre.methods.resources import Resources
from retimbre.methods.voice import cyclebegan
from retimbre.methods.voice.formants import formants_of
from retimbre.request import TrainRequest
from retimbre.styles.examples import Example, gather
from retimbre.styles.format import Preset
from retimbre.system.progress import Tick

LEAST_SINGING_S = 5
_PAUSE = 1e-3  # of a window's loudest frame


def set_up(preset: Preset, request: TrainRequest, _: Resources, tick: Tick) -> TrainingSetup:
    target, (source, remarks) = preset.examples, gather(request.source)
    wanted, dependency_hash = (Preset("", examples).digest for examples in (target, source))
    if wanted == dependency_hash:
        raise RetimbreError("bad_request", "The source is the same recordings as the target. Give two singers.")
    windows = list(example_windows(target))
    formants, wanted_pitch = _singing_in(windows, target, "target")
    tick(0.5)
    others, pitch = _singing_in(example_windows(source), source, "source")
    octave = max(-1, min(round(math.log2(wanted_pitch / pitch)), 1))
    if octave:
        moved = example_windows(source, octave_up if octave > 0 else lambda audio: octave_down(audio)[0])
        others = _singing_in(moved, source, "source")[0]
    preset = replace(Profile.of(windows).stored_with(preset), settings=preset.settings | {"octave": octave})
    trainer = cyclebegan.CycleBegan(formants, others)
    return TrainingSetup(trainer, preset, cyclebegan.ITERATIONS, dependency_hash, remarks=tuple(remarks))


def _singing_in(windows: Iterable[Tensor], examples: Sequence[Example], whose: str) -> tuple[Tensor, float]:
    """A singer's formants, with the pauses cut out, and median pitch."""
    formants, pitches = [], []
    for mel in windows:
        power, (hertz, sure) = mel.square().sum(1), pitch_of(mel)
        sounding = power > _PAUSE * power.max()
        formants.append(formants_of(mel)[:, sounding])
        pitches.append(hertz[sounding & (sure > 0.5)])
    sung = torch.cat(pitches)
    # Windows overlap, and a short example is repeated, so the frames alone would count for too much.
    seconds = min(len(sung) * HOP / RATE, sum(example.seconds for example in examples))
    if seconds < LEAST_SINGING_S:
        raise RetimbreError(
            "bad_audio",
            f"The {whose} has only {seconds:.1f} s of singing. Give at least {LEAST_SINGING_S} s; a minute is better.",
        )
    return torch.cat(formants, 1), float(sung.median())
