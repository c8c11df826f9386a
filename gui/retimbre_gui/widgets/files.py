"""The ways in which a user names files: dialogs and drops."""

from collections.abc import Iterable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QDropEvent
from PyQt6.QtWidgets import QFileDialog, QWidget

from retimbre.audio.names import AUDIO_SUFFIXES


def file_kinds(title: str, suffixes: Iterable[str]) -> str:
    """A dialog's filter."""
    return f"{title} ({' '.join('*' + suffix for suffix in sorted(suffixes))});;All files (*)"


AUDIO_FILES = file_kinds("Audio", AUDIO_SUFFIXES)


def ask_for_files(parent: QWidget, title: str, kinds: str) -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title, "", kinds)[0]]


def ask_for_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_to_save(parent: QWidget, name: str, kinds: str) -> Path | None:
    """The dialog adds the chosen kind's suffix if that is left off, and asks before a file is replaced."""
    dialog = QFileDialog(parent, "Save as", "", kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.rpartition("*")[2].rstrip(")")))
    dialog.selectFile(name)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen


def accepted_paths(event: QDropEvent | None) -> list[Path]:
    """The files of a drag or a drop. If there are any, it is accepted as a copy: a move would let them be deleted."""
    data = event.mimeData() if event else None
    paths = [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []
    if event and paths:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
    return paths
