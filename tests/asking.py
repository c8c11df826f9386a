"""Requests to an engine, in few words."""

from retimbre.progress import no_progress
from retimbre.request import RenderRequest, TrainRequest


def stylize(engine, source, styles, output=None, settings=None, *, progress=no_progress, **fields):
    return engine.stylize(
        RenderRequest(source=source, styles=styles, output=output, settings=settings, **fields), progress
    )


def train(engine, name, clips=(), **fields):
    return engine.train(TrainRequest(name=name, clips=clips, **fields))
