"""Fetching Riffusion: only the parts that are used, and installed only once all of them are there and checked.

The files come by plain HTTP, which the hub offers for every file. `hf_hub_download` would take them through Xet, whose
thread swallows a request to stop, and it starts an interrupted file again from its first byte.
"""

import hashlib
import re
import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import sleep
from typing import TypeVar

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, writing_to
from retimbre.methods.diffusion.backbones.catalog import folder_of, is_installed
from retimbre.methods.diffusion.backbones.refusals import Refusal, refusal_of
from retimbre.system.progress import Progress, no_progress

REPOSITORY = "riffusion/riffusion-model-v1"
REVISION = "8f2e752c74e8316c6eb4fdaa6598a46ce1d88af5"  # pinned, as a learned style fits only the weights it was made on
GIGABYTES = 4.3
LICENCE = "CreativeML OpenRAIL-M"
LICENCE_URL = f"https://huggingface.co/{REPOSITORY}"
FILES = (
    "scheduler/scheduler_config.json",
    "tokenizer/merges.txt",
    "tokenizer/special_tokens_map.json",
    "tokenizer/tokenizer_config.json",
    "tokenizer/vocab.json",
    "text_encoder/config.json",
    "vae/config.json",
    "unet/config.json",
    "text_encoder/pytorch_model.bin",
    "vae/diffusion_pytorch_model.bin",
    "unet/diffusion_pytorch_model.bin",
)
_SILENCE_S = 20  # after which a connection counts as dropped
_HASH_BLOCK = 1 << 24
_PAUSES_S = (1, 2, 4, 8, 15)  # between tries that bring nothing; together they outlast a change of Wi-Fi network
_LONGEST_PAUSE_S = 300  # the window over which the hub counts requests
_NAPS_A_SECOND = 4  # in a pause, so that a cancel acts at once
T = TypeVar("T")


@dataclass(frozen=True)
class _Part:
    """One file: where it comes from and goes to, and what the hub says of it."""

    name: str
    url: str
    path: Path
    size: int
    sha256: str | None
    """The hub gives it for the weights, and not for small text files."""

    @property
    def fetched(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0


def pull_riffusion(home: Path, progress: Progress = no_progress) -> Path:
    """Download into the home. A second call goes on from the byte where the first one stopped."""
    target = folder_of("riffusion", home)
    unfinished = target.with_suffix(".partial")
    with writing_to(unfinished), _alone(target.with_suffix(".lock")):
        if is_installed("riffusion", home):
            return target
        if target.exists() and any(target.iterdir()):
            raise RetimbreError("exists", f"{target} is in the way, and is not a whole Riffusion. Move it away.")
        parts = []
        for name in FILES:
            progress(0, "connecting")
            parts.append(_patiently(name, partial(_look_up, name, unfinished), lambda: progress(0, "waiting")))
        _fetch_all(parts, home, progress)
        for part in parts:
            _check(part, lambda: progress(1, "checking"))
        return unfinished.rename(target)


@contextmanager
def _alone(lock_file: Path) -> Iterator[None]:
    """Two downloads would append to the same files."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock_file).acquire(timeout=0)
    except Timeout as error:
        raise RetimbreError("busy", "Riffusion is being downloaded already. Wait for that to finish.") from error
    with held:
        yield


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises its HTTP library's errors, which share no base with its own
        raise refusal_of(error) from error


def _patiently(name: str, attempt: Callable[[], T], waiting: Callable[[], None]) -> T:
    """Try again after a refusal that may pass. The hub's client can too, but nothing could cancel its pauses."""
    pauses = iter(_PAUSES_S)
    while True:
        try:
            return attempt()
        except Refusal as refusal:
            pause = next(pauses, None)
            if pause is None or refusal.wait_s is None or refusal.wait_s > _LONGEST_PAUSE_S:
                raise _failed(name, refusal) from refusal
            for _ in range(max(pause, refusal.wait_s) * _NAPS_A_SECOND):
                waiting()
                sleep(1 / _NAPS_A_SECOND)


def _failed(name: str, refusal: Refusal) -> RetimbreError:
    return RetimbreError(
        "download_failed",
        f"Could not download {name} from {REPOSITORY}: {refusal.reason}. {refusal.cure} and {Cure.PULL_AGAIN}",
    )


def _look_up(name: str, folder: Path) -> _Part:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(REPOSITORY, name, revision=REVISION)
    with _asking():
        facts = get_hf_file_metadata(url, timeout=_SILENCE_S)
    if facts.commit_hash != REVISION or facts.size is None:  # as when a network's login page answers
        raise Refusal("the answer was not the model hub's", wait_s=None)
    return _Part(name, url, folder / name, facts.size, facts.etag if _is_sha256(facts.etag) else None)


def _is_sha256(etag: str | None) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", etag or ""))


def _fetch_all(parts: list[_Part], home: Path, progress: Progress) -> None:
    for part in parts:
        if part.fetched > part.size:
            part.path.unlink()
    total, done = sum(part.size for part in parts), sum(part.fetched for part in parts)
    if shutil.disk_usage(home).free < total - done:
        needed = (total - done) / 1e9
        raise RetimbreError("disk_full", f"Riffusion needs another {needed:.1f} GB in {home}. Free some space.")

    def count(size: int) -> None:
        nonlocal done
        done += size
        progress(min(done / total, 1), "downloading")

    count(0)
    for part in parts:
        while part.fetched < part.size:
            _patiently(part.name, partial(_fetch_more, part, count), lambda: progress(min(done / total, 1), "waiting"))


def _fetch_more(part: _Part, count: Callable[[int], None]) -> None:
    """Append what one connection brings. It has failed only if that is nothing."""
    part.path.parent.mkdir(parents=True, exist_ok=True)
    with part.path.open("ab") as file:
        start = file.tell()
        try:
            with closing(_chunks(part, start)) as chunks:
                for chunk in chunks:
                    count(file.write(chunk))
        except Refusal:
            if file.tell() == start:
                raise
        if file.tell() == start:
            raise Refusal("the hub sent too little of it")


def _chunks(part: _Part, start: int) -> Generator[bytes, None, None]:
    """The file from byte `start` on, as it arrives."""
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with _asking(), get_session().stream("GET", part.url, headers=headers, timeout=_SILENCE_S) as response:
        hf_raise_for_status(response)
        at = start if response.status_code == 206 else 0  # a proxy may ignore the range, and send it all
        for chunk in response.iter_bytes():
            yield chunk[max(start - at, 0) :]
            at += len(chunk)


def _check(part: _Part, tick: Callable[[], None]) -> None:
    """A damaged file is deleted, so that the next try fetches it afresh."""
    digest = hashlib.sha256()
    with part.path.open("rb") as file:
        while block := file.read(_HASH_BLOCK):
            tick()
            digest.update(block)
    if part.fetched != part.size or part.sha256 not in (None, digest.hexdigest()):
        part.path.unlink()
        raise _failed(part.name, Refusal("it arrived damaged"))
