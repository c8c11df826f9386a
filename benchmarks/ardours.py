"""Ardour with no screen, on a session that has the plug-in on each track. The environment has the user's folder."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

import mido
import numpy as np
import soundfile

RATE = 48_000
LIBRARIES = Path("/usr/lib/ardour7")
_SCRIPT = Path(__file__).with_name("ardour.lua")
_QUIET = {"JACK_NO_START_SERVER": "1", "JACK_NO_AUDIO_RESERVATION": "1"}
_PRESET, _FLOAT_WAV = "0b1e5a52-7c11-4f0d-9d55-3a6f1c2e8b01", "20b4ab09-6452-4cb3-bd66-b921cdbd2942"
_PATIENCE_S = 90
_TRIES = 8  # Ardour 7.3's script host corrupts its own heap in one export of four, with no plug-in in it too.
Change = tuple[str, str, float] | tuple[str, str, float, int]
"""A track, a parameter's title and its value as Ardour has it, and the frame of a point of automation."""


def is_installed() -> bool:
    return bool(shutil.which("ardour7-lua"))


class Ardour:
    """The tracks are `voice1` and up, which play `audio`, and `keys1` and up, which play `notes`."""

    def __init__(
        self,
        folder: Path,
        bundle: Path,
        audio: np.ndarray,
        notes: mido.MidiFile | None = None,
        *,
        effects: int = 1,
        instruments: int = 0,
        changes: Iterable[Change] = (),
    ) -> None:
        self.folder, self.said = folder, dict[str, str]()
        facts = {"FOLDER": folder, "FRAMES": len(audio), "EFFECTS": effects, "INSTRUMENTS": instruments}
        facts["PRESET"] = _PRESET
        self._environment = {f"ARDOUR_{name}": str(value) for name, value in facts.items()} | _QUIET
        (presets := Path.home() / ".config/ardour7/export").mkdir(parents=True, exist_ok=True)
        preset = f'<ExportPreset id="{_PRESET}" name="Float"><ExportFormat id="{_FLOAT_WAV}"/></ExportPreset>'
        (presets / "float.preset").write_text(preset)
        for file in bundle.rglob("*.so"):  # Ardour trusts a scan only if it is from a later second than the binary
            os.utime(file, (1e9, 1e9))
        scanning = os.environ | {"LD_LIBRARY_PATH": str(LIBRARIES)}
        subprocess.run([LIBRARIES / "ardour-vst3-scanner", "-q", bundle], env=scanning, check=True, capture_output=True)
        self._insist("make", 256, changes)
        for file in folder.glob("session/interchange/*/audiofiles/*.wav"):
            soundfile.write(file, audio[:, int("%R" in file.name)], RATE, "FLOAT")
        session = folder / "session/song.ardour"
        for name in re.findall(r'<Source name="(keys[^"]*)"', session.read_text()) if notes else ():
            assert notes
            notes.save(folder / "session/interchange/session/midifiles" / name)
        session.write_text(session.read_text().replace("CanRename,Empty", "CanRename"))

    def run(
        self, task: str, block: int = 256, changes: Iterable[Change] = (), at: Callable[[str], object] = str
    ) -> None:
        """`at` is called with each word at which Ardour waits."""
        lines = ("\t".join(map(str, (*change, "")[:4])) + "\n" for change in changes)
        (self.folder / "parameters").write_text("".join(lines))
        environment = os.environ | self._environment | {"ARDOUR_TASK": task, "ARDOUR_BLOCK": str(block)}
        command, pipe, printed = ["ardour7-lua", str(_SCRIPT)], subprocess.PIPE, ""
        self.said.clear()
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment, text=True
        ) as ardour:
            watchdog = threading.Timer(_PATIENCE_S, ardour.kill)
            if task != "live":
                watchdog.start()
            try:
                for line in ardour.stdout or ():
                    printed += line
                    if "SAID " in line:
                        word, _, self.said[word] = line.partition("SAID ")[2].strip().partition(" ")
                        if word == "ENDED":
                            break
                        if not self.said[word]:
                            at(word)
                            print(file=ardour.stdin, flush=True)
            finally:
                watchdog.cancel()
                ardour.kill()
        if "ENDED" not in self.said:
            raise ChildProcessError(printed)

    def _insist(self, task: str, block: int, changes: Iterable[Change], at: Callable[[str], object] = str) -> None:
        """Each try begins with the folder as it was, since a crash may leave half a session."""
        with tempfile.TemporaryDirectory() as before:
            shutil.copytree(self.folder, before, dirs_exist_ok=True)
            for tries_left in reversed(range(_TRIES)):
                try:
                    self.run(task, block, changes, at)
                    break
                except ChildProcessError:
                    if not tries_left:
                        raise
                shutil.rmtree(self.folder)
                shutil.copytree(before, self.folder)

    def bounce(self, block: int = 256, changes: Iterable[Change] = (), at: Callable[[str], object] = str) -> np.ndarray:
        """Open the session anew, export its master, and save it."""
        self._insist("bounce", block, changes, at)
        (file,) = self.folder.glob("*.wav")
        audio: np.ndarray = soundfile.read(file, dtype="float32")[0]
        file.unlink()
        return audio
