import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asking import stylize, train
from retimbre import Clip, RetimbreError
from retimbre.audio.encode import Destination
from retimbre.audio.metadata import Loop, Metadata
from retimbre.audio.writer import Audio
from retimbre.styles.blend import blend_of
from retimbre.styles.examples import Trimmed, gather
from retimbre.styles.format import VERSION, Header, Learned, Preset, read_preset
from retimbre.styles.library import Library, contents_of
from sounds import RATE, melody, noise, note, save

QUICK = {"quality": "draft", "method": "diffusion"}
LEARNED = {
    "learner": "tve",
    "backbone": "compact",
    "fingerprint": "0" * 16,
    "iterations": 5,
    "first_loss": 1,
    "loss": 0.5,
}
HEADER = {
    "version": 1,
    "name": "二胡 <b>",
    "tags": ["bowed"],
    "settings": {"strength": 0.5, "loop": True},
    "clips": [{"name": "a", "frames": 3}, {"name": "b", "frames": 2}],
    "learned": LEARNED,
}
NOW = {"version": VERSION}
TENSORS = {
    "audio": np.int16([1, 2, 3, 4, 5]),
    "words": np.ones((1000, 1, 192), np.float32),
    "profile": np.ones((16, 14), np.float32),
}
TEXTURE = {"texture": np.ones((3, 64), np.float32)}
VOICE_HEADER = {
    "version": 2,
    "settings": {"octave": -1, "method": "cyclebegan", "cleanup": 0.5},
    "learned": LEARNED | {"learner": "cyclebegan", "backbone": None, "fingerprint": None},
}
VOICE_TENSORS = TEXTURE | {"words": None, "generator": np.linspace(0, 1, 105_040, dtype=np.float32)}


def written(path, header=(), tensors=()):
    """A file, of version 1 unless told otherwise, written without the product's code. It must always open."""
    arrays = {name: array for name, array in (TENSORS | dict(tensors)).items() if array is not None}
    safetensors.numpy.save_file(arrays, path, {"retimbre": json.dumps(HEADER | dict(header))})
    return path


def stated(header):
    """Its fields that are not at their defaults."""
    return header.model_dump(mode="json", exclude_defaults=True) | {"version": header.version}


def instant(name):
    return Preset(name, gather([Clip(note(220, 0.2), RATE)])[0])


@pytest.fixture
def library(home):
    return Library(home)


def test_version_1_opens_whole_and_survives_a_round_trip(library, tmp_path):
    library.add(written(tmp_path / "a"))
    library.export(HEADER["name"], tmp_path / "b")
    preset = read_preset(tmp_path / "b")
    assert stated(preset.header) == HEADER | NOW
    assert [example.pcm.tolist() for example in preset.examples] == [[1, 2, 3], [4, 5]]
    assert np.array_equal(preset.embedding, TENSORS["words"]) and np.array_equal(preset.profile, TENSORS["profile"])


@pytest.mark.parametrize(("header", "tensors"), [({"version": 2}, TEXTURE), (VOICE_HEADER, VOICE_TENSORS)])
def test_version_2_opens_whole_and_survives_a_round_trip(library, tmp_path, header, tensors):
    library.add(written(tmp_path / "a", header, tensors))
    library.export(HEADER["name"], tmp_path / "b")
    assert stated(read_preset(tmp_path / "b").header) == HEADER | header | NOW
    before, after = (safetensors.numpy.load_file(tmp_path / name) for name in "ab")
    assert before.keys() == after.keys() and all(np.array_equal(before[name], after[name]) for name in before)


def test_version_3_keeps_each_examples_channels(library, tmp_path):
    header = {"version": 3, "clips": [{"name": "a", "frames": 1}, {"name": "b", "frames": 2, "channels": 2}]}
    library.add(written(tmp_path / "a", header))
    library.export(HEADER["name"], tmp_path / "b")
    examples = read_preset(tmp_path / "b").examples
    assert [(example.samples * 32768).tolist() for example in examples] == [[[1]], [[2, 3], [4, 5]]]
    with safetensors.safe_open(tmp_path / "b", "numpy") as file:
        assert stated(Header(**json.loads(file.metadata()["retimbre"]))) == HEADER | header | NOW
        assert np.array_equal(file.get_tensor("audio"), TENSORS["audio"])


