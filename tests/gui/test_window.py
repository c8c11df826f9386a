import json
import os
import subprocess
import sys
import threading

import pytest
from PyQt6.QtWidgets import QAbstractSlider, QAbstractSpinBox, QComboBox, QFileDialog, QPushButton, QSplitter

from retimbre.errors import RetimbreError
from retimbre.front_row import FRONT_ROW
from retimbre.home import store_device, stored_device
from retimbre.methods.diffusion.backbones import download
from retimbre.methods.registry import METHODS
from retimbre.settings import SETTINGS
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import read_prefs
from sequences import key, midi_file
from sounds import melody, save


def test_the_command_opens_the_window_and_loads_no_torch(home):
    script = """
import sys
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.widgets.cards import Cards
from retimbre_bridge.cli import main

EngineConnection.start = lambda _: None
Cards._keep = lambda cards, *_: print(cards.window().windowTitle(), "torch" in sys.modules) or cards.window().close()
sys.argv = ["retimbre", "gui"]
main()
"""
    home.mkdir()
    (home / "window.json").write_text('{"view": "Library"}')
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=180)
    assert (done.returncode, done.stdout) == (0, "Retimbre False\n"), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_command_says_so():
    bare = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "QT_QPA_PLATFORM"}
    done = subprocess.run([sys.executable, "-m", "retimbre_bridge", "gui"], capture_output=True, text=True, env=bare)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no display" in done.stderr


def test_layout_theme_clip_and_settings_are_remembered(alone, launch, tmp_path):
    alone.open(save(tmp_path / "riff.wav", melody(1)))
    alone.pick(alone.window.try_.sound.other, "water")
    alone.type(alone.window.try_.sound.dials.rows["strength"].control, "0.4")
    dark = alone.window.grab().toImage().pixelColor(3, 300).lightness()
    alone.press("Ctrl+T")
    alone.window.findChild(QSplitter, "takes").setSizes([300, 310])
    sizes = alone.window.findChild(QSplitter, "takes").sizes()
    alone.press("Ctrl+3")
    alone.close()

    again = launch(alone.home)
    assert again.window.view is again.window.training
    assert again.window.grab().toImage().pixelColor(3, 300).lightness() > dark + 150
    view = again.go("Try")
    again.until(lambda: view.stage.title.whole == "riff")
    assert (view.sound.other.chosen, view.sound.dials.rows["strength"].control.value()) == ("water", 0.4)
    now = again.window.findChild(QSplitter, "takes").sizes()
    assert now[0] / sum(now) == pytest.approx(sizes[0] / sum(sizes), abs=0.05)


