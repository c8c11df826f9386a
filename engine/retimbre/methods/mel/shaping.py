"""Finishing the method's spectrogram: the clip's partials and level, and the example's profile.

Every statistic is taken over the whole clip, so nothing here can jump between windows.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.matrices import transport
from retimbre.dsp.mel import band_centres, band_widths
from retimbre.methods.mel.level import follow_level
from retimbre.methods.mel.profile import (
    TINY,
    Profile,
    contrast_of,
    fine_structure,
    spectral_envelope,
    tone_of,
    zone_levels,
    zones,
)
from retimbre.methods.mel.spectra import Spectra
from retimbre.methods.mel.texture import match_texture

_CLIP_PARTIALS_IN_NOISE, _CLIP_PARTIALS_IN_PITCH = 0.65, 0.4
_SHARPENING_RANGE = (1.0, 2.0)
_SHARPENING = 0.75
_MOVEMENT_RANGE = (1 / 3, 3.0)
_TONE_RANGE_DB = (-30, 20)
_BOTTOM_SHARE, _SKIRT_BANDS = 5e-3, 6


def shape(
    styled: DiskBuffer, content: DiskBuffer, profile: Profile, *, match: float, follow: float, top_hz: float
) -> None:
    """Change `styled` in place. Bands above `top_hz` go, since the clip's rate cannot hold them."""
    work = Spectra(styled, content)
    kept = _CLIP_PARTIALS_IN_NOISE + (_CLIP_PARTIALS_IN_PITCH - _CLIP_PARTIALS_IN_NOISE) * profile.pitched

    def with_partials(power: Tensor, frames: slice) -> Tensor:
        clip = work.clip_power(frames)
        return _with_fine_structure(power, lambda own: own.lerp(fine_structure(clip, spectral_envelope(clip)), kept))

    work.change(with_partials)
    if match:
        _sharpen(work, profile, match)
        if profile.texture is None:
            _match_movement(work, profile, match)
        _match_tone(work, profile, match)
        if profile.texture is not None:
            match_texture(work, profile.texture, match)
    _clear_the_bottom(work, profile.pitched)
    work.change(lambda power, _: power * (band_centres() < top_hz))
    follow_level(work, follow)
    work.finish()


def _with_fine_structure(power: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Change the partials, and keep the spectral envelope."""
    envelope = spectral_envelope(power)
    partials = change(fine_structure(power, envelope)).exp()
    return partials / spectral_envelope(partials) * (envelope - TINY)


def _sharpen(work: Spectra, profile: Profile, amount: float) -> None:
    """The model smears partials. Deepen the valleys between them toward the example's, but never fill them in."""
    ratio = profile.contrast.clamp(min=0.01) / contrast_of(work.powers()).clamp(min=0.01)
    exponents = zones() @ (ratio ** (_SHARPENING * amount)).clamp(*_SHARPENING_RANGE)
    work.change(lambda power, _: _with_fine_structure(power, lambda own: own * exponents))


def _gains(decibels: Tensor) -> Tensor:
    return torch.pow(10, decibels @ zones().T / 10)


def _match_movement(work: Spectra, profile: Profile, amount: float) -> None:
    """The tone comes to vary as the example's does. It stands in for the texture, where a preset has none."""
    mean, movement = tone_of(work.powers())
    matrix = transport(movement.double().numpy(), profile.movement.double().numpy(), floor=4)
    values, axes = torch.linalg.eigh(torch.from_numpy(matrix))
    change = (axes * (values.clamp(*_MOVEMENT_RANGE) - 1) @ axes.T).float() * amount
    work.change(lambda power, _: power * _gains(((zone_levels(power)[0] - mean) @ change).clamp(-12, 12)))


def _match_tone(work: Spectra, profile: Profile, amount: float) -> None:
    decibels = torch.zeros_like(profile.tone)
    for _ in range(3):  # zones overlap, so a gain on one spills into its neighbours
        gains = _gains(decibels)
        decibels += profile.tone - tone_of(power * gains for power in work.powers())[0]
        decibels = (decibels - decibels.median()).clamp(*_TONE_RANGE_DB)
    gains = _gains(amount * decibels)
    work.change(lambda power, _: power * gains)


def _clear_the_bottom(work: Spectra, pitched: float) -> None:
    """Under the clip's lowest note there is only the model's noise, which a pitched style has no use for."""

    def cleared(power: Tensor, frames: slice) -> Tensor:
        below = (work.clip_power(frames) * band_widths()).cumsum(1)
        # Looking a few bands up keeps the lower skirt of the note itself.
        share = torch.nn.functional.pad(below[:, _SKIRT_BANDS:] / (below[:, -1:] + TINY), (0, _SKIRT_BANDS), value=1)
        return power * (share / _BOTTOM_SHARE).clamp(3e-3, 1) ** (2 * pitched)

    work.change(cleared)
