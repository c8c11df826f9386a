"""Integrated loudness as ITU-R BS.1770 defines it, measured on a stream."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.signal import sosfilt

from retimbre.audio.tape import Samples

_ABSOLUTE_GATE = 10 ** ((-70 + 0.691) / 10)
_SURROUND = {5: [1, 1, 1, 1.41, 1.41], 6: [1, 1, 1, 0, 1.41, 1.41], 8: [1, 1, 1, 0, 1, 1, 1.41, 1.41]}


def _poles(k: float, q: float) -> NDArray[np.float64]:
    return np.array([1 + k / q + k * k, 2 * (k * k - 1), 1 - k / q + k * k])


def k_weighting(rate: float) -> NDArray[np.float64]:
    """The standard's shelf and high-pass as second-order sections, derived for any rate."""
    k, q, high = np.tan(np.pi * 1681.9745 / rate), 0.70717524, 10 ** (3.99984385 / 20)
    band = high**0.49966677 * k / q
    shelf = np.array([high + band + k * k, 2 * (k * k - high), high - band + k * k, *_poles(k, q)])
    poles = _poles(np.tan(np.pi * 38.135471 / rate), 0.50032704)
    return np.array([shelf / shelf[3], [1, -2, 1, *poles / poles[0]]])


def gated_power(blocks: Iterable[Samples], rate: int, channels: int) -> float:
    """Loudness as a power: LUFS is `10 * log10(power) - 0.691`.

    The standard has no answer for a clip under 400 ms or under -70 LUFS. Those are measured without the gate that
    would leave nothing.
    """
    sections, state = k_weighting(rate), np.zeros((2, 2, channels))
    # The trace of weight on the LFE channel gives a clip that has nothing else a level too.
    weights = np.maximum(_SURROUND.get(channels, np.ones(channels)), 1e-6)
    step, pending = round(rate / 10), np.zeros(0)
    tenths: list[float] = []
    for block in blocks:
        weighted, state = sosfilt(sections, block, axis=0, zi=state)
        pending = np.concatenate([pending, np.einsum("fc,fc,c->f", weighted, weighted, weights)])
        whole = len(pending) // step * step
        tenths += pending[:whole].reshape(-1, step).mean(1).tolist()
        pending = pending[whole:]
    if len(tenths) < 4 or not any(tenths):
        return float((sum(tenths) * step + pending.sum()) / (len(tenths) * step + len(pending)))
    powers = np.convolve(tenths, np.full(4, 0.25), "valid")
    if powers.max() > _ABSOLUTE_GATE:
        powers = powers[powers > _ABSOLUTE_GATE]
    return float(powers[powers > powers.mean() / 10].mean())
