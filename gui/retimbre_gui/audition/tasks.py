"""What there is to do for an audition. A task is also its result's key in the cache. This loads no Qt."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from retimbre.audio.names import is_midi
from retimbre.request import RenderRequest
from retimbre.results import Result
from retimbre.settings import Settings, Value
from retimbre.system.progress import Progress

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
    hear: str = Settings.hear
    speaks: bool = False

    def run(self, engine: "Engine", progress: Progress) -> Heard:
        from retimbre.methods.sampler.speaking import listener_for, speech_of
        from retimbre.render.region import cut_region
        from retimbre.score.events import Kind
        from retimbre.score.midi_file import read_midi_file
        from retimbre.score.midi_reading import notes_in, sequence_of
        from retimbre.score.networks import DRUMS
        from retimbre.score.transcribe import transcribe

        if is_midi(self.clip):
            events = sequence_of(read_midi_file(self.clip)).events
            found = [(one, end) for one, end in notes_in(events) if one.time < self.end and end >= self.start]
            pitched = [(one, end) for one, end in found if one.kind == Kind.START]
            return Heard(
                tuple(
                    sorted((max(one.time, self.start), min(end, self.end), one.key + one.bend) for one, end in pitched)
                ),
                tuple((one.time, DRUMS[one.drum]) for one, _ in found if one.kind == Kind.HIT),
            )
        settings = Settings(start=self.start, end=self.end, method="sampler" if self.speaks else Settings.method)
        with cut_region(self.clip, settings, engine.scratch, progress) as region:
            hear = listener_for(self.hear, speech_of(region.dry, region.rate) if self.speaks else None)
            score = transcribe(region.dry, region.rate, lambda fraction: progress(fraction, "analysing"), hear)
        notes = ((self.start + note.start, self.start + note.end, note.key) for note in score.confident_notes())
        return Heard(tuple(notes), tuple((self.start + hit.start, DRUMS[hit.drum]) for hit in score.hits))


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
