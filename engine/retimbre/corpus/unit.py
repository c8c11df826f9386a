"""What an instrument is made of. Audio here is at RATE, and shaped (2, samples): the mid signal, and the side."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from retimbre.dsp.spectrum import TINY, Floats, hertz_of
from retimbre.styles.examples import EXAMPLE_RATE
from retimbre.styles.pins import PadName

RATE = EXAMPLE_RATE
HOP = 128  # samples in a frame: 2.9 ms, which follows the fastest attack
FRAME_S = HOP / RATE
TOP_HZ = 20_000  # of a partial: the top of hearing
LONG_LOOP_S = 1.0
"""A shorter loop is heard to go round."""
LEVEL_S = 0.03
"""Over which a level is taken, to follow a decay and not the waveform."""
SHORTEST_S = 0.06
"""A shorter sound is a click, and no note."""
USUAL_RELEASE_S = 0.04
"""The time constant of a release that the example does not show."""
MOST_HARMONICS = 200  # which reach TOP_HZ from a root of 100 Hz
_RESONANT_KEYS = (54.0, 72.0)
_RICH = 1e-4  # of the power, in most of the first harmonics
_KIT_BED = 0.5  # beside the strokes' level. With a louder bed, an example is a texture and no kit.
_PLIANT = (0.06, 0.15)  # semitones RMS: what measuring adds to a fixed pitch, and what a player who bends has
_LEAST_DAMPED_S = 0.1  # A shorter recording does not show how its partials die.
_MOST_DAMPING = 6e-4  # nepers a second for each hertz, which is 5 dB a second for each kilohertz


def level_of(audio: Floats, seconds: float = LEVEL_S) -> NDArray[np.float64]:
    """The mid signal's mean square over `seconds`, for each frame."""
    frames = np.square(audio[0, : audio.shape[1] // HOP * HOP]).reshape(-1, HOP).mean(1, dtype=np.float64)
    return np.asarray(np.maximum(uniform_filter1d(frames, max(round(seconds / FRAME_S), 1), mode="reflect"), TINY))


def back_and_forth(frames: NDArray[np.intp], loop: int, last: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The stored frame to play at each of these rising times, and the passes through the loop made by then."""
    if frames[-1] < last:
        return frames, np.zeros_like(frames)
    passes, into = np.divmod(np.maximum(frames - loop, 0), last - loop)
    return np.minimum(frames, loop) + np.where(passes % 2, last - loop - into, into), passes


@dataclass(frozen=True, eq=False)
class Segment:
    """A note or a chirp cut from an example, from its start. `bend` is in semitones from `key`, for each frame.

    `before` is the audio just ahead of it. `interferers` has the key and relative level of each other note in it.
    `decay` is in dB a second, and 0 for a held note. `release_s` is its release's time constant, if that is known.
    It begins at sample `start` of the example of that index.
    """

    audio: Floats
    key: float
    bend: NDArray[np.float64]
    before: Floats
    weight: float
    interferers: tuple[tuple[float, float], ...] = ()
    decay: float = 0
    release_s: float | None = None
    chirp: bool = False
    stereo: bool = False
    slur: float = 0
    """The interval from the note that ran into it, or 0."""
    level_db: float = 0
    """Of the example's full scale, as it was recorded."""
    example: int = 0
    start: int = 0


@dataclass(frozen=True, eq=False)
class Partials:
    """Sinusoids with an amplitude and a phase for each frame, as in McAulay and Quatieri (1986).

    `ratios` are their frequencies over the root's. The first `series` of them are harmonics 1, 2, 3 and so on.
    `amplitudes` and `phases` are (frames, partials); a phase is unwrapped, and counted from that of a steady sinusoid.
    `side` is the side signal's complex amplitude relative to that phase, or None for a mono example.
    """

    ratios: NDArray[np.float64]
    series: int
    amplitudes: Floats
    phases: Floats
    side: NDArray[np.complex64] | None


@dataclass(frozen=True, eq=False)
class Unit:
    """One sound of the example, taken apart so that it can be played at any pitch and for any time.

    `partials` are moved to the pitch. `attack` and `noise` are audio that stays where it was. The partials and the
    noise are at a steady level, and `contour` gives back the level that they had, in dB for each frame. `bend` is the
    vibrato in semitones. After the last frame, the sound goes back and forth from frame `loop` on, and its contour
    goes on by `decay` dB a second. The noise may be longer, and turns at its own end.
    """

    key: float
    kind: Literal["held note", "struck note", "chirp", "resonance"]
    partials: Partials
    attack: Floats
    noise: Floats
    contour: Floats
    bend: Floats
    loop: int
    decay: float
    release_s: float
    quality: float
    """Over 0 and up to 1: how clean its recording was."""
    recording: Floats | None = None
    """The audio itself, at a steady pitch and level, if no other note sounds in it."""
    level_db: float = 0
    """Its peak, as it was recorded."""
    slur: float = 0
    start_s: float = 0
    """On a clock on which the examples lie far apart."""
    length_s: float = 1
    wander: float = 1
    """How far its pitch moved, in semitones RMS."""

    @property
    def held(self) -> bool:
        return not self.decay

    @cached_property
    def power(self) -> Floats:
        """Each partial's, averaged over the unit as it is heard: mostly where it is loud."""
        return np.asarray(np.average(np.square(self.partials.amplitudes), 0, 10 ** (self.contour / 10)) / 2)

    @property
    def has_formants(self) -> bool:
        """A bar or a bell has too few harmonics for any."""
        return bool((self.power[: min(self.partials.series, 6)] > _RICH * self.power.sum()).sum() >= 4)

    @cached_property
    def sustained(self) -> Floats:
        """Each partial's mean amplitude in the loop."""
        return np.asarray(self.partials.amplitudes[self.loop :].mean(0))

    @cached_property
    def damping(self) -> float:
        """How much faster a struck sound's partials die for each hertz that they lie higher, in nepers a second."""
        if self.kind != "struck note" or len(self.contour) * FRAME_S < _LEAST_DAMPED_S:
            return 0
        early, late = (half.mean(0) + TINY for half in np.array_split(self.partials.amplitudes, 2))
        hertz, weights = self.partials.ratios * hertz_of(self.key), np.sqrt(early)
        above = hertz - np.average(hertz, weights=weights)
        slope = np.sum(weights * above * np.log(early / late)) / (np.sum(weights * above**2) + TINY)
        return float(np.clip(slope / (len(self.contour) * FRAME_S / 2), 0, _MOST_DAMPING))

    @cached_property
    def attack_frames(self) -> int:
        return int(np.argmax(self.contour > self.contour.max() - 4))

    def frames_at(self, frames: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return back_and_forth(frames, self.loop, len(self.contour) - 1)

    def loop_smoothing(self, frames: NDArray[np.intp]) -> Floats:
        """How far the partials are held at their mean levels. A short loop would otherwise be heard to go round."""
        span = len(self.contour) - self.loop
        most = max(1 - span * FRAME_S / LONG_LOOP_S, 0)
        return np.asarray(most * np.clip((frames - len(self.contour)) / span, 0, 1), np.float32)

    def contour_at(self, frames: NDArray[np.intp]) -> Floats:
        last = len(self.contour) - 1
        beyond = np.maximum(frames - last, 0) * np.float32(self.decay * FRAME_S)
        return np.asarray(self.contour[np.minimum(frames, last)] + beyond, np.float32)


@dataclass(frozen=True, eq=False)
class Stroke:
    """An unpitched event as recorded, at an RMS of 1 over its loudest 40 ms. `brightness` is a MIDI key."""

    audio: Floats
    brightness: float
    spectral_spread: float
    """How widely its spectrum spreads, in semitones."""
    thump: float
    """The share of its power that lies in a kick's range, which a hat on top hardly changes."""
    example: int = 0
    start: int = 0


@dataclass(frozen=True, eq=False)
class Corpus:
    """`bed` and `fill` are seamless loops of noise. The bed plays under everything, at `bed_level` of the notes' level.

    The fill stands in for whatever in a clip is neither a note nor a hit.
    """

    units: tuple[Unit, ...]
    strokes: tuple[Stroke, ...]
    bed: Floats
    bed_level: float
    fill: Floats
    warnings: tuple[str, ...] = ()
    width: float = 0
    """The amplitude of the example's side signal beside its mid."""
    room_level: float = 0
    """Of the bed of a pitched example, as it lay under the notes. Only `strength` above its default plays it."""
    polyphony: int = 1
    """How many notes the example plays at once, where it is full."""
    pinned: dict[PadName, Stroke] = field(default_factory=dict)
    """What the user has put on pads of its kit."""

    @property
    def keys(self) -> list[float]:
        """Where it sounds most like its example. Resonators ring anywhere in the middle of the keyboard."""
        if self.units[0].kind == "resonance":
            return [*_RESONANT_KEYS]
        best = max(unit.quality for unit in self.units)
        return [unit.key for unit in self.units if unit.kind != "resonance" and unit.quality > 0.4 * best]

    @property
    def pliancy(self) -> float:
        """From 0 to 1: how freely its struck notes bend. A piano's or a bell's do not, and a slide guitar's do."""
        wanders, weights = np.array([(min(one.wander, 0.5), one.quality * one.length_s) for one in self.units]).T
        return float(np.interp(np.average(wanders, weights=weights), _PLIANT, [0, 1]))

    @property
    def middle_key(self) -> float:
        return float(np.median([unit.key for unit in self.units]))

    @property
    def pitched(self) -> bool:
        return self.units[0].kind in ("held note", "struck note")

    @property
    def percussive(self) -> bool:
        """Whether it has a pinned pad, or else no notes, but hits that stand well out of its noise."""
        has_hits = self.units[0].kind == "resonance" and bool(self.strokes) and self.bed_level < _KIT_BED
        return has_hits or bool(self.pinned)
