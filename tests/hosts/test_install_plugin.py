import os
import platform
import subprocess
from pathlib import Path

import pytest

from retimbre.errors import RetimbreError
from retimbre_bridge import install
from retimbre_bridge.install import plugin
from retimbre_bridge.plugin.protocol import LAUNCH_FILE, door_in

PLACES = {
    "Linux": (".vst3", "x86_64-linux/Retimbre.so", b"\x7fELF"),
    "Darwin": ("Library/Audio/Plug-Ins/VST3", "MacOS/Retimbre", b"\xca\xfe\xba\xbe"),
    "Windows": ("Common Files/VST3", "x86_64-win/Retimbre.vst3", b"MZ"),
}


@pytest.fixture
def user(tmp_path, monkeypatch):
    """With a codesign that changes the bundle as the real one does."""

    def codesign(command, **_):
        with (command[-1] / "Contents/MacOS/Retimbre").open("ab") as binary:
            binary.write(b"signed")
        (command[-1] / "Contents/_CodeSignature").mkdir()
        (command[-1] / "Contents/_CodeSignature/CodeResources").touch()
        return subprocess.CompletedProcess(command, 0)

    (user := tmp_path / "Zoë 二胡").mkdir()
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("XDG_DATA_HOME", str(user / "Local"))
    monkeypatch.setenv("COMMONPROGRAMFILES", str(user / "Common Files"))
    monkeypatch.setattr(plugin.subprocess, "run", codesign)
    return user


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("system", PLACES)
def test_it_is_installed_checked_and_undone(user, home, monkeypatch, system):
    monkeypatch.setattr(platform, "system", lambda: system)
    folder, name, magic = PLACES[system]
    binary = user / folder / "Retimbre.vst3/Contents" / name
    for _ in range(2):
        assert len(install.install("plugin")) == 2 and install.status("plugin").state == "current"
    assert binary.read_bytes().startswith(magic) and binary.read_bytes().endswith(b"signed") == (system == "Darwin")
    assert "Filipe Coelho" in (binary.parents[1] / "Resources/LICENSES.txt").read_text()
    door, program, *words, _ = map(os.fsdecode, (user / LAUNCH_FILE).read_bytes().split(b"\0"))
    assert Path(door) == door_in(home) and Path(program).is_absolute() and words[-1].endswith(str(home))
    assert len(install.uninstall("plugin")) == 2 and not files_in(user) and not list(user.rglob("*.vst3/Contents"))


def test_windows_takes_the_users_own_folder_if_the_shared_one_is_closed(user, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    (user / "Common Files").touch()
    assert "Local/Programs/Common/VST3/Retimbre.vst3" in install.install("plugin")[0]


def test_doctor_notices_a_plugin_that_would_start_another_installation(user):
    install.install("plugin")
    (user / LAUNCH_FILE).write_bytes(b"door\0/an/older/python\0")
    with pytest.raises(RetimbreError, match="Run `retimbre install plugin` again"):
        install.checks["plugin"]()
