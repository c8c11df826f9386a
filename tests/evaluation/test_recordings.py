import numpy as np
import pytest

from retimbre.errors import RetimbreError
from retimbre_evaluation.parts import PlayedNote, chorale, melody
from retimbre_evaluation.recordings import RATE, in_a_room, read_instruments
from sounds import decibels, noise, note, save, strongest_hz


def test_a_note_is_the_nearest_recording_retuned_and_released(tmp_path):
    save(tmp_path / "organ/057.wav", note(220, 2, harmonics=1))
    save(tmp_path / "organ/069.wav", note(440, 2, 48_000), 48_000)
    save(tmp_path / "kit/snare.wav", noise(1))
    (organ,) = read_instruments(tmp_path)
    played = organ.play([PlayedNote(0.5, 1, 60), PlayedNote(2, 5, 67, 0.5)], 3)
    low, high = played[RATE // 2 : 3 * RATE // 2], played[2 * RATE :]
    assert (strongest_hz(low), strongest_hz(high)) == pytest.approx((261.6, 392), abs=0.3)
    assert decibels(low) - decibels(high) == pytest.approx(6, abs=0.1)
    assert np.abs(low).max() < 1.45 * low.std() and np.abs(high).max() > 1.7 * high.std()
    assert not played[: RATE // 2].any() and not played[round(1.54 * RATE) : 2 * RATE].any()


def test_a_folder_with_no_notes_or_a_silent_one_is_refused(tmp_path):
    save(tmp_path / "kit/snare.wav", noise(1))
    with pytest.raises(RetimbreError, match="named by MIDI key"):
        read_instruments(tmp_path)
    save(tmp_path / "kit/060.wav", np.zeros(RATE))
    with pytest.raises(RetimbreError, match="silent"):
        read_instruments(tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_scores_are_seeded_and_stay_in_range(seed):
    tune = melody(21, 33, 5, seed)
    assert tune == melody(21, 33, 5, seed) != melody(21, 33, 5, seed + 1)
    assert all(21 <= one.key <= 33 and one.start + one.length < 5 for one in tune) and len({n.key for n in tune}) > 2
    chords = np.array([[one.key for one in voice] for voice in chorale(10, seed)])
    assert len(chords) == 4 and (np.diff(chords, axis=0) > 0).all()
    assert all(len(set(chord % 12)) == 3 for chord in chords.T)


def test_the_room_has_its_stated_level_and_decay():
    response = in_a_room(np.eye(1, RATE, dtype=np.float32)[0], 0)
    assert 10 * np.log10(response[0] ** 2 / (response[1:] ** 2).sum()) == pytest.approx(6, abs=0.01)
    assert decibels(response[4410:8820]) - decibels(response[22050:26460]) == pytest.approx(30, abs=1)
