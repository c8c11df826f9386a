"""Reading, holding, measuring and writing audio. Arrays are float32, shaped (frames, channels)."""
