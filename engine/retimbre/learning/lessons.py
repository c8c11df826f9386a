"""Setting a learner up with its examples."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from retimbre.backbones.base import Backbone
from retimbre.backbones.catalog import ITERATIONS
from retimbre.errors import RetimbreError
from retimbre.learning import cyclebegan
from retimbre.learning.inversion import Inversion
from retimbre.learning.run import Lesson
from retimbre.learning.windows import example_windows, study
from retimbre.methods.formants import formants_of
from retimbre.presets.examples import Example
from retimbre.presets.format import Preset
from retimbre.render.octave import octave_down, octave_up
from retimbre.render.pitch import pitch_of
from retimbre.render.profile import Profile
from retimbre.spectrogram import HOP, RATE

LEAST_SINGING_S = 5
_PAUSE = 1e-3  # of a window's loudest frame


def word_lesson(learner: str, examples: Sequence[Example], backbone: Backbone) -> Lesson:
    latents, profile = study(examples, backbone)
    if not latents.isfinite().all() and backbone.use_full_precision():
        latents, profile = study(examples, backbone)
    inversion = Inversion(backbone, latents, learner)
    return Lesson(learner, inversion, profile, ITERATIONS[backbone.name], backbone.fingerprint, backbone.name)


def voice_lesson(target: Sequence[Example], source: Sequence[Example]) -> Lesson:
    wanted, footing = (Preset("", tuple(examples)).digest for examples in (target, source))
    if wanted == footing:
        raise RetimbreError("bad_request", "The source is the same recordings as the target. Give two singers.")
    windows = list(example_windows(target))
    formants, wanted_pitch = _singing_in(windows, target, "target")
    others, pitch = _singing_in(example_windows(source), source, "source")
    octave = max(-1, min(round(math.log2(wanted_pitch / pitch)), 1))
    if octave:
        moved = example_windows(source, octave_up if octave > 0 else lambda audio: octave_down(audio)[0])
        others = _singing_in(moved, source, "source")[0]
    learner = cyclebegan.CycleBegan(formants, others)
    return Lesson(
        "cyclebegan", learner, Profile.of(windows), cyclebegan.ITERATIONS, footing, settings={"octave": octave}
    )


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
