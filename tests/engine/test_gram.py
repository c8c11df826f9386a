from dataclasses import replace

import numpy as np
import pytest
import torch

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.errors import Cancelled
from retimbre.methods.gram.matching import GramMatching, _Gram
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre_evaluation.measures import features_of, score
from sounds import RATE, decibels, melody, note

ALONE = {"quality": "draft", "tone": 0, "cleanup": 0}
"""With no tone match, whatever moves is the method's doing."""
HUM = Clip(note(110, 1), RATE)
each_method = pytest.mark.parametrize("method", ["gram-time", "gram-2d"])


def rendered(engine, method, samples=None, style=HUM, **given):
    clip = Clip(melody(1) if samples is None else samples, RATE)
    return stylize(engine, clip, [style], None, ALONE | {"method": method} | given)


def scores(result):
    return score(*(features_of(clip) for clip in (Clip(result.audio, RATE), Clip(melody(2), RATE), HUM)))


@each_method
def test_the_timbre_moves_as_far_as_the_weights_say_and_the_melody_stays(engine, method):
    held, usual = (rendered(engine, method, melody(2), content_weight=weight) for weight in (100, 1))
    assert (usual.method, usual.backbone, engine.resident) == (method, None, [])
    assert "guidance" not in usual.settings and usual.settings["content_weight"] == 1
    assert scores(usual)["timbre"] > scores(held)["timbre"] + 0.05 and scores(usual)["melody"] > 0.5


@each_method
def test_the_render_promises_hold(engine, method):
    clip = np.pad(melody(0.7)[:, None] * np.float32([1, -0.3]), ((RATE // 2, 123), (0, 0)))
    out = rendered(engine, method, clip, tone=0.9, cleanup=1).audio
    assert out.shape == clip.shape and not out[: RATE // 3].any()
    assert decibels(out[:, 0]) - decibels(out[:, 1]) == pytest.approx(10.46, abs=1)
    assert rendered(engine, method, melody(0.001) + 0.1).audio.shape == (44, 1)


def test_a_seed_decides_the_take_and_only_the_ratio_of_the_weights_counts(engine):
    first, doubled, other = (
        rendered(engine, "gram-time", steps=1, **given).audio
        for given in ({}, {"content_weight": 2, "style_weight": 2}, {"seed": 1})
    )
    assert np.array_equal(first, doubled) and not np.allclose(first, other, atol=1e-3)


def test_only_the_gram_over_time_brings_the_styles_partials_at_their_own_heights():
    style, content = torch.full((64, 512), 0.01), torch.rand(1, 64, 512, generator=torch.Generator().manual_seed(0))
    partials = torch.zeros(512, dtype=torch.bool)
    partials[[70, 71, 72, 150, 151, 152, 201, 202, 203]] = True
    style[:, partials] = 1

    def standing_out(over_time):
        given = {"over_time": over_time, "balance": 10, "steps": 3, "seed": 0}
        made = GramMatching([([style], 1)], **given)(content, [0], lambda _: None)[0]
        return made[:, partials].median() / made[:, partials.roll(12)].median()

    assert standing_out(True) > 5 * standing_out(False)


@pytest.mark.parametrize("shape", [(5, 3), (2, 5, 3)])
def test_the_gram_matrix_has_its_true_gradient(shape):
    draw = {"dtype": torch.float64, "generator": torch.Generator().manual_seed(0)}
    assert torch.autograd.gradcheck(_Gram.apply, (torch.rand(shape, **draw).requires_grad_(), torch.rand(5, 1, **draw)))


def test_a_preset_can_store_the_method_and_a_blend_lies_between_its_styles(engine):
    hum = Preset("hum", gather([HUM])[0], settings={"method": "gram-time"})
    given, clip = ALONE | {"steps": 1}, Clip(melody(1), RATE)
    alone = stylize(engine, clip, [hum], None, given)
    assert alone.method == "gram-time"
    nearly, half = (stylize(engine, clip, [hum, ("erhu", share)], None, given).audio for share in (0.001, 0.5))
    assert 0 < np.abs(nearly - alone.audio).mean() < np.abs(half - alone.audio).mean() / 2
    with pytest.raises(RetimbreError, match="need audio"):
        stylize(engine, clip, [replace(hum, examples=())])


def test_a_cancel_is_heard_within_an_iteration(engine):
    heard = []

    def progress(fraction, stage):
        heard.append(fraction)
        if stage == "stylizing" and fraction > 0.05:
            raise Cancelled

    with pytest.raises(Cancelled):
        stylize(
            engine, Clip(melody(1), RATE), ["chiptune"], None, {"method": "gram-2d", "steps": 10}, progress=progress
        )
    assert heard[-1] < 0.06
