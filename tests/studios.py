"""A user who has installed the plug-in, and the engine that it starts for them."""

import os
import platform
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil
import pytest

from retimbre_bridge import install
from serving import until

OTHER_BINARY = "RETIMBRE_TEST_PLUGIN"
"""The variable that names a build to test in the shipped one's place."""


class Studio:
    def __init__(self, user):
        self.user, self.home, self.bundle = user, user / "data", user / ".vst3/Retimbre.vst3"
        self.binary = self.bundle / f"Contents/{platform.machine()}-linux/Retimbre.so"

    def processes(self, word="--here"):
        """Those of this home that have the word in their command. The default finds its engines."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if word in process.cmdline() and Path(process.cwd()) == self.home:
                    found.append(process)
        return sorted(found, key=psutil.Process.create_time)

    def engine(self):
        return until(self.processes)[0]

    def kill_engines(self):
        """A plug-in that is still there may have started another by the time that this returns."""
        killed = []
        for engine in self.processes():
            with suppress(psutil.Error):
                killed += [engine, *engine.children()]
        for process in killed:
            with suppress(psutil.Error):
                process.kill()
        until(lambda: not set(killed) & set(self.processes()))


@contextmanager
def studio_in(user):
    """The folder's name is a test of its own. Only the compiled synth is shared with the real user."""
    if platform.system() != "Linux":
        pytest.skip("the test hosts are for Linux")
    studio = Studio(user / "Zoë's & 二胡")
    studio.user.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        (studio.user / ".cache").mkdir()
        (studio.user / ".cache/retimbre").symlink_to(platformdirs.user_cache_path("retimbre", ensure_exists=True))
        for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
            patch.delenv(name, raising=False)
        patch.setenv("HOME", os.fspath(studio.user))
        patch.setenv("RETIMBRE_HOME", os.fspath(studio.home))
        patch.setenv("QT_QPA_PLATFORM", "offscreen")
        install.install("plugin")
        if other := os.environ.get(OTHER_BINARY):
            shutil.copy(other, studio.binary)
        try:
            yield studio
        finally:
            studio.kill_engines()
