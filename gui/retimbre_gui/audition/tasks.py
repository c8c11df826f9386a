"""What there is to do for an audition. A task is also its result's key in the cache. This loads no Qt."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from retimbre.audio.names import is_midi
from retimbre.progress import Progress
from retimbre.request import RenderRequest
from retimbre.results import Result
from retimbre.settings import Settings, Value

if TYPE_CHECKING:
    from retimbre.engine import Engine


@dataclass(frozen=True)
class Render:
    """`styles` has each preset's file, its weight, and a number that changes when the file does."""

    clip: Path
    styles: tuple[tuple[Path, float, int], ...]
    settings: tuple[tuple[str, Value], ...]

    def request(self, output: Path | None = None) -> RenderRequest:
        styles = [(file, weight) for file, weight, _ in self.styles]
        return RenderRequest(source=self.clip, styles=styles, settings=dict(self.settings), output=output)

    def run(self, engine: "Engine", progress: Progress) -> Result:
        return engine.stylize(self.request(), progress)


@dataclass(frozen=True)
class Heard:
    """Each note's start, end and MIDI key, and each drum hit's time and name. Times are the clip's, in seconds."""

    notes: tuple[tuple[float, float, float], ...] = ()
    hits: tuple[tuple[float, str], ...] = ()


@dataclass(frozen=True)
class Transcribe:
    clip: Path
    start: float
    end: float

    def run(self, engine: "Engine", progress: Progress) -> Heard:
        from retimbre.region import cut_region
        from retimbre.score.midi_file import read_midi_file
        from retimbre.score.midi_reading import sequence_of
        from retimbre.score.networks import DRUMS
        from retimbre.score.transcribe import transcribe
        from retimbre.score.written import written_score

        if is_midi(self.clip):
            score = written_score(sequence_of(read_midi_file(self.clip)), self.start, self.end)[0]
        else:
            with cut_region(self.clip, Settings(start=self.start, end=self.end), engine.scratch, progress) as region:
                score = transcribe(region.dry, region.rate, lambda fraction: progress(fraction, "analysing"))
        notes = ((self.start + note.start, self.start + note.end, note.key) for note in score.confident_notes())
        return Heard(tuple(notes), tuple((self.start + hit.start, DRUMS[hit.drum]) for hit in score.hits))


@dataclass(frozen=True)
class WarmUp:
    """Load all that a render needs, and analyse a style, while the user is still looking for a clip."""

    style: Path

    def run(self, engine: "Engine", progress: Progress) -> None:
        from retimbre.audio.decode import Clip
        from retimbre.synth import demo_melody

        melody = demo_melody()
        clip = Clip(melody.samples[: melody.rate // 2], melody.rate)
        engine.stylize(RenderRequest(source=clip, styles=[self.style]), progress)


Task = Render | Transcribe | WarmUp
