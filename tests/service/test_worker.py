"""The worker on a thread of this process, where its engine can be watched and made to fail."""

import multiprocessing
import shutil
import threading
from contextlib import contextmanager
from unittest import mock

import pytest

import toy_method
from retimbre.engine import Engine
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.registry import METHODS
from retimbre.request import RenderRequest
from retimbre_bridge.server.messages import Done, Ended, Resume, Start
from retimbre_bridge.server.worker import work
from serving import patched, serving

FAILING_GPU = """
from retimbre.engine import Engine
from retimbre.methods.resources import Resources

stylize, lost = Engine.stylize, []

def failing(engine, request, progress):
    if request.settings["seed"] == 13 or lost:
        lost.append(True)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return stylize(engine, request, progress)

Engine.stylize, Resources.is_broken_by = failing, lambda _, error: "CUDA error" in str(error)
"""


@contextmanager
def worker(home, backbone=None):
    ours, theirs = multiprocessing.Pipe()
    thread = threading.Thread(target=work, args=(theirs, home, "cpu", backbone))
    thread.start()

    def run(request):
        ours.send(Start("job", request))
        while True:
            assert ours.poll(180)
            if isinstance(event := ours.recv(), Ended):
                ours.send(Resume())
                return event.outcome

    with theirs:
        with ours:
            yield run
        thread.join()


def test_a_bug_in_one_job_does_not_reach_the_next(home, clip, tmp_path, monkeypatch):
    request = RenderRequest(source=clip, styles=["erhu"], output=tmp_path, settings={"strength": 0})
    with worker(home) as run:
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "stylize", lambda *_, **__: 1 / 0)
            failure = run(request)
        assert failure.code == "internal" and "ZeroDivisionError" in failure.text
        assert isinstance(run(request), Done)


def test_a_job_that_needs_no_model_does_not_wait_for_one_that_is_loading(home, clip, tmp_path, monkeypatch):
    answered, asked = threading.Event(), []
    monkeypatch.setitem(METHODS, "toy", toy_method.ROW)
    monkeypatch.setattr(Engine, "backbone", lambda _, name: asked.append(name) or answered.wait(300))
    with worker(home, "compact") as run:
        outcome = run(RenderRequest(source=clip, styles=["erhu"], output=tmp_path, settings={"method": "toy"}))
        answered.set()
    assert isinstance(outcome, Done) and asked == ["compact"]


def test_a_backbone_folder_stands_in_for_its_kind_alone(home, clip, tmp_path):
    folder, engine = shutil.copytree(COMPACT_FOLDER, tmp_path / "mine"), Engine("cpu", home)
    request = RenderRequest(source=clip, styles=["erhu"], output=tmp_path, settings={"strength": 0})
    with mock.patch("retimbre_bridge.server.worker.Engine", return_value=engine), worker(home, str(folder)) as run:
        for asked in (
            request.changed(settings={"strength": 0, "method": "diffusion"}),
            request.changed(backbone="compact"),
        ):
            assert run(asked).details["backbone"] == "compact"
        assert run(request.changed(backbone="riffusion")).code == "missing_backbone"
    assert list(engine.resources.models) == [folder.resolve()]


def test_a_lasting_gpu_error_gets_a_new_worker_and_the_waiting_jobs_go_on(home, clip, tmp_path):
    with serving(home, env=patched(tmp_path, FAILING_GPU)) as served:
        first = served.worker.pid
        jobs = [served.client.stylize(clip, ["erhu"], tmp_path, {"strength": 0, "seed": seed}) for seed in (13, 1)]
        with pytest.raises(RetimbreError, match=r"illegal memory access.*retimbre device cpu") as raised:
            served.client.wait(jobs[0])
        assert raised.value.code == "device_failed"
        assert served.client.wait(jobs[1]).result.path.is_file() and served.worker.pid != first
