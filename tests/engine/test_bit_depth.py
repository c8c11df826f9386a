"""`bits`, and its dither."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import retimbre
from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.audio.writer import dithered
from retimbre.settings import validate
from sounds import RATE, melody, noise, note, save


@pytest.mark.parametrize(
    ("name", "bits", "subtype"),
    [
        ("a.wav", None, "FLOAT"),
        ("a.wav", 16, "PCM_16"),
        ("a.wav", 24, "PCM_24"),
        ("a.flac", None, "PCM_24"),
        ("a.flac", 16, "PCM_16"),
        ("a.aif", None, "PCM_24"),
        ("a.aif", 32, "FLOAT"),
        ("folder", 16, "PCM_16"),
    ],
)
def test_a_file_has_the_depth_asked_for(tmp_path, name, bits, subtype):
    clip = melody(0.1)[:-1]  # an odd count of bytes at 24 bits
    path = retimbre.stylize(clip, "erhu", tmp_path / name, rate=RATE, mix=0, bits=bits).path
    assert soundfile.info(path).subtype == subtype
    assert soundfile.read(path)[0] == pytest.approx(clip, abs=1.5 / 2 ** ((bits or 24) - 1))


def test_other_depths_are_refused(engine, tmp_path):
    assert [validate({"bits": given}) for given in ("24", 24.0)] == [{"bits": 24}] * 2
    with pytest.raises(RetimbreError, match="one of 16, 24, 32"):
        validate({"bits": 8})
    with pytest.raises(RetimbreError, match="FLAC file cannot hold 32"):
        stylize(engine, Clip(noise(0.1), RATE), ["erhu"], tmp_path / "a.flac", {"bits": 32})


def test_a_tone_under_the_last_bit_survives_without_distortion_and_the_seed_repeats_it(engine, tmp_path):
    faint = Clip(note(1000, 1, harmonics=1) / np.float32(0.2) * np.float32(0.4 / 2**15), RATE)
    first, again, other = (
        soundfile.read(stylize(engine, faint, ["erhu"], tmp_path, {"mix": 0, "bits": 16, "seed": seed}).path)[0]
        for seed in (1, 1, 2)
    )
    spectrum = np.abs(np.fft.rfft(first)) * 2 / RATE * 2**15
    assert spectrum[1000] == pytest.approx(0.4, rel=0.05) and np.delete(spectrum, 1000).max() < 0.025
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_silence_and_what_passes_through_dry_stay_exact(engine, tmp_path):
    clip = np.r_[np.zeros(999), -1, melody(1)]
    source = save(tmp_path / "in.wav", clip, subtype="PCM_16")
    settings = {"bits": 16, "start": 0.5, "keep_length": True}
    before, after = (
        soundfile.read(path)[0] for path in (source, stylize(engine, source, ["erhu"], tmp_path, settings).path)
    )
    assert np.array_equal(before[: RATE // 2], after[: RATE // 2]) and not np.array_equal(before, after)


@given(st.floats(1e-3, 1), st.sampled_from([16, 24]), st.integers(0, 99))
def test_dither_takes_no_sample_past_the_ceiling(ceiling, bits, seed):
    block = np.float32([[ceiling, -ceiling]] * 50) * np.float32(1 - 1e-6)
    [rounded] = dithered([block], bits, seed, ceiling)
    assert np.abs(rounded / 2**31).max() <= ceiling and np.abs(rounded / 2**31 - block).max() <= 3 / 2**bits
