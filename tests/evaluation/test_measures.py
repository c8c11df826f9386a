from dataclasses import replace

import numpy as np
import pytest
import torch

from retimbre import Clip
from retimbre_evaluation.listener import Likeness
from retimbre_evaluation.measures import features_of, mel_distance
from retimbre_evaluation.memory import peak_megabytes
from retimbre_evaluation.timing import in_new_process
from sounds import RATE, noise


def test_an_output_has_turned_once_it_is_nearer_to_the_example_than_to_the_clip():
    clip, example, other = torch.eye(3) * torch.tensor([1000, 1, 1])
    likeness = Likeness([clip], [example, other])
    assert [likeness.score(clip.lerp(example, way), clip, 0)["turned"] for way in (0, 0.45, 0.55, 1)] == [0, 0, 1, 1]
    assert likeness.score(clip.lerp(example, 0.45), clip, 0)["picked"] == 1


def test_the_mel_distance_is_in_decibels_and_deaf_to_level():
    answer, softer = (features_of(Clip(noise(2) * gain, RATE)) for gain in (1, 0.1))
    assert mel_distance(softer, answer) < 0.01
    assert mel_distance(replace(answer, mel_power=10 * answer.mel_power), answer) == pytest.approx(10, abs=0.01)
    assert mel_distance(replace(answer, mel_power=0 * answer.mel_power), answer) < 60


def test_peak_memory_keeps_a_short_spike_and_is_not_inherited():
    np.ones(300_000_000, np.uint8)
    assert peak_megabytes() > 300 > in_new_process(peak_megabytes)
