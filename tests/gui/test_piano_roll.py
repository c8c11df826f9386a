"""Editing notes with the mouse and the keys, and what becomes of the edits."""

import mido
import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import QEvent, QPoint, QPointF, Qt
from PyQt6.QtGui import QDrag, QMouseEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from playing import beat, between, cents_from, line
from retimbre.score.note_file import read_notes
from retimbre_gui.state.note_store import edits_of, notes_file
from sounds import save

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
TUNE = line([60, 62, 63, 67], 0.4, 0.1)


class Roll:
    """The open piano roll, in seconds and keys."""

    def __init__(self, user, path):
        self.user, self.stage, self.editor = user, user.window.try_.stage, user.app_state.editor
        self.canvas, self.bar = self.stage.roll, self.stage.roll_bar
        user.open(path)
        if not user.app_state.session.editing:
            user.press("E")
        user.until(lambda: self.editor.notes is not None and self.canvas.axes.scroll)

    @property
    def notes(self):
        notes = self.editor.notes
        rows = zip(notes.rows["start"].round(1), notes.ends.round(1), notes.semitones, strict=True)
        return sorted(tuple(map(float, row)) for row in rows)

    def at(self, time, key):
        return QPoint(round(self.canvas.axes.x_of(time)), round(self.canvas.axes.y_of(key)))

    def drag(self, start, end, held=PLAIN):
        first, last = (one if isinstance(one, QPoint) else self.at(*one) for one in (start, end))
        QTest.mousePress(self.canvas, LEFT, held, first)
        move(self.canvas, last, held)
        QTest.mouseRelease(self.canvas, LEFT, held, last)

    def click(self, time, key, held=PLAIN):
        QTest.mouseClick(self.canvas, LEFT, held, self.at(time, key))

    def double_click(self, time, key):
        self.click(time, key)
        QTest.mouseDClick(self.canvas, LEFT, pos=self.at(time, key))
        QTest.mouseRelease(self.canvas, LEFT, pos=self.at(time, key))

    def third_sounds_at(self, key):
        return abs(cents_from(between(self.user.audition().patch.sound.samples[:, 0], 1.1, 1.35), key)) < 15


def move(widget, place, held=PLAIN):
    event = QMouseEvent(QEvent.Type.MouseMove, QPointF(place), QPointF(place), Qt.MouseButton.NoButton, LEFT, held)
    QApplication.sendEvent(widget, event)


@pytest.fixture
def tune(tmp_path, request):
    """Edits follow a clip's audio, and some tests share a home, so each has a clip of its own length."""
    return save(tmp_path / "tune.wav", np.pad(TUNE, (0, len(request.node.name))))


def test_a_dragged_note_is_heard_undone_and_there_after_a_crash(alone, launch, tune, tmp_path):
    audio, roll = tune.read_bytes(), Roll(alone, tune)
    start = roll.editor.notes.rows["start"][2]
    assert roll.third_sounds_at(63)
    roll.drag((1.2, 63), (1.205, 64))
    assert roll.editor.notes.rows["start"][2] == start and roll.third_sounds_at(64)
    alone.press("Ctrl+Z")
    assert roll.third_sounds_at(63) and alone.app_state.session.edited is None
    alone.click(alone.window.history.redo)
    file = notes_file(alone.app_state.session.folder)
    alone.until(lambda: file.exists() and read_notes(file).semitones[2] == 64)
    assert tune.read_bytes() == audio and edits_of(tune, alone.home) == file
    again = Roll(launch(alone.home), tune.rename(tmp_path / "moved.wav"))  # the first window was never closed
    assert [key for *_, key in again.notes] == [60, 62, 64, 67] and again.third_sounds_at(64)
    again.bar.revert.trigger()
    again.user.until(lambda: not file.exists() and again.editor.notes is not None)
    assert again.third_sounds_at(63)


def test_the_mouse_and_the_keys_edit_as_in_a_daw(alone, tune):
    roll = Roll(alone, tune)
    heard, style = roll.notes, alone.app_state.prefs.style
    assert heard == [(0, 0.4, 60), (0.5, 0.9, 62), (1, 1.4, 63), (1.5, 1.9, 67)]
    alone.press("Q")
    alone.sees("Type the clip's tempo")
    alone.type(roll.stage.tempo, "150")
    roll.drag(roll.at(roll.editor.notes.ends[0], 60) - QPoint(2, 0), (0.21, 60))
    roll.double_click(0.7, 62)
    roll.double_click(0.63, 65)
    alone.press("Shift+Right")
    assert roll.notes == [(0, 0.2, 60), (0.6, 0.8, 65), *heard[2:]]
    alone.click(roll.bar.tools["split"])
    roll.click(1.71, 67)
    alone.press("Down")
    assert roll.notes[3:] == [(1.5, 1.7, 67), (1.7, 1.9, 66)]
    alone.press("1")
    roll.drag((1.45, 68), (1.8, 65))
    alone.press("Ctrl+J")
    assert [note[:2] for note in roll.notes[3:]] == [(1.5, 1.9)]
    alone.press("Backspace")
    roll.drag((0.1, 60), (1.5, 62), Qt.KeyboardModifier.ControlModifier)
    alone.press("Ctrl+D")
    alone.press("Esc")
    alone.pick(roll.bar.scale, "D major")
    alone.press("S")
    assert roll.notes[0][:2] == (0, 0.2) and roll.notes[3:] == [(1.4, 1.6, 62), (1.6, 1.8, 62)]
    assert {key % 12 for *_, key in roll.notes} <= {2, 4, 6, 7, 9, 11, 1}
    alone.pick(roll.bar.division, "1/4")
    alone.press("Q")
    assert roll.editor.notes.rows["start"][:3] / 0.4 == pytest.approx(
        np.rint(roll.editor.notes.rows["start"][:3] / 0.4)
    )
    while alone.window.history.undo.isEnabled():
        alone.press("Ctrl+Z")
    assert roll.notes == heard and alone.app_state.prefs.style == style
    alone.press("Esc")
    alone.press("Down")
    assert alone.app_state.prefs.style != style, "with no selection, the arrows step through the styles"
    alone.press("E")
    alone.press("Q")
    assert not alone.app_state.history.canUndo(), "a closed roll takes no keys"


