"""A folder of clips, to step through and then to render in one style."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import takewhile
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.encode import Destination
from retimbre.audio.folders import Listing, audio_in
from retimbre.audio.names import CLIP_SUFFIXES, is_folder
from retimbre.errors import Cancelled, printable
from retimbre.request import RenderRequest
from retimbre.results import Result
from retimbre.settings import Value
from retimbre_bridge.client import Client
from retimbre_bridge.wording import counted
from retimbre_gui.state.controls import Weighted
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.note_store import edits_of
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.worker import Worker

_ORIGIN = "Batch"


class Batch(QObject):
    """The open folder of clips.

    The engine gets one clip at a time, so a DAW's job waits for one at the most. Closing the window cancels it.
    """

    changed = pyqtSignal()

    def __init__(self, home: Path, notices: Notices, connection: EngineConnection) -> None:
        super().__init__()
        self._client, self._notices, self._connection = Client(home, _ORIGIN), notices, connection
        self._worker, self._stop = Worker(notices), threading.Event()
        self._inputs: Sequence[Path] = ()
        self.clips: dict[str, Path] = {}
        """By their paths from the folder that they share. A single clip is no batch."""
        self.fraction: float | None = None
        """How far the rendering is, while there is any."""
        self.report: list[str] = []
        """What was left out, what failed, and every remark, each with its clip's name."""

    def open(self, inputs: Sequence[Path], then: Callable[[Path], object]) -> None:
        """`then` gets the first clip."""

        def listed(found: tuple[list[Path], list[str]]) -> None:
            clips, self.report = found
            self._inputs, self.clips = inputs, _by_short_path(clips) if clips[1:] else {}
            self.changed.emit()
            then(clips[0])

        if self.fraction is not None:
            self._notices.warn("A batch is being rendered. Wait for it, or cancel it.")
        else:
            self._worker.run(partial(_listed, inputs), listed)

    def render(
        self, folder: Path, styles: Weighted, settings: Mapping[str, Value], reveal: Callable[[], object]
    ) -> None:
        """Into `folder`, under which a folder's tree is kept. Each clip plays its own edited notes, and no curves."""

        def work() -> int:
            from retimbre_bridge.batch import run_batch
            from retimbre_bridge.batch_layout import clips_in
            from retimbre_bridge.remote import Remote

            Destination(folder, "").check([])
            clips, done = clips_in(self._inputs, folder, Listing()), 0
            requests = [
                RenderRequest(
                    source=clip,
                    styles=named,
                    output=to,
                    name=name,
                    settings=plain,
                    score=edits_of(clip, self._client.home),
                )
                for clip, to, name in clips
            ]
            stylize = Remote(self._client).stylize
            with closing(run_batch(requests, stylize, takes=1, workers=1, progress=progress)) as outcomes:
                for index, outcome in outcomes:
                    said = outcome.notes if isinstance(outcome, Result) else [f"Failed. {outcome}"]
                    self._worker.post(
                        partial(self._remark, [printable(f"{clips[index].clip.name}: {line}") for line in said])
                    )
                    done += isinstance(outcome, Result)
            return done

        def progress(fraction: float, _: str) -> None:
            if self._stop.is_set():
                raise Cancelled
            self._worker.post(partial(self._show, fraction))

        def finished(done: int) -> None:
            self._show(None)
            tell = self._notices.say if done >= len(self.clips) else self._notices.warn
            tell(f"Rendered {done} of {counted(len(self.clips), 'clip')} into {folder}.", ("Open folder", reveal))

        def failed(error: BaseException) -> None:
            self._show(None)
            if self._stop.is_set():
                self._notices.say(f"Cancelled. What was finished is in {folder}.", ("Open folder", reveal))
            else:
                self._notices.fail(error)

        named = [(entry.name, weight) for entry, weight in styles]
        plain = {name: value for name, value in settings.items() if name != "curve"}
        self._stop.clear()
        self.report = []
        self._show(0)
        self._connection.submit(Client.heartbeat, lambda _: self._worker.run(work, finished, failed))

    def cancel(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.cancel()
        self._worker.close()

    def _remark(self, lines: list[str]) -> None:
        self.report += lines
        self.changed.emit()

    def _show(self, fraction: float | None) -> None:
        self.fraction = fraction
        self.changed.emit()


def _listed(inputs: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The clips, and what was left out."""
    listing = Listing()
    found = (audio_in(path, listing, CLIP_SUFFIXES) if is_folder(path) else [path] for path in inputs)
    return [clip for clips in found for clip in clips], [*listing.remarks, *map(str, listing.unreadable.values())]


def _by_short_path(clips: Sequence[Path]) -> dict[str, Path]:
    levels = zip(*(clip.parent.parts for clip in clips), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {printable("/".join(clip.parts[shared:])): clip for clip in clips}
