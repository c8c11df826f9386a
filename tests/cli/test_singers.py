import json

import numpy as np
import pytest

from retimbre import Clip
from retimbre_evaluation import judges
from retimbre_evaluation.singers import Singers
from sounds import AUDIO, needs_audio, save, singing

RATE = 16_000
SINGERS = {"alto": (260, (900, 3000)), "bass": (130, (500, 1500))}


def song(name, seed, seconds=7):
    return singing(*SINGERS[name], seconds=seconds, seed=seed, rate=RATE)


@pytest.fixture
def voices(tmp_path, monkeypatch):
    monkeypatch.setattr(judges, "_STEPS", 30)
    for name in SINGERS:
        for seed in (1, 2):
            save(tmp_path / "voices" / name / f"{seed}.wav", song(name, seed), RATE)
    return tmp_path / "voices"


@pytest.fixture
def evaluate(cli, voices, tmp_path):
    return lambda *options: cli("evaluate", "--singers", voices, "-o", tmp_path / "report", *options)


def report(tmp_path):
    return json.loads((tmp_path / "report/scores.json").read_text())


def test_methods_are_judged_beside_three_controls(evaluate, tmp_path, home):
    done = evaluate("--vary", "method=cyclebegan", "--quality", "draft", "--iterations", 2)
    assert done.code == 0 and "accuracy" in done.out and not list(home.glob("checkpoints/*"))
    assert report(tmp_path)["judges"] == {judge: {"alto": 1, "bass": 1} for judge in ("svm", "cnn", "pitch")}
    scores = report(tmp_path)["summary"]["all styles"]
    assert list(scores) == ["input", "equalizer", "octave", "cyclebegan"]
    assert [scores[system]["pitch"] for system in scores] == [0, 0, 1, 1]
    assert (scores["input"]["cnn"], scores["cyclebegan"]["cnn"]) == (0, 1) and scores["cyclebegan"]["melody"] > 0.5


def test_the_true_singer_is_taken_for_the_target_at_any_level(evaluate, tmp_path):
    save(tmp_path / "theirs/alto-1_bass.wav", song("bass", 3) / 1000, RATE)
    missing = evaluate("--outputs", tmp_path / "theirs")
    assert "no output called bass-1_alto" in missing.err and not missing.out
    save(tmp_path / "theirs/bass-1_alto.wav", np.zeros(7 * RATE), RATE)
    silent = evaluate("--outputs", tmp_path / "theirs")
    assert "silent" in silent.err and not silent.out
    save(tmp_path / "theirs/bass-1_alto.wav", song("alto", 3) * 10, RATE)
    assert evaluate("--outputs", tmp_path / "theirs").code == 0
    scores = report(tmp_path)["summary"]["all styles"]["outputs"]
    assert [scores[judge] for judge in ("svm", "cnn", "pitch")] == [1, 1, 1]


def test_no_judge_or_style_has_heard_a_song_that_it_is_tested_on(voices, monkeypatch):
    singers, heard = Singers(voices), []
    monkeypatch.setattr("retimbre_evaluation.singers.train_judges", lambda songs: heard.append(songs) or {})
    singers.accuracy()
    for fold, songs in enumerate(heard):
        known = {id(one) for each in songs for one in each}
        assert known == {id(song.excerpts) for song in singers.songs if song.fold != fold} and len(known) == 2
    assert [(clip.name, style.examples[0].name) for clip, style in singers.material.pairs] == [
        ("alto-1", "bass-2"),
        ("bass-1", "alto-2"),
    ]
    assert len(heard) == 2 and all(len(style.examples) == 1 for style in singers.material.styles)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda voices: (voices / "bass").rename(voices / ".bass"), "1 folder of singers"),
        (lambda voices: (voices / "bass/2.wav").unlink(), "bass has 1 recording"),
        (lambda voices: save(voices / "bass/2.wav", np.zeros(7 * RATE), RATE), "silent"),
        (lambda voices: save(voices / "bass/2.wav", song("bass", 2, seconds=3), RATE), "no 5 s with singing"),
        (lambda voices: save(voices / "bass/2.wav", song("bass", 1), RATE), "are one recording"),
    ],
)
def test_too_little_to_judge_by_gives_a_message_and_no_score(evaluate, voices, tmp_path, spoil, words):
    spoil(voices)
    done = evaluate()
    assert done.code and words in done.err and not done.out and not (tmp_path / "report").exists()


def test_an_excerpt_is_the_same_at_any_level():
    loud, soft = (judges.excerpts_of(Clip(song("alto", 1) * gain, RATE)) for gain in (1, 0.01))
    assert loud.starts == soft.starts == [0, 50, 100] and np.allclose(loud.spectrograms, soft.spectrograms, atol=1e-3)


@needs_audio
def test_the_judges_tell_real_singers_apart_in_songs_that_they_have_not_heard(monkeypatch):
    monkeypatch.setattr(judges, "_STEPS", 100)
    singers = Singers(AUDIO / "voices")
    for judge in ("svm", "cnn"):
        for song in (song for song in singers.songs if not song.fold):
            assert np.mean(singers.judges(0)[judge](song.excerpts) == singers.names.index(song.singer)) > 0.8


def test_a_voice_is_trained_listed_and_used_from_the_command_line(cli, voices, tmp_path):
    options = ("--learner", "cyclebegan", "--source", voices / "bass", "--iterations", 2)
    assert "by CycleBEGAN from 2 clips" in cli("train", "her", voices / "alto", *options).out
    assert "octave 1" in cli("presets", "show", "her").out and "cyclebegan" in cli("presets", "list").out
    done = cli("stylize", voices / "bass/1.wav", "-o", tmp_path / "out.wav", "-s", "her", "--end", 1)
    assert "(cyclebegan, seed 0" in done.out and (tmp_path / "out.wav").is_file()
