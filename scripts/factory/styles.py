"""Every factory style: its tags, and how its examples are made. `presets/CREDITS.md` credits the recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from factory import noises, synthesizers
from factory.signals import clock, drift, faded, highpassed, in_sequence
from retimbre.audio.decode import Clip, read_audio
from retimbre.dsp.spectrum import hertz_of
from retimbre.synth import RATE, Voice, Wave, play


@dataclass(frozen=True)
class Folders:
    audio: Path
    sonic_pi: Path


Recipe = Callable[[Folders], Sequence[Clip | Wave]]


def _read(path: Path) -> Wave:
    """In mono, at RATE."""
    clip = read_audio(path)
    return np.asarray(soxr.resample(clip.samples.mean(1), clip.rate, RATE), np.float64)


def _stereo(channel: Callable[[int], Wave], width: float) -> Wave:
    """Two takes as the mid and the side signal, so that the sum to mono is one whole take."""
    mid, side = channel(0), width * channel(1)
    return np.stack([mid + side, mid - side], 1)


def _note(folders: Folders, instrument: str, key: int) -> Wave:
    """A bowed note is high-passed an octave down, against the room's rumble. That filter would ring at a pluck."""
    note = _read(folders.audio / "instruments" / instrument / f"{key:03}.flac")
    return highpassed(note, float(hertz_of(key - 12))) if instrument == "cello" else note


def excerpts(*files: str, rumble_hz: float | None = None) -> Recipe:
    """The first 5 s of each, in mono. Low noise in a field recording is not part of the sound."""

    def excerpt(clip: Clip) -> Clip:
        samples = clip.samples[: 5 * clip.rate].mean(1)
        return replace(clip, samples=highpassed(samples, rumble_hz, clip.rate) if rumble_hz else samples)

    return lambda folders: [excerpt(read_audio(folders.audio / file)) for file in files]


def notes(instrument: str, keys: Sequence[int], seconds: float) -> Recipe:
    return lambda folders: [in_sequence(faded(_note(folders, instrument, key), seconds, 0.15) for key in keys)]


def section(instrument: str, keys: Sequence[int], seconds: float) -> Recipe:
    """Each note in unison with its neighbours' recordings, which are resampled to its pitch with a vibrato each."""

    def unison(folders: Folders, key: int, side: int) -> Wave:
        rng, age, players = np.random.default_rng([key, side]), clock(seconds), []
        for away, cents, gain in ((0, 0, 1.8), (-3, -6, 1), (3, 6, 1), (0, 9, 0.7), (3, -9, 0.7)):
            take = soxr.resample(_note(folders, instrument, key + away), 1, 4)
            vibrato = 11 * np.sin(2 * np.pi * (rng.uniform(5, 6.3) * age + rng.random())) + 3 * drift(rng, age, 2)
            places = 4 * np.cumsum(2 ** ((cents + vibrato) / 1200 - away / 12))
            players.append(gain * np.interp(places, np.arange(len(take)), take) / take.std())
        return faded(np.sum(players, 0), seconds, 0.3)

    return lambda folders: [in_sequence(_stereo(partial(unison, folders, key), 0.6) for key in keys)]


def _one_shot(path: Path, seconds: float, rumble_hz: float) -> Clip:
    sound = highpassed(_read(path), rumble_hz)
    return Clip(in_sequence([faded(sound, seconds, min(0.15, len(sound) / RATE / 4))]), RATE, path.stem)


def samples(names: str, seconds: float, rumble_hz: float = 20) -> Recipe:
    """Sonic Pi's, as an example each."""
    return lambda folders: [_one_shot(folders.sonic_pi / f"{name}.flac", seconds, rumble_hz) for name in names.split()]


def body(**rumble_hz: float) -> Recipe:
    """Body percussion, as an example each: a keyword names the file, and its value is the high-pass frequency."""
    return lambda folders: [
        _one_shot(folders.audio / "instruments" / "body" / f"{name}.flac", 0.35, hertz)
        for name, hertz in rumble_hz.items()
    ]


def joined(recipe: Recipe) -> Recipe:
    """The one-shots as a single example, so that they keep their relative levels."""
    return lambda folders: [np.concatenate([one.samples if isinstance(one, Clip) else one for one in recipe(folders)])]


def phrase(voice: Voice, root: int, release_s: float) -> Recipe:
    tune = [(0.55 * n, 0.48, root + step) for n, step in enumerate((0, 7, 3, 10, 5, 14, 9, 2, 12))]
    return lambda _: [np.asarray(play(tune, voice, 5, release_s=release_s).samples)]


