"""A MIDI file as the clip."""

from itertools import count

import mido
import numpy as np
import pyloudnorm
import pytest

import retimbre
from asking import stylize
from playing import FIXTURES, between, centroid_hz, cents_from, clip, line, pitch_curve, tone
from retimbre.audio.decode import open_audio
from retimbre.errors import RetimbreError
from retimbre.score.midi_writing import midi_of
from retimbre.score.transcribe import score_of
from sequences import OPENMSX, control, key, midi_file, needs_openmsx, tempo, wheel
from sounds import RATE, band, decibels

ORGAN = clip(tone(60, 1.5), "organ")


@pytest.fixture
def write(tmp_path):
    numbers = count()
    return lambda *groups, **options: midi_file(tmp_path / f"{next(numbers)}.mid", *groups, **options)


@pytest.fixture
def play(sampler_engine):
    return lambda path, style=ORGAN, **settings: stylize(sampler_engine, path, [style], None, {"rate": RATE} | settings)


@pytest.mark.parametrize(
    "style", [ORGAN, FIXTURES / "cello-57.flac", FIXTURES / "bass-36.flac"], ids=["saw", "bow", "pluck"]
)
def test_notes_start_on_time_and_in_tune_and_stay_in_their_octave(write, play, style):
    keys, starts = [31, 48, 60, 73, 88], [0.25 + 1.537 * n for n in range(5)]
    result = play(write(*(key(k, at, at + 0.5) for k, at in zip(keys, starts, strict=True))), style)
    out = result.audio[:, 0]
    for note, start in zip(keys, starts, strict=True):
        around = np.abs(between(out, start - 0.05, start + 0.1))
        assert np.argmax(around > 0.02 * around.max()) / RATE - 0.05 == pytest.approx(0, abs=0.002)
        assert abs(cents_from(between(out, start + 0.05, start + 0.5), note)) < 10
    assert not result.notes


def test_it_rings_out_at_the_stated_level_and_rate(write):
    result = retimbre.stylize(write(key(60, 0, 1), key(67, 1, 2)), ORGAN)
    assert (result.rate, result.channels) == (48_000, 2) and 2.05 < result.frames / 48_000 < 3
    whole = result.audio[
        : result.frames // 4800 * 4800
    ]  # the standard drops an incomplete block, and pyloudnorm may not
    assert pyloudnorm.Meter(48_000, "DeMan").integrated_loudness(whole) == pytest.approx(-18, abs=0.05)
    assert np.abs(result.audio[-48:]).max() < 1e-3
    assert retimbre.stylize(write(key(60, 0, 1), seconds=4), ORGAN, rate=32_000).frames == 4 * 32_000


def test_a_loop_has_its_exact_length_its_ring_in_its_start_and_its_tempo(write, sampler_engine, tmp_path):
    path = write(tempo(0, 120), key(60, 1, 2))
    result = stylize(sampler_engine, path, [ORGAN], tmp_path / "loop.wav", {"loop": True})
    with open_audio(result.path) as stream:
        out, stored = np.concatenate(list(stream.blocks))[:, 0], stream.metadata.tempo
    assert len(out) == 96_000 and (stored.bpm, stored.beats, stored.one_shot) == (120, 4, False)
    assert decibels(out[:480]) > decibels(out[-480:]) - 6 and abs(out[0] - out[-1]) < np.abs(np.diff(out)).max()


def test_a_region_starts_the_note_that_is_sounding_and_can_keep_its_place(write, play):
    path = write(key(60, 0, 2), key(72, 3, 4), seconds=5)
    cut, kept = (play(path, start=1, end=2.5, keep_length=keep).audio[:, 0] for keep in (False, True))
    assert abs(cents_from(between(cut, 0.1, 0.9), 60)) < 10 and len(cut) < 2.5 * RATE
    assert len(kept) == 5 * RATE and not kept[:RATE].any() and np.array_equal(kept[RATE:][: len(cut)], cut)


def test_velocity_volume_expression_and_pan_are_followed(write, play):
    quiet = [key(60, 1, 1.5, 50), control(1.9, 7, 50) + key(60, 2, 2.5), control(2.9, 7, 100) + control(3.5, 11, 64)]
    left = control(4.6, 11, 127) + control(4.6, 10, 0) + key(60, 5, 6) + control(5.5, 10, 127)
    out = play(write(key(60, 0, 0.5), *quiet, key(60, 3, 4), left)).audio
    levels = [decibels(between(out, at + 0.15, at + 0.45)) for at in (0, 1, 2, 3, 3.5)]
    assert np.subtract(levels, levels[0]) == pytest.approx([0, -12, -12, 0, -12], abs=1)
    assert not between(out, 5.1, 5.45)[:, 1].max() > 1e-3 < between(out, 5.1, 5.45)[:, 0].max()
    assert decibels(between(out, 5.6, 6)[:, 0]) < decibels(between(out, 5.6, 6)[:, 1]) - 30


def test_a_bend_is_followed_exactly_over_its_range(write, play):
    range_12 = control(1.5, 101, 0) + control(1.5, 100, 0) + control(1.5, 6, 12)
    out = play(write(key(60, 0, 1.4), wheel(0.7, 2048), range_12, key(60, 2, 3)), follow_pitch=0).audio[:, 0]
    cents = [
        np.median(pitch_curve(between(out, a, b), note))
        for a, b, note in [(0.1, 0.6, 60), (0.8, 1.3, 60), (2.1, 2.9, 63)]
    ]
    assert cents == pytest.approx([0, 50, 0], abs=3)


