"""A result carries what a DAW needs to put it back. `sndfile-info` and FFmpeg read it, not our own code."""

import json
import re
import struct
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from daw_files import SHARED_FILES, aiff, apple_loop, chunk, ffmpeg, sndfile_info, tone, wav
from retimbre import Clip
from retimbre.audio import tags
from retimbre.audio.container import Container
from retimbre.audio.decode import open_audio
from retimbre.audio.encode import save_as
from retimbre.audio.metadata import Cue, Loop, Metadata
from sounds import RATE, needs_audio, note, roughness, strongest_hz

TONE, HOUR = tone(2 * RATE), 3600 * RATE
BEXT = chunk(b"bext", "<320x18sQH254x", b"2024-05-0612:00:00", HOUR, 1)
ACID = chunk(b"acid", "<IHHfIHHf", 6, 57, 0x8000, 0, 3, 4, 3, 90)
SMPL = chunk(b"smpl", "<15I", 0, 0, 22676, 57, 0, 0, 0, 1, 0, 0, 0, 40_000, 69_999, 0, 0)
CUES = chunk(b"cue ", "<I" + "II4s3I" * 2, 2, 1, 100, b"data", 0, 0, 100, 2, 50_000, b"data", 0, 0, 50_000)
LABELS = chunk(b"LIST", "<4s18s", b"adtl", chunk(b"labl", "<I5s", 2, b"drop\0"))
EVERYTHING = wav(TONE, BEXT, ACID, SMPL, CUES, LABELS)


@pytest.fixture
def render(engine, tmp_path):
    def run(data, name="out.wav", style="erhu", **settings):
        (tmp_path / "in").write_bytes(data)
        return stylize(engine, tmp_path / "in", [style], tmp_path / name, {"mix": 0} | settings, force=True)

    return run


def told(path):
    return "".join(sndfile_info(path, *option) for option in ([], ["--broadcast"], ["--instrument"]))


def holds(path, *phrases):
    text = told(path)
    assert not [phrase for phrase in phrases if f"{phrase} " not in text], text
    assert "should be" not in text and "***" not in text  # its marks of a malformed file


def cues_in(path):
    return [int(frame) for frame in re.findall(r"Cue ID : \d+ Pos : (\d+)", sndfile_info(path))]


def time_in(path):
    with av.open(path) as media:
        return int({name.lower(): value for name, value in media.metadata.items()}["time_reference"])


def layout_of(path):
    with av.open(path) as media:
        return [channel.name for channel in media.streams.audio[0].layout.channels]


def test_a_wav_keeps_it_all_in_a_small_header(render):
    path = render(EVERYTHING, mix=1).path
    holds(path, "Beats : 3 Meter : 3/4 Tempo : 90.000000", "Root note : 0x39", "Flags : 0x0006", "Midi Note : 57")
    holds(path, "Start : 40000 End : 69999", "labl : 2 : drop", "Origination date : 2024-05-06")
    assert cues_in(path) == [100, 50_000] and time_in(path) == HOUR
    assert path.stat().st_size - 4 * len(TONE) < 2000 and soundfile.info(path).frames == len(TONE)


def test_a_plain_file_gains_nothing(render):
    assert not re.search("acid|smpl|bext|cue|EXTENSIBLE", sndfile_info(render(wav(TONE), start=0.5).path))


def test_a_region_moves_it_all(render):
    path = render(EVERYTHING, start=2 / 3).path
    holds(path, "Beats : 2 Meter : 3/4 Tempo : 90.000000", "Flags : 0x0006", "Start : 10600 End : 40599")
    assert cues_in(path) == [20_600] and time_in(path) == HOUR + 29_400
    path = render(EVERYTHING, start=2 / 3, keep_length=True).path
    holds(path, "Beats : 3", "Start : 40000 End : 69999")
    assert cues_in(path) == [100, 50_000] and time_in(path) == HOUR


def test_a_loop_that_is_cut_is_dropped_unless_the_rest_is_looped(render):
    holds(render(EVERYTHING, start=1, end=1.5).path, "Loop Count : 0", "Midi Note : 57")
    holds(render(EVERYTHING, start=1, end=1.5, loop=True).path, "Start : 0 End : 22049")


@pytest.mark.parametrize("settings", [{"tail": 0.25}, {"end": 1.1}])
def test_a_length_between_beats_keeps_its_tempo_as_a_one_shot(render, settings):
    holds(
        render(EVERYTHING, **settings).path,
        "(OneShot,RootNoteValid,StretchOn,RAMBased,??Off)",
        "Beats : 0 Meter : 3/4 Tempo : 90.000000",
    )


def test_the_root_is_the_pitch_that_is_heard(render):
    path = render(EVERYTHING, mix=1, transpose=2.5).path
    holds(path, "Midi Note : 59 Pitch Fract. : 1.000000", "Root note : 0x3B")  # the tool prints a half as 1
    assert strongest_hz(soundfile.read(path)[0], under=380) == pytest.approx(220 * 2 ** (2.5 / 12), rel=0.02)
    holds(render(EVERYTHING, mix=0, transpose=3).path, "Midi Note : 57")


