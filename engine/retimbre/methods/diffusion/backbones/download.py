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
from pathlib import Path

from retimbre.errors import RetimbreError, writing_to
from retimbre.methods.diffusion.backbones.catalog import folder_of, is_installed
from retimbre.methods.libraries import first_line
from retimbre.progress import Progress, no_progress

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
    partial = target.with_suffix(".partial")
    with writing_to(partial), _alone(target.with_suffix(".lock")):
        if is_installed("riffusion", home):
            return target
        if target.exists() and any(target.iterdir()):
            raise RetimbreError("exists", f"{target} is in the way, and is not a whole Riffusion. Move it away.")
        parts = []
        for name in FILES:
            progress(0, "connecting")
            parts.append(_look_up(name, partial))
        _fetch_all(parts, home, progress)
        for part in parts:
            _check(part, lambda: progress(1, "checking"))
        return partial.rename(target)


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
def _asking_for(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises its HTTP library's errors, which share no base with its own
        raise _failed(name, first_line(error)) from error


def _failed(name: str, reason: str) -> RetimbreError:
    return RetimbreError(
        "download_failed",
        f"Could not download {name} from {REPOSITORY}: {reason}. Check the connection and run the command again, "
        "or give a copy's folder with --backbone.",
    )


def _look_up(name: str, folder: Path) -> _Part:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(REPOSITORY, name, revision=REVISION)
    with _asking_for(name):
        facts = get_hf_file_metadata(url, timeout=_SILENCE_S)
    if facts.commit_hash != REVISION or facts.size is None:  # as when a network's login page answers
        raise _failed(name, "the answer was not the model hub's")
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
        _fetch(part, count)


def _fetch(part: _Part, count: Callable[[int], None]) -> None:
    """Append what is missing. A connection that drops is opened again, as long as each one brings something."""
    part.path.parent.mkdir(parents=True, exist_ok=True)
    with part.path.open("ab") as file:
        while (start := file.tell()) < part.size:
            try:
                with closing(_chunks(part, start)) as chunks:
                    for chunk in chunks:
                        count(file.write(chunk))
            except RetimbreError:
                if file.tell() == start:
                    raise
            if file.tell() == start:
                raise _failed(part.name, "the hub sent too little of it")


def _chunks(part: _Part, start: int) -> Generator[bytes, None, None]:
    """The file from byte `start` on, as it arrives."""
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with _asking_for(part.name), get_session().stream("GET", part.url, headers=headers, timeout=_SILENCE_S) as response:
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
        raise _failed(part.name, "it arrived damaged")
