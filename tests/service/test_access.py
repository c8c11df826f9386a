"""What the UDP port allows without the key, and that another account gets no audio through it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from retimbre.errors import RetimbreError
from retimbre.styles.library import Library
from retimbre_bridge.midimap import MidiMap, load_map
from retimbre_bridge.server.access import unshared_output
from serving import Osc, serving

CONTROLLER, NOTE, DEFAULT = 0xB0, 0x90, MidiMap()
OTHER_USER = 65534
posix = pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
OTHER_ACCOUNT = f"""
import json, os, sys
from serving import Osc
import encodings.idna  # Python's own files may be closed to that user

os.setgroups([])
os.setgid({OTHER_USER})
os.setuid({OTHER_USER})
osc = Osc(int(sys.argv[1]))
for line in sys.stdin:
    verb, *arguments = json.loads(line)
    try:
        if verb == "read":
            answer = len(open(arguments[0], "rb").read())
        elif verb == "mkdir":
            answer = os.mkdir(arguments[0])
        else:
            answer = osc.ask(verb, *arguments) if verb == "key" else osc.finish(verb, *arguments)
    except PermissionError:
        answer = "denied"
    print(json.dumps(answer), flush=True)
"""


def mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as a second user")
def test_another_account_gets_no_audio_and_changes_no_style(clip):
    with tempfile.TemporaryDirectory() as name:
        shared = Path(name)
        shared.chmod(0o1777)
        (shared / "home").mkdir(0o755)
        with (
            serving(shared / "home") as served,
            subprocess.Popen(
                [sys.executable, "-c", OTHER_ACCOUNT, str(served.port)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=Path(__file__).parents[1],
            ) as other,
        ):

            def do(*request):
                print(json.dumps(request, default=str), file=other.stdin, flush=True)
                return json.loads(other.stdout.readline())

            dry = (clip, "erhu", "mix", 0)
            assert do("read", clip) == do("read", do("key", "k")[2]) == "denied"
            for id_, output in {"a": (), "b": ("output", shared), "c": ("output", shared / "a.flac")}.items():
                verb, _, path, _ = do("stylize", id_, *dry, *output)
                assert verb == "done" and Path(path).stat().st_size and do("read", path) == "denied"
            do("mkdir", theirs := shared / "theirs")
            assert do("stylize", "theirs", *dry, "output", theirs / "sub")[2] == "private"
            assert not list(theirs.iterdir())
            assert do("train", "train", "planted", clip)[2] == "private"
            assert do("train", "guess", "planted", clip, "key", "a" * 32)[2] == "bad_key"
            assert all(entry.factory for entry in Library(served.home).scan()[0])

            with closing(Osc(served.port)) as owner:
                path = owner.finish("stylize", "own", *dry, "output", theirs, *served.key)[2]
            assert do("read", path) == Path(path).stat().st_size


def test_the_key_is_new_at_each_start_and_goes_with_the_engine(served, tmp_path):
    with serving(tmp_path / "second", loaded=False) as second, closing(Osc(second.port)) as osc:
        verb, _, path = osc.ask("key", "k")
        assert (verb, Path(path)) == ("key", second.home / "bridge" / "osc.key")
        assert re.fullmatch("[a-f][0-9a-f]{31}", second.key[1]) and (os.name != "posix" or mode(path) == 0o600)
        assert osc.ask("ping", "p", *second.key)[0] == "pong"
        for wrong in (served.key[1], "", "é", 7):
            assert osc.ask("ping", "p", "key", wrong)[2] == "bad_key"
        second.client.stop()
    assert not Path(path).exists()


def test_the_word_key_is_still_a_name(served, osc, clip):
    assert osc.finish("stylize", "key", clip, "key", *served.key)[2] == "unknown_style"


def test_the_owners_jobs_are_closed_to_others(served, osc, blocker, clip, job):
    run = served.client.train(job, [clip])
    with closing(Osc(served.port)) as owner:
        request = (clip, "erhu", "strength", 0)
        assert owner.ask("stylize", job, *request, *served.key)[0] == "queued"
        for id_ in (job, run):
            assert osc.ask("status", id_)[2] == osc.ask("cancel", id_)[2] == "private"
        assert osc.ask("preview", f"{job}-p", clip, run)[2] == "private"
        assert osc.ask("stylize", job, *request)[2] == "id_conflict"
        assert owner.ask("status", job, *served.key)[0] == "queued"
        assert owner.ask("cancel", run, *served.key)[0] == "cancelled"


def test_midi_without_the_key_leaves_the_owners_clip_dials_and_map_alone(served, osc, clip, job, tmp_path):
    client, again = served.client, (NOTE, DEFAULT.notes["again"], 1)
    client.wait(client.stylize(clip, ["erhu"], tmp_path, {"strength": 0, "mix": 0.9}))
    before = client.overview().midi.controls
    with closing(Osc(served.port)) as owner:
        owner.ask("listen", "own", *served.key)
        osc.ask("listen", "other")
        client.learn_midi("tone")
        assert osc.ask("midi", "m", CONTROLLER, DEFAULT.controllers["mix"], 0)[0] == "ok"
        client.learn_midi(None)
        for action in DEFAULT.notes.values():
            assert osc.ask("midi", "m", NOTE, action, 1)[2] == "private"
        assert (client.overview().midi.controls, load_map(served.home)) == (before, DEFAULT)

        owner.send("midi", "m", *again, *served.key)
        verb, _, retake, _ = owner.receive()
        assert verb == "retake" and client.wait(retake).result.settings["mix"] == 0.9
    osc.send("ping", "p")
    assert osc.receive()[0] == "pong"


@posix
def test_a_program_without_the_key_still_plays_its_own_clip_by_midi(osc, clip, job):
    osc.finish("stylize", job, clip, "erhu", "strength", 0)
    osc.ask("listen", "ear")
    osc.send("midi", "m", CONTROLLER, DEFAULT.controllers["seed"], 9)
    assert osc.until("ear") == ("control", "ear", "seed", 9)
    osc.send("midi", "m", NOTE, DEFAULT.notes["again"], 1)
    _, _, path, seed = osc.until(osc.until("ear")[2], "done")
    assert (seed, mode(path)) == (9, 0o600)


@posix
def test_where_a_job_without_the_key_may_write(home, tmp_path):
    for name, bits in {"sticky": 0o1777, "open": 0o777, "home/presets": 0o755}.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name).chmod(bits)
    (tmp_path / "link").symlink_to(home)
    (tmp_path / "alias").symlink_to(tmp_path / "sticky")
    for allowed in ("new/deep", "sticky/a.wav", "home/results", "home/results/mine"):
        assert unshared_output(tmp_path / allowed, home) == tmp_path / allowed
    assert unshared_output(tmp_path / "alias/a.wav", home) == tmp_path / "sticky/a.wav"
    for refused in ("open", "open/in/a.wav", "home/presets/a", "link/midi.json", "home/results/../takes"):
        with pytest.raises(RetimbreError, match="needs the engine's key"):
            unshared_output(tmp_path / refused, home)
    assert not list((tmp_path / "open").iterdir()) and not list((home / "presets").iterdir())


def test_on_windows_only_the_profile_is_unshared(home, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "me")
    monkeypatch.setattr(sys, "platform", "win32")
    assert unshared_output(tmp_path / "me/Music", home).is_dir()
    with pytest.raises(RetimbreError, match="other accounts control"):
        unshared_output(tmp_path / "Public", home)
