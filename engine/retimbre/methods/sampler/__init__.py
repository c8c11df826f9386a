"""The sampler: it hears a clip as a score, builds an instrument from the example, and plays the one on the other."""
