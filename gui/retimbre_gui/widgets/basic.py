"""Small widgets and layout helpers that every view uses. Whatever text they are given stays plain text."""

import html
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PyQt6.QtCore import QEvent, QRect, QRectF, QSignalBlocker, QSize, Qt, QUrl
from PyQt6.QtGui import (
    QColor,
    QDesktopServices,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QPalette,
    QResizeEvent,
    QWheelEvent,
)
from PyQt6.QtWidgets import (
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QSplitter,
    QStyledItemDelegate,
    QWidget,
)

from retimbre_gui.widgets.icons import GREY, icon
from retimbre_gui.widgets.theme import ACCENT, ON_ACCENT, colour

Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""Something in a row or column, with its share of the spare room. None is empty room."""
GAP = 10  # pixels between panels
FRAME_MS = 33  # between two redraws of what moves


def tip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup with nothing in it but text."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def label(text: str = "", kind: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text.upper() if kind == "heading" else text)
    made.setObjectName(kind)
    made.setWordWrap(wrap)
    return made


def set_tone(widget: QWidget, tone: str) -> None:
    """Colour a label: good, bad, ink, muted, or nothing."""
    if (widget.property("tone") or "") != tone and (style := widget.style()):
        widget.setProperty("tone", tone)
        style.polish(widget)
        widget.update()


def commit_typing() -> None:
    """A number that was typed counts, even if Enter was not pressed before a button or a shortcut."""
    if isinstance(field := QApplication.focusWidget(), QAbstractSpinBox | QLineEdit):
        field.clearFocus()


def button(
    text: str, hint: str, action: Callable[[], object] | None, kind: str = "", icon_name: str = ""
) -> QPushButton:
    made = QPushButton(text)
    made.setObjectName(kind)
    made.setToolTip(tip(hint))
    made.setAccessibleName(text or hint)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(True)  # Enter presses it, since Space plays
    made.pressed.connect(commit_typing)
    if icon_name:
        made.setIconSize(QSize(20 if text else 16, 16))
        made.setIcon(icon(icon_name, ON_ACCENT if kind == "primary" else GREY))
    if action:
        made.clicked.connect(lambda: action())
    return made


def toggle(text: str, hint: str, action: Callable[[bool], object] | None, kind: str = "") -> QPushButton:
    """A button that stays down. `action` is told which way the user has put it."""
    made = button(text, hint, None, kind)
    made.setCheckable(True)
    if action:
        made.clicked.connect(action)
    return made


def _box(direction: QBoxLayout.Direction, parts: Iterable[Part], gap: int) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setSpacing(gap)
    box.setContentsMargins(0, 0, 0, 0)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item, stretch)
        else:
            box.addWidget(item, stretch)
    return box


def row(*parts: Part, gap: int = 8) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, gap)


def column(*parts: Part, gap: int = 8) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, gap)


def framed(layout: QLayout, kind: str = "", margins: tuple[int, int] = (0, 0)) -> QFrame:
    frame = QFrame()
    frame.setObjectName(kind)
    layout.setContentsMargins(*margins, *margins)
    frame.setLayout(layout)
    return frame


def panel(*parts: Part) -> QFrame:
    return framed(column(*parts), "panel", (14, 12))


def scrolled(*parts: Part) -> QScrollArea:
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(framed(column(*parts), "scrolled"))
    return area


def split(name: str, sizes: dict[QWidget, int], grows: int = 0, *, vertical: bool = False) -> QSplitter:
    """The window remembers a splitter's position by its name."""
    splitter = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal)
    splitter.setObjectName(name)
    splitter.setHandleWidth(GAP)
    splitter.setChildrenCollapsible(False)
    for widget in sizes:
        splitter.addWidget(widget)
    splitter.setStretchFactor(grows, 1)
    splitter.setSizes(sizes.values())
    return splitter


def reveal(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


class Line(QLabel):
    """A label that gives way: text that does not fit loses its middle, where paths are, and is whole in the tooltip."""

    def __init__(self, kind: str = "") -> None:
        super().__init__()
        self.whole = ""
        self.setObjectName(kind)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def say(self, text: str) -> None:
        self.whole = text
        self.setText(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, self.width()))
        self.setToolTip(tip(text) if self.text() != text else "")

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.say(self.whole)


