"""From a request to finished audio: regions, curves, MIDI files, the master, and SFZ export."""