def test_version_4_keeps_an_adapter_and_corrections_through_an_edit(library, tmp_path):
    correction = {"start": 0, "end": 2, "heard": 60.25, "root": 48, "off": True}
    header = {"version": 4, "clips": [{"name": "a", "frames": 5, "corrections": [correction]}]}
    library.add(written(tmp_path / "a", header, TEXTURE | {"adapter": np.float32([1, 2, 3])}))
    library.edit(HEADER["name"], tags=("new",))
    library.export(HEADER["name"], tmp_path / "b")
    preset = read_preset(tmp_path / "b")
    assert stated(preset.header) == HEADER | header | NOW | {"tags": ["new"]}
    assert preset.adapter.tolist() == [1, 2, 3] and np.array_equal(preset.texture, TEXTURE["texture"])
    uncorrected = replace(preset, examples=(replace(preset.examples[0], corrections=()),))
    plain = replace(uncorrected, adapter=None)
    assert len({preset.digest, uncorrected.digest, plain.digest}) == 3


def test_without_its_audio_a_style_does_not_ask_for_the_sampler_and_is_said_to_differ(library, tmp_path):
    library.add(written(tmp_path / "a", {"version": 3, "settings": {"method": "sampler", "tone": 0.5}}))
    bare = library.export(HEADER["name"], tmp_path / "b", audio=False)
    assert read_preset(tmp_path / "b").settings == {"tone": 0.5}
    assert "will sound different" in contents_of(bare)


