"""What the methods that work on a mel spectrogram share: windows, phase and highs."""

import tracemalloc

import numpy as np
import pytest
import torch

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.dsp.mel import HOP
from retimbre.dsp.mel import RATE as MODEL_RATE
from retimbre.methods.choice import decide
from retimbre.methods.mel.examples import MOST_SECONDS, excerpted
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.registry import TUNINGS
from retimbre.render.stage import render
from retimbre.styles.examples import EXAMPLE_RATE, Example
from retimbre.system.progress import no_progress
from sounds import RATE, band, decibels, envelope, lag_ms, melody, noise, note, roughness, save

QUICK = {"quality": "draft", "method": "gram-time"}
SEAM_S = (4.48 - 0.04, 5.12 - 0.04)  # where the first two windows overlap
FLAT = Profile(torch.zeros(16, 14))


class Plain:
    """A method that is a function of each window."""

    batch_size = 2

    def __init__(self, change=lambda mels: mels):
        self.change = change

    def __call__(self, mels, indices, tick):
        return self.change(mels)


def rendering(method, source, scratch, profile=FLAT, **given):
    settings = decide({"tone": 0, **QUICK, **given}, {}, TUNINGS["compact"])
    renderer = MelRenderer(method, profile, settings, torch.device("cpu"))
    return render(source, renderer, settings, scratch=scratch, progress=no_progress)


def through(method, samples, scratch, rate=RATE, **given):
    with rendering(method, Clip(samples, rate), scratch, **given) as rendered:
        return np.concatenate(list(rendered.blocks()))


def styled(engine, samples, style="erhu", rate=RATE, **given):
    return stylize(engine, Clip(samples, rate), [style], None, QUICK | given).audio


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


def test_new_partials_join_across_a_loop_and_across_blocks(tmp_path):
    """The clip's phase is no help to a partial that the clip does not have."""
    frames = 700 * HOP * RATE // MODEL_RATE
    clip = note(round(330 * frames / RATE) * RATE / frames, frames / RATE, harmonics=1)
    out = through(Plain(lambda mels: mels.roll(100, 2)), clip, tmp_path, loop=True, quality="standard")[:, 0]
    assert decibels(band(out, 600, 2000)) > decibels(out) - 3
    assert roughness(np.tile(out, 2)) < 1e-3 * np.abs(out).max()


def test_with_no_profile_the_transform_is_heard_alone_in_the_clips_image_and_silence(tmp_path):
    tune = np.pad((note(330, 1) + 0.1 * noise(1)) * np.repeat(np.float32([1, 0.1]), RATE // 2), (RATE, 7))
    clip = np.stack([tune, 0.3 * tune], 1)
    level = Plain(lambda mels: (mels / (mels.amax(2, keepdim=True) + 1e-9)).roll(30, 2))
    out, other = (
        through(level, clip, tmp_path, profile=None, tone=amount, cleanup=amount, highs=amount, follow_level=amount)
        for amount in (1, 0)
    )
    assert np.array_equal(out, other) and out.shape == clip.shape and not out[: RATE - RATE // 50].any()
    assert decibels(out[:, 0]) - decibels(out[:, 1]) == pytest.approx(10.46, abs=0.5)
    assert np.ptp(envelope(out[RATE:, 0], RATE // 6)[[1, 4]]) < 2
    assert decibels(band(out[:, 0], 12_000, 20_000)) < decibels(band(tune, 12_000, 20_000)) - 40


def test_output_that_is_not_finite_is_an_error(tmp_path):
    with pytest.raises(RetimbreError, match="not finite"):
        through(Plain(lambda mels: mels * torch.nan), melody(1), tmp_path)


def test_a_long_style_is_heard_in_pieces_from_all_through_it():
    minutes = np.repeat(np.arange(1, 21, dtype=np.int16), 60 * EXAMPLE_RATE)
    pieces = excerpted([Example("long", minutes)])
    assert MOST_SECONDS / 2 < sum(piece.seconds for piece in pieces) < MOST_SECONDS + 6
    assert {int(piece.pcm[0]) for piece in pieces} == set(range(1, 21))
    short = [Example("short", minutes[: 200 * EXAMPLE_RATE])]
    assert excerpted(short) is short
