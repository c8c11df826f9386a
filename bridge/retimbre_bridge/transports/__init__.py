"""The ways in which requests reach the server: OSC, the job folder and a MIDI input."""
