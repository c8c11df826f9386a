"""The cache of CUDA graphs, with a pretended recorder, and the real one where there is a card."""

import gc
import weakref

import pytest
import torch

from retimbre.methods.diffusion.backbones.graphs import MOST_RECORDINGS, PLAIN_CALLS, CudaGraphCache


class Doubler:
    """A cache of x -> 2x. As graphs in one pool may, each replay spoils the outputs of all the others."""

    def __init__(self):
        self.sizes, self.outputs = [], []
        self.cache = CudaGraphCache(lambda x: 2 * x, self.record)

    def record(self, forward, inputs):
        output = forward(*inputs)
        self.sizes.append(len(output))
        self.outputs.append(weakref.ref(output))

        def replay():
            for other in self.alive():
                other.fill_(-1)
            output.copy_(forward(*inputs))

        return replay, output

    def alive(self):
        return [output for reference in self.outputs if (output := reference()) is not None]

    def use(self, size, times=PLAIN_CALLS + 1):
        return [self.cache(torch.full((size,), value)) for value in range(times)]


def test_only_a_shape_in_steady_use_is_recorded_and_every_output_stays_right():
    doubler = Doubler()
    doubler.use(1, 36)  # a window at `quality paper`
    assert doubler.sizes == []
    runs = [(size, doubler.use(size)) for size in (1, 2, 1)]
    assert doubler.sizes == [1, 2]
    for size, outputs in runs:
        assert [output.tolist() for output in outputs] == [[2 * value] * size for value in range(PLAIN_CALLS + 1)]


def test_the_recording_unused_the_longest_is_freed_and_has_to_earn_its_place_again():
    doubler = Doubler()
    for size in (*range(1, MOST_RECORDINGS + 1), 1, 99):
        doubler.use(size)
    assert [len(output) for output in doubler.alive()] == [1, *range(3, MOST_RECORDINGS + 1), 99]
    doubler.use(2, PLAIN_CALLS)
    assert doubler.sizes.count(2) == 1
    doubler.use(2, 1)
    assert doubler.sizes.count(2) == 2


def test_disabling_frees_everything_for_good():
    doubler = Doubler()
    doubler.use(1)
    assert doubler.cache.disable() and not doubler.alive()
    assert doubler.use(1)[-1].item() == 2 * PLAIN_CALLS
    assert doubler.sizes == [1] and not doubler.cache.disable()


def test_a_failed_recording_falls_back_to_plain_calls():
    attempts, values = [], range(3 * PLAIN_CALLS)

    def record(*_):
        attempts.append(1)
        raise RuntimeError("operation not permitted when stream is capturing")

    double = CudaGraphCache(lambda x: 2 * x, record)
    assert [double(torch.tensor(value)).item() for value in values] == [2 * value for value in values]
    assert len(attempts) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@torch.no_grad()
def test_real_graphs_share_their_memory_and_compute_what_plain_calls_do():
    def forward(x):  # with 256 MB of scratch space
        return x + (torch.ones(2**26, device="cuda") * x.mean()).mean()

    cache, held = CudaGraphCache(forward), []
    for size in (1, 2, 3, 1):
        for x in torch.rand(PLAIN_CALLS + 2, size, device="cuda"):
            assert torch.allclose(cache(x), forward(x))
        gc.collect()
        torch.cuda.empty_cache()
        held.append(torch.cuda.memory_reserved())
    assert cache.disable() and held[-1] - held[0] < 2**28
