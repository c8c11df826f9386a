"""Audio made ready to hear, and the output that plays it."""