@pytest.mark.parametrize(("gains", "channels"), [([1], 1), ([1, 1], 1), ([1, 0], 2), ([1, 0.5, 1, 1], 2)])
def test_an_example_is_stereo_only_where_its_channels_differ(gains, channels):
    examples, _ = gather([Clip(note(220, 0.1)[:, None] * np.float32(gains), RATE)])
    assert examples[0].samples.shape == (RATE // 10, channels) and examples[0].samples.dtype == np.float32


@given(st.lists(st.sampled_from([-0.9, -0.4, 0.3, 0.8]), max_size=5))
def test_an_examples_mono_is_the_sum_of_its_channels_with_none_cancelling(gains):
    gains = np.float32([1, *gains])
    audio = note(220, 0.1)[:, None] * gains + noise(0.1, len(gains)) / 5
    [example], wanted = gather([Clip(audio, RATE)])[0], audio @ np.sign(gains)
    assert example.mono == pytest.approx(wanted / np.abs(wanted).max(), abs=1e-4)


def test_a_learned_preset_renders_the_same_with_the_texture_that_older_releases_stored(engine):
    run = train(engine, "a", [Clip(note(220, 1), RATE)], iterations=1)
    run.probes.append((0, 1.0))
    new = run.snapshot()
    assert new.texture is None
    now, before = (
        stylize(engine, Clip(melody(0.5), RATE), [preset.without_audio()], None, QUICK).audio
        for preset in (new, replace(new, **TEXTURE))
    )
    assert now.any() and np.array_equal(now, before)


@pytest.mark.parametrize(
    ("header", "tensors", "words"),
    [
        ({"version": 3, "clips": [{"name": "a", "frames": 5, "channels": 2}]}, {}, "tensors do not match"),
        ({"version": 3, "clips": [{"name": "a", "frames": 1, "channels": 5}]}, {}, "clips"),
        ({"version": VERSION + 1}, {}, "newer Retimbre"),
        ({"clips": [{"name": "a", "frames": 5, "peak": 0}]}, {}, "clips"),
        ({"clips": [{"name": "a", "frames": 5, "root": 200}]}, {}, "clips"),
        ({"clips": [{"name": "a", "frames": 5, "loop": {"start": 1, "stop": 6}}]}, {}, "clips"),
        ({"clips": [{"name": "a", "frames": 5, "loop": {"start": 3, "stop": 3}}]}, {}, "clips"),
        ({"version": "1"}, {}, "header is damaged"),
        ({"name": "a\nb"}, {}, "name"),
        ({"name": 5}, {}, "name"),
        ({"settings": {"backbone": "/tmp"}}, {}, "settings"),
        ({"settings": {"start": 3}}, {}, "settings"),
        ({"settings": {"steps": 10**9}}, {}, "settings"),
        ({"learned": LEARNED | {"backbone": "/tmp"}}, {}, "learned"),
        ({"clips": [{"name": "a", "frames": 6}]}, {}, "do not match"),
        ({"clips": [], "learned": None}, dict.fromkeys(TENSORS), "do not match"),
        ({}, {"words": np.ones((10, 1, 192), np.float32)}, "do not match"),
        ({}, {"words": np.ones((1000, 1, 192), np.float16)}, "do not match"),
        ({}, {"texture": np.ones((3, 8), np.float32)}, "do not match"),
        ({}, {"adapter": np.ones(500_001, np.float32)}, "do not match"),
        ({}, {"adapter": np.ones((2, 2), np.float32)}, "do not match"),
        ({"clips": [{"name": "a", "frames": 5, "corrections": [{"start": 3, "end": 3}]}]}, {}, "clips"),
        (VOICE_HEADER, VOICE_TENSORS | {"adapter": np.ones(2, np.float32)}, "do not match"),
        (VOICE_HEADER, {}, "do not match"),
        (VOICE_HEADER, VOICE_TENSORS | {"generator": np.full(105_040, np.inf, np.float32)}, "not finite"),
        ({"learned": LEARNED | {"backbone": None}}, {}, "learned"),
        ({}, {"extra": np.ones(1)}, "do not match"),
        ({}, {"words": np.full((1000, 1, 192), np.nan, np.float32)}, "not finite"),
        ({}, {"audio": np.zeros(5, np.int16)}, "silent"),
    ],
)
def test_a_bad_preset_is_refused_with_its_cause(library, tmp_path, header, tensors, words):
    with pytest.raises(RetimbreError, match=words) as refusal:
        library.add(written(tmp_path / "a", header, tensors))
    assert refusal.value.code == "bad_preset"
    assert all(entry.factory for entry in library.scan()[0])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 560), st.integers(0, 255))
def test_any_damage_to_a_header_opens_or_is_refused(tmp_path, place, byte):
    data = bytearray(written(tmp_path / "a").read_bytes())
    data[place] = byte
    (tmp_path / "a").write_bytes(data)
    try:
        assert sum(len(example.pcm) for example in read_preset(tmp_path / "a").examples) == 5
    except RetimbreError as error:
        assert error.code == "bad_preset"


def test_bad_files_do_not_break_the_list(library):
    good, broken = library.save(instant("good")), library.save(instant("broken"))
    broken.path.write_bytes(broken.path.read_bytes()[:300])
    safetensors.numpy.save_file({"weight": np.ones(3)}, library.folder / "lora.safetensors")
    entries, problems = library.scan()
    assert [entry for entry in entries if not entry.factory] == [good]
    assert len(problems) == 2 and "another program" in problems[1]
    with pytest.raises(RetimbreError, match="damaged"):
        library.load("broken")


def test_a_name_is_never_a_path(library, home):
    entry = library.save(instant("../../escape/CON"))
    assert entry.path.parent == library.folder and "escape" not in entry.path.name
    assert library.load("../../ESCAPE/con").name == "../../escape/CON"


