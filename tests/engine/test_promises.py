"""What every render promises, in the order of docs/rendering.md."""

import json
import tracemalloc

import numpy as np
import pyloudnorm
import pytest
import soundfile
import torch
from scipy.signal import butter, correlate, hilbert, sosfiltfilt

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.dsp.mel import HOP
from retimbre.dsp.mel import RATE as MODEL_RATE
from retimbre.methods.choice import decide
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.registry import TUNINGS
from retimbre.progress import no_progress
from retimbre.render import render
from sounds import RATE, decibels, envelope, melody, noise, note, save

QUICK = {"quality": "draft", "method": "diffusion"}
SEAM_S = (4.48 - 0.04, 5.12 - 0.04)  # where the first two windows overlap


class Plain:
    """A method that is a function of each window."""

    batch_size = 2

    def __init__(self, change=lambda mels: mels):
        self.change = change

    def __call__(self, mels, indices, tick):
        return self.change(mels)


def rendering(method, source, scratch, **given):
    settings = decide({"method": "diffusion", "tone": 0, **QUICK, **given}, {}, TUNINGS["compact"])
    renderer = MelRenderer(method, Profile(torch.zeros(16, 14), None), settings, torch.device("cpu"))
    return render(source, renderer, settings, scratch=scratch, progress=no_progress)


def through(method, samples, scratch, rate=RATE, **given):
    with rendering(method, Clip(samples, rate), scratch, **given) as rendered:
        return np.concatenate(list(rendered.blocks()))


def styled(engine, samples, style="erhu", rate=RATE, **given):
    return stylize(engine, Clip(samples, rate), [style], None, QUICK | given).audio


def band(samples, low, high):
    return sosfiltfilt(butter(8, (low, high), "bandpass", fs=RATE, output="sos"), samples, axis=0)


def roughness(samples):
    """The largest sample above 12 kHz, where these notes have nothing and a click has much."""
    return np.abs(band(samples, 12_000, 20_000))[2000:-2000].max()


def lag_ms(first, second, rate):
    curves = [np.abs(hilbert(x)) for x in (first, second)]
    return (correlate(*(curve - curve.mean() for curve in curves)).argmax() - len(first) + 1) / rate * 1000


@pytest.mark.parametrize(("rate", "channels", "frames"), [(44_100, 1, 1), (8000, 3, 5), (96_000, 2, 50_001)])
def test_rate_channels_and_length_are_the_inputs(engine, tmp_path, rate, channels, frames):
    source = save(tmp_path / "in.wav", noise(1, channels, rate=rate)[:frames], rate)
    info = soundfile.info(stylize(engine, source, ["erhu"], tmp_path / "out.wav", QUICK).path)
    assert (info.samplerate, info.channels, info.frames, info.subtype) == (rate, channels, frames, "FLOAT")


def test_a_region_comes_back_alone_or_in_place(engine):
    clip, region = melody(3), {"start": 1.0, "end": 2.25}
    alone, whole = (styled(engine, clip, **region, keep_length=keep)[:, 0] for keep in (False, True))
    first, last = RATE, round(2.25 * RATE)
    assert np.array_equal(whole, np.concatenate([clip[:first], alone, clip[last:]]))
    assert decibels(alone - clip[first:last]) > decibels(alone) - 10
    assert alone[[0, -1]] == pytest.approx(clip[[first, last - 1]], abs=1e-6)


def test_ten_minutes_stream_with_no_lag(tmp_path):
    rate, burst = 11_025, note(330, 0.3, 11_025) * np.linspace(1, 0, 3308, dtype=np.float32)
    clip = np.zeros(601 * rate, np.float32)
    for second in (1, 600):
        clip[second * rate :][: len(burst)] = burst
    source = save(tmp_path / "long.wav", clip, rate)
    darker = Plain(lambda mels: mels * torch.linspace(1, 0.2, 512))
    tracemalloc.start()
    with rendering(darker, source, tmp_path) as rendered:
        held = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        out = np.concatenate(list(rendered.blocks()))[:, 0]
    assert len(out) == len(clip)
    assert held < 601 * 100 * 512 * 4 / 2  # half of one whole spectrogram
    for second in (1, 600):
        around = slice((second - 1) * rate, (second + 1) * rate)
        assert abs(lag_ms(out[around], clip[around], rate)) < 2


