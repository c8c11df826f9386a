"""The work in the Try view: a clip and its region, and what is heard beside it, an audition or a take."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.names import is_midi
from retimbre.errors import RetimbreError
from retimbre.methods.registry import METHODS
from retimbre.score.note_list import NoteList
from retimbre.system.progress import no_progress
from retimbre_gui.audition.tasks import Transcribe
from retimbre_gui.playback.ab_loop import ABLoop, Patch, Span, patch_over
from retimbre_gui.playback.sound import Sound, demo_file, load_clip, load_sound
from retimbre_gui.state.auditions import Audition, Auditions, Outcome, room_for
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.grid import Grid
from retimbre_gui.state.note_store import NoteStore
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefetches import Prefetch, Prefetcher, mixes_live, region_settings
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.take_keeper import TakeKeeper
from retimbre_gui.state.takes import Take, folder_for, takes_in
from retimbre_gui.state.worker import Worker

LONGEST_AUDITION_S = 40  # 16 bars at 96 BPM
_RECENT = 12
_AHEAD_OF_EDITS = 3  # styles. The two neighbours go to another process, so the chosen one's is free for the next edit.
_Stamp = tuple[int, int] | None


class TrySession(QObject):
    """The open clip, as side A of a loop.

    Side B is the chosen `take`, or with none the audition of the controls as they stand.
    """

    changed = pyqtSignal()
    recalled = pyqtSignal(Take)

    def __init__(
        self,
        home: Path,
        prefs: Prefs,
        notices: Notices,
        controls: Controls,
        auditions: Auditions,
        keeper: TakeKeeper,
        store: NoteStore,
        worker: Worker,
    ) -> None:
        super().__init__()
        self._home, self._prefs, self._notices, self._worker = home, prefs, notices, worker
        self._controls, self._auditions, self._keeper = controls, auditions, keeper
        self._prefetcher = Prefetcher(controls)
        self._store = store
        self._given: NoteList | None = None
        """The notes that the auditions are given."""
        self.path, self.folder = Path(), Path()
        """The clip, and the folder of its takes and its edited notes."""
        self.editing = False
        """Whether the piano roll is open."""
        self.opening: Path | None = None
        self.asked: Path | None = None
        """The clip that was last asked for, whether or not it opened."""
        self.ab_loop: ABLoop | None = None
        self.region: Span | None = None
        self.prefetches: list[Prefetch] = []
        self.spectrogram: Patch | None = None
        """Side B with its spectrogram, which comes a moment after its sound."""
        self._take: Path | None = None
        self._remarks: list[str] = []
        self._stamp: _Stamp = None
        self._excerpt_start, self._opened, self._ahead = 0.0, 0, False
        self._touched = False
        """Whether the controls have moved since a take was asked for, which then does not take over side B."""
        controls.edited.connect(self._return_to_audition)
        controls.changed.connect(self._prefetch)
        auditions.changed.connect(lambda: self._follow_audition() if self._played is self._given else self._prefetch())
        store.changed.connect(self._follow_edit)
        keeper.changed.connect(self._follow_takes)
        keeper.arrived.connect(lambda take: None if self._touched else self.select(take))

    @property
    def take(self) -> Take | None:
        return next((take for take in self._keeper.takes if take.path == self._take), None)

    @property
    def excerpt(self) -> Span | None:
        """The part of a long region that is auditioned. None if all of it is."""
        start, end = self._whole
        first = min(max(self._excerpt_start, start), end - LONGEST_AUDITION_S)
        return (first, first + LONGEST_AUDITION_S) if end - start > LONGEST_AUDITION_S else None

    @property
    def audition(self) -> Outcome | None:
        """That of the controls as they stand, or why there is none. None while it is being rendered."""
        if problem := self._controls.problem:
            return RetimbreError("unknown_style", problem)
        return self._auditions.outcome(self.prefetches[0].task) if self.prefetches else None

    @property
    def remarks(self) -> list[str]:
        """What the render of side B had to say."""
        return self._keeper.remarks.get(self._take, []) if self._take else self._remarks

    @property
    def edited(self) -> NoteList | None:
        return self._store.get(self.folder)

    @property
    def score(self) -> NoteList | None:
        """The edited notes, or else those that were heard: in the whole clip for the piano roll, or in the loop."""
        score = self._auditions.outcome(self._transcription) if self.edited is None else self.edited
        return score if isinstance(score, NoteList) else None

    @property
    def heard(self) -> NoteList | None:
        """The notes for the timeline."""
        return self.score if self._prefs.show_notes and not self.editing else None

    @property
    def hearing_problem(self) -> BaseException | None:
        outcome = self._auditions.outcome(self._transcription)
        return outcome if isinstance(outcome, BaseException) else None

    @property
    def grid(self) -> Grid | None:
        tempo = self.ab_loop.sound.tempo if self.ab_loop else None
        bpm = self._prefs.tempos.get(str(self.path), tempo.bpm if tempo else 0)
        return Grid(bpm, tempo.meter if tempo and all(tempo.meter) else Grid.meter) if bpm >= 1 else None

    def open(self, path: Path, then: Callable[[], object] = no_progress) -> None:
        def load() -> tuple[_Stamp, Sound, Path, list[Take]]:
            stamp, clip = _stamp_of(path), load_clip(path, self._home)
            folder = folder_for(clip, self._home)
            self._store.load(folder)
            return stamp, clip, folder, takes_in(folder)

        def loaded(found: tuple[_Stamp, Sound, Path, list[Take]]) -> None:
            if turn == self._opened:
                (self._stamp, clip, folder, takes), prefs = found, self._prefs
                region, another = self.region if path == self.path else None, prefs.clips[:1] != [str(path)]
                self.path, self.opening, self.ab_loop = path, None, ABLoop(clip)
                self.spectrogram = self._take = None
                self.ab_loop.on_b, self._excerpt_start, self._remarks, self.folder = True, 0.0, [], folder
                prefs.clips = list(dict.fromkeys([str(path), *prefs.clips]))[:_RECENT]
                prefs.tempos = {clip: bpm for clip, bpm in prefs.tempos.items() if clip in prefs.clips}
                self.set_region(region)
                if another and self._controls.curves:  # a curve is in the seconds of the clip that it was drawn on
                    self._controls.set("curve", None)
                self._keeper.follow(path, folder, takes)
                then()

        def failed(error: BaseException) -> None:
            self._prefs.clips = [clip for clip in self._prefs.clips if clip != str(path)]
            self.opening = None if turn == self._opened else self.opening
            self._notices.fail(error)
            self.changed.emit()

        self.opening = self.asked = path
        self._opened = turn = self._opened + 1
        self.changed.emit()
        self._worker.run(load, loaded, failed)

    def open_demo(self) -> None:
        """A clip that the user opens meanwhile stays."""
        turn = self._opened
        self._worker.run(partial(demo_file, self._home), lambda path: self.open(path) if turn == self._opened else None)

    def reopen(self) -> None:
        if self._prefs.clips and not self.opening:
            self.open(Path(self._prefs.clips[0]))

    def set_region(self, region: Span | None) -> None:
        if self.ab_loop:
            seconds = self.ab_loop.sound.seconds
            whole = region is None or (region[0] <= 0 and region[1] >= seconds - 0.001) or region[0] >= seconds
            self.region = None if whole or not region else (region[0], min(region[1], seconds))
            self._prefetch()

    def seek(self, seconds: float) -> None:
        """A click outside the excerpt moves it there."""
        if (excerpt := self.excerpt) and not excerpt[0] <= seconds < excerpt[1]:
            self._excerpt_start = seconds
            self._prefetch()

    def set_tempo(self, bpm: float) -> None:
        self._prefs.tempos[str(self.path)] = bpm
        self.changed.emit()

    def show_notes(self, shown: bool) -> None:
        self._prefs.show_notes = shown
        self._prefetch()

    def edit_notes(self, editing: bool) -> None:
        self.editing = editing and self.ab_loop is not None
        self._prefetch()

    def look_ahead(self, ahead: bool) -> None:
        """While another view is shown, the cores are left to that, and only the chosen style is auditioned."""
        self._ahead = ahead
        self._prefetch()

    def keep(self) -> None:
        """Have the engine render the whole region as a take."""

        def send() -> None:
            if styles := self._controls.styles:
                settings = self._controls.settings_for(styles) | region_settings(self.region)
                self._keeper.render(styles, settings, self._played)

        if not self.ab_loop:
            self._notices.warn("There is nothing to keep yet. Drop a clip on the Try view.")
        elif problem := self._controls.problem:
            self._notices.warn(problem)
        else:
            self._touched = False
            self._when_fresh(send)

    def select(self, take: Take | None) -> None:
        """Playback goes on, with the take as side B once that is loaded. The loop stays if the take covers it."""

        def load(clip: Sound, take: Take) -> Patch | None:
            if take.path != self._take:
                return None
            sound = load_sound(take.path, self._home)
            if sound.rate != clip.rate:
                raise RetimbreError("bad_audio", f"{take.path} no longer has the clip's sample rate. Render it again.")
            return patch_over(clip, sound, take.start)

        def loaded(patch: Patch | None) -> None:
            if ab_loop and take and take.path == self._take:
                ab_loop.patch, ab_loop.mix, ab_loop.on_b, self.spectrogram = patch, 1.0, True, patch
                changed, now = take.region(ab_loop.sound.seconds), self.region
                covers = not changed or (now and changed[0] <= now[0] and now[1] <= changed[1])
                self.set_region(now if covers else changed)

        def failed(error: BaseException) -> None:
            self._notices.fail(error)
            loaded(None)

        ab_loop, self._take = self.ab_loop, take.path if take else None
        if ab_loop and take:
            self._worker.run(partial(load, ab_loop.sound, take), loaded, failed)
        self._follow_audition()

    def hear(self, *, after: bool) -> None:
        if self.ab_loop:
            self.ab_loop.on_b = after
        self.changed.emit()

    def switch(self) -> None:
        self.hear(after=not (self.ab_loop and self.ab_loop.on_b))

    def recall(self) -> None:
        """Set the controls and the notes so that they would make the chosen take again."""
        if (take := self.take) and self.ab_loop and take.recipe.styles:
            self._controls.recall(take.recipe)
            self.set_region(take.region(self.ab_loop.sound.seconds))
            self.recalled.emit(take)

    @property
    def _whole(self) -> Span:
        return self.region or (0, self.ab_loop.sound.seconds if self.ab_loop else 0)

    @property
    def _transcription(self) -> Transcribe:
        values = self._controls.values
        speaks = bool(values.get("words")) or "words" in self._controls.curves
        settings = {name: value for name in ("hear", "cleanup") if (value := values[name]) is not None}
        region = region_settings(None if self.editing else self.excerpt or self.region)
        return Transcribe(self.path, tuple((settings | region | {"words": float(speaks)}).items()))

    @property
    def _played(self) -> NoteList | None:
        """The notes that a render is given. Heard in a region they may differ, so it gets those of the open roll."""
        if self.edited is not None or not self.editing or is_midi(self.path):
            return self.edited
        values = self._controls.values
        return self.score if METHODS[str(values["method"])].plays_midi and values["quality"] != "paper" else None

    def _follow_edit(self, folder: Path) -> None:
        if folder == self.folder:
            self._return_to_audition()
            self._prefetch()

    def _return_to_audition(self) -> None:
        self._take, self._touched = None, True
        self._auditions.retry()
        if self.ab_loop:
            self.ab_loop.on_b = True
            self._when_fresh(no_progress)

    def _when_fresh(self, then: Callable[[], object]) -> None:
        """A clip that was exported again from a DAW is read again, so that side A is what a render reads."""

        def checked(stamp: _Stamp) -> None:
            if path == self.path and stamp == self._stamp:
                then()
            elif path == self.path and (then is not no_progress or not self.opening):
                self.open(path, then)

        self._worker.run(partial(_stamp_of, path := self.path), checked)

    def _prefetch(self) -> None:
        if self.ab_loop:
            clip, span = self.ab_loop.sound, self.excerpt or self._whole
            count = room_for(clip, span) if self._ahead else 1
            count, self._given = min(count, _AHEAD_OF_EDITS) if self.editing else count, self._played
            self.prefetches = prefetches = self._prefetcher.prefetches(
                self.path, self.excerpt or self.region, count, self._given
            )
            notes = [Prefetch(self._transcription)] if self.editing or (self._prefs.show_notes and self._ahead) else []
            self._auditions.want([*prefetches[:1], *notes, *prefetches[1:]], clip, span)
        self._follow_audition()

    def _follow_takes(self) -> None:
        if self._take and not self.take:
            self._take = None
        self._follow_audition()

    def _follow_audition(self) -> None:
        """What was heard before plays on until the next audition is ready."""
        if ab_loop := self.ab_loop:
            ab_loop.loop(self.region if self._take else self.excerpt or self.region)
            if not self._take and (audition := self.audition):
                patch, self._remarks = (
                    (audition.patch, audition.remarks) if isinstance(audition, Audition) else (None, [])
                )
                live = mixes_live(self.path, self._controls)
                ab_loop.mix = float(self._controls.values["mix"] or 0) if live else 1.0
                if patch is not ab_loop.patch:
                    ab_loop.patch = patch
                    self._draw(ab_loop, patch)
        self.changed.emit()

    def _draw(self, ab_loop: ABLoop, patch: Patch | None) -> None:
        def draw() -> Patch | None:
            return replace(patch, sound=patch.sound.drawn()) if patch and patch is ab_loop.patch else None

        def drawn(spectrogram: Patch | None) -> None:
            if ab_loop is self.ab_loop and patch is ab_loop.patch and (spectrogram or not patch):
                self.spectrogram = spectrogram
                self.changed.emit()

        self._worker.run(draw, drawn)


def _stamp_of(path: Path) -> _Stamp:
    status = path.stat() if os.path.isfile(path) else None  # noqa: PTH113
    return status and (status.st_mtime_ns, status.st_size)
