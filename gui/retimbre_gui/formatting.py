"""Numbers and settings, as a musician would read them."""

from collections.abc import Sequence

from retimbre.settings import Value
from retimbre_bridge.reports import JobReport


def clock(seconds: float, decimals: int = 0) -> str:
    """Minutes and seconds, as in 1:07.25."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    return f"{int(minutes)}:{rest:0{3 + decimals if decimals else 2}.{decimals}f}"


def spoken(value: Value) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def blend_name(styles: Sequence[tuple[str, float]]) -> str:
    return styles[0][0] if len(styles) == 1 else " + ".join(f"{name} {weight:.0%}" for name, weight in styles)


def channel_name(channels: int) -> str:
    return {0: "MIDI", 1: "mono", 2: "stereo"}.get(channels, f"{channels} channels")


def progress_of(job: JobReport) -> str:
    if job.state == "running":
        left = "" if job.seconds_left is None else f" · {clock(job.seconds_left)} left"
        return f"{job.stage.capitalize()} {job.fraction:.0%}{left}"
    return job.error or {"queued": "Waiting"}.get(job.state, job.state.capitalize())


def span_name(span: tuple[float, float] | None) -> str:
    return " to ".join(clock(time, 2) for time in span) if span else "whole clip"
