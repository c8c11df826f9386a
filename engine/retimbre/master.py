"""The last pass: the dry/wet mix, at the clip's image and loudness."""

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, spans
from retimbre.audio.loudness import Meter, gated_power
from retimbre.dsp.matrices import Matrix
from retimbre.dsp.stereo import correction, covariance
from retimbre.errors import not_finite

_EDGE_S = 0.003


def master(wet: DiskBuffer, dry: DiskBuffer, *, rate: int, image: Matrix, mix: float) -> None:
    """Change `wet` in place into the finished region.

    Unless it loops, it starts and ends on the clip's own samples, so it cuts in wherever the clip did without a click.
    """
    wanted = gated_power(dry.blocks(), rate, dry.width)
    edge = 0 if dry.loop else min(_EDGE_S * rate, len(dry) // 4)

    def match() -> None:
        got = covariance(wet.blocks())
        if not np.isfinite(got).all():
            raise not_finite()
        matrix, meter = correction(got, image).T, Meter(rate, dry.width)
        for block in wet.blocks():
            meter.add(block @ matrix.astype(np.float32))
        matrix *= meter.gain_to(wanted)
        for start, stop in spans(len(wet), BLOCK):
            wet.write(start, wet.read(start, stop) @ matrix.astype(np.float32))

    def blend(share: float, edge: float) -> None:
        for start, stop in spans(len(dry), BLOCK):
            places = np.arange(start, stop)[:, None]
            inside = np.minimum(places, len(dry) - 1 - places) / edge if edge else np.ones(1)
            if share < 1 or inside.min() < 1:
                weight = share * np.sin(np.pi / 2 * np.minimum(inside, 1)) ** 2
                wet.write(start, wet.read(start, stop) * weight + dry.read(start, stop) * (1 - weight))

    match()
    if mix < 1:
        blend(mix, 0)
        match()
    blend(1, edge)
