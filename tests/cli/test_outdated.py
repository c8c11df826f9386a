"""`retimbre train --outdated`."""

import subprocess
import sys
from dataclasses import replace

import pytest

import retimbre
from outdated_styles import outdated
from retimbre.cures import Cure, advised
from retimbre.errors import RetimbreError
from retimbre.methods.choice import off_the_sampler
from retimbre.methods.diffusion.backbones.catalog import compact_fingerprint
from retimbre.styles.corrections import Correction
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from retimbre.training import TrainingRun
from retimbre_bridge.cli import doctor
from retimbre_bridge.midimap import MidiMap, style_at
from sounds import RATE, melody

AGAIN = ("train", "--outdated", "--iterations", 1)


@pytest.fixture
def library(home):
    return Library(home)


def files(library):
    return {entry.name: entry.path.read_bytes() for entry in library.scan()[0] if not entry.factory}


def test_the_fingerprint_that_is_found_without_torch_is_the_loaded_models(compact, tmp_path):
    assert compact_fingerprint() == compact.fingerprint
    with pytest.raises(RetimbreError, match="Install Retimbre again"):
        compact_fingerprint(tmp_path)


def test_finding_them_loads_no_torch(library):
    library.save(outdated("bare", examples=()))
    program = "import sys; from retimbre_bridge.cli import app; app(sys.argv[1:], standalone_mode=False)\n"
    command = [sys.executable, "-c", f"{program}print('torch' in sys.modules)", "train", "--outdated"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ran.stdout == "No other style is outdated.\nFalse\n" and "'bare' has no stored audio" in ran.stderr


def test_each_keeps_all_that_its_user_gave_it_and_the_others_are_left_alone(cli, library):
    library.save(outdated("--二胡", "ti", tags=("bowed",), settings={"tone": 0.25}))
    library.correct("--二胡", 0, Correction(start=0, end=RATE, heard=57, root=45))
    library.star("--二胡")
    library.save(outdated("bare", examples=()))
    library.save(outdated("large", backbone="riffusion"))
    library.save(Preset("both", parts=((outdated("one"), 0.5), (outdated("two"), 0.5))))
    library.save(replace(library.load("erhu"), name="instant"))
    before, former = files(library), library.entry("--二胡").header
    programs = [style_at(number, MidiMap(), library) for number in range(20)]

    def cures():
        return {advised(line).cure for line in retimbre.stylize(melody(0.3), "--二胡", rate=RATE, steps=1).notes}

    assert Cure.LEARN_OUTDATED in cures() and advised(doctor.CHECKS["styles"]()).cure is Cure.LEARN_OUTDATED
    run = cli(*AGAIN)
    assert run.code == 0 and "Learned 1 of 1 again." in run.out
    assert "'bare' has no stored audio" in run.err and "'both' is a saved blend" in run.err
    entry = library.entry("--二胡")
    assert (entry.header.learned.learner, entry.header.learned.fingerprint) == ("ti", compact_fingerprint())
    assert entry.starred and (entry.header.tags, entry.header.clips) == (former.tags, former.clips)
    assert off_the_sampler(entry.header.settings) == former.settings
    assert [style_at(number, MidiMap(), library) for number in range(20)] == programs
    assert [one.path.read_bytes() for one in library.trashed()] == [before.pop("--二胡")]
    assert files(library).items() > before.items()
    assert Cure.LEARN_OUTDATED not in cures() and cli(*AGAIN).out == "No other style is outdated.\n"


def test_ctrl_c_and_failures_lose_nothing_and_the_others_go_on(cli, library, monkeypatch):
    for name in "abcd":
        library.save(outdated(name))
    before, save, mishaps = files(library), TrainingRun.save, {"a": KeyboardInterrupt()}

    def fail_or_save(run):
        if mishap := mishaps.get(run.snapshot().name):
            raise mishap
        library.delete("d")
        return save(run)

    monkeypatch.setattr(TrainingRun, "save", fail_or_save)
    assert cli(*AGAIN).code == 130 and files(library) == before

    mishaps.update(a=RetimbreError("disk_full", "No room."), b=ZeroDivisionError())
    run = cli(*AGAIN)
    assert run.code == 1 and "Learned 1 of 4 again." in run.out
    for words in ("Resumed from step 1", "No room.", "ZeroDivisionError", "deleted meanwhile", "were: 'a', 'b'."):
        assert words in run.err
    assert {name: data == before[name] for name, data in files(library).items()} == {"a": True, "b": True, "c": False}


def test_with_none_it_says_so(cli):
    run = cli("train", "--outdated")
    assert (run.code, run.out, run.err) == (0, "No style is outdated.\n", "")


@pytest.mark.parametrize("words", [[], ["erhu", "--outdated"], ["--outdated", "--learner", "ti"]])
def test_it_takes_a_name_or_the_flag(cli, words):
    run = cli("train", *words)
    assert (run.code, len(run.err.splitlines())) == (1, 1) and "--outdated" in run.err
