"""Each trap of a machine that `doctor` recognises, pretended."""

import os
import platform
import plistlib
import shutil
import subprocess
import sys
import sysconfig
from contextlib import nullcontext
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from retimbre import RetimbreError
from retimbre.home import home as find_home
from retimbre.home import store_device
from retimbre.methods.libraries import no_torch
from retimbre.system import devices
from retimbre_bridge.cli import doctor
from retimbre_bridge.install import login, machine
from retimbre_bridge.install.machine import Advice

STORE = "/Program Files/WindowsApps/PythonSoftwareFoundation.Python.3.12_x64"
INTEL, APPLE = (f"Darwin Kernel Version 23.6.0: root:xnu-10063/RELEASE_{chip}" for chip in ("X86_64", "ARM64_T6000"))


@pytest.fixture
def pretend(monkeypatch):
    def machine_of(system, processor="x86_64", version=""):
        for name, value in (("system", system), ("machine", processor), ("version", version)):
            monkeypatch.setattr(platform, name, lambda value=value: value)

    machine_of("Linux")
    return machine_of


def advice(check):
    line = check()
    assert isinstance(line, Advice), line
    return line


def test_the_wrong_python_is_named(pretend, monkeypatch):
    assert machine.check_python() == sys.executable
    pretend("Darwin", version=APPLE)
    assert "Apple silicon" in advice(machine.check_python)
    pretend("Windows", "ARM64")
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "win-arm64")
    assert "x64 Python" in advice(machine.check_python)
    monkeypatch.setattr(sys, "base_prefix", STORE)
    assert "Microsoft Store" in advice(machine.check_python)


def test_the_stores_python_gives_the_true_home_and_no_login_item(tmp_path, monkeypatch):
    (tmp_path / "LocalCache").mkdir()
    (tmp_path / "AppData").symlink_to("LocalCache")
    monkeypatch.setenv("RETIMBRE_HOME", str(tmp_path / "AppData/retimbre"))
    monkeypatch.setattr(login, "_entry", lambda: (tmp_path / "Retimbre.cmd", b"start"))
    assert find_home() == tmp_path / "AppData/retimbre"
    monkeypatch.setattr(sys, "base_prefix", STORE)
    assert find_home() == tmp_path.resolve() / "LocalCache/retimbre"
    with pytest.raises(RetimbreError, match=r"python\.org"):
        login.set_start_at_login(True)
    assert not (tmp_path / "Retimbre.cmd").exists()


def test_a_library_out_of_bounds_is_named(monkeypatch):
    needs = ["numpy>=2", "absent-extra; extra == 'dev'", "absent-here; sys_platform == 'plan9'"]
    monkeypatch.setattr(metadata, "requires", lambda _: needs)
    assert machine.check_libraries().startswith("all 1 ")
    needs += ["transformers<5.6", "absent-library"]
    with pytest.raises(RetimbreError, match=r"transformers is 5.*, not <5\.6; absent-library is missing"):
        machine.check_libraries()


@pytest.mark.parametrize(
    ("system", "version", "installed", "cure"),
    [
        ("Windows", "", True, "Visual C++ Redistributable"),
        ("Windows", "", False, ". Install Retimbre again"),
        ("Darwin", INTEL, False, "no build for Intel Macs"),
        ("Darwin", APPLE, False, "Python for Apple silicon"),
    ],
)
def test_torch_that_does_not_load_gets_this_machines_cure(pretend, system, version, installed, cure):
    pretend(system, version=version)
    assert cure in str(no_torch("it failed", installed=installed))


def test_an_intel_mac_is_healthy_without_torch(pretend, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(RetimbreError, match="Only the sampler works"):
        machine.check_torch()
    pretend("Darwin", version=INTEL)
    assert "Intel Macs" in advice(machine.check_torch)


@pytest.mark.parametrize(
    ("torch_source", "cause"),
    [("raise OSError('[WinError 126] No module')", "WinError 126"), ("import os; os._exit(132)", "status 132")],
)
def test_doctor_outlives_a_broken_torch(tmp_path, torch_source, cause):
    (tmp_path / "torch.py").write_text(torch_source)
    code = "from retimbre_bridge.cli import doctor, main; del doctor.CHECKS['bridge']; main()"
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    run = subprocess.run(
        [sys.executable, "-c", code, "doctor"], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}
    )
    lines = run.stdout.splitlines()
    assert (run.returncode, run.stderr) == (1, "") and lines[-1].startswith("FAIL  torch") and cause in lines[-1]
    assert any(line.startswith("ok    styles") for line in lines)


