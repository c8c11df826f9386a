"""The `warp` job, which writes a file's warping into its audio, for a host that will not take warp markers."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from retimbre.audio.buffer import DiskBuffer, Samples, resample
from retimbre.audio.decode import name_of, open_audio
from retimbre.audio.encode import Destination, slug
from retimbre.audio.folders import recipe_in
from retimbre.dsp.stretching import respeeded, stretched
from retimbre.errors import writing_to
from retimbre.settings import MAX_SECONDS, Setting
from retimbre.system.progress import Progress, stage
from retimbre_bridge.server.arguments import Arguments, bad_request
from retimbre_bridge.server.messages import Done, WarpRequest

_MOST_SPEED = 200  # as a factor, either way: Live's tempos run from 5 to 999 BPM
_TRANSPOSE = Setting(name="transpose", kind=float, low=-49, high=49)  # semitones, as far as a Live clip goes


def warp_request(arguments: Arguments, results: Path) -> WarpRequest:
    source, points = arguments.fixed("input", "points")
    output = arguments.take("output")
    return WarpRequest(
        source=arguments.path(source),
        styles=(),
        output=arguments.path(output) if output else results,
        points=_points_in(points),
        semitones=float(_TRANSPOSE.parse(arguments.take("transpose") or 0)),
        repitch=arguments.switch("repitch"),
    )


def _points_in(text: str) -> tuple[tuple[float, float], ...]:
    try:
        points = tuple((float(old), float(new)) for old, new in (point.split(":") for point in text.split(",")))
    except ValueError:
        points = ()
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(points)]
    is_in_range = all(abs(time) <= MAX_SECONDS for point in points for time in point)
    is_in_order = all(0 < old / _MOST_SPEED <= new <= old * _MOST_SPEED for old, new in steps)
    if not (steps and points[0][1] == 0 and is_in_range and is_in_order):
        raise bad_request(f"{text[:40]!r} is no warp. Give two or more rising OLD:NEW seconds, with NEW from 0.")
    return points


def warp(request: WarpRequest, scratch: Path, progress: Progress) -> Done:
    assert isinstance(request.source, Path) and request.output
    destination = Destination(request.output, f"{slug(name_of(request.source))}_warped")
    destination.check([request.source])
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with (
        open_audio(request.source) as stream,
        DiskBuffer(stream.channels, scratch) as source,
        source.blank(stream.channels) as transposed,
    ):
        for block in stream.blocks:
            progress(0, "loading")
            source.append(block)
        rate, ratio = stream.rate, 2 ** (-request.semitones / 12)
        if request.semitones:
            resample(source, transposed, ratio, math.ceil(len(source) * ratio), stage(progress, "loading", 0, 0.2))
        points = [(round(old * ratio * rate), round(new * rate)) for old, new in request.points]
        frames = points[-1][1]

        def blocks() -> Iterator[Samples]:
            done, change = 0, respeeded if request.repitch else stretched
            for block in change(transposed if request.semitones else source, points, rate):
                done += len(block)
                progress(0.2 + 0.8 * done / frames, "warping")
                yield block

        comment = recipe_in(request.source) or ""
        path = destination.write(blocks(), rate=rate, channels=stream.channels, frames=frames, comment=comment)
    return Done(path.as_posix(), 0, {})
