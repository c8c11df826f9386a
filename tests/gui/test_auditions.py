"""Stepping through styles on a clip, and keeping what was found."""

import multiprocessing

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QFileDialog, QLineEdit

from retimbre.styles.library import Library
from retimbre_gui.state import auditions, try_session
from retimbre_gui.state.prefetches import neighbours_first
from serving import HELD_SEED
from sounds import RATE, decibels, melody, note, save, strongest_hz


@given(st.integers(1, 60).flatmap(lambda count: st.tuples(st.just(count), st.integers(0, count - 1))))
def test_every_style_gets_its_turn_and_the_nearer_first(case):
    count, at = case
    order = list(neighbours_first(count, at))
    assert order == sorted(range(count), key=lambda index: (abs(index - at), index < at))


def test_styles_are_auditioned_with_no_engine_and_leave_no_file(alone, tmp_path):
    view, session = alone.window.try_, alone.app_state.session
    ab_loop = alone.open(save(tmp_path / "a.wav", note(440, 0.5)))
    first, (name, below) = alone.audition(), (prefetch.style for prefetch in session.prefetches)
    assert ab_loop.patch is first.patch and view.stage.after.isChecked()
    assert alone.until(lambda: view.stage.timeline.lanes[0].heard).semitones.tolist() == [69]
    alone.until(lambda: view.styles.list.ready == {name: True, below: True})
    ab_loop.seek(0.25)
    view.sound.dials.rows["tone"].slider.setFocus()
    alone.press("Down")
    assert view.styles.list.chosen == below and ab_loop.position == 0.25
    assert ab_loop.patch is session.audition.patch is not first.patch, "at once, as it was ready"
    alone.press("Up")
    alone.type(view.sound.dials.rows["mix"].control, "0.5")
    assert (ab_loop.patch, ab_loop.mix) == (first.patch, 0.5), "mix needs no render"
    alone.type(view.sound.dials.rows["transpose"].control, "2")
    assert ab_loop.patch is first.patch and "rendering" in view.stage.timeline.lanes[1].title
    assert view.styles.list.hasFocus(), "Enter gives the arrow keys back"
    pitches = [strongest_hz(one.patch.sound.samples[:, 0], under=600) for one in (first, alone.audition())]
    assert pitches == pytest.approx([440, 494], rel=0.02)

    for child in multiprocessing.active_children():
        child.kill()
    alone.until(lambda: not multiprocessing.active_children())
    alone.type(alone.unfold_dials()["ceiling"].control, "-40")
    alone.until(lambda: "Turned down by" in view.sound.remarks.toPlainText())
    alone.close()
    alone.until(lambda: not multiprocessing.active_children())
    assert [path.name for path in alone.home.rglob("*") if path.is_file()] == ["window.json"]


def test_a_long_clip_is_auditioned_in_part_and_the_cache_is_bounded(no_engine, launch, home, tmp_path, monkeypatch):
    monkeypatch.setattr(try_session, "LONGEST_AUDITION_S", 0.5)
    monkeypatch.setattr(auditions, "CAPACITY_BYTES", 700_000)
    alone, made = launch(home), []
    ab_loop, session = alone.open(save(tmp_path / "a.wav", melody(3))), alone.app_state.session
    timeline = alone.window.try_.stage.timeline
    for time in (1, 2, 2.9):
        QTest.mouseClick(timeline, Qt.MouseButton.LeftButton, pos=QPoint(round(timeline.x_of(time)), 40))
        patch = alone.audition().patch
        made.append(session.prefetches[0].task)
        assert (patch.first / RATE, patch.sound.seconds) == pytest.approx((min(time, 2.5), 0.5), abs=0.01)
        assert ab_loop.position == pytest.approx(time, abs=0.01) and session.region is None
    assert [bool(alone.app_state.auditions.outcome(task)) for task in made] == [False, True, True]
    assert len(session.prefetches) == 1


