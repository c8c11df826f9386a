"""MIDI as it is really written: the file's bytes, and what its messages mean."""

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retimbre.errors import RetimbreError
from retimbre.score.events import MAX_NOTES, Kind
from retimbre.score.interpreter import Interpreter
from retimbre.score.midi_file import read_midi_file
from retimbre.score.midi_reading import STUCK_S, notes_in, sequence_of
from sequences import OPENMSX, control, key, midi_file, needs_openmsx, program, rpn, sysex, tempo, wheel

GS_RESET, XG_ON = sysex(0, "41 10 42 12 40 00 7f 00 41"), sysex(0, "43 10 4c 00 00 7e 00")
TEMPO, END = bytes.fromhex("00 ff5103 07a120"), bytes.fromhex("00 ff2f00")
FIRST, SECOND = bytes.fromhex("00 903c64 60 3c00"), bytes.fromhex("00 4064 60 4000")
TUNE = [(0, 0.5, 60), (0.5, 1, 64)]


def chunk(body, name=b"MTrk", size=None):
    return name + (len(body) if size is None else size).to_bytes(4) + body


def smf(*chunks, kind=0, count=1, division=96):
    return chunk(kind.to_bytes(2) + count.to_bytes(2) + division.to_bytes(2), b"MThd") + b"".join(chunks)


@pytest.fixture
def read(tmp_path):
    def sequence(*groups, **options):
        path = tmp_path / "a.mid"
        path.write_bytes(groups[0]) if isinstance(groups[0], bytes) else midi_file(path, *groups, **options)
        return sequence_of(read_midi_file(path))

    return sequence


def notes(sequence):
    """Each note's start, end and pitch."""
    found = [(one.time, end, one.key + one.bend) for one, end in notes_in(sequence.events) if one.kind == Kind.START]
    return sorted(tuple(round(value, 3) for value in note) for note in found)


def hits(sequence):
    return [one.key for one in sequence.events if one.kind == Kind.HIT]


WHOLE = TEMPO + FIRST + SECOND + END
ODD = {
    "padding after the end mark": smf(chunk(WHOLE + b"\0")),
    "stale notes after the end mark": smf(chunk(WHOLE + FIRST + END)),
    "padding after the last track": smf(chunk(WHOLE), b"\x1a" * 50),
    "a short meter": smf(chunk(b"\0\xff\x58\1\4" + WHOLE)),
    "a short tempo": smf(chunk(b"\0\xff\x51\1\4" + WHOLE)),
    "an empty key signature": smf(chunk(b"\0\xff\x59\0" + WHOLE)),
    "an SMPTE offset out of range": smf(chunk(b"\0\xff\x54\5\x60\0\0\0\xff" + WHOLE)),
    "running status after a sysex": smf(chunk(TEMPO + FIRST + b"\0\xf0\2\1\xf7" + SECOND + END)),
    "time on an unknown meta event": smf(chunk(TEMPO + FIRST + SECOND[:3] + b"\x60\xff\x08\1a\0\x40\0" + END)),
    "a clock byte": smf(chunk(TEMPO + FIRST + b"\0\xf8" + SECOND + END)),
    "an unknown chunk": smf(chunk(TEMPO + END), chunk(b"MTrk?", b"XFIH"), chunk(WHOLE), kind=1, count=2),
    "a length that is too short": smf(chunk(TEMPO + END, size=3), chunk(WHOLE, size=0), kind=1, count=2),
    "a length that is too long": smf(chunk(TEMPO + END, size=999), chunk(WHOLE), kind=1, count=2),
    "a track too few in the header": smf(chunk(TEMPO + END), chunk(WHOLE), kind=1),
    "no end mark": smf(chunk(WHOLE[:-4])),
    "format 2 with one track": smf(chunk(WHOLE), kind=2),
    "a RIFF wrapper": b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + smf(chunk(WHOLE)),
    "SMPTE time": smf(chunk(WHOLE), division=(256 - 24) * 256 + 8),
    "a second file after it": smf(chunk(WHOLE)) + smf(chunk(b"\0\x90\x30\x64" + END)),
}


@pytest.mark.parametrize("name", ODD)
def test_a_file_that_bends_the_format_reads_as_a_clean_one(read, name):
    sequence = read(ODD[name])
    assert (notes(sequence), sequence.seconds, sequence.remarks) == (TUNE, 1, [])


@pytest.mark.parametrize("data", [smf(chunk(WHOLE))[:-1], smf(chunk(WHOLE), count=2)])
def test_a_file_that_is_cut_off_plays_what_it_has_and_says_so(read, data):
    assert notes(read(data)) == TUNE and "cut off" in read(data).remarks[0]


def test_drop_frame_time_is_29_97_frames_a_second(read):
    data = smf(chunk(b"\0\x90\x3c\x40\x81\xea\x30\x3c\0"), division=(256 - 29) * 256 + 100)
    assert read(data).seconds == pytest.approx(10.01)


