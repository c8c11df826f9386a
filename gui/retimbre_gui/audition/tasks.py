"""What there is to do for an audition. A task is also its result's key in the cache. This loads no Qt."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from retimbre.request import RenderRequest
from retimbre.results import Result
from retimbre.score.note_list import NoteList
from retimbre.settings import Value
from retimbre.system.progress import Progress

if TYPE_CHECKING:
    from retimbre.engine import Engine


@dataclass(frozen=True)
class Render:
    """An audition to render.

    `styles` has each preset's file, its weight, and a number that changes when the file does.
    """

    clip: Path
    styles: tuple[tuple[Path, float, int], ...]
    settings: tuple[tuple[str, Value], ...]
    score: NoteList | None = None

    def request(self, output: Path | None = None) -> RenderRequest:
        styles = [(file, weight) for file, weight, _ in self.styles]
        return RenderRequest(
            source=self.clip, styles=styles, settings=dict(self.settings), score=self.score, output=output
        )

    def run(self, engine: "Engine", progress: Progress) -> Result:
        return engine.stylize(self.request(), progress)


@dataclass(frozen=True)
class Transcribe:
    """A clip whose notes are to be heard."""

    clip: Path
    settings: tuple[tuple[str, Value], ...]

    def run(self, engine: "Engine", progress: Progress) -> NoteList:
        return engine.transcribe(self.clip, dict(self.settings), progress)


@dataclass(frozen=True)
class WarmUp:
    """Load all that a render needs, and analyse a style, while the user is still looking for a clip."""

    style: Path

    def run(self, engine: "Engine", progress: Progress) -> None:
        from retimbre.audio.decode import Clip
        from retimbre.demo import demo_melody

        melody = demo_melody()
        clip = Clip(melody.samples[: melody.rate // 2], melody.rate)
        engine.stylize(RenderRequest(source=clip, styles=[self.style]), progress)


Task = Render | Transcribe | WarmUp