def test_register_auto_leaves_a_samplers_note_in_its_octave(render):
    assert any("Moved up" in line for line in render(wav(TONE), style="birds", mix=1).notes)
    result = render(wav(TONE, SMPL), style="birds", mix=1)
    assert not any("Moved" in line for line in result.notes)
    holds(result.path, "Midi Note : 57")


@pytest.mark.parametrize("stop", [70_000, len(TONE)])
def test_a_samplers_loop_does_not_click_in_the_new_sound(render, stop, tmp_path):
    soundfile.write(example := tmp_path / "sine.wav", note(220, 1, harmonics=2), RATE)
    loop = SMPL.replace(struct.pack("<I", 69_999), struct.pack("<I", stop - 1))
    audio = soundfile.read(render(wav(TONE, loop), style=example, mix=1).path)[0]
    played = np.concatenate([audio[stop - 5000 : stop], audio[40_000:45_000]])
    assert roughness(played) < 1e-3 and roughness(audio[stop - 9000 : stop + 5000]) < 1e-3


def test_it_crosses_from_wav_to_aiff_and_back(render):
    result = render(EVERYTHING, "out.aif")
    holds(result.path, "Beats : 3", "Root Note : 0x39", "Sig : 3/4", "Position : 50000 Name : drop", "Base note : 57")
    holds(result.path, "Start : 40000 End : 70000")
    assert result.notes == ["AIFF has no place for the clip's time stamp. A .wav has."]
    path = render(result.path.read_bytes()).path
    holds(path, "Beats : 3 Meter : 3/4 Tempo : 90.000000", "Midi Note : 57", "Start : 40000 End : 69999")
    assert cues_in(path) == [100, 50_000]


def test_it_crosses_from_wav_to_flac_and_back(render):
    result = render(EVERYTHING, "out.flac")
    with av.open(result.path) as media:
        assert media.metadata.items() >= {"BPM": "90", "LOOPSTART": "40000", "LOOPLENGTH": "30000"}.items()
        assert [(one["start"], one["metadata"].get("title")) for one in media.chapters()] == [(2, None), (1134, "drop")]
    assert time_in(result.path) == HOUR and "root note" in result.notes[0]
    with soundfile.SoundFile(result.path) as sound:
        assert sound.comment.startswith('{"retimbre"') and len(sound.read()) == len(TONE)
    path = render(result.path.read_bytes()).path
    holds(path, "Beats : 3", "Tempo : 90.000000", "Start : 40000 End : 69999", "labl : 2 : drop")
    assert time_in(path) == HOUR


def test_apple_loops_and_tagged_files_give_their_tempo(render):
    loop = apple_loop(TONE, beat_count=5, time_signature="5/8", key_signature="Eb", key_type="minor")
    holds(render(loop).path, "Beats : 5 Meter : 5/8 Tempo : 150.000000", "Root note : 0x33")
    holds(render(loop, "out.aif").path, "Beats : 5", "Type : 0x1 (MINOR)")
    holds(render(ffmpeg(TONE, "mp3", "libmp3lame", tags={"TBPM": "120"})).path, "Beats : 4", "Tempo : 120.000000")
    game = ffmpeg(TONE, "ogg", "flac", tags={"LOOPSTART": "9", "LOOPLENGTH": "99"})
    holds(render(game).path, "Start : 9 End : 107")


def test_an_aiffs_markers_and_fine_tuning_are_kept(render):
    marks = chunk(b"MARK", ">HHI4pHI2p", 2, 7, 10, b"odd", 9, 20, b"")
    path = render(aiff(TONE, marks, chunk(b"INST", ">Bb18x", 60, 25)), "out.aiff").path
    holds(path, "Position : 10 Name : odd", "Position : 20", "Base Note : 60 Detune : 25")


