"""The Kit view."""

import pytest
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QDrag, QDropEvent
from PyQt6.QtTest import QTest

from playing import beat
from retimbre.styles.library import Library
from sounds import save

LEFT = Qt.MouseButton.LeftButton


def test_any_part_of_any_recording_can_go_on_a_pad(alone, home):
    alone.app_state.controls.choose("solo-cello", None)
    trimmer = alone.go("Kit").trimmer
    alone.until(lambda: trimmer.timeline.seconds)
    alone.pick(trimmer.recording, trimmer.recording.itemText(2))
    alone.until(lambda: trimmer.timeline.seconds)
    alone.drag(trimmer.timeline, 0.2, 0.5)
    alone.go("Try")
    alone.sees("your own copy")
    example, pin = Library(home).entry("solo-cello").header.pins["kick"]
    assert example == 2 and (pin.start, pin.end) == pytest.approx((8820, 22_050), abs=200)


def test_a_loop_becomes_a_kit_whose_pads_are_dragged_trimmed_and_undone(alone, home, tmp_path, monkeypatch):
    def pins():
        name = alone.app_state.prefs.style
        return {
            pad: (pin.start / 44_100, pin.end / 44_100)
            for pad, (_, pin) in Library(home).entry(name).header.pins.items()
        }

    def drop_on_the_clap(drag, action):
        view.pads["clap"].dropEvent(QDropEvent(QPointF(5, 5), action, drag.mimeData(), LEFT, Qt.KeyboardModifier(0)))

    alone.app_state.prefs.output = "Horn"  # with none, every pinned pad is previewed
    view, heard, session = alone.go("Kit"), [], alone.app_state.kit
    monkeypatch.setattr(alone.app_state.playing, "preview", heard.append)
    monkeypatch.setattr(QDrag, "exec", drop_on_the_clap)
    alone.drop(save(tmp_path / "break.wav", beat(["kick", "hat", "snare", "hat"])))
    alone.until(lambda: session.kit and session.entry.name == "break" and view.strokes)
    assert [tile.text() for tile in view.strokes if tile.isVisible()] == ["Low 1", "Mid 1", "High 1", "High 2"]
    assert [view.pads[pad].caption for pad in ("kick", "snare")] == ["Auto · Low 1", "Auto · Mid 1"]

    QTest.mousePress(view.strokes[0], LEFT)
    QTest.mouseMove(view.strokes[0], view.strokes[0].rect().bottomRight())
    alone.until(lambda: view.pads["clap"].caption.startswith("Pinned") and len(heard) == 2)
    dropped = pins()
    assert dropped["clap"][0] == pytest.approx(0.25, abs=0.01) and view.trimmer.pin.isChecked()
    alone.until(lambda: view.trimmer.timeline.seconds)
    alone.drag(view.trimmer.timeline, dropped["clap"][1], 0.35)
    alone.until(lambda: view.pads["clap"].caption == "Pinned · 0.10 s" and len(heard) == 3)
    assert len(heard[-1].samples) == pytest.approx(4410, abs=100)

    alone.app_state.library_model.rename("break", "my kit")
    alone.sees("Renamed")
    for keys, wanted in ("Ctrl+Z", dropped), ("Ctrl+Z", {}), ("Ctrl+Shift+Z", dropped):
        alone.press(keys)
        alone.sees("Saved")
        assert pins() == wanted
    alone.until(view.trimmer.pin.isChecked)
    alone.click(view.trimmer.pin)
    alone.click(view.strokes[0])
    alone.click(view.leave_out)
    alone.until(lambda: view.strokes[0].caption == "Left out")
    assert not pins() and view.pads["kick"].caption == "Auto · a short note"

    units = alone.select_style("my kit").units
    alone.click(units.kit)
    assert alone.window.view is view and not units.units
