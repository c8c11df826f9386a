"""Properties of the sampler's own arithmetic."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playing import clip, tone
from retimbre.dsp.resampling import read_along
from retimbre.dsp.series import decaying_peak, local_maxima, ramps, runs_of, weighted_median
from retimbre.dsp.spectrum import band_weights, hertz_of, istft, key_of, power_of, spectral_peaks, stft
from retimbre.methods.sampler.arrangement import octaves_toward, thinned
from retimbre.methods.sampler.instrument import instrument_of
from retimbre.methods.sampler.tone import Tone
from retimbre.methods.sampler.unit import HOP
from retimbre.score.model import STEP_S, Note, Placement, spread_of
from retimbre.styles.examples import gather

seeds = st.integers(0, 10**6).map(np.random.default_rng)
CENTRE = Placement(np.ones((1, 1), np.float32), np.eye(2, 1, dtype=np.float32))


@given(seeds, st.integers(1, 3000), st.sampled_from([(64, 16), (256, 128)]))
def test_the_stft_inverts(rng, length, grid):
    audio = rng.standard_normal((2, length), np.float32)
    assert istft(stft(np.pad(audio, ((0, 0), (0, grid[1]))), *grid), grid[1], length) == pytest.approx(audio, abs=1e-4)


@given(st.floats(5, 100))
def test_a_peak_is_found_between_bins(place):
    power = power_of(stft(np.sin(2 * np.pi * place * np.arange(256) / 256), 256, 256, centred=False))
    _, [found], [height] = spectral_peaks(power, -20)
    assert found == pytest.approx(place, abs=0.03) and height == pytest.approx(1, abs=0.1)
    assert hertz_of(key_of(place)) == pytest.approx(place)


@given(seeds)
def test_bands_add_to_one(rng):
    assert band_weights(np.arange(0, 22_050, 50), np.sort(rng.uniform(30, 2e4, 6))).sum(0) == pytest.approx(1)


@given(st.lists(st.booleans(), max_size=30))
def test_runs_rebuild_their_mask(mask):
    rebuilt = [any(start <= at < stop for start, stop in runs_of(np.array(mask, bool))) for at in range(len(mask))]
    assert rebuilt == mask


@given(seeds, st.integers(1, 5))
def test_local_maxima_are_the_highest_around(rng, reach):
    x = rng.random(40)
    wanted = [at for at in range(40) if x[at] > 0.3 and x[at] == x[max(at - reach, 0) : at + reach + 1].max()]
    assert local_maxima(x, 0.3, reach).tolist() == wanted


@given(seeds)
def test_a_weighted_median_is_that_of_repeated_values(rng):
    values, counts = rng.random(9), 2 * rng.integers(0, 4, 9) + 1
    assert weighted_median(values, counts) == np.median(np.repeat(values, counts))


@given(seeds, st.floats(0.1, 6))
def test_a_peak_follower_is_its_recursion(rng, fall_db):
    power, held = rng.random(50) ** 8 + 1e-12, [0.0]
    for point in power:
        held.append(max(point, held[-1] * 10 ** (-fall_db / 10)))
    assert decaying_peak(power, fall_db) == pytest.approx(held[1:], rel=1e-4)


@given(seeds, st.integers(1, 9))
def test_reading_along_a_path_is_interpolation(rng, hop):
    audio, places = rng.standard_normal(200, np.float32), np.cumsum(rng.uniform(0, 2 * hop, 10))
    wanted = np.interp(ramps(places, hop), np.arange(200), audio)
    assert read_along(audio, places, hop) == pytest.approx(wanted, abs=1e-3)


@given(seeds)
def test_a_spread_has_the_correlation_that_it_was_made_from(rng):
    signals = rng.standard_normal((2, 2)) @ rng.standard_normal((2, 500))
    spread = spread_of(np.cov(signals))
    assert spread.T @ spread == pytest.approx(np.corrcoef(signals), abs=1e-4)


def random_notes(rng):
    notes = []
    for start in np.sort(rng.uniform(0, 3, rng.integers(1, 25))):
        level = np.full(rng.integers(3, 50), rng.uniform(0.01, 1), np.float32)
        notes.append(Note(start, len(level) * STEP_S, rng.uniform(48, 90), 0 * level, level, CENTRE))
    return notes


@given(seeds, st.integers(1, 4))
def test_thinning_keeps_to_its_voices(rng, voices):
    kept = thinned(random_notes(rng), voices)
    for group in combinations(kept, voices + 1):
        assert max(note.start for note in group) >= min(note.end for note in group) - 1e-9


@given(seeds, st.floats(21, 120))
def test_a_melody_moves_only_toward_the_example_and_stays_on_the_keyboard(rng, key):
    [note] = random_notes(rng)[:1]
    moved = note.key + 12 * octaves_toward([note], [key])
    assert abs(moved - key) <= abs(note.key - key) and 42 <= moved <= 108


@pytest.fixture(scope="module")
def unit():
    return instrument_of(gather([clip(tone(60, 0.6, vibrato=0.3))])[0]).units[0]


@given(st.floats(25, 100), st.integers(0, 900), st.integers(1, 200))
def test_a_tone_is_the_same_however_it_is_cut_up(unit, key, first, cut):
    sound = Tone(unit, key, formants=0.9, tilt_db=0, rng=np.random.default_rng(0)).sound
    whole = sound(first, first + cut + 5, 2)
    assert np.abs(whole[:, cut * HOP :] - sound(first + cut, first + cut + 5, 2)).max() < 1e-4 < np.abs(whole).max()
