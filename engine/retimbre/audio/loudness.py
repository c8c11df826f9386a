"""Integrated loudness as ITU-R BS.1770 defines it, measured on a stream."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.biquads import Biquads
from retimbre.audio.buffer import Samples

_ABSOLUTE_GATE = 10 ** ((-70 + 0.691) / 10)
_SURROUND = {5: [1, 1, 1, 1.41, 1.41], 7: [1, 1, 1, 1, 1, 1.41, 1.41]}  # the standard's channel weights


def _poles(k: float, q: float) -> NDArray[np.float64]:
    return np.array([1 + k / q + k * k, 2 * (k * k - 1), 1 - k / q + k * k])


def k_weighting(rate: float) -> NDArray[np.float64]:
    """The standard's shelf and high-pass as second-order sections, derived for any rate."""
    k, q, high = np.tan(np.pi * 1681.9745 / rate), 0.70717524, 10 ** (3.99984385 / 20)
    band = high**0.49966677 * k / q
    shelf = np.array([high + band + k * k, 2 * (k * k - high), high - band + k * k, *_poles(k, q)])
    poles = _poles(np.tan(np.pi * 38.135471 / rate), 0.50032704)
    return np.array([shelf / shelf[3], [1, -2, 1, *poles / poles[0]]])


def gate(energies: NDArray[np.float64], step: int, frames: int) -> float:
    """The gated mean power of `frames`, from the energy in each `step` of them, which is a tenth of a second.

    The standard has no answer for a clip under 400 ms or under -70 LUFS. Those are measured without the gate that
    would leave nothing.
    """
    whole = energies[: frames // step]
    if len(whole) < 4 or not whole.any():
        return float(energies.sum() / frames)
    powers = np.convolve(whole / step, np.full(4, 0.25), "valid")
    if powers.max() > _ABSOLUTE_GATE:
        powers = powers[powers > _ABSOLUTE_GATE]
    return float(powers[powers > powers.mean() / 10].mean())


class Meter:
    """Takes a signal block by block, and keeps its K-weighted energy in each tenth of a second. Leave an LFE out."""

    def __init__(self, rate: int, channels: int) -> None:
        self._filter, self._step = Biquads(k_weighting(rate), channels), round(rate / 10)
        self._weights = np.array(_SURROUND.get(channels, np.ones(channels)))
        self._energies: list[float] = [0.0]
        self._frames = 0

    def add(self, block: Samples) -> NDArray[np.float64]:
        """Take (frames, channels), and return the K-weighted power of each frame."""
        weighted = self._filter(block).astype(np.float64)
        powers: NDArray[np.float64] = self._weights @ np.square(weighted, out=weighted)
        first, *others = np.split(powers, range(self._step - self._frames % self._step, len(block) + 1, self._step))
        self._energies[-1] += float(first.sum())
        self._energies += [float(part.sum()) for part in others]
        self._frames += len(block)
        return powers

    def power(self, gain: float = 1) -> float:
        """The loudness after `gain`, as a power: LUFS is `10 * log10(power) - 0.691`."""
        return gate(np.array(self._energies) * gain**2, self._step, self._frames)

    def gain_to(self, wanted: float) -> float:
        """The gain that brings the loudness to the power `wanted`, or 0 for silence."""
        gain = 1.0
        for _ in range(2):  # a gain moves passages across the absolute gate, which moves the loudness
            power = self.power(gain)
            gain *= (wanted / power) ** 0.5 if power else 0
        return gain


def gated_power(blocks: Iterable[Samples], rate: int, channels: int) -> float:
    """The loudness of (frames, channels) blocks, as `Meter.power` gives it."""
    meter = Meter(rate, channels)
    for block in blocks:
        meter.add(block)
    return meter.power()
