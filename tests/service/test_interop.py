"""Other people's OSC programs drive the engine to a finished file."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
import soundfile

from serving import until

PATCH = r"""#N canvas 0 0 600 400 12;
#X obj 10 10 loadbang;
#X obj 10 40 t b b;
#X msg 200 70 connect 127.0.0.1 {port};
#X msg 10 70 list {job} {clip} erhu output {output} steps 1 quality draft strength 0.4 seed 12 key {key};
#X obj 10 100 oscformat retimbre stylize;
#X obj 10 130 list prepend send;
#X obj 10 160 list trim;
#X obj 10 190 netsend -u -b;
#X obj 10 220 oscparse;
#X obj 10 250 list trim;
#X obj 10 280 route retimbre;
#X obj 10 310 route done error;
#X obj 100 340 print ended;
#X msg 10 370 \; pd quit;
#X obj 10 340 t b a;
""" + "".join(
    f"#X connect {cord};\n"
    for cord in (
        *("0 0 1 0", "1 1 2 0", "1 0 3 0", "2 0 7 0", "3 0 4 0", "4 0 5 0", "5 0 6 0", "6 0 7 0", "7 1 8 0"),
        *("8 0 9 0", "9 0 10 0", "10 0 11 0", "11 0 14 0", "11 1 14 0", "14 1 12 0", "14 0 13 0"),
    )
)


def needs(program, package):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} ({package}) is not installed")


@contextmanager
def oscdump(log):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with log.open("w") as file, subprocess.Popen(["oscdump", "-L", str(port)], stdout=file) as process:
        try:
            yield port
        finally:
            process.terminate()


@needs("oscsend", "liblo-tools")
def test_oscsend_and_oscdump(served, clip, job, tmp_path):
    log, output = tmp_path / "dump.txt", tmp_path / "résultat.wav"
    with oscdump(log) as port:

        def oscsend(verb, types, *arguments):
            message = (f"/retimbre/{verb}", f"s{types}sssi", job, *arguments, *served.key, "reply_port", port)
            subprocess.run(["oscsend", "127.0.0.1", str(served.port), *map(str, message)], check=True)
            return log.read_text("utf-8")

        until(lambda: "/retimbre/pong ssssi" in oscsend("ping", ""))
        oscsend(
            "stylize",
            "sssssdshsTss",
            clip,
            "erhu",
            "output",
            output,
            "mix",
            0.5,
            "steps",
            1,
            "loop",
            "quality",
            "draft",
        )
        until(lambda: re.search("/done|/error", log.read_text("utf-8")))
    dumped = log.read_text("utf-8")
    assert f'/retimbre/queued si "{job}" 0' in dumped and "/retimbre/progress sfsf" in dumped
    assert f'/retimbre/done ssi "{job}" "{output}" 0' in dumped
    assert soundfile.info(output).frames == soundfile.info(clip).frames
    assert served.client.job(job).result.settings.items() >= {"mix": 0.5, "steps": 1, "loop": True}.items()


@needs("puredata", "puredata-core")
def test_a_pure_data_patch(served, clip, job, tmp_path):
    patch, output, job = tmp_path / "drive.pd", tmp_path / "pd.wav", f"pd-{job}"
    patch.write_text(
        PATCH.format(port=served.port, job=job, clip=str(clip).replace(" ", r"\ "), output=output, key=served.key[1])
    )
    command = ["puredata", "-nogui", "-nosound", "-nomidi", "-noprefs", "-nrt", "-stderr", "-open", patch]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert f"ended: {job} {output} 12" in ran.stderr
    assert soundfile.info(output).frames == soundfile.info(clip).frames
    assert served.client.job(job).result.settings["strength"] == 0.4
