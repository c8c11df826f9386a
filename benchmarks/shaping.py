"""What `room` finds, how well `scale` tunes, and what `width` does to the level in mono.

Usage: python benchmarks/shaping.py [--rooms RESPONSE... --dry PERFORMANCE...] [--sung CLIP...] [--widened CLIP...]

A room's true decay time is its response's T20 from 350 to 1400 Hz. It exits non-zero if the median of what is found for
a room is over 30 % from that. Tuning is the median distance of the result's pitch from A minor, by YIN, after a median
over 150 ms that takes out vibrato.
"""

import argparse
import sys
from pathlib import Path

import librosa
import numpy as np
import soundfile
from scipy.ndimage import median_filter
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

import retimbre
from retimbre.audio.buffer import Samples
from retimbre.audio.loudness import gated_power
from retimbre.corpus.room import PLAIN, room_of
from retimbre.styles.examples import gather

RATE = 44_100
_SECONDS = 15
_DEGREES = np.array([key for key in range(128) if key % 12 in (0, 2, 4, 5, 7, 9, 11)])
_WIDENED_STYLES = ("choir-aah", "solo-cello", "tine-piano")


def read(path: Path) -> Samples:
    """(frames, channels) at RATE."""
    samples, rate = soundfile.read(path, always_2d=True)
    return np.asarray(resample_poly(samples[: _SECONDS * rate], RATE, rate), np.float32)


def found_s(sound: Samples) -> float | None:
    room = room_of(gather([retimbre.Clip(sound / np.abs(sound).max(), RATE)])[0])
    return None if room is PLAIN else room.decay_s


def rooms(responses: list[Path], performances: list[Path]) -> bool:
    dry, is_met = [read(path).mean(1) for path in performances], True
    print("dry:", *(f"{one:.2f}" if one else "plain" for one in map(found_s, dry)))
    for path in responses:
        response = read(path)[:, 0]
        left = np.square(sosfilt(butter(4, (350, 1400), "band", fs=RATE, output="sos"), response))[::-1].cumsum()[::-1]
        true_s = 3 * (np.argmax(left < left[0] * 10**-2.5) - np.argmax(left < left[0] * 10**-0.5)) / RATE
        found = np.array([found_s(fftconvolve(one, response)[: len(one)]) or PLAIN.decay_s for one in dry])
        print(
            f"{path.stem}: true {true_s:.2f} s, found {np.median(found):.2f} s ({found.min():.2f} to "
            f"{found.max():.2f}), {(np.abs(found / true_s - 1) <= 0.3).sum()} of {len(found)} within 30 %"
        )
        is_met &= bool(abs(np.median(found) / true_s - 1) <= 0.3)
    return is_met


def both_ways(sound: Samples, style: str, **settings: object) -> tuple[Samples, Samples]:
    """Rendered, and live."""
    stream = retimbre.Stream(style, RATE, sound.shape[1], listen=True, **settings)  # type: ignore[arg-type]
    rendered = retimbre.stylize(retimbre.Clip(sound, RATE), style, None, **settings).audio  # type: ignore[arg-type]
    return np.asarray(rendered), stream.process(sound)


def cents_off(sound: Samples) -> float:
    keys = librosa.hz_to_midi(librosa.yin(sound[:, 0], fmin=80, fmax=1000, sr=RATE, hop_length=220))
    levels = librosa.feature.rms(y=sound[:, 0], hop_length=220)[0]
    keys = median_filter(np.where(levels > 0.1 * levels.max(), keys, 0), 31)
    return float(100 * np.median(np.abs(keys[keys > 0, None] - _DEGREES).min(1)))


def tuning(clips: list[Path]) -> None:
    for path in clips:
        sung, figures = read(path).mean(1, keepdims=True), list[float]()
        for follow in 0.7, 0:
            played = both_ways(sung, "robot-voice", scale="A minor", words=0, register="clip", follow_pitch=follow)
            figures += map(cents_off, played)
        print(
            f"{path.name}: {cents_off(sung):.0f} cents; rendered, live, and both at follow-pitch 0:", np.rint(figures)
        )


def widths(clips: list[Path]) -> None:
    def figures(sound: Samples) -> list[float]:
        return [10 * np.log10(gated_power([one], RATE, one.shape[1])) for one in (sound, sound.mean(1, keepdims=True))]

    changes = []
    for path in clips:
        clip = np.ascontiguousarray(read(path)[:, [0, -1]])
        for style in _WIDENED_STYLES:
            (_, narrow), (wide, live) = (both_ways(clip, style, width=width) for width in (0, 1))
            changes.append(np.subtract([*figures(wide), *figures(live)], [*figures(clip), *figures(narrow)]))
    names = ("rendered loudness", "rendered in mono", "live loudness", "live in mono")
    for name, own in zip(names, np.transpose(changes), strict=False):
        print(f"{name} at width 1, beside the clip or live width 0: {own.min():+.1f} to {own.max():+.1f} dB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--rooms", "--dry", "--sung", "--widened"):
        parser.add_argument(flag, nargs="*", type=Path, default=[])
    given = parser.parse_args()
    tuning(given.sung)
    widths(given.widened)
    sys.exit(not rooms(given.rooms, given.dry))
