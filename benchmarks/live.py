"""Playing live: how soon the right pitch sounds, and what that costs.

Usage: python benchmarks/live.py stream [--style STYLE] [--minutes 10]
       python benchmarks/live.py jack [--style STYLE] [--minutes 10]

`stream` measures `Stream` alone, in frames and in processor time, so a busy machine does for it. `jack` runs
`retimbre play` on a JACK server of its own. Its delays hold on a busy machine too, but its dropouts need an idle one.
Both are at 128 frames and 48 kHz, and exit non-zero if a target is missed.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from dummy_jack import RATE, jack_server, playing
from numpy.lib.stride_tricks import sliding_window_view

import retimbre
from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import hertz_of, key_of

BLOCK = 128
TARGETS_MS = {100: 30, 200: 20, 400: 20, 800: 20}
"""By a note's hertz."""
CORE_SHARE, GROWTH_MB = 0.1, 2
_NOTE, _REST = RATE * 3 // 10, RATE * 3 // 10
_BEFORE = {"from a rest": (None,) * 4, "slurred": (-5, -2, 2, 5)}  # semitones to the note before, in each trial
_STEP = RATE // 4000


def sung(hertz: float, before: int | None, trial: int) -> Samples:
    """A rest, a note or a second rest, and the note, with 12 harmonics and an attack of 2 ms, off any grid."""
    keys = np.repeat([key_of(hertz) + (before or 0), key_of(hertz)], [_NOTE + 37 * trial, _NOTE])
    phase, first = np.cumsum(2 * np.pi * hertz_of(keys) / RATE), 0 if before else len(keys) - _NOTE
    envelope = np.interp(
        np.arange(len(keys)), [first, first + RATE / 500, len(keys) - RATE / 100, len(keys)], [0, 1, 1, 0]
    )
    wave = 0.2 * envelope * np.sum([np.sin(n * phase) / n for n in range(1, 13)], 0)
    return np.pad(wave, (_REST, 0)).astype(np.float32)