@pytest.mark.parametrize(
    ("mask", "speakers", "lfe"),
    [
        (0x60F, "FL FR FC LFE SL SR", 3),
        (0xB, "FL FR LFE", 2),
        (0x707, "FL FR FC BC SL SR", None),
        (0x70F, "FL FR FC LFE BC SL SR", 3),
        (0x600, "SL SR", None),
    ],
)
def test_the_speakers_are_kept_and_only_a_real_lfe_stays_dry(render, mask, speakers, lfe):
    clip = tone(RATE // 2, channels := len(speakers.split()))
    for name in ("out.flac", "out.aif"):
        assert layout_of(render(wav(clip, mask=mask), name).path) == speakers.split()
    result = render(wav(clip, mask=mask), mix=1)
    holds(result.path, f"Channel Mask : 0x{mask:X}")
    errors = np.abs(soundfile.read(result.path)[0] - clip).max(0)
    assert [index for index in range(channels) if errors[index] < 1e-4] == ([] if lfe is None else [lfe])
    assert not any("LFE" in line for line in result.notes)


def test_channels_with_no_speakers_stay_so_and_a_guess_is_told(render):
    clip = tone(RATE // 2, 6)
    assert "Channel Mask : 0x0 " in sndfile_info(render(wav(clip, mask=0)).path)
    assert "Ambisonic B" in sndfile_info(render(wav(clip[:, :4], mask=0, guid=tags.B_FORMAT.hex())).path)
    result = render(wav(clip), mix=1)
    assert "Channel Mask : 0x3F " in sndfile_info(result.path) and any("taken for an LFE" in n for n in result.notes)


def test_a_wav_past_4_gb_keeps_it_too(render, monkeypatch):
    monkeypatch.setattr("retimbre.audio.writer._RIFF_LIMIT_BYTES", 1000)
    path = render(wav(tone(RATE, 3), BEXT, mask=0xB)).path
    assert soundfile.info(path).format == "RF64" and time_in(path) == HOUR and layout_of(path) == ["FL", "FR", "LFE"]
    assert int.from_bytes(path.read_bytes()[20:28], "little") == path.stat().st_size - 8


@pytest.mark.parametrize(("name", "kind"), [("a.flac", "FLAC"), ("a.AIF", "AIFF"), ("a.wav", "WAV")])
def test_a_copy_is_in_the_format_that_its_name_says(render, tmp_path, name, kind):
    take = render(EVERYTHING).path
    path, _ = save_as(take, tmp_path / name)
    with soundfile.SoundFile(take) as old, soundfile.SoundFile(path) as new, open_audio(path) as stream:
        assert (new.format, new.comment) == (kind, old.comment) and np.array_equal(new.read(), old.read())
        assert stream.metadata.loops == (Loop(40_000, 70_000),)


@given(st.data())
def test_whatever_a_chunk_holds_it_can_be_written(data):
    names = [b"fmt ", b"bext", b"acid", b"inst", b"smpl", b"cue ", b"LISTadtl", b"INST", b"MARK", b"basc"]
    words = st.lists(st.sampled_from([0, 1, 2, 57, 4000, 0x42F00000, 0x7F7F, 2**32 - 1]), min_size=6, max_size=90)
    chunks = {name: struct.pack(f"<{len(w)}I", *w) for name in names if (w := data.draw(words))}
    read = Metadata(**tags.from_chunks(Container("WAV", chunks=chunks), 1))
    metadata = read.cut(data.draw(st.integers(0, 99)), RATE).lasting(2).transposed(data.draw(st.floats(-36, 36)))
    assert len(tags.wav_chunks(metadata, RATE)) % 2 == len(tags.aiff_chunks(metadata, 4)) % 2 == 0
    assert all(b"=" in comment for comment in tags.vorbis_comments(metadata, RATE, 4))


@given(*[st.integers(0, 99)] * 4)
def test_cutting_twice_is_cutting_once(first, second, at, length):
    whole = Metadata(5, loops=(Loop(at, at + length),), cues=(Cue(at), Cue(at, b"region", length)))
    assert whole.cut(first, 200).cut(second, 50) == whole.cut(first + second, 50)


@needs_audio
def test_the_shared_files_keep_theirs(engine, tmp_path):
    def result(name, suffix=".wav", **settings):
        return stylize(engine, SHARED_FILES[name]["path"], ["erhu"], tmp_path / (name + suffix), settings).path

    assert time_in(result("bwf-time-reference.wav", start=0.25)) == 158_760_000 + RATE // 4
    holds(result("acid-loop.wav"), "Root note : 0x39", "Beats : 2 Meter : 4/4 Tempo : 120.000000")
    holds(result("smpl-loop.wav"), "Midi Note : 57", "Start : 11025 End : 33074")
    assert cues_in(result("cue-slices.wav")) == [4410, 15_435, 26_460, 37_485]
    holds(result("apple-loop.aif", ".aif"), "Beats : 2", "Position : 0 Name : a", "Position : 44100 Name : b")
    masks = {
        name: found[1]
        for name, row in SHARED_FILES.items()
        if (found := re.search(r"is 0x(\w+)", row["what must hold"]))
    }
    assert len(masks) == 6
    for name, mask in masks.items():
        assert f"Channel Mask : 0x{mask.upper()} " in sndfile_info(result(name, mix=0))


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac"])
@pytest.mark.parametrize(("letter", "count", "whole"), [("胡", 4, True), ("🎻", 8, False)])
def test_the_comment_can_be_read_whatever_the_styles_are_called(engine, tmp_path, suffix, letter, count, whole):
    styles = [replace(engine.library.load("chiptune"), name=f"{index}{letter * 79}") for index in range(count)]
    path = stylize(engine, Clip(note(220, 0.1), RATE), styles, tmp_path / f"a{suffix}", {"mix": 0, "seed": 5}).path
    for file in (path, save_as(path, tmp_path / "copy.wav")[0]):
        with soundfile.SoundFile(file) as sound:
            recipe = json.loads(sound.comment)
        assert recipe["settings"]["seed"] == 5
        for (name, _), style in zip(recipe["styles"], styles, strict=True):
            assert name == style.name if whole else style.name.startswith(name) and len(name) > 10
