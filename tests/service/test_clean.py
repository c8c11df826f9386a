"""`retimbre clean`."""

import os
import time

import pytest
from typer.testing import CliRunner

from retimbre.audio.encode import Destination
from retimbre.styles.library import FACTORY, Library
from retimbre.system.locks import marked_in_use
from retimbre_bridge.cli import app
from retimbre_bridge.housekeeping import KINDS
from serving import until
from sounds import RATE, melody, save

DRAFT = ".retimbre-0123456789abcdef.part"
RECIPE = '{"retimbre": "0.5.0"}'
OURS = {
    "trash": ["trash/2020-01-01-120000-abcdef.safetensors"],
    "checkpoints": ["checkpoints/0123456789abcdef.pt"],
    "leftovers": [f"results/{DRAFT}", "scratch/previews/a_b_1.wav", "backbones/riffusion.partial/vae/config.json"],
    "results": ["results/riff_erhu_1.wav"],
    "takes": ["takes/riff-0123456789/riff_erhu_1.wav"],
}
KEPT = ["presets/a.safetensors", "results/my mix.wav", "results/a.als", "midi.json", "backbones/riffusion/unet/a.bin"]
EVERYTHING = [f"--{kind}" for kind in KINDS]


def run(*arguments, **options):
    return CliRunner().invoke(app, ["clean", *map(str, arguments)], catch_exceptions=False, **options)


def put(path, days=10, comment=RECIPE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(comment.encode().ljust(2000, b"\0"))
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def cluttered(home):
    for name in (*KEPT, *(name for names in OURS.values() for name in names)):
        put(home / name)
    return files(home)


def test_by_itself_it_shows_the_room_and_removes_nothing(home, cluttered):
    rows = [line.split()[:4] for line in run().output.splitlines()[1:-1]]
    assert rows == [[kind, f"{2 * len(names)}.0", "kB", str(len(names))] for kind, names in OURS.items()]
    assert files(home) == cluttered


@pytest.mark.parametrize("kind", KINDS)
def test_it_frees_what_is_chosen_and_nothing_else(home, cluttered, kind):
    assert run(f"--{kind}").output.startswith(f"{kind}: freed {2 * len(OURS[kind])}.0 kB")
    assert cluttered - files(home) == set(OURS[kind])


def test_a_terminal_is_asked_before_renders_go(home, cluttered, monkeypatch):
    monkeypatch.setattr("retimbre_bridge.cli.clean._in_terminal", lambda: True)
    assert run(*EVERYTHING, input="\n").exit_code == 1 and files(home) == cluttered
    assert run("--takes", input="y\n").exit_code == run(*EVERYTHING, "--yes").exit_code == 0
    assert files(home) == set(KEPT)


def test_age_in_the_trash_counts_from_the_delete(home, cluttered):
    library = Library(home)
    os.utime(library.add(FACTORY / "erhu.safetensors", name="old").path, (0, 0))
    trashed, fresh = library.delete("old"), put(home / "results/new_erhu_1.wav", days=1)
    run("--trash", "--results", "--older-than", 5)
    assert trashed.exists() and fresh.exists() and cluttered - files(home) == {*OURS["trash"], *OURS["results"]}


def test_other_folders_lose_only_old_drafts_and_links_are_not_followed(home, tmp_path):
    out = tmp_path / "out"
    old, fresh, result = put(out / "a" / DRAFT), put(out / DRAFT, days=0), put(out / "riff_erhu_1.wav")
    if os.name == "posix":
        (home / "results").mkdir(parents=True)
        (home / "results/link").symlink_to(out)
    assert "Kept 1 file in use" in run(out, *EVERYTHING).output
    assert (old.exists(), fresh.exists(), result.exists()) == (False, True, True)


@pytest.mark.parametrize(
    "name",
    [
        "results/Vocal_01.wav",
        "takes/song/Vocal_01.wav",
        "scratch/Album/master.wav",
        "scratch/previews/Vocal_01.wav",
        "scratch/lyrics.txt",
        "trash/my-lora.safetensors",
        "checkpoints/my-model.pt",
        "backbones/mine.partial/unet/config.json",
        "backbones/riffusion.partial/notes.txt",
        "bridge/pins/mine.safetensors",
    ],
)
def test_what_retimbre_did_not_make_stays(home, name):
    mine = put(home / name, comment="mine")
    run(*EVERYTHING)
    assert mine.exists()


@pytest.mark.skipif(os.name != "posix", reason="a link needs a privilege on Windows")
def test_a_linked_folder_is_left_alone_even_where_it_holds_renders(home, cluttered, tmp_path):
    (elsewhere := tmp_path / "music").mkdir()
    for folder in ("trash", "checkpoints", "scratch", "results", "takes", "backbones"):
        (home / folder).symlink_to((home / folder).rename(elsewhere / folder))
    before = files(elsewhere)
    run(*EVERYTHING)
    assert files(elsewhere) == before


def test_the_checkpoint_of_a_run_in_another_process_stays(home):
    checkpoint = put(home / OURS["checkpoints"][0])
    with marked_in_use(checkpoint):
        assert "Kept 1 file in use" in run("--checkpoints").output
    run("--checkpoints")
    assert not files(home)


def test_what_the_engines_jobs_use_stays(served, osc, blocker, clip, job):
    home, client = served.home, served.client
    source, example = (
        Destination(folder, f"{job}_erhu").write([melody(1)], rate=RATE, channels=1, frames=RATE, comment=RECIPE)
        for folder in (home / "results", home / "takes" / "kit")
    )
    save(example.with_name("mine.wav"), melody(1))
    idle, checkpoint = put(home / "results/idle_erhu_1.wav"), put(home / OURS["checkpoints"][0])
    render, learning = client.stylize(source, [(example.parent, 0.5)]), client.train(job, [clip], iterations=5000)
    run(*EVERYTHING)
    assert (source.exists(), example.exists(), checkpoint.exists(), idle.exists()) == (True, True, True, False)

    client.cancel(render)
    osc.ask("cancel", blocker)
    until(lambda: client.losses(learning))
    [lock] = home.glob("checkpoints/*.lock")
    its_own = put(lock.with_suffix(".pt"))
    run(*EVERYTHING)
    assert (source.exists(), checkpoint.exists(), its_own.exists()) == (False, False, True)
