"""CUDA graphs: a network's hundreds of kernel launches, recorded once and then replayed as one."""

from collections.abc import Callable, Sequence

import torch
from cachetools import LRUCache
from torch import Tensor

Forward = Callable[..., Tensor]
Recording = tuple[Callable[[], None], Tensor]
"""What replays the work, and the tensor that it writes to."""
Recorder = Callable[[Forward, Sequence[Tensor]], Recording]

PLAIN_CALLS = 40
"""How often a shape runs before it is recorded. Recording stalls the card for several calls' time, which pays only
for a shape in steady use. The 36 calls of a window at `quality paper` stay under it."""
MOST_RECORDINGS = 8
_MOST_COUNTS = 64


class CudaRecorder:
    """Records all its graphs into one memory pool, so that together they hold little more than the largest does.

    One graph's scratch space may then be another's output, so an output must be copied before the next replay.
    The pool ends with its last graph, and the recorder cannot be used after that.
    """

    def __init__(self) -> None:
        self._shared: tuple[torch.cuda.Stream, torch.cuda._POOL_HANDLE] | None = None

    def __call__(self, forward: Forward, inputs: Sequence[Tensor]) -> Recording:
        with torch.cuda.device(inputs[0].device):
            # torch reuses a pool's memory only on the stream that first had it.
            stream, pool = self._shared = self._shared or (torch.cuda.Stream(), torch.cuda.graph_pool_handle())
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                forward(*inputs)  # libraries set themselves up for a new stream, which a recording does not allow
            stream.synchronize()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                output = forward(*inputs)
        return graph.replay, output


class CudaGraphCache:
    """Calls `forward`, without gradients, through a recording for each shape of input that is in steady use.

    The recording that has gone unused the longest gives way to a new one. If recording fails, as it does when a card
    has no memory to spare, every recording is dropped and `forward` is called plainly from then on.
    """

    def __init__(self, forward: Forward, record: Recorder | None = None) -> None:
        self._forward, self._record, self._enabled = forward, record or CudaRecorder(), True
        self._calls: LRUCache[object, int] = LRUCache(_MOST_COUNTS)
        self._recordings: LRUCache[object, tuple[list[Tensor], Recording]] = LRUCache(MOST_RECORDINGS)

    def __call__(self, *inputs: Tensor) -> Tensor:
        key = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        if self._enabled and key not in self._recordings:
            self._calls[key] = self._calls.get(key, 0) + 1
            if self._calls[key] > PLAIN_CALLS:
                self._add_recording(key, inputs)
        if key not in self._recordings:
            return self._forward(*inputs)
        slots, (replay, output) = self._recordings[key]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        replay()
        return output.clone()

    def disable(self) -> bool:
        """Drop the recordings, and the memory that they hold. False if there were none."""
        held, self._enabled = bool(self._recordings), False
        self._recordings.clear()
        return held

    def _add_recording(self, key: object, inputs: Sequence[Tensor]) -> None:
        del self._calls[key]  # once evicted, a shape has to earn its place again
        try:
            slots = [tensor.clone() for tensor in inputs]
            self._recordings[key] = slots, self._record(self._forward, slots)
        except RuntimeError:
            self.disable()
