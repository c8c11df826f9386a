"""Methods turn windows of a clip's spectrogram into stylized windows."""
