"""The pitch and level curves that a note is played with: partly the clip's, and partly the unit's own."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import Floats
from retimbre.methods.sampler.unit import FRAME_S, Unit
from retimbre.score.model import STEP_S, Note

_BOTH_AT = 0.7  # At this follow-pitch, the clip's slides are whole and a steady note has all of the unit's vibrato.
_SLIDE_S = 0.06  # Slower changes of pitch are slides, and faster ones vibrato.
_FULL_VIBRATO = 0.2  # semitones RMS in the clip, at which the unit's own gives way
_STEADY = 0.07  # semitones RMS
_EXPOSED_SHARE = 0.3  # of the clip's power, from which a slur is heard to glide
_GLIDE_S, _WIDEST_GLIDE = 0.012, 2.5  # into a slurred note; a wider leap is fingered, not slid
_SETTLED_FRAMES = 35  # of a held unit, after which its attack is over even if it was loud at once
_MOST_BOOST_DB = 30
_DB_PER_NEPER = 8.686


def along(curve: NDArray[Any], frames: int) -> NDArray[Any]:
    """A curve with a point each STEP_S, at each frame."""
    return np.asarray(np.interp(np.arange(frames) * (FRAME_S / STEP_S), np.arange(len(curve)), curve))


def _attack_points(note: Note) -> int:
    return int(np.argmax(note.level >= 0.7 * note.peak))


def is_steady(note: Note) -> bool:
    if note.written:
        return not note.bend.any()
    glides = note.slurred_from is not None and note.share > _EXPOSED_SHARE
    return not glides and np.square(note.bend * note.level).sum() * STEP_S < _STEADY**2 * note.energy


def entry_frame(note: Note, unit: Unit, follow: float) -> int:
    """Where in a held unit a note comes in. A slurred note has no attack, and a quick one cannot wait for one."""
    if not unit.held:
        return 0
    if note.slurred_from is not None:
        return max(unit.attack_frames, min(unit.loop, _SETTLED_FRAMES))
    # A note that sounds from the clip's first sample may be one that a region cuts into.
    patience = (1 - follow) * unit.attack_frames * (note.written or note.start > STEP_S)
    patience += _attack_points(note) * STEP_S / FRAME_S / 2
    return max(unit.attack_frames - round(min(patience, 0.25 * note.length / FRAME_S)), 0)


def own_vibrato(unit: Unit, frames: NDArray[np.intp], follow: float) -> Floats:
    return unit.bend[unit.frames_at(frames)[0]] * np.float32(min((1 - follow) / (1 - _BOTH_AT), 1))


def pitch_curve(note: Note, unit: Unit, frames: NDArray[np.intp], follow: float) -> NDArray[Any]:
    """Semitones from the note's key, at each of the unit's `frames`."""
    if note.written:
        bend = smoothed(along(note.bend, len(frames)), 0.25 * STEP_S / FRAME_S)
        return np.asarray(bend + own_vibrato(unit, frames, follow))
    slide = smoothed(note.bend, _SLIDE_S / STEP_S)
    vibrato = note.bend - slide
    busy = np.minimum(np.sqrt(smoothed(vibrato**2, 0.15 / STEP_S)) / _FULL_VIBRATO, 1)
    slides = min(follow / _BOTH_AT, 1)
    # A run of keys that was heard as one note is melody, which no setting flattens.
    steps = np.where(np.abs(slide) > 0.75, np.rint(slide), 0)
    curve = along(steps + slides * (slide - steps) + follow * vibrato, len(frames))
    if note.slurred_from is not None and unit.held:
        leap = np.clip(note.slurred_from - note.key - curve[0], -_WIDEST_GLIDE, _WIDEST_GLIDE)
        curve += 0.5 * leap * np.exp(-np.arange(len(frames)) * (FRAME_S / _GLIDE_S))
    own = own_vibrato(unit, frames, follow) * along(1 - slides * busy * (unit.kind != "chirp"), len(frames))
    return np.asarray(smoothed(curve, 0.25 * STEP_S / FRAME_S) + own)


def level_curve(note: Note, unit: Unit, frames: NDArray[np.intp], follow: float, release_s: float) -> Floats:
    """Amplitude at each of the unit's `frames`, which start with the note and go on through its release.

    A held unit takes `follow` of the clip's curve, in dB. A struck one falls with the clip's as far, but keeps its own
    decay under a note that holds, until `follow` is nearly 1.
    """
    if note.written:
        flat = level_curve(replace(note, level=np.ones(1, np.float32), written=False), unit, frames, follow, release_s)
        return np.asarray(flat * along(note.level, len(frames)), np.float32)
    gate, top = min(round(note.length / FRAME_S), len(frames) - 1), _attack_points(note)
    heard = 20 * np.log10(note.level / note.peak + 1e-4)
    heard[: min(top, 2)] = heard[min(top, 2)]  # the analysis window blurs an attack over two points
    if not unit.held:
        heard[: np.argmax(heard > -0.3)] *= follow**4  # a strike does not swell
    clip, own = along(heard, len(frames)), unit.contour_at(frames)
    own = own - own[: gate + 1].max()
    lift = clip - own
    decibels = own + np.minimum(np.where(lift < 0, follow, follow if unit.held else follow**4) * lift, _MOST_BOOST_DB)
    # It is then released. Where the clip's note rings on in a rest, so does this one, as far as it follows.
    falls = np.full(len(frames) - gate - 1, -_DB_PER_NEPER * FRAME_S / release_s)
    if follow:
        ringing = np.diff(clip[gate : round((len(note.level) - 1) * STEP_S / FRAME_S)]) / min(2 * follow, 1)
        falls[: len(ringing)] = ringing.clip(falls[: len(ringing)], 0)
    decibels[gate + 1 :] = decibels[gate] + np.minimum(falls.cumsum(), own[gate + 1 :] - own[gate])
    return np.asarray(note.peak * 10 ** (decibels / 20), np.float32)
