"""The installed `retimbre.exe`, as a Windows user runs it. `.ci/windows` runs this under Wine, in a fresh account."""

import json
import locale
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

import retimbre

PROFILE, ROAMING = Path.home(), Path(os.environ["APPDATA"])
HOME = Path(os.environ["LOCALAPPDATA"], "retimbre")
RATE, NOTES_HZ, PATIENCE_S = 44100, (294, 441), 300


def run(*words, status=0, cwd=None):
    """What the command printed into a file. Wine's own helpers would hold a pipe open after the command has ended."""
    command = [Path(sys.executable).with_name("retimbre.exe"), *map(str, words)]
    with tempfile.TemporaryFile() as file:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, cwd=cwd, timeout=PATIENCE_S)
        file.seek(0)
        printed = file.read().decode()
    if done.returncode != status or "Traceback" in printed:
        pytest.fail(f"It exited with {done.returncode}:\n{printed}")
    return printed


def results(printed):
    return [json.loads(line) for line in printed.splitlines() if line.startswith("{")]


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {PATIENCE_S} s"
        time.sleep(0.1)
    return value


def melody(path):
    """Two sawtooth notes, of half a second each."""
    path.parent.mkdir(parents=True, exist_ok=True)
    seconds = np.arange(RATE // 2) / RATE
    notes = [sum(np.sin(2 * np.pi * k * hz * seconds) / k for k in range(1, 20)) for hz in NOTES_HZ]
    with path.open("wb") as file:
        soundfile.write(file, 0.1 * np.concatenate(notes), RATE, format="WAV")
    return path


def read(path):
    with Path(path).open("rb") as file:
        return soundfile.read(file)


def assert_restyled(result, source):
    """As long and about as loud as the source, and another sound."""
    (wet, wet_rate), (dry, dry_rate) = read(result), read(source)
    assert (wet.shape, wet_rate) == (dry.shape, dry_rate) and np.isfinite(wet).all()
    assert abs(20 * np.log10(wet.std() / dry.std())) < 6
    assert (wet - dry).std() > 0.3 * dry.std()


def assert_plays_the_melody(result, source):
    """Each half repeats at its own note's period, and more than at the other's."""
    assert_restyled(result, source)
    for own, half in zip(NOTES_HZ, np.split(read(result)[0], 2), strict=True):
        held = half[RATE // 10 : -RATE // 10]
        likeness = {hz: np.corrcoef(held[RATE // hz :], held[: -(RATE // hz)])[0, 1] for hz in NOTES_HZ}
        assert likeness[own] == max(likeness.values()) > 0.7, likeness


@pytest.fixture
def folder(request):
    made = PROFILE / "Music" / re.sub(r"\W", "", request.node.name)[:20]
    made.mkdir(parents=True)
    return made


@pytest.fixture
def clip(folder):
    return melody(folder / "旋律 é.wav")


def test_this_is_the_wheel_in_a_windows_python():
    assert sys.platform == "win32" and locale.getencoding() == "cp1252" and not str(PROFILE).isascii()
    assert Path(retimbre.__file__).is_relative_to(sys.prefix)


def test_the_demo(folder):
    run("demo", folder)
    source, *styled = sorted(folder.glob("*.wav"), key=lambda path: len(path.name))
    assert len(styled) == 3 and source.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    for result in styled:
        assert_restyled(result, source)


def test_a_diffusion_render_on_the_stored_device(clip, folder):
    run("device", "cpu")
    assert run("device").strip() == "cpu"
    [result] = results(run("stylize", clip, "-s", "erhu", "--method", "diffusion", "-o", folder / "out.wav", "--json"))
    assert (result["method"], result["backbone"], result["device"]) == ("diffusion", "compact", "cpu")
    assert_plays_the_melody(folder / "out.wav", clip)


def test_names_stay_as_typed_and_wildcards_match(folder):
    for name in ("kick [1] %OS%.wav", "kick 1 Windows_NT.wav", "[Pack]/a.wav", "[Pack]/b.wav"):
        melody(folder / name)
    printed = run("stylize", "kick [1] %OS%.wav", r"[Pack]\*.wav", "-s", "erhu", "-o", "二胡", cwd=folder)
    made = list((folder / "二胡").iterdir())
    assert len(made) == 3 and all(str(path) in printed and "Windows" not in path.name for path in made)
    assert "*.flac" in run("stylize", "*.flac", "-s", "erhu", "-o", "二胡", cwd=folder, status=1)


def test_a_folder_keeps_its_tree(folder):
    names = [Path("ドラム", f"{number}.wav") for number in range(6)]
    clips = [melody(folder / "in" / name) for name in names]
    run("stylize", folder / "in", "-s", "erhu", "-o", folder / "out")
    for result, clip in zip(sorted((folder / "out/ドラム").iterdir()), clips, strict=True):
        assert_plays_the_melody(result, clip)


def test_paths_past_260_characters(folder):
    """Of files. Wine 8 cannot resolve so long a path, as the search of a folder does."""
    deep = folder.joinpath(*["sample pack " + "x" * 50] * 5)
    unlimited = Path(rf"\\?\{deep}")
    clip = melody(unlimited / "in.wav")
    run("stylize", deep / "in.wav", "-s", "erhu", "-o", deep / "new/out.wav")
    assert_plays_the_melody(unlimited / "new/out.wav", clip)


def test_force_over_a_file_that_a_daw_holds_loses_nothing(clip, folder):
    held = melody(folder / "out.wav")
    before = held.read_bytes()
    with held.open("rb"):
        [result] = results(run("stylize", clip, "-s", "erhu", "-o", held, "--force", "--json"))
    assert held.read_bytes() == before
    assert_plays_the_melody(result["path"], clip)


@pytest.mark.parametrize(
    ("host", "root", "file"),
    [
        ("live", PROFILE / "Documents/Ableton/User Library", "Presets/*/Max Audio Effect/Retimbre/Retimbre.amxd"),
        ("reaper", ROAMING / "REAPER", "Scripts/Retimbre/retimbre/installed.lua"),
    ],
    ids=["live", "reaper"],
)
def test_the_installer_finds_the_host_and_undoes_itself(host, root, file):
    root.mkdir(parents=True)
    assert str(root) in run("install", host)
    [installed] = root.glob(file)
    if host == "live":
        assert (
            installed.read_bytes() == (Path(retimbre.__file__).parents[1] / "retimbre_live/Retimbre.amxd").read_bytes()
        )
    else:
        assert b"pythonw.exe" in installed.read_bytes() and b"Retimbre" in (root / "Scripts/__startup.lua").read_bytes()
    run("install", host, "--undo")
    assert not [path for path in root.rglob("*") if path.is_file()]


def heartbeat():
    """The engine's state and port."""
    try:
        _, _, _, state, port, *_ = (HOME / "bridge/heartbeat").read_text("utf-8").split("\t")
    except (OSError, ValueError):
        return None, None
    return state, int(port)


@pytest.fixture(scope="module")
def port():
    """Of an engine started with no console, by the command that the login item holds."""
    run("install", "--login")
    item = ROAMING / "Microsoft/Windows/Start Menu/Programs/Startup/Retimbre.cmd"
    subprocess.run(item.read_text("utf-8").splitlines()[-1].removeprefix('@start "" '), timeout=PATIENCE_S, check=True)
    until(lambda: heartbeat()[0] == "idle")
    yield until(lambda: heartbeat()[1])
    assert "Stopped" in run("stop")
    log = (HOME / "engine.log").read_text("utf-8")
    assert "Listening" in log and "Traceback" not in log, log


@pytest.fixture
def osc(port):
    """Sends a request over UDP, and returns the arguments of the reply that ends it."""

    def ask(verb, *arguments, ending):
        builder = OscMessageBuilder(f"/retimbre/{verb}")
        for argument in arguments:
            builder.add_arg(str(argument))
        line.sendto(builder.build().dgram, ("127.0.0.1", port))
        while (reply := OscMessage(line.recv(4096))).address not in (f"/retimbre/{ending}", "/retimbre/error"):
            pass
        assert reply.address == f"/retimbre/{ending}" and reply.params[0] == arguments[0], reply.params
        return reply.params[1:]

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
        line.settimeout(60)
        yield ask


def test_every_datagram_is_answered(osc):
    assert [osc("ping", f"ping-{number}", ending="pong")[0] for number in range(20)] == [retimbre.__version__] * 20


def test_a_job_over_osc(osc, clip):
    key = Path(osc("key", "which", ending="key")[0]).read_text().strip()
    path, _ = osc("stylize", "plain", clip, "erhu", "key", key, ending="done")
    assert Path(path).parent == HOME / "results"
    assert_plays_the_melody(path, clip)


def test_a_job_over_osc_with_the_key_as_live_sends_it(osc, clip, folder):
    key = Path(osc("key", "which", ending="key")[0]).read_text().strip()
    path, _ = osc("stylize", "live", clip.as_posix(), "erhu", "output", folder / "Live", "key", key, ending="done")
    assert Path(path).parent == folder / "Live"
    assert_plays_the_melody(path, clip)


def test_a_job_through_the_job_folder_as_reaper_sends_it(port, clip, folder):
    draft = HOME / "bridge/requests/reaper.tmp"
    fields = ("/retimbre/stylize", "reaper", clip, "erhu", "output", folder / "take.wav")
    draft.write_bytes("\t".join(map(str, fields)).encode() + b"\n")
    draft.rename(draft.with_suffix(".msg"))

    def ending():
        try:
            reply = (HOME / "bridge/replies/reaper.msg").read_text("utf-8").split("\t")
        except OSError:
            return None
        return reply if reply[0] in ("/retimbre/done", "/retimbre/error") else None

    assert until(ending)[:3] == ["/retimbre/done", "reaper", (folder / "take.wav").as_posix()]
    assert_plays_the_melody(folder / "take.wav", clip)


def test_doctor_finds_all_well_beside_that_engine(port):
    printed = run("doctor")
    print(printed.encode("ascii", "backslashreplace").decode())
    assert f"on port {port}" in printed and "starts at login" in printed and "ok    compact" in printed


def test_the_plugin_starts_its_engine_and_plays_the_stream():
    import pedalboard

    installed = re.search("Installed in (.*)", run("install", "plugin"))[1].strip()
    binary = Path(installed, "Contents/x86_64-win/Retimbre.vst3")
    audio = read(melody(PROFILE / "Music/plug-in.wav"))[0].astype(np.float32)
    effect = pedalboard.load_plugin(str(binary), plugin_name="Retimbre")
    effect.style = "chiptune"
    played, stream = effect(audio, RATE, buffer_size=512), retimbre.Stream("chiptune", RATE)
    wanted = stream.process(np.pad(audio, (0, stream.latency)))[stream.latency :]
    assert np.abs(wanted).max() > 0.05 and np.abs(played - wanted).max() < 1e-5
    assert len(effect.raw_state) > 100_000 and "installed in" in run("install", "plugin").lower()
