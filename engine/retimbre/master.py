"""The finish that every method's sound gets: the clip's lows, the mix, the clip's image and loudness, and a ceiling."""

from dataclasses import dataclass

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, spans
from retimbre.audio.limiter import Limiter
from retimbre.audio.loudness import gated_power
from retimbre.dsp.crossover import low_pass
from retimbre.dsp.lanes import Lane
from retimbre.dsp.matrices import Matrix, unit_trace
from retimbre.dsp.stereo import balance, correction, covariance, has_hard_panned_parts
from retimbre.settings import Settings


@dataclass(frozen=True)
class Target:
    """What a result takes from the clip. `loudness` is a power."""

    loudness: float
    image: Matrix
    hard_panned: bool

    @classmethod
    def of(cls, dry: DiskBuffer, rate: int) -> "Target":
        return cls(gated_power(dry.blocks(), rate, dry.width), covariance(dry.blocks()), has_hard_panned_parts(dry))


def master(wet: DiskBuffer, dry: DiskBuffer, settings: Settings, *, rate: int, ceiling: float) -> float:
    """Change `wet` in place, and return the dB by which the amplitude `ceiling` kept it under the clip's loudness."""
    target = Target.of(dry, rate)
    if settings.keep_below:
        _keep_lows(wet, dry, settings.keep_below, target.loudness, rate)
    if min(settings.values_of("mix")) < 1:
        _match(wet, target, rate)
        _mix(wet, dry, settings, rate)
    return _match(wet, target, rate, ceiling)


def level(signal: DiskBuffer, loudness: float, *, rate: int, ceiling: float, matrix: Samples | None = None) -> float:
    """Bring a signal to a loudness, which is a power, and return the dB by which the `ceiling` kept it short.

    `matrix` mixes its channels first.
    """
    with signal.blank(2) as side_chain:
        limiter = Limiter(side_chain, rate, signal.width)
        for start, stop in spans(len(signal), limiter.block):
            block = signal.read(start, stop)
            if matrix is not None:
                signal.write(start, block := block @ matrix)
            limiter.hear(block)
        drive, shortfall_db = limiter.drive_for(loudness, ceiling)
        limiter.apply(signal, drive, ceiling)
    return shortfall_db


def _mix(wet: DiskBuffer, dry: DiskBuffer, settings: Settings, rate: int) -> None:
    lane = Lane(len(wet), rate, wet.loop)
    shares = lane.sampled(settings.curves.get("mix", [(0, settings.mix)]), settings.start)

    def mixed(block: Samples, at: int) -> Samples:
        share = lane.gains(shares, at, len(block))
        return block * share + dry.read(at, at + len(block)) * (1 - share)

    wet.change(mixed)


def _keep_lows(wet: DiskBuffer, dry: DiskBuffer, hertz: float, loudness: float, rate: int) -> None:
    """The styled highs take the place of the clip's, and make up its `loudness`, so that its lows keep their level."""
    with dry.blank(dry.width) as lows, dry.blank(dry.width) as highs, wet.blank(wet.width) as styled_lows:
        low_pass(dry, lows, hertz, rate)
        for block, low in zip(dry.blocks(), lows.blocks(), strict=True):
            highs.append(block - low)
        low_pass(wet, styled_lows, hertz, rate)
        wet.change(lambda block, at: block - styled_lows.read(at, at + len(block)))
        _match(wet, Target.of(highs, rate), rate)

        def joined(block: Samples, at: int) -> Samples:
            return np.float32(gain) * block + lows.read(at, at + len(block))

        gain, of_lows = 1.0, gated_power(lows.blocks(), rate, dry.width)
        for _ in range(2):  # the gate treats the sum differently from the highs alone
            blocks = (joined(wet.read(start, stop), start) for start, stop in spans(len(wet), BLOCK))
            added = gated_power(blocks, rate, dry.width) - of_lows
            gain *= float(np.clip((loudness - of_lows) / added, 0.5, 2)) ** 0.5 if added > 0 else 1
        wet.change(joined)


def _match(wet: DiskBuffer, target: Target, rate: int, ceiling: float = np.inf) -> float:
    got, wanted = unit_trace(covariance(wet.blocks())), unit_trace(target.image)
    # A change of width mixes the channels, and would leak a part that is panned hard into the other side.
    matrix = (balance if target.hard_panned else correction)(got, wanted).T.astype(np.float32)
    return level(wet, target.loudness, rate=rate, ceiling=ceiling, matrix=matrix)
