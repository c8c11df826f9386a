"""What happens around any renderer: the limiter, the crossover, the edges, and safe files."""

import tracemalloc
from pathlib import Path

import numpy as np
import pyloudnorm
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.crossover import low_pass
from retimbre.dsp.edges import dc_offset, heal_seam
from retimbre.render.region import cut_region
from retimbre.render.stage import render
from retimbre.settings import Settings
from retimbre.system.progress import no_progress
from sounds import RATE, band, decibels, melody, noise, note, roughness, save

QUICK = {"quality": "draft"}


@pytest.fixture(scope="module")
def through(tmp_path_factory):
    """The shared stage around a renderer that returns `made`, whatever the clip."""
    scratch = tmp_path_factory.mktemp("scratch")

    def run(clip, made, rate=RATE, **settings):
        def renderer(dry, wet, *, rate, frames, progress):
            wet.append(made.reshape(len(made), -1)[:frames])
            return []

        with render(Clip(clip, rate), renderer, Settings(**settings), scratch=scratch, progress=no_progress) as done:
            return np.concatenate(list(done.blocks())).squeeze(), done.remarks

    return run


def buffer_of(samples, loop=False):
    buffer = DiskBuffer(1, Path(), loop=loop)
    buffer.append(samples[:, None])
    return buffer


@given(
    st.integers(0, 999), st.sampled_from([4000, 11_025, 48_000]), st.floats(-30, 3), st.booleans(), st.floats(0.1, 1)
)
def test_no_sample_passes_any_ceiling(through, seed, rate, ceiling, loop, mix):
    clip, made = 4 * noise(0.7, 2, seed, rate), noise(0.7, 2, seed + 1, rate) ** 3
    out, _ = through(clip, made, rate, ceiling=ceiling, loop=loop, mix=mix)
    assert 0 < float(np.abs(out).max()) <= 10 ** (ceiling / 20)


def test_a_few_db_are_limited_at_the_same_loudness_without_distorting_a_bass(through):
    swell = 1 + 0.8 * np.exp(
        -(((np.arange(8 * RATE) / RATE - 2.97) / 0.15) ** 2), dtype=np.float32
    )  # where blocks meet
    bass, meter = 4 * note(40, 8, harmonics=1), pyloudnorm.Meter(RATE)
    out, notes = through(bass, bass * swell)
    assert not notes and np.abs(out).max() == pytest.approx(10 ** (-0.3 / 20), rel=0.01)
    assert meter.integrated_loudness(out) == pytest.approx(meter.integrated_loudness(bass), abs=0.1)
    spectrum = np.abs(np.fft.rfft(out[round(2.5 * RATE) :][:RATE] * np.hanning(RATE)))
    assert spectrum[100:].max() < 10 ** (-50 / 20) * spectrum[40]


