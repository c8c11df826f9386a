"""The control to beat: a matching equalizer, and nothing else."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import firwin2, oaconvolve

from retimbre.audio.decode import Clip
from retimbre.dsp.mel import band_centres
from retimbre.methods.mel.examples import example_windows
from retimbre.styles.examples import Example, gather

_RANGE_DB = 24  # by which a band is moved, at the most
_SMOOTHING_BANDS = 16  # as a standard deviation, so that it matches no single partial


def _long_term_db(examples: Sequence[Example]) -> NDArray[np.float64]:
    power = sum(mel.double().square().sum(0).numpy() for mel in example_windows(examples))
    smooth = gaussian_filter1d(power, _SMOOTHING_BANDS)
    return np.asarray(10 * np.log10(smooth / smooth.mean() + 1e-7))


def equalized(clip: Clip, examples: Sequence[Example]) -> Clip:
    """The clip through a linear-phase filter that gives it the examples' long-term spectrum, at its own level."""
    gains = 10 ** ((_long_term_db(examples) - _long_term_db(gather([clip])[0])).clip(-_RANGE_DB, _RANGE_DB) / 20)
    hertz = np.linspace(0, clip.rate / 2, 4097)
    taps = firwin2(4095, hertz, np.interp(hertz, band_centres().numpy(), gains), fs=clip.rate)
    samples = oaconvolve(clip.samples, taps[:, None], "same", axes=0)
    return Clip((samples * clip.samples.std() / samples.std()).astype(np.float32), clip.rate, clip.name)
