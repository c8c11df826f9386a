"""Playing a style live, from a MIDI input or the window."""

SOUNDING, LISTENING = "sounding", "listening"
"""Names in the home that are marked in use while a style is under the keys, and while those are a MIDI input's."""
