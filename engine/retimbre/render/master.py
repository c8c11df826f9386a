"""The finish that every method's sound gets: the clip's lows, the mix, the clip's image and loudness, and a ceiling."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, peak_of, spans
from retimbre.audio.limiter import Limiter
from retimbre.audio.loudness import gated_power
from retimbre.dsp.crossover import low_pass
from retimbre.dsp.lanes import Lane
from retimbre.dsp.matrices import Matrix, unit_trace
from retimbre.dsp.stereo import MOST_WIDENING, balance, correction, covariance, has_hard_panned_parts, mono_share
from retimbre.settings import Settings

_LEAK_DB = 60  # under the lows: more than the crossover's ripple, at 74, leaves of them in its high band


@dataclass(frozen=True)
class Target:
    """What a result takes from the clip. `loudness` is a power. One that is `widened` keeps its own image."""

    loudness: float
    image: Matrix
    hard_panned: bool
    widened: bool

    @classmethod
    def of(cls, dry: DiskBuffer, rate: int, settings: Settings) -> "Target":
        loudness, widened = gated_power(dry.blocks(), rate, dry.width), settings.width is not None and dry.width == 2
        return cls(loudness, covariance(dry.blocks()), has_hard_panned_parts(dry), widened)

    def gain_for(self, wet: DiskBuffer) -> float:
        """As a power: what a widened result's loudness needs beside the clip's, to have the clip's level in mono."""
        if not self.widened:
            return 1
        gain = mono_share(self.image) / (mono_share(covariance(wet.blocks())) or 1)
        return min(max(gain, 1 / MOST_WIDENING), MOST_WIDENING)


def master(
    wet: DiskBuffer, dry: DiskBuffer, settings: Settings, *, rate: int, ceiling: float, drums: DiskBuffer | None = None
) -> float:
    """Change `wet` in place, and return the dB by which the amplitude `ceiling` kept it under the clip's loudness.

    `drums` are those that were taken out of `dry`.
    """
    target = Target.of(dry, rate, settings)
    if settings.keep_below:
        _keep_lows(wet, dry, settings, target.loudness, rate)
    if min(settings.values_of("mix")) < 1:
        _match(wet, target, rate)
        _mix(wet, dry, settings, rate)
    if drums is None:
        return _match(wet, target, rate, ceiling)
    _match(wet, target, rate)
    loudness = _add_drums(wet, dry, drums, settings, rate)
    return level(wet, loudness * target.gain_for(wet), rate=rate, ceiling=ceiling)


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


def _wet_share(wet: DiskBuffer, settings: Settings, rate: int) -> Callable[[int, int], Samples]:
    """`mix` for a first frame and a count of them."""
    lane = Lane(len(wet), rate, wet.loop)
    return partial(lane.gains, lane.sampled(settings.curves.get("mix", [(0, settings.mix)]), settings.start))


def _mix(wet: DiskBuffer, dry: DiskBuffer, settings: Settings, rate: int) -> None:
    share_at = _wet_share(wet, settings, rate)

    def mixed(block: Samples, at: int) -> Samples:
        share = share_at(at, len(block))
        return block * share + dry.read(at, at + len(block)) * (1 - share)

    wet.change(mixed)


def _add_drums(wet: DiskBuffer, rest: DiskBuffer, drums: DiskBuffer, settings: Settings, rate: int) -> float:
    """Return the loudness of the clip with these drums. Muted ones are still part of the dry side of `mix`."""
    share_at = _wet_share(wet, settings, rate)
    with wet.blank(wet.width) as heard:
        for at, stop in spans(len(drums), BLOCK):
            heard.append(drums.read(at, stop) * (1 if settings.drums == "keep" else 1 - share_at(at, stop - at)))
        whole = (one + other for one, other in zip(rest.blocks(), heard.blocks(), strict=True))
        played = whole if peak_of(wet.blocks()) else heard.blocks()  # with no notes, the drums keep their own level
        _join(wet, heard, loudness := gated_power(played, rate, rest.width), rate)
    return loudness


def _keep_lows(wet: DiskBuffer, dry: DiskBuffer, settings: Settings, loudness: float, rate: int) -> None:
    """The styled highs take the place of the clip's, and make up its `loudness`, so that its lows keep their level."""
    with dry.blank(dry.width) as lows, dry.blank(dry.width) as highs, wet.blank(wet.width) as styled_lows:
        low_pass(dry, lows, settings.keep_below, rate)
        for block, low in zip(dry.blocks(), lows.blocks(), strict=True):
            highs.append(block - low)
        low_pass(wet, styled_lows, settings.keep_below, rate)
        leak = gated_power(styled_lows.blocks(), rate, wet.width) * 10 ** (-_LEAK_DB / 10)
        wet.change(lambda block, at: block - styled_lows.read(at, at + len(block)))
        if gated_power(wet.blocks(), rate, wet.width) > leak:  # or the style has no highs, and only the leak would rise
            _match(wet, Target.of(highs, rate, settings), rate)
        _join(wet, lows, loudness, rate)


def _join(wet: DiskBuffer, kept: DiskBuffer, loudness: float, rate: int) -> None:
    """Add what is `kept` of the clip at its own level, and move that of `wet` so that the sum has this loudness."""

    def joined(block: Samples, at: int) -> Samples:
        return np.float32(gain) * block + kept.read(at, at + len(block))

    gain, of_kept = 1.0, gated_power(kept.blocks(), rate, wet.width)
    for _ in range(2):  # the gate treats the sum differently from its parts
        blocks = (joined(wet.read(start, stop), start) for start, stop in spans(len(wet), BLOCK))
        added = gated_power(blocks, rate, wet.width) - of_kept
        gain *= float(np.clip((loudness - of_kept) / added, 0.5, 2)) ** 0.5 if added > 0 else 1
    wet.change(joined)


def _match(wet: DiskBuffer, target: Target, rate: int, ceiling: float = np.inf) -> float:
    if target.widened:
        return level(wet, target.loudness * target.gain_for(wet), rate=rate, ceiling=ceiling)
    got, wanted = unit_trace(covariance(wet.blocks())), unit_trace(target.image)
    # A change of width mixes the channels, and would leak a part that is panned hard into the other side.
    matrix = (balance if target.hard_panned else correction)(got, wanted).T.astype(np.float32)
    return level(wet, target.loudness, rate=rate, ceiling=ceiling, matrix=matrix)
