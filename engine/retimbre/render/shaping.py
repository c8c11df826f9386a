"""Finishing the method's spectrogram: the clip's partials and level, and the example's profile.

Every statistic is taken over the whole clip, so nothing here can jump between windows.
"""

import functools
from collections.abc import Callable, Iterator

import torch
from scipy.ndimage import gaussian_filter1d
from scipy.signal import sosfreqz
from torch import Tensor

from retimbre.audio.loudness import k_weighting
from retimbre.audio.tape import Tape, spans
from retimbre.render import texture
from retimbre.render.matrices import transport
from retimbre.render.profile import (
    TINY,
    Profile,
    colour,
    contrast_of,
    density,
    levels_of,
    outline,
    relief,
    tone_of,
    zones,
)
from retimbre.spectrogram import BANDS, FRAMES, RATE, band_centres, band_widths

_CLIP_RELIEF_IN_NOISE, _CLIP_RELIEF_IN_PITCH = 0.65, 0.4
_SHARPENING_RANGE = (1.0, 2.0)
_SHARPENING = 0.75
_MOVEMENT_RANGE = (1 / 3, 3.0)
_TONE_RANGE_DB = (-30, 20)
_BOTTOM_SHARE, _SKIRT_BANDS = 5e-3, 6
_CUE_FRAMES, _MOST_FITTED_BLOCKS = 5, 12
_ATTACK_FRAMES = 8
_ATTACK_FLOOR = 3e-5
_ATTACK_RANGE_DB = 12
_STEADY_DB, _HELD_FRAMES = 0.5, 20


def shape(styled: Tape, content: Tape, profile: Profile, *, match: float, follow: float, top_hz: float) -> None:
    """Change `styled` in place. Bands above `top_hz` go, since the clip's rate cannot hold them."""
    work = _Spectrogram(styled, content)
    kept = _CLIP_RELIEF_IN_NOISE + (_CLIP_RELIEF_IN_PITCH - _CLIP_RELIEF_IN_NOISE) * profile.pitched

    def with_partials(power: Tensor, frames: slice) -> Tensor:
        clip = work.clip_power(frames)
        return _with_relief(power, lambda own: own.lerp(relief(clip, outline(clip)), kept))

    work.change(with_partials)
    if match:
        _sharpen(work, profile, match)
        if profile.texture is None:
            _match_movement(work, profile, match)
        _match_tone(work, profile, match)
        if profile.texture is not None:
            _match_texture(work, profile.texture, match)
    _clear_the_bottom(work, profile.pitched)
    work.change(lambda power, _: power * (band_centres() < top_hz))
    _follow_level(work, follow)
    work.finish()


class _Spectrogram:
    """The stylized tape beside the clip's, both as density under the clip's peak, so that no level overflows."""

    def __init__(self, styled: Tape, content: Tape) -> None:
        self._styled, self._content = styled, content
        self.blocks = [slice(*span) for span in spans(len(styled), FRAMES)]
        self._peak = max(*(float(block.max()) for block in content.blocks(FRAMES)), TINY)
        self.change(lambda mel, _: density(mel / self._peak))

    def power(self, frames: slice) -> Tensor:
        return torch.from_numpy(self._styled.read(frames.start, frames.stop))

    def clip_power(self, frames: slice) -> Tensor:
        return density(torch.from_numpy(self._content.read(frames.start, frames.stop)) / self._peak)

    def powers(self) -> Iterator[Tensor]:
        return map(self.power, self.blocks)

    def clip_powers(self) -> Iterator[Tensor]:
        return map(self.clip_power, self.blocks)

    def slow(self, series: Tensor, frames: int = _ATTACK_FRAMES) -> Tensor:
        """Smooth something that has a row for each frame."""
        mode = "wrap" if self._styled.loop else "nearest"
        return torch.from_numpy(gaussian_filter1d(series.numpy(), frames, axis=0, mode=mode))

    def change(self, function: Callable[[Tensor, slice], Tensor]) -> None:
        for frames in self.blocks:
            self._styled.write(frames.start, function(self.power(frames), frames).numpy())

    def finish(self) -> None:
        self.change(lambda power, _: power.sqrt() * band_widths() * self._peak)


