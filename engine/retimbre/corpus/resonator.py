"""A pitch for sounds that have none: the sound itself drives a bank of resonators, one for each harmonic."""

from dataclasses import replace

import numpy as np
import scipy.fft

from retimbre.corpus.noise import MOST_PEAK
from retimbre.corpus.ringing import without_ring
from retimbre.corpus.sinusoids import DRIFT_FRAMES, band_envelopes, partials_of
from retimbre.corpus.unit import FRAME_S, HOP, RATE, USUAL_RELEASE_S, Stroke, Unit
from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, Floats, hertz_of, key_of, power_of, stft

_FRAMES = 512  # 1.5 s, of which the last three quarters loop
_HARMONICS = 16  # one resonator for each
_KEYS = (52, 60)  # between which a unit is tuned, where a pitch is clearly heard
_BANDWIDTH = 0.01  # of the frequency, to each side: narrow enough to be a note, and wide enough to flutter as noise
_RING_S = 0.25  # the time constant of its fall to the level that the bed holds it at
_STROKE_LEVELS = (0, 0.6), (0.9, 3.0)  # beside the ring, at these sustains: it must stand out of a loud bed
_HELD_SUSTAIN = 0.3  # of its first level. A note that falls under it goes on dying away.


def _centre_key(audio: Floats) -> float:
    """Where a resonator has most to ring with, within the keys at which a pitch is clearly heard."""
    power = power_of(stft(audio[0], 2048, 1024)).sum(0)[6:400] + TINY
    return float(np.clip(np.average(key_of(np.arange(6, 400) * RATE / 2048), weights=power), *_KEYS))


def _attack(stroke: Stroke, sustain: float) -> Floats:
    audio = without_ring(stroke.audio)
    return audio * np.float32(min(np.interp(sustain, *_STROKE_LEVELS), MOST_PEAK / (np.abs(audio).max() + TINY)))


def resonated(stroke: Stroke | None, bed: Floats, sustain: float) -> Unit:
    """A note that starts with `stroke` and rings on, while the bed holds it at `sustain` of its first level."""
    key = _centre_key(stroke.audio if stroke else bed)
    drive = np.resize(bed[0], _FRAMES * HOP) * np.float32(max(sustain, 0.02))
    if stroke:
        drive[: stroke.audio.shape[1]] += 4 * stroke.audio[0, : len(drive)]
    spectrum = scipy.fft.rfft(drive)
    orders = np.arange(1, _HARMONICS + 1)
    hertz = orders * hertz_of(key)
    responses = 1 / (1 + 1j * scipy.fft.fftfreq(_FRAMES, FRAME_S) / (_BANDWIDTH * hertz[:, None])) ** 2
    envelopes, bins = band_envelopes(spectrum, hertz, responses)
    wanted = np.sqrt(power_of(spectrum)[bins].mean(1)) / orders
    wanted[:2] = np.maximum(wanted[:2], wanted.max() * np.array([1, 0.5]))
    # Noise through so narrow a filter fades in and out. Half of that, in dB, is enough to keep it alive.
    envelopes /= np.sqrt(np.abs(envelopes) * smoothed(np.abs(envelopes).T, DRIFT_FRAMES).T) + TINY
    envelopes *= wanted[:, None].astype(np.float32)
    envelopes /= np.sqrt(power_of(envelopes).sum(0).mean() / 2) + TINY
    partials = partials_of(envelopes[None], hertz, len(hertz))[0]
    # The noise also pulls each resonator's pitch about. Only its quick flutter is kept, so that the note is in tune.
    steps = np.diff(partials.phases, axis=0, prepend=partials.phases[:1])
    phases = partials.phases[0] + (steps - smoothed(steps, DRIFT_FRAMES / 2.5)).cumsum(0)
    partials = replace(partials, ratios=orders.astype(np.float64), phases=phases)
    ages = np.arange(_FRAMES) * FRAME_S
    fall = np.exp(-ages / _RING_S)
    return Unit(
        key=key,
        kind="resonance",
        partials=partials,
        attack=_attack(stroke, sustain) if stroke else np.zeros((2, 0), np.float32),
        noise=np.zeros((2, _FRAMES * HOP), np.float32),
        contour=(20 * np.log10(sustain + (1 - sustain) * fall)).astype(np.float32),
        bend=np.zeros(_FRAMES, np.float32),
        loop=_FRAMES // 4,
        decay=0 if sustain > _HELD_SUSTAIN else -6,
        release_s=USUAL_RELEASE_S,
        quality=1,
    )
