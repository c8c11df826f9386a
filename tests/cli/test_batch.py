"""Several inputs, and folders, on the command line."""

import json
import multiprocessing
from contextlib import closing

import numpy as np
import pytest
import soundfile

from retimbre import RetimbreError
from retimbre.engine import Engine
from retimbre.errors import Cancelled
from retimbre.request import RenderRequest
from retimbre_bridge.batch import run_batch, workers_for
from serving import HELD_SEED
from sounds import melody, note, save

RESULTS = ["a_erhu_1.wav", "keys.wav/c_erhu_1.wav", "lead/deep/b_erhu_1.wav"]


@pytest.fixture
def pack(tmp_path):
    for name, hertz in {"a.wav": 220, "keys.wav/c.aiff": 330, "lead/deep/b.flac": 440}.items():
        save(tmp_path / "pack" / name, note(hertz, 0.5))
    (tmp_path / "pack" / "cover.jpg").write_text("a picture")
    return tmp_path / "pack"


def tree(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_workers_keep_the_tree_go_on_past_bad_files_and_give_the_same_audio(cli, pack, tmp_path):
    (pack / "0 junk.wav").write_text("not sound")
    save(pack / "1 short.wav", note(220, 0.1))
    for jobs in (1, 2):
        run = cli("stylize", pack, "-o", tmp_path / str(jobs), "-s", "erhu", "--start", 0.2, "--jobs", jobs, "--json")
        assert run.code == 1 and tree(tmp_path / str(jobs)) == RESULTS
        assert "not audio: cover.jpg" in run.err and run.err.splitlines()[-3] == "2 of 5 inputs failed:"
        junk, short = run.err.splitlines()[-2:]
        assert "0 junk.wav is not audio" in junk and "1 short.wav: The region starts after" in short
        lines = {line["input"]: line.get("error") for line in map(json.loads, run.out.splitlines())}
        assert len(lines) == 5 and lines[str(pack / "1 short.wav")] == "bad_setting" and not lines[str(pack / "a.wav")]
    for name in RESULTS:
        assert np.array_equal(*(soundfile.read(tmp_path / jobs / name)[0] for jobs in "12"))


def test_results_never_become_inputs(cli, pack):
    for _ in range(2):
        assert cli("stylize", pack, "-o", pack, "-s", "erhu", "--mix", 0, "--bits", 16).code == 0
    made = [name for name in tree(pack) if "erhu" in name]
    assert made == sorted([*RESULTS, *(name.replace("_1", "_2") for name in RESULTS)])
    assert soundfile.info(pack / made[0]).subtype == "PCM_16"


def test_several_folders_keep_their_names_and_an_empty_one_is_listed(cli, pack, tmp_path):
    (tmp_path / "empty").mkdir()
    inputs = (pack / "lead", pack / "keys.wav", tmp_path / "empty", pack / "a.wav")
    run = cli("stylize", *inputs, "-o", tmp_path / "out", "-s", "erhu", "--mix", 0)
    assert tree(tmp_path / "out") == RESULTS and run.code == 1 and "empty holds no audio" in run.err.splitlines()[-1]


def test_a_style_is_read_once_and_its_notes_are_told_once(cli, pack, tmp_path, monkeypatch):
    calls, blend = [], Engine.blend
    monkeypatch.setattr(Engine, "blend", lambda *arguments: calls.append(1) or blend(*arguments))
    run = cli("stylize", pack / "a.wav", pack / "lead", "-o", tmp_path / "out", "-s", pack, "--mix", 0, "--takes", 2)
    assert (run.code, len(run.out.splitlines()), len(calls), run.err.count("cover.jpg")) == (0, 4, 1, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-s", "nope"], "no style called"),
        (["-s", "erhu", "--backbone", "riffusion"], "retimbre pull riffusion"),
        (["-s", "erhu", "--curve", "blend=0:0,1:1"], "Give two styles"),
    ],
)
def test_what_every_clip_would_meet_is_said_once(cli, pack, tmp_path, options, words):
    run = cli("stylize", pack / "a.wav", pack / "lead", "-o", tmp_path / "out", *options)
    assert run.code == 1 and len(run.err.splitlines()) == 1 and words in run.err


def test_a_folder_cannot_go_into_one_file(cli, pack, tmp_path):
    assert "Give a folder" in cli("stylize", pack / "lead", "-o", tmp_path / "a.wav", "-s", "erhu").err


