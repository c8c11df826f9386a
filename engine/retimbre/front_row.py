"""The few dials that the window, the Live device and the Reaper dialog show first. The rest go under Advanced."""

FRONT_ROW: dict[str, str] = {
    "strength": "Amount",
    "mix": "Mix",
    "tone": "Tone",
    "follow_pitch": "Keep bends",
    "follow_level": "Keep dynamics",
    "transpose": "Transpose",
    "words": "Words",
}
"""A setting's name -> its label in a musician's words, from left to right."""


def label_of(name: str) -> str:
    """What a setting is called on screen, in the front row or under Advanced."""
    return FRONT_ROW.get(name, name.replace("_", " ").capitalize())