@pytest.fixture
def no_gpu(pretend, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)


def test_an_nvidia_owner_is_told_how_to_get_the_card_used(no_gpu, monkeypatch, home):
    assert machine.check_devices() == "models run on cpu"
    monkeypatch.setattr(shutil, "which", lambda name: name == "nvidia-smi")
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "has no CUDA" in (line := advice(machine.check_devices)) and "--torch-backend auto" in line
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "fault_of", {"cuda": "no kernel image"}.get)
    assert "no kernel image" in (line := advice(machine.check_devices)) and "--torch-backend cu126" in line
    store_device(home, "cpu")
    assert not isinstance(machine.check_devices(), Advice)


def test_a_stored_device_that_is_gone_and_a_macs_idle_gpu_are_named(no_gpu, pretend, home):
    pretend("Darwin", "arm64")
    assert "Update macOS" in advice(machine.check_devices)
    store_device(home, "cuda")
    assert "retimbre device auto" in advice(machine.check_devices)


@pytest.mark.parametrize("enabled", [0, 1])
def test_the_limit_on_paths_is_named(monkeypatch, enabled):
    registry = SimpleNamespace(HKEY_LOCAL_MACHINE=0, OpenKey=lambda *_: nullcontext())
    registry.QueryValueEx = lambda _, name: ({"LongPathsEnabled": enabled}[name], 4)
    monkeypatch.setitem(sys.modules, "winreg", registry)
    assert ("reg add" in machine.check_paths()) != enabled


def test_a_python_too_new_for_midi_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rtmidi", None)
    monkeypatch.setattr(machine, "sys", SimpleNamespace(version_info=(3, 12, 9)))
    assert "no wheel" not in advice(doctor.CHECKS["midi"])
    monkeypatch.setattr(machine, "sys", SimpleNamespace(version_info=(3, 13, 0)))
    assert "with Python 3.12" in advice(doctor.CHECKS["midi"])


def test_a_gpu_that_fails_in_a_command_is_one_line(cli, monkeypatch, tmp_path):
    def fail(*_):
        raise RuntimeError("CUDA error: unspecified launch failure\nSearch the docs")

    monkeypatch.setattr("retimbre.engine.Engine.train", fail)
    run = cli("train", "mine")
    assert run.code == 1 and run.err.count("\n") == 1 and "retimbre device cpu" in run.err


@pytest.fixture
def mac(pretend, tmp_path, monkeypatch):
    pretend("Darwin", "arm64")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    return tmp_path / "Library/LaunchAgents/retimbre.engine.plist"


def test_the_macs_login_item_has_a_log_and_names_the_privacy_setting(mac, tmp_path, monkeypatch):
    said = login.set_start_at_login(True)
    agent, log = plistlib.loads(mac.read_bytes()), str(tmp_path / "Library/Logs/Retimbre.log")
    assert agent["StandardOutPath"] == agent["StandardErrorPath"] == log and log in advice(login.check_login)
    for line in (said, login.check_login()):
        assert "Full Disk Access" in line and psutil.Process().exe() in line and "external drives" in line
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "Downloads/retimbre/.venv"))
    assert f"read {sys.prefix}, and so start" in login.check_login()


def test_a_login_item_without_a_log_still_counts_and_a_damaged_one_does_not(mac):
    mac.parent.mkdir(parents=True)
    mac.write_bytes(plistlib.dumps({"Label": "retimbre.engine", "ProgramArguments": login.start_command()}))
    assert login.starts_at_login() and "--login` adds one" in advice(login.check_login)
    for damaged in (b"", mac.read_bytes()[:-40], plistlib.dumps([])):
        mac.write_bytes(damaged)
        assert not login.starts_at_login()
