"""What every render promises, by every method of the registry, in the order of docs/rendering.md."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyloudnorm
import pytest
import soundfile
import torch

from asking import stylize
from retimbre import Clip
from retimbre.engine import Engine
from retimbre.methods.mel.examples import example_windows
from retimbre.methods.mel.profile import Profile
from retimbre.methods.registry import METHODS
from retimbre.methods.voice.conversion import Generator
from retimbre.styles.blend import blend_of
from retimbre.styles.format import read_preset
from retimbre.styles.library import FACTORY
from sounds import RATE, band, decibels, envelope, melody, noise, note, roughness, save

JOIN = round(0.003 * RATE)
ERHU = np.concatenate([example.mono for example in read_preset(FACTORY / "erhu.safetensors").examples])
DARK = Clip(band(ERHU, 20, 7000), RATE)
"""The erhu with nothing above 12 kHz, where `roughness` listens for clicks."""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return Engine("cpu", tmp_path_factory.mktemp("promises"))


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def rendered(engine, method):
    """A render by the method, as quick as it can be. A method that needs a voice gets an untrained one."""

    def render(source, style="erhu", output=None, **given):
        if any(learner.takes_source for learner in METHODS[method].learners):
            [preset] = blend_of([style], engine.library).presets
            style = Profile.of(list(example_windows(preset.examples))).stored_with(preset)
            voice = Generator()
            voice.averages[1, :16] = -1.5  # the target is far thinner under 1 kHz
            style = replace(style, generator=voice.vector().numpy())
        quick = {"method": method, "register": "clip"} | (
            {} if "quality" in given else {"quality": "draft", "steps": 1}
        )
        return stylize(
            engine, source if isinstance(source, Path) else Clip(source, RATE), [style], output, quick | given
        )

    return render


@pytest.fixture
def styled(rendered):
    return lambda samples, style="erhu", **given: rendered(samples, style, **given).audio


@pytest.mark.parametrize(("rate", "channels", "frames"), [(44_100, 1, 1), (8000, 3, 5), (96_000, 2, 50_001)])
def test_rate_channels_and_length_are_the_inputs(rendered, tmp_path, rate, channels, frames):
    source = save(tmp_path / "in.wav", noise(1, channels, rate=rate)[:frames], rate)
    info = soundfile.info(rendered(source, output=tmp_path / "out.wav").path)
    assert (info.samplerate, info.channels, info.frames, info.subtype) == (rate, channels, frames, "FLOAT")


def test_a_region_comes_back_alone_or_in_place(styled):
    clip, region = melody(3), {"start": 1.0, "end": 2.25}
    alone, whole = (styled(clip, **region, keep_length=keep)[:, 0] for keep in (False, True))
    first, last = RATE, round(2.25 * RATE)
    assert np.array_equal(whole[:first], clip[:first]) and np.array_equal(whole[last:], clip[last:])
    assert len(alone) == last - first and np.array_equal(whole[first + JOIN : last - JOIN], alone[JOIN:-JOIN])
    assert decibels(alone - clip[first:last]) > decibels(alone) - 10
    assert whole[[first, last - 1]] == pytest.approx(clip[[first, last - 1]], abs=1e-6) and not alone[[0, -1]].any()


def test_a_tail_lengthens_the_result_unless_it_loops_or_keeps_the_length(styled):
    clip = melody(0.6)
    assert len(styled(clip, tail=0.5)) == len(clip) + RATE // 2
    assert len(styled(clip, tail=0.5, loop=True)) == len(styled(clip, tail=0.5, end=0.3, keep_length=True)) == len(clip)


def test_a_short_clip_is_not_stretched(styled):
    clip = np.concatenate([np.zeros(RATE // 2, np.float32), note(440, 0.3), np.zeros(RATE // 5, np.float32)])
    out = styled(clip)[:, 0]
    assert abs(np.argmax(np.abs(out) > 0.1 * np.abs(out).max()) / RATE - 0.5) < 0.01
    strongest = np.abs(np.fft.rfft(out, RATE)).argmax()
    assert strongest == pytest.approx(440 * np.clip(round(strongest / 440), 1, 8), rel=0.006)  # one of its harmonics


@pytest.mark.parametrize(("style", "mix", "gain"), [("erhu", 1, 1), ("birds", 0.5, 0.01), ("water", 0.2, 8)])
def test_loudness_is_the_inputs(styled, style, mix, gain):
    clip, meter = gain * melody(2), pyloudnorm.Meter(RATE)
    out = styled(clip, style, mix=mix, ceiling=24)
    assert meter.integrated_loudness(out) == pytest.approx(meter.integrated_loudness(clip), abs=0.3)


def test_the_level_rises_and_falls_as_far_as_asked(styled):
    clip = note(330, 4) * np.repeat(np.float32([1, 0.1, 0.5, 0.05]), RATE)
    levels = {follow: envelope(styled(clip, "supersaw", follow_level=follow), RATE // 3)[1::3] for follow in (0, 1)}
    errors = {follow: np.ptp(level - envelope(clip, RATE // 3)[1::3]) for follow, level in levels.items()}
    assert errors[1] < 2 < errors[0]


@pytest.mark.parametrize("follow", [0, 0.7])
def test_silence_stays_silent(styled, follow):
    assert not styled(np.zeros((RATE, 2), np.float32)).any()
    out = styled(np.concatenate([note(330, 1), np.zeros(RATE, np.float32), note(440, 1)]), "birds", follow_level=follow)
    assert not out[round(1.1 * RATE) : round(1.99 * RATE)].any()
    assert decibels(out[: RATE // 2]) > -40


@pytest.mark.parametrize(("ceiling", "top_db"), [(None, 0), (-9, -9)])
def test_no_sample_passes_the_ceiling_and_a_lower_level_is_reported(rendered, ceiling, top_db):
    clip, meter = np.clip(8 * melody(1), -1, 1), pyloudnorm.Meter(RATE)
    result = rendered(clip, "steel-drum", ceiling=ceiling)
    assert np.abs(result.audio).max() <= 10 ** (top_db / 20)
    said = sum(float(line.split()[3]) for line in result.notes if line.startswith("Turned down by"))
    assert meter.integrated_loudness(result.audio) == pytest.approx(meter.integrated_loudness(clip) - said, abs=0.3)


def test_the_clips_own_lows_stay(styled):
    clip = note(50, 1, harmonics=1) + melody(1)
    out = styled(clip, "glass-bells", keep_below=150)[:, 0]
    assert decibels(band(out - clip, 30, 70)[5000:-5000]) < decibels(band(clip, 30, 70)) - 25
    assert decibels(band(out - clip, 300, 8000)) > decibels(band(clip, 300, 8000)) - 20


def test_an_lfe_passes_through_dry(styled):
    clip = np.stack([melody(0.5)] * 3 + [note(40, 0.5, harmonics=1)] + [0.3 * melody(0.5)] * 2, 1)
    out = styled(clip, start=0.1, tail=0.1)
    assert np.array_equal(out[:, 3], np.pad(clip[RATE // 10 :, 3], (0, RATE // 10)))


def images():
    tune, other = melody(2), np.roll(melody(2), 30_000)[::-1]
    return {
        "panned": np.stack([tune, 0.3 * tune], 1),
        "wide": np.stack([tune + 0.5 * other, 0.7 * (tune - 0.5 * other)], 1),
        "unrelated": np.stack([tune, other], 1),
        "anti-phase": np.stack([tune, -tune], 1),
        "surround": np.stack([tune, other, tune + other, 0.1 * tune, noise(2), 0.5 * noise(2, seed=1)], 1),
    }


@pytest.mark.parametrize("name", images())
def test_balance_and_width_are_kept(styled, name):
    clip = images()[name]
    out = styled(clip, "steel-drum")
    gains = [decibels(after) - decibels(before) for after, before in zip(out.T, clip.T, strict=True)]
    del gains[3:4]  # an LFE passes through dry
    assert np.ptp(gains) < 0.5 and abs(gains[0]) < 4
    assert np.corrcoef(out[:, :2].T)[0, 1] == pytest.approx(np.corrcoef(clip[:, :2].T)[0, 1], abs=0.05)


def test_a_moving_pan_is_followed_and_an_empty_channel_stays_empty(styled):
    tune, left = note(330, 2), np.arange(2 * RATE) < RATE
    out = styled(np.stack([tune * left, tune * ~left, 0 * tune], 1))
    first, second = out[RATE // 4 : 3 * RATE // 4], out[5 * RATE // 4 : 7 * RATE // 4]
    assert decibels(first[:, 0]) - decibels(first[:, 1]) > 20
    assert decibels(second[:, 1]) - decibels(second[:, 0]) > 20
    assert not out[:, 2].any()


@pytest.mark.parametrize("frames", [RATE // 5, RATE + 123, 6 * RATE + 7])
def test_a_loop_joins_its_start(styled, frames):
    clip = note(round(330 * frames / RATE) * RATE / frames, frames / RATE)
    out = styled(clip, DARK, loop=True, quality="standard")[:, 0]
    assert len(out) == frames
    joined = np.concatenate([out[-RATE // 5 :], out[: RATE // 5]])
    assert roughness(joined) < 1e-3 * np.abs(out).max()
    assert np.ptp(envelope(joined, RATE // 33)) < 3


@pytest.mark.parametrize("keep_length", [False, True])
def test_a_loop_that_is_cut_mid_cycle_has_no_click_at_its_seam_or_its_edges(styled, keep_length):
    first, last = RATE // 4, RATE // 4 + 22_083
    out = styled(note(330, 1), DARK, start=first / RATE, end=last / RATE, loop=True, keep_length=keep_length)[:, 0]
    loop = out[first:last] if keep_length else out
    assert max(roughness(np.tile(loop, 2)), roughness(out)) < 2e-3 * np.abs(out).max()


@pytest.mark.parametrize("style", ["erhu", "supersaw"])
def test_a_held_pad_does_not_dip_at_a_regions_edges(styled, style):
    pad = sum(note(hertz, 3, harmonics=5) for hertz in (220, 275, 330)) / 2
    out = styled(pad, style, start=1, end=2, keep_length=True)[:, 0]
    for edge in (RATE, 2 * RATE):
        assert envelope(out[edge - RATE // 10 : edge + RATE // 10], RATE // 50).min() > decibels(pad) - 4


@pytest.mark.parametrize("keep_length", [False, True])
def test_a_dc_offset_makes_no_thump(styled, keep_length):
    region = {"start": 0.3, "end": 1.2, "keep_length": keep_length}
    plain, offset = (styled(note(330, 1.5) + np.float32(dc), **region)[:, 0] for dc in (0, 0.2))
    assert offset.mean() == pytest.approx(0.2 * keep_length, abs=2e-3)
    thumps = [np.abs(band(np.pad(x - x.mean(), RATE), 10, 100)).max() for x in (plain, offset)]
    assert thumps[1] < 1.5 * thumps[0] + 1e-3


def test_the_seed_decides_the_audio(styled, rendered, method, tmp_path):
    clip = melody(1)
    first = styled(clip, seed=7, strength=0.7)
    torch.manual_seed(1)
    from_file = rendered(save(tmp_path / "in.wav", clip), output=tmp_path, seed="7", strength=float(np.float32(0.7)))
    assert np.array_equal(first[:, 0], soundfile.read(from_file.path, dtype="float32")[0])
    if method != "cyclebegan":  # a generator draws nothing
        assert not np.allclose(first, styled(clip, seed=8, strength=0.7), atol=1e-3)


@pytest.mark.parametrize("setting", ["mix", "strength"])
def test_zero_gives_the_input_back(styled, setting):
    clip = noise(0.5, 2)
    assert np.array_equal(styled(clip, **{setting: 0}), clip)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff"])
def test_the_file_holds_its_settings_and_no_path(rendered, method, tmp_path, suffix):
    example = save(tmp_path / "private" / "二胡.wav", note(220, 1))
    result = rendered(melody(0.3), str(example), tmp_path / f"out{suffix}", seed=5)
    with soundfile.SoundFile(result.path) as sound:
        recipe = json.loads(sound.comment)
    backbone = next(iter(METHODS[method].backbones), None)
    assert (recipe["styles"], recipe["backbone"], recipe["settings"]) == ([["二胡", 1]], backbone, result.settings)
    assert recipe["settings"]["seed"] == 5
    assert b"private" not in result.path.read_bytes()
