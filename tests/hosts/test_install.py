"""The installers, on a pretended macOS, Windows and Linux."""

import json
import platform
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from hosts.fakes.reaper import Reaper
from hosts.stage import DEVICE, needs_lua
from retimbre.errors import RetimbreError
from retimbre.system.files import write_whole
from retimbre_bridge import install
from retimbre_bridge.cli.install import install as command
from retimbre_bridge.install.login import start_command
from retimbre_bridge.install.reaper import lua

DEVICES = "Presets/Audio Effects/Max Audio Effect/Retimbre"
FOLDERS = {
    ("Darwin", "live"): "Music/Ableton/User Library",
    ("Windows", "live"): "Documents/Ableton/User Library",
    ("Darwin", "reaper"): "Library/Application Support/REAPER",
    ("Windows", "reaper"): "config/REAPER",
    ("Linux", "reaper"): "config/REAPER",
}


@pytest.fixture
def system():
    return "Darwin"


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch, system):
    """A user's folder in which both hosts have been started once."""
    folder = tmp_path / "user"
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(Path, "home", lambda: folder)
    monkeypatch.setattr(platformdirs, "user_config_path", lambda roaming: folder / "config")
    monkeypatch.setattr(platformdirs, "user_documents_path", lambda: folder / "Documents")
    for path in FOLDERS.values():
        (folder / path).mkdir(parents=True, exist_ok=True)
    return folder


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(*words):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False).output


@pytest.mark.parametrize(("system", "host"), FOLDERS)
def test_it_installs_where_the_host_looks_and_undo_leaves_nothing(user, system, host):
    assert install.checks[host]().startswith("not installed")
    assert run(host).startswith(f"Installed in {user / FOLDERS[system, host]}")
    first = files_in(user)
    wanted = {"live": f"{DEVICES}/Retimbre.amxd", "reaper": "Scripts/Retimbre/Retimbre - Window.lua"}[host]
    assert f"{FOLDERS[system, host]}/{wanted}" in first and install.checks[host]().startswith("installed in")
    run(host)
    assert files_in(user) == first
    run(host, "--undo")
    assert not files_in(user) and not list(user.rglob("Retimbre")) and install.status(host).state == "absent"
    assert "is not installed" in run(host, "--undo")


def test_the_device_is_one_file():
    install.install("live")
    assert files_in(install.status("live").folder) == {"Retimbre.amxd": DEVICE.read_bytes()}


def test_files_that_the_record_does_not_prove_ours_are_kept(user, home):
    library = user / FOLDERS["Darwin", "live"]
    old = dict.fromkeys(["Retimbre.amxd", "retimbre_device.js"], b"edited")
    for path, data in old.items():
        write_whole(library / DEVICES / path, data)
    write_whole(home / "hosts/live.json", json.dumps({"format": 1, "folder": str(library), "files": [*old]}).encode())
    assert install.status("live").state == "stale"
    kept = dict.fromkeys(["Retimbre.amxd.1.bak", "retimbre_device.js"], b"edited")
    for _ in range(2):
        run("live")
        assert files_in(library / DEVICES) == kept | {"Retimbre.amxd": DEVICE.read_bytes()}
    run("live", "--undo")
    assert files_in(library / DEVICES) == kept


def test_a_device_stays_where_sets_refer_to_it_until_it_is_undone(user, tmp_path):
    run("live")
    (other := tmp_path / "other library").mkdir()
    run("live", "--folder", other)
    assert list(files_in(user).values()) == list(files_in(other).values()) == [DEVICE.read_bytes()]
    run("live", "--undo")
    assert not files_in(user) and not files_in(other)


def test_a_user_library_that_has_gone_is_looked_for_again(user, tmp_path):
    (other := tmp_path / "other library").mkdir()
    run("live", "--folder", other)
    shutil.rmtree(other)
    assert run("live").startswith(f"Installed in {user}")


