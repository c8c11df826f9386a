"""Properties of our own arithmetic and parsers."""

from pathlib import Path

import numpy as np
import pyloudnorm
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import sosfilt

from retimbre import RetimbreError
from retimbre.audio.biquads import Biquads
from retimbre.audio.buffer import DiskBuffer, resample
from retimbre.audio.encode import slug
from retimbre.audio.loudness import gated_power, k_weighting
from retimbre.dsp.matrices import transport
from retimbre.methods.choice import decide
from retimbre.methods.diffusion.solver import schedule, window_noise
from retimbre.methods.mel.windows import stylize_windows
from retimbre.methods.registry import TUNINGS
from retimbre.settings import SETTINGS, validate
from retimbre.styles.blend import shares
from sounds import noise

DIFFUSION = {"method": "diffusion"}
FLOATS = [setting for setting in SETTINGS.values() if setting.kind is float and setting.sound]


def buffer_of(rows, loop=False):
    buffer = DiskBuffer(rows.shape[1], Path(), loop=loop)
    buffer.append(rows)
    return buffer


@given(st.integers(1, 30), st.integers(-70, 70), st.integers(0, 70), st.booleans())
def test_a_buffer_reads_as_silence_or_itself_past_its_ends(length, start, count, loop):
    with buffer_of(np.arange(1, length + 1)[:, None], loop) as buffer:
        rows = buffer.read(start, start + count)[:, 0].tolist()
    assert rows == [at % length + 1 if loop or 0 <= at < length else 0 for at in range(start, start + count)]


@given(st.integers(500, 5000), st.floats(0.3, 3))
def test_a_resampled_loop_has_no_delay_and_no_seam(length, ratio):
    def cycles(count):
        return np.cos(2 * np.pi * 7 * np.arange(count) / count)[:, None]

    wanted = round(length * ratio)
    with buffer_of(cycles(length), True) as source, source.blank(1) as target:
        resample(source, target, wanted / length, wanted)
        assert len(target) == wanted
        assert np.abs(target.read(0, wanted) - cycles(wanted)).max() < 1e-3


@given(st.integers(1, 1500), st.booleans(), st.integers(1, 4))
def test_windows_cover_any_length_exactly_once(length, loop, batch):
    def method(mels, indices, tick):
        return 3 * mels

    method.batch_size = batch
    rows = np.random.default_rng(length).random((length, 2), np.float32)
    with buffer_of(rows, loop) as content, content.blank(2) as styled:
        stylize_windows(content, styled, method, lambda _: None)
        assert len(styled) == length
        assert np.abs(styled.read(0, length) - rows).max() < 1e-5


@pytest.mark.parametrize(("rate", "channels"), [(48_000, 1), (44_100, 2), (96_000, 5)])
def test_loudness_agrees_with_an_independent_meter(rate, channels):
    audio = noise(4, channels, rate=rate) * np.repeat(np.float32([1, 0.5, 0.01, 0]), rate)[:, None]
    ours = 10 * np.log10(gated_power(np.array_split(audio, 7), rate, channels)) - 0.691
    assert ours == pytest.approx(pyloudnorm.Meter(rate, "DeMan").integrated_loudness(audio), abs=0.05)


@given(st.sampled_from([4000, 44_100, 384_000]), st.lists(st.integers(0, 3000), min_size=1, max_size=4))
def test_biquads_in_blocks_of_any_size_agree_with_scipy(rate, sizes):
    audio = noise(1, 2)[: sum(sizes)] + np.float32(0.1)
    biquads = Biquads(k_weighting(rate), 2)
    ours = np.concatenate([biquads(block) for block in np.split(audio, np.cumsum(sizes))], 1).T
    assert np.allclose(ours, sosfilt(k_weighting(rate), audio, axis=0) if len(audio) else audio, atol=2e-5)


@given(st.integers(0, 999), st.integers(1, 6))
def test_transport_reaches_the_wanted_covariance(seed, size):
    got, wanted = (x @ x.T for x in np.random.default_rng(seed).normal(size=(2, size, 20)))
    matrix = transport(got, wanted, 1e-9)
    assert np.allclose(matrix @ got @ matrix.T, wanted, atol=1e-6)


@given(st.floats(0, 1), st.integers(1, 100))
def test_a_schedule_has_its_steps_and_falls(depth, steps):
    times = schedule(depth, steps)
    assert len(times) == steps and list(times) == sorted(set(times), reverse=True)
    assert times[-1] >= 0 and times[0] == pytest.approx(max(1000 * depth, steps) - 1, abs=0.5)


@given(st.integers(0, 2**24 - 1), st.integers(0, 3000))
def test_noise_depends_on_seed_and_window_alone_and_agrees_in_the_overlap(seed, index):
    first, second = window_noise(seed, [index, index + 1], (2, 4, 64))
    assert torch.equal(second, window_noise(seed, [index + 1], (2, 4, 64))[0])
    assert torch.equal(first[..., -8:], second[..., :8]) and not torch.equal(first[..., :8], second[..., :8])


@given(st.sampled_from(FLOATS), st.integers(0, 10_000))
def test_a_setting_is_the_same_as_text_and_as_a_32_bit_float(setting, place):
    value = round(setting.low + (setting.high - setting.low) * place / 10_000, 4)
    assert setting.parse(f" {value} ") == setting.parse(float(np.float32(value))) == value


@given(st.sampled_from(list(SETTINGS.values())), st.text() | st.floats() | st.integers() | st.booleans())
def test_any_value_is_legal_or_refused_with_the_range(setting, value):
    try:
        parsed = setting.parse(value)
    except RetimbreError as error:
        assert setting.span in str(error) and "\n" not in str(error)
    else:
        assert type(parsed) is setting.kind
        if setting.name == "curve":
            assert setting.parse(parsed) == parsed
        else:
            assert parsed in setting.choices if setting.choices else setting.low <= parsed <= setting.high


def test_a_flag_beats_quality_which_beats_the_preset_which_beats_the_backbone():
    tuning, stored = TUNINGS["riffusion"], {"steps": 7, "mix": 0.5}
    assert decide(DIFFUSION, {}, tuning).steps == tuning.standard_steps
    assert decide(DIFFUSION, stored, tuning).steps == 7
    assert decide(DIFFUSION | {"quality": "paper", "strength": 0.7}, stored, tuning).steps == 35
    chosen = decide(DIFFUSION | {"quality": "paper", "steps": 3}, stored, tuning)
    assert (chosen.steps, chosen.mix, chosen.guidance) == (3, 0.5, tuning.guidance)
    assert validate({"follow-level": "1", "end": None}) == {"follow_level": 1.0}
    with pytest.raises(RetimbreError, match="Did you mean strength"):
        validate({"strenght": 1})


@given(st.lists(st.floats(0.01, 1000), min_size=1, max_size=8))
def test_blend_shares_keep_their_proportions(weights):
    assert shares(weights) == pytest.approx([weight / sum(weights) for weight in weights], abs=5e-3)


def test_a_style_without_a_weight_takes_the_rest():
    assert shares([None, 0.3]) == (0.7, 0.3)
    assert shares([None, None]) == (0.5, 0.5)
    for weights in ([0, 0], [-1, 2], [None, 2], [float("inf")]):
        with pytest.raises(RetimbreError):
            shares(weights)


@given(st.text())
def test_a_slug_is_one_short_safe_piece_of_a_name(name):
    piece = slug(name)
    assert 0 < len(piece.encode()) <= 100
    assert not any(c.isspace() or c in '/\\:.*?"<>|\0' for c in piece)
