"""`retimbre serve` and `retimbre stop`."""

from pathlib import Path
from typing import Annotated

import typer

from retimbre_bridge.cli.console import Device, say
from retimbre_bridge.protocol import DEFAULT_PORT, JobFolder

Home = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder, in place of RETIMBRE_HOME.")]


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The UDP port for OSC; 0 is any free one.")
    ] = DEFAULT_PORT,
    any_port: Annotated[bool, typer.Option("--any-port", help="Take a free port if that one is in use.")] = False,
    midi: Annotated[
        str | None, typer.Option(metavar="PORT", help='A MIDI input, by part of its name; "" for none. Remembered.')
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="B", help="Load this at the start: riffusion, or a folder in its place.")
    ] = None,
    device: Device = "auto",
    detach: Annotated[bool, typer.Option("--detach", help="Run in the background.")] = False,
    home: Home = None,
) -> None:
    """Keep the engine running, for DAWs, the window and quick renders."""
    from retimbre_bridge.client import Client

    client = Client(home and home.expanduser())
    if detach:
        client.start(device=device, port=port, any_port=any_port, backbone=backbone, midi=midi)
        engine = client.wait_until_loaded()
        if midi is not None and engine.midi.map.port != (midi or None):  # it was running already
            client.set_midi_map(engine.midi.map.model_copy(update={"port": midi or None}))
        say(f"The engine is running on {engine.device}, at 127.0.0.1:{engine.port}. `retimbre stop` stops it.")
        return
    from retimbre_bridge.logs import logging_to

    with logging_to(JobFolder(client.home).log, starting=True):
        from retimbre_bridge.server import main as server

        server.serve(client.home, port=port, any_port=any_port, device=device, backbone=backbone, midi=midi)


def stop(home: Home = None) -> None:
    """Stop the running engine."""
    from retimbre_bridge.client import Client

    say("Stopped the engine." if Client(home and home.expanduser()).stop() else "No engine is running.")