def _scale(voice: Voice, keys: Sequence[int], seconds: float, release_s: float) -> Wave:
    """Each note has died away before the next starts."""
    slot_s = seconds + 4 * release_s + 0.05
    tune = [(0.05 + slot_s * n, seconds, key) for n, key in enumerate(keys)]
    return play(tune, voice, 0.05 + slot_s * len(keys), release_s=release_s).samples.astype(np.float64)


def scale(voice: Voice, keys: Sequence[int], seconds: float, release_s: float = 0.03) -> Recipe:
    return lambda _: [_scale(voice, keys, seconds, release_s)]


def wide_scale(voice: Callable[..., Wave], keys: Sequence[int], seconds: float, release_s: float) -> Recipe:
    """In stereo. `voice` also takes `side`, which is 0 or 1."""
    return lambda _: [_stereo(lambda side: _scale(partial(voice, side=side), keys, seconds, release_s), 0.6)]


def weather(sound: Callable[[float, int], Wave]) -> Recipe:
    return lambda _: [faded(_stereo(partial(sound, 4), 0.7), 4, 0.02)]


_STUDIO_KIT = "drum_bass_hard drum_cymbal_closed drum_snare_hard drum_cymbal_pedal drum_bass_soft drum_snare_soft"
STYLES: dict[str, tuple[str, Recipe]] = {
    "erhu": ("instrument bowed", excerpts("styles/erhu/erhu-1.flac", "styles/erhu/erhu-2.flac")),
    "steel-drum": (
        "instrument struck",
        excerpts("styles/steel-drum/steel-drum-1.flac", "styles/steel-drum/steel-drum-2.flac"),
    ),
    "guitar": ("instrument plucked", excerpts("content/guitar-acoustic.flac")),
    "birds": ("nature", excerpts("styles/birds/birds-1.ogg", "styles/birds/birds-2.ogg", rumble_hz=900)),
    "water": ("nature", excerpts("styles/water/water-1.ogg", rumble_hz=150)),
    "synth-echo": ("synth effect", excerpts("styles/synth-echo/synth-echo-1.flac")),
    "glass-bells": ("synth struck", phrase(synthesizers.glass, 67, 0.3)),
    "supersaw": ("synth lead", phrase(synthesizers.supersaw, 55, 0.05)),
    "chiptune": ("synth lead", phrase(synthesizers.square, 60, 0.005)),
    "drawbar-organ": ("synth keys", phrase(synthesizers.drawbars, 55, 0.02)),
    "solo-cello": ("instrument bowed", notes("cello", (39, 48, 57, 63, 69, 75), 1.4)),
    "string-section": ("instrument bowed pad", section("cello", (48, 57, 66, 75), 1.6)),
    "alto-sax": ("instrument blown", notes("alto-sax", (52, 58, 64, 70, 76), 1.4)),
    "breathy-flute": ("synth blown", scale(synthesizers.flute, (62, 69, 76, 83), 1.3)),
    "synth-brass": ("synth blown", scale(synthesizers.brass, (48, 57, 66, 75), 1.1)),
    "soft-harp": ("synth plucked", scale(synthesizers.harp, (48, 57, 66, 75), 1.0, 0.1)),
    "tine-piano": ("synth keys struck", scale(synthesizers.tine_piano, (43, 53, 63, 73), 1.2, 0.04)),
    "wood-marimba": ("synth struck", scale(synthesizers.marimba, (50, 59, 68, 77, 86), 0.5, 0.08)),
    "upright-bass": ("instrument bass plucked", notes("upright-bass", (30, 36, 42, 48, 54), 1.2)),
    "sub-bass": ("synth bass", scale(synthesizers.sub_bass, (33, 40, 47), 1.1)),
    "squelch-bass": ("synth bass", scale(synthesizers.squelch, (36, 43, 50, 57), 0.7, 0.02)),
    "reese-bass": ("synth bass", samples("bass_thick_c", 3)),
    "warm-pad": ("synth pad", wide_scale(synthesizers.pad, (48, 59, 70), 1.4, 0.12)),
    "choir-aah": ("synth choir pad", wide_scale(synthesizers.choir, (50, 57, 64, 71), 1.3, 0.08)),
    "studio-kit": (
        "instrument kit",
        joined(samples(_STUDIO_KIT, 0.45)),
    ),
    "machine-kit": ("synth kit", lambda _: [in_sequence(noises.drum_machine())]),
    "tuned-tabla": ("instrument struck", joined(samples("tabla_tun1 tabla_tun2 tabla_tun3", 0.9, rumble_hz=120))),
    "body-percussion": (
        "instrument kit",
        joined(body(stomp=45, snap=400, handclap=200, chestthump=55, fingerclap=300)),
    ),
    "rain-shower": ("nature synth", weather(noises.rain)),
    "high-wind": ("nature synth", weather(noises.wind)),
}
