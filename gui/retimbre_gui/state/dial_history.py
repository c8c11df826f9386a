"""Each move of a dial, a curve or the blend as a step of the history, whoever made it."""

from functools import partial
from typing import NamedTuple

from retimbre.front_row import label_of
from retimbre.settings import Value
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.history import History
from retimbre_gui.state.prefs import Prefs


class _Positions(NamedTuple):
    style: str
    other: str | None
    share: float
    settings: dict[str, Value]


class DialHistory:
    """The recorder of the controls' steps.

    Stepping through styles is no step. A style comes back only with the dials that changed along with it.
    """

    def __init__(self, history: History, prefs: Prefs, controls: Controls) -> None:
        self._history, self._prefs, self._controls = history, prefs, controls
        self._last = self._positions()
        controls.edited.connect(self._record)

    def _positions(self) -> _Positions:
        return _Positions(self._prefs.style, self._prefs.other, self._prefs.share, dict(self._prefs.settings))

    def _record(self) -> None:
        before, self._last = self._last, (now := self._positions())
        names = before.settings.keys() | now.settings.keys()
        moved = {name for name in names if before.settings.get(name) != now.settings.get(name)}
        if (before.other, before.share) != (now.other, now.share):
            moved.add("blend")
        if moved:
            label = f"Change {label_of(min(moved)).lower() if len(moved) == 1 else 'the dials'}"
            undo, redo = (partial(self._restore, one, with_style=before.style != now.style) for one in (before, now))
            self._history.record(label, undo, redo, None if "seed" in moved else frozenset(moved))

    def _restore(self, positions: _Positions, *, with_style: bool) -> None:
        prefs = self._prefs
        prefs.style = positions.style if with_style else prefs.style
        prefs.other, prefs.share, prefs.settings = positions.other, positions.share, dict(positions.settings)
        self._last = self._positions()
        self._controls.set_share(positions.share)  # which tells everyone
