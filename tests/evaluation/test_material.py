import numpy as np
import pytest

from retimbre import Clip
from retimbre.errors import RetimbreError
from retimbre_evaluation.material import example_of, load_material
from retimbre_evaluation.pairs import pasted
from retimbre_evaluation.pitchedness import pitched_pairs, tonal_shares
from retimbre_evaluation.summary import groups_of
from retimbre_evaluation.true_pairs import load_true_pairs
from sounds import AUDIO, RATE, melody, needs_audio, noise, note, save


def test_clips_as_examples_are_cut_and_never_paired_with_themselves(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / f"{name}.wav", noise(3, seed=seed))
    material = load_material(tmp_path, tmp_path / ".." / tmp_path.name, 2)
    assert [clip.name + style.name for clip, style in material.pairs] == ["ab", "ac", "ba", "bc", "ca", "cb"]
    assert [style.examples[0].seconds for style in material.styles] == [2, 2, 2]
    assert groups_of(material, halves=True)["second half"] == {("a", "b"), ("c", "b")}


def test_other_examples_stay_whole_and_the_first_can_stand_alone(tmp_path):
    save(tmp_path / "clips/tune.wav", melody(2))
    for name, samples in {"a/2": noise(2, 2), "a/1": noise(3), "b": noise(4)}.items():
        save(tmp_path / f"styles/{name}.wav", samples)
    for first_example, seconds in ((False, [5, 4]), (True, [3, 4])):
        material = load_material(tmp_path / "clips", tmp_path / "styles", 1, first_example=first_example)
        assert [len(example_of(style).samples) / RATE for style in material.styles] == seconds
    repeated = pasted(Clip(noise(7, rate=8000), 8000), material.styles[0]).samples
    assert len(repeated) == 7 * RATE and np.array_equal(
        repeated[3 * RATE : 6 * RATE], material.styles[0].examples[0].mono
    )


def marked_instrument(folder, keys):
    """Every other recording is a sine, and those between are noise, so a result shows which it was made of."""
    for at, key in enumerate(keys):
        save(folder / f"{key}.wav", noise(2) if at % 2 else note(440 * 2 ** ((key - 69) / 12), 2, harmonics=1))


def test_a_right_answer_shares_no_recording_with_its_example(tmp_path):
    marked_instrument(tmp_path / "high", range(54, 85, 3))
    marked_instrument(tmp_path / "low", range(42, 67, 3))
    material = load_true_pairs(tmp_path, 2)
    examples = {style.name: [example.name for example in style.examples] for style in material.styles}
    assert examples == {"low-for-high": ["051", "057", "063"], "high-for-low": ["057", "063", "069"]}
    assert len(material.pairs) == len({clip.name for clip in material.clips}) == 8
    for answer in material.answers.values():
        power = np.abs(np.fft.rfft(answer.samples[:, 0])) ** 2
        assert power[2 * 2000 :].sum() < 1e-3 * power.sum()


def test_instruments_with_no_common_range_or_too_little_time_are_refused(tmp_path):
    marked_instrument(tmp_path / "high", (60, 72))
    marked_instrument(tmp_path / "low", (50, 62))
    with pytest.raises(RetimbreError, match="share 7 semitones"):
        load_true_pairs(tmp_path)
    with pytest.raises(RetimbreError, match="Change --seconds"):
        load_true_pairs(tmp_path, 1)


@needs_audio
def test_real_instruments_are_pitched_and_drums_and_noises_are_not():
    material = load_material(AUDIO / "content", AUDIO / "styles", 5, first_example=True)
    clips, styles = map(set, zip(*pitched_pairs(tonal_shares(material)), strict=True))
    assert {clip.name for clip in material.clips} - clips == {"drums-loop"}
    assert styles == {"cello", "erhu", "organ", "steel-drum", "synth-echo", "vibraphone"}
