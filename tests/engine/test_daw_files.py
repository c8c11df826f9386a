"""Files as DAWs, recorders, phones and browsers really save them."""

import re
import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from daw_files import (
    ONSET,
    SHARED_FILES,
    aiff,
    apple_loop,
    chunk,
    ffmpeg,
    id3,
    onset_of,
    packets_of,
    sndfile,
    tone,
    wav,
)
from retimbre import Clip, RetimbreError
from retimbre.audio.decode import read_audio
from retimbre.styles.examples import gather
from sounds import RATE, decibels, needs_audio, noise

FRAMES = RATE // 2 + 38
TONE = tone(FRAMES)
DRY = {"mix": 0}


def mp3(samples=TONE, **options):
    return ffmpeg(samples, "mp3", "libmp3lame", id3v2_version="0", **options)


def vorbis(samples=TONE, rate=RATE):
    return sndfile(samples, "OGG", "VORBIS", rate)


def gapless(priming):
    return f" 00000000 {priming:08X} 00000000 {FRAMES:016X} 00000000"


def flac_of_unknown_length():
    data = sndfile(TONE, "FLAC")
    return data[:22] + bytes(4) + data[26:]


EXACT = {
    "float W64": lambda: ffmpeg(TONE, "w64", "pcm_f32le"),
    "BW64": lambda: b"BW64" + sndfile(TONE, "RF64")[4:],
    "AU": lambda: sndfile(TONE, "AU"),
    "WAV after ID3": lambda: id3() + wav(TONE),
    "WAV before a large ID3": lambda: wav(TONE) + b"ID3" + bytes(range(256)) * 200,
    "WAV before padding": lambda: wav(TONE) + bytes(50_000),
    "WAV with sizes of 0": lambda: wav(TONE, size=0),
    "WAV with a stale size": lambda: wav(TONE, size=FRAMES // 4 * 2),
    "WAV from a pipe": lambda: wav(TONE, size=2**32 - 1),
    "Ogg in WAV": lambda: wav(TONE, chunk(b"tlst", "<8x"), data=vorbis(), tag=0x674F),
    "FLAC of unknown length": flac_of_unknown_length,
    "FLAC before a tag": lambda: sndfile(TONE, "FLAC") + b"APETAGEX" + bytes(range(256)),
    "FLAC in Ogg": lambda: ffmpeg(TONE, "ogg", "flac"),
    "ALAC in CAF": lambda: sndfile(TONE, "CAF", "ALAC_16"),
    "Apple Loop": lambda: apple_loop(TONE),
    "M4A": lambda: ffmpeg(TONE, "ipod", "aac"),
    "MP3": lambda: id3() + mp3() + b"TAG" + bytes(125),
    "MP3 from iTunes": lambda: id3(b"COMM", b"\0engiTunSMPB\0" + gapless(576).encode()) + b"".join(packets_of(mp3())),
    "MP3 with another file's gapless tag": lambda: id3(b"COMM", b"\0engiTunSMPB\0" + gapless(2112).encode()) + mp3(),
    "a video that outlasts its sound": lambda: ffmpeg(TONE, "matroska", "flac", picture_s=2),
    "AVI": lambda: ffmpeg(TONE, "avi", "pcm_s16le", picture_s=1),
}


def read(tmp_path, data, name="a.wav"):
    (tmp_path / name).write_bytes(data)
    return read_audio(tmp_path / name).samples


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a"])
@pytest.mark.parametrize("kind", EXACT)
def test_the_content_decides_and_every_frame_is_in_its_place(tmp_path, kind, name):
    samples = read(tmp_path, EXACT[kind](), name)
    assert samples.shape == TONE.shape and decibels(samples - TONE) < decibels(TONE) - 18


def test_a_long_gapless_file_is_trimmed_at_both_ends(tmp_path):
    long = tone(4 * RATE + 5)
    samples = read(tmp_path, apple_loop(long))
    assert len(samples) == len(long) and np.array_equal(samples, read(tmp_path, ffmpeg(long, "ipod", "aac")))


def test_mp3_without_a_length_is_read_to_its_end(tmp_path):
    varying = np.concatenate([4 * noise(0.3, 1), tone(2 * RATE)])
    bare = b"".join(packets_of(sndfile(varying, "MP3", "MPEG_LAYER_III")))
    for data, frames in ((bare, len(varying)), (ffmpeg(TONE, "wav", "libmp3lame"), FRAMES)):
        assert 0 <= len(read(tmp_path, data)) - frames <= 2400


def test_joined_files_are_read_whole_or_refused(tmp_path):
    assert np.array_equal(read(tmp_path, vorbis() + vorbis()), np.tile(read(tmp_path, vorbis()), (2, 1)))
    assert 0 <= len(read(tmp_path, id3() + mp3(tone(9 * RATE)) + id3() + mp3())) - 9 * RATE - FRAMES <= 4800
    for data in (vorbis() + vorbis(rate=48_000), mp3() + id3() + mp3(tone(2 * RATE, 2))):
        with pytest.raises(RetimbreError, match="several files joined"):
            read(tmp_path, data)


def test_a_videos_sound_stays_with_its_picture(tmp_path):
    late = read(tmp_path, ffmpeg(TONE, "mov", "pcm_s16le", picture_s=2, at=[RATE // 2]))
    assert len(late) == RATE // 2 + FRAMES and onset_of(late) == RATE // 2 + onset_of(TONE)
    dropout = read(tmp_path, ffmpeg(TONE, "matroska", "pcm_s16le", picture_s=2, at=[0, RATE]))
    assert onset_of(dropout[RATE - ONSET :]) == ONSET + onset_of(TONE)


@pytest.mark.parametrize("channels", range(3, 9))
def test_surround_vorbis_is_in_the_order_that_ffmpeg_gives_it(tmp_path, channels):
    import av

    samples = read(tmp_path, vorbis(tone(FRAMES, channels)), "a.ogg")
    with av.open(tmp_path / "a.ogg") as media:
        floats = av.AudioResampler("flt")
        theirs = [one.to_ndarray().reshape(-1, channels) for f in media.decode() for one in floats.resample(f)]
    assert samples.std(0) == pytest.approx(np.concatenate(theirs).std(0), rel=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ffmpeg(tone(FRAMES, 6), "ogg", "libopus", rate=48_000),
        lambda: aiff(tone(FRAMES, 6)[:, [0, 2, 1, 4, 5, 3]], chunk(b"CHAN", ">III", 123 << 16 | 6, 0, 0)),
    ],
    ids=["Opus", "AIFF in film order"],
)
def test_surround_lands_in_the_right_speakers(tmp_path, make):
    levels = read(tmp_path, make()).std(0)[[0, 1, 2, 4, 5]]  # Opus takes the LFE's highs away
    assert levels / levels[0] == pytest.approx(0.5 ** (np.array([0, 1, 2, 4, 5]) / 2), rel=0.1)


@pytest.mark.parametrize(
    "make",
    [
        *(lambda x, kind=kind: sndfile(x, kind) for kind in ("RF64", "W64", "AU", "CAF")),
        lambda x: ffmpeg(x, "webm", "libopus", rate=48_000),
        lambda x: ffmpeg(x, "ogg", "libopus", rate=48_000),
        lambda x: ffmpeg(x, "matroska", "flac", picture_s=2),
        lambda x: ffmpeg(x, "avi", "pcm_s16le", picture_s=2),
        mp3,
    ],
    ids=["RF64", "W64", "AU", "CAF", "WebM", "Opus", "MKV", "AVI", "MP3"],
)
def test_half_a_file_is_refused(tmp_path, make):
    data = make(noise(2, 1))
    assert len(read(tmp_path, data)) == 2 * RATE
    with pytest.raises(RetimbreError, match="damaged"):
        read(tmp_path, data[: len(data) // 2])


@pytest.mark.parametrize(
    "make", [lambda x: sndfile(x, "FLAC"), lambda x: ffmpeg(x, "wv", "wavpack")], ids=["FLAC", "WavPack"]
)
def test_one_wrong_byte_in_a_lossless_file_is_found(tmp_path, make):
    data = bytearray(make(noise(2, 1)))
    data[len(data) // 3] ^= 1
    with pytest.raises(RetimbreError, match="damaged"):
        read(tmp_path, data)


def test_chunks_after_no_audio_are_not_played(tmp_path):
    data = wav(TONE[:0], chunk(b"iXML", "<40000s", b"<x/>" * 10_000))
    with pytest.raises(RetimbreError, match="holds no audio"):
        read(tmp_path, data)


def test_abletons_own_content_is_named_with_the_way_out(tmp_path):
    with pytest.raises(RetimbreError, match=r"Ableton.*only Live.*Bounce"):
        read(tmp_path, sndfile(TONE, "AIFF", "ULAW").replace(b"ulaw", b"able", 1))


@pytest.fixture(scope="module")
def samples_to_spoil():
    short = TONE[ONSET : ONSET + 1500]
    cue = chunk(b"cue ", "<3I4s3I", 1, 1, 9, b"data", 0, 0, 9)
    others = [sndfile(short, kind) for kind in ("RF64", "W64", "CAF", "FLAC")]
    return [wav(short, cue, mask=4), aiff(short), vorbis(short), apple_loop(short, beat_count=4), mp3(short), *others]


@given(st.integers(0, 8), st.integers(0, 200), st.sampled_from([0, 1, 7, 2**31, 2**32 - 1]))
def test_any_spoiled_header_is_read_or_refused_in_words(tmp_path_factory, samples_to_spoil, which, at, value):
    data = bytearray(samples_to_spoil[which])
    struct.pack_into("<I", data, at, value)
    try:
        assert np.isfinite(read(tmp_path_factory.getbasetemp(), data)).all()
    except RetimbreError as error:
        assert error.code in ("bad_audio", "too_long")


@needs_audio
@pytest.mark.parametrize("name", [name for name in SHARED_FILES if name != "ableton-pack.aif"])
def test_each_shared_file_is_a_clip_and_a_style(engine, tmp_path, name):
    """What their metadata must hold is in test_metadata.py."""
    row, must = SHARED_FILES[name], SHARED_FILES[name]["what must hold"]
    clip = Clip(TONE, RATE)
    audio, rate = soundfile.read(stylize(engine, row["path"], [clip], tmp_path, DRY).path, always_2d=True)
    more = int(found[1]) if (found := re.search(r"up to (\d+) frames more", must)) else 0
    assert (rate, audio.shape[1]) == (int(row["rate"]), int(row["channels"]))
    assert 0 <= len(audio) - int(row["frames"]) <= more
    if first := re.search(r"first note (?:is )?at ([\d.]+) s", must):
        assert onset_of(audio) / rate == pytest.approx(float(first[1]), abs=0.001)
    if "3 dB under" in must:
        levels = np.array([decibels(channel) for channel in audio.T])  # Vorbis codes the LFE coarsely
        assert all(np.diff(levels) < 0) and np.delete(levels - levels[0], 3) == pytest.approx(
            [0, -3, -6, -12, -15], abs=0.2
        )
    if "samples equal" in must:
        assert np.array_equal(audio.astype("<f4").tobytes(), row["path"].read_bytes()[-4 * audio.size :])
    [example], notes = gather([row["path"]])
    assert example.seconds == pytest.approx(len(audio) / rate, abs=1e-4) and not notes


@needs_audio
def test_the_shared_ableton_file_is_named():
    with pytest.raises(RetimbreError, match="Ableton content"):
        gather([SHARED_FILES["ableton-pack.aif"]["path"]])
