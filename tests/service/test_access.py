"""Any account can reach the UDP port. Without the key, it learns nothing of the owner's and changes nothing."""

import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from retimbre_bridge.midimap import MidiMap
from retimbre_bridge.server.handlers import Handlers
from serving import Osc, serving


@pytest.fixture
def keyless(served):
    with closing(Osc(served.port)) as line:
        yield line


def test_without_the_key_a_request_gets_one_answer_whatever_there_is(served, keyless, blocker, clip, tmp_path):
    gone, mix = tmp_path / "gone.wav", MidiMap().controllers["mix"]
    requests = [
        ("presets", "a"),
        *(("stylize", "a", source, "erhu", "start", 99) for source in (clip, gone)),
        *(("stylize", "a", clip, style) for style in (tmp_path, "erhuu")),
        ("stylize", "a", clip, "erhu", "output", clip),
        ("stylize", blocker, clip, "erhu"),
        ("notes", "a", "riff", 120, 4, 0, 1, "0:1:60:100"),
        *(("warp", "a", source, points) for source in (clip, gone) for points in ("0:0,1:1", "a")),
        *(("train", "a", name, clip) for name in ("erhu", "new")),
        *(("preview", "a", clip, run) for run in (blocker, "none")),
        *((verb, id_) for verb in ("status", "cancel") for id_ in (blocker, "none")),
        ("listen", "a"),
        ("midi", "a", 0xB0, mix, 0),
    ]
    assert {verb for verb, *_ in requests} == set(Handlers.PUBLIC) - {"ping", "key"}
    before = served.client.overview()
    [(code, text)] = {keyless.ask(*request)[2:] for request in requests}
    assert code == "private" and "needs the engine's key" in text
    after = served.client.overview()
    assert [(job.id, job.state) for job in after.jobs] == [(job.id, job.state) for job in before.jobs]
    assert after.midi.controls == before.midi.controls


def test_the_key_is_new_at_each_start_and_goes_with_the_engine(served, tmp_path):
    with serving(tmp_path / "second", loaded=False) as second, closing(Osc(second.port)) as osc:
        verb, _, path = osc.ask("key", "k")
        assert (verb, Path(path)) == ("key", second.home / "bridge" / "osc.key")
        assert re.fullmatch("[a-f][0-9a-f]{31}", second.key[1])
        assert os.name != "posix" or Path(path).stat().st_mode & 0o777 == 0o600
        assert osc.ask("ping", "p")[0] == osc.ask("ping", "p", *second.key)[0] == "pong"
        for wrong in (served.key[1], "", "é", 7):
            assert osc.ask("presets", "p", "key", wrong)[2] == "bad_key"
        second.client.stop()
    assert not Path(path).exists()


def test_the_word_key_is_still_a_name(osc, clip):
    assert osc.finish("stylize", "key", clip, "key")[2] == "unknown_style"
