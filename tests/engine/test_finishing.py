"""Clean-up, and the texture match."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from retimbre import Clip
from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import BANDS, RATE, centred_mel_of
from retimbre.methods.mel.cleanup import clean_up
from retimbre.methods.mel.profile import Profile, texture_of
from retimbre.methods.mel.shaping import shape
from retimbre_evaluation.artifacts import artifacts
from sounds import noise, note, singing

SONG = singing(200, (600, 1800), seconds=7, rate=RATE)
TIME = np.arange(len(SONG), dtype=np.float32) / RATE
FAULTS = {
    "hiss": SONG + 0.05 * noise(7, rate=RATE),
    "warble": SONG * (1 + 0.6 * np.sin(2 * np.pi * 9 * TIME)),
    "strays": SONG + 0.2 * note(90, 7, RATE, harmonics=1),
}


def mel(samples):
    return centred_mel_of(torch.from_numpy(samples)[None])


def buffers(folder, *mels):
    for one in mels:
        buffer = DiskBuffer(BANDS, folder)
        buffer.append(one.numpy())
        yield buffer


def cleaned(folder, made, clip, **given):
    styled, content, out = buffers(folder, made, clip, torch.zeros(0, BANDS))
    with styled, content, out:
        clean_up(styled, content, out, **({"amount": 1, "pitched": 1} | given))
        return torch.from_numpy(out.read(0, len(out)))


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_measured_and_cleaned_up(tmp_path, fault):
    clean = Clip(SONG, RATE)
    assert artifacts(Clip(FAULTS[fault], RATE), clean)[fault] > artifacts(clean, clean)[fault] + 1
    made, clip = mel(FAULTS[fault]), mel(SONG)
    where = {"hiss": (slice(175, 185),), "warble": (slice(20, 140),), "strays": (slice(20, 140), slice(15, 26))}[fault]
    assert (cleaned(tmp_path, made, clip) - clip)[where].norm() < (made - clip)[where].norm() / 2
    assert torch.equal(cleaned(tmp_path, made, clip, amount=0), made)


def test_a_clean_sound_of_another_tone_passes_and_a_noisy_style_keeps_its_noise(tmp_path):
    clip, hissy = mel(SONG), mel(FAULTS["hiss"])
    darker = clip * torch.linspace(1, 0.3, BANDS)
    assert (cleaned(tmp_path, darker, clip) - darker).norm() < 0.03 * darker.norm()
    assert cleaned(tmp_path, hissy, clip, pitched=0)[175:185].norm() > 0.5 * hissy[175:185].norm()


@given(st.floats(1e-3, 1e3), st.integers(0, 99))
def test_a_texture_does_not_depend_on_level(gain, seed):
    bands = torch.rand(40, 64, generator=torch.Generator().manual_seed(seed)) ** 4
    assert torch.allclose(texture_of(bands * gain), texture_of(bands), atol=1e-4)


def test_the_texture_match_finds_a_resonance_that_is_too_narrow_for_the_tone_match(tmp_path):
    clip, example = (mel(note(110, 4, RATE, harmonics=1) + noise(4, seed=seed, rate=RATE) / 4) for seed in (0, 1))
    resonance = 1 + torch.sin(torch.arange(BANDS) * torch.pi / 72) ** 2
    profile = Profile.of([example * resonance])

    def distance(wanted):
        styled, content = buffers(tmp_path, clip, clip)
        with styled, content:
            shape(styled, content, wanted, match=1, follow=0.6, top_hz=RATE)
            return (Profile.of([torch.from_numpy(styled.read(0, len(clip)))]).texture - profile.texture)[0, 8:].norm()

    assert distance(profile) < 0.6 * distance(Profile(profile.table, None))
