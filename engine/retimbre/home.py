"""Where a user's data lives."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`RETIMBRE_HOME`, or else the platform's data folder."""
    chosen = os.environ.get("RETIMBRE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("retimbre", appauthor=False)
