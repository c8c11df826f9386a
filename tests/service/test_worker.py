"""The worker on a thread of this process, where its engine can be watched and made to fail."""

import multiprocessing
import shutil
import threading
from contextlib import contextmanager

from retimbre.backbones.catalog import COMPACT_FOLDER
from retimbre.engine import Engine
from retimbre_bridge.service.orders import CarryOn, Done, Ended, Render, Start
from retimbre_bridge.service.worker import work


@contextmanager
def worker(home, backbone=None):
    ours, theirs = multiprocessing.Pipe()
    thread = threading.Thread(target=work, args=(theirs, home, "cpu", backbone))
    thread.start()

    def run(order):
        ours.send(Start("job", order))
        while True:
            assert ours.poll(180)
            if isinstance(news := ours.recv(), Ended):
                ours.send(CarryOn())
                return news.outcome

    with theirs:
        with ours:
            yield run
        thread.join()


def test_a_bug_in_one_job_does_not_reach_the_next(home, clip, tmp_path, monkeypatch):
    order = Render(clip, ("erhu",), tmp_path, {"strength": 0})
    with worker(home) as run:
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "stylize", lambda *_, **__: 1 / 0)
            failure = run(order)
        assert failure.code == "internal" and "ZeroDivisionError" in failure.text
        assert isinstance(run(order), Done)


def test_a_backbone_folder_stands_in_for_its_kind_alone(home, clip, tmp_path, monkeypatch):
    folder, asked, stylize = str(shutil.copytree(COMPACT_FOLDER, tmp_path / "mine")), [], Engine.stylize

    def watched(*arguments, **options):
        asked.append(options["backbone"])
        return stylize(*arguments, **options)

    monkeypatch.setattr(Engine, "stylize", watched)
    with worker(home, folder) as run:
        assert isinstance(run(Render(clip, ("erhu",), tmp_path, {"strength": 0})), Done)
        assert run(Render(clip, ("erhu",), tmp_path, {}, "riffusion")).code == "missing_backbone"
    assert asked == [folder, "riffusion"]
