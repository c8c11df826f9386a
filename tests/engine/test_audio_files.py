import csv
import errno
import os
import struct
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.audio.decode import read_audio
from retimbre.audio.encode import Destination, save_as
from retimbre.system.files import extended
from sounds import AUDIO, RATE, decibels, melody, needs_audio, noise, save

QUICK = {"quality": "draft", "guidance": 1}
TABLE = AUDIO / "formats/formats.tsv"
FORMATS = list(csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t")) if TABLE.exists() else [{"file": "none"}]


def refused(engine, source, folder, **settings):
    with pytest.raises(RetimbreError) as refusal:
        stylize(engine, source, ["erhu"], folder / "out", QUICK | settings)
    assert not list((folder / "out").iterdir())
    assert "\n" not in str(refusal.value)
    return refusal.value


@needs_audio
@pytest.mark.parametrize("row", FORMATS, ids=lambda row: row["file"])
def test_every_format_comes_back_in_its_shape(engine, tmp_path, row):
    audio, rate = soundfile.read(
        stylize(engine, TABLE.parent / row["file"], ["erhu"], tmp_path, QUICK).path, always_2d=True
    )
    assert (rate, audio.shape[1]) == (int(row["rate"]), int(row["channels"]))
    assert abs(len(audio) - int(row["frames"])) <= int(row["frame_tolerance"])
    assert np.isfinite(audio).all() and audio.any()


@pytest.mark.parametrize(
    ("name", "result"), [("my take 2.WAV", "my-take-2"), ("二胡の音.wav", "二胡の音"), ("a;$(b)\n*.wav", "a-b")]
)
def test_names_stay_text(engine, tmp_path, name, result):
    source = save(tmp_path / name, melody(0.2))
    assert (
        stylize(engine, source, ["erhu"], tmp_path / "出力 x", QUICK).path
        == tmp_path / "出力 x" / f"{result}_erhu_1.wav"
    )


@pytest.mark.parametrize(
    "clip", [1e-20 * melody(1), 1e5 * melody(1), np.full(RATE, 0.5, np.float32)], ids=["faint", "huge", "dc"]
)
def test_extreme_levels_stay_finite_and_near_their_level(engine, clip):
    out = stylize(engine, Clip(clip, RATE), ["erhu"], None, QUICK).audio
    assert np.isfinite(out).all()
    assert 0 < np.abs(out).max() < 4 * np.abs(clip).max()


@pytest.mark.parametrize(("suffix", "codec"), [(".m4a", "aac"), (".mp3", "libmp3lame")])
def test_lossy_files_decode_in_time(tmp_path, suffix, codec):
    clip, path = melody(1), tmp_path / f"clip{suffix}"
    with av.open(path, "w") as container:
        track = container.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(clip[None], "fltp", "mono")
        frame.rate, frame.pts = RATE, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    path.write_bytes(path.read_bytes() + b"a tagger's padding " * 40)
    assert decibels(read_audio(path).samples[:RATE, 0] - clip) < decibels(clip) - 15


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.wav", b"", "is empty"),
        ("a.wav", b"just text" * 99, "not audio"),
        ("a.m4a", b"just text" * 99, "not audio"),
        ("a.mp3", b"ffconcat version 1.0\nfile real.wav\n", "not audio"),
        ("a.wav", b"MThd" + bytes(99), "not audio"),
    ],
)
def test_what_is_not_audio_is_named(engine, tmp_path, monkeypatch, name, data, words):
    monkeypatch.chdir(save(tmp_path / "real.wav", melody(0.2)).parent)
    (tmp_path / name).write_bytes(data)
    assert words in str(refused(engine, tmp_path / name, tmp_path))