def test_a_short_clip_is_not_stretched(engine):
    clip = np.concatenate([np.zeros(RATE // 2, np.float32), note(440, 0.3), np.zeros(RATE // 5, np.float32)])
    out = styled(engine, clip)[:, 0]
    assert abs(np.argmax(np.abs(out) > 0.1 * np.abs(out).max()) / RATE - 0.5) < 0.01
    strongest = np.abs(np.fft.rfft(out, RATE)).argmax()
    assert strongest == pytest.approx(440 * round(strongest / 440), rel=0.006)


@pytest.mark.parametrize(("style", "mix", "gain"), [("erhu", 1, 1), ("birds", 0.5, 0.01), ("water", 0.2, 8)])
def test_loudness_is_the_inputs(engine, style, mix, gain):
    clip, meter = gain * melody(3), pyloudnorm.Meter(RATE)
    out = styled(engine, clip, style, mix=mix)
    assert meter.integrated_loudness(out) == pytest.approx(meter.integrated_loudness(clip), abs=0.3)


def test_the_level_rises_and_falls_as_far_as_asked(engine):
    clip = note(330, 4) * np.repeat(np.float32([1, 0.1, 0.5, 0.05]), RATE)
    levels = {
        follow: envelope(styled(engine, clip, "supersaw", follow_level=follow), RATE // 3)[1::3] for follow in (0, 1)
    }
    errors = {follow: np.ptp(level - envelope(clip, RATE // 3)[1::3]) for follow, level in levels.items()}
    assert errors[1] < 2 < errors[0]


@pytest.mark.parametrize("follow", [0, 0.7])
def test_silence_stays_silent(engine, follow):
    assert not styled(engine, np.zeros((RATE, 2), np.float32)).any()
    out = styled(
        engine, np.concatenate([note(330, 1), np.zeros(RATE, np.float32), note(440, 1)]), "birds", follow_level=follow
    )
    assert not out[round(1.1 * RATE) : round(1.99 * RATE)].any()
    assert decibels(out[: RATE // 2]) > -40


def test_float_keeps_its_level_and_integer_is_turned_down(engine, tmp_path):
    source = save(tmp_path / "hot.wav", 6 * melody(1))
    floats, integers = (stylize(engine, source, ["erhu"], tmp_path / name, QUICK) for name in ("a.wav", "a.flac"))
    loud, lowered = (soundfile.read(result.path)[0] for result in (floats, integers))
    assert floats.peak_db == pytest.approx(20 * np.log10(np.abs(loud).max()), abs=0.01)
    assert floats.peak_db > 3 and not floats.notes
    assert integers.peak_db < 0 and "Turned down" in integers.notes[0]
    assert lowered == pytest.approx(loud * np.abs(lowered).max() / np.abs(loud).max(), abs=1e-5)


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
def test_balance_and_width_are_kept(engine, name):
    clip = images()[name]
    out = styled(engine, clip, "steel-drum")
    gains = [decibels(after) - decibels(before) for after, before in zip(out.T, clip.T, strict=True)]
    assert np.ptp(gains) < 0.5 and abs(gains[0]) < 4
    assert np.corrcoef(out[:, :2].T)[0, 1] == pytest.approx(np.corrcoef(clip[:, :2].T)[0, 1], abs=0.05)


def test_a_moving_pan_is_followed_and_an_empty_channel_stays_empty(engine):
    tune, left = note(330, 2), np.arange(2 * RATE) < RATE
    out = styled(engine, np.stack([tune * left, tune * ~left, 0 * tune], 1))
    first, second = out[RATE // 4 : 3 * RATE // 4], out[5 * RATE // 4 : 7 * RATE // 4]
    assert decibels(first[:, 0]) - decibels(first[:, 1]) > 20
    assert decibels(second[:, 1]) - decibels(second[:, 0]) > 20
    assert not out[:, 2].any()


def test_highs_come_back(engine):
    clip = melody(2) + 0.3 * noise(2)
    full, none = (decibels(band(styled(engine, clip, "supersaw", highs=h), 12_000, 20_000)) for h in (1, 0))
    assert full == pytest.approx(decibels(band(clip, 12_000, 20_000)), abs=12)
    assert none < full - 25


def test_a_held_note_is_steady_where_windows_and_blocks_meet(engine):
    out = styled(engine, note(330, 8), quality="standard")[:, 0]
    levels = envelope(out, RATE // 20)[20:-20]
    assert np.ptp(levels) < 3
    assert roughness(out) < 1e-3 * np.abs(out).max()
    spectra = [np.abs(np.fft.rfft(out[round(at * RATE) :][:RATE] * np.hanning(RATE))) for at in (3.4, 4.3, 5.2)]
    partials = [[20 * np.log10(spectrum[330 * n - 8 : 330 * n + 9].max()) for n in range(1, 6)] for spectrum in spectra]
    assert np.ptp(partials, axis=0).max() < 6


def test_a_held_note_does_not_die_away_under_a_plucked_style(engine):
    assert np.ptp(envelope(styled(engine, note(330, 8), "guitar")[:, 0], RATE // 20)[20:-20]) < 3


def test_windows_that_disagree_are_crossfaded(tmp_path):
    tilts = iter([torch.stack([torch.linspace(1, 0.05, 512) ** 3, torch.linspace(0.05, 1, 512) ** 3])[:, None]])
    out = through(Plain(lambda mels: mels * next(tilts)), note(330, 8), tmp_path)[:, 0]
    brightness = envelope(band(out, 1500, 3000), RATE // 50) - envelope(band(out, 200, 700), RATE // 50)
    across = brightness[round(SEAM_S[0] * 50) - 5 : round(SEAM_S[1] * 50) + 5]
    assert across[-1] - across[0] > 15
    assert np.abs(np.diff(across)).max() < (across[-1] - across[0]) / 6


@pytest.mark.parametrize("frames", [RATE // 5, RATE + 123, 6 * RATE + 7])
def test_a_loop_joins_its_start(engine, frames):
    clip = note(round(330 * frames / RATE) * RATE / frames, frames / RATE)
    out = styled(engine, clip, loop=True, quality="standard")[:, 0]
    assert len(out) == frames
    joined = np.concatenate([out[-RATE // 5 :], out[: RATE // 5]])
    assert roughness(joined) < 1e-3 * np.abs(out).max()
    assert np.ptp(envelope(joined, RATE // 33)) < 3


def test_new_partials_join_across_a_loop_and_across_blocks(tmp_path):
    """The clip's phase is no help to a partial that the clip does not have."""
    frames = 700 * HOP * RATE // MODEL_RATE
    clip = note(round(330 * frames / RATE) * RATE / frames, frames / RATE, harmonics=1)
    out = through(Plain(lambda mels: mels.roll(100, 2)), clip, tmp_path, loop=True, quality="standard")[:, 0]
    assert decibels(band(out, 600, 2000)) > decibels(out) - 3
    assert roughness(np.tile(out, 2)) < 1e-3 * np.abs(out).max()


def test_the_seed_decides_the_audio(engine, tmp_path):
    clip = melody(1)
    first = styled(engine, clip, seed=7, strength=0.7)
    torch.manual_seed(1)
    from_file = stylize(
        engine,
        save(tmp_path / "in.wav", clip),
        ["erhu"],
        tmp_path,
        QUICK | {"seed": "7", "strength": float(np.float32(0.7))},
    )
    assert np.array_equal(first[:, 0], soundfile.read(from_file.path, dtype="float32")[0])
    assert not np.allclose(first, styled(engine, clip, seed=8, strength=0.7), atol=1e-3)


@pytest.mark.parametrize("setting", ["mix", "strength"])
def test_zero_gives_the_input_back(engine, setting):
    clip = noise(0.5, 2)
    assert np.array_equal(styled(engine, clip, **{setting: 0}), clip)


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


def test_output_that_is_not_finite_is_an_error(tmp_path):
    with pytest.raises(RetimbreError, match="not finite"):
        through(Plain(lambda mels: mels * torch.nan), melody(1), tmp_path)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff"])
def test_the_file_holds_its_settings_and_no_path(engine, tmp_path, suffix):
    example = save(tmp_path / "private" / "二胡.wav", note(220, 1))
    result = stylize(engine, Clip(melody(0.3), RATE), [str(example)], tmp_path / f"out{suffix}", QUICK | {"seed": 5})
    with soundfile.SoundFile(result.path) as sound:
        recipe = json.loads(sound.comment)
    assert (recipe["styles"], recipe["backbone"], recipe["settings"]) == ([["二胡", 1]], "compact", result.settings)
    assert recipe["settings"]["seed"] == 5
    assert b"private" not in result.path.read_bytes()