def test_a_limited_loop_has_one_gain_across_its_seam(through):
    frames = RATE + 17
    tone = 4 * note(300 * RATE / frames, frames / RATE, harmonics=1)
    burst = 1 + 0.8 * np.exp(-(((np.arange(frames) - 110) / 30) ** 2), dtype=np.float32)
    out, _ = through(tone, np.roll(tone, 37) * burst, loop=True)
    assert roughness(np.tile(out, 2)) < 1e-3 and np.abs(out[-80:]).max() < np.abs(out[RATE // 2 : -1000]).max() - 0.01


def test_a_tail_lies_over_what_follows_and_gives_way_to_it(through):
    clip, ring = 4 * note(330, 2, harmonics=1), note(500, 2, harmonics=1)
    out, _ = through(clip, ring, end=1, tail=0.5, keep_length=True)
    added = np.abs(out - clip)
    assert len(out) == len(clip) and not added[3 * RATE // 2 :].any() and np.abs(out).max() <= 10 ** (-0.3 / 20)
    assert added[RATE : 3 * RATE // 2].max() > 0.1 and roughness(out) < 1e-3


def test_none_of_the_clip_is_in_the_result(through):
    clip, made = noise(1), note(330, 1)
    assert np.abs(through(clip, np.concatenate([0 * made[:500], made[500:]]))[0][:500]).max() == 0
    assert np.corrcoef(through(clip, made)[0][200:-200], made[200:-200])[0, 1] > 1 - 1e-6


def test_parts_that_are_panned_hard_stay_apart(through):
    left, right, half = note(330, 2), note(440, 2), np.arange(2 * RATE) < RATE
    centre = 0.7 * note(196, 2)
    out, _ = through(np.stack([left + centre, right + centre], 1), np.stack([left * half, right * ~half], 1))
    assert not out[half, 1].any() and not out[~half, 0].any()


def test_a_clip_without_such_parts_decides_the_width(through):
    out, _ = through(np.stack([melody(1), 0.5 * melody(1)], 1), noise(1, 2))
    assert decibels(out[:, 1] - 0.5 * out[:, 0]) < decibels(out) - 40


@given(st.floats(30, 3000), st.booleans())
def test_the_crossover_has_no_delay_and_parts_at_its_frequency(hertz, loop):
    below, at, above = (note(round(hertz * ratio), 1, harmonics=1) for ratio in (0.5, 1, 1.6))
    with buffer_of(below + at + above, loop) as signal, signal.blank(1) as low:
        low_pass(signal, low, round(hertz), RATE)
        inside = slice(None) if loop else slice(5000, -5000)
        assert len(low) == RATE and np.abs(low.read(0, RATE)[:, 0] - below - at / 2)[inside].max() < 1e-3


@given(st.floats(30, 2000), st.sampled_from([0, -0.01, 0.3]))
def test_an_offset_is_found_and_a_lopsided_burst_is_not_one(hertz, offset):
    with buffer_of(note(hertz, 1) + np.float32(offset)) as signal:
        assert dc_offset(signal, RATE)[0] == pytest.approx(offset, abs=2e-4)
    with buffer_of(np.pad(note(hertz, 1) + np.float32(offset), (0, RATE // 4))) as burst:
        assert not dc_offset(burst, RATE).any()


@given(st.integers(0, 300_000), st.integers(1, 300_000), st.booleans())
def test_a_region_and_its_margins_are_the_sources_own_samples(tmp_path_factory, first, length, keep_length):
    clip, margin = noise(7), round(0.6 * RATE)
    settings = Settings(start=first / RATE, end=(first + length) / RATE, keep_length=keep_length)
    with cut_region(Clip(clip, RATE), settings, tmp_path_factory.getbasetemp(), no_progress) as region:
        before, after = region.dry.margins
        around = np.concatenate([before, *region.dry.blocks(), after])[:, 0]
        whole = np.concatenate(list(region.blocks(region.dry)))[:, 0]
    assert np.array_equal(around, clip[max(first - margin, 0) : first + length + margin])
    assert np.array_equal(whole, clip if keep_length else clip[first : first + length])


@given(st.integers(40, 1400), st.integers(1, 500))
def test_a_loop_that_joins_is_left_alone_and_one_that_does_not_loses_its_click(hertz, cut):
    tone = note(hertz, 1, harmonics=4)
    with buffer_of(tone, True) as whole, buffer_of(tone[:-cut], True) as broken:
        heal_seam(whole, RATE)
        heal_seam(broken, RATE)
        assert np.array_equal(whole.read(0, RATE)[:, 0], tone)
        assert roughness(broken.read(-5000, 5000)[:, 0]) < 1e-3 * np.abs(tone).max()


def test_memory_does_not_grow_with_the_length(tmp_path):
    def renderer(dry, wet, *, rate, frames, progress):
        for block in dry.blocks():
            wet.append(block * np.abs(block))
        return []

    peaks = []
    for seconds in (120, 480):
        clip, settings = Clip(6 * noise(seconds), RATE), Settings(mix=0.9, keep_below=100, ceiling=-1)
        tracemalloc.start()
        with render(clip, renderer, settings, scratch=tmp_path, progress=no_progress):
            peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_float_keeps_a_level_over_full_scale_and_integer_is_turned_down(engine, tmp_path):
    source = save(tmp_path / "hot.wav", 6 * melody(1))
    floats, integers = (stylize(engine, source, ["erhu"], tmp_path / name, QUICK) for name in ("a.wav", "a.flac"))
    loud, lowered = (soundfile.read(result.path)[0] for result in (floats, integers))
    assert floats.peak_db == pytest.approx(20 * np.log10(np.abs(loud).max()), abs=0.01)
    assert floats.peak_db > 3 and integers.notes[:-1] == floats.notes
    assert integers.peak_db < 0 and "so as not to clip" in integers.notes[-1]
    assert lowered == pytest.approx(loud * np.abs(lowered).max() / np.abs(loud).max(), abs=1e-5)


def test_nothing_is_overwritten_unless_asked(engine, tmp_path):
    source, example = save(tmp_path / "in.wav", melody(0.3)), save(tmp_path / "example.wav", note(220, 1))
    taken, before = (
        save(tmp_path / "taken.wav", noise(0.1)),
        {path: path.read_bytes() for path in tmp_path.glob("*.wav")},
    )
    (link := tmp_path / "link.wav").hardlink_to(source)
    for output, force, code in (
        (taken, False, "exists"),
        (source, True, "bad_output"),
        (link, True, "bad_output"),
        (example, True, "bad_output"),
    ):
        with pytest.raises(RetimbreError) as refusal:
            stylize(engine, source, [example], output, QUICK, force=force)
        assert refusal.value.code == code
    assert all(path.read_bytes() == data for path, data in before.items())
    with pytest.raises(RetimbreError, match="is an input"):
        stylize(engine, Clip(melody(0.3), RATE), [tmp_path], example, force=True)
    stylize(engine, source, [example], taken, QUICK, force=True)
    assert soundfile.info(taken).frames == soundfile.info(source).frames
    names = [stylize(engine, source, [example], tmp_path / "new", {"mix": 0}, force=True).path.name for _ in range(2)]
    assert names == ["in_example_1.wav", "in_example_2.wav"]


def test_a_file_that_appears_during_the_render_is_not_overwritten(engine, tmp_path):
    output = tmp_path / "out" / "a.wav"
    with pytest.raises(RetimbreError, match="already exists"):
        stylize(engine, Clip(melody(0.3), RATE), ["erhu"], output, QUICK, progress=lambda *_: output.write_text("mine"))
    assert [path.read_text() for path in output.parent.iterdir()] == ["mine"]


def test_keep_below_does_not_raise_the_crossovers_leak_for_a_sound_with_no_highs(through):
    clip, low = note(220, 2, harmonics=1) + band(noise(2), 14_000, 19_000) / 2, note(1000, 2, harmonics=1)
    result, _ = through(clip.astype(np.float32), low * np.hanning(len(low)).astype(np.float32), keep_below=9000)
    assert decibels(band(result, 900, 1100)[RATE // 2 : -RATE // 2]) < decibels(clip) - 60