@pytest.mark.parametrize(
    ("suffix", "cut"),
    [(".flac", False), (".flac", True), (".ogg", False), (".ogg", True), (".wav", True), (".aiff", True)],
)
def test_a_file_that_fails_part_way_is_refused(engine, tmp_path, suffix, cut):
    path = save(tmp_path / f"a{suffix}", noise(8))
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + (b"" if cut else bytes(9000) + data[len(data) // 2 + 9000 :]))
    assert "is damaged" in str(refused(engine, path, tmp_path))


def test_a_wav_written_to_a_pipe_is_whole(tmp_path):
    path = save(tmp_path / "a.wav", noise(1), subtype="PCM_16")
    data = path.read_bytes()
    path.write_bytes(data[:40] + b"\xff" * 4 + data[44:])
    assert len(read_audio(path).samples) == RATE


def test_no_frames_nan_and_no_file_are_refused(engine, tmp_path):
    assert "no audio" in str(refused(engine, save(tmp_path / "a.wav", np.zeros(0)), tmp_path))
    assert "NaN" in str(refused(engine, save(tmp_path / "b.wav", np.array([0, np.nan])), tmp_path))
    assert "does not exist" in str(refused(engine, tmp_path / "c.wav", tmp_path))
    assert "not a regular file" in str(refused(engine, tmp_path, tmp_path))
    assert "(frames, channels)" in str(refused(engine, Clip(noise(1, 2).T, RATE), tmp_path))
    assert "Give floats" in str(refused(engine, Clip(np.ones(9, np.int16), RATE), tmp_path))


def test_a_region_outside_the_clip_is_refused(engine, tmp_path):
    clip = Clip(melody(1), RATE)
    assert "starts after the clip's 1 s" in str(refused(engine, clip, tmp_path, start=2))
    assert "later end" in str(refused(engine, clip, tmp_path, start=0.5, end=0.2))
    assert "loop must last" in str(refused(engine, clip, tmp_path, end=0.01, loop=True))


def test_a_file_past_the_limit_is_refused_unread(engine, tmp_path):
    size, path = 8000 * (3 * 3600 + 1), tmp_path / "long.wav"
    layout = struct.pack("<IHHIIHH", 16, 1, 1, 8000, 8000, 1, 8)
    path.write_bytes(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + layout + b"data" + struct.pack("<I", size))
    os.truncate(path, size + 44)
    stages = set()
    with pytest.raises(RetimbreError, match="longer than 3 hours"):
        stylize(engine, path, ["erhu"], progress=lambda _, stage: stages.add(stage))
    assert "reading" not in stages


@pytest.mark.parametrize(("seconds", "suffix"), [(2, ".wav"), (2, ".flac"), (2, ".aiff"), (60, ".wav")])
def test_a_full_disk_leaves_the_old_file_and_nothing_else(engine, tmp_path, seconds, suffix):
    """The longer clip fills the disk while it is still on scratch tapes."""
    resource = pytest.importorskip("resource")
    output = save(tmp_path / "out" / f"a{suffix}", melody(0.1))
    old, limits = output.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    engine.backbone("compact")
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(RetimbreError, match="no room left"):
            stylize(engine, Clip(noise(seconds), RATE), ["erhu"], output, {"mix": 0}, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in output.parent.iterdir()] == [old]


def test_a_drive_without_hard_links_works_and_overwrites_nothing(engine, tmp_path, monkeypatch):
    def link(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", link)
    paths = [stylize(engine, Clip(noise(0.1), RATE), ["erhu"], tmp_path / "out", {"mix": 0}).path for _ in range(2)]
    assert sorted((tmp_path / "out").iterdir()) == paths


@pytest.mark.parametrize(
    ("name", "code"), [("a.mp3", "bad_output"), ("notes", "bad_output"), ("notes/a.wav", "cannot_write")]
)
def test_an_output_that_cannot_be_written_is_refused_first(engine, tmp_path, name, code):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(RetimbreError) as refusal:
        stylize(engine, Clip(noise(0.1), RATE), ["erhu"], tmp_path / name)
    assert (refusal.value.code, engine.resident) == (code, [])


def test_a_result_goes_beside_a_file_that_a_daw_holds(engine, tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    output = save(tmp_path / "out" / "a.flac", melody(0.1))
    old = output.read_bytes()
    monkeypatch.setattr(Path, "replace", held)
    result = stylize(engine, Clip(noise(0.3), RATE), ["erhu"], output, {"mix": 0}, force=True)
    assert sorted(output.parent.iterdir()) == [output, result.path] and output.read_bytes() == old
    assert result.path.name == "a_1.flac" and soundfile.info(result.path).frames == 0.3 * RATE
    assert "Could not replace a.flac" in result.notes[-1]


@pytest.mark.parametrize(
    ("path", "given"),
    [(r"C:\a b", r"\\?\C:\a b"), (r"\\nas\loops\a", r"\\?\UNC\nas\loops\a"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_windows_gets_paths_in_the_form_that_has_no_limit(path, given):
    assert extended(path) == given


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a name be any bytes")
def test_names_that_are_not_utf8_work_everywhere(engine, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    save(tmp_path / "plain" / "a.flac", melody(0.3)).parent.rename(folder)
    result = stylize(engine, folder / "a.flac", [folder], folder / "out")
    assert result.path == folder / "out" / "a_caf-udce9_1.wav" and result.styles[0][0].encode()
    assert len(read_audio(result.path).samples) == 0.3 * RATE


@pytest.mark.parametrize(("call", "place"), [("open", "clip"), ("scandir", "style"), ("mkdir", "output")])
def test_macos_privacy_protection_is_named(engine, tmp_path, monkeypatch, call, place):
    paths = {"clip": tmp_path / "a.wav", "style": tmp_path / "style", "output": tmp_path / "out"}
    save(paths["style"] / "b.wav", soundfile.read(save(paths["clip"], melody(0.1)))[0])
    owner = os if call == "scandir" else Path
    real = getattr(owner, call)

    def protected(path, *arguments, **options):
        if path == paths[place]:
            monkeypatch.setattr(sys, "platform", "darwin")
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return real(path, *arguments, **options)

    monkeypatch.setattr(owner, call, protected)
    with pytest.raises(RetimbreError, match="Privacy & Security"):
        stylize(engine, paths["clip"], [paths["style"]], paths["output"])


def test_a_copy_is_never_another_format_under_the_name_nor_its_own_source(tmp_path):
    source = save(tmp_path / "a.wav", melody(0.1))
    for name in ("b.mp3", "b", "a.wav"):
        with pytest.raises(RetimbreError) as refusal:
            save_as(source, tmp_path / name, replace=True)
        assert refusal.value.code == "bad_output"
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.skipif(os.name != "posix", reason="an open file cannot be removed")
def test_a_file_swapped_for_the_draft_gets_no_audio(tmp_path):
    def blocks():
        [draft] = tmp_path.glob(".retimbre-*")
        draft.unlink()
        draft.symlink_to(theirs)
        yield noise(0.1, 1)

    (theirs := tmp_path / "theirs").touch()
    Destination(tmp_path, "a").write(blocks(), rate=RATE, channels=1, frames=4410, comment="a")
    assert theirs.read_bytes() == b"" and theirs.stat().st_nlink == 1