class Bar(QProgressBar):
    def __init__(self) -> None:
        super().__init__()
        self.setTextVisible(False)
        self.setRange(0, 1000)

    def fill(self, fraction: float) -> None:
        self.setValue(round(fraction * 1000))


def _pass_on(_: QWidget, event: QWheelEvent | None) -> None:
    """Scrolling past a control must not change it."""
    if event:
        event.ignore()


class Slider(QSlider):
    wheelEvent = _pass_on

    def __init__(self, steps: int, hint: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(0, steps)
        self.setToolTip(tip(hint))

    def put(self, step: int) -> None:
        """Show a position without signalling it."""
        with QSignalBlocker(self):
            self.setValue(step)


class Number(QDoubleSpinBox):
    wheelEvent = _pass_on

    def __init__(self, low: float, high: float, decimals: int, hint: str, suffix: str = "") -> None:
        super().__init__()
        self.setDecimals(decimals)
        self.setRange(low, high)
        self.setSingleStep(max(10**-decimals, 0.01))
        self.setSuffix(suffix)
        self.setToolTip(tip(hint))
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)

    def event(self, event: QEvent | None) -> bool:
        """A space or a letter is no part of a number, so it stays a shortcut. So do undo and redo."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            steps = (QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo)
            if event.text() == " " or event.text().isalpha() or any(map(event.matches, steps)):
                return False
        return super().event(event)

    def put(self, value: float, limits: tuple[float, float] | None = None) -> None:
        """Show a value without signalling it. If nothing changes, what is being typed stays."""
        self.blockSignals(True)
        if limits and tuple(round(limit, self.decimals()) for limit in limits) != (self.minimum(), self.maximum()):
            self.setRange(*limits)
        if round(value, self.decimals()) != self.value():
            self.setValue(value)
        self.blockSignals(False)


class Choice(QComboBox):
    """A list of names, which may start with a stand-in for None. Connect to `activated`, which only a user fires."""

    wheelEvent = _pass_on

    def __init__(self, hint: str, none: str = "") -> None:
        super().__init__()
        self._none, self._names = [none] if none else [], list[str]()
        self.addItems(self._none)
        self.setToolTip(tip(hint))
        self.setItemDelegate(QStyledItemDelegate(self))  # the default one ignores the style sheet
        self.setMaxVisibleItems(18)
        self.setMinimumContentsLength(6)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    @property
    def chosen(self) -> str | None:
        index = self.currentIndex() - len(self._none)
        return self._names[index] if index >= 0 else None

    def offer(self, names: Sequence[str], chosen: str | None) -> None:
        """A chosen name that is not on offer is still shown, since it is still what is set."""
        names = [*names, chosen] if chosen is not None and chosen not in names else list(names)
        if (popup := self.view()) and popup.isVisible():
            return
        if names != self._names:
            self._names = names
            self.clear()
            self.addItems([*self._none, *names])
        self.setCurrentIndex(len(self._none) + (-1 if chosen is None else names.index(chosen)))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            icon("down").paint(painter, QRect(self.width() - 20, 0, 13, self.height()))


class Switch(QCheckBox):
    def sizeHint(self) -> QSize:
        return QSize(32, 20)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def hitButton(self, _: object) -> bool:
        return True

    def paintEvent(self, event: QPaintEvent | None) -> None:
        role, on = QPalette.ColorRole, self.isChecked()
        track = QRectF(1, self.height() / 2 - 8, 30, 16)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(colour(role.Link if self.hasFocus() else role.Mid))
            painter.setBrush(QColor(ACCENT) if on else colour(role.Mid))
            painter.drawRoundedRect(track, 8, 8)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(ON_ACCENT) if on else colour(role.PlaceholderText))
            painter.drawEllipse(QRectF(track.left() + (17 if on else 3), track.top() + 3, 10, 10))


def paint_placeholder(view: QAbstractItemView, text: str) -> None:
    """In the middle of a list that is empty."""
    if viewport := view.viewport():
        with QPainter(viewport) as painter:
            painter.setPen(colour(QPalette.ColorRole.PlaceholderText))
            painter.drawText(viewport.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text)
