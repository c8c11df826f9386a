"""`retimbre play`."""

import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre_bridge.cli.console import note, say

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
    problems = [one for one in (keyboard.output.problem, keyboard.input.problem, keyboard.style_problem) if one]
    if keyboard.style and keyboard.output.is_open and keyboard.input.connected:
        return [*problems, f"Playing {keyboard.style!r} from {keyboard.port!r}. Ctrl-C stops."]
    return problems


def play(
    style: Annotated[str, typer.Argument(metavar="STYLE", help="A preset, an audio file or a folder.")],
    midi: Annotated[
        str | None, typer.Option(metavar="PORT", help="Part of a MIDI input's name. Left out, the first keyboard.")
    ] = None,
    audio: Annotated[str, typer.Option(metavar="OUTPUT", help="Part of an audio output's name.")] = "",
    buffer: Annotated[
        int, typer.Option(metavar="FRAMES", min=32, max=4096, help="More is later, and safer from dropouts.")
    ] = 256,
) -> None:
    """Play a style from a MIDI keyboard. A program change chooses another."""
    from retimbre_bridge.play.keyboard import Keyboard
    from retimbre_bridge.transports.midi_input import input_names, is_own_port

    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    news, shown = threading.Event(), list[str]()
    with closing(Keyboard(home(), audio, block=buffer, cure=_CURE, changed=news.set)) as keyboard:
        sampled = keyboard.choose(style)
        while not (keyboard.style or sampled.done()) or not (keyboard.output.is_open or keyboard.output.problem):
            news.wait(0.05)
            news.clear()
        if not keyboard.style:
            sampled.result()
        if keyboard.output.problem:
            raise RetimbreError("no_audio", keyboard.output.problem)
        input_names()  # it refuses a system without MIDI, which no waiting would mend
        keyboard.port = midi or _usual_port(home())
        with suppress(KeyboardInterrupt):
            while True:
                news.wait(0.5)
                news.clear()
                if not midi and is_own_port(keyboard.port):  # it stands in until a keyboard is plugged in
                    with suppress(RetimbreError):
                        keyboard.port = _usual_port(home())
                for line in (state := _state(keyboard)):
                    if line not in shown:
                        say(line)
                shown = state
        if keyboard.output.dropouts:
            note(f"The sound dropped out {keyboard.output.dropouts} times. A larger --buffer is safer.")
