"""The Kit view's foot: the chosen pad's part of the recording, to trim and to pin."""

from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtCore import QTimer, pyqtSignal
from PyQt6.QtGui import QHideEvent
from PyQt6.QtWidgets import QWidget

from retimbre.audio.decode import Clip
from retimbre.styles.examples import EXAMPLE_RATE, Example
from retimbre.styles.pins import LONGEST_PIN, PadName
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.playback.sound import Sound, load_sound
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import Choice, Line, label, panel, row, toggle
from retimbre_gui.widgets.region import RegionFields
from retimbre_gui.widgets.timeline import Lane, Timeline

if TYPE_CHECKING:
    from retimbre_gui.state.kit import Cut, Kit

_SETTLED_MS = 200  # after the last move of an edge, when the trim is saved
_WAVE_SHARE = 0.65  # of the height: a cut is placed by the waveform
_AROUND_S = 0.4  # of the recording that is shown to each side of a cut


class TrimPanel(QWidget):
    trimmed = pyqtSignal()

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._session, self._home, self._worker = app_state.kit, app_state.home, app_state.worker()
        self._pad: PadName = "kick"
        self._kit: Kit | None = None
        self._cut: Cut | None = None
        self._example: tuple[str, int, int] | None = None
        """Its style, its index and its frames."""
        self._sound: Sound | None = None
        self._span: Span | None = None
        self.title, self.hint, self.timeline = label(kind="strong"), Line("muted"), Timeline()
        self.recording = Choice("The recording to cut this pad from")
        self.recording.setMinimumWidth(170)
        self.trim = RegionFields(self.timeline, "Trim")
        self.trim.whole.hide()
        self.pin = toggle("Pin", "A pinned pad always plays this part, just as it was recorded", self._set_pinned)
        self.setLayout(
            row(panel(row(self.title, (self.hint, 1), self.recording, self.trim, self.pin), (self.timeline, 1)))
        )
        self._settling = QTimer(self)
        self._settling.timeout.connect(self.save)
        self.recording.activated.connect(self._browse)
        self.trim.edited.connect(self._move)
        self.timeline.sought.connect(lambda: self._session.hit(self._pad))
        self._browse(0)

    def display(self, pad: PadName) -> None:
        kit = self._session.kit
        cut = kit.pads[pad][0] if kit else None
        is_another = pad != self._pad
        if is_another or kit is not self._kit:
            self._pad, self._kit, self._cut = pad, kit, cut
            if not (kit and self._settling.isActive()):
                self._browse(cut.example if cut else 0, zooms=is_another)

    def save(self) -> None:
        """A trim that is still settling."""
        if self._span and self._example and self._settling.isActive():
            self._settling.stop()
            start, end = (min(round(time * EXAMPLE_RATE), self._example[2]) for time in self._span)
            self._session.pin(self._pad, self._example[1], start, end, trims=True)
            self.trimmed.emit()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.save()

    def _browse(self, index: int, *, zooms: bool = True) -> None:
        """Show the example of that index, with the pad's cut if that lies in it."""
        kit, entry, cut = self._kit, self._session.entry, self._cut
        self._settling.stop()
        self._span = (cut.start / EXAMPLE_RATE, cut.end / EXAMPLE_RATE) if cut and cut.example == index else None
        example = (entry.name, index, len(kit.examples[index].pcm)) if kit and entry else None
        if example != self._example:
            self._example, self._sound = example, None
            if kit:
                self._worker.run(partial(self._load, kit.examples[index]), partial(self._loaded, example))
        names = [f"{number}  {one.name}" for number, one in enumerate(kit.examples if kit else (), 1)]
        self.recording.offer(names, names[index] if names else None)
        self.recording.setVisible(len(names) > 1)
        self._show(zooms=zooms)

    def _load(self, example: Example) -> Sound:
        return load_sound(Clip(example.samples, EXAMPLE_RATE, example.name), self._home)

    def _loaded(self, example: tuple[str, int, int] | None, sound: Sound) -> None:
        if example == self._example:
            self._sound = sound
            self._show(zooms=True)

    def _move(self, span: Span | None) -> None:
        if span:
            self._span = span[0], min(span[1], span[0] + LONGEST_PIN / EXAMPLE_RATE)
            self._settling.start(_SETTLED_MS)
            self._show(zooms=False)

    def _set_pinned(self, pinned: bool) -> None:
        self._settling.stop()
        if not pinned:
            self._session.unpin(self._pad)
        elif cut := self._cut:
            self._session.pin(self._pad, cut.example, cut.start, cut.end)

    def _show(self, *, zooms: bool) -> None:
        sound, span, timeline = self._sound, self._span, self.timeline
        is_pinned = bool(self._cut and not self._cut.found)
        timeline.display(Lane(sound=sound, wave_share=_WAVE_SHARE), region=span if sound else None)
        if sound and span and (zooms or span[1] < timeline.view[0] or span[0] > timeline.view[1]):
            timeline.view = max(span[0] - _AROUND_S, 0), min(span[1] + _AROUND_S, sound.seconds)
        self.title.setText(self._pad.capitalize())
        self.hint.say("Drag an edge to trim it, or across any other part. Scroll to zoom." if sound else "")
        self.trim.display(span, sound.seconds if sound else 0)
        self.pin.setEnabled(bool(self._cut))
        self.pin.setChecked(is_pinned)
        self.pin.setText("Pinned" if is_pinned else "Pin")
