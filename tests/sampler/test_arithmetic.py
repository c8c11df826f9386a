"""Properties of the sampler's own arithmetic."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playing import clip, tone
from retimbre.corpus.additive import resynthesized
from retimbre.corpus.survey import corpus_of
from retimbre.corpus.unit import HOP
from retimbre.dsp.recursive import decaying_peak
from retimbre.dsp.resampling import read_along
from retimbre.dsp.series import local_maxima, ramps, runs_of, weighted_median
from retimbre.dsp.spectrum import band_weights, hertz_of, istft, key_of, power_of, spectral_peaks, stft
from retimbre.methods.sampler.plan import octaves_toward, thinned
from retimbre.score.events import KEY, TIME, Event, Kind, rows_of
from retimbre.score.model import spread_of
from retimbre.score.pitch import cheapest_path
from retimbre.styles.examples import gather
from sounds import decibels

seeds = st.integers(0, 10**6).map(np.random.default_rng)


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
    times = np.sort(rng.uniform(0, 3, rng.integers(1, 25)))
    starts = rows_of([Event(time, Kind.START, 0, rng.uniform(48, 90), rng.uniform(0.01, 1)) for time in times])
    return starts, rng.integers(3, 50, len(times)) * 0.02


@given(seeds, st.integers(1, 4))
def test_thinning_keeps_to_its_voices(rng, voices):
    starts, lengths = random_notes(rng)
    kept = thinned(starts, lengths, np.full(len(starts), voices))
    spans = [(start, start + length) for start, length in zip(starts[:, TIME], kept, strict=True) if length]
    assert spans and (kept <= lengths).all()
    for group in combinations(spans, voices + 1):
        assert max(start for start, _ in group) >= min(end for _, end in group) - 1e-9


@given(seeds, st.floats(21, 120))
def test_a_melody_moves_only_toward_the_example_and_stays_on_the_keyboard(rng, key):
    starts, lengths = random_notes(rng)
    moved = starts[0, KEY] + 12 * octaves_toward(starts[:1], lengths[:1], [key])
    assert abs(moved - key) <= abs(starts[0, KEY] - key) and 42 <= moved <= 108


@pytest.fixture(scope="module")
def unit():
    return corpus_of(gather([clip(tone(60, 0.6, vibrato=0.3))])[0]).units[0]


@given(st.floats(25, 100), st.integers(0, 900), st.integers(1, 200))
def test_a_resynthesis_is_the_same_however_it_is_cut_up(unit, key, first, cut):
    whole, last = (resynthesized(unit, key, at, first + cut + 5) for at in (first, first + cut))
    assert np.abs(whole[:, cut * HOP :] - last).max() < 1e-4 < np.abs(whole).max()


def test_at_its_own_key_a_resynthesis_is_in_phase_with_the_recording(unit):
    middle = unit.recording[:, 50 * HOP : 150 * HOP]
    assert decibels(resynthesized(unit, unit.key, 50, 150) - middle) < decibels(middle) - 30


@given(seeds, st.floats(0.01, 1), st.floats(0, 2))
def test_the_cheapest_path_is_that_of_a_search_through_all(rng, step, leap):
    costs = rng.random((5, 4))

    def total(path):
        return costs[range(5), path].sum() + np.minimum(step * np.abs(np.diff(path)), leap).sum()

    best = min(map(total, product(range(4), repeat=5)))
    assert total(cheapest_path(costs, step=step, leap=leap)) == pytest.approx(best, abs=1e-5)
