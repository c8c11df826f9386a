"""The synth: events in, and the corpus's own audio out, a block at a time."""
