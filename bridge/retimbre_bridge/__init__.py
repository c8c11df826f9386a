"""The ways into the engine: the command line, OSC, MIDI and the job folder."""