def test_a_bug_on_one_clip_costs_only_that_clip_and_the_bar_only_rises(engine, pack, tmp_path):
    def stylize(request, progress):
        return engine.stylize(request, progress) if request.source.exists() else 1 / 0

    sources, seen = [pack / "gone.wav", pack / "a.wav"], []
    requests = [RenderRequest(source=source, styles=["erhu"], output=tmp_path / "out") for source in sources]
    outcomes = dict(run_batch(requests, stylize, takes=1, workers=1, progress=lambda done, _: seen.append(done)))
    assert outcomes[0].code == "internal" and outcomes[1].path.exists()
    assert seen == sorted(seen) and seen[-1] == pytest.approx(1)


@pytest.mark.usefixtures("held_renders")
def test_a_worker_that_dies_costs_one_clip_and_a_cancel_leaves_nothing_behind(pack, tmp_path):
    quick = RenderRequest(source=pack / "a.wav", styles=["erhu"], output=tmp_path / "out")
    held = quick.changed(source=save(tmp_path / "long.wav", melody(1)), settings={"seed": HELD_SEED})
    requests = [quick] * 5 + [held] * 2
    others, outcomes = set(multiprocessing.active_children()), []

    def progress(*_):
        if len(outcomes) == 5:
            raise Cancelled

    with pytest.raises(Cancelled), closing(run_batch(requests, None, takes=1, workers=2, progress=progress)) as batch:
        for _, outcome in batch:
            if not outcomes:
                (set(multiprocessing.active_children()) - others).pop().kill()
            outcomes.append(outcome)
    assert [outcome.code for outcome in outcomes if isinstance(outcome, RetimbreError)] == ["crashed"]
    assert set(multiprocessing.active_children()) == others and not list((tmp_path / "out").glob("long*"))


def test_a_large_batch_gets_a_worker_for_each_core(pack, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr("retimbre_bridge.batch._WORKER_BYTES", 1)
    request = RenderRequest(source=pack / "a.wav", styles=["erhu"])
    assert (workers_for([request] * 2), workers_for([request] * 50)) == (1, 3)


ALIKE = {
    "pack/kick 1.wav": "kick 1_erhu_1.wav",
    "pack/kick-1.wav": "kick-1_erhu_1.wav",
    "pack/pad.wav": "pad.wav_erhu_1.wav",
    "pack/pad.aiff": "pad.aiff_erhu_1.wav",
    "pack/lone one.wav": "lone-one_erhu_1.wav",
    f"pack/{'x' * 110} a.wav": f"{'x' * 110} a_erhu_1.wav",
    f"pack/{'x' * 110} b.wav": f"{'x' * 110} b_erhu_1.wav",
    "pack/hat.wav": "pack_hat_erhu_1.wav",
    "live/hat.wav": "live_hat_erhu_1.wav",
}


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_results_name_tells_its_clip(cli, tmp_path, jobs):
    for index, name in enumerate(ALIKE):
        save(tmp_path / name, melody(0.2)[: 1000 + index])
    inputs = (tmp_path / "pack", tmp_path / "live/hat.wav")
    assert cli("stylize", *inputs, "-o", tmp_path / "out", "-s", "erhu", "--mix", 0, "--jobs", jobs).code == 0
    assert tree(tmp_path / "out") == sorted(ALIKE.values())
    assert [soundfile.info(tmp_path / "out" / name).frames - 1000 for name in ALIKE.values()] == [*range(len(ALIKE))]


def test_folders_of_one_name_stay_apart(cli, tmp_path):
    folders = [save(tmp_path / name / "a.wav", melody(0.2)).parent for name in ("one/loops", "two/loops", "two/hits")]
    cli("stylize", *folders, "-o", tmp_path / "out", "-s", "erhu", "--mix", 0)
    assert tree(tmp_path / "out") == [f"{name}/a_erhu_1.wav" for name in ("hits", "one/loops", "two/loops")]


def test_a_scratch_folder_that_cannot_be_written_is_said_once(cli, pack, home, tmp_path):
    home.mkdir()
    (home / "scratch").write_text("in the way")
    run = cli("stylize", pack / "a.wav", pack / "lead", "-o", tmp_path / "out", "-s", "erhu")
    assert run.code == 1 and len(run.err.splitlines()) == 1 and "scratch" in run.err


@pytest.mark.parametrize("code", ["disk_full", "unknown_style", "bad_preset"])
def test_a_batch_stops_when_its_disk_or_its_style_is_gone(pack, code):
    def stylize(*_):
        raise RetimbreError(code, "Gone.")

    requests = [RenderRequest(source=pack / "a.wav", styles=["erhu"])] * 2
    with pytest.raises(RetimbreError):
        next(run_batch(requests, stylize, takes=1, workers=1, progress=lambda *_: None))
