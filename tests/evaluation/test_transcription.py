import pytest

from retimbre_evaluation.parts import PlayedNote
from retimbre_evaluation.transcription import Counts, frame_counts, hit_counts, onset_counts

C, E = PlayedNote(0, 1, 60), PlayedNote(0, 1, 64)


@pytest.mark.parametrize(
    ("heard", "counts"),
    [
        ([C, E], Counts(200, 200, 200)),
        ([C, PlayedNote(0, 1, 64.49)], Counts(200, 200, 200)),
        ([C, PlayedNote(0, 1, 64.51)], Counts(100, 200, 200)),
        ([C, PlayedNote(0, 1, 76)], Counts(100, 200, 200)),
        ([C, C], Counts(100, 200, 200)),
        ([PlayedNote(0.5, 1, 60)], Counts(50, 200, 100)),
        ([], Counts(0, 200, 0)),
    ],
)
def test_frames_are_matched_one_to_one_within_50_cents(heard, counts):
    assert frame_counts([C, E], heard) == counts


def test_an_onset_needs_its_time_and_key_but_not_its_end():
    heard = [PlayedNote(0.05, 0.1, 60.3), PlayedNote(0.06, 1, 64), PlayedNote(0, 1, 65)]
    assert onset_counts([C, E], heard) == Counts(1, 2, 3)


def test_hits_that_sound_together_count_once_on_both_sides():
    assert hit_counts([1.02, 1, 2, 3], [1.01, 1.015, 2.03, 3.031]) == Counts(2, 3, 3)
    assert hit_counts([0, 0.02, 0.04, 0.07], []) == Counts(0, 3, 0)


def test_the_matching_is_the_best_one_and_not_the_nearest():
    assert hit_counts([1, 1.04], [1.025, 1.065]).f1 == 1


def test_counts_pool_into_one_f_measure():
    pooled = Counts(1, 2, 1) + Counts(2, 4, 3)
    assert (pooled.precision, pooled.recall, pooled.f1) == (0.75, 0.5, 0.6)
    assert frame_counts([], []).f1 == 0
