"""Spectral proxies for a good transfer. The unchanged clip scores melody 1, rhythm 1 and timbre 0."""

from dataclasses import dataclass
from typing import Any

import librosa
import numpy as np
import soxr
from numpy.typing import NDArray

from retimbre.audio.decode import Clip

RATE = 16_000
_HOP = 256  # samples: 16 ms
_RANGE_DB = 60  # under the peak, that counts


@dataclass(frozen=True)
class Features:
    chroma: NDArray[Any]
    onsets: NDArray[Any]
    timbre: NDArray[Any]
    mel_power: NDArray[Any]


def mono_of(clip: Clip, rate: int = RATE) -> NDArray[Any]:
    """Every measure hears a clip like this: in mono, and at one level."""
    mono = soxr.resample(clip.samples.reshape(len(clip.samples), -1).mean(1), clip.rate, rate)
    return np.asarray(mono * (0.05 / (mono.std() + 1e-9)))


def features_of(clip: Clip) -> Features:
    mono = mono_of(clip)
    power = librosa.feature.melspectrogram(y=mono, sr=RATE, n_fft=1024, hop_length=_HOP, n_mels=64)
    decibels = librosa.power_to_db(power, ref=np.max, top_db=_RANGE_DB)
    cepstra = librosa.feature.mfcc(S=decibels, n_mfcc=20)
    return Features(
        chroma=librosa.feature.chroma_cqt(y=mono, sr=RATE, hop_length=_HOP, tuning=0, norm=2),
        onsets=np.convolve(librosa.onset.onset_strength(S=decibels), np.hanning(7), mode="same"),
        timbre=np.concatenate([cepstra[1:].mean(1), cepstra.std(1), 3 * np.abs(np.diff(cepstra)).mean(1)]),
        mel_power=power,
    )


def kept(output: Features, content: Features) -> dict[str, float]:
    return {
        "melody": _correlation(output.chroma, content.chroma),
        "rhythm": _correlation(output.onsets, content.onsets),
    }


def score(output: Features, content: Features, example: Features) -> dict[str, float]:
    """Melody and rhythm are correlations with the clip. Timbre is the share of the way to the example that was gone."""
    left, whole = (np.linalg.norm(x.timbre - example.timbre) for x in (output, content))
    return kept(output, content) | {"timbre": float(1 - left / whole) if whole else 0.0}


def mel_distance(output: Features, answer: Features) -> float:
    """The mean absolute difference in dB of two mel spectrograms, floored _RANGE_DB under the answer's peak."""
    floor = answer.mel_power.max() * 10 ** (-_RANGE_DB / 10)
    first, second = np.maximum(_aligned(output.mel_power, answer.mel_power), floor)
    return float(np.abs(10 * np.log10(first / second)).mean())


def _correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Pearson's, or 0 if either never changes."""
    both = _aligned(first, second).reshape(2, -1)
    return float(np.corrcoef(both)[0, 1]) if np.ptp(both, 1).all() else 0.0


def _aligned(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Stacked, over the frames that both have: an output at another rate may be a frame longer."""
    frames = min(first.shape[-1], second.shape[-1])
    return np.stack([first[..., :frames], second[..., :frames]])
