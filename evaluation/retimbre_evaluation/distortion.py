"""How far a voice is from a right answer that has the same words, but its own timing."""

from collections.abc import Sequence
from typing import Any

import librosa
import numpy as np
from numpy.typing import NDArray

from retimbre.audio.decode import Clip
from retimbre_evaluation.measures import RATE, mono_of

_BANDS = 40
_COEFFICIENTS = 16
_RANGE_DB = 70  # under the peak, that counts
_PAUSE_DB = 35  # under the loudest frame, from which a frame is a pause


def mel_cepstral_distortion(output: Clip, answer: Clip) -> float:
    """The mean distance in RMS dB between the two spectral envelopes, after dynamic time warping."""
    costs, path = librosa.sequence.dtw(_mel_cepstra(output), _mel_cepstra(answer))
    return float(costs[-1, -1] / len(path))


def spread_ratio(outputs: Sequence[Clip], answers: Sequence[Clip]) -> float:
    """How far the outputs' envelopes move, over how far the answers' do: the root of their global variance ratio.

    A voice that mumbles has less distortion than it deserves, and this shows it.
    """
    got, wanted = (np.concatenate([*map(_mel_cepstra, clips)], 1).std(1) for clips in (outputs, answers))
    return float((got / wanted).mean())


def _mel_cepstra(clip: Clip) -> NDArray[Any]:
    """(coefficients, frames), without the level or the pauses."""
    power = librosa.feature.melspectrogram(y=mono_of(clip), sr=RATE, n_fft=512, hop_length=RATE // 100, n_mels=_BANDS)
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(power, top_db=_RANGE_DB), n_mfcc=_COEFFICIENTS + 1)
    return np.asarray(cepstra[1:, librosa.power_to_db(power.sum(0), ref=np.max) > -_PAUSE_DB] / _BANDS**0.5)
