"""`retimbre gui`."""

import gc
import signal
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtWidgets import QApplication

from retimbre.home import home
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.window import Window
from retimbre_gui.widgets.theme import use_style

_SWITCH_INTERVAL_S = 0.0005
_SLOW_IMPORTS = ("retimbre.plot", "retimbre.audio.loudness", "retimbre.corpus.description")


def open_window(folder: Path) -> Window:
    """Show the window for that home. A QApplication must exist."""
    # Drawing and playing both run Python, and by default would wait 5 ms for each turn while a worker computes.
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    import_module("scipy")  # It is quick, and two workers that both begin to import it can leave it broken for good.
    use_style()
    window = Window(AppState(folder))
    window.show()
    QTimer.singleShot(0, window.app_state.start)
    window.app_state.library_model.changed.connect(
        partial(_warm_up, window.app_state), Qt.ConnectionType.SingleShotConnection
    )
    return window


def _warm_up(app_state: AppState) -> None:
    """Load what spectrograms and auditions need. The garbage collector is kept off it: a pass stalls the window."""
    gc.freeze()
    app_state.worker().run(lambda: list(map(import_module, _SLOW_IMPORTS)), lambda _: gc.freeze())
    for entry, _ in app_state.controls.styles[:1]:
        app_state.auditions.warm_up(entry.path)


def main() -> int:
    application = QApplication(["Retimbre"])
    window = open_window(home())
    sys.excepthook = lambda _, error, __: window.app_state.notices.fail(error)  # PyQt would abort the process
    signal.signal(signal.SIGINT, lambda *_: window.close())
    return application.exec()
