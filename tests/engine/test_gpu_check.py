"""The script that checks a GPU: its verdicts, and that a step which fails or hangs loses nothing."""

import math
import time

import psutil
import pytest

from scripts.gpu_check import Session, judge_agreement, judge_timing, train_compact


@pytest.fixture
def session(tmp_path, home):
    return Session(tmp_path, home, time.monotonic() + 600)


def verdicts(findings):
    return [verdict.partition(":")[0] for *_, verdict in findings]


@pytest.mark.parametrize(
    ("record", "wanted"),
    [
        ({"render": "standard", "error_db": 0.05, "change_db": 1}, ["ok"]),
        ({"render": "standard", "error_db": 1, "change_db": 1}, ["FAILED"]),  # a model that does nothing on the card
        ({"render": "standard", "error_db": 0, "change_db": 0}, ["FAILED"]),  # or anywhere
        ({"render": "standard", "error_db": math.nan, "change_db": 1}, ["FAILED"]),
        ({"losses": {"device": [1.01, 0.7], "cpu": [1, 0.8]}}, ["ok", "ok"]),
        ({"losses": {"device": [1.2, 0.7], "cpu": [1, 0.8]}}, ["FAILED", "ok"]),
        ({"losses": {"device": [1, 1], "cpu": [1, 0.8]}}, ["ok", "FAILED"]),
        ({"card": "any", "precisions": ["half", "half"], "graphs": False}, ["", "ok", "FAILED"]),
        ({"card": "any", "precisions": ["half", "full"], "graphs": True}, ["", "FAILED", "ok"]),
    ],
)
def test_a_card_that_differs_from_the_cpu_fails(record, wanted):
    assert verdicts(judge_agreement(record)) == wanted


def test_timings_are_held_against_the_goals_only_at_full_size():
    windows = {"baseline": 10, "equal steps": 2.5, "standard": 1.1, "draft": 0.5}
    compared = {"window_s": windows, "inversion_samples_per_s": {"baseline": 2, "ours": 9}}
    render = {"seconds": 30, "cold": {"total": 9}, "warm": {"total": 1}}
    assert verdicts(judge_timing(compared, has_goals=True)) == ["met", "missed", "", "missed"]
    assert not any(verdicts(judge_timing(compared, has_goals=False)))
    for peak, wanted in ((3900, ["", "met"]), (4100, ["", "missed"]), (None, [""])):
        assert verdicts(judge_timing(render | {"gpu_peak_mb": peak}, has_goals=True)) == wanted


def test_what_a_step_printed_before_it_failed_is_reported_and_the_next_step_runs(session):
    def judge(record):
        return [("Answer", str(record["answer"]), "ok")]

    assert session.run("first", ["-c", "pass"], 60) and not session.failed
    assert not session.run("second", ["-c", """print('{"answer": 42}'); print('{"ans'); 1 / 0"""], 60, judge)
    assert session.run("third", ["-c", "pass"], 60) and session.failed
    report = (session.out / "report.md").read_text()
    assert "| second | Answer | 42 | ok |" in report and "exit status 1: see second.log | FAILED" in report
    assert "| third |" in report and "ZeroDivisionError" in (session.out / "second.log").read_text()


def test_a_step_that_hangs_is_ended_at_the_deadline_with_its_children(session):
    sleeper = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    code = f"import subprocess, sys; child = subprocess.Popen({sleeper}); print(child.pid); child.wait()"
    session.deadline = time.monotonic() + 3
    assert not session.run("hang", ["-S", "-c", code], 60)
    pid, patience = int((session.out / "hang.out").read_text()), time.monotonic() + 10
    while any(p.pid == pid and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])):
        assert time.monotonic() < patience
    train_compact(session, session.out / "work", "cpu", [])
    report = (session.out / "report.md").read_text()
    assert "out of time" in report and "no time was left" in report
