"""Playing a style live, from a MIDI input, an audio input or the window."""

USUAL_GATE_DB = -50
"""Over a quiet room's peaks, and under a soft voice's, at a usual microphone gain."""
SOUNDING, LISTENING = "sounding", "listening"
"""Names in the home that are marked in use while a style is under the keys, and while those are a MIDI input's."""
