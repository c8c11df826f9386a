"""A sound on a time axis: its waveform, its spectrogram below that, and the notes that were heard in it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter

from retimbre.audio.buffer import Samples
from retimbre.score.note_list import NoteList
from retimbre_gui.playback.sound import Sound

SHADE = QColor(5, 4, 9, 150)
_WAVE = QColor("#8f9bc4")
_OVER = QColor("#ff5a52")
_HEARD = QColor("#6ff3ff")
_WAVE_SHARE = 0.26  # of a lane's height
_TALLEST_WAVE = 80  # pixels
_TICKS_HZ = {1000: "1 kHz", 100: "100 Hz", 10_000: "10 kHz", 30: "30 Hz"}  # the later ones give way
_TAG_WIDTH = 42  # pixels of a frequency's label
_TAG_HEIGHT = 12
_LEAST_FOR_TAGS = 260  # pixels of width
_LEAST_LANE = 40  # pixels of height, for a spectrogram
_LEAST_NAMED = 16  # pixels that a note needs for its name
_MOST_NAMED = 150  # notes
_DRUMS_HZ = (50, 1500, 12_000)  # where a kick, a snare and a hat are drawn


def wave_height(box: QRectF, share: float | None = None) -> float:
    """A lane that is too low for a spectrogram is all waveform."""
    if share:
        return round(box.height() * share)
    return box.height() if box.height() < _LEAST_LANE else min(round(box.height() * _WAVE_SHARE), _TALLEST_WAVE)


def draw_sound(
    painter: QPainter,
    sound: Sound,
    start: float,
    heard: NoteList | None,
    box: QRectF,
    x_of: Callable[[float], float],
    scale: float,
    wave_share: float | None = None,
) -> None:
    """`x_of` gives the pixel of a time, and the sound begins at the time `start`. A sample of `scale` is at the top."""
    left, right = x_of(start), x_of(start + sound.seconds)
    wave = QRectF(0, box.top(), box.width(), wave_height(box, wave_share))
    spectrum = box.adjusted(0, wave.height(), 0, 0)
    if sound.spectrogram and sound.outline is not None:
        painter.drawImage(QRectF(left, spectrum.top(), right - left, spectrum.height()), sound.spectrogram)
        _draw_waveform(painter, sound.outline, left, right, wave.adjusted(0, 2, 0, -2), scale)
    taken = list[QRectF]()
    for hertz, text in _TICKS_HZ.items() if box.width() >= _LEAST_FOR_TAGS and spectrum.height() else ():
        top = min(max(_y_of(hertz, spectrum) - _TAG_HEIGHT / 2, spectrum.top()), spectrum.bottom() - _TAG_HEIGHT)
        tag = QRectF(box.width() - _TAG_WIDTH, top, _TAG_WIDTH, _TAG_HEIGHT)
        if not any(map(tag.intersects, taken)):
            taken.append(tag)
            painter.fillRect(tag, SHADE)
            painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
    if heard is not None:
        _draw_heard(painter, heard, spectrum, x_of, taken)


def extremes(outline: Samples, edges: NDArray[np.float64]) -> Samples:
    """(2, columns): the lowest and the highest sample between each two `edges`, which are shares of the whole."""
    points = outline.shape[1]
    bounds = (edges * points).astype(np.intp).clip(0, points)
    starts = np.minimum(bounds[:-1], points - 1)
    lows, highs = outline[:, : max(bounds[-1], starts[-1] + 1)]
    return np.stack([np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)])


def _y_of(hertz: float, box: QRectF) -> float:
    from retimbre.plot import HIGHEST_HZ, LOWEST_HZ

    return box.bottom() - box.height() * math.log(hertz / LOWEST_HZ, HIGHEST_HZ / LOWEST_HZ)


def _draw_waveform(painter: QPainter, outline: Samples, left: float, right: float, box: QRectF, scale: float) -> None:
    """What passes full scale is red."""
    first, last = max(left, 0), min(right, box.right())
    ratio = device.devicePixelRatioF() if (device := painter.device()) else 1
    columns, rows = round((last - first) * ratio), round(box.height() * ratio)
    if columns > 0 and rows > 0:
        lows, highs = extremes(outline, (np.linspace(first, last, columns + 1) - left) / (right - left))
        levels, half_row = np.linspace(scale, -scale, rows)[:, None], scale / rows
        colours = np.where(np.maximum(highs, -lows) > 1, _OVER.rgba(), _WAVE.rgba()).astype(np.uint32)
        pixels = (((levels <= highs + half_row) & (levels >= lows - half_row)) * colours).tobytes()
        image = QImage(pixels, columns, rows, QImage.Format.Format_ARGB32_Premultiplied)
        painter.drawImage(QRectF(first, box.top(), last - first, box.height()), image)


def _draw_heard(
    painter: QPainter, heard: NoteList, box: QRectF, x_of: Callable[[float], float], taken: list[QRectF]
) -> None:
    """A note is a bar at its pitch, named where there is room. Kicks, snares and hats are ticks, from low to high."""
    from retimbre.corpus.description import key_name

    pitched, keys, zero = heard.pitched, heard.rows["key"], x_of(0)
    left, right = (zero + times * (x_of(1) - zero) for times in (heard.rows["start"], heard.ends))
    low, octave = _y_of(1, box), _y_of(2, box) - _y_of(1, box)
    hertz = np.where(pitched, 440 * 2 ** ((keys - 69) / 12), np.take(_DRUMS_HZ, heard.rows["drum"]))
    y, shown = low + octave * np.log2(hertz), (right > 0) & (left < box.right())
    notes = np.c_[left + 1, y - 1, np.maximum(right - left - 2, 2), np.full(len(y), 2)]
    hits = np.c_[left - 1, y - 4, np.full((len(y), 2), (2, 8))]
    bars = np.where(pitched[:, None], notes, hits)[shown]
    painter.save()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    for colour, rim in ((SHADE, 1), (_HEARD, 0)) if len(bars) else ():
        painter.setBrush(colour)
        painter.drawRects([QRectF(*bar) for bar in (bars + np.multiply(rim, (-1, -1, 2, 2))).tolist()])
    painter.restore()
    painter.setPen(_HEARD)
    for index in np.flatnonzero(shown & pitched & (right - left > _LEAST_NAMED))[:_MOST_NAMED].tolist():
        width = painter.fontMetrics().horizontalAdvance(name := key_name(keys[index])) + 2
        tag = QRectF(max(left[index], 0), y[index] + 3, width, 11)
        if right[index] - left[index] >= width + 6 and not any(map(tag.intersects, taken)):
            taken.append(tag)
            painter.fillRect(tag, SHADE)
            painter.drawText(tag.bottomLeft() + QPointF(1, -1), name)
