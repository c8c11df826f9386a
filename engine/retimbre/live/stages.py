"""The stages of a stream around its listener and its synths. They take and give (frames, channels) of float32."""

import math

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.audio.loudness import k_weighting
from retimbre.dsp.stereo import widening
from retimbre.live import kernels
from retimbre.render.stage import ROUNDING, ceiling_for
from retimbre.settings import USUAL_STRENGTH, Settings

_HIGHEST_CROSSOVER = 0.45  # of the rate
_BOTH_SOUND = 1e-3  # of the other's power, that the input and the synth must each have for the leveller to compare them
_BOTH_SUSTAIN = 0.25  # the same, where notes have another envelope than the input's


def _state(kind: np.dtype[np.void], **values: float) -> kernels.Record:
    state = np.zeros(1, kind)
    for name, value in values.items():
        state[name] = value
    return state


class Delay:
    def __init__(self, frames: int, channels: int) -> None:
        self._held = np.zeros((frames, channels), np.float32)

    def process(self, block: Samples) -> Samples:
        joined = np.concatenate([self._held, block])
        self._held = joined[len(block) :]
        return joined[: len(block)]


class Input:
    """It fades out around NaN and absurd levels, so that no later stage meets them, and it has the gate."""

    def __init__(self, rate: int, channels: int) -> None:
        self._state, self._last = _state(kernels.INPUT, rate=rate, sound=1), np.zeros(channels)

    def set_gate(self, decibels: float | None) -> None:
        self._state["threshold"] = 0 if decibels is None else 10 ** (decibels / 20)

    def process(self, block: Samples) -> tuple[Samples, Samples]:
        """The block before the gate, and after it."""
        dry, gated = np.empty_like(block), np.empty_like(block)
        kernels.condition(self._state, self._last, block, dry, gated)
        return dry, gated


class Leveller:
    """It keeps what is played as loud as what was heard, by BS.1770's weighting, and too slowly to flatten a phrase."""

    def __init__(self, rate: int, channels: int) -> None:
        self._state = _state(kernels.LEVEL, rate=rate, gain=1, heard=1, heard_to=1, allowed=1, both_sound=_BOTH_SOUND)
        self._sections = k_weighting(rate)
        self._memory = np.zeros((2, channels, len(self._sections), 2))

    def forget(self) -> None:
        """The style has changed, so what it has measured no longer holds."""
        self._state["dry_sum"] = self._state["wet_sum"] = 0

    def change(self, settings: Settings) -> None:
        """It leaves a wider sound its level in mono, and does not make up for a given attack or release."""
        is_shaped = settings.attack is not None or settings.release is not None
        self._state["allowed"] = math.sqrt(widening(settings.width)) if self._memory.shape[1] == 2 else 1
        self._state["both_sound"] = _BOTH_SUSTAIN if is_shaped else _BOTH_SOUND

    def fade(self, *, audible: bool) -> None:
        self._state["heard_to"] = audible

    def process(self, dry: Samples, wet: Samples) -> None:
        """It changes `wet`."""
        kernels.level(self._state, self._sections, self._memory, dry, wet)


class Master:
    """`strength` under its default, `mix`, `keep_below` and `ceiling`."""

    latency = kernels.LOOK_AHEAD

    def __init__(self, settings: Settings, rate: int, channels: int) -> None:
        self._rate, self._state = rate, _state(kernels.MASTER, rate=rate, gain=1, target=1)
        self._memory, self._ahead = np.zeros((channels, 4, 2)), np.zeros((self.latency, channels))
        self.change(settings)
        for name in ("dry", "wet", "cutoff", "ceiling"):
            self._state[name] = self._state[f"{name}_to"]
        self._state["split"] = self._state["cutoff"] > kernels.LOWEST_CUTOFF

    def change(self, settings: Settings) -> None:
        state, angle = self._state, math.pi / 2 * (1 - min(settings.strength / USUAL_STRENGTH, 1))
        dry, wet = 1 - settings.mix + settings.mix * math.sin(angle), settings.mix * math.cos(angle)
        if not settings.strength:
            dry, wet = 1, 0
        state["dry_to"], state["wet_to"] = dry / math.hypot(dry, wet), wet / math.hypot(dry, wet)
        state["ceiling_to"] = ceiling_for(settings) * (1 - ROUNDING)
        cutoff = math.tan(math.pi * min(settings.keep_below / self._rate, _HIGHEST_CROSSOVER)) if wet else 0
        state["cutoff_to"] = max(cutoff, kernels.LOWEST_CUTOFF)
        if not state["split"]:
            self._memory[:] = 0

    def process(self, dry: Samples, wet: Samples) -> None:
        """It changes `wet`."""
        kernels.master(self._state, self._memory, self._ahead, dry, wet)
