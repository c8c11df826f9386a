"""Requests over UDP to a real engine, well formed and not."""

import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from retimbre import __version__
from retimbre.styles.library import Library
from retimbre_bridge.protocol import MAX_WAITING
from serving import HELD_SEED, QUICK_PAIRS, Osc, datagram, until
from sounds import melody, save


def test_ping_and_presets(served, osc):
    library = Library(served.home)
    assert osc.ask("ping", "p") == ("pong", "p", __version__, "idle", "cpu", library.revision())
    names = [entry.name for entry in library.scan()[0]]
    osc.send("presets", "list")
    assert [osc.receive() for _ in names] == [("preset", "list", at, len(names), name) for at, name in enumerate(names)]
    assert osc.ask("presets", "last", "first", len(names) - 1.0)[2:] == (len(names) - 1, len(names), names[-1])
    assert osc.ask("presets", "none", "first", 9999)[2:] == (len(names), len(names), "")


def test_a_render_is_queued_reported_and_done(served, osc, clip, job):
    osc.send("stylize", job, f"Macintosh HD:{clip}", "erhu", "blend", "birds:0.3", "seed", 7.0, "method", "diffusion")
    messages = [osc.receive()]
    while messages[-1][0] in ("queued", "progress"):
        messages.append(osc.receive())
    queued, *progress, done = messages
    assert queued == ("queued", job, 0)
    fractions = [message[2] for message in progress]
    assert fractions == sorted(fractions) and 0 < fractions[-1] < 1
    assert done == ("done", job, str(served.home / "results" / "my-clip_erhu+birds_1.wav"), 7)
    before, after = soundfile.read(clip)[0], soundfile.read(done[2])[0]
    assert after.shape == before.shape and not np.allclose(after, before, atol=0.01)


def test_a_lost_done_and_a_repeated_request_are_one_job(served, osc, clip, job, tmp_path):
    request = (clip, "erhu", "output", tmp_path / "out", "strength", 0.3, *QUICK_PAIRS)
    with closing(Osc(served.port, served.key)) as deaf:
        deaf.send("stylize", job, *request)
        deaf.ask("stylize", job, *request)
    served.client.wait(job)
    done = osc.ask("status", job)
    assert done[0] == "done"
    assert osc.ask("stylize", job, *request[:5], "0.3", *QUICK_PAIRS) == done
    assert osc.ask("stylize", job, *request, "seed", 1)[:3] == ("error", job, "id_conflict")
    assert osc.ask("cancel", job) == done
    assert list((tmp_path / "out").iterdir()) == [Path(done[2])]


def test_replies_go_to_the_reply_port_even_for_a_malformed_request(served, osc):
    with closing(Osc(served.port)) as sender:
        sender.send("ping", "a", "reply_port", float(osc.port))
        sender.send("stylize", "b", "reply_port", str(osc.port))
        sender.send("ping", "not an id", "reply_port", osc.port)
    assert osc.receive()[:2] == ("pong", "a")
    assert osc.receive()[:3] == ("error", "b", "bad_request")
    assert osc.receive()[:3] == ("error", "-", "bad_request")


