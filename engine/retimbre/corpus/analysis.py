"""Taking one pitched sound apart into a unit: partials, attack and noise."""

from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from retimbre.corpus.noise import extended, without_peaks
from retimbre.corpus.sinusoids import DEPTH, DRIFT_FRAMES, PITCH_HARMONICS, Spectrum, partials_of, separated, wavering
from retimbre.corpus.unit import (
    FRAME_S,
    HOP,
    LEVEL_S,
    LONG_LOOP_S,
    RATE,
    TOP_HZ,
    USUAL_RELEASE_S,
    Segment,
    Unit,
    level_of,
)
from retimbre.dsp.edges import continued, fade_in
from retimbre.dsp.resampling import warped
from retimbre.dsp.series import ramps, runs_of, smoothed
from retimbre.dsp.spectrum import TINY, Floats, decibels, hann, hertz_of, key_of, power_of
from retimbre.styles.examples import MAX_EXAMPLE_SECONDS

_WIDEST_HZ = 120  # to each side of a partial: under half of the frame rate
_ATTACK_S = 0.024  # for which a strike clicks
_SCRATCH_S = 0.15  # for which a bow or a breath may scratch
_WIDEST_VIBRATO = 1.0  # semitones to each side
_SCOOP = 0.08  # semitones to each side, that are kept of any other bend
_LEAST_SWINGS = 4  # across a note's pitch. With fewer, a bend is no vibrato.
_REFINEMENTS = 2  # passes over the pitch curve, each of which takes out most of what is left
_UNSTEADY = 2.2  # times a note's usual unsteadiness
_DRIFT_DB = 3.0  # in each octave of the partials: a loop that went further would say "wah" on each lap
_STEADY_FRAMES = 9  # 26 ms
_CUT = 384  # samples over which what rang into a recording is faded in
_LEAST_CLICK = 0.1  # of a click's power that is kept, where earlier notes seem to explain it all
_SOFTEST_HZ = 400  # No attack is eased in for longer than a cycle of this.
_SPOKEN_S = 0.08  # by which a struck note's partials have all peaked
_CROWDED_RING = 0.4  # of the noise among other notes, that stays under a struck one, as its room would


