import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.styles.blend import blend_of, saved_blend
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset, read_preset
from retimbre.styles.library import Library
from retimbre.styles.target import Target
from sounds import RATE, melody, noise, note


@pytest.fixture
def library(tmp_path):
    library = Library(tmp_path / "home")
    library.save(Preset("reed", gather([Clip(note(220, 1), RATE)])[0], ("blown",), {"tone": 0.9, "steps": 3}))
    library.save(Preset("hiss", gather([Clip(noise(1), RATE)])[0], ("noise",), {"highs": 0.2}))
    return library


def save(library, styles, **settings):
    return library.save(saved_blend("both", blend_of(styles, library), settings))


def test_it_renders_as_the_blend_did_once_its_parts_are_gone(library, engine, tmp_path):
    clip, dials = Clip(melody(1), RATE), {"follow_level": 0.4, "method": "sampler"}
    before = stylize(engine, clip, ["reed", "hiss:0.3"], None, dials)
    save(library, ["reed", "hiss:0.3"], **dials, end=0.5)
    library.delete("reed"), library.rename("hiss", "steam")
    library.export("both", file := tmp_path / "both.safetensors")
    after = stylize(engine, clip, [file])
    assert np.array_equal(before.audio, after.audio)
    assert after.styles == [("reed", 0.7), ("hiss", 0.3)]


def test_in_a_blend_it_counts_as_one_style(library):
    save(library, ["reed", "hiss"], quality="draft")
    blend = blend_of(["both:0.6", "hiss"], library)
    assert (blend.name, blend.weights) == ("both+hiss", (0.3, 0.3, 0.4))
    assert blend.settings == {"tone": 0.9, "quality": "draft"}
    assert blend.between(0.2).weights == (0.4, 0.4, 0.2)
    assert blend_of(["both"], library).between(0.2).weights == (0.8, 0.2)
    assert len(saved_blend("again", blend, {}).header.members) == 3
    with pytest.raises(RetimbreError, match="10 styles"):
        blend_of(["both"] * 5, library)


def test_one_style_is_saved_as_a_plain_preset(library):
    header = save(library, ["hiss"], tone=0.1).header
    assert (header.parts, header.settings) == ((), {"highs": 0.2, "tone": 0.1})


def test_a_part_from_a_file_may_have_any_name(library):
    styles = [replace(library.load("reed"), name=name) for name in ("x" * 200, " ")]
    assert [one.name for one in save(library, styles).header.members] == ["x" * 80, "untitled"]


def test_it_is_not_learned_again(library):
    save(library, ["reed", "hiss"])
    with pytest.raises(RetimbreError, match="saved blend"):
        Target("both", library).for_stored_examples("tve", force=True)


PART = {"version": 1, "name": "a", "clips": [{"name": "a", "frames": 2}]}
AUDIO = {"0.audio": np.int16([1, 2]), "1.audio": np.int16([3, 4])}


def written(path, weights=(0.25, 0.75), part=PART, tensors=AUDIO, **fields):
    """Without the product's code."""
    header = {"version": 4, "name": "ab", "parts": [{"weight": weight, "style": part} for weight in weights], **fields}
    safetensors.numpy.save_file(tensors, path / "ab.safetensors", {"retimbre": json.dumps(header)})
    return path / "ab.safetensors"


def test_the_file_format(tmp_path):
    parts = read_preset(written(tmp_path)).parts
    assert [(part.examples[0].pcm.tolist(), weight) for part, weight in parts] == [([1, 2], 0.25), ([3, 4], 0.75)]


@pytest.mark.parametrize(
    "fault",
    [
        {"weights": (0, 0)},
        {"tensors": {"0.audio": AUDIO["0.audio"]}},
        {"tensors": AUDIO | {"audio": np.int16([1, 2])}, "clips": PART["clips"]},
        {"part": {"name": "nested", "parts": [{"weight": 1, "style": PART}]}},
    ],
)
def test_a_damaged_blend_is_refused(tmp_path, fault):
    with pytest.raises(RetimbreError, match="not a usable"):
        read_preset(written(tmp_path, **fault))
