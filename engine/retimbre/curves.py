"""Curves: settings that move along a clip, spelled `NAME=T:V,T:V` with times in seconds."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from retimbre.errors import RetimbreError

Points = tuple[tuple[float, float], ...]
"""Times that never fall, each with its value. The value is held before the first and after the last."""
BLEND = "blend"
MAX_POINTS = 2000  # of all curves together, so that a request stays small
_FORM = "Write it as NAME=T:V,T:V with times in seconds, as in mix=0:0,4:1."


def _refused(problem: str) -> RetimbreError:
    return RetimbreError("bad_setting", problem)


def _texts(given: Any) -> list[str]:
    """Python may give a mapping from names to pairs, or a list of curves."""
    if isinstance(given, Mapping):
        spelled = {name: v if isinstance(v, str) else ",".join(f"{t}:{x}" for t, x in v) for name, v in given.items()}
        return [f"{name}={points}" for name, points in spelled.items()]
    return [text for one in (given if isinstance(given, list | tuple) else [given]) for text in one.split(";")]


def _points(name: str, texts: Iterable[str], low: float, high: float, latest_s: float) -> Points:
    points: list[tuple[float, float]] = []
    for text in texts:
        try:
            time, value = map(float, text.split(":"))
        except ValueError:
            raise _refused(f"The curve of {name} has {text.strip()[:40]!r} for a point. {_FORM}") from None
        if not (points[-1][0] if points else 0) <= (time := round(time, 6) if math.isfinite(time) else -1) <= latest_s:
            raise _refused(f"The curve of {name} has {text.strip()[:40]!r} out of order. Give times that rise from 0.")
        if not low <= value <= high:
            raise _refused(f"The curve of {name} cannot reach {value:g}. Give values from {low:g} to {high:g}.")
        points.append((time + 0.0, round(value, 4) + 0.0))
    return tuple(points)


def parse_curves(given: object, ranges: Mapping[str, tuple[float, float]], latest_s: float) -> dict[str, Points]:
    """`given` is one curve, several with `;` between them, a list, or a mapping. `ranges` has what can move."""
    try:
        texts = [text for text in _texts(given) if text.strip()]
    except (TypeError, ValueError, AttributeError):
        raise _refused(f"curve cannot be {str(given)[:40]!r}. {_FORM}") from None
    if sum(text.count(",") + 1 for text in texts) > MAX_POINTS:
        raise _refused(f"The curves have over {MAX_POINTS:,} points, which is the limit. Thin them out.")
    curves = {}
    for text in texts:
        spelled, equals, points = text.partition("=")
        if not equals:
            raise _refused(f"{text.strip()[:40]!r} is not a curve. {_FORM}")
        if (name := spelled.strip().lower().replace("-", "_")) not in ranges:
            raise _refused(f"{spelled.strip()[:40]!r} cannot follow a curve. These can: {', '.join(ranges)}.")
        if name in curves:
            raise _refused(f"{name} has two curves. Give all of its points in one.")
        curves[name] = _points(name, points.split(","), *ranges[name], latest_s)
    return curves


def spelled(curves: Mapping[str, Points]) -> str:
    """The text that `parse_curves` reads."""
    return ";".join(f"{name}=" + ",".join(f"{t:.12g}:{v:.12g}" for t, v in points) for name, points in curves.items())
