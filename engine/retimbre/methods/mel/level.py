"""Making the result's level follow the clip's."""

import functools
from collections.abc import Callable, Iterator

import torch
from scipy.signal import sosfreqz
from torch import Tensor

from retimbre.audio.loudness import k_weighting
from retimbre.dsp.mel import BANDS, FRAMES, RATE, band_centres, band_widths
from retimbre.methods.mel.profile import TINY, zones
from retimbre.methods.mel.spectra import Spectra

_ATTACK_FRAMES = 8  # 80 ms, as a standard deviation. A faster change of level is an attack.
_ATTACK_FLOOR = 3e-5  # of the loudness, so that an empty zone does not swing the mean level
_ATTACK_RANGE_DB = 12  # by which an attack is moved, at the most
_STEADY_DB = 0.5  # RMS, within which the clip holds a note
_HELD_FRAMES = 20  # 0.2 s, as a standard deviation, over which that is judged for a phrase
_THRESHOLD = 0.01  # of the mean power. Under it, nothing is compressed.


@functools.cache
def _loudness_weights() -> Tensor:
    """What turns a band's density into its share of a frame's K-weighted power."""
    _, response = sosfreqz(k_weighting(RATE), band_centres().numpy(), fs=RATE)
    return torch.from_numpy(abs(response) ** 2) * band_widths()


def follow_level(work: Spectra, follow: float) -> None:
    """Attacks are followed by the mean level in dB, in which a soft band counts too, and phrases by loudness.

    Most methods keep the clip's level by themselves. So under a `follow` of 0.5 phrases are compressed, up to 2:1.
    """

    def slow(series: Tensor, frames: int = _ATTACK_FRAMES) -> Tensor:
        return work.slow(series, frames)

    def measure(powers: Callable[[], Iterator[Tensor]]) -> tuple[Tensor, Tensor]:
        loudness = torch.cat([power.double() @ _loudness_weights() for power in powers()])
        floors = (slow(loudness) * _ATTACK_FLOOR * 10 / _loudness_weights().sum() + TINY).float().split(FRAMES)
        zoned = (power @ zones() * (len(zones().T) / BANDS) for power in powers())
        level = torch.cat([10 * (z + floor[:, None]).log10().mean(1) for z, floor in zip(zoned, floors, strict=True)])
        return loudness, level - slow(level)

    (got, got_attacks), (wanted, attacks) = measure(work.powers), measure(work.clip_powers)
    # Where the clip holds a note, there is no attack to follow, and it is the model's flutter in loudness that goes.
    flutter = 10 * ((wanted + TINY) / (got + TINY)).log10()
    steady = torch.exp(-slow(attacks.square()) / _STEADY_DB**2).double()
    decibels = (attacks - got_attacks).double().lerp(flutter - slow(flutter), steady)
    gains = 10 ** (min(1, 2 * follow) * decibels.clamp(-_ATTACK_RANGE_DB, _ATTACK_RANGE_DB) / 10)
    gains *= wanted.sum() / ((gains * got).sum() + TINY)
    # A note that is held for long stays level, even under a style that would let it die away.
    phrase = 10 * (slow(wanted) + TINY).log10()
    held = torch.exp(-slow((phrase - slow(phrase, _HELD_FRAMES)).square(), _HELD_FRAMES) / _STEADY_DB**2)
    closeness = follow + (min(1, 2 * follow) - follow) * held
    # The floor keeps a passage that the model left empty from being raised into noise.
    gains *= (slow(wanted) / (slow(gains * got) + 1e-4 * slow(wanted) + TINY)) ** closeness
    gains *= (slow(wanted) / (wanted.mean() + TINY) + _THRESHOLD) ** min(0, follow - 0.5)
    gains *= wanted.sum() / ((gains * got).sum() + TINY)
    work.change(lambda power, frames: (power * gains[frames, None]).float())
