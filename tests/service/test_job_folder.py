"""The job folder as a host's script uses it: plain files, with none of the product's code."""

import os
import secrets
import sys
import time
from pathlib import Path
from urllib.parse import unquote

import pytest

from retimbre.errors import RetimbreError
from retimbre.request import RenderRequest
from retimbre_bridge.protocol import JobFolder
from retimbre_bridge.remote import Remote
from retimbre_bridge.server.notes import Clips
from retimbre_bridge.transports.folder import FolderPort
from serving import QUICK, until
from sounds import melody, save


def drop(served, data):
    """Leave a request, and return the file that its reply will be."""
    name = secrets.token_hex(6)
    draft = served.home / "bridge" / "requests" / f"{name}.tmp"
    draft.write_bytes(data)
    draft.rename(draft.with_suffix(".msg"))
    return served.home / "bridge" / "replies" / f"{name}.msg"


def read(reply):
    until(reply.exists)
    return [list(map(unquote, line.split("\t"))) for line in reply.read_text("utf-8").split("\n")[:-1]]


def test_a_render_with_an_awkward_path(served, job, tmp_path):
    folder = tmp_path / "100%\t二胡\n%0A"
    escaped = str(tmp_path / "100%25%09二胡%0A%250A")
    save(folder / "a.wav", melody(1))
    request = f"/retimbre/stylize\t{job}\t{escaped}/a.wav\terhu\toutput\t{escaped}\tstrength\t0\tfrom\tReaper\n"
    reply = drop(served, request.encode())
    until(lambda: read(reply)[0][0] not in ("/retimbre/queued", "/retimbre/progress"))
    assert read(reply) == [["/retimbre/done", job, str(folder / "a_erhu_1.wav"), "0"]]
    assert served.client.job(job).origin == "Reaper"


def test_a_request_saved_with_a_bom_and_crlf(served):
    plain = read(drop(served, b"/retimbre/presets\tid\n"))
    assert len(plain) > 1 and read(drop(served, b"\xef\xbb\xbf/retimbre/presets\tid\r\n")) == plain


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\n", ["-", "bad_request"]),
        (b"\xff\x00\xfe\n", ["-", "bad_request"]),
        (b"/retimbre/ping\ta\n/retimbre/ping\tb\n", ["a", "bad_request"]),
        (b"/retimbre/ping\ta\t" + b"x" * 2**21, ["a", "bad_request"]),
        (b"/retimbre/stylize\ta\t/nul%00.wav\terhu\n", ["a", "bad_request"]),
    ],
    ids=["empty", "binary", "two lines", "huge", "nul"],
)
def test_a_file_that_is_no_request(served, data, expected):
    [reply] = read(drop(served, data))
    assert reply[:3] == ["/retimbre/error", *expected]


def test_the_heartbeat_goes_on_during_a_render(served, blocker):
    heartbeat = served.home / "bridge" / "heartbeat"
    began = int(time.time())
    until(lambda: int(read(heartbeat)[0][1]) > began)
    address, _, *rest = read(heartbeat)[0]
    assert [address, *rest[:4]] == ["/retimbre/heartbeat", "1", "rendering", str(served.port), str(served.process.pid)]


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_the_folder_is_private(served):
    assert (served.home / "bridge").stat().st_mode & 0o777 == 0o700


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not Unicode")
def test_a_name_that_is_not_utf8(served, clip, tmp_path):
    latin = clip.rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    report = served.client.wait(served.client.stylize(latin, ["erhu"], tmp_path, {"strength": 0}))
    assert report.clip == latin.name and report.result.path.is_file()


def test_the_client_raises_a_jobs_error_and_leaves_no_files(served, tmp_path):
    replies = served.home / "bridge" / "replies"
    job = served.client.stylize(Path("nowhere.wav"), ["erhu"], tmp_path, QUICK)
    with pytest.raises(RetimbreError, match=r"nowhere\.wav does not exist") as raised:
        served.client.wait(job)
    before = set(replies.iterdir())
    assert raised.value.code == served.client.job(job).error_code == "not_found"
    assert set(replies.iterdir()) == before


def test_the_engine_removes_only_its_own_files_from_the_job_folder(home, tmp_path):
    folder = JobFolder(home)
    folder.create()
    folder.replies.rmdir()
    (tmp_path / "mail").mkdir()
    folder.replies.symlink_to(tmp_path / "mail")
    kept = [tmp_path / "mail" / "letter.msg", folder.requests / "vocal.wav", folder.clips / "songs" / "mine.mid"]
    stale = [folder.requests / "a.msg", folder.requests / "b.tmp", folder.clips / "6c697665" / "riff.mid"]
    for path in kept + stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("old")
        os.utime(path, (0, 0))
    FolderPort(folder).close()
    Clips(folder.clips).close()
    assert [path for path in kept + stale if path.exists()] == kept


def test_a_batch_through_the_engine_names_its_results_as_one_without_it(served, clip, tmp_path):
    request = RenderRequest(source=clip, styles=["erhu"], output=tmp_path, settings={"mix": 0}, name="../kick 1")
    assert Remote(served.client).stylize(request).path == tmp_path / "kick 1_erhu_1.wav"
