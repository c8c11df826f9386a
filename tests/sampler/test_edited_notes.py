"""Editing a note list, storing it, and playing it."""

import gc
import io
from dataclasses import replace

import mido
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import example, given
from hypothesis import strategies as st

from playing import beat, between, cents_from, clip, line, pitch_curve, tone
from retimbre import RetimbreError
from retimbre.request import RenderRequest
from retimbre.score.edited import sounds_in
from retimbre.score.general_midi import pad_of
from retimbre.score.midi_notes import events_of
from retimbre.score.midi_writing import midi_of_sounds
from retimbre.score.note_curves import BEND, LEVEL
from retimbre.score.note_file import digest_of, notes_from, read_notes, to_bytes
from retimbre.score.note_list import ROW, NoteList
from sequences import control, key, midi_file, wheel
from sounds import RATE, band, decibels

TUNE = line([60, 62, 64, 67], vibrato=0.3)
EXAMPLE = clip(line([57, 62, 67], 1), "example")
C_MAJOR = (0, 2, 4, 5, 7, 9, 11)
ALL = slice(None)


@pytest.fixture(scope="module")
def tune(sampler_engine):
    return sampler_engine.transcribe(clip(TUNE), {})


@pytest.fixture
def play(sampler_engine):
    def play(score, source=TUNE, **settings):
        source = clip(source) if isinstance(source, np.ndarray) else source
        request = RenderRequest(source=source, styles=[EXAMPLE], score=score, settings=settings)
        return sampler_engine.stylize(request)

    return play


def drawn(*notes):
    made = NoteList(np.zeros(0, ROW), np.zeros((0, 3), np.float32), np.zeros((0, 2, 1), np.float32), 8)
    for note in notes:
        made = made.with_note(*note)
    return made


def pitches(notes, index):
    return notes.rows["key"][index] + notes.curves_of(index)[:, BEND]


def test_notes_that_were_not_edited_sound_as_they_did(tune, play):
    assert tune.semitones.tolist() == [60, 62, 64, 67]
    assert np.abs(play(tune).audio - play(None).audio).max() < 1e-4


def test_a_moved_note_keeps_its_vibrato_and_the_others_stay(tune, play):
    before, after = (play(one).audio[:, 0] for one in (tune, tune.moved([1], semitones=3)))
    was, now = pitch_curve(between(before, 0.5, 1), 62)[8:38], pitch_curve(between(after, 0.5, 1), 65)[8:38]
    assert abs(now.mean()) < 10 and now.std() > 12 and np.corrcoef(was, now)[0, 1] > 0.95
    for start, own in ((0, 60), (1, 64), (1.5, 67)):
        parts = [between(one, start + 0.1, start + 0.4) for one in (before, after)]
        assert abs(cents_from(parts[1], own)) < 10 and abs(decibels(parts[0]) - decibels(parts[1])) < 1


def test_a_deleted_note_is_gone_and_a_drawn_one_sounds_where_the_clip_is_silent(sampler_engine, play):
    source = np.r_[TUNE, np.zeros(RATE, np.float32)]
    notes = sampler_engine.transcribe(clip(source), {})
    result = play(notes.without([1, 2]).with_note(2.3, 0.5, 65), source).audio[:, 0]
    kept, gone, new = (between(result, *span) for span in ((0.1, 0.4), (1.1, 1.4), (2.4, 2.75)))
    assert decibels(gone) < decibels(kept) - 40
    assert abs(cents_from(new, 65)) < 10 and abs(decibels(new) - decibels(kept)) < 4
    nothing = play(notes.without(ALL), source)
    assert not nothing.audio.any() and "no notes" in nothing.notes[-1]


def test_kept_drums_stay_at_their_level_when_every_note_is_deleted(sampler_engine, play):
    drums = 0.3 * beat(["kick", "snare"] * 4)[: len(TUNE)]
    notes = sampler_engine.transcribe(clip(TUNE + drums), {})
    assert decibels(play(notes.without(ALL), TUNE + drums, drums="keep").audio) < decibels(drums) + 3


def test_a_region_plays_its_part_of_the_notes(tune, play):
    result = play(tune.moved([1, 2], semitones=-1), start=0.7, end=1.45).audio[:, 0]
    assert abs(cents_from(between(result, 0.03, 0.22), 61)) < 15
    assert abs(cents_from(between(result, 0.4, 0.7), 63)) < 10


