"""Curves under any method: it renders at the values that a curve moves between, and the results are crossfaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import DiskBuffer
from retimbre.audio.loudness import gated_power
from retimbre.curves import BLEND
from retimbre.dsp.lanes import Lane
from retimbre.dsp.series import smoothed
from retimbre.methods.registry import Method
from retimbre.methods.renderer import Renderer, or_unchanged, unchanged
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.patch import room_for
from retimbre.render.room import InRoom
from retimbre.settings import SETTINGS, USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend
from retimbre.system.progress import Progress, within

_NOT_CROSSFADED = ("mix", "transpose", "room")  # The shared stage, the sampler's notes and the reverb follow these.
_STRENGTHS = (USUAL_STRENGTH / 2, USUAL_STRENGTH)  # Strength is no straight line, so it is rendered at these too.
_LEVEL_POINTS = 30  # over which a crossfade's dip in level is measured
Weights = NDArray[np.float64]


def corner_weights(positions: Weights) -> Iterator[tuple[tuple[int, ...], Weights]]:
    """(points, curves) of fractional indices into a grid -> each corner that is used, and its weight at each point.

    This is simplex interpolation, which needs one corner more than there are curves, and not all of a cell's.
    """
    low = np.floor(positions).astype(np.intp)
    order = np.argsort(low - positions, axis=1, stable=True)
    shares = -np.diff(np.take_along_axis(positions - low, order, 1), prepend=1, append=0)
    corners = low[:, None] + (order.argsort(1)[:, None] < np.arange(positions.shape[1] + 1)[:, None])
    numbers = corners @ (base := low.max() + 2) ** np.arange(positions.shape[1])
    for number in np.unique(numbers[shares > 1e-9]).tolist():
        corner = tuple(int(number // base**axis % base) for axis in range(positions.shape[1]))
        yield corner, (shares * (numbers == number)).sum(1)


def _anchors(name: str, values: Weights) -> list[float]:
    low, high = round(float(values.min()), 4), round(float(values.max()), 4)
    return sorted({low, high, *(value for value in _STRENGTHS if name == "strength" and low < value < high)})


@dataclass(frozen=True)
class Automated:
    """A renderer. The `curves` are those of the settings that it follows."""

    prepare: Callable[[Blend, Settings], Renderer]
    blend: Blend
    settings: Settings
    curves: Mapping[str, Sequence[tuple[float, float]]]

    def at(self, values: Mapping[str, Any]) -> Renderer:
        blend = self.blend.between(values[BLEND]) if BLEND in values else self.blend
        settings = replace(self.settings, **{name: value for name, value in values.items() if name != BLEND})
        return self.prepare(blend, settings) if settings.strength else unchanged

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        lane, remarks = Lane(frames, rate, dry.loop), list[str]()
        values = {name: lane.sampled(points, self.settings.start) for name, points in self.curves.items()}
        anchors = {name: _anchors(name, one) for name, one in values.items()}
        positions = np.stack([np.interp(values[name], one, range(len(one))) for name, one in anchors.items()], 1)
        count, wanted = sum(1 for _ in corner_weights(positions)), np.zeros(len(positions))
        wet.pad(frames)
        for index, (corner, weights) in enumerate(corner_weights(positions)):
            renderer = self.at({name: one[at] for (name, one), at in zip(anchors.items(), corner, strict=True)})
            with wet.blank(wet.width) as take:
                own = within(progress, index / count, (index + 1) / count)
                remarks += renderer(dry, take, rate=rate, frames=frames, progress=own)
                wanted += _add(take, wet, lane, weights)
        _even_out(wet, lane, wanted)
        return list(dict.fromkeys(remarks))


def _add(take: DiskBuffer, wet: DiskBuffer, lane: Lane, weights: Weights) -> Weights:
    """Mix the take in at a loudness of 1, and return the power that it should give at each control point."""
    loudness, powers = gated_power(take.blocks(), lane.rate, take.width), np.zeros(len(weights))

    def mixed(block: NDArray[np.float32], at: int) -> NDArray[np.float32]:
        part = take.read(at, at + len(block)) / np.float32(loudness**0.5 or 1)
        np.add(powers, lane.powers(part, at), out=powers)
        return block + part * lane.gains(weights, at, len(block))

    wet.change(mixed)
    return powers * weights


def _even_out(wet: DiskBuffer, lane: Lane, wanted: Weights) -> None:
    """A linear crossfade dips by up to 3 dB as its two sounds differ. This measures the dip, and makes up for it."""
    got, at = np.zeros(len(wanted)), 0
    for block in wet.blocks():
        got += lane.powers(block, at)
        at += len(block)
    gains = np.sqrt((smoothed(wanted, _LEVEL_POINTS) + 1e-20) / (smoothed(got, _LEVEL_POINTS) + 1e-20)).clip(1, 2)
    gains[-1] = gains[0 if lane.loop else -1]
    wet.change(lambda block, at: block * lane.gains(gains, at, len(block)))


def prepare(
    method: Method, blend: Blend, settings: Settings, resources: Resources, *more: object
) -> tuple[Renderer, list[str]]:
    """The method's renderer, in its room and following the curves, and a remark for each curve that does nothing.

    `more` is the rest of what the method's own `prepare` takes.
    """
    idle = [name for name in settings.curves if name != BLEND and method.name not in SETTINGS[name].methods]
    remarks = [f"{name} does nothing under {method.name}, so its curve is left out." for name in idle]
    curves = {name: points for name, points in settings.curves.items() if name not in (*idle, *_NOT_CROSSFADED)}

    def prepared(blend: Blend, settings: Settings) -> Renderer:
        renderer: Renderer = method.prepare(blend, settings, resources, *more)
        return renderer if more else or_unchanged(renderer)  # notes that are given are played, however few

    renderer = prepared(blend, settings)  # It refuses a style that it cannot use.
    if curves and not method.follows_curves:
        renderer = Automated(prepared, blend, settings, curves)
    if max(settings.values_of("room")):
        renderer = InRoom(renderer, room_for(blend, resources.cache), settings)
    return renderer, remarks
