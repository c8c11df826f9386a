"""`retimbre presets`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre.system.progress import stage
from retimbre_bridge.cli.console import progress_bar, remark, say

if TYPE_CHECKING:
    from retimbre.styles.library import Entry, Library

app = typer.Typer(help="Add, list, rename, delete and swap styles.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME")]
File = Annotated[Path, typer.Argument(metavar="FILE")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is there.")]


def _library() -> "Library":
    from retimbre.styles.library import Library

    return Library(home())


def _kind(entry: "Entry") -> str:
    learned = entry.header.learned
    if entry.header.parts:
        return "blend"
    return " on ".join(filter(None, (learned.learner, learned.backbone))) if learned else "instant"


@app.command("list")
def list_(
    trash: Annotated[bool, typer.Option("--trash", help="List those that were deleted or replaced.")] = False,
) -> None:
    """List every style."""
    if trash:
        for entry in _library().trashed():
            say(f"{entry.name}  ({_kind(entry)})  {entry.path}")
        return
    entries, problems = _library().scan()
    width = max(len(entry.name) for entry in entries)
    for entry in entries:
        owner = "factory" if entry.factory else "yours"
        say(f"{entry.name:{width}}  {owner:7}  {_kind(entry):16}  {', '.join(entry.header.tags)}".rstrip())
    for problem in problems:
        remark(f"Skipped: {problem}")


@app.command()
def show(name: Name) -> None:
    """Show what a style holds, and the units that the sampler finds in its audio, with your corrections."""
    from retimbre.corpus.description import description_of, inventory_of
    from retimbre.corpus.survey import survey
    from retimbre.styles.format import read_preset

    entry = _library().entry(name)
    header = entry.header
    rows = {
        "name": header.name,
        "kind": _kind(entry),
        "tags": ", ".join(header.tags),
        "settings": ", ".join(f"{key} {value}" for key, value in header.settings.items()),
        "audio": header.clips and f"{header.seconds:.1f} s: {', '.join(clip.name for clip in header.clips)}",
        "file": entry.path,
    }
    if header.parts:
        rows["blend"] = ", ".join(f"{part.style.name} {part.weight:.0%}" for part in header.parts)
        del rows["audio"]
    if learned := header.learned:
        rows["training"] = f"{learned.iterations} steps, probe loss {learned.first_loss:.4f} to {learned.loss:.4f}"
    for label, value in rows.items():
        say(f"{label:9} {value or 'none'}")
    for member, _ in read_preset(entry.path).members:
        if not member.examples:
            continue
        instrument, found = survey(member.examples)
        if header.parts:
            say(f"{'part':9} {member.name}")
        for label, lines in ("sampler", description_of(instrument)), ("units", inventory_of(member.examples, found)):
            for index, line in enumerate(lines):
                say(f"{'' if index else label:9} {line}")


@app.command()
def add(
    name: Name,
    clips: Annotated[list[Path], typer.Argument(metavar="CLIP...", help="Audio files, or folders of them.")],
    force: Force = False,
) -> None:
    """Keep recordings as a style, at once and with no training."""
    from retimbre.styles.examples import gather
    from retimbre.styles.format import Preset, check_name

    library, name = _library(), check_name(name)
    if not force:
        library.require_free(name)
    with progress_bar(name) as progress:
        examples, remarks = gather(clips, home() / "scratch", stage(progress, "loading", 0, 1))
    for line in remarks:
        remark(line)
    header = library.save(Preset(name, examples), overwrite=force).header
    say(f"Added {name!r}, with {header.seconds:.1f} s of audio.")


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD")], new: Annotated[str, typer.Argument(metavar="NEW")]
) -> None:
    """Rename one of your styles."""
    say(f"Renamed to {_library().rename(old, new).name!r}.")


@app.command()
def delete(name: Name) -> None:
    """Move one of your styles to the trash folder."""
    say(f"Deleted {name!r}. To bring it back, run `retimbre presets import` on {_library().delete(name)}")


@app.command()
def export(
    style: Annotated[str, typer.Argument(metavar="STYLE", help="A preset, an audio file or a folder.")],
    file: File,
    no_audio: Annotated[
        bool,
        typer.Option("--no-audio", help="Leave the recording out of a learned style, which then sounds different."),
    ] = False,
    force: Force = False,
) -> None:
    """Write a style to a file, to share or keep. A FILE that ends in .sfz is an instrument for any sampler."""
    from retimbre.audio.folders import refuse_inputs
    from retimbre.styles.blend import blend_of
    from retimbre.styles.format import name_from
    from retimbre.styles.library import contents_of

    library, as_sfz = _library(), file.suffix.lower() == ".sfz"
    if as_sfz and no_audio:
        raise RetimbreError("bad_request", "An SFZ instrument is made of audio. Leave --no-audio out.")
    with progress_bar(style) as progress:
        blend = blend_of([style], library, home() / "scratch", stage(progress, "loading", 0, 1))
    refuse_inputs(file, blend.paths)
    for line in blend.remarks:
        remark(line)
    [(preset, _)] = blend.styles
    preset = replace(preset, name=name_from(preset.name))
    if as_sfz:
        from retimbre.render.sfz import export_sfz

        say(str(export_sfz(preset, file, replace=force)))
        return
    preset = library.export(preset, file, audio=not no_audio, overwrite=force)
    optional = preset.learned and preset.examples
    say(f"Wrote {file}. {contents_of(preset)}{' --no-audio leaves that out.' if optional else ''}")


@app.command("import")
def import_(
    file: File,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="Call it this instead.")] = None,
    force: Force = False,
) -> None:
    """Add a style from a file."""
    say(f"Imported {_library().add(file, name=name, overwrite=force).name!r}.")
