"""A method's spectrogram beside the clip's, to be measured and changed a block at a time."""

from collections.abc import Callable, Iterator

import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.mel import FRAMES, band_widths
from retimbre.methods.mel.profile import TINY, density


class Spectra:
    """Both are read as density under the clip's peak, so that no level overflows."""

    def __init__(self, styled: DiskBuffer, content: DiskBuffer) -> None:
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

    def slow(self, series: Tensor, frames: int) -> Tensor:
        """Smooth something that has a row for each frame."""
        mode = "wrap" if self._styled.loop else "nearest"
        return torch.from_numpy(gaussian_filter1d(series.numpy(), frames, axis=0, mode=mode))

    def change(self, function: Callable[[Tensor, slice], Tensor]) -> None:
        for frames in self.blocks:
            self._styled.write(frames.start, function(self.power(frames), frames).numpy())

    def finish(self) -> None:
        self.change(lambda power, _: power.sqrt() * band_widths() * self._peak)