def test_rename_delete_and_replace_lose_nothing(library):
    library.save(instant("Café"))
    library.save(instant("other"))
    revision = library.revision()
    for refused in (lambda: library.save(instant("CAFE\u0301")), lambda: library.rename("other", "erhu")):
        with pytest.raises(RetimbreError, match="already a style"):
            refused()
    assert library.revision() == revision
    library.rename("café", "CAFÉ")
    library.rename("café", "tea")
    trashed = library.delete("tea")
    assert [entry.name for entry in library.scan()[0] if not entry.factory] == ["other"]
    assert library.revision() != revision
    assert library.add(trashed).name == "tea"
    library.save(replace(instant("other"), tags=("new",)), overwrite=True)
    assert sorted(entry.name for entry in library.trashed()) == ["other", "tea"]


def test_a_factory_style_can_be_hidden_but_not_deleted(library):
    library.save(instant("erhu"), overwrite=True)
    assert not library.entry("erhu").factory
    library.delete("erhu")
    with pytest.raises(RetimbreError, match="factory style"):
        library.delete("erhu")


def test_export_leaves_the_audio_out_only_if_something_remains(library, tmp_path):
    library.add(written(tmp_path / "a"), name="learned")
    library.export("learned", tmp_path / "b", audio=False)
    assert read_preset(tmp_path / "b").examples == ()
    with pytest.raises(RetimbreError, match="only its recording"):
        library.export("erhu", tmp_path / "c", audio=False)
    with pytest.raises(RetimbreError, match="already exists"):
        library.export("erhu", tmp_path / "b")