def test_an_octave_that_was_edited_is_not_moved_back(tune, play):
    result = play(tune.moved(ALL, semitones=24)).audio[:, 0]
    assert decibels(band(result, 900, 2000)) > decibels(band(result, 200, 800)) + 20


def test_a_longer_note_keeps_the_rate_of_its_vibrato(sampler_engine):
    notes = sampler_engine.transcribe(clip(tone(60, 1, vibrato=0.4)), {})
    notes = NoteList(notes.rows, notes.curves, notes.spreads, 8).resized([0], end=2)
    bend = notes.curves_of(0)[:300, BEND]
    assert len(bend) == 300 and np.abs(np.diff(bend)).max() < 0.3
    assert np.fft.rfftfreq(3000, 0.01)[np.abs(np.fft.rfft(bend, 3000)).argmax()] == pytest.approx(5.5, abs=0.4)
    assert bend.std() == pytest.approx(0.4 / 2**0.5, rel=0.2)


def test_a_slur_follows_its_notes_and_ends_when_they_part(sampler_engine):
    glide = np.interp(np.arange(RATE) / RATE, [0.46, 0.54], [0, 2])
    notes = sampler_engine.transcribe(clip(tone(60, 1, bend=glide)), {})

    def leap(edited):
        first, second = sounds_in(edited, 0, 1)[0]
        assert second.slurred_from == first.key
        return second.key + second.bend[0] - first.key - first.bend[round(first.length / first.step) - 1]

    assert leap(notes.moved([1], semitones=-3)) == pytest.approx(leap(notes), abs=0.4)
    assert sounds_in(notes.moved([1], seconds=0.2), 0, 1)[0][1].slurred_from is None
    assert sounds_in(notes.without([0]), 0, 1)[0][0].slurred_from is None


def test_splitting_and_joining_keep_the_pitch_and_the_level(tune):
    split = tune.split(ALL, 0.7)
    assert len(split) == 5 and split.ends[1] == pytest.approx(0.7) == split.rows["start"][4]
    assert np.r_[pitches(split, 1), pitches(split, 4)] == pytest.approx(pitches(tune, 1), abs=1e-4)
    joined = split.joined([4, 1])
    assert len(joined) == 4 and joined.ends[1] == pytest.approx(tune.ends[1])
    assert pitches(joined, 1) == pytest.approx(pitches(tune, 1), abs=1e-4)
    assert joined.curves_of(1)[:, LEVEL] == pytest.approx(tune.curves_of(1)[:, LEVEL])
    two = tune.joined([0, 1])
    assert two.split([0], tune.rows["start"][1]).semitones.tolist() == [60, 64, 67, 62]


def test_snapping_tunes_some_notes_to_the_clip_and_all_to_concert_pitch(sampler_engine):
    flat = sampler_engine.transcribe(clip(line([59.7, 61.7, 63, 66.7])), {})
    assert flat.snapped([2], C_MAJOR).rows["key"] == pytest.approx([59.7, 61.7, 63.75, 66.7], abs=0.08)
    assert flat.snapped(ALL, C_MAJOR).rows["key"].tolist() == [60, 62, 64, 67]


def test_quantizing_keeps_legato_chords_and_grace_notes():
    notes = drawn((0.04, 0.4, 60), (0.44, 0.08, 61), (0.52, 0.51, 62), (1.03, 0.5, 64), (1.06, 0.45, 67))
    even = notes.quantized(ALL, 0.5)
    assert even.rows["start"][[0, 2, 3, 4]] == pytest.approx([0, 0.5, 1, 1])
    assert even.ends[:3] == pytest.approx(even.rows["start"][1:4])
    assert even.rows["length"][1] == pytest.approx(0.08, abs=0.01)


def test_a_hit_moves_in_time_and_to_another_drum(sampler_engine, play):
    source = beat(["kick", "hat", "kick", "hat"])
    hits = sampler_engine.transcribe(clip(source), {})
    assert hits.rows["drum"][:3].tolist() == [0, 2, 0]
    result = play(hits.on_drum([1], 0).moved([2], seconds=0.125), source).audio[:, 0]
    lows = [decibels(between(band(result, 30, 300), at, at + 0.06)) for at in (0.25, 0.5, 0.75, 0.875)]
    plain = decibels(between(band(play(hits, source).audio[:, 0], 30, 300), 0.5, 0.56))
    assert lows[1] > plain + 6 and lows[2] < lows[0] - 12 and abs(lows[3] - lows[0]) < 3


