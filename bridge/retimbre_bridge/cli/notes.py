"""`retimbre notes`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from retimbre.errors import RetimbreError, writing_to
from retimbre.home import home
from retimbre_bridge.cli.console import progress_bar, say


def notes(
    clip: Annotated[Path, typer.Argument(metavar="CLIP", help="An audio file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="A .mid file.")],
    force: Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")] = False,
    tempo: Annotated[
        str | None, typer.Option(metavar="BPM", help="The clip's tempo. Left out, it is the one that its file states.")
    ] = None,
    hear: Annotated[str, typer.Option(metavar="KIND", help="What the clip is: auto, line, chords or drums.")] = "auto",
) -> None:
    """Write the notes and drum hits that the sampler hears in a clip as MIDI."""
    from retimbre.audio.decode import open_audio
    from retimbre.audio.folders import refuse_inputs
    from retimbre.audio.metadata import Tempo
    from retimbre.score.midi_writing import midi_of
    from retimbre.score.transcribe import score_of
    from retimbre.settings import SETTINGS
    from retimbre.system.files import already_exists, write_whole

    if output.suffix.lower() not in (".mid", ".midi"):
        raise RetimbreError("bad_output", f"{output} is not the name of a MIDI file. Give one that ends in .mid.")
    listener = str(SETTINGS["hear"].parse(hear))
    with open_audio(clip) as stream:
        own = stream.metadata.tempo
    if tempo is not None:
        own = Tempo(float(SETTINGS["tempo"].parse(tempo)), meter=own.meter if own else Tempo.meter)
    refuse_inputs(output, [clip])
    if os.path.lexists(output) and not force:
        raise already_exists(output)
    with writing_to(scratch := home() / "scratch"):
        scratch.mkdir(parents=True, exist_ok=True)
    with progress_bar(clip.name) as progress:
        score = score_of(clip, scratch, lambda fraction: progress(fraction, "analysing"), listener)
    write_whole(output, midi_of(score, own), replace=force)
    say(f"{output}  (notes: {len(score.confident_notes())}, drum hits: {len(score.hits)})")
