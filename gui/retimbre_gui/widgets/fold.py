"""The Advanced button, with what it folds away."""

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QPushButton, QWidget

from retimbre_gui.widgets.basic import tip
from retimbre_gui.widgets.icons import icon


class Fold(QPushButton):
    def __init__(self, hint: str, content: QWidget) -> None:
        super().__init__("Advanced")
        self._content = content
        self.setObjectName("fold")
        self.setToolTip(tip(hint))
        self.setCheckable(True)
        self.setAutoDefault(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.toggled.connect(self._show)
        self._show()

    def _show(self) -> None:
        self._content.setVisible(self.isChecked())
        self.setIcon(icon("down" if self.isChecked() else "right"))