def test_a_midi_files_note_takes_its_bend_and_its_pan_along(sampler_engine, play, tmp_path):
    events = control(0, 10, 0) + key(60, 0, 0.9) + wheel(0.4, 4096) + wheel(0.95, 0) + key(64, 1, 1.5)
    path = midi_file(tmp_path / "tune.mid", events, seconds=2)
    notes = sampler_engine.transcribe(path, {})
    left, right = play(notes.moved([0], 1, 2).moved([1], -1), path, rate=RATE).audio.T
    for span, own in (((0.1, 0.4), 64), ((1.05, 1.35), 62), ((1.5, 1.85), 63)):
        assert abs(cents_from(between(left, *span), own)) < 10
    assert decibels(right) < decibels(left) - 30


def test_a_midi_files_toms_and_cymbals_keep_their_pads(sampler_engine, tmp_path):
    keys = [36, 45, 49, 39, 38, 38]
    path = midi_file(tmp_path / "beat.mid", *(key(one, at, at + 0.1, channel=9) for at, one in enumerate(keys)))
    notes = sampler_engine.transcribe(path, {}).on_drum([0], 1)
    assert [event.pad for event in events_of(notes, kit=True)] == [pad_of(one) for one in (38, *keys[1:])]
    written = mido.MidiFile(file=io.BytesIO(midi_of_sounds(*sounds_in(notes, 0, 6), 6, None)))
    assert [message.note for message in written if message.type == "note_on"] == [38, *keys[1:]]


def test_exported_bends_keep_their_time(sampler_engine):
    bend = np.interp(np.arange(RATE) / RATE, [0.1, 0.9], [-0.25, 0.25])
    notes = sampler_engine.transcribe(clip(tone(60, 1, bend=bend)), {})
    messages = list(mido.MidiFile(file=io.BytesIO(midi_of_sounds(*sounds_in(notes, 0, 1), 1, None))))
    times = np.cumsum([message.time for message in messages])
    wheels = [(time, one.pitch / 4096) for time, one in zip(times, messages, strict=True) if one.type == "pitchwheel"]
    assert np.interp([0.3, 0.5, 0.7], *np.transpose(wheels)) == pytest.approx([-0.125, 0, 0.125], abs=0.03)


def test_an_export_of_many_bends_gives_the_garbage_collector_no_work():
    long = drawn((0, 8, 60))
    long.rows["step"], long.rows["held"], long.rows["count"] = 0.001, 8, 8000
    long = replace(long, curves=np.c_[np.sin(np.arange(8000)), np.ones((8000, 2))].astype(np.float32))
    gc.collect()
    before = gc.get_stats()
    data = midi_of_sounds(*sounds_in(long, 0, 8), 8, None)
    assert gc.get_stats() == before
    assert sum(one.type == "pitchwheel" for one in mido.MidiFile(file=io.BytesIO(data))) > 7900


def test_a_bend_past_any_range_is_exported_at_the_widest():
    wild = drawn((0, 1, 127))
    wild.rows["key"] = 2 * 127  # as far as a .notes file may go
    wild.curves[:, BEND] = 10
    written = mido.MidiFile(file=io.BytesIO(midi_of_sounds(*sounds_in(notes_from(wild), 0, 8), 8, None)))
    assert [one.value for one in written if one.is_cc(6)] == [96]


@pytest.mark.parametrize(
    ("edit", "arguments"),
    [
        ("quantized", (ALL, 0)),
        ("snapped", (ALL, [])),
        ("snapped", (ALL, [12])),
        ("with_hit", (0, -1)),
        ("on_drum", (ALL, 3)),
    ],
)
def test_an_edit_that_means_nothing_is_refused(edit, arguments):
    with pytest.raises(RetimbreError, match="Give"):
        getattr(drawn((0, 1, 60)).with_hit(1, 0), edit)(*arguments)


