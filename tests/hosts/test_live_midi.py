"""MIDI clips and the ramp, in a fake Live against a real engine."""

from dataclasses import replace

import mido
import numpy as np
import pytest

from hosts.fakes.live import CONTRARY, USUAL, Effect, MidiClip
from hosts.stage import DEVICE, needs_mujs, samples_of
from hosts.studio import either_way, recipe_of
from playing import cents_from
from sounds import decibels

pytestmark = needs_mujs
RIFF = [(0, 0.5, 60), (1, 0.5, 64), (1.5, 0.25, 90, {"mute": 1}), (2, 9, 67), (3.5, 1, 72)]
LOOPED = {"looping": 1, "loop_start": 1, "loop_end": 3}


@pytest.fixture
def studio(studio, answers):
    studio.track.has_midi_input, studio.song.tempo = 1, 100
    studio.device.turn("strength", "Auto")
    studio.device.turn("styles", "chiptune")
    return studio


def in_session(studio, notes=RIFF, **state):
    studio.song.view.detail_clip = studio.track.clip_slots[0].clip = MidiClip(studio.song, notes, **state)
    return studio.song.view.detail_clip


def in_arrangement(studio, start, end, notes=RIFF, **state):
    clip = MidiClip(studio.song, notes, lane=studio.track, start_time=start, end_time=end, **state)
    studio.track.arrangement_clips.append(clip)
    studio.song.view.detail_clip = clip
    return clip


def sent(studio):
    """The note-ons that the engine was given, as their beat, key and channel."""
    file = mido.MidiFile(studio.device.requests("stylize")[-1][1])
    beats = np.cumsum([message.time for message in file.tracks[0]]) / file.ticks_per_beat
    return [
        (round(b, 3), m.note, m.channel)
        for b, m in zip(beats, file.tracks[0], strict=True)
        if getattr(m, "velocity", 0)
    ]


def assert_key_at(clip, beat, key):
    """It sounds from that many beats into the clip."""
    at = round(clip.plays(beat + 1e-6) * 48_000)
    assert abs(cents_from(samples_of(clip.file)[at:][2000:12_000, 0], key - 12 * np.log2(48 / 44.1))) < 10
    return at


@pytest.mark.parametrize(
    "answers", [USUAL, CONTRARY, replace(USUAL, has_take_lanes=False)], ids=["usual", "contrary", "no lanes"]
)
def test_in_the_arrangement_a_loop_is_unrolled_onto_the_grid_and_rings_out(studio):
    original = in_arrangement(studio, 8, 13.5, start_marker=0, name="Riff 1", **LOOPED)
    assert studio.do() == "Riff-1_chiptune_1 is on the track Retimbre-chiptune, and plays in place of the original."
    assert sent(studio) == [(0, 60, 0), (1, 64, 0), (2, 67, 0), (3, 64, 0), (4, 67, 0), (5, 64, 0)]
    [result] = studio.song.tracks[1].arrangement_clips
    assert original.muted and not result.muted and result.start_time == 8 and 13.5 < result.end_time < 15
    for beat, key, _ in sent(studio):
        assert assert_key_at(result, beat, key) == pytest.approx(beat * 0.6 * 48_000, abs=3)


@either_way
def test_in_the_session_the_result_loops_as_the_clip_does(studio):
    in_session(studio, start_marker=2, **LOOPED)
    studio.do()
    studio.do()
    result = studio.song.tracks[1].clip_slots[1].clip
    assert studio.song.tracks[1].clip_slots[2].clip and len(studio.song.tracks) == 3
    assert (result.looping, result.loop_start, result.loop_end, result.start_marker) == (1, 1, 3, 2)
    assert result.seconds == pytest.approx(1.2) and recipe_of(result)["settings"]["loop"]
    for beat, key in (0, 67), (1, 64), (2, 67):
        assert_key_at(result, beat, key)


def test_a_clip_that_does_not_loop_is_cropped_and_a_drum_rack_plays_drums(studio):
    studio.track.devices.append(Effect(studio.song, "Drum Rack"))
    in_session(studio, loop_start=2.5, loop_end=3.75)
    studio.do()
    assert sent(studio) == [(0, 67, 9), (1, 72, 9)]
    assert decibels(samples_of(studio.song.tracks[1].clip_slots[1].clip.file)) > -40


@pytest.mark.parametrize(("inside", "channel"), [("Drum Rack", 9), ("Operator", 0)])
def test_a_drum_rack_is_found_inside_other_racks(studio, inside, channel):
    song = studio.song
    inner = Effect(song, "Instrument Rack", [Effect(song, inside)])
    studio.track.devices = [Effect(song, "Instrument Rack", [], [Effect(song, "Velocity"), inner])]
    in_session(studio, RIFF[:1])
    studio.do()
    assert sent(studio) == [(0, 60, channel)]


@pytest.mark.parametrize("answers", [replace(USUAL, lists_notes=False)])
def test_a_refusal_to_list_the_notes_gets_a_clear_line_at_once(studio):
    in_session(studio)
    assert studio.do() == "Live would not list this clip's notes. Bounce it to audio first."
    assert len(studio.song.console) == 1


def test_more_notes_than_a_string_or_a_packet_holds_and_a_lost_page(studio):
    notes = [(step / 8, 0.1, key) for step in range(32) for key in range(50, 70)]
    losses = iter([False, True, False, True])
    studio.max.lose = lambda address: address in ("/retimbre/notes", "/retimbre/noted") and next(losses, False)
    in_session(studio, notes)
    assert "is on the track" in studio.do()
    assert sent(studio) == [(start, key, 0) for start, _, key in notes]


def test_a_clip_that_is_edited_meanwhile_keeps_playing(studio):
    original = in_arrangement(studio, 0, 4)
    studio.device.press("Stylize")
    original.notes = RIFF[:1]
    assert "deactivated" in studio.finish() and not original.muted


@pytest.mark.parametrize(
    ("notes", "button", "line"), [([], "Stylize", "plays no notes"), (RIFF, "Learn this clip", "no sound to learn")]
)
def test_what_cannot_be_done_gets_a_clear_line(studio, notes, button, line):
    in_session(studio, notes)
    assert line in studio.do(button)


def test_the_ramp_runs_over_what_the_clip_plays_and_is_recalled(studio):
    studio.track.has_midi_input = 0
    studio.device.turn("ramps", "supersaw")
    studio.device = studio.max.add(DEVICE, studio.device.saved())
    studio.connect()
    studio.session_clip(loop_start=0.5, loop_end=1.5)
    studio.do()
    studio.device.turn("ramps", "No ramp")
    studio.do()
    ramped, plain = (recipe_of(slot.clip) for slot in studio.track.clip_slots[1:])
    assert [name for name, _ in ramped["styles"]] == ["chiptune", "supersaw"]
    assert ramped["settings"]["curve"] == "blend=0.5:0,1.5:1"
    assert plain["styles"] == [["chiptune", 1]] and "curve" not in plain["settings"]
