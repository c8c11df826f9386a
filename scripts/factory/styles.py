"""Every factory style: its tags, and how its examples are made. `presets/CREDITS.md` credits the recordings."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from factory import body, instruments, nature, noises, synthesizers
from factory.instruments import Note
from factory.signals import faded, highpassed, in_sequence
from factory.sources import sonic_pi
from retimbre.audio.decode import Clip
from retimbre.demo import RATE, ToneSource, Wave, play
from retimbre.settings import Value

Recipe = Callable[[], Sequence[Note | Clip | Wave]]
CELLO_TOP_HZ = 12_000  # where the font's recordings start to fall away
SAX_TOP_HZ = 15_000


def _stereo(channel: Callable[[int], Wave], width: float) -> Wave:
    """Two takes as the mid and the side signal, so that the sum to mono is one whole take."""
    mid, side = channel(0), width * channel(1)
    return np.stack([mid + side, mid - side], 1)


def notes(edit: Callable[[str], Note], pattern: str, names: str) -> Recipe:
    """An example for each of a sound font's recordings. `pattern` makes their full names."""
    return lambda: [edit(pattern.format(name)) for name in names.split()]


def _one_shot(name: str, seconds: float, rumble_hz: float) -> Wave:
    sound = highpassed(sonic_pi(name), rumble_hz)
    return faded(sound, seconds, min(0.15, len(sound) / RATE / 4))


def sample(name: str, seconds: float) -> Recipe:
    """One of Sonic Pi's."""
    return lambda: [Clip(in_sequence([_one_shot(name, seconds, 20)]), RATE, name)]


def samples(names: str, seconds: float, rumble_hz: float = 20) -> Recipe:
    """Several of Sonic Pi's, as a single example."""
    return lambda: [in_sequence(_one_shot(name, seconds, rumble_hz) for name in names.split())]


def phrase(source: ToneSource, root: int, release_s: float) -> Recipe:
    tune = [(0.55 * n, 0.48, root + step) for n, step in enumerate((0, 7, 3, 10, 5, 14, 9, 2, 12))]
    return lambda: [np.asarray(play(tune, source, 5, release_s=release_s).samples)]


def _scale(source: ToneSource, keys: Sequence[int], seconds: float, release_s: float) -> Wave:
    """Each note has died away before the next starts."""
    slot_s = seconds + 4 * release_s + 0.05
    tune = [(0.05 + slot_s * n, seconds, key) for n, key in enumerate(keys)]
    return play(tune, source, 0.05 + slot_s * len(keys), release_s=release_s).samples.astype(np.float64)


def scale(source: ToneSource, keys: Sequence[int], seconds: float, release_s: float = 0.03) -> Recipe:
    return lambda: [_scale(source, keys, seconds, release_s)]


def wide_scale(source: Callable[..., Wave], keys: Sequence[int], seconds: float, release_s: float) -> Recipe:
    """In stereo. `source` also takes `side`, which is 0 or 1."""
    return lambda: [_stereo(lambda side: _scale(partial(source, side=side), keys, seconds, release_s), 0.6)]


def weather(sound: Callable[[float, int], Wave]) -> Recipe:
    return lambda: [faded(_stereo(partial(sound, 4), 0.7), 4, 0.02)]


