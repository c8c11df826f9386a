"""The last pass: the dry/wet mix, at the clip's image and loudness."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from retimbre.audio.loudness import gated_power
from retimbre.audio.tape import BLOCK, Samples, Tape, spans
from retimbre.render.space import correction, covariance
from retimbre.render.windows import not_finite

_EDGE_S = 0.003


def master(wet: Tape, dry: Tape, *, rate: int, image: torch.Tensor, mix: float) -> None:
    """Change `wet` in place into the finished region.

    Unless it loops, it starts and ends on the clip's own samples, so it cuts in wherever the clip did without a click.
    """
    wanted = gated_power(dry.blocks(), rate, dry.width)
    edge = 0 if dry.loop else min(_EDGE_S * rate, len(dry) // 4)

    def match() -> None:
        got = covariance(wet.blocks())
        if not got.isfinite().all():
            raise not_finite()
        matrix = correction(got, image)

        def corrected() -> Iterator[Samples]:
            return ((torch.from_numpy(block) @ matrix.T).numpy() for block in wet.blocks())

        for _ in range(2):  # a gain moves passages across the absolute gate, which moves the loudness
            power = gated_power(corrected(), rate, dry.width)
            matrix *= math.sqrt(wanted / power) if power else 0
        for (start, _), block in zip(spans(len(wet), BLOCK), corrected(), strict=True):
            wet.write(start, block)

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