def test_saved_preferences_open_whoever_wrote_them(no_engine, launch, home):
    home.mkdir()
    later = {"version": 2, "theme": "light", "settings": {"unheard_of": 1}, "view": "Later", "new": [1]}
    (home / "window.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(later, indent=1).replace("\n", "\r\n").encode())
    launch(home).close()
    assert read_prefs(home)[0].model_dump(include={"theme", "new"}) == {"theme": "light", "new": [1]}
    (home / "window.json").write_bytes(b"\xff{")
    assert read_prefs(home)[0].theme == "dark"


def test_the_preferences_of_version_0_3_open_whole(no_engine, launch, home, tmp_path):
    home.mkdir()
    stored = {
        "version": 1,
        "theme": "light",
        "view": "Try",
        "output": "Speakers",
        "keyboard": "Keys",
        "clips": [str(save(tmp_path / "riff.wav", melody(1))), str(tmp_path / "older.wav")],
        "style": "water",
        "other": "birds",
        "share": 0.255,
        "settings": {"strength": 0.4, "method": "cyclebegan", "seed": 7, "curve": "mix=0:0,1:1"},
        "hidden": [str(home / "takes" / "riff" / "riff_erhu_1.wav")],
        "plans": {"mine": {"learner": "ti", "iterations": 9, "backbone": "compact", "source": None, "force": True}},
    }
    (home / "window.json").write_text(json.dumps(stored))
    user = launch(home)
    user.until(lambda: user.app_state.session.ab_loop)
    assert user.app_state.controls.values["method"] == "sampler", "as these styles are no voices"
    user.close()
    assert json.loads((home / "window.json").read_text()).items() >= stored.items()


def test_a_typo_in_the_preferences_costs_one_value_and_the_file_is_kept(no_engine, launch, home, monkeypatch):
    home.mkdir()
    text = '{"theme": "light" "share": "0.25", "settings": {"mix": "0.5", "strength": 7}, "style": "water",}'
    (home / "window.json").write_text(text, "utf-16")
    warnings = []
    monkeypatch.setattr(Notices, "warn", lambda _, text: warnings.append(text))
    user = launch(home)
    assert "not JSON" in user.until(lambda: warnings)[0] and "strength" in warnings[0]
    user.close()
    prefs, problem = read_prefs(home)
    assert (prefs.theme, prefs.share, prefs.settings, prefs.style) == ("light", 0.25, {"mix": 0.5}, "water")
    assert not problem and [kept.read_text("utf-16") for kept in home.glob("window.*.json")] == [text]


def test_an_edit_made_while_the_window_is_open_is_not_undone(alone):
    alone.press("Ctrl+T")
    alone.home.mkdir(exist_ok=True)
    (alone.home / "window.json").write_text('{"style": "birds"}')
    alone.close()
    assert read_prefs(alone.home)[0].model_dump(include={"theme", "style"}) == {"theme": "light", "style": "birds"}


def test_the_choice_of_device_is_stored_for_every_way_in(alone):
    store_device(alone.home, "cuda:1")
    device = alone.go("Engine").device
    alone.until(lambda: device.chosen == "cuda:1")
    for title, name in (("CPU", "cpu"), ("Automatic", "auto")):
        alone.pick(device, title)
        alone.sees("Saved")
        assert stored_device(alone.home) == name


def test_every_sound_setting_has_a_dial_and_every_control_a_tooltip(alone):
    sound = {name for name, setting in SETTINGS.items() if setting.sound}
    assert sound == set(alone.window.library.dials.rows) < set(alone.window.try_.sound.dials.rows)
    controls = alone.window.findChildren((QPushButton, QComboBox, QAbstractSpinBox, QAbstractSlider))
    bare = [each for each in controls if not each.toolTip() and not each.inherits("QScrollBar")]
    assert bare == [alone.window.remedy]
    assert alone.window.minimumSizeHint().height() <= 650
    assert alone.window.minimumSizeHint().width() <= 1024


def test_a_region_is_dragged_typed_and_cleared(alone, tmp_path):
    ab_loop, view = alone.open(save(tmp_path / "riff.wav", melody(2))), alone.window.try_.stage
    alone.drag(view.timeline, 1.5, 0.5)
    assert (view.region.start.value(), view.region.end.value()) == pytest.approx((0.5, 1.5), abs=0.01)
    alone.drag(view.timeline, 1.5, 1.0)
    assert alone.app_state.session.region == pytest.approx((0.5, 1.0), abs=0.01)
    alone.type(view.region.start, "0.25")
    assert alone.app_state.session.region[0] == 0.25
    ab_loop.read(10 * ab_loop.sound.rate + 1)
    assert 0.25 <= ab_loop.position < 1.01
    alone.click(view.region.whole)
    assert alone.app_state.session.region is None


def test_a_bad_clip_leaves_the_open_one(alone, tmp_path):
    ab_loop = alone.open(save(tmp_path / "riff.wav", melody(1)))
    (tmp_path / "empty.wav").touch()
    alone.drop(tmp_path / "empty.wav")
    alone.sees("is empty. Export it again")
    assert alone.app_state.session.ab_loop is ab_loop
    assert alone.window.try_.stage.title.whole == "riff"


def test_the_download_shows_progress_and_can_be_stopped_retried_and_finished(alone, monkeypatch):
    view, go_on, offline = alone.go("Engine"), threading.Event(), [True]

    def pull(home, progress):
        while not go_on.wait(0.01):
            progress(0.5, "downloading")
        if offline and offline.pop():
            raise RetimbreError("download_failed", "No connection.")
        (home / "backbones" / "riffusion" / "unet").mkdir(parents=True)
        return home

    monkeypatch.setattr(download, "pull_riffusion", pull)
    alone.click(view.fetch)
    alone.until(lambda: view.fetched.whole == f"{download.GIGABYTES / 2:.2f} of {download.GIGABYTES} GB")
    alone.click(view.fetch)
    alone.sees("Stopped the download")
    alone.until(lambda: view.fetch.text() == "Download")
    go_on.set()
    alone.click(view.fetch)
    alone.sees("Check the connection")
    alone.click(alone.window.remedy)
    alone.until(lambda: view.fetched.whole == "Installed")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a real DAW's folder might be found")
@pytest.mark.parametrize("host", ["live", "reaper"])
def test_a_daw_part_is_installed_where_the_user_says_and_removed(alone, monkeypatch, tmp_path, host):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "nobody"))
    (folder := tmp_path / "daw").mkdir()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    hosts = alone.go("Engine").hosts
    alone.click(hosts.buttons[host])
    alone.sees("show where it is")
    alone.click(alone.window.remedy)
    alone.until(lambda: hosts.labels[host].whole == "Installed")
    assert list(folder.rglob("Retimbre/*"))
    alone.click(hosts.buttons[host])
    alone.until(lambda: hosts.labels[host].whole == "Not installed")
    assert not list(folder.rglob("Retimbre/*"))


