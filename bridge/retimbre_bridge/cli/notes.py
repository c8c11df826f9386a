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
) -> None:
    """Write the notes and drum hits that the sampler hears in a clip as MIDI."""
    from retimbre.files import already_exists, write_whole
    from retimbre.score.midi_writing import midi_of
    from retimbre.score.transcribe import score_of

    if output.suffix.lower() not in (".mid", ".midi"):
        raise RetimbreError("bad_output", f"{output} is not the name of a MIDI file. Give one that ends in .mid.")
    if os.path.lexists(output) and not force:
        raise already_exists(output)
    with writing_to(scratch := home() / "scratch"):
        scratch.mkdir(parents=True, exist_ok=True)
    with progress_bar(clip.name) as progress:
        score = score_of(clip, scratch, lambda fraction: progress(fraction, "analysing"))
    write_whole(output, midi_of(score), replace=force)
    say(f"{output}  (notes: {len(score.confident_notes())}, drum hits: {len(score.hits)})")
