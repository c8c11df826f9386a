import time

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QTextDocument
from PyQt6.QtWidgets import QFileDialog, QLabel

from playing import clip, line
from retimbre.styles.blend import blend_of, saved_blend
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset, read_preset
from retimbre.styles.library import FACTORY, Library
from sounds import RATE, note, save, strongest_hz


@pytest.fixture
def library(home):
    return Library(home)


@pytest.fixture
def hum(tmp_path, library):
    path = save(tmp_path / "hum.wav", note(110, 0.5))
    library.save(Preset("hum", gather([path])[0]))
    return path


def names(view):
    return [entry.name for entry in view.cards.entries]


def test_dropped_audio_becomes_a_style_and_never_replaces_one(hum, alone, library):
    view = alone.go("Library")
    assert alone.drop(hum) == Qt.DropAction.CopyAction
    alone.sees("Made “hum 2”")
    assert view.name.text() == "hum 2"
    assert library.load("hum 2").digest == library.load("hum").digest
    assert alone.until(lambda: view.timeline.lanes[0].sound).seconds == pytest.approx(0.5)
    assert alone.until(lambda: view.cards.spectrogram(view.cards.current)).width() > 100


def test_search_and_tags_narrow_the_grid(hum, alone):
    view = alone.select_style("hum")
    alone.type(view.tags, "drone, Low , drone")
    alone.sees("Saved “hum”")
    assert view.tags.text() == "drone, Low"
    alone.press("Ctrl+F")
    assert view.search.hasFocus()
    alone.type(view.search, "low HU")
    assert names(view) == ["hum"]
    alone.type(view.search, "")
    shelves = [shelf.title for shelf in view.shelves.rows]
    alone.click_row(view.shelves, shelves.index("Yours"))
    assert names(view) == ["hum"]
    alone.click_row(view.shelves, shelves.index("lead"))
    assert names(view) == ["chiptune", "robot-voice", "supersaw", "talk-box"]
    alone.type(view.search, "no such thing")
    assert names(view) == []
    assert not view.delete.isEnabled()


def test_rename_duplicate_delete_and_undo(hum, alone, library):
    view, digest = alone.select_style("hum"), library.load("hum").digest
    alone.click(view.try_)
    alone.go("Library")
    alone.type(view.name, "erhu")
    alone.sees("already a style called 'erhu'")
    assert view.name.text() == "hum"
    alone.type(view.name, "buzz")
    alone.sees("Renamed to “buzz”")
    assert alone.window.try_.styles.list.chosen == "buzz"
    alone.click(view.duplicate)
    alone.sees("Made “buzz 2”")
    alone.click(view.delete)
    alone.until(lambda: "buzz 2" not in names(view))
    assert not library.find("buzz 2")
    alone.click(alone.window.remedy)
    alone.sees("Brought back “buzz 2”")
    assert library.load("buzz 2").digest == digest


def test_a_changed_factory_style_can_be_deleted_and_brought_back(alone, library):
    view = alone.select_style("erhu")
    assert not view.delete.isEnabled()
    alone.click(view.tabs["Settings"])
    alone.type(view.dials.rows["strength"].control, "0.3", enter=False)
    view.dials.rows["mix"].slider.setValue(40)
    alone.click(view.save)
    alone.sees("Saved “erhu”")
    assert library.entry("erhu").header.settings == {"strength": 0.3, "mix": 0.4}
    assert alone.window.try_.sound.dials.rows["strength"].control.value() == 0.3
    alone.click(view.delete)
    alone.until(lambda: view.cards.current.factory)
    alone.press("Ctrl+Z")
    alone.sees("Brought back “erhu”")
    assert library.entry("erhu").header.settings == {"strength": 0.3, "mix": 0.4}


def test_export_and_import(hum, alone, library, tmp_path, save_as, monkeypatch):
    view, file = alone.select_style("hum"), tmp_path / "shared.safetensors"
    save_as(file.with_suffix(""))
    assert not view.export_bare.isEnabled()
    view.export_whole.trigger()
    alone.sees("It includes the example recording")
    assert read_preset(file).digest == library.load("hum").digest
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(file)], ""))
    alone.click(view.import_)
    alone.sees("Imported “hum 2”")


def test_changes_made_elsewhere_appear_and_leave_typing_alone(hum, alone, library):
    view = alone.select_style("hum")
    alone.type(view.tags, "half typ", enter=False)
    library.add(FACTORY / "erhu.safetensors", name="from a DAW")
    alone.until(lambda: "from a DAW" in names(view))
    assert "from a DAW" in (entry.name for entry in alone.window.try_.styles.list.entries)
    assert (view.name.text(), view.tags.text()) == ("hum", "half typ")


