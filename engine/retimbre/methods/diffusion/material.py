"""What inversion learns from: windows of the example, and for a refiner the sampler's drafts of them and of music."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import soxr
import torch
from torch import Tensor

from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import FRAMES, HOP, RATE
from retimbre.methods.diffusion.drafts import draft_of, replayed
from retimbre.methods.diffusion.studies import STAND_INS, study
from retimbre.methods.mel.examples import excerpted, joined, window_positions
from retimbre.methods.resources import Resources
from retimbre.settings import Settings
from retimbre.styles.format import Preset
from retimbre.system.progress import Tick, no_progress

HELD_OUT = (0.55, 0.75)
"""The part of each window's worth of the example that is not learned from, and on which the result is judged."""
JUDGED_SHIFTS = (0.0, 0.0, 0.0)
LEARNED_SHIFTS = (*JUDGED_SHIFTS, 1, -1, 2, -2, 3, -3, 4, -4, 0.5)
"""In semitones. At one pitch alone, it would learn the example's own notes."""
LEARNED_STUDIES, JUDGED_STUDIES = range(8), range(8, 11)
_SHORTEST_S = 0.3  # A part of any less would be under a latent's width, so some of its repeats are held out.
_GOLDEN = 0.618  # Steps of this share of a long example spread any number of windows evenly over it.


@dataclass(frozen=True)
class Window:
    """FRAMES of mono at the spectrogram's rate. `held_out` marks the frames that are not to be learned from."""

    truth: Samples
    held_out: Tensor
    draft: Samples | None = None


def repeated(mel: Tensor, chosen: Tensor) -> Tensor:
    """A window that is filled with the chosen frames."""
    return mel[chosen][torch.arange(FRAMES) % chosen.sum()]


def windows_of(preset: Preset) -> list[Window]:
    """Between them they cover the example."""
    audio, starts = _joined(preset)
    return [_window(audio, start, 0) for start in starts]


def pairs_of(preset: Preset, shifts: Sequence[float], resources: Resources, tick: Tick = no_progress) -> list[Window]:
    """A window for each shift, with the draft that the sampler would make if another instrument played its notes.

    The example is then the right answer, so the difference is what the sampler misses of this style.
    """
    (audio, starts), pairs = _joined(preset), list[Window]()
    for number, shift in enumerate(shifts):
        window = _window(audio, starts[int(number * _GOLDEN % 1 * len(starts))], shift)
        clip = replayed(window.truth, STAND_INS[number % len(STAND_INS)], resources)
        pairs.append(replace(window, draft=draft_of(clip if clip.any() else window.truth, preset, resources)))
        tick(len(pairs) / len(shifts))
    return pairs


def studies_of(preset: Preset, numbers: Sequence[int], resources: Resources, tick: Tick = no_progress) -> list[Samples]:
    """The sampler's drafts of made-up music. They have no right answer, but should sound like the example."""
    drafts = []
    for number in numbers:
        clip = resources.cache.get(("study", number), partial(study, number))
        drafts.append(draft_of(clip, preset, resources, Settings()))
        tick(len(drafts) / len(numbers))
    return drafts


def _joined(preset: Preset) -> tuple[Samples, list[int]]:
    """The examples end to end, and where each window that has any sound starts."""
    audio = joined(excerpted(preset.examples))
    return audio, [int(window[0]) for window in window_positions(len(audio)) if audio[window].any()]


def _window(audio: Samples, start: int, semitones: float) -> Window:
    """Played faster or slower by so many semitones. At its end, the audio starts again."""
    speed, frames = 2 ** (semitones / 12), np.arange(FRAMES)
    read_positions = (start + np.arange(round((FRAMES + 1) * HOP * speed))) % len(audio)
    phases = read_positions[(frames * HOP * speed).astype(int)] / min(len(audio), FRAMES * HOP) % 1
    phases = frames / FRAMES if len(audio) < _SHORTEST_S * RATE else phases
    held_out = torch.from_numpy((phases >= HELD_OUT[0]) & (phases < HELD_OUT[1]))
    return Window(soxr.resample(audio[read_positions], RATE * speed, RATE)[: FRAMES * HOP], held_out)