@pytest.mark.parametrize(("host", "file"), [("live", "Retimbre.amxd"), ("reaper", "retimbre/window.lua")])
def test_a_file_that_the_user_changed_is_never_lost(user, host, file):
    run(host)
    path = install.status(host).folder / file
    for text in (b"first", b"second"):
        path.write_bytes(text)
        assert f"{path.name} had been changed, and is kept as" in run(host) and install.status(host).state == "current"
    path.write_bytes(b"third")
    assert "had been changed, so it stays" in run(host, "--undo")
    assert sorted(files_in(user).values()) == [b"first", b"second", b"third"]


@pytest.mark.parametrize("system", ["Windows"])
def test_scripts_that_the_stores_python_hides_from_reaper_are_reported_with_the_cure(user, tmp_path, monkeypatch):
    run("reaper")
    resolve, place = Path.resolve, install.status("reaper").folder

    def redirected(path):
        is_hidden = path.is_relative_to(place) and path.exists()
        return tmp_path / "LocalCache/Roaming" / path.name if is_hidden else resolve(path)

    monkeypatch.setattr(Path, "resolve", redirected)
    for attempt in (install.checks["reaper"], lambda: run("reaper")):
        with pytest.raises(RetimbreError, match=r"Microsoft Store's.* python\.org"):
            attempt()
    assert not files_in(user) and install.status("reaper").state == "absent"


@pytest.mark.parametrize(
    ("system", "config"),
    [("Darwin", "Library/Preferences/Ableton/Live {}"), ("Windows", "config/Ableton/Live {}/Preferences")],
)
def test_a_moved_user_library_is_found_in_the_newest_lives_preferences(user, config):
    xml = '<Ableton><UserLibrary><LibraryProject><ProjectName Value="User Library"/><ProjectPath Value="{}"/>'
    for version, drive in {"9.7.7": "old", "12.0.5": "older", "12.0.15": "Drüms", "12.1": None}.items():
        (user / config.format(version)).mkdir(parents=True)
        text = xml.format(user / drive) + "</LibraryProject></UserLibrary></Ableton>" if drive else "damaged"
        (user / config.format(version) / "Library.cfg").write_text(text, "utf-8")
    (user / "Drüms/User Library").mkdir(parents=True)
    install.install("live")
    assert install.status("live").folder == user / "Drüms/User Library" / DEVICES


@pytest.mark.parametrize("system", ["Linux"])
@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["live"], "Live does not run on this system"),
        (["reaper", "--folder", "/nowhere"], "/nowhere is not a folder"),
        (["logic"], "There is no host 'logic'"),
        ([], "No host was named"),
    ],
)
def test_a_host_that_is_not_there_is_a_clear_error(user, words, line):
    with pytest.raises(RetimbreError, match=line):
        run(*words)
    assert not files_in(user)


def test_installing_elsewhere_moves_it_and_spares_the_users_files(user, tmp_path):
    run("reaper")
    mine = install.status("reaper").folder / "mine.lua"
    mine.write_text("-- mine")
    (portable := tmp_path / "portable").mkdir()
    run("reaper", "--folder", portable)
    run("reaper")
    assert list(files_in(user).values()) == [b"-- mine"]
    assert install.status("reaper").folder == portable / "Scripts/Retimbre"


@pytest.mark.parametrize(("damage", "line"), [(Path.unlink, "is missing"), (lambda p: p.write_text(""), "out of date")])
def test_doctor_notices_a_missing_or_old_file_and_installing_mends_it(damage, line):
    install.install("live")
    damage(install.status("live").folder / "Retimbre.amxd")
    with pytest.raises(RetimbreError, match=f"{line}. Run `retimbre install live` again"):
        install.checks["live"]()
    install.install("live")
    assert install.status("live").state == "current"


def test_a_damaged_record_names_its_cure(home):
    install.install("live")
    (home / "hosts/live.json").write_text('{"format": 2}')
    with pytest.raises(RetimbreError, match="from a later release"):
        install.uninstall("live")


