"""Folders and long recordings as styles."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr

from asking import stylize
from daw_files import sndfile
from retimbre import Clip, RetimbreError
from retimbre.errors import Cancelled
from retimbre.request import TrainRequest
from retimbre.styles.examples import Trimmed, gather
from sounds import RATE, melody, noise, note, save

CLIP, DRY = Clip(melody(0.2), RATE), {"mix": 0}


@pytest.fixture
def kit(tmp_path):
    save(tmp_path / "Dr. Who 2.0" / "inner" / "b.flac", note(330, 0.3))
    return save(tmp_path / "Dr. Who 2.0" / "a.wav", note(220, 0.3)).parent


def names_in(folder):
    return [example.name for example in gather([folder])[0]]


def test_a_folder_keeps_its_whole_name_and_its_results_never_become_examples(engine, kit):
    outputs = [kit, kit / "take.flac", kit / "inner" / "take.aif"]
    results = [stylize(engine, CLIP, [kit], output, DRY) for output in outputs]
    assert results[0].styles == [("Dr. Who 2.0", 1)] and results[0].path.name == "clip_Dr-Who-2-0_1.wav"
    assert names_in(kit) == ["a", "b"] and "made by Retimbre" in results[-1].notes[0]
    assert stylize(engine, CLIP, [kit], outputs[1], DRY, force=True).path == outputs[1]
    assert names_in(outputs[1]) == ["take"]
    (kit / "inner" / "b.flac").unlink()
    with pytest.raises(RetimbreError, match="only Retimbre's results"):
        gather([kit / "inner"])


def test_links_are_followed_once_and_never_upward(kit, tmp_path):
    elsewhere = save(tmp_path / "elsewhere" / "c.wav", note(440, 0.3)).parent
    save(tmp_path / "neighbour.wav", note(440, 0.3))
    for name, target in {"inner/loop": kit, "up": tmp_path, "0.wav": kit / "a.wav", "more": elsewhere}.items():
        (kit / name).symlink_to(target)
    assert names_in(kit) == ["a", "b", "c"]


def test_bad_files_are_left_out_in_a_short_note_and_audio_needs_no_suffix(kit):
    whole = sndfile(noise(1), "FLAC")
    (kit / "cut.flac").write_bytes(whole[: len(whole) // 2])
    (kit / "take").write_bytes(whole)
    for number in range(300):
        (kit / f"{number}.{'wav' if number < 20 else 'txt'}").write_text("not sound")
    examples, notes = gather([kit])
    assert [example.name for example in examples] == ["a", "b", "take"]
    assert "0.wav is not audio" in notes[0] and len("".join(notes)) < 1000
    assert "and 275 more" in notes[-2] and "and 13 more" in notes[-1]
    with pytest.raises(RetimbreError, match="damaged"):
        gather([kit, kit / "cut.flac"])


def test_a_folder_with_nothing_readable_gives_the_cause(tmp_path):
    (tmp_path / "a.aif").write_bytes(sndfile(noise(1), "AIFF", "ULAW").replace(b"ulaw", b"able", 1))
    with pytest.raises(RetimbreError, match="Ableton"):
        gather([tmp_path])


def test_a_part_in_blocks_is_the_part_resampled_whole(tmp_path):
    audio = noise(9, 2, rate=48_000)
    [example], _ = gather([Trimmed(save(tmp_path / "a.wav", audio, 48_000), 2, 8.5)])
    wanted = soxr.resample(audio[96_000:408_000], 48_000, RATE)
    assert np.abs(example.pcm - wanted / np.abs(wanted).max() * 32767).max() <= 1


def test_a_long_style_takes_no_more_memory_than_a_short_one(tmp_path):
    peaks, block = [], noise(10, 2)
    for tens in (12, 36):
        with soundfile.SoundFile(path := tmp_path / f"{tens}.wav", "w", RATE, 2) as sound:
            for _ in range(tens):
                sound.write(block)
        tracemalloc.start()
        [example], _ = gather([path], tmp_path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert example.seconds == 10 * tens and np.array_equal(example.pcm[-len(block) :], example.pcm[: len(block)])
    assert peaks[1] < 1.1 * peaks[0]


def test_reading_a_style_shows_progress_and_can_be_cancelled(engine, tmp_path):
    style, seen = Clip(noise(20), RATE), []
    stylize(engine, CLIP, [style], None, DRY, progress=lambda *report: seen.append(report))
    fractions = [fraction for fraction, _ in seen]
    assert fractions == sorted(fractions) and len({fraction for fraction, name in seen if name == "loading"}) > 10

    def cancel(fraction, name):
        if fraction > 0:
            assert name == "loading"
            raise Cancelled

    with pytest.raises(Cancelled):
        stylize(engine, CLIP, [style], tmp_path / "out", progress=cancel)
    with pytest.raises(Cancelled):
        engine.train(TrainRequest(name="long", clips=[style]), cancel)
    assert not list(engine.scratch.iterdir())