BAD = {
    "is empty": b"",
    "not a MIDI file": b"RIFF" + bytes(500),
    "cut off": smf(chunk(WHOLE))[:25],
    "no time base": smf(chunk(WHOLE), division=0),
    "holds no notes": smf(chunk(END)),
    "format 2": smf(chunk(WHOLE), chunk(WHOLE), kind=2, count=2),
    "longer than 3 hours": smf(chunk(b"\xff\xff\xff\x7f\x90\x3c\x40")),
    "the limit for MIDI": smf(chunk(FIRST * 1_000_000)),
    "the limit is 100,000": smf(chunk(FIRST + SECOND * MAX_NOTES)),
    "24 hours together": smf(chunk(b"".join(bytes([0, 0x90, k, 64]) for k in range(99)) + b"\xfa\x80\0\xb0\x7b\0")),
}


@pytest.mark.parametrize("problem", BAD)
def test_a_bad_file_gets_one_clear_line(read, problem):
    with pytest.raises(RetimbreError, match=problem):
        read(BAD[problem])


def test_tempo_changes_in_another_track_move_the_notes(read):
    sequence = read(tempo(1, 60), key(60, 0.5, 1.5), key(62, 2, 2.5), format=1)
    assert notes(sequence) == [(0.5, 2, 60), (3, 4, 62)] and sequence.bpm is None


def test_an_end_mark_long_after_the_music_is_not_waited_for(read):
    assert [read(key(60, 0, 2), seconds=seconds).seconds for seconds in (32, 600)] == [32, 2]


def test_the_pedal_holds_a_note_until_it_lifts_or_the_key_is_struck_again(read):
    pedal = control(0.1, 64, 127) + control(3, 64, 0)
    sequence = read(pedal, key(60, 0, 0.5), key(60, 1, 1.2), key(64, 2.5, 3.5), key(67, 0, 0.05))
    assert notes(sequence) == [(0, 0.05, 67), (0, 1, 60), (1, 3, 60), (2.5, 3.5, 64)]


def test_a_pedal_change_on_the_bar_line_lets_the_last_chord_go(read):
    change = control(1, 64, 0) + control(1, 64, 127)
    sequence = read(control(0, 64, 127), key(64, 0, 1), change, key(65, 1, 1.5), control(2, 64, 0))
    assert notes(sequence) == [(0, 1, 64), (1, 2, 65)]


def test_sostenuto_holds_only_the_keys_that_were_down(read):
    pedal = control(0.1, 66, 127) + control(0.6, 66, 100) + control(2, 66, 0)
    assert notes(read(key(48, 0, 0.3), pedal, key(60, 0.5, 1))) == [(0, 2, 48), (0.5, 1, 60)]


@pytest.mark.parametrize(("number", "end"), [(120, 1), (123, 3), (126, 3)])
def test_all_sound_off_beats_the_pedal_and_all_notes_off_does_not(read, number, end):
    sequence = read(control(0, 64, 127), key(60, 0, 4), control(1, number, 0), control(3, 64, 0))
    assert notes(sequence) == [(0, end, 60)]


def test_repeated_notes_that_overlap_each_keep_their_release(read):
    assert notes(read(key(60, 0, 1.1), key(60, 1, 2))) == [(0, 1, 60), (1, 2, 60)]


def test_a_lost_release_does_not_hold_the_next_note(read):
    assert notes(read(key(60, 0, None), key(60, 1, 2), seconds=5)) == [(0, 1, 60), (1, 2, 60)]


def test_a_stuck_note_ends_and_is_named(read):
    sequence = read(key(60, 0, None), key(62, 1, None, channel=1) + control(2, 123, 0, 1), seconds=20)
    assert notes(sequence) == [(0, STUCK_S, 60), (1, 2, 62)] and "1 of the notes had no end" in sequence.remarks[0]


@pytest.mark.parametrize(
    ("setup", "channel", "drums"),
    [
        ([], 9, True),
        (GS_RESET + sysex(0, "41 10 42 12 40 1a 15 02 0f"), 10, True),
        (GS_RESET + sysex(0, "41 10 42 12 40 10 15 00 1b"), 9, False),
        (sysex(0, "41 10 42 12 40 10 15 00 1b") + GS_RESET, 9, True),
        (GS_RESET + program(0, 127, 3), 3, False),
        (GS_RESET + program(0, 0, 9), 9, True),
        (XG_ON + program(0, 127, 8), 8, True),
        (XG_ON + program(0, 0, 9), 9, False),
        (XG_ON + sysex(0, "43 10 4c 08 02 07 02"), 2, True),
        (program(0, 120, 10), 10, True),
        (rpn(0, 6, 15), 9, False),
        (rpn(0, 6, 15) + rpn(0, 6, 0), 9, True),
    ],
)
def test_which_channels_are_drums(read, setup, channel, drums):
    sequence = read(setup, key(38, 0, 1, channel=channel))
    assert (hits(sequence), notes(sequence)) == (([38], []) if drums else ([], [(0, 1, 38)]))