def test_a_style_is_a_name_then_a_path_and_may_have_a_weight(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library.save(instant("take:2"))
    save(Path("erhu/x.wav"), note(220, 0.2))
    blend = blend_of(["take:2", "erhu:0.1", "./erhu:0.2", "erhu/x.wav:0.3"], library)
    assert blend.weights == (0.4, 0.1, 0.2, 0.3)
    assert [preset.examples[0].name for preset in blend.presets] == ["clip", "erhu D4", "x", "x"]
    with pytest.raises(RetimbreError, match="Did you mean 'erhu'"):
        blend_of(["erhoo"], library)
    with pytest.raises(RetimbreError, match="neither a file nor a style"):
        blend_of(["gone.wav"], library)


def test_a_presets_settings_are_defaults(engine):
    engine.library.save(replace(instant("dry"), settings={"mix": 0, "seed": 9}))
    used = stylize(engine, Clip(melody(0.1), RATE), ["dry"], None, {"seed": 2}).settings
    assert (used["mix"], used["seed"]) == (0, 2)


def test_the_style_decides_what_runs(engine, tmp_path):
    clip, old = Clip(melody(0.3), RATE), replace(read_preset(written(tmp_path / "a")), examples=instant("x").examples)
    result = stylize(engine, clip, [replace(old, settings={})], None, QUICK)
    assert "other Compact weights" in result.notes[0]
    assert np.array_equal(result.audio, stylize(engine, clip, [instant("x")], None, QUICK).audio)
    foreign = replace(old, learned=Learned(**LEARNED | {"backbone": "riffusion"}))
    for styles, backbone, words in (
        ([foreign.without_audio()], "compact", "copy that has its audio"),
        ([foreign], None, "pull riffusion`, or learn it again"),
        ([foreign], "compact", "learned on riffusion, not compact"),
        ([foreign, "erhu"], None, "needs one backbone"),
        (["erhu"], "riffusion", "pull riffusion"),
    ):
        with pytest.raises(RetimbreError, match=words):
            stylize(engine, clip, styles, backbone=backbone)


def test_an_edit_or_a_rename_leaves_nothing_in_the_trash(library):
    path = library.save(instant("a")).path.rename(library.folder / "put here by hand.safetensors")
    assert library.edit("A", tags=("one",)).path == path
    library.edit("a", settings={"mix": 0.5})
    library.rename("a", "A")
    header = library.rename("a", "b").header
    assert (header.tags, header.settings) == (("one",), {"mix": 0.5})
    assert len(list(library.folder.glob("*.safetensors"))) == 1 and not list(library.trash.glob("*"))


def test_a_preset_from_a_newer_release_keeps_its_name(library):
    before = written(library.save(instant("a")).path, {"name": "a", "version": 99}).read_bytes()
    with pytest.raises(RetimbreError, match="does not open"):
        library.save(instant("a"))
    assert library.free_name("a") == "a 2"
    library.save(instant("a"), overwrite=True)
    assert [path.read_bytes() for path in library.trash.iterdir()] == [before]


@pytest.mark.parametrize(
    "name", ["Memo 9.41\u202fAM", "\u0633\u0647\u200c\u062a\u0627\u0631", "👩\u200d🎤", "\u200eVoice"]
)
def test_names_as_people_have_them(library, name):
    assert library.save(instant(name)).name == library.free_name(name)[:-2] == name
    assert library.load(name.replace("\u202f", " ")).name == name


@pytest.mark.parametrize("name", ["\u200d", " \u202f", "a\u202eb", "a\x1b[0m"])
def test_a_name_that_cannot_be_seen_or_that_garbles_a_list_is_refused(library, name):
    with pytest.raises(RetimbreError, match="cannot be a name"):
        library.save(instant(name))


def test_version_5_keeps_each_examples_level_root_and_loop(library, tmp_path):
    loop = {"start": 0.5, "stop": 2.75, "mode": 1}
    clips = [{"name": "a", "frames": 3, "peak": 0.25, "root": 48.1, "loop": loop}, {"name": "b", "frames": 2}]
    library.add(written(tmp_path / "a", header := {"version": 5, "clips": clips}))
    library.edit(HEADER["name"], tags=("bowed",))
    assert stated(library.entry(HEADER["name"]).header) == HEADER | header
    first, second = (preset := library.load(HEADER["name"])).examples
    assert (first.peak, first.root, first.loop.stop, second.peak, second.root) == (0.25, 48.1, 2.75, None, None)
    changed = [replace(first, **{name: None}) for name in ("peak", "root", "loop")]
    assert len({replace(preset, examples=(one, second)).digest for one in (first, *changed)}) == 4


def test_a_folder_of_samples_is_stored_with_its_dynamics_roots_and_loops(library, tmp_path):
    tone = note(220, 0.5, 22_050)[:, None]
    for name, gain in (("ff", 1), ("pp", 0.05)):
        metadata = Metadata(root=57.25, loops=(Loop(1000, 9001),))
        audio = Audio([tone * np.float32(gain)], 22_050, 1, len(tone), "", metadata)
        Destination(tmp_path / "cello" / f"{name}.wav", "").save(audio, 1)
    library.save(Preset("a", gather([tmp_path / "cello"])[0]))
    loud, soft = library.load("a").examples
    assert (loud.peak, soft.peak) == pytest.approx(tone.max() * np.array([1, 0.05]), rel=0.02)
    assert (soft.root, soft.loop.start, soft.loop.stop) == (57.25, 2000, 18_002)
    inside, through = (gather([Trimmed(tmp_path / "cello/pp.wav", start)])[0][0] for start in (0.02, 0.2))
    assert (inside.loop.start, through.loop, through.root) == (2000 - 882, None, 57.25)


def test_dither_among_recordings_is_silence_and_not_raised_to_their_level(tmp_path):
    save(tmp_path / "kit/note.wav", note(220, 0.2))
    save(tmp_path / "kit/empty.wav", noise(0.2) / 4000)
    examples, notes = gather([tmp_path / "kit"])
    assert [example.name for example in examples] == ["note"] and notes == ["Left out, silent: empty.wav."]


def test_a_replacement_that_fails_leaves_nothing_in_the_trash(home, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Another program has it open")

    library = Library(home)
    content = library.add(library.entry("erhu").path, name="mine").path.read_bytes()
    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(RetimbreError, match="Cannot write"):
        library.add(library.entry("birds").path, name="mine", overwrite=True)
    assert library.entry("mine").path.read_bytes() == content and not library.trashed()