@needs_lua
@pytest.mark.parametrize("own", [b"", b"return", b"\xef\xbb\xbf-- caf\xe9\r\nreturn\r\n", b"#!lua\nreturn\n"])
def test_reaper_lists_the_actions_and_the_users_startup_script_comes_back_unchanged(user, own):
    startup = user / FOLDERS["Darwin", "reaper"] / "Scripts/__startup.lua"
    startup.parent.mkdir()
    startup.write_bytes(own)
    install.install("reaper")
    reaper = Reaper(startup.parents[1], None, None)
    reaper.start()
    reaper.start()
    assert reaper.actions == sorted(startup.parent.glob("Retimbre/*.lua")) and len(reaper.actions) == 5
    install.uninstall("reaper")
    assert files_in(startup.parent) == ({"__startup.lua": own} if own else {})


@pytest.mark.parametrize("own", [b"", b"return"])
def test_a_linked_startup_script_keeps_its_link_and_its_permissions(user, tmp_path, own):
    (script := tmp_path / "dotfiles.lua").write_bytes(own)
    script.chmod(0o600)
    startup = user / FOLDERS["Darwin", "reaper"] / "Scripts/__startup.lua"
    startup.parent.mkdir()
    startup.symlink_to(script)
    install.install("reaper")
    assert b"Retimbre" in script.read_bytes()
    install.uninstall("reaper")
    assert startup.is_symlink() and startup.read_bytes() == own and script.stat().st_mode & 0o777 == 0o600


@needs_lua
@given(st.text())
def test_any_text_survives_as_a_lua_string(text):
    written = subprocess.run(["lua5.4", "-"], input=f"io.write({lua(text)})".encode(), capture_output=True)
    assert written.stdout == text.encode()


def desktop_words(data):
    line = re.search("^Exec=(.*)$", data.decode(), re.MULTILINE)[1].replace("\\\\", "\\").replace("%%", "%")
    return [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r'"((?:\\.|[^"\\])*)"', line)]


@pytest.mark.parametrize(
    ("system", "entry", "words_in"),
    [
        ("Darwin", "Library/LaunchAgents", lambda data: plistlib.loads(data)["ProgramArguments"]),
        ("Linux", "config/autostart", desktop_words),
        (
            "Windows",
            "config/Microsoft/Windows/Start Menu/Programs/Startup",
            lambda data: shlex.split(re.sub("%(%?)", r"\1", data.decode().splitlines()[1]))[2:],
        ),
    ],
)
def test_start_at_login_runs_this_installation_for_this_home(user, tmp_path, monkeypatch, entry, words_in):
    monkeypatch.setenv("RETIMBRE_HOME", str(home := tmp_path / "Zoë's 100% <$HOME> & more"))
    run("--login")
    [data] = files_in(user / entry).values()
    assert words_in(data) == start_command() and start_command()[-2:] == ["--home", str(home)]
    assert install.checks["login"]().startswith("the engine starts at login")
    monkeypatch.setattr(sys, "executable", "/moved/python")
    assert "starts another installation" in install.checks["login"]() and not install.starts_at_login()
    run("--no-login")
    assert not files_in(user) and not install.starts_at_login()


@pytest.mark.parametrize("words", [["--login"], ["--no-login"], ["live", "--undo"]])
def test_a_login_item_that_the_user_changed_is_kept(user, words):
    run("live", "--login")
    [path] = (user / "Library/LaunchAgents").iterdir()
    path.write_bytes(edited := plistlib.dumps(plistlib.loads(path.read_bytes()) | {"Nice": 5}))
    kept = re.search(r"login item is kept as (.*\.bak)", run(*words))[1]
    assert Path(kept).read_bytes() == edited and edited not in files_in(user).values()


def test_live_offers_login_and_undoing_the_last_host_ends_it():
    assert "retimbre install --login" in run("live") and not install.starts_at_login()
    run("reaper", "--login")
    run("reaper", "--undo")
    assert install.starts_at_login()
    run("live", "--undo")
    assert not install.starts_at_login()


def test_it_loads_neither_torch_nor_qt():
    code = "import sys, retimbre_bridge.install; print({'torch', 'PyQt6'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_with_no_console_it_installs_and_asks_nothing(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)  # as under pythonw
    command("live")
    assert "retimbre install --login" in capsys.readouterr().out and install.status("live").state == "current"
