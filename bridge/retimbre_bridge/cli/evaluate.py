"""`retimbre evaluate`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from retimbre.errors import RetimbreError
from retimbre.settings import validate
from retimbre_bridge.cli.console import Backbone, Device, progress_bar, remark, say
from retimbre_bridge.cli.flags import with_settings

T = TypeVar("T")


@with_settings
def evaluate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the report.")],
    clips: Annotated[Path | None, typer.Argument(metavar="CLIPS", help="A folder of clips.")] = None,
    styles: Annotated[
        Path | None,
        typer.Argument(metavar="STYLES", help="A folder with an audio file, a folder or a preset file for each style."),
    ] = None,
    singers: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, a folder for each singer: turn each into the others, and judge."),
    ] = None,
    true_pairs: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Instead, a folder for each instrument, of notes named by MIDI key: two play one score, so that the "
            "right answer is known.",
        ),
    ] = None,
    performances: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Instead, pairs of passages by one player: NAME-a is the example, and NAME-b the right answer. For "
            "chords, NAME-b.mid has its notes.",
        ),
    ] = None,
    own_example: Annotated[
        bool, typer.Option("--own-example", help="With --performances, each right answer is its own example.")
    ] = False,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="Compare values of a setting, such as the method.")
    ] = None,
    outputs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score these files, named <clip>_<style>, instead of rendering.")
    ] = None,
    beside: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Also score these files, named <clip>_<style>. Repeat it for more tools."),
    ] = None,
    inputs_only: Annotated[
        bool, typer.Option("--inputs-only", help="Score nothing: write the clips and examples for another tool.")
    ] = False,
    first_example: Annotated[
        bool, typer.Option("--first-example", help="Use only the first file of each style.")
    ] = False,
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
    """Score every clip with every style, or every singer as every other, beside plain controls.

    Learned presets among the STYLES add two controls: the instant result, and that through a matching equalizer.

    \b
    The standard protocol has four runs:
      evaluate CLIPS STYLES --seconds 5 --first-example   choose settings on one half, and report the other
      evaluate CLIPS CLIPS --seconds 5                    the clips as examples; none is paired with itself
      evaluate --true-pairs INSTRUMENTS                   the distance to a known right answer
      evaluate --performances PLAYERS                     the distance to a real performance
    """
    given = validate(settings)
    if sum(map(bool, (clips, singers, true_pairs, performances))) != 1 or (clips and not styles):
        raise RetimbreError("bad_request", "Give CLIPS and STYLES, or else --singers, --true-pairs or --performances.")
    if own_example and not performances:
        raise RetimbreError("bad_request", "--own-example is for --performances. Leave it out.")
    if singers and (seconds or clap or first_example):
        raise RetimbreError("bad_request", "Singers are judged whole. Leave out --seconds, --first-example and --clap.")
    if outputs and vary:
        raise RetimbreError("bad_request", "Files that are already made cannot be varied. Leave out --vary.")
    from retimbre.engine import Engine
    from retimbre_evaluation import pairs, report, summary, systems
    from retimbre_evaluation.clap import USUAL_MODEL, Clap
    from retimbre_evaluation.inputs import write_inputs
    from retimbre_evaluation.listener import Listener
    from retimbre_evaluation.material import load_material
    from retimbre_evaluation.performances import load_performances
    from retimbre_evaluation.pitchedness import pitched_pairs, tonal_shares
    from retimbre_evaluation.singers import Singers
    from retimbre_evaluation.true_pairs import load_true_pairs

    variants, engine = systems.variants(given, vary or []), Engine(device)
    converts = {name for name, chosen in variants.items() if chosen.get("method") == "cyclebegan" and not outputs}
    if converts and not singers:
        raise RetimbreError("bad_request", "CycleBEGAN needs singers to learn from. Give them with --singers.")
    report.require_unused(output)
    choir, voices = singers and Singers(singers), None
    if choir:
        material = choir.material
    elif performances:
        material = load_performances(performances, seconds, own_example=own_example)
    elif true_pairs:
        material = load_true_pairs(true_pairs, seconds, first_example=first_example)
    else:
        material = load_material(clips or Path(), styles or Path(), seconds, first_example=first_example)
    for line in material.remarks:
        remark(line)
    if inputs_only:
        say(f"Render each line of {write_inputs(output, material)}, and score the folder of outputs with --beside.")
        return
    controls = choir.controls if choir else pairs.controls_for(material)
    unlearned = systems.learning_controls(engine, given) if any(style.learned for style in material.styles) else {}
    taken = {*controls, *unlearned, *(["outputs"] if outputs else variants)}
    outside = systems.folder_systems(beside or [], material, taken)
    if choir and converts:
        with progress_bar("learn") as progress:
            voices = choir.learn_voices(iterations, progress)
    compared = {
        name: systems.rendered_by(engine, chosen, backbone, voices if name in converts else None)
        for name, chosen in variants.items()
    }
    if outputs:
        compared = {"outputs": systems.folder_system(outputs, material)}
    compared = unlearned | compared | outside
    about: dict[str, Any] = {"settings": given}
    groups = summary.groups_of(material)
    if choir:
        about["judges"] = choir.accuracy()
        scored = choir.evaluate(compared)
    else:
        model = Clap(clap) if clap else Clap.installed()
        about |= {"seconds": seconds, "first_example": first_example, "listener": Path(listener).name}
        about["clap"] = model and Path(clap or USUAL_MODEL).name
        scored = pairs.evaluate(material, compared, Listener(listener), model)
    if clips:
        about["tonal_share"] = tonal_shares(material)
        groups = summary.groups_of(material, halves=True, pitched=pitched_pairs(about["tonal_share"]))
    shown = _shown(scored, len(controls | compared) * len(material.pairs))
    written = report.write_report(output, material, shown, about, groups)
    if choir:
        _table({"accuracy": about["judges"]}, {})
    means = {
        group: {system: summary.headline(scores) for system, scores in rows.items()}
        for group, rows in written["summary"].items()
        if group.startswith(summary.STYLE) == bool(choir)
    }
    _table(means, {} if choir else written["weakest_melody"])
    say(f"Listen and look: {output / 'index.html'}")


def _shown(items: Iterable[T], total: int) -> Iterator[T]:
    with progress_bar("evaluate") as progress:
        for done, item in enumerate(items, 1):
            progress(done / total, f"{done} of {total}")
            yield item


def _table(groups: dict[str, dict[str, dict[str, float]]], weakest: dict[str, dict[str, tuple[str, float]]]) -> None:
    rows = [(group, system, scores) for group, systems in groups.items() for system, scores in systems.items()]
    left, right = (max(len(row[column]) for row in rows) + 2 for column in (0, 1))
    widths = {measure: max(len(measure), 6) + 2 for measure in rows[0][2]}
    titles = "".join(f"{measure:>{width}}" for measure, width in widths.items())
    say(" " * (left + right) + titles + ("  weakest melody" if weakest else ""))
    for group, system, scores in rows:
        cells = "".join(f"{scores[name]:{width}.3f}" for name, width in widths.items())
        lowest = "{1:8.3f} {0}".format(*weakest[group][system]) if weakest else ""
        say(f"{group:{left}}{system:{right}}{cells}{lowest}")