def _with_relief(power: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Change the partials, and keep the outline."""
    outlined = outline(power)
    partials = change(relief(power, outlined)).exp()
    return partials / outline(partials) * (outlined - TINY)


def _sharpen(work: _Spectrogram, profile: Profile, amount: float) -> None:
    """The model smears partials. Deepen the valleys between them toward the example's, but never fill them in."""
    ratio = profile.contrast.clamp(min=0.01) / contrast_of(work.powers()).clamp(min=0.01)
    exponents = zones() @ (ratio ** (_SHARPENING * amount)).clamp(*_SHARPENING_RANGE)
    work.change(lambda power, _: _with_relief(power, lambda own: own * exponents))


def _gains(decibels: Tensor) -> Tensor:
    return torch.pow(10, decibels @ zones().T / 10)


def _match_movement(work: _Spectrogram, profile: Profile, amount: float) -> None:
    """The tone comes to vary as the example's does. It stands in for the texture, where a preset has none."""
    mean, movement = tone_of(work.powers())
    values, axes = torch.linalg.eigh(transport(movement.double(), profile.movement.double(), floor=4))
    change = (axes * (values.clamp(*_MOVEMENT_RANGE) - 1) @ axes.T).float() * amount
    work.change(lambda power, _: power * _gains(((colour(power)[0] - mean) @ change).clamp(-12, 12)))


def _match_tone(work: _Spectrogram, profile: Profile, amount: float) -> None:
    decibels = torch.zeros_like(profile.tone)
    for _ in range(3):  # zones overlap, so a gain on one spills into its neighbours
        gains = _gains(decibels)
        decibels += profile.tone - tone_of(power * gains for power in work.powers())[0]
        decibels = (decibels - decibels.median()).clamp(*_TONE_RANGE_DB)
    gains = _gains(amount * decibels)
    work.change(lambda power, _: power * gains)


def _match_texture(work: _Spectrogram, wanted: Tensor, amount: float) -> None:
    levels, say = levels_of(torch.cat([power @ (zones() / zones().sum(0)) for power in work.clip_powers()]))
    if not say.any():
        return
    cues = texture.cues_from(work.slow(levels, _CUE_FRAMES), say)
    blocks = [frames for frames in work.blocks if say[frames].max() > say.max() / 2]
    chosen = blocks[:: -(-len(blocks) // _MOST_FITTED_BLOCKS)]
    seen = torch.cat([texture.evidence(work.power(frames), work.clip_power(frames)) for frames in chosen], 1)
    their_cues, their_say = (torch.cat([series[frames] for frames in chosen]) for series in (cues, say))
    rule = texture.fit_rule(seen, their_cues, their_say, wanted)
    work.change(lambda power, frames: power * texture.gains_by(rule, cues[frames], amount))


def _clear_the_bottom(work: _Spectrogram, pitched: float) -> None:
    """Under the clip's lowest note there is only the model's noise, which a pitched style has no use for."""

    def cleared(power: Tensor, frames: slice) -> Tensor:
        below = (work.clip_power(frames) * band_widths()).cumsum(1)
        # Looking a few bands up keeps the lower skirt of the note itself.
        share = torch.nn.functional.pad(below[:, _SKIRT_BANDS:] / (below[:, -1:] + TINY), (0, _SKIRT_BANDS), value=1)
        return power * (share / _BOTTOM_SHARE).clamp(3e-3, 1) ** (2 * pitched)

    work.change(cleared)


@functools.cache
def _loudness_weights() -> Tensor:
    """What turns a band's density into its share of a frame's K-weighted power."""
    _, response = sosfreqz(k_weighting(RATE), band_centres().numpy(), fs=RATE)
    return torch.from_numpy(abs(response) ** 2) * band_widths()


def _follow_level(work: _Spectrogram, follow: float) -> None:
    """Attacks are followed by the mean level in dB, in which a soft band counts too, and phrases by loudness."""
    slow = work.slow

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
    gains *= wanted.sum() / ((gains * got).sum() + TINY)
    work.change(lambda power, frames: (power * gains[frames, None]).float())