_STUDIO_KIT = "drum_bass_hard drum_cymbal_closed drum_snare_hard drum_cymbal_pedal drum_bass_soft drum_snare_soft"
_SECTION = "Celli_G1_v3 Celli_D2_v3 Violas_B2_v2 Violas_A3_v2 Violins_E4_v2"
_OPEN_CHOIR = partial(synthesizers.choir, vowel=synthesizers.NEUTRAL_VOWEL)
STYLES: dict[str, tuple[str, Recipe]] = {
    "erhu": ("instrument bowed violin", notes(instruments.nasal, "Violin {}", "D5 F5 G#5 D6 F6 G#6 B6")),
    "steel-drum": ("instrument struck", notes(instruments.struck, "Steel Drum {}", "F#5 C6 F#6 C7")),
    "guitar": (
        "instrument plucked",
        notes(partial(instruments.plucked, seconds=1.3), "Steel Gtr {}", "E3 D4 G4 E5 A5 E6"),
    ),
    "birds": ("nature synth", lambda: [nature.birds()]),
    "water": ("nature synth", lambda: [nature.brook(5)]),
    "synth-echo": ("synth effect", notes(partial(instruments.echoed, seconds=1.3), "Solo Vox {}", "C3 C4")),
    "glass-bells": ("synth struck", phrase(synthesizers.glass, 67, 0.3)),
    "supersaw": ("synth lead", phrase(synthesizers.supersaw, 55, 0.05)),
    "chiptune": ("synth lead", phrase(synthesizers.square, 60, 0.005)),
    "drawbar-organ": ("synth keys", phrase(synthesizers.drawbars, 55, 0.02)),
    "solo-cello": (
        "instrument bowed",
        notes(partial(instruments.held, top_hz=CELLO_TOP_HZ), "Cello-{}", "D#1 A#1 F#2 B2 E3 A3 D#4"),
    ),
    "string-section": ("instrument bowed pad", notes(partial(instruments.section, seconds=1.5), "{}", _SECTION)),
    "alto-sax": (
        "instrument blown",
        notes(partial(instruments.held, top_hz=SAX_TOP_HZ), "Sax-Alto {}", "F#4 A#4 C5 E5 G5 D6 F#6"),
    ),
    "breathy-flute": ("synth blown", scale(synthesizers.flute, (62, 69, 76, 83), 1.3)),
    "synth-brass": ("synth blown", scale(synthesizers.brass, (48, 57, 66, 75), 1.1)),
    "soft-harp": ("synth plucked", scale(synthesizers.harp, (48, 57, 66, 75), 1.0, 0.1)),
    "tine-piano": ("synth keys struck", scale(synthesizers.tine_piano, (43, 53, 63, 73), 1.2, 0.04)),
    "wood-marimba": ("synth struck", scale(synthesizers.marimba, (50, 59, 68, 77, 86), 0.5, 0.08)),
    "upright-bass": (
        "instrument bass plucked",
        notes(partial(instruments.plucked, seconds=1.6), "Acoustic Bass {}", "E2 C3 F3 A#3 F#4"),
    ),
    "sub-bass": ("synth bass", scale(synthesizers.sub_bass, (33, 40, 47), 1.1)),
    "squelch-bass": ("synth bass", scale(synthesizers.squelch, (36, 43, 50, 57), 0.7, 0.02)),
    "reese-bass": ("synth bass", sample("bass_thick_c", 3)),
    "warm-pad": ("synth pad", wide_scale(synthesizers.pad, (48, 59, 70), 1.4, 0.12)),
    "choir-aah": ("synth choir pad", wide_scale(synthesizers.choir, (50, 57, 64, 71), 1.3, 0.08)),
    "studio-kit": ("instrument kit", samples(_STUDIO_KIT, 0.45)),
    "machine-kit": ("synth kit", lambda: [in_sequence(noises.drum_machine())]),
    "tuned-tabla": ("instrument struck", samples("tabla_tun1 tabla_tun2 tabla_tun3", 0.9, rumble_hz=120)),
    "body-percussion": ("instrument kit synth", lambda: [in_sequence(body.kit())]),
    "rain-shower": ("nature synth", weather(noises.rain)),
    "high-wind": ("nature synth", weather(noises.wind)),
    "talking-choir": ("synth choir words", wide_scale(_OPEN_CHOIR, (45, 53, 61, 69), 1.2, 0.06)),
    "robot-voice": ("synth lead words", scale(synthesizers.robot, (40, 48, 56, 64), 0.6, 0.01)),
    "talk-box": ("synth lead words", scale(synthesizers.talkbox, (45, 53, 61, 69), 1.0, 0.015)),
}
STORED: dict[str, dict[str, Value]] = {
    "talking-choir": {"words": 1.0, "follow_pitch": 0.5},
    "robot-voice": {"words": 1.0, "follow_pitch": 0.0},
    "talk-box": {"words": 1.0, "follow_pitch": 0.4},
}
"""The settings of those that have any."""
