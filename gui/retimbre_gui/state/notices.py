"""What the window has to say. Nothing opens a dialog: one line at the bottom gives the cause and the cure."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.errors import RetimbreError, printable
from retimbre_gui.cures import for_window

Action = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""


@dataclass(frozen=True)
class Notice:
    text: str
    bad: bool = False
    action: Action | None = None


class Notices(QObject):
    posted = pyqtSignal(Notice)

    def say(self, text: str, action: Action | None = None) -> None:
        self.posted.emit(Notice(for_window(text), False, action))

    def warn(self, text: str, action: Action | None = None) -> None:
        self.posted.emit(Notice(for_window(text), True, action))

    def fail(self, error: BaseException) -> None:
        if isinstance(error, RetimbreError):
            self.warn(str(error))
        else:
            traceback.print_exception(error)
            self.warn(printable(f"That did not work ({type(error).__name__}: {error}). Try again, or report it."))
