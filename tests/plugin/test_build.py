"""The C is built from today's tables, and is sound under the sanitizers. `.ci/run` compares the binaries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import build_plugin
from studios import OTHER_BINARY

HERE = Path(__file__).parent


def test_the_header_is_up_to_date():
    assert (build_plugin.PLUGIN / build_plugin.HEADER).read_text() == build_plugin.header()


@pytest.mark.skipif(
    not (shutil.which("gcc") and build_plugin.VST3_HEADERS.is_dir()), reason="gcc or dpf-source is not installed"
)
def test_the_sanitizers_find_nothing(tmp_path):
    checks = ["-g", "-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    sources, binary = build_plugin.sources_for("linux"), tmp_path / "checked.so"
    subprocess.run(["gcc", *checks, *build_plugin.FLAGS, *sources, "-o", binary, "-pthread"], check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    checked = {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0", OTHER_BINARY: str(binary)}
    tests = [HERE / "test_plugin_end.py", f"{HERE / 'test_sound.py'}::test_a_bounce_is_the_stream"]
    command = [sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", "--basetemp", tmp_path / "runs"]
    done = subprocess.run([*command, *tests], env=os.environ | checked, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
