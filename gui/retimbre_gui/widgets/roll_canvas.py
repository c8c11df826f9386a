"""A piano roll as it is seen: its notes, its keyboard and its scroll bars, on the timeline's time axis."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QScrollBar, QSizePolicy, QWidget

from retimbre.score.note_list import NoteList
from retimbre_gui.state.note_editor import NONE, Indices
from retimbre_gui.widgets.roll_axes import ROW_HEIGHTS, Axes
from retimbre_gui.widgets.roll_painting import draw_keyboard, draw_notes, draw_rows
from retimbre_gui.widgets.sound_painting import SHADE
from retimbre_gui.widgets.theme import ACCENT
from retimbre_gui.widgets.timeline import Timeline

_KEYS_WIDTH = 38  # pixels
_LANE = 16  # pixels of a drum's lane
_TALL_LANE = 48  # the same where there are only drums
_NOTCH = 120  # of a mouse wheel, in eighths of a degree
_NOTCH_PIXELS = 48
_ZOOM = 1.25  # for each notch
_WORKABLE_PIXELS = 12  # of the usual note's width, at first sight
_HIT_S = 0.2  # the length that a hit counts for then
_Modifier = Qt.KeyboardModifier


class RollCanvas(QWidget):
    """A view of notes that scrolls and zooms.

    Its owner lays out `keyboard` at its left, `keys_bar` at its right and `time_bar` under it.
    """

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self.timeline, self.keyboard = timeline, _Keyboard(self)
        self.keys_bar, self.time_bar = QScrollBar(Qt.Orientation.Vertical), QScrollBar(Qt.Orientation.Horizontal)
        self.notes: NoteList | None = None
        self.selection, self.hint = NONE, ""
        self.scale: Collection[int] = range(12)
        self.step: float | None = None
        self.lit_key: int | None = None
        self.marquee: QRectF | None = None
        self._axes, self._fitted = Axes(), False
        self._backdrop: tuple[object, QPixmap] = (None, QPixmap())
        self.setMinimumHeight(120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.keys_bar.valueChanged.connect(lambda scroll: self._set_axes(scroll=scroll))
        self.time_bar.valueChanged.connect(lambda ms: timeline.show_from(ms / 1000))
        timeline.zoomed.connect(self._set_axes)
        timeline.played.connect(self.update)

    @property
    def axes(self) -> Axes:
        return replace(self._axes, width=max(self.width(), 1), height=self.height(), view=self.timeline.view)

    def display(self, notes: NoteList | None, selection: Indices) -> None:
        """The drums' lanes come with the first hit, and stay until the view is fitted again."""
        self.notes, self.selection = notes, selection
        if notes is not None and self.isVisible() and not self._fitted:
            self.fit(at_first=True)
        self._set_axes(lane=self._axes.lane or (_LANE if notes is not None and not notes.pitched.all() else 0))

    def forget_view(self) -> None:
        """The next notes that are shown are fitted."""
        self._fitted = False

    def fit(self, *, at_first: bool = False) -> None:
        """Show the selection, or else the region or the clip. `at_first`, only as much as can be worked in."""
        if (notes := self.notes) is None:
            return
        start, end = self.timeline.region or (0, self.timeline.seconds)
        shown = notes.only((notes.rows["start"] < end) & (notes.ends > start))
        if len(self.selection) and not at_first:
            shown = notes.only(self.selection)
            start, end = shown.rows["start"].min(), shown.ends.max()
            start, end = start - (end - start) / 10, end + (end - start) / 10
        elif len(shown) and at_first:
            usual_s = float(np.median(np.where(shown.pitched, shown.rows["length"], _HIT_S)))
            length = min(end - start, self.width() * usual_s / _WORKABLE_PIXELS)
            start = max(min(self.timeline.playhead - length / 4, end - length), start)
            end = start + length
        self._fitted = True
        self.timeline.show_from(start, end - start)
        has_notes, has_hits = notes.pitched.any(), not notes.pitched.all()
        self._set_axes(lane=_LANE if has_notes == has_hits else 0 if has_notes else _TALL_LANE)
        row, scroll = self.axes.fitting(shown.semitones[shown.pitched])
        self._set_axes(row=row, scroll=scroll)

    def reveal(self) -> None:
        """Scroll to the selection, if none of it is in view."""
        if self.notes is not None and len(self.selection):
            axes, own = self.axes, self.notes.only(self.selection)
            if not ((own.rows["start"] < axes.view[1]) & (own.ends > axes.view[0])).any():
                self.timeline.show_from(own.rows["start"].min() - (axes.view[1] - axes.view[0]) / 4)
            if own.pitched.any():
                ys = axes.y_of(own.semitones[own.pitched].astype(float))
                if not ((ys > 0) & (ys < axes.keys_height)).any():
                    away = ys - ys.clip(1.5 * axes.row, axes.keys_height - 1.5 * axes.row)
                    self.pan(0, away[np.abs(away).argmin()])

    def pan(self, right: float, down: float) -> None:
        """By so many pixels."""
        if right:
            self.timeline.show_from(self.axes.time_at(right))
        self._set_axes(scroll=self._axes.scroll + down)

    def zoom(self, notches: float, x: float | None = None) -> None:
        """In time, about `x`, or else about the selection or the middle."""
        if x is None and self.notes is not None and len(self.selection):
            x = float(self.axes.x_of(self.notes.rows["start"][self.selection]).mean().clip(0, self.width()))
        self.timeline.zoom(_ZOOM**-notches, self.width() / 2 if x is None else x)

    def zoom_keys(self, notches: float, y: float) -> None:
        axes = self.axes
        row = float(np.clip(np.sign(notches) + round(axes.row * _ZOOM ** (notches / 2)), *ROW_HEIGHTS))
        self._set_axes(row=row, scroll=(axes.scroll + y) * row / axes.row - y)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Some systems turn the wheel sideways while Alt or Shift is held."""
        if event:
            across, along, held = event.angleDelta().x() / _NOTCH, event.angleDelta().y() / _NOTCH, event.modifiers()
            if held & _Modifier.AltModifier:
                self.zoom_keys(along or across, event.position().y())
            elif held & _Modifier.ControlModifier:
                self.zoom(along, event.position().x())
            elif held & _Modifier.ShiftModifier:
                self.pan(-(along or across) * _NOTCH_PIXELS * 2, 0)
            else:
                self.pan(-across * _NOTCH_PIXELS * 2, -along * _NOTCH_PIXELS)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        """What was in the middle stays there."""
        grown = event.size().height() - event.oldSize().height() if event and event.oldSize().isValid() else 0
        self._set_axes(scroll=self._axes.scroll - grown / 2)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        axes, timeline, ratio = self.axes, self.timeline, self.devicePixelRatioF()
        key = (axes, ratio, self.notes, self.selection.tobytes(), tuple(self.scale), timeline.grid, self.step)
        if key != self._backdrop[0]:
            self._backdrop = (key, self._draw_backdrop(axes, ratio))
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop[1])
            if timeline.region:
                left, right = (timeline.x_of(time) for time in timeline.region)
                for outside in (QRectF(0, 0, max(left, 0), axes.height), QRectF(right, 0, axes.width, axes.height)):
                    painter.fillRect(outside, SHADE)
            if timeline.playhead > 0:
                painter.fillRect(QRectF(timeline.x_of(timeline.playhead) - 0.5, 0, 1, axes.height), QColor("white"))
            if self.marquee:
                painter.setPen(QColor(ACCENT))
                painter.setBrush(QColor(255, 255, 255, 20))
                painter.drawRect(self.marquee)
            painter.setPen(QColor(255, 255, 255, 190))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect().adjusted(20, 0, -20, 0), flags, self.hint)

    def _draw_backdrop(self, axes: Axes, ratio: float) -> QPixmap:
        pixmap = QPixmap(self.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        with QPainter(pixmap) as painter:
            painter.setFont(self.keyboard.font())
            draw_rows(painter, axes, self.scale, self.timeline.grid, self.step)
            if self.notes is not None:
                draw_notes(painter, axes, self.notes, self.selection, self.scale)
        return pixmap

    def _set_axes(self, **changes: float) -> None:
        axes = replace(self.axes, **changes)  # type: ignore[arg-type]
        self._axes = replace(axes, scroll=round(min(max(axes.scroll, 0), axes.most_scroll)))
        (start, end), seconds = (round(1000 * time) for time in axes.view), round(1000 * self.timeline.seconds)
        for bar, value, page, most in (
            (self.keys_bar, round(self._axes.scroll), axes.keys_height, round(axes.most_scroll)),
            (self.time_bar, start, end - start, seconds - (end - start)),
        ):
            bar.blockSignals(True)
            bar.setRange(0, most)
            bar.setPageStep(page)
            bar.setSingleStep(page // 20)
            bar.setValue(value)
            bar.setEnabled(most > 1)
            bar.blockSignals(False)
        self.update()
        self.keyboard.update()


class _Keyboard(QWidget):
    def __init__(self, roll: RollCanvas) -> None:
        super().__init__()
        self._roll, small = roll, self.font()
        small.setPixelSize(10)
        self.setFont(small)
        self.setFixedWidth(_KEYS_WIDTH)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        self._roll.wheelEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            draw_keyboard(painter, self._roll.axes, self.width(), self._roll.lit_key)
