"""`retimbre evaluate`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from retimbre.errors import RetimbreError
from retimbre.settings import validate
from retimbre_bridge.cli.console import Backbone, Device, note, progress_bar, say
from retimbre_bridge.cli.stylize import with_settings

T = TypeVar("T")


@with_settings
def evaluate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the report.")],
    clips: Annotated[Path | None, typer.Argument(metavar="CLIPS", help="A folder of clips.")] = None,
    styles: Annotated[
        Path | None, typer.Argument(metavar="STYLES", help="A folder with a file or a folder for each style.")
    ] = None,
    singers: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, a folder for each singer: turn each into the others, and judge."),
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="Compare values of a setting, such as the method.")
    ] = None,
    outputs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score these files, named <clip>_<style>, instead of rendering.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=1, metavar="N", help="Use only this much of each clip.")] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="CycleBEGAN's steps for each voice.")] = None,
    listener: Annotated[
        str, typer.Option(metavar="MODEL", help="The Whisper model, by name or folder. It is downloaded once.")
    ] = "openai/whisper-tiny",
    clap: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Add CLAP's scores, by this model. It is downloaded once.")
    ] = None,
    backbone: Backbone = None,
    device: Device = "auto",
    **settings: object,
) -> None:
    """Score every clip with every style, or every singer as every other, beside plain controls."""
    given = validate(settings)
    if (clips or seconds or clap) if singers else not styles:
        raise RetimbreError("bad_request", "Give CLIPS and STYLES, or else --singers without --seconds or --clap.")
    if outputs and vary:
        raise RetimbreError("bad_request", "Files that are already made cannot be varied. Leave out --vary.")
    from retimbre.engine import Engine
    from retimbre_evaluation import pairs, report, systems
    from retimbre_evaluation.clap import USUAL_MODEL, Clap
    from retimbre_evaluation.listener import Listener
    from retimbre_evaluation.material import load_material
    from retimbre_evaluation.singers import Singers

    variants, engine = systems.variants(given, vary or []), Engine(device)
    converts = {name for name, chosen in variants.items() if chosen.get("method") == "cyclebegan" and not outputs}
    if converts and not singers:
        raise RetimbreError("bad_request", "CycleBEGAN needs singers to learn from. Give them with --singers.")
    report.require_unused(output)
    choir, voices = singers and Singers(singers), None
    material = choir.material if choir else load_material(clips or Path(), styles or Path(), seconds)
    for line in material.notes:
        note(line)
    if choir and converts:
        with progress_bar("learn") as progress:
            voices = choir.learn_voices(iterations, progress)
    compared = {
        name: systems.rendered_by(engine, chosen, backbone, voices if name in converts else None)
        for name, chosen in variants.items()
    }
    if outputs:
        compared = {"outputs": systems.folder_system(outputs, material)}
    about: dict[str, Any] = {"settings": given}
    if choir:
        about["judges"] = choir.accuracy()
        scored, count = choir.evaluate(compared), len(choir.controls | compared)
    else:
        model = Clap(clap) if clap else Clap.installed()
        about |= {"seconds": seconds, "listener": Path(listener).name, "clap": model and Path(clap or USUAL_MODEL).name}
        scored, count = pairs.evaluate(material, compared, Listener(listener), model), len(pairs.CONTROLS | compared)
    shown = _shown(scored, count * len(material.pairs))
    summary = report.write_report(output, material, shown, about, halves=not choir)["summary"]
    if choir:
        _table({"accuracy": about["judges"]})
    _table({group: rows for group, rows in summary.items() if group.startswith("style ") == bool(choir)})
    say(f"Listen and look: {output / 'index.html'}")


def _shown(items: Iterable[T], total: int) -> Iterator[T]:
    with progress_bar("evaluate") as progress:
        for done, item in enumerate(items, 1):
            progress(done / total, f"{done} of {total}")
            yield item


def _table(groups: dict[str, dict[str, dict[str, float]]]) -> None:
    rows = [(group, system, scores) for group, systems in groups.items() for system, scores in systems.items()]
    left, right = (max(len(row[column]) for row in rows) + 2 for column in (0, 1))
    widths = {measure: max(len(measure), 7) + 2 for measure in rows[0][2]}
    say(" " * (left + right) + "".join(f"{measure:>{width}}" for measure, width in widths.items()))
    for group, system, scores in rows:
        say(f"{group:{left}}{system:{right}}" + "".join(f"{scores[name]:{width}.3f}" for name, width in widths.items()))
