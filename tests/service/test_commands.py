"""`stylize`, `train` and `doctor` beside a running engine."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from asking import stylize
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.styles.library import Library
from retimbre_bridge.cli import doctor
from retimbre_bridge.remote import Remote
from serving import QUICK, QUICK_PAIRS, until
from sounds import note, save

REPORTING_TORCH = """
import atexit, sys
atexit.register(lambda: print("torch" in sys.modules))
from retimbre_bridge.cli import main
main()
"""


def retimbre(*arguments, cwd=None):
    """Fails if the command loaded torch."""
    command = [sys.executable, "-c", REPORTING_TORCH, *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=180)
    assert ran.stdout.endswith("False\n"), ran.stderr
    return ran


def test_every_way_in_gives_the_same_audio(served, osc, engine, clip, job, tmp_path):
    example = save(tmp_path / "example.wav", note(330, 1))
    settings = QUICK | {"strength": 0.43, "seed": 2**24 - 1}
    direct = stylize(engine, clip, ["erhu", (example, 0.3)], tmp_path / "direct.wav", settings)

    flags = [f"--{name}={value}" for name, value in settings.items()]
    styles = ("-s", "erhu", "-s", "example.wav:0.3")
    ran = retimbre("stylize", clip.name, "-o", "command.wav", *styles, "--device=cpu", "--json", *flags, cwd=tmp_path)
    expected = json.loads(json.dumps(direct.to_json())) | {"path": str(tmp_path / "command.wav"), "input": clip.name}
    assert json.loads(ran.stdout.splitlines()[0]) == expected

    pairs = ("blend", f"{example}:0.3", "strength", 0.43, "seed", float(2**24 - 1), *QUICK_PAIRS)
    assert osc.finish("stylize", job, clip, "erhu", "output", tmp_path / "osc.wav", *pairs)[0] == "done"
    for name in ("command.wav", "osc.wav"):
        assert np.array_equal(soundfile.read(tmp_path / name)[0], soundfile.read(direct.path)[0])


def test_force_replaces_the_output_but_never_an_input(served, clip, tmp_path):
    example = save(tmp_path / "examples" / "one.wav", note(330, 1))
    (output := tmp_path / "out.flac").write_bytes(b"old")
    inputs = {path: path.read_bytes() for path in (clip, example)}

    def stylize(style, to, *flags):
        return retimbre("stylize", clip, "-s", style, "-o", to, "--strength=0", *flags)

    assert "already exists" in stylize("erhu", output).stderr
    assert stylize("erhu", output, "--force", "--start=5").returncode == 1
    assert output.read_bytes() == b"old"
    assert str(output) in stylize("erhu", output, "--force").stdout
    assert soundfile.info(output).format == "FLAC"
    for style, to in (("erhu", clip), (example, example), (example.parent, example)):
        assert stylize(style, to, "--force").returncode == 1
    assert inputs == {path: path.read_bytes() for path in inputs}
    assert not list(tmp_path.rglob(".*"))


def test_a_backbone_folder_or_another_device_is_not_sent_to_the_engine(served):
    assert Remote.find("test", "auto", "compact") and Remote.find("test", "cpu", None)
    assert not Remote.find("test", "cuda", None)
    assert not Remote.find("test", "auto", str(COMPACT_FOLDER))


def test_help_loads_no_torch():
    assert "serve" in retimbre("--help").stdout


def test_doctor_reaches_the_running_engine(served):
    assert f"idle on cpu; answers through the job folder and on port {served.port}" in doctor.CHECKS["engine"]()


def test_doctor_with_no_engine():
    assert doctor.CHECKS["engine"]().startswith("not running")
    assert "rendered 1 s" in doctor.CHECKS["bridge"]()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_train_goes_to_the_engine_and_resumes_after_ctrl_c(served, clip, job, tmp_path):
    (folder := tmp_path / "examples").mkdir()
    save(folder / "hum.wav", note(220, 1))
    (folder / "broken.wav").write_text("not audio")
    program = f"import signal; signal.signal(2, signal.default_int_handler)\n{REPORTING_TORCH}"
    command = [sys.executable, "-c", program, "train", job, "examples", "--iterations", "9999"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as run:
        next(line for line in run.stderr if "Left out" in line)
        [queued] = [one for one in served.client.overview().jobs if one.style == job]
        until(lambda: served.client.losses(queued.id, first=1))
        run.send_signal(signal.SIGINT)
        said = run.stderr.read()
    reached = served.client.losses(queued.id)[-1].step
    assert run.returncode == 130 and f"Stopped at step {reached}. Run the same command" in said
    assert (queued.origin, served.client.job(queued.id).state) == ("command line", "cancelled")

    again = retimbre("train", job, "examples", "--iterations", reached + 1, cwd=tmp_path)
    assert again.stderr.count(f"Resumed from step {reached}.") == again.stderr.count("Left out") == 1
    assert f"Learned '{job}' on compact from 1 clip (1.0 s) in {reached + 1} steps" in again.stdout
    refused = retimbre("train", job, clip)
    assert refused.returncode == 1 and "Error: There is already a style" in refused.stderr
    Library(served.home).delete(job)
