"""From magnitudes back to sound: fast Griffin-Lim (Perraudin, Balazs and Søndergaard, 2013) that runs on across blocks.

The clip lends its phase as the starting point, and its partials as the shape inside each mel band. Both keep notes
steady and attacks in place, and few iterations are needed.
"""

import functools

import torch
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.banded import Banded
from retimbre.dsp.framing import LEAD, fade_in, samples_for_frames
from retimbre.dsp.mel import BIN_HZ, HOP, RATE, TOP_HZ, WINDOW, band_widths, mel_bank
from retimbre.system.progress import Tick

ITERATIONS = {"draft": 4, "standard": 16, "paper": 32}
_MOMENTUM = 0.99  # as in the paper
_BLOCK = 512  # hops that are found at once
_MARGIN = 24  # hops on each side of those
_RAMP = 10  # hops over which a block sets out from the last one's samples
_SEAM = 32  # hops on each side of a loop's join that are found again
_BINS = TOP_HZ * WINDOW // RATE + 1


@functools.cache
def _banks(device: torch.device) -> tuple[Banded, Banded]:
    """From an unpadded transform's bins to mel bands, by way of the format's finer bins; and an average back."""
    positions = torch.arange(len(mel_bank())) * BIN_HZ * WINDOW / RATE
    interpolation: Tensor = (1 - (positions - torch.arange(_BINS)[:, None]).abs()).clamp(min=0)
    bank = interpolation @ mel_bank()
    return Banded(bank, device), Banded(bank.T / bank.sum(1).clamp(min=1e-6), device)


def _transform(audio: Tensor) -> Tensor:
    window = torch.hann_window(WINDOW, device=audio.device)
    spectrum: Tensor = torch.fft.rfft(audio.unfold(-1, WINDOW, HOP) * window)
    return spectrum[..., :_BINS]


def _overlap_add(frames: Tensor) -> Tensor:
    hops = frames.view(len(frames), -1, HOP)
    total = hops.new_zeros(len(frames) + LEAD, HOP)
    for offset in range(LEAD + 1):
        total[offset : offset + len(frames)] += hops[:, offset]
    return total.flatten()


def _with_magnitude(spectrum: Tensor, magnitude: Tensor) -> Tensor:
    return spectrum * (magnitude * (spectrum.real.square() + spectrum.imag.square() + 1e-30).rsqrt())


def _magnitudes(mel: Tensor, prior: Tensor) -> Tensor:
    """Bend `prior`, a (frames, bins) spectrum, until its mel bands read `mel`."""
    bank, spread = _banks(mel.device)
    magnitude = prior + 0.1 * (prior @ bank / band_widths().to(mel.device)) @ spread + 1e-9
    for _ in range(3):
        magnitude = magnitude * ((mel / (magnitude @ bank + 1e-20)) @ spread)
    return magnitude


def _solve(mel: Tensor, clip: Tensor, known: Tensor, trust: Tensor, iterations: int) -> Tensor:
    """Audio with the magnitudes `mel`, held to the samples `known` as far as `trust` (0 to 1 for each) says."""
    scale = mel.max().clamp(min=1e-30)
    spectra = _transform(clip / clip.abs().max().clamp(min=1e-30))
    magnitude = _magnitudes(mel / scale, (spectra.real.square() + spectra.imag.square()).sum(0).sqrt())
    window = torch.hann_window(WINDOW, device=mel.device)
    free = (1 - trust) / _overlap_add(window.square().expand(len(mel), -1)).clamp(min=0.1)
    held = known * trust / scale

    def audio_of(spectrum: Tensor) -> Tensor:
        frames = torch.fft.irfft(_with_magnitude(spectrum, magnitude), WINDOW)
        return held.addcmul(_overlap_add(frames.mul_(window)), free)

    # A trace of noise gives a phase to bins in which the clip has nothing at all.
    noise = torch.randn(magnitude.shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    audio, previous = audio_of(spectra.sum(0) + 1e-4 * noise.to(mel.device)), torch.zeros((), device=mel.device)
    for _ in range(iterations):
        rebuilt = _transform(audio)
        audio, previous = audio_of(rebuilt.sub(previous, alpha=_MOMENTUM / (1 + _MOMENTUM))), rebuilt
    return audio * scale


def recover(
    styled: DiskBuffer,
    clip: DiskBuffer,
    out: DiskBuffer,
    *,
    polarity: Tensor,
    iterations: int,
    device: torch.device,
    tick: Tick,
) -> None:
    """Fill `out` with mono audio as long as `clip`. `polarity` is the sign that lets each channel add to the others."""
    hops = len(clip) // HOP

    def find(start: int, stop: int, trust: Tensor) -> Tensor:
        """Hops `start` up to `stop`. `trust` covers those; the margins take its value at either end."""
        first, last = start - _MARGIN, stop + LEAD + _MARGIN
        edge = (_MARGIN + LEAD) * HOP
        trust = torch.cat([trust[:1].expand(edge), trust, trust[-1:].expand(edge)]).to(device)
        mel = torch.from_numpy(styled.read(first, last)).to(device)
        guide = samples_for_frames(clip, first, last, device) * polarity.to(device)[:, None]
        return _solve(mel, guide, samples_for_frames(out, first, last, device)[0], trust, iterations)[
            edge:-edge, None
        ].cpu()

    for start, stop in spans(hops, _BLOCK, tick):
        # Each block runs on a little way into the next, which sets out from those samples.
        stop = min(stop + _RAMP, hops)
        trust = torch.zeros((stop - start) * HOP)
        if start:
            ramp = min(_RAMP * HOP, len(trust))
            trust[:ramp] = 1 - fade_in(ramp)
        out.write(start * HOP, find(start, stop, trust).numpy())
    if clip.loop:
        half = min(_SEAM, hops // 2)
        ramp = min(_RAMP, half // 2) * HOP
        trust = torch.cat([1 - fade_in(ramp), torch.zeros(2 * (half * HOP - ramp)), fade_in(ramp)])
        before, after = find(-half, half, trust).chunk(2)
        out.write((hops - half) * HOP, before.numpy())
        out.write(0, after.numpy())
