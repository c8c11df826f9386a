"""The plug-in in Ardour: how soon a sung note sounds, whether eight instances keep up, and how fast a bounce is.

Usage: python benchmarks/plugin.py [line] [load] [bounce] [--minutes 5]

It installs the plug-in for a user of its own, and needs Ardour 7 and JACK. `load` and `bounce` need an idle machine.
All are at 48 kHz, and live ones at 128 frames. It exits non-zero if a target is missed.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

import mido
import numpy as np
from ardours import Ardour, Change
from dummy_jack import RATE, jack_server
from users import new_user, plugin_engine

from live import BLOCK, TARGETS_MS, Studio, delays, song
from retimbre.home import home
from retimbre_bridge import install

LINE_MS, BOUNCE_SPEED = 30, 20
INSTANCES, STYLES = 4, (0, 1, 5, 11)  # of each kind, with the slot of each
_LOADING_S, _TRIES, _MASTER = 12, 4, "Master/audio_out 1"


def session(seconds: float, effects: int = 1, instruments: int = 0) -> Ardour:
    """The effects have a sung line. The instruments have a chord of three notes twice a second."""
    audio = np.resize(song(), round(seconds * RATE))[:, None].repeat(2, 1)
    track = mido.MidiTrack()
    for root in np.random.default_rng(0).integers(48, 66, int(2 * seconds)).tolist():
        track += [mido.Message("note_on", note=root + step, velocity=90) for step in (0, 4, 7)]
        track += [mido.Message("note_off", note=root + step, time=480 * (not step)) for step in (0, 4, 7)]
    counts = {"voice": effects, "keys": instruments}
    styles = [(f"{kind}{at + 1}", "Style", STYLES[at]) for kind, count in counts.items() for at in range(count)]
    bundle, folder = install.status("plugin").folder, Path(tempfile.mkdtemp(dir=Path.home()))
    assert bundle
    notes = mido.MidiFile(tracks=[track])
    return Ardour(folder, bundle, audio, notes, effects=effects, instruments=instruments, changes=styles)


def play_live(ardour: Ardour, at: Callable[[str], None], changes: Iterable[Change] = ()) -> None:
    """Ardour's script host now and then opens a session with no ports on JACK, and is then started again."""

    def checked(word: str) -> None:
        if _MASTER not in subprocess.check_output("jack_lsp", text=True):
            raise ConnectionError("Ardour has no ports")
        at(word)

    for _ in range(_TRIES):
        with suppress(ConnectionError):
            return ardour.run("live", changes=changes, at=checked)
    sys.exit("Ardour did not appear on JACK.")


def line() -> bool:
    ardour, met = session(1), list[bool]()

    def sing(word: str) -> None:
        if word == "READY":
            with closing(Studio()) as studio:
                buffers_ms = studio.connect(_MASTER, "voice1/audio_in")
                while not studio.play(song()[: 3 * RATE]).any():
                    pass
                print(f"From input to output, with {buffers_ms:.1f} ms for the server's buffers:")
                met.append(delays(studio.play, buffers_ms, dict.fromkeys(TARGETS_MS, LINE_MS - buffers_ms)))

    with jack_server(BLOCK, waits=True):
        play_live(ardour, sing, [("voice1", "Keep register", 1)])
    return met == [True]


def missed() -> int:
    time.sleep(3)  # in which the engine logs them
    return sum(map(int, re.findall(r"has missed (\d+)", (home() / "engine.log").read_text())))


def load(minutes: float) -> bool:
    ardour, met = session(60 * minutes + 10, INSTANCES, INSTANCES), list[bool]()

    def listen(word: str) -> None:
        if word == "READY":
            time.sleep(_LOADING_S)
            return
        with closing(Studio()) as studio:
            studio.connect(_MASTER)
            engine = plugin_engine()
            before, studio.xruns, spent = missed(), 0, sum(engine.cpu_times()[:2])
            levels = [studio.play(np.zeros(RATE, np.float32)).std() for _ in range(round(60 * minutes))]
            share, xruns = (sum(engine.cpu_times()[:2]) - spent) / 60 / minutes, studio.xruns
            misses, blocks = missed() - before, 2 * INSTANCES * len(levels) * RATE // BLOCK
        print(f"{2 * INSTANCES} instances missed {misses} of {blocks} blocks, and JACK counted {xruns} xruns.")
        print(f"The engine took {share:.0%} of a core and {engine.memory_info().rss / 1e6:.0f} MB.")
        met.append(not misses and bool(min(levels) > 0.01))

    with jack_server(BLOCK):
        play_live(ardour, listen)
    return met == [True]


def bounce() -> bool:
    seconds, speeds = 120, []
    ardour = session(seconds)
    for block in (512, 1024):  # at 128 frames, Ardour runs at 11 times real time with no plug-in
        for slot, look_ahead in enumerate(("short", "full")):
            assert ardour.bounce(block, [("voice1", "Full look-ahead", slot)]).std() > 0.01
            speeds.append(seconds / float(ardour.said["SECONDS"]))
            print(
                f"At {block} frames and the {look_ahead} look-ahead, a bounce runs at {speeds[-1]:.0f} times real time."
            )
    return min(speeds) >= BOUNCE_SPEED


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=["line", "load", "bounce"])
    parser.add_argument("--minutes", type=float, default=5)
    given = parser.parse_args()
    with new_user():
        install.install("plugin")
        parts = {"line": line, "load": lambda: load(given.minutes), "bounce": bounce}
        sys.exit(not all([parts[name]() for name in given.parts]))  # noqa: C419
