"""The engine words its cures for the command line. This gives a window user the window's own."""

import re

_CPU = "choose CPU under “Run models on” in the Engine view"
_LEARN = "Learn in the Library"
_CURES = {
    r"; `retimbre doctor` names the program\.": ", for Python or the program that started Retimbre.",
    r"Try lower guidance or --device cpu, or": f"Lower Guidance under Advanced, or {_CPU}, or",
    r"Use auto or [^`]*, or run `retimbre doctor`\.": "Choose Automatic under “Run models on” in the Engine view.",
    r"`retimbre doctor` gives the cure\.": f"Update its driver, or {_CPU}.",
    r"use the CPU with `retimbre device cpu`": _CPU,
    r"choose the CPU in the window's Engine view or with `retimbre device cpu`": _CPU,
    r"with `retimbre device NAME`": "under “Run models on” in the Engine view",
    r"Add --learner \S+, or replace it with --force\.": "Choose its own learner under Advanced in the Training view.",
    r", or replace it with --force": "",
    r"Give those as --source\.": "Choose them with “Source singer” in the Training view.",
    r"Add --learner [^.]+\.": "Choose the Voice learner under Advanced in the Training view.",
    r"See `retimbre presets list`\.": "Choose one from the Library.",
    r"with `retimbre train --learner cyclebegan[^`]*`": "with the Voice learner, under Advanced in the Training view",
    r"run `retimbre presets add NAME CLIP`": "drop it on the Library",
    r"with `retimbre train`": f"with {_LEARN}",
    r", or choose another --backbone": "",
    r"Run `retimbre pull \S+?`": "Download it in the Engine view",
    r"run the command again, or give a copy's folder with --backbone": "try again",
    r"Start it with `retimbre serve`": "Start it in the Engine view",
    r"run `retimbre stop`": "stop it in the Engine view",
    r"Run `retimbre doctor`\.": "Its log, in the Engine view, says why.",
    r" For a folder, run `retimbre serve --backbone`\.": "",
    r"Choose another with --port\.": "Close the program that uses it.",
    r"`retimbre doctor` says how to get it\.": "Install Retimbre again with MIDI, as its guide to installing says.",
    r"`retimbre install --login`": "“Start the engine at login” in the Engine view",
    r" with --folder\.": ".",
    r"`retimbre install \S+` adds": "Install in the Engine view adds",
    r"Run `retimbre install \S+` again\.": "Press Update in the Engine view.",
    r"and run `retimbre install \S+`\.": "and press Install in the Engine view.",
}


def for_window(message: str) -> str:
    """Each pattern is a whole phrase of the engine's, so a file's or a style's name is left as it is."""
    for typed, own in _CURES.items():
        message = re.sub(typed, own, message)
    return message
