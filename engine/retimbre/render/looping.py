"""Giving a held note a seamless sustain loop."""

import numpy as np
import scipy.fft

from retimbre.dsp.edges import crossfaded
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.render.zone import GUARD, RATE

_FADE = RATE // 8
_SHORTEST = 0.6  # of the longest loop that fits
_EDGE = 0.01  # of correlation: what the longest loop is worth over the shortest, as it is heard less to go round


def _best_end(audio: Floats, start: int) -> int:
    """Where the sound is most like that before `start`, in waveform and level, and so at one place in its vibrato."""
    first = start + round(_SHORTEST * (len(audio) - start))
    model, later = audio[start - _FADE : start].T, audio[first - _FADE :].T
    size = scipy.fft.next_fast_len(later.shape[1], True)
    spectrum = (scipy.fft.rfft(later, size) * scipy.fft.rfft(model, size).conj()).sum(0)
    energy = np.r_[0, np.square(later).sum(0).cumsum(dtype=np.float64)]
    energy = energy[_FADE:] - energy[:-_FADE]
    likeness = 2 * scipy.fft.irfft(spectrum, size)[: len(energy)] / (energy + np.square(model).sum() + TINY)
    return first + int(np.argmax(likeness + np.linspace(0, _EDGE, len(energy))))


def with_loop(audio: Floats, start: int) -> tuple[Floats, tuple[int, int]]:
    """(frames, channels), changed so that it can go back to `start` from near its end, and that loop.

    The loop is tilted until its ends have one level. Its end is then crossfaded with what leads into its start.
    """
    end = _best_end(audio, start)
    audio, lead = audio[:end].copy(), audio[start - _FADE : start]
    tilt = np.clip(np.sqrt((np.square(lead).sum() + TINY) / (np.square(audio[-_FADE:]).sum() + TINY)), 0.5, 2)
    audio[start:] *= np.interp(np.arange(end - start), [0, end - start - _FADE], [1, tilt])[:, None].astype(np.float32)
    audio[-_FADE:] = crossfaded(audio[-_FADE:], lead)
    return np.concatenate([audio, audio[start : start + GUARD]]), (start, end)
