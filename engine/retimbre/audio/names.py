"""What a path's name says of it."""

import os
from pathlib import Path

from retimbre.system.files import unlimited

AUDIO_SUFFIXES = frozenset({
    ".3gp", ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amb", ".ape", ".au", ".avi", ".bwf", ".caf", ".eac3", ".flac",
    ".m4a", ".m4b", ".m4v", ".mka", ".mkv", ".mov", ".mp2", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".rf64", ".snd",
    ".tta", ".w64", ".wav", ".wave", ".webm", ".wma", ".wmv", ".wv",
})  # fmt: skip
"""Names that promise sound. They choose files in a folder or a dialog, and have no say in how one is decoded."""
MIDI_SUFFIXES = frozenset({".kar", ".mid", ".midi", ".rmi", ".smf"})
CLIP_SUFFIXES = AUDIO_SUFFIXES | MIDI_SUFFIXES


def is_midi(path: object) -> bool:
    return isinstance(path, Path) and path.suffix.lower() in MIDI_SUFFIXES


def is_folder(path: Path) -> bool:
    return os.path.isdir(unlimited(path))  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
