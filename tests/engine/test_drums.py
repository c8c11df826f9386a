"""`drums keep` and `mute`."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pyloudnorm
import pytest
import soundfile
import soxr

from asking import stylize
from playing import beat, line, tone
from retimbre import Clip
from retimbre.audio.buffer import DiskBuffer
from retimbre.score.separation import split_drums
from sequences import key, midi_file
from sounds import AUDIO, RATE, decibels, needs_audio, noise

DRUMS = beat(["kick", "hat", "snare", "hat"] * 4)
BASS = np.resize(np.pad(line([33, 36, 38, 40], 0.9, 0.1, harmonics=5), (RATE // 4, 0)), len(DRUMS))
MIX = DRUMS + BASS / 2 + np.resize(tone(64, 5), len(DRUMS)) / 3
# A restyled note at its own pitch falls into phase with the original by chance. A tritone away, only a leak does.
APART = 6


def shares_db(sound, mix, *stems):
    """How much of each stem is in a sound, by least squares, beside how much of it is in the mix."""
    sound, mix, *stems = (np.reshape(one, (len(one), -1)).mean(1, float) for one in (sound, mix, *stems))
    got, had = (np.linalg.lstsq(np.stack(stems, 1), one)[0] for one in (sound, mix))
    return 20 * np.log10(np.abs(got / had))


def rendered(engine, samples=MIX, style="glass-bells", **settings):
    return stylize(engine, Clip(samples, RATE), [style], None, settings).audio.squeeze()


def in_both_polarities(engine, samples, style, **settings):
    """The mean of the renders in a style and in its inverse, which leaves only what came from the clip.

    A restyled bass plays the clip's notes, so it adds to what leaks of the real one, or cancels it, by its polarity.
    """
    preset = engine.library.load(style)
    inverse = replace(preset, examples=tuple(replace(one, pcm=-one.pcm) for one in preset.examples))
    return np.mean([rendered(engine, samples, one, **settings) for one in (preset, inverse)], 0)


def split(samples, rate, tmp_path, *, loop=False):
    with DiskBuffer(1, tmp_path, loop=loop) as mix, mix.blank(1) as drums, mix.blank(1) as rest:
        mix.append(samples[:, None])
        split_drums(mix, drums, rest, rate)
        return [one.read(0, len(one))[:, 0] for one in (drums, rest)]


@pytest.mark.parametrize("method", ["sampler", "gram-time"])
def test_keep_holds_the_drums_at_the_clips_loudness(engine, method):
    kept = rendered(engine, drums="keep", method=method, quality="draft", transpose=APART)
    drums, bass = shares_db(kept, MIX, DRUMS, BASS)
    assert abs(drums) < 2 and (bass < -18 or method != "sampler")  # the Gram methods keep the clip's own phase
    meter = pyloudnorm.Meter(RATE)
    assert meter.integrated_loudness(kept) == pytest.approx(meter.integrated_loudness(MIX), abs=1)


def test_mute_takes_them_out_and_the_dry_side_of_mix_has_them(engine):
    # A restyled bass falls into phase with a kick by chance. Only what comes from the clip turns over with it.
    muted, half = (
        sum(sign * rendered(engine, sign * MIX, drums="mute", mix=mix, transpose=APART) for sign in (1, -1)) / 2
        for mix in (1, 0.5)
    )
    assert decibels(muted) < decibels(DRUMS) - 30
    assert shares_db(half, MIX, DRUMS, BASS)[0] == pytest.approx(-6, abs=2)
    assert decibels(rendered(engine, DRUMS, drums="mute")) < decibels(DRUMS) - 15


def test_mute_acts_at_strength_0_too(engine):
    drums, bass = shares_db(rendered(engine, drums="mute", strength=0), MIX, DRUMS, BASS)
    assert drums < -15 and abs(bass) < 2
    assert np.array_equal(rendered(engine, drums="keep", strength=0), MIX.astype(np.float32))


@needs_audio
@pytest.mark.parametrize("song", ["rock", "reggae"])
def test_a_real_band(engine, song):
    paths = [AUDIO / "band" / f"{song}-{part}.flac" for part in ("mix", "drums", "bass")]
    mix, *stems = (soundfile.read(path)[0] for path in paths)
    styles = ("glass-bells", "erhu", "guitar", "supersaw", "birds")
    kept = (in_both_polarities(engine, mix.astype(np.float32), style, drums="keep") for style in styles)
    drums, bass = np.array([shares_db(one, mix, *stems) for one in kept]).T
    assert np.abs(drums).max() < 2
    assert np.median(bass) < -12 and bass.max() < -10
    assert shares_db(rendered(engine, mix.astype(np.float32), drums="keep", transpose=APART), mix, *stems)[1] < -12
    assert shares_db(rendered(engine, mix.astype(np.float32), drums="mute"), mix, *stems)[0] < -20


@pytest.mark.parametrize("rate", [4000, 8000, 22_050, 96_000])
def test_the_parts_add_up_to_the_mix_at_any_rate(rate, tmp_path):
    mix, *stems = (soxr.resample(one, RATE, rate) for one in (MIX, DRUMS, BASS))
    drums, rest = split(mix, rate, tmp_path)
    assert np.allclose(drums + rest, mix, atol=1e-6)
    assert (shares_db(drums, mix, *stems) > [-3, -12]).tolist() == [True, False]


@pytest.mark.parametrize(("channels", "rate", "seconds"), [(6, 96_000, 12), (16, 192_000, 2)])
def test_many_channels_at_a_high_rate_are_split_in_little_memory(tmp_path, channels, rate, seconds):
    with DiskBuffer(channels, tmp_path) as mix, mix.blank(channels) as drums, mix.blank(channels) as rest:
        for second in range(seconds):
            mix.append(noise(1, channels, second, rate))
        tracemalloc.start()
        split_drums(mix, drums, rest, rate)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert np.allclose(drums.read(0, rate) + rest.read(0, rate), mix.read(0, rate), atol=1e-6)
    assert peak_bytes < 250e6


def test_a_long_clip_and_a_loop_are_split_as_one(tmp_path):
    period = MIX[: (length := 158_760)]  # a whole number of the long window's hops
    long, looped = split(np.tile(period, 6), RATE, tmp_path)[0], split(period, RATE, tmp_path, loop=True)[0]
    assert np.allclose(long[2 * length : 4 * length], np.tile(looped, 2), atol=1e-4)


def test_a_melody_has_no_drums(tmp_path):
    melody = line([60, 64, 67, 72], decay=15)
    assert decibels(split(melody, RATE, tmp_path)[0]) < decibels(melody) - 20


@pytest.mark.parametrize("samples", [np.ones(1, np.float32), np.r_[np.zeros(RATE * 15), DRUMS].astype(np.float32)])
def test_one_sample_and_long_silence(engine, samples):
    result = stylize(engine, Clip(samples, RATE), ["erhu"], None, {"drums": "keep"})
    assert result.frames == len(samples) and np.isfinite(result.audio).all()


def test_in_a_midi_file_mute_leaves_channel_10_out(engine, tmp_path):
    path = midi_file(tmp_path / "a.mid", key(60, 0, 0.3), key(38, 1.5, 1.6, channel=9), seconds=2)
    kept, muted = (stylize(engine, path, ["chiptune"], None, {"drums": drums}) for drums in ("keep", "mute"))
    assert "drums is left out" in kept.notes[0] and not muted.notes
    assert decibels(muted.audio[72_000:80_000]) < decibels(kept.audio[72_000:80_000]) - 30