def test_a_reply_is_not_answered(osc):
    osc.send("error", "loop", "bad_request", "text")
    osc.send("pong", "loop")
    osc.send("ping", "after")
    assert osc.receive()[:2] == ("pong", "after")


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (("stylize", "CLIP"), "bad_request"),
        (("stylize", "CLIP", "erhu", "strength"), "bad_request"),
        (("stylize", "relative.wav", "erhu"), "bad_request"),
        (("stylize", b"blob", "erhu"), "bad_request"),
        (("stylize", "CLIP", None), "bad_request"),
        (("stylize", "CLIP", "erhu", "mix", [1, 2]), "bad_request"),
        (("stylize", "/" + "x" * 9000, "erhu"), "bad_request"),
        (("stylize", "CLIP", "erhu", "backbone", "/some/folder"), "bad_request"),
        (("stylize", "CLIP", "erhu", "strenght", 1), "bad_setting"),
        (("stylize", "CLIP", "erhu", "strength", "lots"), "bad_setting"),
        (("stylize", "CLIP", "erhu", "strength", float("nan")), "bad_setting"),
        (("stylize", "CLIP", "erhu", "steps", 10**6), "bad_setting"),
        (("stylize", "CLIP", "erhu", "force", 1), "bad_setting"),
        (("stylize", "CLIP", "no such style"), "unknown_style"),
        (("stylize", "CLIP", "."), "unknown_style"),
        (("stylize", "/no/such/file.wav", "erhu"), "not_found"),
        (("stylize", "/" + "\x1b" * 3400, "erhu"), "not_found"),
        (("stylize", "CLIP", "erhu", "backbone", "riffusion"), "missing_backbone"),
        (("stylize", "CLIP", "erhu", "output", "CLIP"), "bad_output"),
        (("train", "erhu", "CLIP"), "exists"),
        (("train", "erhu", "CLIP", "force", 1), "private"),
        (("train", "erhu", ""), "private"),
        (("train", "new", "CLIP", "start", 2, "end", 1), "bad_setting"),
        (("train", "new", "CLIP", "start", 5), "bad_setting"),
        (("train", "new", "CLIP", "learner", "magic"), "bad_request"),
        (("train", "new", "CLIP", "colour", "red"), "bad_request"),
        (("train", "two\nlines", "CLIP"), "bad_name"),
        (("preview", "CLIP", "nothing"), "unknown_job"),
        (("status",), "unknown_job"),
        (("cancel",), "unknown_job"),
        (("midi", 176), "bad_request"),
        (("midi",), "bad_request"),
        (("stop",), "private"),
        (("midi/map", "{}"), "private"),
        (("overview",), "private"),
        (("/retimbre/*",), "bad_request"),
        (("/ping",), "bad_request"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_request_gets_one_line(osc, clip, job, request_, code):
    verb, *arguments = (clip if argument == "CLIP" else argument for argument in request_)
    reply = osc.finish(verb, job, *arguments)
    assert reply[:3] == ("error", job, code)
    assert reply[3].isprintable()


def test_nothing_is_overwritten(osc, clip, job, tmp_path):
    (taken := tmp_path / "taken.wav").write_bytes(b"precious")
    assert osc.finish("stylize", job, clip, "erhu", "output", taken)[2] == "exists"
    assert taken.read_bytes() == b"precious"


def test_junk_is_ignored_and_bundles_run_at_once(served, osc):
    dice, ping = random.Random(0), datagram("ping", "x")
    far_future = b"#bundle\0" + b"\xff" * 8
    junk = [b"", b"/", b"/a\0\0,s\0\0\xff\xfe\0\0", far_future + b"\xff\xff\xff\xfc", ping[:-2], b"/" * 60_000]
    for data in [*junk, *(dice.choice([b"", ping[:20]]) + dice.randbytes(dice.randrange(64)) for _ in range(60))]:
        osc.socket.sendto(data, osc.engine)
    inner = datagram("ping", "bundled")
    osc.socket.sendto(far_future + len(inner).to_bytes(4) + inner, osc.engine)
    assert osc.until("bundled")[0] == "pong"
    assert "Traceback" not in served.log


def test_cancel_stops_a_running_job_and_a_waiting_one(osc, blocker, clip, job, tmp_path):
    assert osc.ask("stylize", job, clip, "erhu", "output", tmp_path / "slow") == ("queued", job, 1)
    assert osc.ask("ping", "p")[3] == "rendering"
    assert osc.ask("cancel", job) == ("cancelled", job)
    assert osc.finish("cancel", blocker) == ("cancelled", blocker)
    assert not list((tmp_path / "slow").iterdir())


def test_a_flood_fills_the_queue_and_no_more(served, osc, blocker, clip, job, tmp_path):
    answers = []
    for batch in range(200):
        for n in range(50):
            osc.send("stylize", f"{job}-{batch}-{n}", clip, "erhu", "output", tmp_path / "flood")
        while len(answers) < 50 * (batch + 1):
            if (message := osc.receive())[1] != blocker:
                answers.append(message[2])
    assert answers == [*range(1, MAX_WAITING), *["queue_full"] * (10_001 - MAX_WAITING)]

    with closing(Osc(served.port)) as hasty:
        request = datagram("stylize", "hasty", clip, "erhu", *served.key)
        for _ in range(10_000):
            hasty.socket.sendto(request, hasty.engine)
        engine = served.client.overview()
    assert engine.state == "rendering" and sum(not job.ended for job in engine.jobs) == MAX_WAITING
    with closing(Osc(served.port)) as quiet:  # a ping may be lost, and progress would keep `osc` from timing out
        quiet.socket.settimeout(0.5)
        until(lambda: _answers(quiet))
    assert not (tmp_path / "flood").exists()


def _answers(osc):
    try:
        return osc.ask("ping", "p")
    except TimeoutError:
        return None


def test_a_source_deleted_mid_job(osc, job, tmp_path):
    source = save(tmp_path / "brief.wav", melody(1))
    osc.send("stylize", job, source, "erhu", "seed", HELD_SEED, "output", tmp_path / "out")
    osc.send("stylize", f"{job}-next", source, "erhu", "output", tmp_path / "out")
    osc.until_stylizing(job)
    source.unlink()
    done = osc.until(job, "done")
    assert soundfile.info(done[2]).duration == 1
    assert osc.until(f"{job}-next", "done")[2] == "not_found"
    assert list((tmp_path / "out").iterdir()) == [Path(done[2])]


def test_a_reused_id_never_gets_the_result_of_an_earlier_file(osc, clip, job):
    request = ("stylize", job, clip, "erhu", "mix", 0)
    assert osc.finish(*request) == osc.finish(*request)
    save(clip, melody(2))
    assert osc.finish(*request)[:3] == ("error", job, "id_conflict")


def test_a_reused_id_never_gets_the_result_of_earlier_notes(osc, engine, clip, job, tmp_path):
    notes = engine.transcribe(clip, {})
    notes.save(file := tmp_path / "edited.notes")
    request = ("stylize", job, clip, "erhu", "score", file)
    assert osc.finish(*request)[0] == "done"
    notes.moved([0], semitones=1).save(file, force=True)
    assert osc.finish(*request)[:3] == ("error", job, "id_conflict")
