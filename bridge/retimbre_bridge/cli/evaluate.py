"""`retimbre evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.settings import validate
from retimbre_bridge.cli.console import Backbone, Device, note, progress_bar, say
from retimbre_bridge.cli.stylize import with_settings

if TYPE_CHECKING:
    from retimbre.audio.decode import Clip
    from retimbre.evaluation.pairs import Row
    from retimbre.presets.format import Preset


@with_settings
def evaluate(
    clips: Annotated[Path, typer.Argument(metavar="CLIPS", help="A folder of clips.")],
    styles: Annotated[Path, typer.Argument(metavar="STYLES", help="A folder with a file or a folder for each style.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the report.")],
    outputs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score these files, named <clip>_<style>, instead of rendering.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=1, metavar="N", help="Use only this much of each clip.")] = None,
    listener: Annotated[
        str, typer.Option(metavar="MODEL", help="The Whisper model, by name or folder. It is downloaded once.")
    ] = "openai/whisper-tiny",
    backbone: Backbone = None,
    device: Device = "auto",
    **settings: object,
) -> None:
    """Score every clip with every style, beside the input and a matching equalizer."""
    given = validate(settings)
    if given.keys() & {"start", "end", "keep_length"}:
        raise RetimbreError("bad_setting", "An evaluation scores whole clips. Use --seconds to shorten them.")
    from retimbre.audio.decode import Clip
    from retimbre.engine import Engine
    from retimbre.evaluation import pairs, report
    from retimbre.evaluation.listener import Listener

    report.require_unused(output)
    material, engine = pairs.load_material(clips, styles, seconds), Engine(device)
    for line in material.notes:
        note(line)

    def render(clip: Clip, style: "Preset") -> Clip:
        result = engine.stylize(clip, [style], None, given, backbone=backbone)
        assert result.audio is not None
        return Clip(result.audio, result.rate)

    systems = {"outputs" if outputs else "retimbre": pairs.folder_system(outputs, material) if outputs else render}
    total = len(material.clips) * len(material.styles) * (len(pairs.CONTROLS) + 1)

    def scored() -> Iterator[tuple["Row", "Clip"]]:
        with progress_bar("evaluate") as progress:
            for done, item in enumerate(pairs.evaluate(material, systems, Listener(listener)), 1):
                progress(done / total, item[0].clip)
                yield item

    about = {"settings": given, "seconds": seconds, "listener": Path(listener).name}
    summary = report.write_report(output, material, scored(), about)["summary"]
    say(" " * 24 + "".join(f"{measure:>10}" for measure in pairs.MEASURES))
    for group in list(summary)[:3]:
        for system, scores in summary[group].items():
            say(f"{group:13}{system:11}" + "".join(f"{value:10.3f}" for value in scores.values()))
    say(f"Listen and look: {output / 'index.html'}")
