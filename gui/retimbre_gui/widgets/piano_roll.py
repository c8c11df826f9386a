"""A piano roll under the mouse. A drag is shown as it goes, and becomes one edit when the button is let go."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer
from PyQt6.QtGui import QContextMenuEvent, QMouseEvent
from PyQt6.QtWidgets import QMenu

from retimbre.score.note_list import HIGHEST_KEY, NoteList
from retimbre_gui.state.note_editor import NONE, Indices, NoteEditor, shifted
from retimbre_gui.widgets.roll_canvas import RollCanvas
from retimbre_gui.widgets.timeline import Timeline

Tool = Literal["select", "draw", "split"]
_GRIP = 6  # pixels of a note's edge that resize it
_REACH = 2  # pixels around a note that still pick it
_SLACK = 4  # pixels that a click may move
_FREE_LENGTH_S = 0.25  # of a note that is drawn with no grid
_SCROLL_MS = 30  # between scrolls while a drag is past an edge
_SCROLL_SHARE = 0.3  # of its distance past the edge, each time
_Modifier = Qt.KeyboardModifier
_Cursor = Qt.CursorShape
_Drag = Callable[[QPointF, _Modifier], tuple[str, NoteList, Indices]]
"""From the pointer and the keys that are held to an edit's label, its notes and its selection."""


