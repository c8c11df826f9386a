"""The raw recordings in a SoundFont 2 file, with none of its filters, envelopes or effects."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from retimbre.demo import RATE, Wave

_ATTENUATION = 48  # the generators' numbers in the specification
_SAMPLE_ID = 53
_DB_PER_ATTENUATION = 0.04  # as E-mu's hardware and FluidSynth play it, which is what fonts are balanced for


@dataclass(frozen=True, eq=False)
class Recording:
    """`samples` is mono, at the level that the font gives it. `loop` is in frames, and `key` is the nominal one."""

    samples: Wave
    rate: int
    key: int
    loop: slice

    def resampled(self, semitones: float = 0, more_s: float = 0) -> Wave:
        """At RATE. With `more_s`, it runs on in its loop for that long."""
        samples, speed = self.samples, 2 ** (semitones / 12)
        if more_s:
            more = np.resize(samples[self.loop], round(more_s * speed * self.rate))
            samples = np.concatenate([samples[: self.loop.stop], more])
        return np.asarray(soxr.resample(samples, self.rate * speed, RATE, "VHQ"))


class SoundFont:
    def __init__(self, path: Path) -> None:
        self._chunks = dict(_chunks_in(np.memmap(path, np.uint8, "r").data))

    def recording(self, name: str) -> Recording:
        """The sample of that name, attenuated as in the first zone that plays it."""
        headers = self._records(b"shdr", "<20s5IBb2H")
        index = [header[0].split(b"\0")[0] for header in headers].index(name.encode())
        _, start, stop, loop_start, loop_stop, rate, key, *_ = headers[index]
        zone = next(zone for zone in self._zones() if zone.get(_SAMPLE_ID) == index)
        gain = 10 ** (-_DB_PER_ATTENUATION * zone.get(_ATTENUATION, 0) / 20)
        pcm = np.frombuffer(self._chunks[b"smpl"], "<i2")[start:stop]
        return Recording(gain * pcm / 32768, rate, key, slice(loop_start - start, loop_stop - start))

    def _records(self, chunk: bytes, layout: str) -> list[tuple[Any, ...]]:
        return list(struct.iter_unpack(layout, self._chunks[chunk]))

    def _zones(self) -> Iterator[dict[int, int]]:
        """The generators of each zone of each instrument."""
        starts, generators = [bag[0] for bag in self._records(b"ibag", "<2H")], self._records(b"igen", "<Hh")
        return (dict(generators[start:stop]) for start, stop in pairwise(starts))


def _chunks_in(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while data:
        name, size = struct.unpack_from("<4sI", data)
        if name in (b"RIFF", b"LIST"):
            yield from _chunks_in(data[12 : 8 + size])
        else:
            yield name, data[8 : 8 + size]
        data = data[8 + size + size % 2 :]