def test_the_view_zooms_follows_the_playhead_and_loops_a_selection(alone, tune):
    roll = Roll(alone, tune)
    roll.click(0.2, 60)
    alone.press("Z")
    timeline = roll.stage.timeline
    assert timeline.view == pytest.approx((0, 0.48), abs=0.03)
    alone.press("Ctrl+L")
    assert alone.app_state.session.region == pytest.approx((0, 0.4), abs=0.02)
    alone.press("Esc")
    QApplication.sendEvent(roll.canvas, QEvent(QEvent.Type.Leave))
    for time in (0.4, 0.5):
        timeline.set_playhead(time)
    assert timeline.view[0] == 0.5 == roll.canvas.time_bar.value() / 1000


def test_a_batch_plays_each_clips_own_edits(user, tune, tmp_path):
    roll = Roll(user, tune)
    roll.drag((1.2, 63), (1.2, 65))
    user.until(lambda: edits_of(tune, user.home))
    app_state = user.app_state
    user.drop(tune, save(tmp_path / "plain.wav", TUNE / 2))
    user.until(lambda: app_state.batch.clips)
    app_state.batch.render(tmp_path / "out", app_state.controls.styles, {}, print)
    user.sees("Rendered 2 of 2")
    for name, key in (("tune", 65), ("plain", 63)):
        [file] = (tmp_path / "out").glob(f"{name}*.wav")
        assert abs(cents_from(between(soundfile.read(file)[0], 1.1, 1.35), key)) < 15


def test_a_hit_is_dragged_to_another_drum(alone, tmp_path):
    roll = Roll(alone, save(tmp_path / "beat.wav", beat(["kick", "hat", "kick"])))
    left, top, _, _ = (edge[0] for edge in roll.canvas.axes.boxes(roll.editor.notes))
    place = QPoint(round(left) + 3, round(top) + 4)
    roll.drag(place, place - QPoint(0, roll.canvas.axes.lane))
    assert roll.editor.notes.rows["drum"][0] == 1


def test_a_take_and_the_dragged_midi_have_the_edited_notes(user, tune, monkeypatch):
    dragged = []
    monkeypatch.setattr(QDrag, "exec", lambda drag, _: dragged.append(drag.mimeData().urls()[0].toLocalFile()))
    roll = Roll(user, tune)
    user.type(roll.stage.tempo, "90")
    roll.drag((1.2, 63), (1.2, 65))
    take = user.keep()
    for count, source in enumerate((roll.bar.take, roll.bar.midi)):
        QTest.mousePress(source, LEFT, pos=QPoint(5, 5))
        move(source, QPoint(40, 40))
        user.until(lambda count=count: dragged[count:])
        QTest.mouseRelease(source, LEFT, pos=QPoint(40, 40))
    assert abs(cents_from(between(soundfile.read(dragged[0])[0], 1.1, 1.35), 65)) < 15
    messages = list(mido.MidiFile(dragged[1]))
    starts = [
        (at, one.note)
        for at, one in zip(np.cumsum([m.time for m in messages]), messages, strict=True)
        if one.type == "note_on"
    ]
    assert np.array(starts) == pytest.approx(np.array([(0, 60), (0.5, 62), (1, 65), (1.5, 67)]), abs=0.02)
    assert [round(mido.tempo2bpm(one.tempo)) for one in messages if one.type == "set_tempo"] == [90]

    roll.double_click(1.2, 65)
    user.click(roll.bar.take)
    user.until(user.window.try_.takes.recall.height)
    user.click_row(user.window.try_.takes.list, 0, 1)
    user.click(user.window.try_.takes.recall)
    user.until(lambda: len(roll.notes) == 4)
    assert roll.notes[2][2] == 65 and "piano roll" in take.describe(brief=True)
    user.app_state.controls.set("method", "diffusion")
    assert roll.third_sounds_at(65), "the engine's auditions get the notes too"


def test_notes_that_cannot_be_read_are_reported_and_set_aside(alone, tune):
    alone.open(tune)
    (file := notes_file(alone.app_state.session.folder)).parent.mkdir(parents=True)
    file.write_bytes(b"damaged")
    roll = Roll(alone, tune)
    alone.sees("Cannot use the notes")
    roll.double_click(0.2, 60)
    alone.close()
    assert len(read_notes(file)) == 3 and [one.read_bytes() for one in file.parent.glob("unread-*")] == [b"damaged"]


def test_undo_returns_to_the_clip_that_was_edited(alone, tune, tmp_path):
    roll = Roll(alone, tune)
    roll.double_click(0.2, 60)
    roll.double_click(0.7, 62)
    assert len(Roll(alone, save(tmp_path / "other.wav", TUNE[::-1])).notes) == 4
    alone.press("Ctrl+Z")
    alone.until(lambda: alone.app_state.session.path == tune)
    assert [key for *_, key in roll.notes] == [62, 63, 67]
