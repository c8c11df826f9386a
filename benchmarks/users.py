"""A user of a benchmark's own, for whom the plug-in can be installed."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import platformdirs
import psutil

from retimbre.home import home


@contextmanager
def new_user() -> Iterator[None]:
    """With an empty home. Only the compiled synth is shared with the real user."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as user:
        Path(user, ".cache").mkdir()
        Path(user, ".cache/retimbre").symlink_to(platformdirs.user_cache_path("retimbre", ensure_exists=True))
        with patch.dict(os.environ, HOME=user, RETIMBRE_HOME=f"{user}/data"):
            yield


def plugin_engine() -> psutil.Process:
    """The last that this user's plug-in has started. It is no child of the host."""
    return psutil.Process(int(re.findall(r"as process (\d+)", (home() / "engine.log").read_text())[-1]))
