"""The Try view's middle: the clip and side B on a timeline, with the transport, the region, the grid and curves."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QTimer, pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QMenu, QWidget

from retimbre.curves import BLEND
from retimbre.front_row import label_of
from retimbre.settings import SETTINGS, curve_ranges
from retimbre_gui.cures import for_window
from retimbre_gui.formatting import blend_name, channel_name, clock, span_name
from retimbre_gui.playback.sound import Sound
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.prefs import MOST_BPM
from retimbre_gui.views.roll_bar import RollBar
from retimbre_gui.views.transport import Transport
from retimbre_gui.widgets.basic import Choice, Line, Number, button, label, panel, row, toggle
from retimbre_gui.widgets.curve_editor import CurveEditor
from retimbre_gui.widgets.meter import Meter
from retimbre_gui.widgets.piano_roll import PianoRoll
from retimbre_gui.widgets.region import RegionFields
from retimbre_gui.widgets.timeline import Lane, Timeline

_EMPTY = "Drop a clip here: a melody, a bass line, a drum loop, a voice or a MIDI file. Or drop a whole folder."


class StagePanel(QWidget):
    open_pressed = pyqtSignal()
    folder_pressed = pyqtSignal()
    record_pressed = pyqtSignal()
    recalled = pyqtSignal(Path)
    roll_shown = pyqtSignal(bool)

    def __init__(self, app_state: AppState, batch_bar: QWidget) -> None:
        super().__init__()
        self._app_state, self._session, self._controls = app_state, app_state.session, app_state.controls
        session, controls = self._session, self._controls
        self.title, self.about, self._menu = Line("title"), label(kind="muted"), QMenu(self)
        self.demo = button("Use the demo melody", "Start with a short tune on keys", session.open_demo, "primary")
        opener = button("Open", "Choose the audio to change (Ctrl+O)", self.open_pressed.emit, icon_name="folder")
        self.record = button("Record", "Record a clip from an input", self.record_pressed.emit, icon_name="record")
        more = button("", "Open a folder, or a recent clip with its takes", None, icon_name="down")
        more.setMenu(self._menu)
        more.setFixedWidth(28)
        self.timeline, self.meter = Timeline(), Meter()
        self.timeline.snaps = app_state.prefs.snap
        self.editor = CurveEditor(self.timeline)
        self.roll = PianoRoll(app_state.editor, self.timeline)
        self.roll_bar = RollBar(app_state, self.roll)
        self.edit = toggle("Edit notes", "Move, draw and delete the notes in a piano roll (E)", session.edit_notes)
        self._laid_out_for: tuple[Sound | None, bool] | None = None
        self.transport = Transport(app_state, self.timeline, "Loop the region", self.meter)
        self.before = toggle("A  Before", "Hear the original (B switches)", lambda _: session.hear(after=False))
        self.after = toggle(
            "B  After", "Hear the new sound, just as loud (B switches)", lambda _: session.hear(after=True)
        )
        self.notes = toggle("Notes", "Show the notes and drum hits that were heard in the clip", session.show_notes)
        self.curve = Choice("Move a dial along the clip", "No curve")
        self.curve.setMinimumWidth(104)
        self.curve.setMaximumWidth(180)
        self.erase = button("", "Take this curve away", self._erase, "flat", "close")
        self.region = RegionFields(self.timeline, "Region")
        self.tempo = Number(0, MOST_BPM, 2, "Type the clip's tempo for a beat grid, or 0 for none", " BPM")
        self.tempo.setSpecialValueText("No tempo")
        self.tempo.setSingleStep(1)
        self.tempo.setFixedWidth(88)
        self.snap = toggle(
            "Snap", "Keep the region, notes and curves on the grid. Hold Alt to leave it", self._set_snap
        )
        self._drawn: str | None = None
        playing = (self.transport.button, row(self.before, self.after, gap=2), (self.meter, 9))
        stage = panel(
            row((self.title, 1), self.about, self.demo, self.edit, self.record, row(opener, more, gap=2)),
            batch_bar,
            self.roll_bar,
            (self._on_one_time_axis(), 1),
            row(*playing, None, (self.curve, 9), self.erase),
            row(self.region, None, self.notes, row(self.tempo, self.snap, gap=2)),
        )
        self.setLayout(row(stage))

        self._menu.aboutToShow.connect(self._list_recent)
        self.timeline.sought.connect(self._seek)
        self.region.edited.connect(session.set_region)
        self.tempo.valueChanged.connect(session.set_tempo)
        self.curve.activated.connect(self._choose_curve)
        self.editor.edited.connect(controls.draw)
        app_state.editor.tempo_needed.connect(self._ask_tempo)
        for show in (self._show, self._show_curve, self._show_roll):
            session.changed.connect(show)
            show()

    def _on_one_time_axis(self) -> QGridLayout:
        grid, roll = QGridLayout(), self.roll
        grid.setHorizontalSpacing(0)
        grid.setVerticalSpacing(2)
        for line, part in enumerate((self.timeline, roll, roll.time_bar, self.editor)):
            grid.addWidget(part, line, 1)
        grid.addWidget(roll.keyboard, 1, 0)
        grid.addWidget(roll.keys_bar, 1, 2)
        return grid

    def _ask_tempo(self) -> None:
        self.tempo.setFocus()
        self.tempo.selectAll()

    def _show_roll(self) -> None:
        """It is fitted to its notes once it has its size."""
        session, roll = self._session, self.roll
        clip, editing = session.ab_loop.sound if session.ab_loop else None, session.editing
        self.edit.setVisible(clip is not None)
        self.edit.setChecked(editing)
        self.edit.setText("Edit notes" if session.edited is None else "Edit notes ●")
        if (clip, editing) != self._laid_out_for:
            self._laid_out_for = (clip, editing)
            for part in (self.roll_bar, roll, roll.keyboard, roll.keys_bar, roll.time_bar):
                part.setVisible(editing)
            self.notes.setVisible(not editing)
            self.timeline.set_slim(editing)
            self.timeline.show_from(0, self.timeline.seconds)
            roll.forget_view()
            QTimer.singleShot(0, roll.cancel)
            self.roll_shown.emit(editing)

    def _list_recent(self) -> None:
        self._menu.clear()
        self._menu.addAction("Open a folder of clips…", self.folder_pressed.emit)
        self._menu.addSeparator()
        for path in map(Path, self._app_state.prefs.clips):
            self._menu.addAction(path.name.replace("&", "&&"), partial(self.recalled.emit, path))

    def _seek(self, seconds: float) -> None:
        self._session.seek(seconds)
        self.transport.seek(seconds)

    def _set_snap(self, snaps: bool) -> None:
        self._app_state.prefs.snap = self.timeline.snaps = snaps

    def _choose_curve(self) -> None:
        self._drawn = [None, *self._movable()][self.curve.currentIndex()]
        self._show_curve()

    def _erase(self) -> None:
        name, self._drawn = self._drawn, None
        self._controls.draw(str(name), ())

    def _movable(self) -> list[str]:
        """What can follow a curve with these styles, and whatever does."""
        method, curves = self._controls.values["method"], self._controls.curves
        acts = {name: method in one.methods for name, one in SETTINGS.items()} | {BLEND: self._app_state.prefs.other}
        return [name for name in curve_ranges() if acts[name] or name in curves]

    def _show_curve(self) -> None:
        """While there are curves, one of them is always in view."""
        curves, names, has_clip = self._controls.curves, self._movable(), self._session.ab_loop is not None
        self._drawn = drawn = self._drawn if self._drawn in names else next(iter(curves), None)
        titles = {name: f"{label_of(name)} curve" + " ●" * (name in curves) for name in names}
        self.curve.offer(list(titles.values()), titles.get(drawn or ""))
        self.curve.setEnabled(has_clip)
        for part in (self.editor, self.erase):
            part.setVisible(bool(drawn and has_clip))
        if drawn:
            level = self._app_state.prefs.share if drawn == BLEND else self._controls.values[drawn]
            self.editor.display(drawn, curves.get(drawn, ()), float(level or 0))

    def _side_b(self, clip: Sound, *, lit: bool) -> Lane:
        session = self._session
        take, audition, spectrogram, hint = session.take, session.audition, session.spectrogram, ""
        if take:
            title = f"Take {take.number} · {take.name}"
        else:
            title = blend_name([(entry.name, weight) for entry, weight in self._controls.styles])
            if isinstance(audition, BaseException):
                spectrogram, hint = None, for_window(str(audition))
            elif not audition and session.prefetches:
                waits = session.prefetches[0].needs_engine and not self._app_state.connection.overview
                title += " · waiting for the engine" if waits else " · rendering…"
            elif session.excerpt:
                title += f" · {span_name(session.excerpt)}. Click elsewhere to hear that part"
        sound, start = (spectrogram.sound, spectrogram.first / clip.rate) if spectrogram else (None, 0)
        return Lane(f"B  {title}", sound, start, hint, lit)

    def _show(self) -> None:
        session, prefs, ab_loop, grid = self._session, self._app_state.prefs, self._session.ab_loop, self._session.grid
        clip = ab_loop.sound if ab_loop else None
        seconds, on_b = clip.seconds if clip else 0, bool(ab_loop and ab_loop.patch and ab_loop.on_b)
        self.title.say(f"Opening {session.opening.name}…" if session.opening else clip.name if clip else "No clip yet")
        self.about.setText(
            f"{clock(seconds, 1)} · {clip.rate / 1000:g} kHz · {channel_name(clip.channels)}" if clip else ""
        )
        if clip:
            before = Lane("A  Before", clip, lit=not on_b, heard=session.heard)
            self.timeline.display(before, self._side_b(clip, lit=on_b), region=session.region, grid=grid)
        else:
            self.timeline.display(Lane(hint=_EMPTY))
        self.transport.load(ab_loop)
        self.region.display(session.region, seconds)
        self.tempo.put(grid.bpm if grid else 0)
        self.demo.setVisible(not clip)
        self.tempo.setEnabled(bool(clip))
        for switch, usable, on in (
            (self.before, clip, not on_b),
            (self.after, ab_loop and ab_loop.patch, on_b),
            (self.notes, clip, prefs.show_notes),
            (self.snap, grid, prefs.snap),
        ):
            switch.setEnabled(bool(usable))
            switch.setChecked(bool(usable) and on)
