"""What a clip plays: notes with pitch, level and pan curves, drum hits, and the sound that is neither."""
