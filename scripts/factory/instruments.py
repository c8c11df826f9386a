"""Single notes of real instruments, edited from a sound font's recordings."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import hilbert, iirpeak, lfilter

from factory.signals import bandpassed, clock, faded, highpassed
from factory.sources import musescore
from retimbre.demo import RATE, Wave
from retimbre.dsp.spectrum import hertz_of

_RELEASE_S = 0.15  # under one turn of a font's loop, so that no repeat is heard
_DAMPING_S = 0.25  # a hand that comes down on a ringing string
_PITCH_HARMONICS = 4  # enough for a low note whose fundamental is weak
_AIR_TOP_HZ = 20_000
_AIR_BAND_HZ = 2000  # narrow enough for the spectrum to be about level across it
_AIR_STEP_DB = -4  # from one copy to the next: the slope of the font's violin, which has its own top
_NASAL_HZ = 1100  # an erhu's small, skin-covered body is strong here, and weak on its lowest notes
_NASAL_Q = 1.5
_NASAL_GAIN = 0.8  # of the resonance, added to the dry sound: 5 dB at its peak
_TREMOLO_S = 0.008  # a standard deviation: longer than a period, and far shorter than a cycle of vibrato
_LEVEL_S = 0.1  # another, which smooths the vibrato away
_LEVELLING = 0.75  # of the tremolo in dB that is taken out
_MOST_LEVELLING = 1.4  # as a gain, which leaves the attack and the release their shape
_ECHO_S = 0.19  # short enough for the repeats to colour the note itself
_ECHO_FEEDBACK = 0.7
_ECHO_COUNT = 6  # by then the high-pass filter has left little


@dataclass(frozen=True, eq=False)
class Note:
    """`samples` is at RATE, and `root` is the MIDI key that it sounds, with its fine tuning."""

    samples: Wave
    root: float


def _root_of(samples: Wave, key: float) -> float:
    """The mean pitch of the first harmonics, within half a semitone of `key`. A font's own fine tuning is rough."""
    mono, size = samples.reshape(len(samples), -1).mean(1), 2**20
    power = np.abs(np.fft.rfft(mono * np.hanning(len(mono)), size)) ** 2
    keys = key + np.linspace(-0.6, 0.6, 121)
    bins = np.outer(np.arange(1, _PITCH_HARMONICS + 1), hertz_of(keys)) * size / RATE
    return round(float(np.average(keys, weights=power[np.rint(bins).astype(int)].sum(0))), 2)


def _with_air(samples: Wave, root: float, top_hz: float) -> Wave:
    """Spectral band replication above `top_hz`, for a recording that stops there. Harmonics land on harmonics."""
    fundamental, age = float(hertz_of(root)), np.arange(len(samples)) / RATE
    step_hz = fundamental * round(_AIR_BAND_HZ / fundamental)
    band = hilbert(bandpassed(samples, top_hz - step_hz, top_hz, 8))
    for copy in range(1, round((_AIR_TOP_HZ - top_hz) / step_hz) + 1):
        shifted = (band * np.exp(2j * np.pi * copy * step_hz * age)).real
        samples = samples + 10 ** (copy * _AIR_STEP_DB / 20) * shifted
    return samples


def _without_rumble(samples: Wave, key: float) -> Wave:
    """High-passed an octave under the note. Not for a pluck, at which the filter would ring."""
    return highpassed(samples, float(hertz_of(key - 12)))


def held(name: str, top_hz: float | None = None, semitones: int = 0) -> Note:
    """The whole recording, and then a release. `top_hz` is where the recording stops, if that is audible."""
    recording = musescore(name)
    key = recording.key + semitones
    samples = _without_rumble(recording.resampled(semitones, _RELEASE_S), key)
    root = _root_of(samples, key)
    if top_hz:
        samples = _with_air(samples, root, top_hz * 2 ** (semitones / 12))
    return Note(faded(samples, len(samples) / RATE, _RELEASE_S), root)


def _levelled(samples: Wave) -> Wave:
    """With less of the tremolo that a violin's body makes of vibrato, which stays when the sampler evens the pitch."""
    fast, slow = (np.sqrt(gaussian_filter1d(samples**2, seconds * RATE)) for seconds in (_TREMOLO_S, _LEVEL_S))
    return np.asarray(samples * np.clip((slow / fast) ** _LEVELLING, 1 / _MOST_LEVELLING, _MOST_LEVELLING))


def nasal(name: str) -> Note:
    """A violin's note with some of an erhu's colour."""
    note = held(name)
    resonance = lfilter(*iirpeak(_NASAL_HZ, _NASAL_Q, fs=RATE), note.samples)
    return Note(_levelled(note.samples + _NASAL_GAIN * resonance) / (1 + _NASAL_GAIN), note.root)


def plucked(name: str, seconds: float) -> Note:
    """At most that long."""
    recording = musescore(name)
    samples = faded(recording.resampled(more_s=_RELEASE_S), seconds, _DAMPING_S)
    return Note(samples, _root_of(samples, recording.key))


def struck(name: str) -> Note:
    """A recording that dies away by itself."""
    recording = musescore(name)
    samples = recording.resampled()
    return Note(faded(samples, len(samples) / RATE, 0.02), _root_of(samples, recording.key))


def section(name: str, seconds: float) -> Note:
    """In stereo, from the recordings whose names add L and R."""
    left, right = musescore(name + "L"), musescore(name + "R")
    samples = _without_rumble(np.stack([left.resampled(), right.resampled()], 1), left.key)
    samples = faded(samples, seconds, _RELEASE_S)
    return Note(samples, _root_of(samples, left.key))


def echoed(name: str, seconds: float) -> Note:
    """That much of a note, through a delay whose repeats grow thinner."""
    note = held(name)
    repeat = faded(note.samples, seconds, _RELEASE_S)
    sound = np.zeros_like(clock(seconds + _ECHO_COUNT * _ECHO_S + 0.01))
    for count in range(_ECHO_COUNT + 1):
        sound[round(count * _ECHO_S * RATE) :][: len(repeat)] += repeat
        repeat = _ECHO_FEEDBACK * highpassed(repeat, float(hertz_of(note.root)) * (1.5 + count))
    return Note(faded(sound, len(sound) / RATE, _RELEASE_S), note.root)
