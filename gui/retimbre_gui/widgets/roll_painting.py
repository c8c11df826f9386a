"""A piano roll's rows, grid, notes and keyboard. Like the timeline, it is dark in both themes."""

from collections.abc import Collection

import numpy as np
import pyqtgraph
from numpy.typing import NDArray
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen

from retimbre.score.note_curves import BEND
from retimbre.score.note_list import HIGHEST_KEY, NoteList
from retimbre.settings import TONICS
from retimbre_gui.state.grid import Grid
from retimbre_gui.widgets.roll_axes import DRUM_NAMES, Axes
from retimbre_gui.widgets.theme import ACCENT, ON_ACCENT, SCREEN

_IN_SCALE = QColor("#1f222b")
_OFF_SCALE = QColor("#13151b")
_DRUM_LANE = QColor("#191b22")
_NOTE = QColor("#58c7d8")
_STRAY = QColor("#d98ad4")
_PITCH = QColor(255, 255, 255, 215)
_IVORY = QColor("#d9dbe2")
_EBONY = QColor("#2a2c35")
_SHADES = 4
_SHADE_DB = 6  # under the loudest note, for each darker shade
_MOST_DETAILED = 200  # notes in view, up to which each has its pitch curve and its name
_LEAST_GRID = 7  # pixels between two lines
_LEAST_NAMED_ROW = 11  # pixels of a row whose notes are named
_STEADY = 0.08  # semitones
_MIDDLE = Qt.AlignmentFlag.AlignVCenter


def name_of(key: int) -> str:
    """Middle C is C4."""
    return f"{TONICS[key % 12]}{key // 12 - 1}"


def _rows(axes: Axes) -> list[tuple[int, QRectF]]:
    """Each key in view, with its row."""
    keys = np.arange(max(round(axes.key_at(axes.keys_height)), 0), min(round(axes.key_at(0)), HIGHEST_KEY) + 1)
    tops = axes.y_of(keys + 0.5).round().tolist()
    return [(key, QRectF(0, top, axes.width, round(axes.row))) for key, top in zip(keys.tolist(), tops, strict=True)]


def _lanes(axes: Axes) -> list[tuple[str, QRectF]]:
    boxes = (QRectF(0, axes.height - (at + 1) * axes.lane + 1, axes.width, axes.lane - 1) for at in range(3))
    return list(zip(DRUM_NAMES, boxes, strict=True)) if axes.lane else []


def draw_rows(painter: QPainter, axes: Axes, scale: Collection[int], grid: Grid | None, step: float | None) -> None:
    """The keys of the scale are lighter. `step` is the finest grid's, which gives way to beats and bars."""
    painter.fillRect(0, 0, axes.width, axes.height, QColor(SCREEN))
    for key, box in _rows(axes):
        is_lit = key % 12 in scale if len(scale) < 12 else "#" not in TONICS[key % 12]
        painter.fillRect(box.adjusted(0, 0, 0, -1), _IN_SCALE if is_lit else _OFF_SCALE)
    painter.fillRect(0, axes.keys_height - 1, axes.width, axes.height, QColor(SCREEN))
    for _, box in _lanes(axes):
        painter.fillRect(box, _DRUM_LANE)
    if grid and step:
        bars = grid.step(max(grid.bar_s, 2 * _LEAST_GRID * axes.pixel_s))
        for spacing, opacity in ((step, 14), (grid.beat_s, 24), (bars, 50)):
            if spacing >= _LEAST_GRID * axes.pixel_s:
                lines = np.arange(np.ceil(axes.view[0] / spacing), axes.view[1] / spacing) * spacing
                for x in axes.x_of(lines).round().tolist():
                    painter.fillRect(QRectF(x, 0, 1, axes.height), QColor(255, 255, 255, opacity))


