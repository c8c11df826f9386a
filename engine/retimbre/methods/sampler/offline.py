"""The offline loop: the live synth, given its events ahead of time, with its latency taken off."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, pairwise, starmap

import numpy as np

from retimbre.audio.buffer import DiskBuffer, resample, spans
from retimbre.corpus.bank import Bank
from retimbre.corpus.unit import RATE
from retimbre.curves import Points
from retimbre.dsp.edges import crossfaded
from retimbre.methods.sampler.plan import Plan
from retimbre.score.events import (
    BEND,
    EVERY_PART,
    KEY,
    KIND,
    LENGTH,
    LEVEL,
    SLUR,
    TIME,
    Event,
    Kind,
    Rows,
    in_order,
    rows_of,
)
from retimbre.score.performance import Performance
from retimbre.settings import Settings
from retimbre.synth.equalizer import TICK
from retimbre.synth.state import DIALS
from retimbre.synth.synth import Synth, dial
from retimbre.system.progress import Tick, no_progress

_BLOCK = 2**17
_LEAD_S = 16 * TICK / RATE  # before the first frame: a slurred note starts early
_CROWD = 2  # notes at once, on average, from which two synths share them
_SEAM = 2048  # frames over which a drone crosses into its own start
TAIL_FADE = 0.4  # of what lies past the end
_LONGEST_RING_S = 4  # after the last note, without a tail


@dataclass(frozen=True)
class Layer:
    """One style of a blend. `weight` is its share of the power, as a curve from the region's start."""

    bank: Bank
    plan: Plan
    weight: Points


def _moving(name: str, points: Points) -> Iterator[Event]:
    """A dial on a curve whose first point is at the start. A jump is the least ramp that the synth has."""
    for (time, _), (following, value) in pairwise(points):
        yield dial(time, name, value, following - time)


def from_start(points: Points, start: float) -> Points:
    times, values = np.array(points).T
    later = ((time - start, value) for time, value in points if time > start)
    return ((0, float(np.interp(start, times, values))), *later)


def _synth_for(layer: Layer, settings: Settings, channels: int, share: tuple[int, int]) -> Synth:
    curves = {name: from_start(one, settings.start) for name, one in settings.curves.items() if name in DIALS}
    begun = replace(settings, **{name: points[0][1] for name, points in curves.items()})  # type: ignore[arg-type]
    synth = Synth(layer.bank, RATE, channels, begun, layer.weight[0][1], share)
    dials = [event for name, points in (curves | {"weight": layer.weight}).items() for event in _moving(name, points)]
    synth.send(_led(rows_of(dials, channels)))
    return synth


def _led(rows: Rows) -> Rows:
    rows[:, TIME] += _LEAD_S
    return rows


def _due_by(stops_s: Sequence[float], times: np.ndarray) -> Iterator[slice]:
    """For each stop, the sorted `times` from the stop before it."""
    return starmap(slice, pairwise([0, *times.searchsorted(stops_s)]))


def _batches(layer: Layer, others: Rows, ambience: np.ndarray, stops_s: Sequence[float]) -> Iterator[Rows]:
    """The events of the sounds that start before each time. A sound starts with the values of its first move."""
    starts = in_order(np.c_[layer.plan.starts, layer.plan.indices])
    order = others[:, TIME].argsort(stable=True)  # A sorted copy would take a megabyte for each minute.
    due = (_due_by(stops_s, times) for times in (starts[:, TIME], others[order, TIME], ambience[:, 0]))
    for own, other, heard in zip(*due, strict=True):
        begun, levels = starts[own, :-1].copy(), np.zeros((heard.stop - heard.start, others.shape[1]))
        levels[:, KIND], levels[:, [TIME, LEVEL]] = Kind.AMBIENCE, ambience[heard]
        moves = [layer.plan.moves(int(index)) for index in starts[own, -1]]
        for start, rows in zip(begun, moves, strict=True):
            if len(rows):
                start[BEND:] = rows[0, BEND:]
        yield _led(in_order(np.concatenate([others[order[other]], levels, begun, *(rows[1:] for rows in moves)])))


def ring_s(settings: Settings) -> float:
    """How long the last note may sound after its end, without a tail."""
    return max(_LONGEST_RING_S, settings.release or 0)


def _others_of(plan: Plan, seconds: float, settings: Settings) -> Rows:
    """A given release rings through every silence and is not ducked for a note. A tail rings through the last one."""
    others = plan.others
    if settings.release is not None:
        is_silence = (others[:, KIND] == Kind.MUTE) & (others[:, LENGTH] > 0)
        is_for_a_note = (others[:, KIND] == Kind.DUCK) & (others[:, KEY] > 0)
        others = others[~is_silence & ~is_for_a_note]
    if settings.tail:
        others = others[(others[:, KIND] != Kind.MUTE) | (others[:, TIME] + others[:, LENGTH] < seconds)]
    return others


