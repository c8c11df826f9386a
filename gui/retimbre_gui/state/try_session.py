"""The work in the Try view: a clip and its region, the style and settings, and the takes."""

import os
import secrets
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.encode import Destination, save_as
from retimbre.curves import BLEND, Points, spelled
from retimbre.errors import RetimbreError
from retimbre.files import draft_in
from retimbre.progress import no_progress
from retimbre.settings import MAX_SEED, SETTINGS, Value, curves_in, validate
from retimbre_bridge.client import Style
from retimbre_bridge.reports import JobReport
from retimbre_gui.playback.ab_loop import ABLoop, Patch, Span, patch_over
from retimbre_gui.playback.sound import Sound, demo_file, load_clip, load_sound
from retimbre_gui.state.engine_connection import ORIGIN, EngineConnection
from retimbre_gui.state.library_model import LibraryModel, in_effect
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.takes import Take, folder_for, takes_in, takes_root
from retimbre_gui.state.worker import Worker

_RECENT = 12
_Stamp = tuple[int, int] | None


class TrySession(QObject):
    """The style and the dials that were moved live in `prefs`, so they are there at the next launch."""

    audio_changed = pyqtSignal()
    settings_changed = pyqtSignal()
    sending_changed = pyqtSignal()

    def __init__(
        self,
        home: Path,
        prefs: Prefs,
        notices: Notices,
        connection: EngineConnection,
        library_model: LibraryModel,
        worker: Worker,
    ) -> None:
        super().__init__()
        self._home, self._prefs, self._notices = home, prefs, notices
        self._connection, self._library_model, self._worker = connection, library_model, worker
        self.opening: Path | None = None
        self.ab_loop: ABLoop | None = None
        self.region: Span | None = None
        self.folder = takes_root(home)
        self.takes: list[Take] = []
        self.take: Take | None = None
        self.sending = 0
        self._path = Path()
        self._stamp: _Stamp = None
        connection.ended.connect(self._job_ended)
        connection.controlled.connect(self._follow_midi)
        library_model.changed.connect(self.settings_changed)
        library_model.renamed.connect(self._follow_rename)

    @property
    def values(self) -> dict[str, Value | None]:
        """Every setting as the next render will have it."""
        prefs = self._prefs
        names = (prefs.other, prefs.style) if prefs.other and prefs.share > 0.5 else (prefs.style, prefs.other)
        heaviest, other = (self._library_model.header(name) if name else None for name in names)
        return in_effect(prefs.settings, heaviest.settings if heaviest else {}, heaviest, other)

    @property
    def curves(self) -> dict[str, Points]:
        return curves_in(self._prefs.settings.get("curve", ""))

    @property
    def rendering(self) -> list[JobReport]:
        return [
            job for job in self._connection.jobs if job.kind == "stylize" and job.origin == ORIGIN and not job.ended
        ]

    def open(self, path: Path, then: Callable[[], object] = no_progress) -> None:
        def load() -> tuple[_Stamp, Sound, Path, list[Take]]:
            stamp, clip = _stamp_of(path), load_clip(path, self._home)
            folder = folder_for(clip, self._home)
            return stamp, clip, folder, takes_in(folder)

        def loaded(found: tuple[_Stamp, Sound, Path, list[Take]]) -> None:
            if self.opening is path:
                self._stamp, clip, self.folder, takes = found
                self._path, self.opening, self.ab_loop, self.region = path, None, ABLoop(clip), None
                if self._prefs.clips[:1] != [str(path)]:  # a curve is in the seconds of the clip that it was drawn on
                    self.set("curve", None)
                self._prefs.clips = list(dict.fromkeys([str(path), *self._prefs.clips]))[:_RECENT]
                self._list(takes)
                self.select(self.takes[-1] if self.takes else None)
                then()

        def failed(error: BaseException) -> None:
            self._prefs.clips = [clip for clip in self._prefs.clips if clip != str(path)]
            self.opening = None if self.opening is path else self.opening
            self._notices.fail(error)
            self.audio_changed.emit()

        self.opening = path
        self.audio_changed.emit()
        self._worker.run(load, loaded, failed)

    def open_demo(self) -> None:
        self._worker.run(partial(demo_file, self._home), self.open)

    def reopen(self) -> None:
        if self._prefs.clips and not self.opening:
            self.open(Path(self._prefs.clips[0]))

    def set_region(self, region: Span | None) -> None:
        if self.ab_loop:
            seconds = self.ab_loop.sound.seconds
            whole = region is None or (region[0] <= 0 and region[1] >= seconds - 0.001) or region[0] >= seconds
            self.region = None if whole or not region else (region[0], min(region[1], seconds))
            self.ab_loop.loop(self.region)
            self.audio_changed.emit()

    def choose(self, style: str | None, other: str | None) -> None:
        self._prefs.style, self._prefs.other = style or self._prefs.style, other
        self.draw(BLEND, self.curves.get(BLEND, ()) if other else ())

    def set_share(self, share: float) -> None:
        self._prefs.share = share
        self.settings_changed.emit()

    def set(self, name: str, value: Value | None) -> None:
        """None gives a setting back to the style."""
        self._prefs.settings = validate(self._prefs.settings | {name: value})
        self.settings_changed.emit()

    def draw(self, name: str, points: Points) -> None:
        """No points take a setting's curve away."""
        self.set("curve", spelled({key: one for key, one in (self.curves | {name: points}).items() if one}) or None)

    def reset(self) -> None:
        self._prefs.settings = {}
        self.settings_changed.emit()

    def render(self) -> None:
        def checked(stamp: _Stamp) -> None:
            if stamp == self._stamp:
                self._send()
            else:  # exported again from a DAW: its takes must be compared with what is in the file now
                self.open(self._path, partial(self._send_region, self.region))

        prefs = self._prefs
        if not self.ab_loop:
            self._notices.warn("There is nothing to render yet. Drop a clip on the Try view.")
        elif gone := [name for name in (prefs.style, prefs.other) if name and not self._library_model.find(name)]:
            self._notices.warn(f"“{gone[0]}” is no longer in the library. Choose another style.")
        else:
            self._worker.run(partial(_stamp_of, self._path), checked)

    def reroll(self) -> None:
        self.set("seed", secrets.randbelow(MAX_SEED) + 1)
        self.render()

    def cancel(self) -> None:
        for job in reversed(self.rendering):
            self._connection.cancel(job)

    def select(self, take: Take | None) -> None:
        """Playback goes on, with the take as side B once that is loaded. The loop stays if the take covers it."""

        def load(clip: Sound, take: Take) -> Patch | None:
            if take is not self.take:
                return None
            sound = load_sound(take.path, self._home)
            if sound.rate != clip.rate:
                raise RetimbreError("bad_audio", f"{take.path} no longer has the clip's sample rate. Render it again.")
            return patch_over(clip, sound, take.start)

        def loaded(patch: Patch | None) -> None:
            if ab_loop and take is self.take:
                ab_loop.patch, ab_loop.on_b = patch, patch is not None
                changed, now = take.region(ab_loop.sound.seconds) if take else None, self.region
                covers = not changed or (now and changed[0] <= now[0] and now[1] <= changed[1])
                self.set_region(now if covers else changed)

        def failed(error: BaseException) -> None:
            self._notices.fail(error)
            loaded(None)

        ab_loop, self.take = self.ab_loop, take
        if ab_loop and take:
            self._worker.run(partial(load, ab_loop.sound, take), loaded, failed)
            self.audio_changed.emit()
        else:
            loaded(None)

    def hear(self, *, after: bool) -> None:
        if self.ab_loop:
            self.ab_loop.on_b = after and self.ab_loop.patch is not None
        self.audio_changed.emit()

    def switch(self) -> None:
        self.hear(after=not (self.ab_loop and self.ab_loop.on_b))

    def recall(self) -> None:
        """Set the controls so that a render would make the chosen take again."""
        if not self.take or not self.ab_loop or not self.take.recipe.styles:
            return
        prefs, (style, *others), used = self._prefs, self.take.recipe.styles, self.take.recipe.settings
        prefs.style, prefs.settings = style[0], {}
        prefs.other, prefs.share = others[0] if others else (None, prefs.share)
        for name in sorted(used.keys() - {"start", "end"}, key=lambda name: (name == "steps", name != "method")):
            if used[name] != self.values.get(name):  # in this order, since later ones follow from earlier ones
                prefs.settings[name] = used[name]
        self.settings_changed.emit()
        self.set_region(self.take.region(self.ab_loop.sound.seconds))

    def hide(self) -> None:
        if take := self.take:
            self._prefs.hidden.append(str(take.path))
            self._list(self.takes)
            self.select(self.takes[-1] if self.takes else None)
            said = f"Removed take {take.number} from the list. Its file stays in the takes folder."
            self._notices.say(said, ("Undo", partial(self._refresh, take.path)))

    def export(self, take: Take, file: Path) -> None:
        """In the format that `file` names. It is replaced, as the dialog has asked, unless it is a take or the clip."""

        def copy() -> str:
            place = file.resolve()
            if place.exists() and (place == self._path.resolve() or takes_root(self._home).resolve() in place.parents):
                raise RetimbreError("exists", f"{file} is the clip or one of the takes. Choose another name.")
            if file.suffix.lower() == take.path.suffix:
                with draft_in(file.parent) as draft:
                    shutil.copyfile(take.path, draft)
                    path, notes = Destination(file, file.stem, replace=True).place(draft)
            else:
                path, notes = save_as(take.path, file, replace=True)
            return " ".join([f"Saved {path}.", *notes])

        self._worker.run(copy, self._notices.say)

    def find_folder(self, then: Callable[[Path], object]) -> None:
        """This clip's folder, or if it has no takes the one above, where those of a clip that is gone can be found."""
        folder = self.folder if self.takes else takes_root(self._home)
        self._worker.run(partial(folder.mkdir, parents=True, exist_ok=True), lambda _: then(folder))

    def _send_region(self, region: Span | None) -> None:
        self.select(None)
        self.set_region(region)
        self._send()

    def _send(self) -> None:
        prefs, path, folder = self._prefs, self._path, self.folder
        styles: list[Style] = [prefs.style]
        if prefs.other:
            styles = [(prefs.style, round(1 - prefs.share, 4)), (prefs.other, prefs.share)]
        settings = prefs.settings | dict(zip(("start", "end"), self.region or (), strict=False))
        self._count_sending(1)
        self._connection.submit(
            lambda client: client.stylize(path, styles, folder, settings), lambda _: self._count_sending(-1)
        )

    def _count_sending(self, change: int) -> None:
        self.sending += change
        self.sending_changed.emit()

    def _job_ended(self, job: JobReport) -> None:
        def tell(report: JobReport) -> None:
            self._notices.say(" ".join([f"{path.name} is ready.", *(report.result.notes or [hint])]))

        path, hint = Path(job.output or ""), "Space plays it, and B switches between before and after."
        if job.kind == "stylize" and path.parent == self.folder:
            self._refresh(path)
            self._connection.ask(lambda client: client.job(job.id), tell, no_progress)

    def _refresh(self, chosen: Path) -> None:
        def listed(takes: list[Take]) -> None:
            if chosen.parent == self.folder:
                self._list(takes)
                self.select(next((take for take in self.takes if take.path == chosen), None))

        self._prefs.hidden = [path for path in self._prefs.hidden if path != str(chosen)]
        self._worker.run(partial(takes_in, self.folder), listed)

    def _list(self, takes: list[Take]) -> None:
        self.takes = [take for take in takes if str(take.path) not in self._prefs.hidden]

    def _follow_midi(self, name: str, value: Value) -> None:
        if name in SETTINGS:
            self.set(name, value)
        else:
            self.choose(str(value), None)

    def _follow_rename(self, old: str, new: str) -> None:
        prefs = self._prefs
        self.choose(new if prefs.style == old else prefs.style, new if prefs.other == old else prefs.other)


def _stamp_of(path: Path) -> _Stamp:
    status = path.stat() if os.path.isfile(path) else None  # noqa: PTH113
    return status and (status.st_mtime_ns, status.st_size)