def _warped(segment: Segment, bend: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
    """The audio read at a speed that undoes a bend, and the frame that each of its own was read at."""
    clock = np.r_[0, np.cumsum(2 ** (bend / 12))]
    positions = np.interp(np.arange(int(clock[-1]) + 1), clock, np.arange(len(clock)))
    return warped(segment.audio, positions * HOP, HOP), positions


def _steadied(segment: Segment) -> tuple[Floats, NDArray[Any]]:
    """The audio at a steady pitch, so that each partial stays in its band; and the bend that it had.

    The bend that was heard is refined from the phases of the low harmonics.
    """
    bend = 0 * segment.bend if segment.decay and segment.bend.std() < _SCOOP else segment.bend
    frames, (audio, positions) = np.arange(len(bend)), _warped(segment, bend)
    hertz = hertz_of(segment.key) * np.arange(1, PITCH_HARMONICS + 1)
    hertz = hertz[: max(int((hertz < TOP_HZ).sum()), 1)]
    for _ in range(_REFINEMENTS):
        left = wavering(separated(audio[:1], hertz, _widths(segment, hertz))[0][0, :, : len(positions)], hertz)
        bend = bend + np.interp(frames, positions[: len(left)], left)
        audio, positions = _warped(segment, bend)
    return audio, np.interp(positions, frames, bend)


def _widths(segment: Segment, hertz: NDArray[Any]) -> NDArray[Any]:
    """Wide enough for a partial's own unsteadiness, narrower among other notes, and clear of the next partial."""
    gaps = np.abs(hertz[:, None] - hertz + np.diag(np.full(len(hertz), np.inf))).min(1)
    wanted = _WIDEST_HZ if segment.chirp else 10 + 0.006 * hertz if segment.interferers else 35 + 0.015 * hertz
    return np.asarray(np.minimum(wanted, np.minimum(gaps / 2.2, _WIDEST_HZ)))


def _wiener_gains(segment: Segment, hertz: NDArray[Any], widths: NDArray[Any]) -> Floats:
    """How much of each partial's amplitude is the note's own, where an interferer has a partial in the same band."""
    own, theirs = hertz_of(segment.key) / hertz, np.zeros(len(hertz))
    for key, level in segment.interferers:
        order = np.maximum(np.rint(hertz / hertz_of(key)), 1)
        theirs += (np.abs(hertz - order * hertz_of(key)) < 1.5 * widths) * (level / order) ** 2
    return np.asarray(own / np.sqrt(own**2 + theirs), np.float32)[:, None]


def _steady_stretch(envelopes: NDArray[np.complex64]) -> tuple[int, int]:
    """The ends of the longest stretch of (partials, frames) that has one tone, before the note is let go."""
    power = power_of(envelopes) + TINY
    octaves = np.add.reduceat(power, 2 ** np.arange(len(power).bit_length()) - 1)
    tones = decibels(smoothed(octaves.T, _STEADY_FRAMES) + 1e-5 * power.sum(0).mean())
    drift = np.abs(tones - np.average(tones, 0, power.sum(0))).mean(1)
    first, last = max(runs_of(drift <= max(_DRIFT_DB, np.percentile(drift, 40))), key=lambda run: run[1] - run[0])
    # Amplitudes are compressed, so that the upper partials count.
    roots = power[:, first:last] ** 0.25
    away = np.abs(roots - np.median(roots, 1, keepdims=True)).sum(0)
    steady = np.flatnonzero(maximum_filter1d(away, _STEADY_FRAMES) < _UNSTEADY * np.median(away))
    return first, first + int(steady.max(initial=(last - first) // 2))


def _sustain(contour: NDArray[Any], envelopes: NDArray[Any], struck: bool) -> tuple[int, int]:
    """The loop's first frame, and the count of frames."""
    usable = contour[: max(len(contour) - _STEADY_FRAMES, _STEADY_FRAMES)]
    threshold = usable.max() - 40 if struck else np.percentile(usable, 70) - 5
    loud, last = np.flatnonzero(usable >= threshold)[[0, -1]]
    first = loud
    if not struck and last - loud > 2 * _STEADY_FRAMES:
        first, last = loud + np.array(_steady_stretch(envelopes[:, loud:last]))
    last = max(last, min(first + _STEADY_FRAMES, len(contour) - 1))
    first = min(max(first, loud + round((last - loud) * (0.6 if struck else 0.3))), last - 2)
    return int(first), int(last) + 1


def _vibrato(bend: NDArray[Any], power: NDArray[Any]) -> NDArray[Any]:
    """A bend without its slides and drift, which belong to the example's music and would play out of tune."""
    for _ in range(2):
        bend = bend - smoothed(bend, DRIFT_FRAMES, power)
    swings = np.count_nonzero(np.diff(np.sign(bend[np.abs(bend) > 0.5 * np.abs(bend).mean()])))
    widest = _SCOOP + (min(2 * np.median(np.abs(bend)), _WIDEST_VIBRATO) if swings >= _LEAST_SWINGS else 0)
    return np.asarray(bend.clip(-widest, widest))


def _own_share(segment: Segment) -> float:
    """Of the amplitude of a click or a noise, which the notes that sound with it have too."""
    return float((1 + sum(level**2 for _, level in segment.interferers)) ** -0.5)


def _own_attack(segment: Segment, click: Floats) -> Floats:
    """A strike without the notes that rang before it or with it, and without the step at which it was cut out."""
    size = 4096
    spectrum, before = scipy.fft.rfft(click, size), segment.before[0, ::-1][: click.shape[1]]
    earlier = scipy.fft.rfft(before * np.exp(-np.square(np.arange(len(before)) / (_ATTACK_S * RATE))), size)
    power, earlier = (smoothed(power_of(one), 4) + TINY for one in (spectrum[0], earlier))
    spectrum *= np.sqrt(np.maximum(1 - earlier / power, _LEAST_CLICK))
    return _eased_in(scipy.fft.irfft(spectrum)[:, : click.shape[1]] * _own_share(segment))


def _attack_and_noise(segment: Segment, rest: Floats, level: NDArray[Any], struck: bool) -> tuple[Floats, Floats]:
    """What the partials leave: a strike's click as it is, and then noise, levelled as the partials are."""
    click = rest[:, : round(2.5 * _ATTACK_S * RATE) if struck else 0]
    attack = click * np.exp(-np.square(np.arange(click.shape[1], dtype=np.float32) / (_ATTACK_S * RATE)))
    click -= attack
    attack = _own_attack(segment, attack) if struck else attack
    noise = without_peaks(rest, 4096) * np.float32(_own_share(segment)) if segment.interferers else without_peaks(rest)
    if struck and segment.interferers:  # a string makes no noise of its own once it has been struck
        noise *= _CROWDED_RING + (1 - _CROWDED_RING) * np.exp(
            -np.arange(noise.shape[1], dtype=np.float32) / (_SCRATCH_S * RATE)
        )
    noise /= ramps(np.r_[level, level[-1]], HOP)
    # After the attack, a burst in it is another instrument's, or would come round with every loop.
    power = level_of(noise)
    gains = np.sqrt(np.minimum(2 * np.median(power) / power + (np.arange(len(power)) * FRAME_S < _SCRATCH_S), 1))
    return attack / np.float32(level.max()), noise * ramps(smoothed(np.r_[gains, gains[-1]], 2), HOP)


def _from_silence(segment: Segment, audio: Floats) -> Floats:
    """Without a step where it was cut. What rang before it is faded in, and for a held note that is all of it."""
    audio, before, count = audio.copy(), segment.before, min(_CUT, audio.shape[1])
    if before.shape[1] > 4 * _CUT and np.abs(before[:, -_CUT:]).max() > 1e-3 * np.abs(audio).max():
        sides = before[:, -2 * _CUT :].astype(np.float64)
        ringing = [continued(side, count) for side in sides] if segment.decay else audio[:, :count]
        audio[:, :count] -= ringing * (1 - fade_in(count).T)
    return _eased_in(audio)


def _eased_in(audio: Floats) -> Floats:
    """It rises within one cycle of the frequency that it is heard at, so a strike stays as hard or soft as it was."""
    power, hertz = (
        power_of(scipy.fft.rfft(audio[0, :1024] * hann(2048)[1024:][: audio.shape[1]], 1024)),
        scipy.fft.rfftfreq(1024, 1 / RATE),
    )
    heard_hz = max(np.average(hertz, weights=power * hertz + TINY), _SOFTEST_HZ)
    rise = np.sin(np.pi / 2 * np.minimum(np.arange(audio.shape[1]) * heard_hz / RATE, 1)) ** 2
    return np.asarray(audio * rise, np.float32)


def unit_of(segment: Segment) -> Unit:
    """A chirp is kept whole, with its glides and its quick changes of level."""
    root, chirp, struck = float(hertz_of(segment.key)), segment.chirp, bool(segment.decay)
    span_s = 0.25 if chirp else max(LEVEL_S, 2 / root)
    audio, bend = _steadied(segment)
    recording = _from_silence(segment, audio)
    if not struck and not chirp:  # it keeps no click of its own, so the cut's would be in every partial
        audio = recording
    spectrum = Spectrum(audio[0], root, struck=struck)
    hertz = harmonics = spectrum.harmonics()
    if struck and not segment.interferers:
        hertz = np.r_[harmonics, spectrum.overtones(harmonics, segment.before[0])]
    envelopes, rest = separated(audio, hertz, widths := _widths(segment, hertz))
    contour = decibels(level_of(audio, span_s))
    loop, frames = (0, len(contour)) if chirp else _sustain(contour, envelopes[0], struck)
    envelopes = envelopes[: 2 if segment.stereo else 1, :, :frames] * _wiener_gains(segment, hertz, widths)
    if struck and segment.interferers:  # a partial that grows after the strike has another note in it
        sizes = np.abs(envelopes[0]) + TINY
        envelopes *= np.minimum(sizes[:, : round(_SPOKEN_S / FRAME_S)].max(1, keepdims=True) / sizes, 1)
    power = power_of(envelopes[0])
    audible = power.mean(1) > DEPTH * power.mean(1).max()
    series = int(np.flatnonzero(np.r_[True, audible[1 : len(harmonics)]])[-1]) + 1
    audible[:series] = True

    level = np.sqrt(smoothed(power.sum(0) / 2, max(span_s, 0 if struck else 0.06) / FRAME_S / 2) + TINY)
    level = np.maximum(level, 1e-3 * level.max())
    partials, root = partials_of(envelopes[:, audible] / level, hertz[audible], series)
    attack, noise = _attack_and_noise(segment, rest[:, : frames * HOP], level, struck)
    if not chirp and (missing := round(LONG_LOOP_S / FRAME_S) - (frames - loop)) > 0:
        noise = extended(noise, loop * HOP, missing * HOP)
    recording = recording[:, : frames * HOP] / ramps(np.r_[level, level[-1]], HOP)
    bend = bend[:frames] if chirp else np.zeros(frames) if struck else _vibrato(bend[:frames], level**2)
    return Unit(
        key=float(key_of(root)),
        kind="chirp" if chirp else "struck note" if struck else "held note",
        partials=partials,
        attack=attack,
        noise=noise,
        contour=(2 * decibels(level / level.max())).astype(np.float32),
        bend=bend.astype(np.float32),
        loop=loop,
        decay=segment.decay,
        release_s=segment.release_s or USUAL_RELEASE_S,
        quality=segment.weight * min(max(spectrum.purity(harmonics), 1e-3), 1),
        recording=None if segment.interferers else recording,
        level_db=segment.level_db + 2 * float(decibels(level.max())),
        slur=segment.slur,
        start_s=segment.example * MAX_EXAMPLE_SECONDS + segment.start / RATE,
        length_s=segment.audio.shape[1] / RATE,
        wander=float(segment.bend.std()),
    )
