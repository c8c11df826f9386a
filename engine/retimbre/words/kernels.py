"""The vocoder's loops over samples. Audio here is (channels, frames)."""

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.spectrum import Floats

AMOUNT, CEILING, NOISE = range(3)
"""The columns of a hop's controls: the amount, the filtered sound's highest peak, and each channel's noise gain."""
_ENGAGED = 0.125  # the amount up to which the filter itself fades in
_FAINT = 1e-15  # What dies away stops here, since smaller numbers are slow.


@compiled
def excite(played: Floats, first: int, pole: float, gain: float, lows: NDArray[np.float64], out: Floats) -> None:
    """From frame `first` on, add the top of the rectified sound, which has harmonics where a dull one has none."""
    for channel in range(len(played)):
        once, twice = lows[channel, 0], lows[channel, 1]
        for n in range(first, played.shape[1]):
            rectified = abs(played[channel, n]) + _FAINT
            once = rectified + pole * (once - rectified)
            high = rectified - once + _FAINT
            twice = high + pole * (twice - high)
            out[channel, n] = played[channel, n] + (gain * (high - twice) if once > 2 * _FAINT else 0)
        lows[channel, 0], lows[channel, 1] = once, twice


@jitable
def _filtered(signal: Floats, before: Floats, after: Floats, share: float) -> float:
    old, new = np.float32(0), np.float32(0)
    for n in range(len(before)):
        old += signal[n] * before[n]
        new += signal[n] * after[n]
    return float(old + share * (new - old))


@compiled
def speak(
    carrier: Floats,
    noise: Floats,
    taps: Floats,
    controls: NDArray[np.float64],
    grid: tuple[int, int, int],
    release: float,
    state: NDArray[np.float64],
    out: Floats,
) -> None:
    """Change `out` from the played sound to the spoken one. Each hop fades from one row of controls to the next.

    `taps` is (rows, 2, length), for the carrier and for the noise. `grid` has the hop, the count of frames so far,
    and where the carrier's first window starts. `state` has the limiter's peak, and then room for one frame.
    """
    (hop, done, first), length, frame = grid, taps.shape[2], state[1:]
    for n in range(out.shape[1]):
        row, into = divmod(done % hop + n, hop)
        before, after, share = controls[row], controls[row + 1], (into + 1) / hop
        if not before[AMOUNT] and not after[AMOUNT]:
            state[0] = 0
            continue
        at = (done + n) % (len(noise) - length)
        hiss, peak = _filtered(noise[at : at + length], taps[row, 1], taps[row + 1, 1], share), state[0] * release
        for channel in range(len(out)):
            frame[channel] = _filtered(carrier[channel, first + n :], taps[row, 0], taps[row + 1, 0], share)
            peak = max(peak, abs(frame[channel]), _FAINT)
        state[0], amount = peak, before[AMOUNT] + share * (after[AMOUNT] - before[AMOUNT])
        ceiling = before[CEILING] + share * (after[CEILING] - before[CEILING])
        gain, wet = min(max(ceiling / peak, 1 - amount), 1), min(amount / _ENGAGED, 1)
        for channel in range(len(out)):
            level = before[NOISE + channel] + share * (after[NOISE + channel] - before[NOISE + channel])
            out[channel, n] += wet * (gain * frame[channel] + level * hiss - out[channel, n])
