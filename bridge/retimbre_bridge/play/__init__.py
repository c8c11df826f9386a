"""Playing a style live, from a MIDI input or the window."""
