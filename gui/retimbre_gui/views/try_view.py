"""The Try view: a clip, a style, and takes to compare with the original."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QMenu

from retimbre.audio.names import CLIP_SUFFIXES
from retimbre.curves import BLEND
from retimbre.settings import SETTINGS, Setting, curve_ranges
from retimbre_gui.formatting import channel_name, clock, counted, progress_of, title_of
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import Transport, View, file_kinds
from retimbre_gui.widgets.basic import (
    Bar,
    Choice,
    Line,
    Slider,
    button,
    column,
    framed,
    label,
    panel,
    reveal,
    row,
    scrolled,
    split,
)
from retimbre_gui.widgets.curve_editor import CurveEditor
from retimbre_gui.widgets.dials import Dials
from retimbre_gui.widgets.region import RegionFields
from retimbre_gui.widgets.take_list import TakeList
from retimbre_gui.widgets.timeline import Lane, Timeline

_COPIES = "WAV, FLAC or AIFF (*.wav *.flac *.aif *.aiff)"


def _has_dial(setting: Setting) -> bool:
    """The timeline sets the region, and strength sets the Gram methods' weights."""
    return setting.sound or setting.name == "keep_length"


class TryView(View):
    drop_hint = "Drop a clip to give it a new sound"
    opens = file_kinds("Audio and MIDI", CLIP_SUFFIXES)
    idle_hint = (
        "Space plays, and B switches between before and after. Drag across the clip for a region; scroll to zoom."
    )

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._session = session = app_state.session

        self.title, self.about, self._recent = Line("title"), label(kind="muted"), QMenu(self)
        self.demo = button("Use the demo melody", "Start with a short tune on keys", session.open_demo, "primary")
        self.recent = button("Recent", "Go back to a clip, and its takes", None)
        self.recent.setMenu(self._recent)
        self._recent.aboutToShow.connect(self._list_recent)
        opener = button("Open clip", "Choose the audio to change (Ctrl+O)", self.browse, picture="folder")
        self.timeline = Timeline()
        self.transport = Transport(app_state, self.timeline, "Loop the region")
        self.before = button("A  Before", "Hear the original (B switches)", partial(session.hear, after=False))
        self.after = button("B  After", "Hear the take, just as loud (B switches)", partial(session.hear, after=True))
        for side in (self.before, self.after):
            side.setCheckable(True)
        self.region = RegionFields(self.timeline, "Region")
        self.curve, self.editor = Choice("Move a setting along the clip", "No curve"), CurveEditor(self.timeline)
        self.curve.setMinimumWidth(104)
        self.erase = button("Clear", "Take this curve away", self._erase, "flat")
        self._drawn: str | None = None
        switches = row(self.before, self.after, gap=2)
        stage = panel(
            row((self.title, 1), self.about, self.demo, self.recent, opener),
            (self.timeline, 1),
            self.editor,
            row(self.transport.button, switches, None, (self.curve, 1), self.erase, None, self.region),
        )

        self.takes = TakeList()
        self.recall = button(
            "Use its settings", "Set the style and dials as this take had them", session.recall, "flat"
        )
        self.export = button("Save a copy", "Write this take anywhere, as WAV, FLAC or AIFF", self._export, "flat")
        self.remove = button("Remove", "Take it off this list. The file stays, for your projects", session.hide, "flat")
        self.folder = button("Open folder", "Show the takes' files", partial(session.find_folder, reveal), "flat")
        takes = panel(
            row(label("Takes", "heading"), None, self.recall, self.export, self.remove, self.folder, gap=2), self.takes
        )

        self.style_, self.other = Choice("The sound to move toward"), Choice("A second style to mix in", "nothing")
        self.share, self.shares = Slider(100, "Left is the first style, and right the second"), label(kind="muted")
        self.share.setObjectName("crossfader")
        self.shares.setMinimumWidth(52)
        self.blend = framed(row((self.share, 1), self.shares))
        self.dials = Dials(filter(_has_dial, SETTINGS.values()), 8)
        self.reset = button("Reset", "Go back to the style's own settings", session.reset, "flat")
        self.render_ = button("Render", "Make a take with these settings (Ctrl+R)", session.render, "primary")
        self.reroll = button("New seed", "Make a different take (Ctrl+Shift+R)", session.reroll, picture="dice")
        for big in (self.render_, self.reroll):
            big.setMinimumHeight(36)
        self.bar, self.status = Bar(), Line("muted")
        self.cancel = button("Cancel", "Stop rendering", session.cancel, "flat")
        self.progress = framed(column(row((self.status, 1), self.cancel), self.bar, gap=2))
        controls = panel(
            label("Style", "heading"),
            self.style_,
            row(label("Blend with", "muted"), (self.other, 1)),
            self.blend,
            row(label("Settings", "heading"), None, self.reset),
            (scrolled(self.dials, None), 1),
            self.progress,
            row((self.render_, 1), self.reroll),
        )
        controls.setMinimumWidth(300)
        left = split("takes", {stage: 440, takes: 170}, vertical=True)
        self.setLayout(row(split("try", {left: 920, controls: 330})))

        for choice in (self.style_, self.other):
            choice.activated.connect(lambda: session.choose(self.style_.chosen, self.other.chosen))
        self.share.valueChanged.connect(lambda percent: session.set_share(percent / 100))
        self.dials.edited.connect(session.set)
        self.curve.activated.connect(self._choose_curve)
        self.editor.edited.connect(session.draw)
        self.region.edited.connect(session.set_region)
        self.takes.chosen.connect(session.select)
        self.takes.doubleClicked.connect(self.transport.toggle)
        for signal, show in (
            (session.audio_changed, self._show_audio),
            (session.settings_changed, self._show_settings),
            (session.audio_changed, self._show_curve),
            (session.settings_changed, self._show_curve),
            (session.sending_changed, self._show_progress),
            (app_state.connection.changed, self._show_progress),
        ):
            signal.connect(show)
            show()

    def take_files(self, paths: Sequence[Path]) -> None:
        self._session.open(paths[0])
        if len(paths) > 1:
            self.app_state.notices.say(f"Opened the first of {len(paths)} files. This view takes one clip at a time.")

    def play(self) -> None:
        self.transport.toggle()

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in map(Path, self.app_state.prefs.clips):
            self._recent.addAction(path.name.replace("&", "&&"), partial(self._session.open, path))

    def _export(self) -> None:
        if (take := self._session.take) and (file := self.ask_to_save(take.path.name, _COPIES)):
            self._session.export(take, file)

    def _choose_curve(self) -> None:
        self._drawn = [None, *self._movable()][self.curve.currentIndex()]
        self._show_curve()

    def _erase(self) -> None:
        name, self._drawn = self._drawn, None
        self._session.draw(str(name), ())

    def _movable(self) -> list[str]:
        """What can follow a curve with these styles, and whatever does."""
        method, curves = self._session.values["method"], self._session.curves
        acts = {name: method in one.methods for name, one in SETTINGS.items()} | {BLEND: self.app_state.prefs.other}
        return [name for name in curve_ranges() if acts[name] or name in curves]

    def _show_curve(self) -> None:
        """While there are curves, one of them is always in view."""
        curves, names, has_clip = self._session.curves, self._movable(), self._session.ab_loop is not None
        self._drawn = drawn = self._drawn if self._drawn in names else next(iter(curves), None)
        titles = {name: f"{title_of(name)} curve" + " ●" * (name in curves) for name in names}
        self.curve.offer(list(titles.values()), titles.get(drawn or ""))
        self.curve.setEnabled(has_clip)
        for part in (self.editor, self.erase):
            part.setVisible(bool(drawn and has_clip))
        if drawn:
            level = self.app_state.prefs.share if drawn == BLEND else self._session.values[drawn]
            self.editor.display(drawn, curves.get(drawn, ()), float(level or 0))
        self.share.setEnabled(BLEND not in curves)

    def _show_audio(self) -> None:
        session, ab_loop, take = self._session, self._session.ab_loop, self._session.take
        clip, patch = (ab_loop.sound, ab_loop.patch) if ab_loop else (None, None)
        seconds, on_b = clip.seconds if clip else 0, bool(ab_loop and patch and ab_loop.on_b)
        self.title.say(f"Opening {session.opening.name}…" if session.opening else clip.name if clip else "No clip yet")
        self.about.setText(
            f"{clock(seconds, 1)} · {clip.rate / 1000:g} kHz · {channel_name(clip.channels)}" if clip else ""
        )
        if clip:
            title = f"B  Take {take.number} · {take.name}" if take else ""
            hint = "" if take else "Choose a style, and press Render."
            after = Lane(title, patch.sound, patch.first / clip.rate, lit=on_b) if patch else Lane(hint=hint)
            self.timeline.display(Lane("A  Before", clip, lit=not on_b), after, region=session.region)
        else:
            self.timeline.display(
                Lane(hint="Drop a clip here: a melody, a bass line, a drum loop, a voice or a MIDI file.")
            )
        self.transport.load(ab_loop)
        self.region.display(session.region, seconds)
        self.takes.list_takes(session.takes, take, seconds)
        self.before.setChecked(bool(clip) and not on_b)
        self.after.setChecked(on_b)
        self.after.setEnabled(bool(patch))
        self.demo.setVisible(not clip)
        self.recent.setVisible(len(self.app_state.prefs.clips) > bool(clip))
        for needs_clip in (self.before, self.render_, self.reroll):
            needs_clip.setEnabled(bool(clip))
        for needs_take in (self.recall, self.export, self.remove):
            needs_take.setEnabled(bool(take))

    def _show_settings(self) -> None:
        prefs, names = self.app_state.prefs, self.app_state.library_model.names
        self.style_.offer(names, prefs.style)
        self.other.offer(names, prefs.other)
        self.blend.setVisible(prefs.other is not None)
        percent = round(prefs.share * 100)
        self.share.setValue(percent)
        self.shares.setText(f"{100 - percent} : {percent}")
        self.dials.display(self._session.values, prefs.settings)
        self.reset.setEnabled(bool(prefs.settings))

    def _show_progress(self) -> None:
        jobs = self._session.rendering
        self.progress.setVisible(bool(jobs or self._session.sending))
        waiting = f" · {counted(len(jobs) - 1, 'more take')}" if len(jobs) > 1 else ""
        ready = jobs and self.app_state.connection.state != "loading"
        self.status.say(progress_of(jobs[0]) + waiting if ready else "Waiting for the engine…")
        self.bar.fill(jobs[0].fraction if jobs else 0)
