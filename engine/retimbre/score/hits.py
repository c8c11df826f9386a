"""From the hit network's probabilities to drum hits."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.onsets import sharpest_attack
from retimbre.dsp.series import local_maxima
from retimbre.dsp.spectrum import TINY, Floats, ear_weights, key_of, noise_floor, parabolic_peak, power_of
from retimbre.score.activations import spectra_at
from retimbre.score.features import HIT_HOP, LONG_WINDOW, RATE, SHORT_WINDOW
from retimbre.score.model import BAND_STEP_S, Hit, Placement, spread_of

STRUCK = 2 / 3  # even odds, since training weighs a hit twice as much as a rest
_REACH_S = 0.015  # around the network's frame, within which the attack is sought
_RANGES_HZ = np.array([(20, 250), (130, 6000), (4000, RATE / 2)])
_BANDS = (slice(0, 2), slice(2, 6), slice(6, 8))  # of BAND_CENTRES_HZ, for each drum
_LONGEST_FRAMES = 80  # of BAND_STEP_S, for which a hit's decay is followed


def _length(bands: Floats, frame: int, drum: int) -> float:
    """How long the drum's bands take to lose 99 % of what they gained, or until they rise again."""
    power = bands[max(frame - 3, 0) : frame + _LONGEST_FRAMES, :, _BANDS[drum]].sum((1, 2))
    top = int(power[:8].argmax())
    gained = power[top:] - (power[0] if frame >= 3 else 0)
    over = (gained <= 0.01 * gained[0]) | (power[top:] > 4 * np.minimum.accumulate(power[top:]))
    return max(int(np.r_[over, True].argmax()), 4) * BAND_STEP_S


def ring_key(power: Floats, drum: int) -> float:
    """Where a drum's strongest resonance lies in a power spectrum at RATE."""
    bin_hz = RATE / 2 / (len(power) - 1)
    low, high = np.ceil(_RANGES_HZ[drum] / bin_hz).astype(int)
    peak = low + int(power[low:high].argmax())
    return float(key_of((peak + parabolic_peak(*power[peak - 1 : peak + 2])[0]) * bin_hz))


def struck_drums(chances: Floats) -> NDArray[np.bool_]:
    """In one hit: the likeliest, and any other that is more likely than not."""
    return np.asarray(chances >= min(chances.max(), STRUCK))


def drums_of_hit(
    rise: NDArray[np.complex64], struck: NDArray[np.bool_], *, alone: bool
) -> Iterator[tuple[int, float, Placement]]:
    """Each drum of one hit, with its level and place, from the (channels, bins) by which the spectrum rose.

    A drum that is not `alone`, or not the only one, counts only its own range.
    """
    hertz, drums = np.linspace(0, RATE / 2, rise.shape[1]), np.flatnonzero(struck)
    owns = (hertz >= _RANGES_HZ[drums, :1]) & (hertz <= _RANGES_HZ[drums, 1:])
    for drum, own in zip(drums.tolist(), owns / np.maximum(owns.sum(0), 1), strict=True):
        parts = rise if alone and len(drums) == 1 else rise * np.sqrt(own)
        covariance = (parts @ parts.conj().T).real.astype(float) + TINY
        pan = np.sqrt(covariance.diagonal() / covariance.trace()).astype(np.float32)
        yield drum, float(np.sqrt(covariance.trace())), Placement(pan[None], spread_of(covariance))


def hits_of(audio: DiskBuffer, activations: Floats, bands: Floats, pitched: Floats) -> Iterator[Hit]:
    """`pitched` is the power of the notes in each frame, whose partials must not count toward a hit's level."""
    hertz = np.fft.rfftfreq(SHORT_WINDOW, 1 / RATE)
    for frame in local_maxima(activations[0], STRUCK, 3).tolist():
        start = sharpest_attack(audio, RATE, frame * BAND_STEP_S, _REACH_S)
        before, after = spectra_at(audio, frame - 3, frame + 2, SHORT_WINDOW, HIT_HOP, step=4).swapaxes(0, 1)
        power = power_of(after).sum(0) + TINY
        rise = np.maximum(power - power_of(before).sum(0), 0) * ear_weights(hertz)
        if pitched[frame : frame + 4].max() > 0.1 * rise.sum():
            floor = noise_floor(power, 25) * ear_weights(hertz)
            rise = np.minimum(rise, np.where(hertz < 130, np.maximum(rise / 2, floor), 4 * floor))
        ring = power_of(spectra_at(audio, frame + 5, frame + 6, LONG_WINDOW, HIT_HOP)).sum((0, 1))
        struck = struck_drums(activations[1:, max(frame - 1, 0) : frame + 2].max(1))
        start = max(frame * BAND_STEP_S if start is None else start, 0)
        for drum, level, placement in drums_of_hit(after * np.sqrt(rise / power), struck, alone=not pitched[frame]):
            yield Hit(start, _length(bands, frame, drum), drum, level, ring_key(ring, drum), placement)
