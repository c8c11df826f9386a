"""A run's loss as it falls."""

from collections.abc import Sequence

import pyqtgraph
from PyQt6.QtCore import QEvent
from PyQt6.QtGui import QPalette
from PyQt6.QtWidgets import QWidget

from retimbre_bridge.reports import Loss
from retimbre_gui.widgets.basic import row, tip
from retimbre_gui.widgets.theme import colour


class LossPlot(QWidget):
    """A plot of the probe loss.

    Single steps are far noisier than the fall that matters, so the scale follows the steady line alone.
    """

    def __init__(self) -> None:
        super().__init__()
        self._plot = plot = pyqtgraph.PlotWidget(background=None, enableMenu=False)
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.15)
        plot.setLabels(bottom="step", left="loss")
        plot.getAxis("left").enableAutoSIPrefix(False)
        plot.getAxis("left").setWidth(62)
        for side in ("left", "bottom"):
            plot.getAxis(side).setStyle(maxTickLevel=0)
        self.probes = plot.plot(antialias=True, symbol="o", symbolSize=6, symbolPen=None)
        self.now = plot.addLine(x=0)
        self._shown: tuple[int, int] | None = None
        self.setToolTip(
            tip("How far the style is from the recordings, measured the same way each time. Lower is closer")
        )
        self.setMinimumHeight(90)
        self.setLayout(row(plot))
        self._recolour()

    def display(self, losses: Sequence[Loss]) -> None:
        if self._shown == (shown := (id(losses), len(losses))):
            return
        self._shown = shown
        probes = [loss for loss in losses if loss.probe_loss is not None]
        self.probes.setData([loss.step for loss in probes], [loss.probe_loss for loss in probes])
        self.now.setVisible(bool(losses))
        self.now.setValue(losses[-1].step if losses else 0)
        self._plot.setXRange(0, losses[-1].iterations if losses else 100, padding=0.02)
        values = [loss.probe_loss or 0 for loss in probes] or [0, 1]
        self._plot.setYRange(min(values) * 0.99, max(values) * 1.01)

    def changeEvent(self, event: QEvent | None) -> None:
        if event and event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self._recolour()

    def _recolour(self) -> None:
        role = QPalette.ColorRole
        self._plot.setBackground(colour(role.Base))
        self.probes.setPen(colour(role.Link), width=2)
        self.probes.setSymbolBrush(colour(role.Link))
        self.now.setPen(colour(role.PlaceholderText))
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setPen(colour(role.PlaceholderText))
            self._plot.getAxis(side).setTextPen(colour(role.PlaceholderText))
