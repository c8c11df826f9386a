"""Icons, drawn from paths on a 24-unit square, so they are sharp at any pixel density."""

from functools import cache

from PyQt6.QtGui import QIcon, QPixmap

GREY = "#868c9b"
"""Can be seen on both themes."""
RED = "#f0483e"
_STAR = "M12 3.5l2.6 5.6 6 .8-4.4 4.2 1.1 6-5.3-2.9-5.3 2.9 1.1-6L3.4 9.9l6-.8z"
_PATHS = {
    "record": "M6.5 12a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0",
    "play": "M8 5v14l11-7z",
    "stop": "M7 7h10v10H7z",
    "dice": "M5 4h14l1 1v14l-1 1H5l-1-1V5zM8.5 8.5h.1M15.5 8.5h.1M12 12h.1M8.5 15.5h.1M15.5 15.5h.1",
    "star": _STAR,
    "starred": _STAR,
    "folder": "M3 6h6l2 2.5h10V19H3z",
    "plus": "M12 5v14M5 12h14",
    "close": "M6 6l12 12M18 6L6 18",
    "down": "M6 9l6 6 6-6",
    "right": "M9 6l6 6-6 6",
    "menu": "M4 6h16M4 12h16M4 18h16",
    "search": "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
    "grip": "M9 6h.1M15 6h.1M9 12h.1M15 12h.1M9 18h.1M15 18h.1",
    "undo": "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
    "redo": "M15 5l5 5-5 5M20 10H10a5 5 0 0 0 0 10h3",
    "select": "M6 4v15l4.5-4 2.5 6 2-1-2.5-6H18z",
    "draw": "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
    "split": "M8.5 15.5L18 4M15.5 15.5L6 4M3.5 18a3 3 0 1 0 6 0a3 3 0 1 0-6 0M14.5 18a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "logo": "M3 11v2M7.5 7v10M12 3v18M16.5 8v8M21 10.5v3",
}
_DISABLED_OPACITY = 0.35
_FILLED = ("play", "stop", "record", "starred")


@cache
def icon(name: str, colour: str = GREY) -> QIcon:
    made = QIcon(_drawn(name, colour, 1))
    made.addPixmap(_drawn(name, colour, _DISABLED_OPACITY), QIcon.Mode.Disabled)
    return made


def _drawn(name: str, colour: str, opacity: float) -> QPixmap:
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="96" height="96" viewBox="0 0 24 24">'
        f'<path d="{_PATHS[name]}" fill="{colour if name in _FILLED else "none"}" stroke="{colour}" '
        f'opacity="{opacity}" stroke-width="2.4" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap()
    pixmap.loadFromData(svg.encode(), "svg")
    return pixmap
