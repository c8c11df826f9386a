"""A private result is its owner's alone, in whoever's folder it lands."""

import os
import stat
import struct
import sys

import pytest

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.audio.encode import Destination
from sounds import RATE, noise

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they check POSIX modes")
DRY = {"mix": 0}


def write_while(action, folder):
    """Write a private result, and call `action` on its draft before the first block."""

    def blocks():
        action(*folder.glob(".retimbre-*"))
        yield noise(0.1, 1)

    return Destination(folder, "a", private=True).write(blocks(), rate=RATE, channels=1, frames=4410, comment="a")


@pytest.mark.parametrize("name", ["out", "a.wav", "a.flac", "a.aif"])
def test_only_a_private_result_is_closed_to_others(engine, tmp_path, name):
    clip, umask = Clip(noise(0.1), RATE), os.umask(0o022)
    try:
        results = [
            stylize(engine, clip, ["erhu"], tmp_path / str(private) / name, DRY, private=private)
            for private in (True, False)
        ]
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(result.path.stat().st_mode) for result in results] == [0o600, 0o644]


def test_a_default_acl_never_opens_the_draft(tmp_path):
    owner, user, group, mask, others, nobody = 1, 2, 4, 16, 32, 2**32 - 1
    entries = [(owner, nobody), (user, 4321), (group, nobody), (mask, nobody), (others, nobody)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", tag, 7, who) for tag, who in entries)
    try:
        os.setxattr(tmp_path, "system.posix_acl_default", acl)
    except (AttributeError, OSError):
        pytest.skip("this file system has no POSIX ACLs")
    modes = []
    path = write_while(lambda draft: modes.append(draft.stat().st_mode), tmp_path)
    assert [stat.S_IMODE(mode) for mode in (*modes, path.stat().st_mode)] == [0o600, 0o600]


def test_a_file_swapped_for_the_draft_gets_no_audio(tmp_path):
    (theirs := tmp_path / "theirs").touch()
    write_while(lambda draft: (draft.unlink(), draft.symlink_to(theirs)), tmp_path)
    assert theirs.read_bytes() == b"" and theirs.stat().st_nlink == 1


def test_a_drive_that_ignores_modes_is_refused_before_the_render(engine, tmp_path, monkeypatch):
    opened, stages = os.open, []

    def as_on_exfat(*arguments, **options):
        os.fchmod(descriptor := opened(*arguments, **options), 0o755)
        return descriptor

    monkeypatch.setattr(os, "open", as_on_exfat)
    with pytest.raises(RetimbreError) as refusal:
        clip = Clip(noise(0.1), RATE)
        stylize(engine, clip, ["erhu"], tmp_path / "out", private=True, progress=lambda _, name: stages.append(name))
    assert refusal.value.code == "private" and set(stages) <= {"loading"} and not list((tmp_path / "out").iterdir())
