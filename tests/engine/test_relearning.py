"""A run's result, and a library that its user changes meanwhile. The learner is a stand-in that takes no time."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from asking import train
from retimbre import Clip, RetimbreError
from retimbre.methods.learner import TrainingSetup
from retimbre.styles.corrections import Correction
from retimbre.styles.examples import gather
from retimbre.styles.format import GENERATOR_SIZE, Learned, Preset, read_preset
from sounds import RATE, note

CLIPS, PROFILE = [Clip(note(220, 0.2), RATE)], np.ones((16, 14), np.float32)


class Counter:
    step, settles = 0, False

    def advance(self):
        self.step += 1
        return 1.0

    def probe(self):
        return 1.0

    def bake(self):
        return {"words": torch.ones(1000, 1, 8)}

    def state(self):
        return {}


@pytest.fixture
def library(engine, monkeypatch):
    def set_up(preset, *_):
        prepared = replace(preset, profile=PROFILE, settings=preset.settings | {"octave": 1})
        return TrainingSetup(Counter(), prepared, 2, "0" * 16, "compact")

    monkeypatch.setattr("retimbre.methods.diffusion.learning.set_up", set_up)
    engine.library.save(instant("hum", 110, tags=("old",), settings={"mix": 0.5, "seed": 1}))
    return engine.library


def instant(name, hertz, **fields):
    return Preset(name, gather([Clip(note(hertz, 0.2), RATE)])[0], **fields)


def finish(run):
    list(run.steps())
    return run.save()


def own(library):
    """Whether each of the user's styles is learned."""
    return {entry.name: bool(entry.header.learned) for entry in library.scan()[0] if not entry.factory}


def test_a_voice_is_not_replaced_unasked(engine, library):
    learned = Learned(learner="cyclebegan", backbone=None, fingerprint=None, iterations=1, first_loss=1, loss=1)
    voice = instant("her", 330, learned=learned, profile=PROFILE, generator=np.ones(GENERATOR_SIZE, np.float32))
    library.save(voice)
    with pytest.raises(RetimbreError, match="Add --learner cyclebegan, or replace it with --force"):
        train(engine, "her")
    assert finish(train(engine, "her", force=True)).learner == "tve"
    assert [read_preset(path).digest for path in library.trash.iterdir()] == [voice.digest]
    assert finish(train(engine, "her", learner="ti")).name == "her"


def test_a_rename_and_edits_during_the_run_are_kept(engine, library):
    library.add(library.entry("hum").path, name="twin")
    run = train(engine, "hum")
    library.edit("hum", tags=("new",), settings={"mix": 0.7, "tone": 0.1})
    library.rename("hum", "buzz")
    assert finish(run).name == "buzz" and own(library) == {"buzz": True, "twin": False}
    header = library.entry("buzz").header
    assert (header.tags, header.settings) == (("new",), {"mix": 0.7, "tone": 0.1, "octave": 1})


def test_corrections_from_before_and_during_the_run_are_kept(engine, library):
    before, during = Correction(start=0, end=99, heard=57, root=45), Correction(start=99, end=200, off=True)
    library.correct("hum", 0, before)
    run = train(engine, "hum")
    library.correct("hum", 0, during)
    assert finish(run).name == "hum"
    assert library.load("hum").learned and library.load("hum").examples[0].corrections == (before, during)


def test_a_delete_during_the_run_stands(engine, library):
    library.add(library.entry("hum").path, name="twin")
    run = train(engine, "hum")
    library.delete("hum")
    assert "was deleted or replaced" in finish(run).notes[-1]
    assert own(library) == {"hum (learned)": True, "twin": False}


def test_a_deleted_copy_of_a_factory_style_does_not_come_back(engine, library):
    library.edit("water", tags=("mine",))
    run = train(engine, "water")
    library.delete("water")
    assert finish(run).name == "water (learned)" and library.entry("water").factory


@pytest.mark.parametrize(("name", "clips", "force"), [("hum", (), False), ("hum", CLIPS, True), ("new", CLIPS, False)])
def test_a_style_that_took_the_name_meanwhile_stays_and_so_does_the_run(engine, library, name, clips, force):
    run, other = train(engine, name, clips, force=force), instant(name, 440)
    library.save(other, overwrite=True)
    library.save(instant(f"{name} (learned)", 550))
    trained = finish(run)
    assert trained.name == f"{name} (learned) 2" and trained.name in trained.notes[-1]
    assert library.load(name).digest == other.digest and library.load(trained.name).learned


def test_force_replaces_what_was_there(engine, library):
    assert finish(train(engine, "HUM", CLIPS, force=True)).notes == ()
    assert own(library) == {"HUM": True}


def test_a_run_outlasts_a_checkpoint_that_cannot_be_written(engine, library, monkeypatch):
    def full(*_, **__):
        raise RetimbreError("disk_full", "There is no room.")

    monkeypatch.setattr("retimbre.training.write_whole", full)
    assert finish(train(engine, "hum")).notes == ("A checkpoint could not be saved. There is no room.",)
    assert own(library) == {"hum": True}
