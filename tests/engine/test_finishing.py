"""Clean-up, and the tone match."""

import numpy as np
import pytest
import torch

from retimbre import Clip
from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import BANDS, RATE, band_centres, centred_mel_of
from retimbre.methods.mel.cleanup import clean_up
from retimbre.methods.mel.profile import Profile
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


def test_the_tone_goes_as_far_toward_the_examples_as_asked_and_a_trim_by_3_db_at_most(tmp_path):
    clip = mel(noise(2, rate=RATE))
    profile = Profile.of([mel(noise(2, seed=1, rate=RATE)) * torch.logspace(0, -1, BANDS)])

    def distance(match, trim=False):
        styled, content = buffers(tmp_path, clip, clip)
        with styled, content:
            shape(styled, content, profile, match=match, trim=trim, clear=0, follow=0.6, top_hz=RATE)
            return float((Profile.of([torch.from_numpy(styled.read(0, len(clip)))]).tone - profile.tone).std())

    assert [distance(match) / distance(0) for match in (0.5, 1)] == pytest.approx([0.5, 0], abs=0.05)
    assert 1 < distance(0) - distance(1, trim=True) < 3


@pytest.mark.parametrize("clear", [0, 1])
def test_a_dark_example_that_lies_under_the_clips_notes_darkens_the_clip(tmp_path, clear):
    clip = mel(note(500, 2, RATE, harmonics=16) + noise(2, rate=RATE) / 100)
    bass = Profile.of([mel(note(55, 2, RATE, harmonics=3))])
    styled, content = buffers(tmp_path, clip, clip)
    with styled, content:
        shape(styled, content, bass, match=1, trim=False, clear=clear, follow=0.6, top_hz=RATE)
        matched = torch.from_numpy(styled.read(0, len(clip)))

    def highs_db(mels):
        return 20 * (mels[:, band_centres() > 2000].norm() / mels.norm()).log10()

    assert highs_db(matched) < highs_db(clip) - 10
