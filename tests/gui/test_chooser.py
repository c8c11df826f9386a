"""The plug-in's window, joined to an instance's slots as its engine joins them."""

import threading

import numpy as np
import pytest
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from playing import line
from retimbre.live.instrument import Instrument
from retimbre.styles.library import Library
from retimbre_bridge.plugin.analyser import Analyser
from retimbre_bridge.plugin.slots import Slots
from retimbre_bridge.plugin.window import Shown
from retimbre_gui.views.chooser import Chooser
from serving import PATIENCE_S
from sounds import save

LEFT, PLAIN, COPY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier, Qt.DropAction.CopyAction


@pytest.fixture
def joined(qtbot, home):
    slots = Slots(np.frombuffer(b"damaged", np.uint8), Analyser(home))
    threading.Thread(target=slots.run, daemon=True).start()
    chooser = Chooser(home, lambda name: slots.choose(2, name))
    chooser.display(Shown(2, "<b>gone", str(slots.outcome(2, "host", wait=True)), True, 1))
    qtbot.waitUntil(lambda: bool(chooser.list.entries), timeout=PATIENCE_S * 1000)
    yield chooser, slots
    chooser.close()
    slots.close()


def test_a_style_is_found_and_then_a_sample_is_dropped_in(qtbot, joined, tmp_path):
    chooser, slots = joined

    def plays(name):
        qtbot.waitUntil(lambda: slots.name_of(2) == name, timeout=PATIENCE_S * 1000)
        return isinstance(slots.outcome(2, "host", wait=True), Instrument) and 2 in dict(slots.stored.held)

    def drop(path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        QApplication.sendEvent(chooser, QDragEnterEvent(QPoint(9, 9), COPY, data, LEFT, PLAIN))
        QApplication.sendEvent(chooser, QDropEvent(QPointF(9, 9), COPY, data, LEFT, PLAIN))

    assert chooser.isVisible() and chooser.title.whole == "<b>gone" and "is damaged" in chooser.status.text()
    QTest.keyClicks(chooser.search, "chipt")
    QTest.mouseClick(chooser.list.viewport(), LEFT, pos=QPoint(40, 10))
    assert plays("chiptune")
    (tmp_path / "notes.wav").write_text("no audio")
    drop(tmp_path / "notes.wav")
    qtbot.waitUntil(lambda: "notes.wav" in chooser.notice.text(), timeout=PATIENCE_S * 1000)
    save(tmp_path / "my reed.wav", line([60]))
    drop(tmp_path / "my reed.wav")
    assert plays("my reed") and slots.stored.menu.count("breathy-flute") == 1
    Library(tmp_path / "home").delete("my reed")
    slots.choose(2, "chiptune")
    assert plays("chiptune") and slots.stored.menu.index("my reed") in dict(slots.stored.held)
