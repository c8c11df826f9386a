"""The notes that a render would play for a clip, as a list to edit."""

from dataclasses import replace
from pathlib import Path

from retimbre.audio.decode import Source
from retimbre.audio.names import is_midi
from retimbre.dsp.edges import dc_offset
from retimbre.methods.sampler.plan import least_confidence
from retimbre.methods.sampler.prepare import score_for
from retimbre.methods.sampler.speaking import hear_for, speech_of
from retimbre.render.region import cut_region
from retimbre.score.edited import note_list_of
from retimbre.score.midi_file import read_midi_file
from retimbre.score.midi_notes import note_list_from
from retimbre.score.midi_reading import sequence_of
from retimbre.score.note_list import NoteList
from retimbre.settings import Settings
from retimbre.styles.cache import Cache
from retimbre.system.progress import Progress, stage, within


def notes_heard_in(source: Source, settings: Settings, cache: Cache, scratch: Path, progress: Progress) -> NoteList:
    """Of the settings, `hear`, `words`, `cleanup` and `tempo` count, and an audio clip's region."""
    if isinstance(source, Path) and is_midi(source):
        sequence = sequence_of(read_midi_file(source), bpm=settings.tempo)
        return note_list_from(sequence.events, sequence.seconds)
    part = Settings(start=settings.start, end=settings.end, method="sampler" if settings.words else Settings.method)
    with cut_region(source, part, scratch, within(progress, 0, 0.05)) as region:
        offset = dc_offset(region.dry, region.rate)
        region.dry.change(lambda block, _: block - offset)  # as the shared stage does
        hear = hear_for(settings.hear, speech_of(region.dry, region.rate) if settings.words else None)
        score = score_for(region.dry, region.rate, hear, cache, stage(progress, "analysing", 0.05, 1))
    notes = note_list_of(score, float(least_confidence(settings.cleanup)))
    notes.rows["start"] += settings.start
    return replace(notes, seconds=settings.start + notes.seconds)
