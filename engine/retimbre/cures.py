"""The cures that differ between interfaces. Each has a code, and its value is the command line's wording."""

from enum import StrEnum
from typing import NamedTuple


class Cure(StrEnum):
    """A cure ends its message, and `{}` stands for a name. `retimbre_gui.cures` has the window's wording of each."""

    ALLOW_PROGRAM = "Full Disk Access; `retimbre doctor` names the program."
    LOWER_GUIDANCE = "Try lower guidance or --device cpu, or learn the style again."
    STORE_DEVICE = "Choose one with `retimbre device NAME`."
    OTHER_DEVICE = "Use auto or {}, or run `retimbre doctor`."
    MEND_DEVICE = "`retimbre doctor` gives the cure."
    USE_CPU = "Try again, or use the CPU with `retimbre device cpu`."
    OTHER_NAME = "Choose another name, or replace it with --force."
    LIST_STYLES = "See `retimbre presets list`."
    ADD_STYLE = "To make a style of audio, run `retimbre presets add NAME CLIP`."
    LEARN_FIRST = "Learn it with `retimbre train`, or keep the audio."
    LEARN_OUTDATED = "Learn all such styles again with `retimbre train --outdated`."
    LEARN_BOTH = "Learn both on one with `retimbre train`."
    LEARN_ON_BACKBONE = "Learn it on this backbone with `retimbre train`, or choose another --backbone."
    GET_AUDIO = "Get a copy that has its audio, or choose another --backbone."
    LEARN_VOICE = "Choose another method, or learn one with `retimbre train --learner cyclebegan --source FOLDER`."
    KEEP_LEARNER = "Add --learner {}, or replace it with --force."
    VOICE_LEARNER = "Add --learner {}."
    GIVE_SOURCE = "Give those as --source."
    PULL = "Run `retimbre pull {}`."
    PULL_OR_LEARN = "Run `retimbre pull {}`, or learn it again from its stored audio with `retimbre train`."
    PULL_AGAIN = "run the command again, or give a copy's folder with --backbone."
    SERVE_BACKBONE = "For a folder, run `retimbre serve --backbone`."
    START_ENGINE = "Start it with `retimbre serve`."
    STOP_ENGINE = "Use it, or run `retimbre stop`."
    DIAGNOSE = "Run `retimbre doctor`."
    OTHER_PORT = "Choose another with --port."
    GET_MIDI = "`retimbre doctor` says how to get it."
    NAME_FOLDER = "name its {} with --folder."
    INSTALL_ANEW = "Delete it and run `retimbre install {}`."
    UPDATE = "Run `retimbre install {}` again."


class Advised(NamedTuple):
    """A message in its parts: all that stands before the cure, the cure, and the name in it."""

    cause: str
    cure: Cure | None = None
    name: str = ""


def advised(message: str) -> Advised:
    """Find the cure that ends a message.

    A message crosses pipes, OSC and the log as one line of text, and a result's notes quote errors. So the code is read
    from the line itself. Only its end is looked at, and a file's name earlier in it is never taken for a cure.
    """
    for cure in sorted(Cure, key=len, reverse=True):
        opening, has_name, closing = cure.partition("{}")
        cause, found, rest = message.rpartition(opening)
        name = rest.removesuffix(closing)
        if found and rest.endswith(closing) and bool(name) == bool(has_name) and ". " not in name:
            return Advised(cause, cure, name)
    return Advised(message)
