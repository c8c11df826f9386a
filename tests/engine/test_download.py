"""Pulling Riffusion from a model hub on the loopback address, which answers as the real one does for Xet files."""

import hashlib
import itertools
import random
import shutil
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from retimbre import RetimbreError
from retimbre.errors import Cancelled
from retimbre.methods.diffusion.backbones import download
from retimbre.methods.diffusion.backbones.catalog import folder_of, is_installed

UNET, BIG = download.FILES[-1], 400_000
HANG_UP = object()


class Hub(ThreadingHTTPServer):
    """Weights are redirected to a bridge that serves ranges. Xet's own service is advertised, and is not there."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {name: random.Random(name).randbytes(BIG if ".bin" in name else 99) for name in download.FILES}
        self.starts = []  # of each transfer: the file, and its first byte
        self.commit, self.serves_ranges, self.most_bytes, self.damaged = download.REVISION, True, None, None
        self.refusals = {"HEAD": iter(()), "GET": iter(())}  # of the next requests: a status and headers, or a hang-up

    def handle_error(self, *_):
        """A client that stops hangs up."""


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, bridged = self.server, self.path.startswith("/bridge/")
        name = self.path.removeprefix("/bridge/" if bridged else f"/{download.REPOSITORY}/resolve/{download.REVISION}/")
        if refusal := next(hub.refusals[self.command], None):
            return None if refusal is HANG_UP else self.head(refusal[0], refusal[1] | {"Content-Length": 0})
        if name not in hub.files:
            return self.head(404, {"Content-Length": 0})
        data, facts = hub.files[name], {"X-Repo-Commit": hub.commit} if hub.commit else {}
        if ".bin" in name and not bridged:
            facts |= {"X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Linked-Size": len(data)}
            facts |= {"X-Xet-Hash": "b" * 64, "X-Xet-Refresh-Route": f"{hub.address}/xet-read-token"}
            bridge = f"http://localhost:{hub.server_port}/bridge/{name}"
            return self.head(302, facts | {"Location": bridge, "Content-Length": 0})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.serves_ranges else 0
        self.head(206 if start else 200, facts | {"ETag": f'"{"c" * 40}"', "Content-Length": len(data) - start})
        if self.command == "GET":
            hub.starts.append((name, start))
            self.wfile.write((data[::-1] if name == hub.damaged else data)[start:][: hub.most_bytes])
        return None

    do_HEAD = do_GET

    def head(self, status, headers):
        self.send_response(status)
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds of each sleep, which takes none."""
    slept = []
    monkeypatch.setattr(download, "sleep", slept.append)
    return slept


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


def installed(home):
    folder = folder_of("riffusion", home)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def partial(home):
    return home / "backbones/riffusion.partial"


def stop_inside_the_unet(home):
    """Returns how many of its bytes were kept."""

    def stop(fraction, _):
        if fraction > 0.7:
            raise Cancelled

    with pytest.raises(Cancelled):
        download.pull_riffusion(home, stop)
    assert not is_installed("riffusion", home)
    return (partial(home) / UNET).stat().st_size


def test_what_is_pulled_loads(hub, riffusion_folder, engine):
    hub.files = {name: (riffusion_folder / name).read_bytes() for name in download.FILES}
    download.pull_riffusion(engine.home)
    assert engine.backbone("riffusion").name == "riffusion"


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_cancel_stops_inside_a_file_and_the_next_pull_goes_on_from_there(hub, home, serves_ranges):
    kept, fractions = stop_inside_the_unet(home), []
    assert 0 < kept < BIG / 2
    hub.starts, hub.serves_ranges = [], serves_ranges
    download.pull_riffusion(home, lambda fraction, _: fractions.append(fraction))
    assert hub.starts == [(UNET, kept if serves_ranges else 0)] and installed(home) == hub.files
    assert fractions == sorted(fractions) and min(filter(None, fractions)) > 0.7 and fractions[-1] == 1