def test_what_is_kept_is_what_was_heard_as_a_take_and_as_a_style(user, launch, tmp_path, save_as):
    view, clip = user.window.try_, save(tmp_path / "kept.wav", melody(1) / 2)
    ab_loop = user.open(clip)
    user.pick(view.sound.other, "chiptune")
    user.type(view.sound.dials.rows["tone"].control, "0.5")
    user.type(view.sound.dials.rows["mix"].control, "0.6")
    user.audition()
    heard = ab_loop.read(RATE)[:, 0]
    assert not user.app_state.keeper.takes
    take = user.keep()
    kept = soundfile.read(take.path)[0]
    assert decibels(heard - kept) < decibels(kept) - 25

    user.press("Ctrl+S")
    user.type(view.sound.name, "erhu")
    user.sees("There is already a style called")
    user.type(view.sound.name, "my pair")
    user.sees("Saved “my pair”")
    user.click(view.sound.reset)
    user.pick(view.sound.other, "nothing")
    user.choose("my pair")
    assert np.array_equal(soundfile.read(user.keep().path)[0], kept)
    Library(user.home).delete("my pair")
    user.click(view.sound.vary)
    user.until(lambda: "no longer in the library" in view.stage.timeline.lanes[1].hint)

    user.click_row(view.takes.list, 1, 0)
    user.click_row(view.takes.list, 1, 2)
    user.press("F2")
    user.type(view.takes.list.findChild(QLineEdit), "../Lead <b>.flac")
    user.until(lambda: user.app_state.session.take.mark.name)
    save_as(tmp_path / user.app_state.session.take.file_name)
    user.click(view.takes.export)
    user.sees("Saved")
    assert soundfile.info(tmp_path / "Lead-b.flac").format == "FLAC"
    user.close()
    again = launch(user.home)
    marks = [take.mark for take in again.until(lambda: again.app_state.keeper.takes)]
    assert [(mark.name, mark.starred) for mark in marks] == [("../Lead <b>.flac", True), ("", False)]


def test_an_audition_on_the_engine_gives_way_to_a_daw(user, client, tmp_path):
    def running():
        return [job for job in user.app_state.connection.jobs if job.origin == "Audition" and job.state == "running"]

    user.open(save(tmp_path / "slow.wav", melody(3)))
    dials = user.unfold_dials()
    user.type(dials["seed"].control, str(HELD_SEED))
    user.pick(dials["method"].control, "gram-2d")
    [audition] = user.until(running)
    job = client.stylize(save(tmp_path / "daw.wav", melody(0.5)), ["erhu"])
    user.until(lambda: client.job(job).state == "done")
    assert client.job(audition.id).state == "cancelled"
    user.drag(user.window.try_.stage.timeline, 1, 1.5)
    user.type(dials["steps"].control, "1")
    user.type(dials["seed"].control, "0")
    assert user.audition().patch.sound.seconds == pytest.approx(0.5, abs=0.02)
    user.click(user.window.try_.sound.reset)
    user.until(lambda: not running() and not list((user.home / "scratch").iterdir()))


def test_nothing_is_rendered_ahead_while_someone_waits_for_a_render(user, client, tmp_path):
    state = user.app_state

    def ready():
        return [one.style for one in state.session.prefetches if state.auditions.outcome(one.task) is not None]

    job = client.stylize(save(tmp_path / "daw.wav", melody(0.5)), ["erhu"], None, {"seed": HELD_SEED})
    user.until(lambda: any(one.id == job for one in state.connection.jobs))
    user.open(save(tmp_path / "clip.wav", melody(0.5)))
    user.audition()
    user.until(lambda: not state.auditions.busy)
    assert len(ready()) == 1 < len(state.session.prefetches)
    client.cancel(job)
    user.until(lambda: len(ready()) == len(state.session.prefetches))


def test_a_sound_dropped_on_the_list_becomes_the_style_and_a_search_narrows_the_steps(alone, tmp_path):
    styles = alone.go("Try").styles
    alone.type(styles.search, "glass bel")
    assert [entry.name for entry in styles.list.entries] == ["glass-bells"] == [alone.app_state.prefs.style]
    alone.drop(save(tmp_path / "hum.wav", note(220, 0.7)), on=styles.list)
    alone.until(lambda: styles.list.chosen == "hum" and alone.app_state.session.ab_loop)
    alone.until(lambda: styles.example.seconds == pytest.approx(0.7, abs=0.05))
    assert alone.window.try_.stage.title.whole == "melody" and not styles.search.text()


def test_a_folder_is_stepped_through_and_rendered_as_a_batch(user, tmp_path, monkeypatch):
    view, loops = user.window.try_, tmp_path / "loops"
    for name in ("a.wav", "keys/c.wav"):
        save(loops / name, melody(0.5))
    (loops / "b.wav").write_text("not audio")
    (loops / "notes.txt").touch()
    user.open(loops)
    assert view.batch.counter.text() == "Clip 1 of 3" and "notes.txt" in view.sound.remarks.toPlainText()
    user.click(view.batch.later)
    user.sees("b.wav")
    user.press("Ctrl+Down")
    user.until(lambda: view.stage.title.whole == "c")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "out"))
    user.click(view.batch.render_)
    user.sees("Rendered 2 of 3 clips")
    made = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.*"))
    assert made == ["a_erhu_1.wav", "keys/c_erhu_1.wav"] and "b.wav: Failed" in view.sound.remarks.toPlainText()
    user.click(view.batch.render_)
    user.click(view.batch.cancel)
    user.sees("Cancelled. What was finished is in")
    user.open(loops / "a.wav")
    assert not view.batch.isVisible()