class PianoRoll(RollCanvas):
    def __init__(self, editor: NoteEditor, timeline: Timeline) -> None:
        super().__init__(timeline)
        self._editor, self.menu = editor, QMenu(self)
        self.tool: Tool = "select"
        self.pointer: QPointF | None = None
        """Where the mouse is, while it is over the roll or in its menu."""
        self._drag: _Drag | None = None
        self._pressed, self._held, self._label = QPointF(), _Modifier.NoModifier, ""
        self._moved, self._clicked = False, NONE
        self._scrolling = QTimer(self)
        self._scrolling.timeout.connect(self._scroll_along)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Piano roll")
        self._in_view = False
        editor.changed.connect(self.cancel)
        editor.edited.connect(lambda: self.reveal() if self.isVisible() else None)
        timeline.played.connect(self._turn_page)

    def cancel(self) -> None:
        """Drop the drag that is under way, if any, and show the editor's notes."""
        self._drag, self.marquee = None, None
        self._scrolling.stop()
        self.display(self._editor.notes, self._editor.selection)

    def sound_at(self, point: QPointF) -> tuple[int | None, int]:
        """Its index, and whether that is its start (-1), its body (0) or its end (1)."""
        if self.notes is None:
            return None, 0
        x, y, boxes = point.x(), point.y(), self.axes.boxes(self.notes)
        near = (boxes.touching(x - reach, y, x + reach, y) for reach in (0, _REACH))
        if (under := next((found for found in near if len(found)), None)) is None:
            return None, 0
        index = int(under[self.notes.rows["length"][under].argmin()])  # a short one may lie on a long one
        left, right = boxes.left[index], boxes.right[index]
        grip = min(_GRIP, (right - left) / 4) if self.notes.pitched[index] else -np.inf
        return index, 1 if x >= right - grip else -1 if x <= left + grip else 0

    def time_at(self, point: QPointF, held: _Modifier) -> float:
        """On the grid, unless snap is off or Alt is held."""
        time, step = self.axes.time_at(point.x()), self._snap_step(held)
        return round(time / step) * step if step else time

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if not event or (notes := self._editor.notes) is None:
            return
        self._pressed = self.pointer = point = event.position()
        if event.button() != Qt.MouseButton.LeftButton:
            return
        (index, edge), held, selection = self.sound_at(point), event.modifiers(), self._editor.selection
        adds = bool(held & (_Modifier.ShiftModifier | _Modifier.ControlModifier))
        if index is None and self.tool == "draw":
            self._begin_drawing(notes, point, held)
        elif index is None:
            self._begin(self._surrounding(notes, point, selection if adds else NONE), selection if adds else NONE)
        elif self.tool == "split":
            time = self.time_at(point, held)
            is_inside = notes.rows["start"][index] < time < notes.ends[index]
            self._editor.split(time if is_inside else self.axes.time_at(point.x()), [index])
        else:
            clicked = np.setxor1d(selection, [index]) if adds else np.array([index])
            self._editor.select(selection if index in selection else clicked)
            self._begin(self._resizing(notes, index, edge) if edge else self._moving(notes, index), clicked)

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        """It deletes a note, or draws one."""
        if not event or (notes := self._editor.notes) is None or event.button() != Qt.MouseButton.LeftButton:
            return
        index, self._pressed = self.sound_at(event.position())[0], event.position()
        if self.tool == "split" or event.modifiers() & (_Modifier.ShiftModifier | _Modifier.ControlModifier):
            self.mousePressEvent(event)
        elif index is None:
            self._begin_drawing(notes, event.position(), event.modifiers())
        elif self._label != "Draw a note":  # or the first click's note would go again
            self._editor.apply("Delete notes", notes.without([index]))

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if not event:
            return
        last, self.pointer, self._held = self.pointer or event.position(), event.position(), event.modifiers()
        if event.buttons() & Qt.MouseButton.MiddleButton:
            self.pan(last.x() - self.pointer.x(), last.y() - self.pointer.y())
        elif self._drag:
            self._moved = self._moved or (self.pointer - self._pressed).manhattanLength() > _SLACK
            self._follow()
        else:
            index, edge = self.sound_at(self.pointer)
            if index is None:
                self.setCursor(_Cursor.CrossCursor if self.tool == "draw" else _Cursor.ArrowCursor)
            elif self.tool == "split":
                self.setCursor(_Cursor.IBeamCursor)
            else:
                self.setCursor(_Cursor.SizeHorCursor if edge else _Cursor.OpenHandCursor)
        self._light(self._key_at(self.pointer) if self.axes.drum_at(self.pointer.y()) is None else None)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if event and self._drag and event.button() == Qt.MouseButton.LeftButton:
            if self._label:
                self._editor.apply(self._label, self.notes, self.selection)
            else:
                self._editor.select(self.selection if self._moved else self._clicked)

    def leaveEvent(self, event: QEvent | None) -> None:
        if not self._drag and not self.menu.isVisible():
            self.pointer = None
            self._light(None)

    def contextMenuEvent(self, event: QContextMenuEvent | None) -> None:
        if event and not self._drag:
            self.pointer = QPointF(event.pos())
            if (index := self.sound_at(self.pointer)[0]) is not None and index not in self.selection:
                self._editor.select([index])
            self.menu.popup(event.globalPos())

    def _begin(self, drag: _Drag, clicked: Indices) -> None:
        """`clicked` is the selection if the mouse does not move."""
        self._drag, self._clicked, self._moved, self._label = drag, clicked, False, ""
        self._scrolling.start(_SCROLL_MS)

    def _follow(self) -> None:
        if self._drag and self._moved and self.pointer:
            self._label, notes, selection = self._drag(self.pointer, self._held)
            self.display(notes, selection)

    def _scroll_along(self) -> None:
        if self.pointer and self._moved:
            x, y = self.pointer.x(), self.pointer.y()
            if any(past := (x - min(max(x, 0), self.width()), y - min(max(y, 0), self.height()))):
                self.pan(past[0] * _SCROLL_SHARE, past[1] * _SCROLL_SHARE)
                self._follow()

    def _turn_page(self) -> None:
        """The view follows a playhead that leaves it, but never from under the pointer or a selection."""
        (start, end), time = self.timeline.view, self.timeline.playhead
        was_in_view, self._in_view = self._in_view, start <= time <= end
        if was_in_view and not self._in_view and self.isVisible() and not self.pointer and not len(self.selection):
            self.timeline.show_from(time)
            self._in_view = True

    def _light(self, key: int | None) -> None:
        if key != self.lit_key:
            self.lit_key = key
            self.keyboard.update()

    def _key_at(self, point: QPointF) -> int:
        return min(max(round(self.axes.key_at(point.y())), 0), HIGHEST_KEY)

    def _snap_step(self, held: _Modifier) -> float | None:
        return self._editor.step if self.timeline.snaps and not held & _Modifier.AltModifier else None

    def _travel(self, edge_s: float) -> Callable[[QPointF, _Modifier], float]:
        """How far a drag from here takes a note's edge: onto a line of the grid, or by whole steps of it."""
        began = self.axes.time_at(self._pressed.x())

        def travel(point: QPointF, held: _Modifier) -> float:
            seconds, step = self.axes.time_at(point.x()) - began, self._snap_step(held)
            if abs(seconds) <= _SLACK * self.axes.pixel_s:  # so that a change of key alone keeps the timing
                return 0
            if not step:
                return seconds
            stops = (round(seconds / step) * step, round((edge_s + seconds) / step) * step - edge_s)
            return stops[0] if not stops[0] and abs(seconds) < step / 4 else min(stops, key=lambda s: abs(s - seconds))

        return travel

    def _moving(self, notes: NoteList, index: int) -> _Drag:
        """With Ctrl, copies move. With Shift, they go only sideways, or only up and down."""
        at, travel, pressed = self._editor.selection, self._travel(notes.rows["start"][index]), self._pressed
        key, drum = self.axes.key_at(pressed.y()), int(notes.rows["drum"][index])

        def move(point: QPointF, held: _Modifier) -> tuple[str, NoteList, Indices]:
            seconds, rows = travel(point, held), round(self.axes.key_at(point.y()) - key)
            if not notes.pitched[index]:
                lane = self.axes.drum_at(max(point.y(), self.axes.keys_height))
                rows = 0 if lane is None or notes.pitched[at].any() else lane - drum
            if held & _Modifier.ShiftModifier:
                way = point - pressed
                seconds, rows = (seconds, 0) if abs(way.x()) > abs(way.y()) else (0, rows)
            if held & _Modifier.ControlModifier and (seconds or rows):
                copies = np.arange(len(at)) + len(notes)
                return "Copy notes", shifted(notes.plus(notes.only(at)), copies, seconds, rows), copies
            return "Move notes", shifted(notes, at, seconds, rows), at

        return move

    def _resizing(self, notes: NoteList, index: int, edge: int) -> _Drag:
        at, travel = self._editor.selection, self._travel((notes.ends if edge > 0 else notes.rows["start"])[index])

        def resize(point: QPointF, held: _Modifier) -> tuple[str, NoteList, Indices]:
            seconds = travel(point, held)
            return "Resize notes", notes.resized(at, end=seconds) if edge > 0 else notes.resized(at, start=seconds), at

        return resize

    def _begin_drawing(self, notes: NoteList, point: QPointF, held: _Modifier) -> None:
        """A note starts in the grid's cell under the pointer, and a drag sets its end."""
        start, step, drum = self.axes.time_at(point.x()), self._snap_step(held), self.axes.drum_at(point.y())
        start = (start + _SLACK * self.axes.pixel_s) // step * step if step else start
        key, new = self._key_at(point) + notes.tuning, np.array([len(notes)])
        length = min(self._editor.step or _FREE_LENGTH_S, notes.seconds - start)
        drawn = notes.with_note(start, length, key) if drum is None else notes.with_hit(start, drum)

        def draw(point: QPointF, held: _Modifier) -> tuple[str, NoteList, Indices]:
            end = max(self.time_at(point, held), start + (self._snap_step(held) or 0))
            return "Draw a note", drawn.resized(new, end=end - start - length), new

        self._begin(draw, new)
        self._label = "Draw a note"
        self.display(drawn, new)

    def _surrounding(self, notes: NoteList, point: QPointF, kept: Indices) -> _Drag:
        time, scroll, in_keys = self.axes.time_at(point.x()), self.axes.scroll, self.axes.drum_at(point.y()) is None

        def surround(now: QPointF, _: _Modifier) -> tuple[str, NoteList, Indices]:
            corner = QPointF(self.timeline.x_of(time), point.y() - (self.axes.scroll - scroll if in_keys else 0))
            self.marquee = box = QRectF(corner, now).normalized()
            inside = self.axes.boxes(notes).touching(box.left(), box.top(), box.right(), box.bottom())
            return "", notes, np.union1d(kept, inside)

        return surround