def play(
    layers: Sequence[Layer], performance: Performance, settings: Settings, out: DiskBuffer, length: int, tick: Tick
) -> int:
    """Fill `out` with `length` frames at RATE, and return how many notes were cut short for want of a voice.

    In a loop, what sounds before its start and after its end wraps into it.
    """
    if out.loop:
        out.pad(length)
        layers = [_without_drones(layer, performance, settings, out) for layer in layers]
    skipped = round(_LEAD_S * RATE) + Synth.latency
    last_s = (performance.starts[:, TIME] + performance.lengths).max(initial=0)
    if any((layer.plan.others[:, KIND] == Kind.DRONE).any() for layer in layers):
        last_s = max(last_s, performance.seconds)
    longest_s = last_s + ring_s(settings) + settings.tail
    total = skipped + (max(round(longest_s * RATE), length) if out.loop else length)
    end_s = (total - skipped) / RATE
    extra_s = end_s - performance.seconds
    fading = [Event(end_s - TAIL_FADE * extra_s, Kind.MUTE, EVERY_PART, ramp=TAIL_FADE * extra_s)]
    ending = rows_of(fading if extra_s > _LEAD_S else [], out.width)
    stops_s = [stop / RATE for _, stop in spans(total, _BLOCK)]
    count = 2 if performance.lengths.sum() > _CROWD * performance.seconds else 1
    synths = [[_synth_for(layer, settings, out.width, (n, count)) for n in range(count)] for layer in layers]
    batches = [
        _batches(layer, _others_of(layer.plan, performance.seconds, settings), performance.ambience, stops_s)
        for layer in layers
    ]
    for synth in chain(*synths):
        synth.send(_led(ending.copy()))

    def render(synth: Synth, events: Rows, frames: int) -> np.ndarray:
        synth.send(events)
        return synth.process(frames)

    with ThreadPoolExecutor(2) as threads:  # the synths play a block while the next one's events are made
        events = list(map(next, batches))
        for start, stop in spans(total, _BLOCK, tick):
            pairs = ((synth, own) for shares, own in zip(synths, events, strict=True) for synth in shares)
            playing = [threads.submit(render, *pair, stop - start) for pair in pairs]
            events = [next(own, ending) for own in batches]
            block = np.sum([one.result() for one in playing], 0)
            if out.loop:
                _wrap_into(out, block, start - skipped)
            else:
                out.append(block[max(skipped - start, 0) :])
    return max(shares[0].stolen for shares in synths)


def _without_drones(layer: Layer, performance: Performance, settings: Settings, loop: DiskBuffer) -> Layer:
    """Add each note that lasts all through the loop to it, and return the rest."""
    plan = layer.plan
    drones = (plan.starts[:, SLUR] != 0) & (performance.lengths[plan.indices] >= performance.seconds)
    for index in np.flatnonzero(drones).tolist():
        alone = replace(plan, starts=plan.starts[[index]].copy(), indices=plan.indices[[index]], others=plan.others[:0])
        alone.starts[:, LENGTH] = 0
        with DiskBuffer(loop.width, loop.folder) as held:
            silent = replace(performance, seconds=np.inf, ambience=performance.ambience[:0])
            play([replace(layer, plan=alone)], silent, settings, held, len(loop) + 3 * _SEAM, no_progress)
            _close(held, loop)
    return replace(layer, plan=replace(plan, starts=plan.starts[~drones], indices=plan.indices[~drones]))


def _close(held: DiskBuffer, loop: DiskBuffer) -> None:
    """Add a held sound to a loop. It is detuned by under a cycle in each lap, so that it meets itself in phase."""
    head, later = held.read(_SEAM, 2 * _SEAM), held.read(len(loop) + _SEAM // 2, len(loop) + 5 * _SEAM // 2)
    likeness = sum(np.correlate(one, other) for one, other in zip(later.T, head.T, strict=True))
    away = np.arange(_SEAM + 1) - _SEAM // 2
    period = len(loop) + int(away[np.argmax(likeness * (1 - 0.2 * np.abs(away) / _SEAM))])
    with held.blank(held.width) as tuned:
        resample(held, tuned, len(loop) / period, len(loop) + 2 * _SEAM)
        head, tail = tuned.read(_SEAM, 2 * _SEAM), tuned.read(len(loop) + _SEAM, len(loop) + 2 * _SEAM)
        tuned.write(_SEAM, crossfaded(tail, head))
        for start, stop in spans(len(loop), _BLOCK):
            _wrap_into(loop, tuned.read(_SEAM + start, _SEAM + stop), _SEAM + start)


def _wrap_into(loop: DiskBuffer, block: np.ndarray, at: int) -> None:
    while len(block):
        part, block = np.split(block, [len(loop) - (at := at % len(loop))])
        loop.write(at, loop.read(at, at + len(part)) + part)
        at += len(part)