def test_a_dial_is_hidden_where_it_does_nothing_and_one_that_is_left_out_can_be_set_to_0(alone, tmp_path):
    def hidden():
        return {name for name, dial in dials.items() if not dial.name.isVisible()} - others

    alone.open(save(tmp_path / "riff.wav", melody(0.5)))
    dials = alone.unfold_dials()
    others = {name for name in dials if "sampler" not in SETTINGS[name].methods}
    assert not hidden() and dials["width"].control.text() == "auto"
    for step in 30, 0:
        dials["width"].slider.setValue(step)
        assert alone.app_state.prefs.settings == {"width": step / 100}
    alone.pick(dials["scale"].control, "A minor")
    assert alone.app_state.prefs.settings["scale"] == "A minor"
    alone.open(midi_file(tmp_path / "riff.mid", key(60, 0, 0.3)))
    assert hidden() == {"strength", "mix", "keep_below", "words", "hear"}


def test_the_front_row_comes_first_and_only_the_dials_of_the_method_are_shown(alone):
    def shown():
        return {name for name, dial in dials.items() if dial.control.isVisible() or dial.name.isVisible()}

    dials = alone.go("Try").sound.dials.rows
    assert {name: dials[name].name.text() for name in shown()} == FRONT_ROW
    choice = alone.unfold_dials()["method"].control
    offered = [choice.itemText(at) for at in range(1, choice.count())]
    assert {*METHODS} - {*offered} == {"cyclebegan"}, "which needs a style that was learned as a voice"
    for method in offered:
        alone.pick(choice, method)
        assert shown() == {name for name in dials if method in SETTINGS[name].methods}
    assert dials["ceiling"].control.text() == "auto" and alone.app_state.prefs.settings == {"method": method}
    dials["keep_below"].slider.setValue(12)
    assert alone.app_state.prefs.settings["keep_below"] == 120
    alone.click(advanced := alone.window.try_.sound.dials.advanced)
    assert shown() <= {*FRONT_ROW} and advanced.text() == "Advanced · 2 changed"
