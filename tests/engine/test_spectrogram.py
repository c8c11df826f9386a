import numpy as np
import pytest
import soundfile
import soxr
import torch
from PIL import Image

from retimbre.dsp.mel import RATE, band_centres, centred_mel_of, mel_from, spectrogram_of
from sounds import AUDIO, needs_audio, note


@needs_audio
@pytest.mark.parametrize(
    ("wav", "png", "channel"),
    [
        ("chime1", "chime1", 0),
        ("violin1", "violin1", 0),
        ("tired-traveler", "tired-traveler", 0),  # this grey spectrogram is of the left channel
        ("tired-traveler", "tired-traveler-stereo", 0),
        ("tired-traveler", "tired-traveler-stereo", 1),
    ],
)
def test_our_picture_is_riffusions(wav, png, channel):
    audio, rate = soundfile.read(AUDIO / f"riffusion-format/{wav}.wav", dtype="float32", always_2d=True)
    # The ends are reflected before resampling, since the converter reflected them at the file's own rate.
    audio = soxr.resample(np.pad(audio, ((rate // 10,) * 2, (0, 0)), "reflect"), rate, RATE)
    mels = torch.cat([centred_mel_of(torch.from_numpy(side.copy())[None])[10:-10] for side in audio.T])
    ours = ((spectrogram_of(mels[None])[0, 0] + 1) * 127.5).chunk(audio.shape[1], 1)[channel].numpy()
    theirs = np.asarray(Image.open(AUDIO / f"riffusion-format/{png}.png"))[..., 1 + channel]
    assert ours.shape == theirs.shape
    errors = np.abs(np.floor(ours) - theirs)
    assert errors.mean() < 0.02 and errors.max() <= 1


def test_a_tone_lands_in_its_band_and_a_picture_turns_back():
    mel = centred_mel_of(torch.from_numpy(note(1000, 1, RATE, harmonics=1))[None])[None]
    assert band_centres()[mel[0, 50].argmax()] == pytest.approx(1000, abs=5)
    assert torch.allclose(mel_from(spectrogram_of(mel)), mel / mel.max(), atol=1e-5)


def test_silence_is_white():
    assert (spectrogram_of(torch.zeros(1, 4, 512)) == 1).all()
