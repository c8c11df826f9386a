"""What the tests of the Live device share."""

import json

import pytest
import soundfile

from hosts.fakes.live import CONTRARY, USUAL, Clip, Song
from hosts.fakes.max import Max
from hosts.stage import DEVICE, stereo_clip

either_way = pytest.mark.parametrize("answers", [USUAL, CONTRARY], ids=["usual", "contrary"])
WARPED = {"warping": 1, "markers": [(0.1, 0), (0.6, 1), (0.9, 2), (1.5, 3)], "last_tempo": 2.5, "warp_mode": 6}
TUNED = {"gain": 0.55, "pitch_coarse": -3, "pitch_fine": 12}


class Studio:
    """A saved Set with a sample, and the device on a track. Strength 0 skips the model."""

    def __init__(self, folder, port, answers):
        self.folder, self.port = folder, port
        self.song = Song(answers, folder / "My Söng Project" / "My Söng.als")
        self.max, self.track = Max(self.song), self.song.tracks[0]
        self.sample = stereo_clip(folder / "lead vox 1.wav")
        self.device = self.max.add(DEVICE, {"port": port})
        self.device.turn("strength", "0 %")

    def connect(self, device=None):
        self.max.wait(lambda: "erhu" in (device or self.device).items)

    def session_clip(self, slot=0, **state):
        self.song.view.detail_clip = self.track.clip_slots[slot].clip = Clip(self.song, self.sample, **state)
        return self.song.view.detail_clip

    def arrangement_clip(self, beat, beats=None, **state):
        self.song.view.detail_clip = self.track.arrange(self.sample, beat, beats, **state)
        return self.song.view.detail_clip

    def finish(self):
        return self.max.wait(lambda: self.device.message)

    def do(self, button="Stylize"):
        self.device.press(button)
        return self.finish()


def recipe_of(clip):
    """Of a clip in Live, or of a path."""
    with soundfile.SoundFile(getattr(clip, "file", clip)) as sound:
        return json.loads(sound.comment)
