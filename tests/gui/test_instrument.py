"""The Play view, MIDI clips, curves and SFZ export."""

import pytest
import soundfile
from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest

from jacks import MICROPHONE_HZ, audio_ports, microphone, record
from playing import hertz
from sequences import key, midi_file
from sounds import melody, save

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def test_the_computers_keys_and_the_mouse_play_through_a_real_stream(jack, alone, tmp_path):
    alone.play_through_jack()
    view = alone.go("Play")
    alone.pick(view.style_, "chiptune")
    alone.until(lambda: view.title.whole == "Playing chiptune")
    QTest.keyClick(view.piano, "z")
    QTest.keyPress(view.piano, "h")
    assert record(tmp_path / "a.wav", alone.until)[0] == pytest.approx(220, abs=3)
    QTest.keyPress(view.piano, Qt.Key.Key_Space)
    QTest.keyRelease(view.piano, "h")
    view.wheel.setValue(0)
    assert record(tmp_path / "a.wav", alone.until)[0] == pytest.approx(hertz(55), abs=3)
    QTest.keyRelease(view.piano, Qt.Key.Key_Space)
    view.wheel.sliderReleased.emit()
    QTest.mousePress(view.piano, LEFT, pos=view.piano.box_of(73).center().toPoint())
    assert record(tmp_path / "a.wav", alone.until)[0] == pytest.approx(hertz(73), abs=3)
    view.input.dials.rows["transpose"].control.setValue(-5)
    QTest.mousePress(view.piano, LEFT, pos=view.piano.box_of(75).center().toPoint())
    assert record(tmp_path / "a.wav", alone.until)[0] == pytest.approx(hertz(70), abs=3)
    view.piano.clearFocus()
    assert record(tmp_path / "a.wav", alone.until)[1] < -100
    alone.go("Try")
    alone.until(lambda: not audio_ports())


def test_singing_through_the_window_with_its_meter_gate_and_dials(jack, alone, tmp_path):
    def hears(condition):
        alone.until(lambda: condition(*record(tmp_path / "a.wav", alone.until)))

    with microphone("Test Mic"):
        alone.play_through_jack()
        view = alone.go("Play")
        alone.pick(view.style_, "chiptune")
        alone.until(lambda: view.title.whole == "Playing chiptune" and audio_ports())
        assert not audio_ports("in") and not view.input.meter.isVisible()
        assert view.input.dials.rows["tone"].name.isVisible() and not view.input.dials.rows["mix"].name.isVisible()
        alone.pick(view.source, "Test Mic (JACK Audio Connection Kit)")
        alone.until(lambda: -30 < view.input.meter.held < -5)
        alone.type(view.input.dials.rows["transpose"].control, "-5")
        view.input.gate.setValue(view.input.gate.maximum())
        hears(lambda _, level: level < -100)
        view.input.gate.setValue(10)
        alone.go("Try")
        hears(lambda pitch, _: pitch == pytest.approx(MICROPHONE_HZ * 2 ** (-5 / 12), abs=3))
        assert "●" in alone.window.tabs["Play"].text()
        alone.click(alone.go("Play").power)
        alone.click(view.power)
        alone.until(lambda: view.title.whole == "Playing chiptune" and audio_ports())
        assert not audio_ports("in") and view.source.chosen is None


def test_a_program_change_chooses_the_style_and_a_missing_output_is_named(alone):
    alone.app_state.prefs.output = "Horn"
    view = alone.go("Play")
    alone.app_state.playing.send("program_change", program=1)
    alone.until(lambda: view.style_.chosen == "chiptune" and view.title.whole == "Cannot play")
    assert any(words in view.status.text() for words in ("Horn is not connected", "no audio output", "PortAudio"))


def test_a_sample_goes_on_the_keys_from_the_library_or_by_a_drop(alone, tmp_path):
    alone.click(alone.select_style("guitar").keys)
    view = alone.window.view
    assert view.piano.isVisible() and view.style_.chosen == "guitar"
    alone.drop(save(tmp_path / "pluck.wav", melody(1)))
    alone.until(lambda: alone.app_state.playing.keyboard.style == "pluck" == view.style_.chosen)


def test_sfz_export(alone, save_as, tmp_path):
    save_as(tmp_path / "chiptune.sfz")
    alone.select_style("chiptune").export_keys.trigger()
    alone.sees("Keep the two together")
    assert "<region>" in (tmp_path / "chiptune.sfz").read_text()


def test_a_midi_file_is_a_clip(user, tmp_path):
    user.open(midi_file(tmp_path / "riff.mid", key(60, 0, 0.5), key(67, 0.5, 1)))
    assert user.window.try_.stage.about.text().endswith("MIDI") and user.window.try_.stage.title.whole == "riff"
    assert user.until(lambda: user.app_state.session.heard).semitones.tolist() == [60, 67]
    assert user.audition().patch.sound.seconds > 1
    assert soundfile.info(user.keep().path).duration > 1 and user.app_state.session.ab_loop.on_b
    (tmp_path / "cut.mid").write_bytes((tmp_path / "riff.mid").read_bytes()[:25])
    user.drop(tmp_path / "cut.mid")
    user.sees("cut off")


def test_a_drawn_curve_is_rendered_recalled_and_left_with_its_clip(user, tmp_path):
    user.open(save(tmp_path / "drawn.wav", melody(2) * 0.77))
    view, controls = user.window.try_.stage, user.app_state.controls
    user.pick(view.curve, "Mix curve")
    user.until(lambda: view.editor.isVisible() and view.editor.width() == view.timeline.width())

    def at(time, value):
        return view.editor.position_of(time, value).toPoint()

    for point in (1.5, 1), (0.5, 0), (1, 0.5):
        QTest.mouseClick(view.editor, LEFT, pos=at(*point))
    QTest.mouseClick(view.editor, RIGHT, pos=at(1, 0.5))
    QTest.mousePress(view.editor, LEFT, pos=at(1.5, 1))
    QTest.mouseMove(view.editor, at(1.8, 1))
    QTest.mouseRelease(view.editor, LEFT, pos=at(1.8, 1))
    drawn = controls.curves["mix"]
    assert sum(drawn, ()) == pytest.approx((0.5, 0, 1.8, 1), abs=0.01)
    assert not user.window.try_.sound.dials.rows["mix"].control.isEnabled()
    assert "mix curve" in user.keep().describe(brief=True)
    user.click(view.erase)
    assert not controls.curves and not view.editor.isVisible()
    user.click_row(user.window.try_.takes.list, 0, 2)
    user.click(user.window.try_.takes.recall)
    assert controls.curves == {"mix": drawn} and view.editor.isVisible()
    user.open(save(tmp_path / "other.wav", melody(1)))
    assert not controls.curves
