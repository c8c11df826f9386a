"""Recording in the window, from a JACK server."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from jacks import JACK_RATE, MICROPHONE_HZ, microphone
from retimbre.styles.library import Library
from sounds import strongest_hz


def recorded_for(user, seconds):
    return user.until(lambda: (tape := user.app_state.recording.tape) and tape.seconds > seconds and tape.path)


def test_a_clip_lines_up_with_the_click_and_opens_at_its_tempo(jack, alone):
    """The output comes back in the two periods that the server states: one for the loop, and one in a client."""
    with subprocess.Popen(["jack_latent_client", "2048"], stdout=subprocess.DEVNULL) as cable:
        try:
            alone.play_through_jack()
            alone.click(alone.go("Try").stage.record)
            view = alone.window.view
            alone.pick(view.source, "system (JACK Audio Connection Kit)")
            alone.until(lambda: (keys := alone.app_state.playing.keyboard) and keys.output.is_hearing)
            view.input.gate.setValue(view.input.gate.maximum())
            for ports in ("PortAudio:out_0", "latent:input"), ("latent:output", "PortAudio:in_0"):
                subprocess.run(["jack_connect", *ports], check=True)
            alone.type(view.record.tempo, "288")
            alone.click(view.record.buttons["clip"])
            recorded_for(alone, 0.7)
            alone.press("F9")
            session = alone.app_state.session
            clip = alone.until(lambda: session.ab_loop).sound
        finally:
            cable.terminate()
    assert alone.window.view is alone.window.try_ and session.grid.bpm == 288
    beats = clip.samples[:30_000, 0].reshape(3, -1)
    assert (np.abs(beats) > 0.01).argmax(1).tolist() == [1, 1, 1]


def test_an_example_outlasts_a_crash_and_is_trimmed_and_saved(jack, alone, home):
    with microphone("Test Mic"):
        alone.play_through_jack()
        prefs = alone.app_state.prefs
        prefs.microphone, prefs.count_in = "Test Mic", 0
        alone.click(alone.go("Play").record.buttons["example"])
        path = Path(recorded_for(alone, 1.3))
        alone.app_state.playing.keyboard.output._process.kill()
        alone.sees("What came before that is kept")
    pitch = strongest_hz(soundfile.read(path)[0], JACK_RATE)
    assert round(pitch / MICROPHONE_HZ, 1) in (1, 3)  # of its left channel, and its right
    assert not alone.app_state.playing.source
    new = alone.window.training.new
    assert alone.until(lambda: new.isVisible() and new.timeline.seconds) > 1.1
    alone.drag(new.timeline, 0.3, 1)
    alone.type(new.name, "my hum", enter=False)
    alone.click(new.save)
    alone.until(lambda: prefs.style == "my hum" and alone.window.view is alone.window.try_)
    saved = Library(home).entry("my hum").header
    assert saved.seconds == pytest.approx(0.7, abs=0.02) and not saved.learned
    assert [one.path for one in alone.app_state.recording.recordings] == [path]


def test_an_input_that_cannot_be_opened_records_nothing(alone, home):
    alone.app_state.prefs.microphone = "no such microphone"
    alone.press("F9")
    alone.sees("Nothing was recorded")
    assert not (home / "recordings").exists() and not alone.app_state.recording.purpose
