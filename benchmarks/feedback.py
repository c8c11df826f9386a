"""Feedback in simulated rooms: whether it is caught and how soon, and whether a performer is ever taken for it.

Usage: python benchmarks/feedback.py ROOMS RECORDING... [--style STYLE]...

ROOMS is a folder of impulse responses. It exits non-zero if feedback goes on, or a performer is muted.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

import retimbre
from retimbre.audio.buffer import Samples
from retimbre.live.feedback import FeedbackGuard
from retimbre_bridge.play import USUAL_GATE_DB

RATE, BLOCK = 48_000, 960  # A block is the delay of the buffers and the air.
LOOP_GAINS_DB, BLEED_DB = (-6, 3, 12), (-np.inf, -20)
_SUNG_S, _AFTER_S, _PERFORMED_S, _ROOM_S = 2, 10, 40, 0.8
_RINGING = 10 ** (-45 / 20)


def mono(path: Path, seconds: float) -> Samples:
    samples, rate = soundfile.read(path, always_2d=True)
    audio = soxr.resample(samples[: round(seconds * rate)].mean(1), rate, RATE)
    return np.asarray(audio / np.abs(audio).max(), np.float32)


def room_of(path: Path) -> Samples:
    """Through a small loudspeaker, with a mean gain of 1 in the band that it passes."""
    response = sosfilt(butter(2, (120, 8000), "bandpass", fs=RATE, output="sos"), mono(path, _ROOM_S))
    gains = np.abs(np.fft.rfft(response, RATE))[150:4000]
    return np.asarray(response / np.sqrt(np.mean(gains**2)), np.float32)


def in_room(stream: retimbre.Stream, sung: Samples, room: Samples) -> tuple[Samples, FeedbackGuard, float]:
    """The output, the guard, and the seconds until its first catch. The microphone clips, and has some noise."""
    guard, caught_s, count = FeedbackGuard(RATE), np.inf, len(sung) // BLOCK * BLOCK
    stream.reset()
    air = np.pad(sung, (0, len(room) + 2 * BLOCK)) + np.random.default_rng(0).normal(
        0, 1e-4, len(sung) + len(room) + 2 * BLOCK
    )
    out = np.zeros(count, np.float32)
    for at in range(0, count, BLOCK):
        heard = np.clip(air[at : at + BLOCK], -1, 1).astype(np.float32)
        block = stream.process(heard[:, None])
        guard.process(heard, block)
        out[at : at + BLOCK] = block[:, 0]
        if room.any():
            air[at + BLOCK : at + 2 * BLOCK + len(room) - 1] += fftconvolve(block[:, 0], room)
        caught_s = min(caught_s, at / RATE if guard.trim_db else np.inf)
    return out, guard, caught_s


def main(rooms: list[Path], recordings: list[Path], styles: list[str]) -> bool:
    responses, takes = itertools.cycle(map(room_of, rooms)), [0.3 * mono(path, _PERFORMED_S) for path in recordings]
    streams = [retimbre.Stream(one, RATE, gate=USUAL_GATE_DB, mix=mix) for one in styles for mix in (1, 0.5)]
    names, waits, missed = [f"{one} at mix {mix}" for one in styles for mix in (1, 0.5)], list[float](), 0
    for (name, stream), gain_db in itertools.product(zip(names, streams, strict=True), LOOP_GAINS_DB):
        sung = np.pad(takes[len(waits) % len(takes)][: _SUNG_S * RATE], (0, _AFTER_S * RATE))
        out, guard, caught_s = in_room(stream, sung, next(responses) * 10 ** (gain_db / 20))
        rings = caught_s == np.inf and out[-RATE:].std() > _RINGING
        missed += int(rings)
        waits.append(caught_s)
        verdict = "MISSED" if rings else "died away" if caught_s == np.inf else f"caught at {caught_s:.1f} s"
        print(f"{name:32}{gain_db:+4} dB: {verdict}, {guard.trim_db} dB softer in the end", flush=True)
    caught = [one for one in waits if one < np.inf]
    print(f"Of {len(waits)} loops, {missed} missed and {len(caught)} caught, at a median of {np.median(caught):.1f} s.")
    seconds = dips = muted = 0.0
    for number, (path, take) in enumerate(zip(recordings, takes, strict=True)):
        for turn, bleed_db in enumerate(BLEED_DB, 3 * number):
            _, guard, _ = in_room(streams[turn % len(streams)], take, next(responses) * 10 ** (bleed_db / 20))
            seconds, dips, muted = seconds + len(take) / RATE, dips + guard.dips, muted + bool(guard.trim_db)
            if guard.dips:
                print(f"{path.name}, {names[turn % len(names)]}, {bleed_db} dB: {guard.dips} dips")
    print(
        f"In {seconds:.0f} s of performing, on headphones or with some bleed: {dips:.0f} dips, and {muted:.0f} muted."
    )
    return not missed and not muted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rooms", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--style", action="append")
    given = parser.parse_args()
    chosen = given.style or ["erhu", "choir-aah", "tine-piano", "sub-bass", "water"]
    sys.exit(not main(sorted(given.rooms.iterdir()), given.recordings, chosen))