def test_a_change_elsewhere_keeps_the_scroll_position(hum, alone, library):
    cards = alone.go("Library").cards
    alone.window.resize(alone.window.minimumSizeHint())
    bar = cards.verticalScrollBar()
    bar.setValue(bottom := alone.until(bar.maximum))
    library.rename("hum", "hun")
    alone.until(lambda: "hun" in names(alone.window.library))
    cards.grab()
    assert bar.value() == bottom


def test_a_corrupt_preset_is_named_and_the_rest_are_listed(hum, alone, library, tmp_path):
    view = alone.go("Library")
    (library.folder / "broken.safetensors").write_bytes(b"not a preset")
    alone.until(view.problem.isVisible)
    assert "broken.safetensors is not a usable Retimbre preset" in view.problem.text()
    assert "Export or learn it again" in view.problem.text()
    assert "hum" in names(view)
    (tmp_path / "text.wav").write_text("not audio")
    alone.drop(tmp_path / "text.wav")
    alone.sees("Export it as WAV or FLAC")


def test_markup_in_a_name_stays_text(hum, alone):
    name, view = "<b>x</b> & {y}", alone.select_style("hum")
    alone.type(view.name, name)
    alone.sees(f"Renamed to “{name}”")
    tooltip = QTextDocument()
    tooltip.setHtml(view.cards.currentIndex().data(Qt.ItemDataRole.ToolTipRole))
    assert tooltip.toPlainText() == name
    alone.click(view.try_)
    assert alone.window.try_.styles.list.chosen == name
    ours = [label for label in alone.window.findChildren(QLabel) if label.text()]
    assert {label.textFormat() for label in ours} == {Qt.TextFormat.PlainText}


def test_a_long_recording_shows_its_progress_and_can_be_cancelled(hum, alone, library, monkeypatch):
    def endless(sources, scratch, tick):
        for _ in range(3000):
            tick(0.25)
            time.sleep(0.01)

    monkeypatch.setattr("retimbre_gui.state.library_model.gather", endless)
    alone.go("Library")
    alone.drop(hum)
    alone.sees("Making “hum 2”: 25%")
    alone.click(alone.window.remedy)
    alone.sees("No style was made")
    assert not library.find("hum 2")


def test_a_unit_is_heard_corrected_and_switched_off(alone, library):
    def corrections():
        return [(round(one.heard), one.root, one.off) for one in library.entry("two").header.clips[0].corrections]

    library.save(Preset("two", gather([clip(line([64, 57]))])[0]))
    view = alone.select_style("two")
    units = view.units
    assert [unit.root for unit in alone.until(lambda: units.units)] == ["A3", "E4"]
    alone.click_row(units.table, 1)
    sound = alone.until(lambda: view.transport.ab_loop).sound
    assert strongest_hz(sound.samples[:, 0]) == pytest.approx(220, rel=0.01)

    alone.pick(units.root, "A4")
    alone.until(lambda: units.current.about == "Corrected from A3")
    assert corrections() == [(57, 69, False)]
    alone.click(units.check)
    alone.until(lambda: view.transport.ab_loop and "plain A4" in view.timeline.lanes[0].title)
    both = view.transport.ab_loop.sound.samples[:, 0]
    assert [strongest_hz(both[: RATE // 3]), strongest_hz(both[-RATE // 2 :])] == pytest.approx([220, 440], rel=0.02)

    alone.click(units.use)
    alone.until(lambda: units.current.about == "Switched off")
    assert corrections() == [(57, 69, True)]
    alone.click_row(units.table, 2)
    assert units.use.isChecked() and not units.use.isEnabled()
    alone.click_row(units.table, 1)
    alone.pick(units.root, "A3")
    alone.until(lambda: units.current.about == "Held note")
    assert corrections() == []


def test_a_saved_blend_is_heard_and_sampled_but_not_learned(hum, alone, library, tmp_path, save_as):
    library.save(saved_blend("pair", blend_of(["hum", "hum:0.25"], library), {}))
    view = alone.select_style("pair")
    assert alone.until(lambda: view.timeline.seconds) == pytest.approx(1)
    assert "Saved blend" in view.about.whole and not view.learn.isEnabled() and not view.export_bare.isEnabled()
    save_as(tmp_path / "pair.sfz")
    view.export_keys.trigger()
    alone.sees("Keep the two together")
