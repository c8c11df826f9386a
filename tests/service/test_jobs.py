"""The queue's order and bounds, with the worker's side played by the test."""

from pathlib import Path

import pytest

from retimbre.errors import RetimbreError
from retimbre.request import RenderRequest, TrainRequest
from retimbre.styles.library import Library
from retimbre_bridge.protocol import MAX_REMEMBERED
from retimbre_bridge.server.jobs import Jobs
from retimbre_bridge.server.messages import Done, Ended, Resume
from retimbre_bridge.server.pins import Pins

RENDER = RenderRequest(source=Path("/a.wav"), styles=["erhu"], output=Path("/out"))
TRAIN = TrainRequest(name="new")


@pytest.fixture
def pins(home):
    return Pins(home / "pins", Library(home))


def test_renders_go_first_and_leave_no_gap_for_a_training_step(pins):
    sent = []
    jobs = Jobs(sent.append, pins)
    for id_, request in (("run", TRAIN), ("a", RENDER), ("b", RENDER)):
        jobs.submit(id_, request, "test")
    assert [jobs.position(job) for job in jobs] == [2, 0, 1]
    jobs.dispatch()
    jobs.dispatch()
    for id_ in ("a", "b"):
        jobs.hear(Ended(id_, Done("", 0, {})))
    assert sent == [jobs["a"].start, jobs["b"].start, Resume(), jobs["run"].start, Resume()]


def test_only_ended_jobs_are_forgotten(pins):
    jobs = Jobs([].append, pins)
    jobs.submit("run", TRAIN, "test")
    for n in range(MAX_REMEMBERED + 1):
        jobs.cancel(jobs.submit(str(n), RENDER, "test"))
    assert [job.id for job in jobs] == ["run", *map(str, range(1, MAX_REMEMBERED + 1))]
    with pytest.raises(RetimbreError, match="knows no job"):
        jobs["0"]
