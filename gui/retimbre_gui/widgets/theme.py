"""The two colour schemes, and the style sheet made from either."""

from dataclasses import dataclass

from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication, QWidget

ACCENT, ON_ACCENT, SCREEN = "#ffa45c", "#221305", "#050409"
"""The same in both themes. SCREEN is what spectrograms are drawn on."""


@dataclass(frozen=True)
class Theme:
    window: str
    panel: str
    field: str
    control: str
    line: str
    text: str
    muted: str
    faint: str
    ink: str
    """The accent, dark enough to read as text."""
    chosen: str
    good: str
    bad: str


THEMES = {
    "dark": Theme(
        window="#121317", panel="#1b1d23", field="#121317", control="#292c35", line="#343843", text="#e8e9ed",
        muted="#9a9fad", faint="#5d6270", ink=ACCENT, chosen="#3b2d24", good="#5fd39a", bad="#ff8a85",
    ),
    "light": Theme(
        window="#e9eaee", panel="#fbfbfc", field="#ffffff", control="#eceef2", line="#cdd0d8", text="#1c1e24",
        muted="#5f6472", faint="#a3a7b3", ink="#a84a05", chosen="#ffe6d1", good="#177a48", bad="#b8251d",
    ),
}  # fmt: skip


def use_style() -> None:
    QApplication.setStyle("Fusion")
    font = QApplication.font()
    font.setPixelSize(12)
    QApplication.setFont(font)


