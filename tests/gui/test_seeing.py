"""The spectrogram, the waveform, the meter and the beat grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retimbre.audio.decode import Clip
from retimbre.audio.encode import Destination
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.audio.writer import Audio
from retimbre.plot import HIGHEST_HZ, LOWEST_HZ, overview
from retimbre_gui.playback.sound import outline_of
from retimbre_gui.state.grid import Grid
from retimbre_gui.widgets.meter import Meter
from retimbre_gui.widgets.sound_painting import extremes
from sounds import RATE, melody, note

grids = st.builds(Grid, st.floats(20, 999), st.tuples(st.integers(1, 13), st.sampled_from([2, 4, 8, 16])))


def test_a_sub_bass_is_drawn_at_its_pitch_its_time_and_its_level():
    tones = (30.9, 41.2, 150, 1000)
    decibels = overview(Clip(np.concatenate([note(hertz, 1, harmonics=1) for hertz in tones]), RATE)).decibels
    hertz = np.geomspace(LOWEST_HZ, HIGHEST_HZ, len(decibels))
    columns = decibels[:, ((np.arange(4) + 0.5) / 4 * decibels.shape[1]).astype(int)]
    assert hertz[columns.argmax(0)] == pytest.approx(tones, rel=0.08)
    assert np.ptp(columns.max(0)) < 3
    assert columns[np.searchsorted(hertz, 55), 0] < columns[:, 0].max() - 30


@given(st.integers(1, 5000), st.integers(1, 300), st.floats(0, 0.999))
def test_a_lone_peak_is_in_the_waveform_at_any_width(frames, columns, place):
    samples = np.zeros((frames, 2), np.float32)
    samples[at := int(place * frames), 1] = -0.5
    lows, highs = extremes(outline := outline_of(samples), np.linspace(0, 1, columns + 1))
    assert (lows.min(), highs.max(), len(lows)) == (-0.5, 0, columns)
    assert (lows.argmin() + 0.5) / columns == pytest.approx(at / frames, abs=2 / outline.shape[1] + 1 / columns)


def test_the_meter_holds_an_over_until_it_is_cleared(qapp, monkeypatch):
    monkeypatch.setattr("retimbre_gui.widgets.meter._HOLD_S", -1)
    meter = Meter()
    meter.show_peaks([0.1, 0.5])
    assert meter.held == pytest.approx(-6.02, abs=0.01)
    meter.show_peaks([2, 0])
    over = meter.held
    meter.rest()
    meter.show_peaks([0.1, 0.1])
    assert meter.held == over == pytest.approx(6.02, abs=0.01)
    meter.clear()
    meter.show_peaks([0.1, 0.1])
    assert meter.held == pytest.approx(-20)


@given(grids, st.floats(0, 3600), st.floats(0.001, 100))
def test_a_snapped_time_is_near_and_its_name_reads_back(grid, seconds, least_s):
    step, snapped = grid.step(least_s), grid.snapped(seconds, least_s)
    assert step >= least_s * (1 - 1e-9) and abs(snapped - seconds) <= step / 2 + 1e-9
    bar, beat, quarter = (*(int(count) - 1 for count in grid.name_of(snapped).split(".")), 0, 0)[:3]
    assert bar * grid.bar_s + (beat + quarter / 4) * grid.beat_s == pytest.approx(snapped)


def test_a_region_snaps_to_the_files_tempo_or_to_one_that_is_typed(alone, tmp_path):
    samples = melody(4.8)[:, None].astype(np.float32)
    audio = Audio([samples], RATE, 1, len(samples), "", Metadata(tempo=Tempo(100, 8)))
    alone.open(Destination(tmp_path / "loop.wav", "").save(audio, 1).path)
    view, session = alone.window.try_.stage, alone.app_state.session
    assert view.tempo.value() == 100
    alone.drag(view.timeline, 1.23, 2.37)
    assert session.region == pytest.approx((1.2, 2.4), abs=1e-9)
    alone.type(view.tempo, "60")
    alone.drag(view.timeline, 3.04, 3.95)
    assert session.region == (3, 4)
    alone.click(view.snap)
    alone.drag(view.timeline, 0.54, 1.95)
    assert session.region == pytest.approx((0.54, 1.95), abs=0.01)
    alone.type(view.tempo, "0")
    assert view.timeline.grid is None and not view.snap.isEnabled()
