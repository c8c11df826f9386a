"""The Try view: a clip, a style, and takes to compare with the original."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QMenu

from retimbre.settings import SETTINGS, Setting
from retimbre_gui.dials import Dials
from retimbre_gui.region import RegionFields
from retimbre_gui.studio import Studio
from retimbre_gui.take_list import TakeList
from retimbre_gui.timeline import Lane, Timeline
from retimbre_gui.view import Transport, View
from retimbre_gui.widgets import (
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
from retimbre_gui.words import channel_name, clock, counted, progress_of


def _has_dial(setting: Setting) -> bool:
    """The timeline sets the region, and strength sets the Gram methods' weights."""
    return setting.sound or setting.name == "keep_length"


class TryView(View):
    drop_hint = "Drop a clip to give it a new sound"
    idle_hint = (
        "Space plays, and B switches between before and after. Drag across the clip for a region; scroll to zoom."
    )

    def __init__(self, studio: Studio) -> None:
        super().__init__(studio)
        self._bench = bench = studio.bench

        self.title, self.about, self._recent = Line("title"), label(kind="muted"), QMenu(self)
        self.demo = button("Use the demo melody", "Start with a short tune on keys", bench.open_demo, "primary")
        self.recent = button("Recent", "Go back to a clip, and its takes", None)
        self.recent.setMenu(self._recent)
        self._recent.aboutToShow.connect(self._list_recent)
        opener = button("Open clip", "Choose the audio to change (Ctrl+O)", self.browse, picture="folder")
        self.timeline = Timeline()
        self.transport = Transport(studio, self.timeline, "Loop the region")
        self.before = button("A  Before", "Hear the original (B switches)", partial(bench.hear, after=False))
        self.after = button("B  After", "Hear the take, just as loud (B switches)", partial(bench.hear, after=True))
        for side in (self.before, self.after):
            side.setCheckable(True)
        self.region = RegionFields(self.timeline, "Region")
        stage = panel(
            row((self.title, 1), self.about, self.demo, self.recent, opener),
            (self.timeline, 1),
            row(self.transport.button, row(self.before, self.after, gap=2), None, self.region),
        )

        self.takes = TakeList()
        self.recall = button("Use its settings", "Set the style and dials as this take had them", bench.recall, "flat")
        self.export = button("Save a copy", "Write this take wherever you like", self._export, "flat")
        self.remove = button("Remove", "Take it off this list. The file stays, for your projects", bench.hide, "flat")
        self.folder = button("Open folder", "Show the takes' files", partial(bench.find_folder, reveal), "flat")
        takes = panel(
            row(label("Takes", "heading"), None, self.recall, self.export, self.remove, self.folder, gap=2), self.takes
        )

        self.style_, self.other = Choice("The sound to move toward"), Choice("A second style to mix in", "nothing")
        self.share, self.shares = Slider(100, "Left is the first style, and right the second"), label(kind="muted")
        self.share.setObjectName("crossfader")
        self.shares.setMinimumWidth(52)
        self.blend = framed(row((self.share, 1), self.shares))
        self.dials = Dials(filter(_has_dial, SETTINGS.values()), 8)
        self.reset = button("Reset", "Go back to the style's own settings", bench.reset, "flat")
        self.render_ = button("Render", "Make a take with these settings (Ctrl+R)", bench.render, "primary")
        self.reroll = button("New seed", "Make a different take (Ctrl+Shift+R)", bench.reroll, picture="dice")
        for big in (self.render_, self.reroll):
            big.setMinimumHeight(36)
        self.bar, self.status = Bar(), Line("muted")
        self.cancel = button("Cancel", "Stop rendering", bench.cancel, "flat")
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
            choice.activated.connect(lambda: bench.choose(self.style_.chosen, self.other.chosen))
        self.share.valueChanged.connect(lambda percent: bench.set_share(percent / 100))
        self.dials.edited.connect(bench.set)
        self.region.edited.connect(bench.set_region)
        self.takes.chosen.connect(bench.select)
        self.takes.doubleClicked.connect(self.transport.toggle)
        for signal, show in (
            (bench.audio_changed, self._show_audio),
            (bench.settings_changed, self._show_settings),
            (bench.sending_changed, self._show_progress),
            (studio.link.changed, self._show_progress),
        ):
            signal.connect(show)
            show()

    def take_files(self, paths: Sequence[Path]) -> None:
        self._bench.open(paths[0])
        if len(paths) > 1:
            self.studio.notices.say(f"Opened the first of {len(paths)} files. This view takes one clip at a time.")

    def play(self) -> None:
        self.transport.toggle()

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in map(Path, self.studio.prefs.clips):
            self._recent.addAction(path.name.replace("&", "&&"), partial(self._bench.open, path))

    def _export(self) -> None:
        if (take := self._bench.take) and (file := self.ask_to_save(take.path.name, "WAV (*.wav)")):
            self._bench.export(take, file)

    def _show_audio(self) -> None:
        bench, deck, take = self._bench, self._bench.deck, self._bench.take
        clip, patch = (deck.sound, deck.patch) if deck else (None, None)
        seconds, on_b = clip.seconds if clip else 0, bool(deck and patch and deck.on_b)
        self.title.say(f"Opening {bench.opening.name}…" if bench.opening else clip.name if clip else "No clip yet")
        self.about.setText(
            f"{clock(seconds, 1)} · {clip.rate / 1000:g} kHz · {channel_name(clip.channels)}" if clip else ""
        )
        if clip:
            title = f"B  Take {take.number} · {take.name}" if take else ""
            hint = "" if take else "Choose a style, and press Render."
            after = Lane(title, patch.sound, patch.first / clip.rate, lit=on_b) if patch else Lane(hint=hint)
            self.timeline.display(Lane("A  Before", clip, lit=not on_b), after, region=bench.region)
        else:
            self.timeline.display(Lane(hint="Drop a clip here: a melody, a bass line, a drum loop or a voice."))
        self.transport.load(deck)
        self.region.display(bench.region, seconds)
        self.takes.list_takes(bench.takes, take, seconds)
        self.before.setChecked(bool(clip) and not on_b)
        self.after.setChecked(on_b)
        self.after.setEnabled(bool(patch))
        self.demo.setVisible(not clip)
        self.recent.setVisible(len(self.studio.prefs.clips) > bool(clip))
        for needs_clip in (self.before, self.render_, self.reroll):
            needs_clip.setEnabled(bool(clip))
        for needs_take in (self.recall, self.export, self.remove):
            needs_take.setEnabled(bool(take))

    def _show_settings(self) -> None:
        prefs, names = self.studio.prefs, self.studio.shelf.names
        self.style_.offer(names, prefs.style)
        self.other.offer(names, prefs.other)
        self.blend.setVisible(prefs.other is not None)
        percent = round(prefs.share * 100)
        self.share.setValue(percent)
        self.shares.setText(f"{100 - percent} : {percent}")
        self.dials.display(self._bench.values, prefs.settings)
        self.reset.setEnabled(bool(prefs.settings))

    def _show_progress(self) -> None:
        jobs = self._bench.rendering
        self.progress.setVisible(bool(jobs or self._bench.sending))
        waiting = f" · {counted(len(jobs) - 1, 'more take')}" if len(jobs) > 1 else ""
        ready = jobs and self.studio.link.state != "loading"
        self.status.say(progress_of(jobs[0]) + waiting if ready else "Waiting for the engine…")
        self.bar.fill(jobs[0].fraction if jobs else 0)