def right_pitch_ms(played: Samples, hertz: float) -> float:
    """From the first frame to the first of 20 ms in which each cycle is as loud as -20 dB, and is in tune.

    In tune means that, of all periods within a fifth, one within 50 cents best predicts the next cycle.
    """
    period = RATE / hertz
    lags, size = np.arange(round(period / 1.5), round(period * 1.5)), round(period)
    cycles = sliding_window_view(played.astype(np.float64), size)
    sizes = np.sqrt(np.einsum("ij,ij->i", cycles, cycles)) + 1e-12
    starts = np.arange(0, _NOTE // 2, _STEP)
    likeness = np.array([cycles[at + lags] @ cycles[at] / sizes[at + lags] / sizes[at] for at in starts])
    is_in_tune = np.abs(12 * np.log2(lags[likeness.argmax(1)] / period)) < 0.5
    is_right = is_in_tune & (sizes[starts] > 0.1 * sizes[starts].max())
    held = np.asarray(sliding_window_view(is_right, RATE // 50 // _STEP).all(1))
    held &= likeness.max(1)[: len(held)] > 0.9  # or a cycle that has barely begun would count
    return float(1000 * starts[held.argmax()] / RATE) if held.any() else np.inf


def delays(
    play: Callable[[Samples], Samples], extra_ms: float = 0, targets_ms: Mapping[int, float] = TARGETS_MS
) -> bool:
    """Print the median and the longest of each kind of start, and return whether the medians meet their targets."""
    met = []
    for hertz, target in targets_ms.items():
        cells = []
        for kind, befores in _BEFORE.items():
            clips = [sung(hertz, before, trial) for trial, before in enumerate(befores)]
            played = np.split(play(np.concatenate(clips)), np.cumsum([len(clip) for clip in clips[:-1]]))
            times = [extra_ms + right_pitch_ms(one[-_NOTE:], hertz) for one in played]
            cells.append(f"{kind} {np.median(times):.1f} ms (at most {max(times):.1f})")
            met.append(np.median(times) <= target + extra_ms)
        print(f"{hertz:4} Hz, target {target + extra_ms:.1f}: {', '.join(cells)}", flush=True)
    return all(met)


def other_listeners() -> bool:
    """From the start of a hit or a chord to the output's first sample within 20 dB of its peak."""
    random, time_s, met = np.random.default_rng(0), np.arange(_NOTE) / RATE, []
    kick = np.sin(2 * np.pi * np.cumsum(55 + 90 * np.exp(-time_s / 0.015)) / RATE) * np.exp(-time_s / 0.05)
    snare = (np.sin(2 * np.pi * 190 * time_s) + random.normal(0, 0.5, _NOTE)) * np.exp(-time_s / 0.035)
    hat = np.diff(random.normal(0, 0.2, _NOTE + 2), 2) * np.exp(-time_s / 0.015)
    chords = [np.sum([sung(hertz_of(root + up), None, 0)[-_NOTE:] for up in (0, 4, 7)], 0) for root in (48, 57, 66)]
    trials = {"drums": ("studio-kit", 15, [kick, snare, hat]), "chords": ("drawbar-organ", 80, chords)}
    for hear, (style, target, sounds) in trials.items():
        stream, times, seconds = retimbre.Stream(style, RATE, hear=hear), [], []
        for trial, sound in enumerate(4 * sounds):
            clip = np.pad(0.3 * sound, (3 * _REST + 77 * trial, 0))
            started = time.thread_time()
            played = np.concatenate([stream.process(clip[at : at + BLOCK]) for at in range(0, len(clip), BLOCK)])
            seconds.append((time.thread_time() - started) * RATE / len(clip))
            sizes = np.abs(played[-_NOTE:])
            times.append(1000 * np.argmax(sizes > 0.1 * sizes.max()) / RATE if sizes.max() > 1e-3 else np.inf)
        print(
            f"{hear}, target {target}: {np.median(times):.1f} ms (at most {max(times):.1f}), "
            f"with a latency of {1000 * stream.latency / RATE:.1f} ms, on {np.mean(seconds):.1%} of a core"
        )
        met.append(np.median(times) <= target)
    return all(met)


def song() -> Samples:
    """Phrases with rests and vibrato, over a faint floor of noise, in whole blocks."""
    random, time_s = np.random.default_rng(0), np.arange(24 * RATE) / RATE
    keys = random.integers(52, 72, 96)[(4 * time_s).astype(int)] + 0.3 * np.sin(2 * np.pi * 5.5 * time_s)
    phase, envelope = (
        np.cumsum(2 * np.pi * hertz_of(keys) / RATE),
        np.clip(50 * (1.25 - np.abs(time_s % 3 - 1.25)), 0, 1),
    )
    wave = 0.2 * envelope * np.sum([np.sin(n * phase) / n for n in range(1, 13)], 0)
    return np.asarray(wave + random.normal(0, 1e-4, len(wave)), np.float32)


def on_stream(style: str, minutes: float) -> bool:
    stream = retimbre.Stream(style, RATE, register="clip")
    print(f"latency is {stream.latency} frames, {1000 * stream.latency / RATE:.1f} ms")
    met, blocks = delays(stream.process) & other_listeners(), song()[:, None].repeat(2, 1).reshape(-1, BLOCK, 2)
    for words, laps in ((1, 1), (0, max(round(60 * minutes * RATE / BLOCK / len(blocks)), 2))):
        stream, sizes = retimbre.Stream(style, RATE, 2, words=words), []
        seconds = np.ones((laps, len(blocks)))
        for lap in range(laps):
            for index, block in enumerate(blocks):
                started = time.thread_time()
                stream.process(block)
                seconds[lap, index] = time.thread_time() - started
            sizes.append(psutil.Process().memory_info().rss / 1e6)
        shares = seconds * RATE / BLOCK
        print(
            f"In stereo at words {words}, for {shares.size * BLOCK / RATE:.0f} s: {shares.mean():.1%} of a core. "
            f"A block takes {np.percentile(shares, 99.9):.0%} of its time at the 99.9th percentile, "
            f"and {np.sum(shares > 1)} took more than all of it. Memory grew by {sizes[-1] - sizes[0]:.1f} MB."
        )
    return met and shares.mean() < CORE_SHARE and sizes[-1] - sizes[0] < GROWTH_MB


class Studio:
    """A microphone and an ear on the JACK server. They are two clients, so that the graph has no loop."""

    def __init__(self) -> None:
        import jack

        self._clients = mouth, ear = jack.Client("microphone"), jack.Client("ear")
        self._out, self._in = mouth.outports.register("out"), ear.inports.register("in")
        self._audio, self._heard, self._at, self._done = (
            np.zeros(0, np.float32),
            np.zeros(0, np.float32),
            -1,
            threading.Event(),
        )
        self._next: Samples | None = None
        self.xruns = 0
        mouth.set_process_callback(self._sing)
        ear.set_process_callback(self._listen)
        ear.set_xrun_callback(lambda _: setattr(self, "xruns", self.xruns + 1))
        for client in self._clients:
            client.activate()

    def connect(self, output: str = "PortAudio:out_0", inputs: str = "") -> float:
        """Ports are found by a part of their name. Return the milliseconds that the server's own buffers would add."""
        mouth, ear = self._clients
        ear.connect(ear.get_ports(output)[0], self._in)
        for port in mouth.get_ports(inputs) if inputs else ():
            mouth.connect(self._out, port)
        frames = list[int]()
        for way in ("capture", "playback"):
            port = subprocess.check_output(["jack_lsp", "-l", f"system:{way}_1"], text=True)
            frames += map(int, re.findall(rf"{way} latency = \[ \d+ (\d+)", port))
        return 1000 * sum(frames) / RATE

    def play(self, audio: Samples) -> Samples:
        """What comes back in the same cycles."""
        self._next = np.pad(audio, (0, -len(audio) % BLOCK))
        self._done.clear()
        self._done.wait()
        return self._heard[: len(audio)]

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def _sing(self, frames: int) -> None:
        if self._next is not None:
            self._audio, self._heard, self._next, self._at = self._next, np.zeros_like(self._next), None, -frames
        self._at += frames
        self._out.get_array()[:] = self._audio[self._at : self._at + frames] if self._at < len(self._audio) else 1e-6

    def _listen(self, frames: int) -> None:
        if 0 <= self._at < len(self._audio):
            self._heard[self._at : self._at + frames] = self._in.get_array()
        elif self._at >= len(self._audio) and self._next is None:
            self._done.set()


def on_jack(style: str, minutes: float, home: Path) -> bool:
    arguments = style, "--input=microphone", f"--buffer={BLOCK}", "--register=clip"
    with jack_server(BLOCK, waits=True), closing(Studio()) as studio, playing(home, *arguments):
        buffers_ms = studio.connect()
        studio.play(song()[: 3 * RATE])
        print(f"With {buffers_ms:.1f} ms for the server's input and output buffers, which are added to the targets:")
        met = delays(studio.play, buffers_ms)
    if not minutes:
        return met
    with jack_server(BLOCK), closing(Studio()) as studio:
        with playing(home, *arguments) as player:
            studio.connect()
            studio.play(audio := song())
            [audio_process], sizes, studio.xruns = psutil.Process(player.pid).children(), [], 0
            started, spent = time.perf_counter(), sum(audio_process.cpu_times()[:2])
            while time.perf_counter() - started < 60 * minutes:
                studio.play(audio)
                sizes.append(audio_process.memory_info().rss / 1e6)
            share, xruns = (sum(audio_process.cpu_times()[:2]) - spent) / (time.perf_counter() - started), studio.xruns
        print(f"In {minutes:g} minutes: {xruns} xruns, {share:.1%} of a core, and {sizes[-1] - sizes[0]:.1f} MB more.")
        studio.play(audio[:RATE])
        studio.xruns = 0
        studio.play(audio)
        print(f"With nothing played, the machine's own share: {studio.xruns} xruns in {len(audio) / RATE:.0f} s.")
    return met and not xruns and sizes[-1] - sizes[0] < GROWTH_MB


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("where", choices=["stream", "jack"])
    parser.add_argument("--style", default="solo-cello")
    parser.add_argument("--minutes", type=float, default=10)
    given = parser.parse_args()
    if given.where == "stream":
        sys.exit(not on_stream(given.style, given.minutes))
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not on_jack(given.style, given.minutes, Path(scratch)))