def test_dropped_connections_are_taken_up_again_and_the_bar_only_rises(hub, home):
    hub.most_bytes, fractions = BIG // 4, []
    download.pull_riffusion(home, lambda fraction, _: fractions.append(fraction))
    assert [start for name, start in hub.starts if name == UNET] == list(range(0, BIG, BIG // 4))
    assert installed(home) == hub.files and fractions == sorted(fractions)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"most_bytes": 0}, "Could not download scheduler/"),
        ({"most_bytes": BIG // 4, "serves_ranges": False}, "Could not download text_encoder/"),
        ({"commit": None}, "not the model hub's"),
        ({"commit": "a" * 40}, "not the model hub's"),
        ({"files": {}}, "404"),
        ({"damaged": UNET}, "unet/.* arrived damaged"),
    ],
)
def test_a_failure_installs_nothing_and_a_later_pull_succeeds(hub, home, fault, words):
    sound = {name: getattr(hub, name) for name in fault}
    vars(hub).update(fault)
    with pytest.raises(RetimbreError, match=words) as raised:
        download.pull_riffusion(home)
    assert raised.value.code == "download_failed" and not is_installed("riffusion", home)
    vars(hub).update(sound)
    download.pull_riffusion(home)
    assert installed(home) == hub.files


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize(
    ("refusals", "seconds"),
    [
        ([HANG_UP, (503, {}), (429, {})], 1 + 2 + 4),
        ([(429, {"Retry-After": 40})], 40),
        ([(429, {"RateLimit": '"resolvers";r=0;t=75'})], 75),
    ],
)
def test_a_passing_refusal_is_waited_out(hub, home, pauses, method, refusals, seconds):
    hub.refusals[method], fractions = iter(refusals), []
    download.pull_riffusion(home, lambda fraction, _: fractions.append(fraction))
    assert installed(home) == hub.files and sum(pauses) == seconds and fractions == sorted(fractions)


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize(
    ("refusal", "cure", "is_retried"),
    [
        (HANG_UP, "Check the connection", True),
        ((403, {}), "refuses access (403). Check HF_TOKEN", False),
        ((401, {}), "refuses access (401). Check HF_TOKEN", False),
        ((429, {}), "too many requests from this network (429). Wait", True),
        ((429, {"Retry-After": 3600}), "too many requests from this network (429). Wait", False),
        ((503, {}), "out of service (503). Wait", True),
    ],
)
def test_a_lasting_refusal_gets_its_own_cure(hub, home, pauses, method, refusal, cure, is_retried):
    hub.refusals[method] = itertools.repeat(refusal)
    with pytest.raises(RetimbreError) as raised:
        download.pull_riffusion(home)
    assert cure in str(raised.value) and bool(pauses) == is_retried
    assert ("the connection" in str(raised.value)) == (refusal is HANG_UP)


def test_cancel_ends_a_pause(hub, home, pauses):
    def stop(_, stage):
        if stage == "waiting" and pauses:
            raise Cancelled

    hub.refusals["GET"] = itertools.repeat((429, {"Retry-After": 200}))
    with pytest.raises(Cancelled):
        download.pull_riffusion(home, stop)
    assert sum(pauses) < 1


def test_finished_files_are_kept_and_an_overlong_one_is_fetched_again(hub, home):
    finished, overlong = download.FILES[-2], download.FILES[0]
    for name, data in {finished: hub.files[finished], overlong: bytes(999)}.items():
        (partial(home) / name).parent.mkdir(parents=True, exist_ok=True)
        (partial(home) / name).write_bytes(data)
    download.pull_riffusion(home)
    assert installed(home) == hub.files and not partial(home).exists()
    assert Counter(name for name, _ in hub.starts) == Counter(set(download.FILES) - {finished})


def test_only_the_missing_bytes_need_room(hub, home, monkeypatch):
    missing, usage = BIG - stop_inside_the_unet(home), shutil.disk_usage(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=missing - 1))
    with pytest.raises(RetimbreError, match="Free some space"):
        download.pull_riffusion(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=missing))
    download.pull_riffusion(home)
    assert installed(home) == hub.files


def test_a_second_pull_is_refused_while_the_first_runs_and_fetches_nothing_after_it(hub, home):
    def pull_meanwhile(*_):
        with pytest.raises(RetimbreError, match="being downloaded already"):
            download.pull_riffusion(home)

    folder = download.pull_riffusion(home, pull_meanwhile)
    assert download.pull_riffusion(home) == folder and len(hub.starts) == len(download.FILES)


def test_a_users_own_files_in_its_place_are_left_alone(hub, home):
    folder_of("riffusion", home).mkdir(parents=True)
    (folder_of("riffusion", home) / "model.ckpt").write_bytes(b"mine")
    with pytest.raises(RetimbreError, match="is in the way"):
        download.pull_riffusion(home)
    assert installed(home) == {"model.ckpt": b"mine"} and not hub.starts
