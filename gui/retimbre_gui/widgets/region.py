"""A region's two ends as numbers, beside the timeline that shows it."""

from functools import partial

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QWidget

from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.widgets.basic import Number, button, label, row
from retimbre_gui.widgets.timeline import SHORTEST_S, Timeline


class RegionFields(QWidget):
    """Fields for a start and an end.

    `edited` carries the region, whether it was typed or dragged. None is the whole clip.
    """

    edited = pyqtSignal(object)

    def __init__(self, timeline: Timeline, title: str) -> None:
        super().__init__()
        self.start, self.end = (Number(0, 0, 3, f"Where it {verb}, in seconds", " s") for verb in ("starts", "ends"))
        self.whole = button("All", "Use the whole clip (or double-click it)", partial(self.edited.emit, None))
        self.setLayout(row(label(title, "muted"), self.start, label("to", "muted"), self.end, self.whole, gap=4))
        for field in (self.start, self.end):
            field.setFixedWidth(80)
            field.valueChanged.connect(lambda: self.edited.emit((self.start.value(), self.end.value())))
        timeline.selected.connect(self.edited)

    def display(self, region: Span | None, seconds: float) -> None:
        start, end = region or (0, seconds)
        self.start.put(start, (0, max(end - SHORTEST_S, 0)))
        self.end.put(end, (min(start + SHORTEST_S, seconds), seconds))
        self.setEnabled(seconds > 0)
        self.whole.setEnabled(region is not None)
