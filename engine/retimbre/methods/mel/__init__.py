"""What the methods that work on a mono mel spectrogram share: analysis, windows, shaping and resynthesis."""
