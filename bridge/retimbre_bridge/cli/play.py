"""`retimbre play`."""

import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre.live.settings import GATE, LIVE_SETTINGS, checked
from retimbre_bridge.cli.console import remark, say
from retimbre_bridge.cli.flags import with_settings
from retimbre_bridge.play import USUAL_GATE_DB

if TYPE_CHECKING:
    from retimbre_bridge.play.keyboard import Keyboard

_CURE = "Name another with --audio."
_SWITCH_INTERVAL_S = 0.0005  # how long a note may have to wait while a style is sampled


def _usual_port(folder: Path) -> str:
    """The engine's input, or else the first keyboard, or else an input of our own for a DAW to send to."""
    from retimbre_bridge.midimap import read_map
    from retimbre_bridge.transports.midi_input import is_own_port, offered_names

    names, midi_map = [name for name in offered_names() if "Through" not in name], read_map(folder).settings
    if midi_map and midi_map.port and not is_own_port(midi_map.port):
        return midi_map.port
    if not names:
        raise RetimbreError("no_midi", "There is no MIDI input. Plug a keyboard in, or play in the window.")
    return names[0]


def _state(keyboard: "Keyboard") -> list[str]:
    output = keyboard.output
    sources = keyboard.port if keyboard.input.connected else None, None if output.input_problem else output.source
    if keyboard.style and output.is_open and (names := " and ".join(repr(one) for one in sources if one)):
        return [*keyboard.problems, f"Playing {keyboard.style!r} from {names}. Ctrl-C stops."]
    return keyboard.problems


@partial(with_settings, settings=[*LIVE_SETTINGS, replace(GATE, default=USUAL_GATE_DB)])
def play(
    style: Annotated[str, typer.Argument(metavar="STYLE", help="A preset, an audio file or a folder.")],
    source: Annotated[
        str,
        typer.Option(
            "--input", metavar="NAME", help="Sing or play through the style: part of an input's name, or default."
        ),
    ] = "",
    midi: Annotated[
        str | None,
        typer.Option(
            metavar="PORT", help="Part of a MIDI input's name. With no input of either kind, the first keyboard."
        ),
    ] = None,
    audio: Annotated[str, typer.Option(metavar="OUTPUT", help="Part of an audio output's name.")] = "",
    buffer: Annotated[
        int, typer.Option(metavar="FRAMES", min=32, max=4096, help="More is later, and safer from dropouts.")
    ] = 256,
    **settings: object,
) -> None:
    """Play a style from a MIDI keyboard or a microphone. A program change chooses another."""
    from retimbre_bridge.play.keyboard import Keyboard
    from retimbre_bridge.transports.midi_input import input_names, is_own_port

    given = {name: value for name, value in checked(settings).items() if value is not None}
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    news, shown, finds_port = threading.Event(), list[str](), not (midi or source)
    with closing(Keyboard(home(), audio, source=source, block=buffer, cure=_CURE, changed=news.set)) as keyboard:
        keyboard.output.set(
            {GATE.name: USUAL_GATE_DB, "listen": not midi, "words": 1 if midi and source else None} | given
        )
        sampled = keyboard.choose(style)
        while not (keyboard.style or sampled.done()) or not (keyboard.output.is_open or keyboard.output.problem):
            news.wait(0.05)
            news.clear()
        if not keyboard.style:
            sampled.result()
        if keyboard.output.problem:
            raise RetimbreError("no_audio", keyboard.output.problem)
        if midi or finds_port:
            input_names()  # it refuses a system without MIDI, which no waiting would mend
            keyboard.port = midi or _usual_port(home())
        with suppress(KeyboardInterrupt):
            while True:
                news.wait(0.5)
                news.clear()
                if finds_port and is_own_port(keyboard.port):  # it stands in until a keyboard is plugged in
                    with suppress(RetimbreError):
                        keyboard.port = _usual_port(home())
                for line in (state := _state(keyboard)):
                    if line not in shown:
                        say(line)
                shown = state
        if keyboard.output.dropouts:
            remark(f"The sound dropped out {keyboard.output.dropouts} times. A larger --buffer is safer.")
