"""CUDA graphs: a network's hundreds of kernel launches, recorded once and then replayed as one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Forward = Callable[..., Tensor]
Recording = tuple[Callable[[], None], Tensor]
"""What replays the work, and the tensor that it writes to."""
_MOST_SHAPES = 8


def record_on_cuda(forward: Forward, inputs: Sequence[Tensor]) -> Recording:
    stream = torch.cuda.Stream(inputs[0].device)
    stream.wait_stream(torch.cuda.current_stream(inputs[0].device))
    with torch.cuda.stream(stream):
        forward(*inputs)  # libraries set themselves up on a first call, which a recording does not allow
    stream.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        output = forward(*inputs)
    return graph.replay, output


class CudaGraphCache:
    """Calls `forward`, without gradients, through a recording for each shape of input.

    A shape is recorded the second time it comes, so a first render never waits. If recording fails, as it does when
    a card has no memory to spare, every recording is dropped and `forward` is called plainly from then on.
    """

    def __init__(
        self, forward: Forward, record: Callable[[Forward, Sequence[Tensor]], Recording] = record_on_cuda
    ) -> None:
        self._forward, self._record, self._enabled = forward, record, True
        self._seen: set[object] = set()
        self._recordings: dict[object, tuple[list[Tensor], Recording]] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        key = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        if self._enabled and key in self._seen and key not in self._recordings and len(self._recordings) < _MOST_SHAPES:
            slots = [tensor.clone() for tensor in inputs]
            try:
                self._recordings[key] = slots, self._record(self._forward, slots)
            except RuntimeError:
                self.disable()
        self._seen.add(key)
        if key not in self._recordings:
            return self._forward(*inputs)
        slots, (replay, output) = self._recordings[key]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        replay()
        return output.clone()

    def disable(self) -> bool:
        """Drop the recordings, and the memory that they hold. False if there were none."""
        held, self._enabled, self._recordings = bool(self._recordings), False, {}
        return held
