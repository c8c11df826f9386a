"""The piano roll's notes as a MIDI file. It is slow, so call it from a worker."""

import hashlib
from pathlib import Path

from retimbre.audio.folders import refuse_inputs
from retimbre.audio.metadata import Tempo
from retimbre.score.note_list import NoteList
from retimbre.system.files import write_whole
from retimbre_gui.playback.ab_loop import Span


def write_midi(notes: NoteList, span: Span, tempo: Tempo | None, file: Path, clip: Path, *, numbered: bool) -> Path:
    """A `numbered` file's name ends in a digest of its content, so one that a project points at never changes."""
    from retimbre.score.edited import sounds_in  # scipy is slow to import
    from retimbre.score.midi_writing import midi_of_sounds

    data = midi_of_sounds(*sounds_in(notes, *span), span[1] - span[0], tempo)
    if numbered:
        file = file.with_name(f"{file.name}-{hashlib.sha256(data).hexdigest()[:6]}.mid")
    refuse_inputs(file, [clip])
    if not (numbered and file.exists()):
        write_whole(file, data, replace=True)
    return file
