"""`retimbre demo`."""

from pathlib import Path
from typing import Annotated

import typer

from retimbre_bridge.cli.console import Device, progress_bar, say
from retimbre_bridge.cli.stylize import describe, draw

_STYLES = ("erhu", "steel-drum", "birds")


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the files go.")] = Path("retimbre-demo"),
    device: Device = "auto",
) -> None:
    """Make a short melody, and hear it in three styles."""
    from retimbre.audio.decode import Clip
    from retimbre.audio.encode import Destination
    from retimbre.demo import demo_melody
    from retimbre.engine import Engine
    from retimbre.request import RenderRequest
    from retimbre.styles.examples import EXAMPLE_RATE
    from retimbre.styles.format import SUFFIX, read_preset
    from retimbre.styles.library import FACTORY

    engine, melody = Engine(device), demo_melody()
    destination = Destination(folder.absolute(), melody.name)
    destination.check([])
    source = destination.write(
        [melody.samples], rate=melody.rate, channels=1, frames=len(melody.samples), comment="demo"
    )
    say(f"Before:  {source}")
    results, examples = [], []
    for style in _STYLES:
        preset = read_preset(FACTORY / (style + SUFFIX))
        examples.append(Clip(preset.examples[0].samples, EXAMPLE_RATE, style))
        request = RenderRequest(source=source, styles=[preset], output=destination.folder)
        with progress_bar(style) as progress:
            results.append(engine.stylize(request, progress))
        say(f"After:   {describe(results[-1])}")
    picture = source.with_suffix(".png")
    draw(source, results, picture, examples=examples)
    say(f"Picture: {picture}")
    say("Now your own: retimbre stylize clip.wav --style example.wav -o result.wav")