def use_palette(name: str) -> None:
    """For painted widgets. The others have to be dressed."""
    theme, role, palette = THEMES[name], QPalette.ColorRole, QPalette()
    for colour, roles in {
        theme.window: [role.Window],
        theme.panel: [role.Base, role.AlternateBase, role.ToolTipBase],
        theme.control: [role.Button],
        theme.line: [role.Mid],
        theme.text: [role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText],
        theme.muted: [role.PlaceholderText],
        theme.ink: [role.Link],
        theme.chosen: [role.Highlight],
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    QApplication.setPalette(palette)


def dress(name: str, *parts: QWidget) -> None:
    """Restyling is slow, so the window does it for one view at a time."""
    sheet = _sheet(THEMES[name])
    for part in parts:
        if part.styleSheet() != sheet:
            part.setStyleSheet(sheet)


def colour(role: QPalette.ColorRole) -> QColor:
    return QApplication.palette().color(role)


def _sheet(t: Theme) -> str:
    return f"""
    QWidget {{ color: {t.text}; }}
    QWidget:disabled, #muted:disabled {{ color: {t.faint}; }}
    QToolTip {{ background: {t.panel}; color: {t.text}; border: 1px solid {t.line}; padding: 6px; }}
    #panel {{ background: {t.panel}; border-radius: 8px; }}
    #bar {{ background: {t.panel}; }}
    #brand {{ font-size: 16px; font-weight: 600; }}
    #title {{ font-size: 15px; font-weight: 600; }}
    #heading {{ color: {t.muted}; font-size: 11px; font-weight: 600; }}
    #strong {{ font-weight: 600; }}
    #remarks {{ background: {t.field}; color: {t.muted}; border: 1px solid {t.line}; border-radius: 5px; }}
    #muted {{ color: {t.muted}; }}
    QLabel[tone="good"] {{ color: {t.good}; }}
    QLabel[tone="bad"] {{ color: {t.bad}; }}
    QLabel[tone="muted"] {{ color: {t.muted}; }}
    QLabel[tone="ink"] {{ color: {t.ink}; }}
    QPushButton {{ background: {t.control}; border: 1px solid {t.line}; border-radius: 5px; padding: 0 12px;
            height: 26px; }}
    QPushButton:hover {{ border-color: {t.muted}; }}
    QPushButton:focus {{ border-color: {t.ink}; outline: 0; }}
    QPushButton:pressed {{ background: {t.line}; }}
    QPushButton:checked {{ background: {t.chosen}; border-color: {t.ink}; color: {t.ink}; }}
    QPushButton:disabled {{ background: transparent; border-color: {t.control}; }}
    QPushButton::menu-indicator {{ width: 0; }}
    #primary {{ font-weight: 600; }}
    #primary:enabled {{ background: {ACCENT}; border-color: {ACCENT}; color: {ON_ACCENT}; }}
    #primary:hover, #primary:focus {{ border-color: {t.text}; }}
    #tool {{ padding: 0 7px; }}
    #flat {{ background: transparent; border-color: transparent; padding: 0 6px; height: 20px; }}
    #flat:hover, #flat:focus {{ background: {t.control}; }}
    #fold, #fold:checked {{ background: transparent; border-color: transparent; padding: 0; height: 24px;
            text-align: left; color: {t.muted}; }}
    #fold:hover, #fold:focus {{ color: {t.text}; }}
    #tab {{ background: transparent; border: 0; border-bottom: 2px solid transparent; border-radius: 0;
            padding: 2px 14px 0; height: 38px; color: {t.muted}; font-weight: 600; }}
    #tab:hover, #tab:focus {{ color: {t.text}; }}
    #tab:checked {{ color: {t.text}; border-bottom-color: {ACCENT}; }}
    QLineEdit, QComboBox, QAbstractSpinBox {{ background: {t.field}; border: 1px solid {t.line}; border-radius: 5px;
            padding: 0 7px; min-height: 26px; max-height: 26px;
            selection-background-color: {ACCENT}; selection-color: {ON_ACCENT}; }}
    QLineEdit:focus, QComboBox:focus, QAbstractSpinBox:focus {{ border-color: {t.ink}; }}
    QLineEdit:read-only {{ background: transparent; border: 1px solid transparent; padding: 0; margin-left: -3px; }}
    #dials QComboBox, #dials QAbstractSpinBox {{ padding: 0 4px; min-height: 20px; max-height: 20px; }}
    #cell {{ padding: 0 4px; min-height: 18px; }}
    QComboBox {{ combobox-popup: 0; }}
    QComboBox::drop-down {{ border: 0; width: 20px; }}
    QComboBox QAbstractItemView, QMenu {{ background: {t.panel}; border: 1px solid {t.line}; padding: 4px; }}
    QComboBox QAbstractItemView::item {{ padding: 4px; }}
    QComboBox QAbstractItemView::item:selected {{ background: {t.chosen}; color: {t.text}; }}
    QMenu::item {{ padding: 5px 18px; }}
    QMenu::item:selected {{ background: {t.chosen}; }}
    QMenu::separator {{ height: 1px; background: {t.line}; margin: 4px; }}
    QSlider {{ min-height: 18px; }}
    QSlider::groove {{ height: 4px; background: {t.line}; border-radius: 2px; }}
    QSlider::sub-page:enabled {{ background: {ACCENT}; border-radius: 2px; }}
    #crossfader::sub-page:enabled {{ background: {t.line}; }}
    QSlider::handle {{ width: 12px; margin: -4px 0; border-radius: 6px; background: {t.text}; }}
    QSlider::handle:focus {{ background: {t.ink}; }}
    QSlider::handle:disabled {{ background: {t.line}; }}
    QProgressBar {{ background: {t.line}; border: 0; border-radius: 2px; max-height: 4px; min-height: 4px; }}
    QProgressBar::chunk {{ background: {ACCENT}; border-radius: 2px; }}
    QAbstractItemView, QScrollArea, #scrolled {{ background: transparent; border: 0; outline: 0; }}
    QAbstractItemView {{ selection-background-color: {t.chosen}; selection-color: {t.text}; }}
    QTreeView::item {{ padding: 4px 6px; }}
    QTreeView::item:selected {{ background: {t.chosen}; color: {t.text}; }}
    QHeaderView {{ background: transparent; }}
    QHeaderView::section {{ background: transparent; color: {t.muted}; border: 0; border-bottom: 1px solid {t.line};
            padding: 3px 9px; font-size: 11px; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: 8px; }}
    QScrollBar:horizontal {{ height: 8px; }}
    QScrollBar::handle {{ background: {t.line}; border-radius: 4px; min-height: 24px; min-width: 24px; }}
    QScrollBar::handle:disabled {{ background: transparent; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page, QSplitter::handle {{ background: transparent; }}
    """
