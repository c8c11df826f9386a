"""What inversion learns from: windows of the example, and for a refiner the sampler's drafts of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import soxr
import torch
from torch import Tensor

from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import FRAMES, HOP, RATE
from retimbre.methods.diffusion.drafts import STAND_INS, draft_of, replayed
from retimbre.methods.mel.examples import excerpted, joined, window_places
from retimbre.methods.resources import Resources
from retimbre.progress import Tick, no_progress
from retimbre.styles.format import Preset

HELD_OUT = (0.55, 0.75)
"""The part of each window's worth of the example that is not learned from, and on which the result is judged."""
JUDGED_SHIFTS = (0.0, 0.0, 0.0)
LEARNED_SHIFTS = (*JUDGED_SHIFTS, 1, -1, 2, -2, 3, -3, 4, -4, 0.5)
"""In semitones. At one pitch alone, it would learn the example's own notes."""
_SHORTEST_S = 0.3  # A part of any less would be under a latent's width, so some of its repeats are held out.
_GOLDEN = 0.618  # Steps of this share of a long example spread any number of windows evenly over it.


@dataclass(frozen=True)
class Window:
    """FRAMES of mono at the spectrogram's rate. `held_out` marks the frames that are not to be learned from."""

    truth: Samples
    held_out: Tensor
    draft: Samples | None = None


def windows_of(preset: Preset, semitones: float = 0) -> list[Window]:
    """Between them they cover the example, played faster or slower by so many semitones."""
    audio, speed = joined(excerpted(preset.examples)), 2 ** (semitones / 12)
    period, too_short = min(len(audio), FRAMES * HOP) / speed, len(audio) < _SHORTEST_S * RATE
    audio = soxr.resample(np.pad(audio, (0, HOP)), RATE * speed, RATE)[: max(round(len(audio) / speed), 1)]
    windows = []
    for places in window_places(len(audio)):
        phases = torch.arange(FRAMES) / FRAMES if too_short else torch.from_numpy(places[::HOP] / period % 1)
        windows.append(Window(audio[places], (phases >= HELD_OUT[0]) & (phases < HELD_OUT[1])))
    return [window for window in windows if window.truth.any()]


def pairs_of(preset: Preset, shifts: Sequence[float], resources: Resources, tick: Tick = no_progress) -> list[Window]:
    """A window for each shift, with the draft that the sampler would make if another instrument played its notes.

    The example is then the right answer, so the difference is what the sampler misses of this style.
    """
    by_shift, pairs = {shift: windows_of(preset, shift) for shift in set(shifts)}, []
    for number, shift in enumerate(shifts):
        window = by_shift[shift][int(number * _GOLDEN % 1 * len(by_shift[shift]))]
        clip = replayed(window.truth, STAND_INS[number % len(STAND_INS)], resources)
        pairs.append(replace(window, draft=draft_of(clip if clip.any() else window.truth, preset, resources)))
        tick(len(pairs) / len(shifts))
    return pairs
