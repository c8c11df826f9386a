"""The line listener, and how `hear` chooses one."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from playing import beat, between, cents_from, clip, hertz, line, tone
from retimbre.score.transcribe import score_of
from retimbre_evaluation.material import read_clip
from retimbre_evaluation.measures import mono_of
from retimbre_evaluation.recordings import in_a_room
from sounds import AUDIO, RATE, band, decibels, needs_audio, noise

BREAKBEAT = Path("/usr/share/sonic-pi/samples/loop_breakbeat.flac")


def heard(samples, hear="auto"):
    return score_of(clip(np.pad(samples, RATE // 5).astype(np.float32)), hear=hear)


def keys_of(score):
    return [round(note.key) for note in score.confident_notes()]


def pitches_of(score, times):
    """NaN where no note sounds."""
    pitches = np.full(len(times), np.nan)
    for note in score.notes:
        during = (note.start <= times) & (times < note.end)
        pitches[during] = note.key + np.interp(
            (times[during] - note.start) / note.step, range(len(note.bend)), note.bend
        )
    return pitches


def ramp(points, seconds):
    return np.interp(np.arange(round(seconds * RATE)) / RATE, *zip(*points, strict=True))


@pytest.mark.parametrize(("key", "leap"), [(33, 12), (60, 7), (72, -12)])
def test_a_slide_is_one_curve_with_no_hole_and_no_new_attack(key, leap):
    score, times = heard(tone(key, 1.7, bend=ramp([(0.6, 0), (1.1, leap)], 1.7))), np.arange(0.3, 1.8, 0.01)
    assert np.abs(pitches_of(score, times) - np.interp(times, [0.8, 1.3], [key, key + leap])).max() < 0.4
    assert [note.slurred_from is None for note in score.notes] == [True] + [False] * (len(score.notes) - 1)


def test_a_scoop_belongs_to_its_note():
    score = heard(tone(57, 0.6, bend=ramp([(0, -4), (0.12, 0)], 0.6)))
    assert keys_of(score) == [57] and not score.unexplained.any()


def test_a_wide_vibrato_is_one_note_on_its_middle():
    [note] = heard(tone(69, 1.5, vibrato=1)).notes
    assert note.key == pytest.approx(69, abs=0.15)


@pytest.mark.parametrize("cents", [-47, 51])
def test_a_melody_between_two_keys_has_each_note_once(cents):
    notes = heard(line([key + cents / 100 for key in (60, 62, 64, 65)])).notes
    assert [note.key - cents / 100 for note in notes] == pytest.approx([60, 62, 64, 65], abs=0.03)


@pytest.mark.parametrize("keys", [[40] * 16, [72, 73] * 8], ids=["low sixteenths", "a trill"])
def test_fast_notes_do_not_merge(keys):
    assert keys_of(heard(line(keys, 1 / 12, 0, decay=60))) == keys


def test_a_note_that_overlaps_the_next_gives_way_to_it():
    assert keys_of(
        heard(np.pad(tone(67, 0.75), (0, round(0.45 * RATE))) + np.pad(tone(72, 0.6), (round(0.6 * RATE), 0)))
    ) == [67, 72]


def test_hum_and_breaths_are_no_notes_hits_or_noise():
    melody = line([60, 62, 64], 0.5, 0.4)
    melody[round(0.6 * RATE) :][: RATE // 4] += 0.3 * band(noise(0.25), 1000, 4000).astype(np.float32)
    score = heard(melody + 0.002 * np.sin(2 * np.pi * hertz(34) * np.arange(len(melody)) / RATE))
    assert keys_of(score) == [60, 62, 64] and not score.hits and not score.unexplained.any()


def test_auto_changes_over_where_the_clip_does():
    chords = np.tile(sum(tone(key, 1) for key in (53, 57, 60)), 2)
    score = heard(np.concatenate([line([72, 74, 76, 77]), chords, beat(["kick", "snare"] * 3), line([64, 65, 67, 69])]))
    assert keys_of(score)[:4] == [72, 74, 76, 77] and keys_of(score)[-4:] == [64, 65, 67, 69]
    assert set(keys_of(score)[4:-4]) == {53, 57, 60} and len({hit.start for hit in score.hits}) == 6
    assert score.heard_as == "line and chords"


def test_hear_names_the_listener():
    chord, kit = sum(tone(key, 1) for key in (53, 57, 60)), beat(["kick", "snare"])
    assert [heard(one).heard_as for one in (line([60, 62]), chord, kit)] == ["line", "chords", "drums"]
    assert len(heard(chord).notes) == 3 and len(heard(chord, "line").notes) <= 1
    both = heard(np.concatenate([chord, kit]), "drums")
    assert not both.notes and both.hits


def test_under_a_struck_sound_a_glide_is_two_notes_in_tune(played):
    out = played(tone(60, 1.2, bend=ramp([(0.55, 0), (0.65, 4)], 1.2)), tone(62, 1.5, decay=25))
    assert abs(cents_from(between(out, 0.45, 0.58), 60)) < 10 and abs(cents_from(between(out, 0.62, 0.75), 64)) < 15
    assert np.abs(between(out, 0.6, 0.7)).max() > 2 * np.abs(between(out, 0.45, 0.55)).max()


@needs_audio
def test_real_singers_are_a_line_with_no_drum_hits():
    paths = [path for path in sorted(AUDIO.glob("singers/*/*.flac")) if path.parent.name != "beatbox"]
    for path in [*paths[::3], *sorted(AUDIO.glob("voices/*/*.ogg"))[::3]]:
        score = score_of(path)
        assert (score.heard_as, score.hits) == ("line", []), path
    assert score_of(AUDIO / "singers/beatbox/berklee-mouth.flac").line_share == 0


ROUGH = {
    "doubled": lambda x: x + 0.7 * np.interp((n := np.arange(len(x))) - 900 - 250 * np.sin(3 * n / RATE), n, x),
    "over a telephone": lambda x: band(x, 300, 3400),
}


@needs_audio
@pytest.mark.parametrize("roughened", ROUGH)
def test_a_singer_is_a_line_however_they_were_recorded(roughened):
    for name in ("barbaros/gel", "goekhan/gel", "guelen/aksam", "safiye/olmaz"):
        sung = mono_of(read_clip(AUDIO / f"singers/{name}.flac", 10), RATE)
        assert heard(ROUGH[roughened](sung)).heard_as == "line", name


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="it needs espeak-ng")
def test_speech_is_a_line_with_no_bursts_of_noise(tmp_path):
    words = "Check the mic, one two, step to the rhythm, and say another sentence till the pieces fit."
    subprocess.run(["espeak-ng", "-s", "190", "-w", tmp_path / "rap.wav", words], check=True)
    score = score_of(tmp_path / "rap.wav")
    assert score.heard_as == "line" and not score.hits and not score.unexplained.any()


@needs_audio
def test_a_guitar_under_a_singer_is_kept():
    sung, strummed = (
        mono_of(read_clip(AUDIO / name, 8), RATE)
        for name in ("singers/safiye/aksam.flac", "performances/acoustic-guitar/guitarset-b.flac")
    )
    assert heard(sung + np.resize(strummed, len(sung)) / 2).heard_as == "chords"


def test_a_double_stop_in_a_line_is_two_notes_and_not_the_low_pitch_at_which_they_repeat():
    stop = tone(72, 0.5) + tone(67, 0.5) / 2
    assert keys_of(heard(np.concatenate([line([76, 74, 76]), stop, line([71, 69, 71])]))) in (
        [76, 74, 76, 67, 72, 71, 69, 71],
        [76, 74, 76, 72, 67, 71, 69, 71],
    )


def test_a_held_note_goes_on_when_a_chord_comes_in_under_it():
    chord = np.pad(sum(tone(key, 1.5) for key in (53, 57, 60)), (round(1.5 * RATE), 0))
    score = heard(np.concatenate([line([71, 73]), tone(74, 3) + chord / 2]))
    assert [round(note.key) for note in score.confident_notes() if note.start < 2 and note.end > 3.8] == [74]


@needs_audio
def test_a_raspy_note_that_passes_for_a_power_chord_stays_in_its_line():
    score = score_of(read_clip(AUDIO / "singers/goekhan/kimseye.flac", 10))
    assert score.line_share == 1 and not score.unexplained.any()


def test_a_soft_second_voice_is_kept_beside_a_double_stop():
    soft, plain = tone(75, 0.5) + tone(64, 0.5) / 4, tone(72, 0.5) + tone(67, 0.5) / 2
    score = heard(np.concatenate([plain, tone(74, 0.4), soft, tone(74, 0.4), plain]))
    assert {round(note.key) for note in score.confident_notes() if note.start < 1.35 < note.end} == {64, 75}


def test_a_struck_sound_takes_a_vibrato_only_if_its_example_bends(played):
    def depth(example, **settings):
        out = played(tone(62, 1.2, vibrato=0.5), example, **settings)
        return np.ptp([cents_from(between(out, at, at + 0.04), 62) for at in np.arange(0.3, 0.8, 0.02)])

    stiff, pliant = tone(62, 1.5, decay=25), tone(62, 1.5, decay=25, bend=ramp([(0.2, 0), (1, 0.6)], 1.5))
    assert depth(stiff) < 15 and depth(pliant) > 45 and depth(stiff, follow_pitch=1) > 60


def test_a_hiss_that_whistles_is_no_note():
    melody = line([60, 62, 64], 0.5, 0.3)
    melody[round(0.6 * RATE) :][: RATE // 8] += 3 * band(noise(0.125), 2300, 2900).astype(np.float32)
    assert keys_of(heard(melody)) == [60, 62, 64]


def test_in_a_room_a_note_ends_before_its_ring_and_the_next_leaves_no_hole():
    dry = np.concatenate([line([55, 56, 53], 0.4, 0), np.zeros(round(0.3 * RATE)), line([58], 0.4, 0.6)])
    notes = heard(in_a_room(dry, 0), "line").notes
    assert [note.start for note in notes] == pytest.approx([0.2, 0.6, 1.0, 1.7], abs=0.035)
    assert notes[2].end < 1.6


def test_a_note_does_not_ring_on_at_the_level_of_the_rooms_noise(played):
    sung = np.pad(tone(64, 0.6), (0, RATE * 3 // 2))
    hiss = noise(len(sung) / RATE)
    out = played(sung + hiss * (0.02 * sung.max() / hiss.std()), tone(62, 1.5), hear="line")
    assert decibels(between(out, 1.4, 1.8)) < decibels(between(out, 0.1, 0.5)) - 60


def test_the_rooms_noise_between_phrases_is_not_played():
    sung = np.concatenate([np.zeros(RATE), line([60, 62]), np.zeros(2 * RATE), line([64, 65])])
    hiss = noise(len(sung) / RATE)
    score = score_of(clip(np.float32(sung + hiss * (0.02 * sung.max() / hiss.std()))))
    assert keys_of(score) == [60, 62, 64, 65] and not score.unexplained.any()


def test_a_note_starts_after_the_noise_of_its_key():
    [note] = heard(np.concatenate([0.1 * noise(0.05), tone(60, 0.5, decay=20)])).notes
    assert note.start == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("root", [40, 45])
def test_a_distorted_power_chord_is_its_two_notes(root):
    assert sorted(keys_of(heard(band(np.tanh(12 * (tone(root, 0.8) + tone(root + 7, 0.8))), 70, 5000) / 4))) == [
        root,
        root + 7,
    ]


def over_a_boom(names):
    """Each second has a kick that rings all through it, far louder than the drums over it."""
    drums, age = beat(names), np.arange(RATE) / RATE
    boom = (
        np.sin(2 * np.pi * np.cumsum(49 + 70 * np.exp(-age / 0.015)) / RATE)
        * np.exp(-age)
        * np.minimum(100 * age[::-1], 1)
    )
    return 0.7 * np.resize(boom, len(drums)) + 0.3 * drums


def test_drums_over_a_booming_kick_are_heard():
    names = ["hat", "snare", "hat", "hat"] * 3
    score = heard(over_a_boom(names)[: 3 * RATE])
    starts = np.array([hit.start - 0.2 for hit in score.hits])
    assert score.line_share == 0 and all(np.abs(starts - n / 4).min() < 0.02 for n in range(12))
    assert [hit.start - 0.2 for hit in score.hits if hit.drum == 1] == pytest.approx([0.5, 1.5, 2.5], abs=0.02)


@pytest.mark.skipif(not BREAKBEAT.exists(), reason="it needs sonic-pi-samples")
def test_a_boom_that_is_heard_as_no_note_is_not_played_as_noise():
    score = score_of(BREAKBEAT)
    assert score.heard_as == "drums" and np.average(score.unexplained, weights=score.heard_power) < 0.002


def test_hear_drums_plays_nothing_of_what_lies_between_the_hits(played):
    out = played(np.float32(over_a_boom(["hat"] * 3)), beat(["kick", "snare", "hat"]), hear="drums")
    assert decibels(between(out, 0.92, 0.99)) < decibels(out) - 20


@pytest.mark.parametrize(("cents", "harmonics"), [((-20, -4, 7, 18), 3), ((-14, 3, 11), 2)])
def test_a_chorus_does_not_play_its_note_again_at_every_beat(cents, harmonics):
    assert keys_of(heard(sum(tone(55 + one / 100, 3, harmonics=harmonics) for one in cents))) == [55]


def test_a_struck_sound_stays_on_its_key_under_a_scoop(played):
    out = played(tone(62, 1.1, bend=ramp([(0, 0), (0.08, -2.5), (0.25, 0)], 1.1)), tone(62, 1.5, decay=15))
    assert all(abs(cents_from(between(out, at, at + 0.05), 62)) < 20 for at in np.arange(0.02, 1, 0.07))
