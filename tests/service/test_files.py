"""Bit depths, odd names and held files, by way of a running engine."""

import errno
import os
import sys
from pathlib import Path

import pytest
import soundfile

from retimbre.request import RenderRequest
from retimbre_bridge.remote import Remote
from sounds import note, save


def test_bits_over_osc(served, osc, clip, job, tmp_path):
    output = tmp_path / "a.wav"
    assert osc.finish("stylize", job, clip, "erhu", "output", output, "mix", 0, "bits", 16.0)[0] == "done"
    assert soundfile.info(output).subtype == "PCM_16"


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a name be any bytes")
def test_a_folder_whose_name_is_not_utf8(served, tmp_path):
    folder = save(tmp_path / "plain" / "a.wav", note(220, 0.3)).parent.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    request = RenderRequest(source=folder / "a.wav", styles=[folder], output=folder / "b.wav", settings={"mix": 0})
    assert Remote.find("test", "auto", None).stylize(request).path == folder / "b.wav"


def test_force_keeps_a_render_whose_place_is_held(served, clip, tmp_path, monkeypatch):
    (output := tmp_path / "out" / "a.wav").parent.mkdir()
    output.write_text("held")
    replace = Path.replace

    def held(path, target):
        if target == output:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", held)
    request = RenderRequest(source=clip, styles=["erhu"], output=output, settings={"mix": 0}, force=True)
    result = Remote.find("test", "auto", None).stylize(request)
    assert sorted(output.parent.iterdir()) == [output, result.path] and "Could not replace" in result.notes[-1]
