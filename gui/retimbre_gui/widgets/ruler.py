"""The timeline's ruler: in minutes and seconds, or with a tempo in bars and beats."""

import math
from collections.abc import Callable, Iterator

from PyQt6.QtCore import QLineF, QPointF, QRectF
from PyQt6.QtGui import QColor, QPainter

from retimbre_gui.formatting import clock
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.state.grid import Grid

GRID_PIXELS = 16
"""The least room between two lines of the beat grid."""
_LABEL_PIXELS = 60
_TICKS_S = (0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)


def _multiples(step: float, view: Span) -> Iterator[float]:
    return (number * step for number in range(math.ceil(view[0] / step), math.floor(view[1] / step) + 1))


def draw_ruler(painter: QPainter, view: Span, grid: Grid | None, box: QRectF, x_of: Callable[[float], float]) -> None:
    least_s = _LABEL_PIXELS * (view[1] - view[0]) / box.width()
    step = grid.step(least_s) if grid else next((step for step in _TICKS_S if step >= least_s), _TICKS_S[-1])
    for time in _multiples(step, view):
        if (x := x_of(time)) < box.right() - 40:
            painter.drawLine(QLineF(x + 0.5, box.top(), x + 0.5, box.top() + 12))
            name = grid.name_of(time) if grid else clock(time, 2 if step < 0.1 else 1 if step < 1 else 0)
            painter.drawText(QPointF(x + 5, box.top() + 11), name)


def draw_grid(painter: QPainter, view: Span, grid: Grid, box: QRectF, x_of: Callable[[float], float]) -> None:
    """Bars are the strongest lines, and parts of a beat the faintest."""
    for time in _multiples(grid.step(GRID_PIXELS * (view[1] - view[0]) / box.width()), view):
        opacity = (110, 55, 24)[grid.name_of(time).count(".")]
        painter.fillRect(QRectF(round(x_of(time)), box.top(), 1, box.height()), QColor(255, 255, 255, opacity))