def test_channel_ten_is_drums(write, play):
    out = play(write(*(key(note, n / 2, n / 2, channel=9) for n, note in enumerate([36, 38, 42]))), "erhu").audio[:, 0]
    kick, snare, hat = (centroid_hz(between(out, n / 2, n / 2 + 0.1)) for n in range(3))
    assert kick < snare < hat


def test_what_needs_the_clips_own_sound_is_left_out_and_said(write, play):
    path = write(key(60, 0, 0.5))
    result = play(path, mix=0, strength=0.1, curve="mix=0:0,1:1")
    assert np.array_equal(result.audio, play(path).audio) and len(result.notes) == 2


@pytest.mark.parametrize(("method", "leeway_s"), [("gram-time", 0), ("diffusion", 0.05)])
def test_another_method_restyles_the_draft(write, play, method, leeway_s):
    """Diffusion shapes the last note's decay, and so when it has rung out."""
    path = write(key(60, 0, 0.5), key(67, 0.5, 1))
    draft, result = play(path, "erhu"), play(path, "erhu", method=method, quality="draft")
    assert result.method == method and abs(result.frames - draft.frames) <= leeway_s * draft.rate
    assert not np.allclose(result.audio[: draft.rate], draft.audio[: draft.rate], atol=0.01)
    assert abs(cents_from(between(result.audio[:, 0], 0.55, 0.95), 67)) < 25


def test_a_wrong_note_can_be_edited_and_rendered_again(play, tmp_path):
    (path := tmp_path / "heard.mid").write_bytes(midi_of(score_of(clip(line([60, 61, 64])))))
    midi = mido.MidiFile(path)
    for message in midi.tracks[0]:
        if getattr(message, "note", 0) == 61:
            message.note = 62
    midi.save(path)
    out = play(path).audio[:, 0]
    assert max(abs(cents_from(between(out, n / 2 + 0.05, n / 2 + 0.4), k)) for n, k in enumerate([60, 62, 64])) < 10


def test_a_cluster_keeps_within_the_voices(write, play):
    assert "36 of the notes were cut short" in play(write(*(key(20 + n, n / 100, 2) for n in range(100)))).notes[0]


def test_midi_is_no_style(write):
    with pytest.raises(RetimbreError, match="is MIDI"):
        retimbre.stylize(ORGAN, write(key(60, 0, 1)))


def test_a_bed_is_released_with_its_note_and_room_tone_dies_with_a_pluck(write, play):
    rain = band(play(write(key(60, 0, 1), seconds=2), "water").audio[:, 0], 5000, 9000)
    assert -15 < decibels(between(rain, 1.02, 1.06)) - decibels(between(rain, 0.5, 1)) < -1
    hiss = band(play(write(key(69, 0, 9)), "guitar").audio[:, 0], 8000, 12_000)
    assert decibels(between(hiss, 8, 9)) < decibels(between(hiss, 1.5, 2.5)) - 10


@pytest.mark.parametrize("style", ["rain-shower", "erhu", "studio-kit"])
def test_where_nothing_is_played_nothing_sounds(write, play, style):
    rest = play(write(key(60, 0, 1), key(60, 8, 9)), style, start=3, end=6)
    muted = play(write(key(36, 0, 1, channel=9)), style, drums="mute")
    turned_down = play(write(control(0, 7, 0), key(60, 0.1, 1)), style)
    for result in (rest, muted, turned_down):
        assert not result.audio.any() and result.peak_db is None and "silent" in result.notes[-1]


def test_a_region_has_the_level_that_it_has_in_the_whole(write, play):
    path = write(key(60, 0, 1.5, 20), key(60, 2, 4, 127))
    whole, region = (between(play(path, **cut).audio, 0.2, 1.4) for cut in ({}, {"end": 2, "keep_length": True}))
    assert decibels(region) == pytest.approx(decibels(whole), abs=0.1)


def test_a_region_ends_with_the_file_and_keep_length_keeps_it(write, play):
    path = write(key(60, 0, 2))
    assert play(path, end=600).frames == play(path).frames < 3 * RATE
    assert play(path, start=1, keep_length=True, tail=3).frames == 2 * RATE


def test_a_file_with_no_tempo_says_so_and_takes_one(write, play, sampler_engine, tmp_path):
    path = write(key(60, 0, 2), states_tempo=False)
    assert "no tempo" in play(path).notes[0]
    result = stylize(sampler_engine, path, [ORGAN], tmp_path / "out.wav", {"tempo": 90, "loop": True})
    with open_audio(result.path) as stream:
        assert (stream.metadata.tempo.bpm, stream.metadata.tempo.beats, result.frames) == (90, 4, 128_000)
    assert not result.notes and "tempo is left out" in play(write(key(60, 0, 1)), tempo=90).notes[0]


def test_a_drum_style_plays_the_drum_sets_keys_on_any_channel(write, play):
    first, tenth = (write(*(key(k, n / 2, n / 2 + 0.1, channel=c) for n, k in enumerate([36, 38, 42]))) for c in (0, 9))
    assert np.array_equal(*(between(play(path, "studio-kit").audio, 0, 1.05) for path in (first, tenth)))


@needs_openmsx
def test_a_region_of_a_real_file_plays(play):
    for path in sorted(OPENMSX.glob("*.mid"))[::16]:
        assert 10 <= play(path, "erhu", start=20, end=30).frames / RATE <= 14
