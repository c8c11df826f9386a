"""Classifiers that say who is singing in five seconds of audio (after Heller, Ryzhik and Tesfai)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import librosa
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch import nn
from torch.nn import functional

from retimbre.audio.decode import Clip
from retimbre.system.devices import seeded
from retimbre_evaluation.measures import RATE, mono_of

EXCERPT_SECONDS = 5
_FRAMES_PER_SECOND = 50
_BANDS = 80
_FRAMES = EXCERPT_SECONDS * _FRAMES_PER_SECOND
_SUNG = 1e-3  # of the loudest frame's power
_LEAST_SUNG = 0.3  # the share of an excerpt that has to reach that
_FLOOR = 1e-4  # of an excerpt's mean. It hides the room's noise, which would give a recording away.
_STEPS = 300  # of the CNN's training
_BATCH = 16  # crops
_CROP = 96  # frames
Array = NDArray[Any]


@dataclass(frozen=True)
class Excerpts:
    """`spectrograms` is (count, bands, frames) of log power, each at one level. `octaves` has their median pitches."""

    starts: list[int]
    spectrograms: Array
    octaves: Array


def excerpts_of(clip: Clip, starts: Sequence[int] | None = None) -> Excerpts:
    """One for each second, where there is singing. An output is given its input's `starts`."""
    mono, hop = mono_of(clip), RATE // _FRAMES_PER_SECOND
    mono = np.pad(mono, (0, hop))  # at another rate, an output may come out a frame short
    power = librosa.feature.melspectrogram(y=mono, sr=RATE, n_fft=1024, hop_length=hop, n_mels=_BANDS)
    octaves = np.log2(librosa.yin(mono, fmin=60, fmax=1200, sr=RATE, frame_length=1024, hop_length=hop))
    loudness = power.sum(0)
    if starts is None:
        sung = loudness > _SUNG * loudness.max()
        every = range(0, len(sung) - _FRAMES, _FRAMES_PER_SECOND)
        starts = [start for start in every if sung[start : start + _FRAMES].mean() >= _LEAST_SUNG]
    cuts = [slice(start, start + _FRAMES) for start in starts]
    spectrograms = [np.log10(power[:, cut] / (power[:, cut].mean() + 1e-20) + _FLOOR) for cut in cuts]
    pitches = [np.median(octaves[cut][loudness[cut] >= 0.03 * loudness[cut].max()]) for cut in cuts]
    return Excerpts(list(starts), np.array(spectrograms, np.float32), np.array(pitches))


Judge = Callable[[Excerpts], Array]
"""Returns the number of each excerpt's singer."""


def _svm(spectrograms: Array, octaves: Array, singers: Array) -> Judge:
    """The paper's: 16 principal components of the whole spectrogram, and a support vector machine."""
    model = make_pipeline(PCA(min(16, len(spectrograms)), random_state=0), SVC(class_weight="balanced"))
    model.fit(spectrograms.reshape(len(spectrograms), -1), singers)
    return lambda heard: np.asarray(model.predict(heard.spectrograms.reshape(len(heard.spectrograms), -1)))


def _cnn(spectrograms: Array, octaves: Array, singers: Array) -> Judge:
    """The one that the paper proposes. It trains under random equalizers, so that tone alone does not decide."""
    every, labels = torch.from_numpy(spectrograms)[:, None], torch.from_numpy(singers)
    counts = labels.bincount()
    with seeded(0), torch.enable_grad():
        network = nn.Sequential()
        for inputs, outputs in ((1, 12), (12, 24), (24, 32)):
            network.extend([nn.Conv2d(inputs, outputs, 5, 2, 2), nn.BatchNorm2d(outputs), nn.ReLU()])
        network.extend([nn.AdaptiveAvgPool2d((None, 1)), nn.Flatten(), nn.Linear(32 * _BANDS // 8, len(counts))])
        optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
        for _ in range(_STEPS):
            chosen = torch.multinomial(1 / counts[labels], _BATCH, replacement=True)
            starts = torch.randint(_FRAMES - _CROP, (_BATCH, 1, 1, 1))
            crops = every[chosen].take_along_dim(starts + torch.arange(_CROP), 3)
            gains = functional.interpolate(0.4 * torch.randn(_BATCH, 1, 6), _BANDS, mode="linear")[..., None]
            optimizer.zero_grad()
            equalized = ((10**crops - _FLOOR).clamp(min=0) * 10**gains + _FLOOR).log10()
            functional.cross_entropy(network(equalized), labels[chosen]).backward()
            optimizer.step()
    network.eval().requires_grad_(False)
    return lambda heard: np.asarray(network(torch.from_numpy(heard.spectrograms)[:, None]).argmax(1).numpy())


def _pitch(spectrograms: Array, octaves: Array, singers: Array) -> Judge:
    """The singer whose median pitch is nearest. Where this one does well, the others may be hearing no more."""
    usual = np.array([np.median(octaves[singers == singer]) for singer in range(singers.max() + 1)])
    return lambda heard: np.asarray(np.abs(heard.octaves[:, None] - usual).argmin(1))


def train_judges(singers: Sequence[Sequence[Excerpts]]) -> dict[str, Judge]:
    """`singers` has, for each, the excerpts of each recording."""
    songs = [(number, song) for number, songs in enumerate(singers) for song in songs]
    spectrograms = np.concatenate([song.spectrograms for _, song in songs])
    octaves = np.concatenate([song.octaves for _, song in songs])
    labels = np.array([number for number, song in songs for _ in song.starts])
    return {name: fit(spectrograms, octaves, labels) for name, fit in (("svm", _svm), ("cnn", _cnn), ("pitch", _pitch))}
