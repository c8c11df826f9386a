"""Requests to an engine, in few words."""

from retimbre.request import RenderRequest, TrainRequest
from retimbre.system.progress import no_progress


def stylize(engine, source, styles, output=None, settings=None, *, progress=no_progress, **fields):
    return engine.stylize(
        RenderRequest(source=source, styles=styles, output=output, settings=settings, **fields), progress
    )


def train(engine, name, clips=(), **fields):
    return engine.train(TrainRequest(name=name, clips=clips, **fields))