def test_notes_that_could_not_be_read_back_do_not_replace_their_file(tmp_path):
    drawn((0, 1, 60)).save(path := tmp_path / "tune.notes")
    with pytest.raises(RetimbreError, match="Cannot save these notes: a note's length"):
        drawn((0, 1e6, 60)).save(path, force=True)
    assert read_notes(path).rows["length"].tolist() == [1]


def test_the_notes_of_a_file_that_ends_on_its_only_tick_are_saved(sampler_engine, tmp_path):
    sampler_engine.transcribe(midi_file(tmp_path / "kick.mid", key(36, 0, 0, channel=9)), {}).save(tmp_path / "a.notes")
    assert read_notes(tmp_path / "a.notes").rows["drum"].tolist() == [0]


def test_a_method_without_notes_says_that_it_leaves_them_out(tune, play):
    assert any("edited notes are left out" in one for one in play(tune, TUNE[:9000], method="gram-time", steps=1).notes)


times, amounts = st.floats(-1, 3), st.floats(-200, 200)
edits = st.one_of(
    st.tuples(st.just("moved"), times, amounts),
    st.tuples(st.just("resized"), times, times),
    st.tuples(st.just("louder"), amounts),
    st.tuples(st.just("split"), times),
    st.tuples(st.just("quantized"), st.floats(0.01, 4)),
    st.tuples(st.just("snapped"), st.sets(st.integers(0, 11), min_size=1)),
    st.tuples(st.just("on_drum"), st.integers(0, 2)),
    st.tuples(st.sampled_from(["joined", "without", "only"])),
)


@given(st.lists(st.tuples(edits, st.integers(0, 255), times, amounts), max_size=6))
@example(  # it joins notes from both ends of the keyboard, which have bends of their own
    steps=[
        (("louder", 0.0), 0, 0.0, 0.0),
        (("joined",), 59, 1.0, 0.0),
        (("moved", 0.0, 0.0), 0, 0.0, 0.0),
        (("snapped", {0}), 8, 0.0, 0.0),
        (("louder", 0.0), 0, 0.0, 127.0),
        (("joined",), 124, 0.0, 0.0),
    ]
)
@example(steps=[(("joined",), 5, 0.0, 0.0), (("moved", 1.0, 0.0), 1, 0.0, 0.0), (("split", 2.0), 1, 0.0, 0.0)])
def test_any_edits_can_be_stored_and_played_and_leave_the_original(tune, tmp_path_factory, steps):
    notes, digest = tune.with_hit(0.3, 1), digest_of(tune)
    for (name, *arguments), bits, start, own in steps:
        which = [index for index in range(len(notes)) if bits >> index & 1]
        notes = getattr(notes, name)(which, *arguments).with_note(start, 0.2, own)
    notes.save(path := tmp_path_factory.getbasetemp() / "any.notes", force=True)
    assert to_bytes(read_notes(path)) == to_bytes(notes_from(notes)) and digest_of(tune) == digest
    assert sum(map(len, sounds_in(notes, 0, notes.seconds))) == len(notes)
    assert notes.peaks == pytest.approx(
        [row["level"] * notes.curves[row["first"] :][: row["count"], LEVEL].max() for row in notes.rows]
    )


@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_file_is_refused_or_plays(tune, tmp_path_factory, place, byte):
    data = bytearray(to_bytes(tune))
    data[place % 1400] = byte  # the header and the rows
    (path := tmp_path_factory.getbasetemp() / "damaged.notes").write_bytes(data)
    try:
        notes = read_notes(path)
    except RetimbreError as error:
        assert error.code == "bad_score"
    else:
        assert all(np.isfinite(note.bend).all() for note in sounds_in(notes, 0, 2)[0])


@pytest.mark.parametrize(
    ("change", "version", "words"),
    [({}, 2, "later release"), ({"start": np.nan}, 1, "start"), ({"count": 10**6}, 1, "no curves")],
)
def test_a_file_that_cannot_be_played_says_why(tune, tmp_path, change, version, words):
    arrays = safetensors.numpy.load(to_bytes(tune))
    arrays |= {name: np.full_like(arrays[name], value) for name, value in change.items()}
    header = f'{{"version": {version}, "seconds": 2, "tuning": 0}}'
    safetensors.numpy.save_file(arrays, tmp_path / "bad.notes", {"retimbre notes": header})
    with pytest.raises(RetimbreError, match=words):
        read_notes(tmp_path / "bad.notes")