@pytest.mark.parametrize(
    ("setup", "pitch"),
    [
        (rpn(0, 2, 69, 1), 65),
        (rpn(0, 1, 32, 1), 59.5),
        (rpn(0, 1, 32, 1) + control(0, 38, 64, 1), 59.508),
        (rpn(0, 0, 12, 1) + control(0, 99, 1, 1) + control(0, 6, 3, 1) + wheel(0, 4096, 1), 66),
        (sysex(0, "41 10 42 12 40 00 05 3d 7e"), 57),
        (sysex(0, "41 10 42 12 40 12 16 4c 4c"), 72),
        (sysex(0, "41 10 42 12 40 00 00 00 04 06 04 32"), 60.1),
        (sysex(0, "43 10 4c 00 00 06 42"), 62),
        (sysex(0, "43 10 4c 08 01 08 3f"), 59),
        (sysex(0, "7f 7f 04 03 00 50") + sysex(0, "7f 7f 04 04 00 41"), 61.25),
        (rpn(0, 6, 15) + wheel(0, 2048, 1), 72),
        (rpn(0, 6, 15) + wheel(0, 2048, 1) + wheel(0, 4096, 0), 73),
        (rpn(0, 6, 15) + rpn(0, 0, 24, 5) + wheel(0, 2048, 1), 66),
        (rpn(0, 6, 14, 15) + wheel(0, -2048, 1), 48),
    ],
)
def test_tuning_and_bend_ranges(read, setup, pitch):
    assert notes(read(setup, key(60, 0, 1, channel=1))) == [(0, 1, pitch)]


def test_an_mpe_zones_pedal_and_wheel_act_on_all_of_its_notes(read):
    manager = rpn(0, 6, 15) + control(0, 64, 127) + wheel(1, 4096) + control(2, 64, 0)
    sequence = read(manager, key(60, 0, 0.5, channel=1), key(64, 0, 0.5, channel=2), wheel(1.5, 2048, 2))
    assert notes(sequence) == [(0, 2, 60), (0, 2, 64)]
    moves = [(one.part, one.bend) for one in sequence.events if one.kind == Kind.MOVE and one.part]
    assert moves == [(1, 1), (2, 1), (2, 13)]


def test_ports_have_channels_of_their_own(read):
    first, second = ([(0, mido.MetaMessage("midi_port", port=port))] for port in (0, 1))
    assert notes(read(first + key(60, 0, 2), second + key(67, 0, 2) + control(1, 120, 0), format=1)) == [
        (0, 1, 67),
        (0, 2, 60),
    ]


@settings(max_examples=600)
@given(st.sampled_from(sorted(ODD)), st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=3)), max_size=6))
def test_damage_gives_a_sound_sequence_or_a_clear_error(tmp_path_factory, name, changes):
    data = bytearray(ODD[name])
    for place, new in changes:
        data[place % len(data) : place % len(data) + 1] = new
    (path := tmp_path_factory.getbasetemp() / "damaged.mid").write_bytes(data)
    try:
        sequence = sequence_of(read_midi_file(path))
    except RetimbreError as error:
        assert error.code in ("bad_midi", "too_long")
        return
    assert all(0 <= one.time <= end <= sequence.seconds and one.level > 0 for one, end in notes_in(sequence.events))


@given(st.integers(0, 2**32))
def test_whatever_is_played_each_start_has_one_end_once_all_is_let_go(seed):
    random, interpreter, events = np.random.default_rng(seed), Interpreter(), []
    for channel in random.choice([0, 1, 9, 15], 200).tolist():
        number, value = random.choice([6, 38, 64, 66, 100, 101, 120, 121, 123]), random.choice([0, 6, 127])
        messages = [[0x90 + channel, 60 + number % 3, value], [0xB0 + channel, number, value]]
        events += interpreter.take([int(byte) for byte in messages[random.integers(2)]])
    for number in (121, 123):
        events += [event for channel in range(16) for event in interpreter.take([0xB0 + channel, number, 0])]
    ends = [end for _, end in notes_in(events)]
    assert ends == [0] * sum(one.kind in (Kind.START, Kind.HIT) for one in events)


@needs_openmsx
def test_real_files_have_the_length_and_the_notes_that_mido_gives_them():
    for path in sorted(OPENMSX.glob("*.mid"))[::4]:
        sequence, now, starts = sequence_of(read_midi_file(path)), 0, []
        for message in mido.MidiFile(path):
            now += message.time
            if message.type == "note_on" and message.velocity:
                starts.append((message.channel, message.note, now))
        found = [(one.part % 16, one.key, one.time) for one, _ in notes_in(sequence.events)]
        assert sequence.seconds == pytest.approx(now) and np.allclose(sorted(found), sorted(starts))
