"""Finishing the method's spectrogram: the example's tone and clarity, and the clip's level.

Every statistic is taken over the whole clip, so nothing here can jump between windows.
"""

import torch
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import band_centres, band_widths
from retimbre.methods.mel.level import follow_level
from retimbre.methods.mel.profile import (
    TINY,
    Profile,
    contrast_of,
    fine_structure,
    spectral_envelope,
    tone_of,
    zones,
)
from retimbre.methods.mel.spectra import Spectra

_SHARPENING_RANGE = (1.0, 2.0)
_SHARPENING = 0.75  # of the way to the example's contrast, on a scale of ratios
_TONE_RANGE_DB = (-30, 20)  # by which a zone may be moved
_TRIM_RANGE_DB = (-3, 3)  # the same, after a method that has set the tone itself
_BOTTOM_SHARE = 5e-3  # of the clip's power, that lies under its lowest note
_SKIRT_BANDS = 6  # under a partial, that are its own


def shape(
    styled: DiskBuffer,
    content: DiskBuffer,
    profile: Profile,
    *,
    match: float,
    trim: bool,
    clear: float,
    follow: float,
    top_hz: float,
) -> None:
    """Change `styled` in place. `clear` is how far what lies under the clip's lowest note is taken out.

    `trim` is for a method that has set the tone itself, and has smeared no partials. What it left unmatched is mostly
    the noise of the example's room, and a full match would raise the clip's own rumble and hiss to meet that.
    Bands above `top_hz` go, since the clip's rate cannot hold them.
    """
    work = Spectra(styled, content)
    if match and not trim:
        _sharpen(work, profile, match)
    _clear_the_bottom(work, clear)  # first, or the match would count on lows that are about to go
    if match:
        _match_tone(work, profile, match, _TRIM_RANGE_DB if trim else _TONE_RANGE_DB)
    work.change(lambda power, _: power * (band_centres() < top_hz))
    follow_level(work, follow)
    work.finish()


def _sharpen(work: Spectra, profile: Profile, amount: float) -> None:
    """The model smears partials. Deepen the valleys between them toward the example's, but never fill them in."""
    ratio = profile.contrast.clamp(min=0.01) / contrast_of(work.powers()).clamp(min=0.01)
    exponents = zones() @ (ratio ** (_SHARPENING * amount)).clamp(*_SHARPENING_RANGE)

    def sharpened(power: Tensor, _: slice) -> Tensor:
        envelope = spectral_envelope(power)
        partials = (fine_structure(power, envelope) * exponents).exp()
        return partials / spectral_envelope(partials) * (envelope - TINY)

    work.change(sharpened)


def _gains(decibels: Tensor) -> Tensor:
    return torch.pow(10, decibels @ zones().T / 10)


def _correction(tone: Tensor, wanted: Tensor) -> Tensor:
    """The gain in dB for each zone that leaves the total, against which both tones are measured, as it is.

    An example that lies lower than the clip wants less in the zones that hold the clip's notes. But those are the
    total, so cutting them all would only bring up everything else, and a dark example would give a bright result.
    """
    errors, shares = wanted - tone, torch.pow(10, tone / 10)
    return errors - shares * (shares @ errors) / (shares @ shares)


def _match_tone(work: Spectra, profile: Profile, amount: float, range_db: tuple[int, int]) -> None:
    decibels = torch.zeros_like(profile.tone)
    for _ in range(3):  # zones overlap, so a gain on one spills into its neighbours
        gains = _gains(decibels)
        decibels += _correction(tone_of(power * gains for power in work.powers())[0], profile.tone)
        decibels = (decibels - decibels.median()).clamp(*range_db)
    gains = _gains(amount * decibels)
    work.change(lambda power, _: power * gains)


def _clear_the_bottom(work: Spectra, amount: float) -> None:
    """Under the clip's lowest note there is only the model's noise, which a pitched style has no use for."""

    def cleared(power: Tensor, frames: slice) -> Tensor:
        below = (work.clip_power(frames) * band_widths()).cumsum(1)
        # Looking a few bands up keeps the lower skirt of the note itself.
        share = torch.nn.functional.pad(below[:, _SKIRT_BANDS:] / (below[:, -1:] + TINY), (0, _SKIRT_BANDS), value=1)
        return power * (share / _BOTTOM_SHARE).clamp(3e-3, 1) ** (2 * amount)

    work.change(cleared)