def draw_notes(
    painter: QPainter, axes: Axes, notes: NoteList, selection: NDArray[np.intp], scale: Collection[int]
) -> None:
    """A note has one colour in the scale, another outside it, and a third while it is selected."""
    boxes, peaks = axes.boxes(notes), notes.peaks
    shown = boxes.touching(0, 0, axes.width, axes.height)
    if not len(shown):
        return
    kinds = (notes.pitched & ~np.isin(notes.semitones % 12, list(scale))).astype(np.intp)
    kinds[selection] = 2
    shades = (20 * np.log10((peaks.max() + 1e-20) / (peaks + 1e-20)) // _SHADE_DB).clip(0, _SHADES - 1)
    left, right = (edge.clip(-9, axes.width + 9).round() for edge in (boxes.left, boxes.right))
    top, bottom = boxes.top.clip(max=axes.height).round(), boxes.bottom.round()
    rects = np.c_[left, top, np.maximum(right - left - 1, 1), np.maximum(bottom - top - 1, 1)]
    painter.setPen(Qt.PenStyle.NoPen)
    for kind, colour in enumerate((_NOTE, _STRAY, QColor(ACCENT))):
        for shade in range(_SHADES):
            if len(own := shown[(kinds[shown] == kind) & (shades[shown] == shade)]):
                painter.setBrush(colour.darker(100 + 17 * shade))
                painter.drawRects([QRectF(*rect) for rect in rects[own].tolist()])
    if len(shown := shown[notes.pitched[shown]]) <= _MOST_DETAILED:
        painter.setClipRect(0, 0, axes.width, axes.keys_height)
        _draw_pitches(painter, axes, notes, shown)
        painter.setPen(QColor(ON_ACCENT))
        for key, (x, y, width, height) in zip(notes.semitones[shown].tolist(), rects[shown].tolist(), strict=True):
            if axes.row >= _LEAST_NAMED_ROW and width + min(x, 0) > painter.fontMetrics().horizontalAdvance("G#4") + 6:
                painter.drawText(QRectF(max(x, 0) + 3, y, width, height), _MIDDLE, name_of(key))
        painter.setClipping(False)


def _draw_pitches(painter: QPainter, axes: Axes, notes: NoteList, shown: NDArray[np.intp]) -> None:
    """Each note's pitch as it was played, with at most a point for each pixel. One that is steady in tune has none."""
    xs, ys = [np.zeros(0)], [np.zeros(0)]
    for index, row in zip(shown.tolist(), notes.rows[shown], strict=True):
        if row["count"] > 1:
            bend = notes.curves_of(index)[: max(round(row["length"] / row["step"]), 1), BEND]
            if np.abs(bend + (row["key"] - notes.tuning + 0.5) % 1 - 0.5).max() < _STEADY:
                continue
            first, last = ((time - row["start"]) / row["step"] for time in axes.view)
            points = np.arange(len(bend))[max(int(first), 0) : int(last) + 2 : max(int(axes.pixel_s / row["step"]), 1)]
            xs += [axes.x_of(row["start"] + (points + 0.5) * row["step"]), np.full(1, np.nan)]
            ys += [axes.y_of(row["key"] - notes.tuning + bend[points]), np.full(1, np.nan)]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.strokePath(pyqtgraph.arrayToQPath(np.concatenate(xs), np.concatenate(ys), "finite"), QPen(_PITCH, 0))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def draw_keyboard(painter: QPainter, axes: Axes, width: int, lit: int | None) -> None:
    """The white keys are named, or in low rows each C, and so is the key that is `lit`."""
    painter.fillRect(0, 0, width, axes.height, QColor(SCREEN))
    rows, flags = _rows(axes), _MIDDLE | Qt.AlignmentFlag.AlignRight | Qt.TextFlag.TextDontClip
    for key, box in rows:
        colour = QColor(ACCENT) if key == lit else _EBONY if "#" in TONICS[key % 12] else _IVORY
        painter.fillRect(QRectF(0, box.top(), width - 1, box.height() - 1), colour)
    painter.setPen(QColor(ON_ACCENT))
    for key, box in rows:
        if key == lit or not key % 12 or (axes.row >= _LEAST_NAMED_ROW and "#" not in TONICS[key % 12]):
            painter.drawText(QRectF(0, box.top(), width - 5, box.height()), flags, name_of(key))
    painter.fillRect(0, axes.keys_height - 1, width, axes.height, QColor(SCREEN))
    painter.setPen(_IVORY)
    for name, box in _lanes(axes):
        painter.fillRect(QRectF(0, box.top(), width - 1, box.height()), _EBONY)
        painter.drawText(QRectF(0, box.top(), width - 5, box.height()), flags, name)
