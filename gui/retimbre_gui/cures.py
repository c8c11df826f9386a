"""The window's wording of each cure, which names its own controls where the command line names a command."""

from retimbre.cures import Cure, advised

_DEVICE = "under “Run models on” in the Engine view"
_LEARN = "with Learn in the Library"
_LEARNER = "under Advanced in the Training view"
WORDING = {
    Cure.ALLOW_PROGRAM: "Full Disk Access, for Python or the program that started Retimbre.",
    Cure.LOWER_GUIDANCE: f"Lower Guidance under Advanced, or choose CPU {_DEVICE}, or learn the style again.",
    Cure.STORE_DEVICE: f"Choose one {_DEVICE}.",
    Cure.OTHER_DEVICE: f"Choose Automatic {_DEVICE}.",
    Cure.MEND_DEVICE: f"Update its driver, or choose CPU {_DEVICE}.",
    Cure.USE_CPU: f"Try again, or choose CPU {_DEVICE}.",
    Cure.OTHER_NAME: "Choose another name.",
    Cure.LIST_STYLES: "Choose one from the Library.",
    Cure.ADD_STYLE: "To make a style of audio, drop it on the Library.",
    Cure.LEARN_FIRST: f"Learn it {_LEARN}, or keep the audio.",
    Cure.LEARN_OUTDATED: "Learn all such styles again with the button at the top of the Library.",
    Cure.LEARN_BOTH: f"Learn both on one {_LEARN}.",
    Cure.LEARN_ON_BACKBONE: f"Learn it on this backbone {_LEARN}.",
    Cure.GET_AUDIO: "Get a copy that has its audio.",
    Cure.LEARN_VOICE: f"Choose another method, or learn one with the Voice learner, {_LEARNER}.",
    Cure.KEEP_LEARNER: f"Choose its own learner {_LEARNER}.",
    Cure.VOICE_LEARNER: f"Choose the Voice learner {_LEARNER}.",
    Cure.GIVE_SOURCE: "Choose them with “Source singer” in the Training view.",
    Cure.PULL: "Download it in the Engine view.",
    Cure.PULL_OR_LEARN: f"Download it in the Engine view, or learn it again from its stored audio {_LEARN}.",
    Cure.PULL_AGAIN: "try again.",
    Cure.SERVE_BACKBONE: "Choose one of those.",
    Cure.START_ENGINE: "Start it in the Engine view.",
    Cure.STOP_ENGINE: "Use it, or stop it in the Engine view.",
    Cure.DIAGNOSE: "Its log, in the Engine view, says why.",
    Cure.OTHER_PORT: "Close the program that uses it.",
    Cure.GET_MIDI: "Install Retimbre again with MIDI, as its guide to installing says.",
    Cure.NAME_FOLDER: "show where its {} is.",
    Cure.INSTALL_ANEW: "Delete it and press Install in the Engine view.",
    Cure.UPDATE: "Press Update in the Engine view.",
}


def for_window(message: str) -> str:
    cause, cure, name = advised(message)
    return cause + WORDING[cure].format(name) if cure else message
