"""Small files with the structure that DAWs, recorders and encoders give theirs, and `sndfile-info` to read ours."""

import csv
import io
import shutil
import struct
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from sounds import AUDIO, RATE, note

ONSET = RATE // 10
_TABLES = [AUDIO / "daw-files" / name / "expected.tsv" for name in ("failing", "passing")]
SHARED_FILES = {
    row["file"]: row | {"path": table.parent / row["file"]}
    for table in _TABLES
    if table.exists()
    for row in csv.DictReader(table.read_text().splitlines(), delimiter="\t")
}


def tone(frames=RATE, channels=1):
    """Silence until ONSET, and then a note to the very end. Each channel is 3 dB under the one before."""
    samples = np.pad(note(220, (frames - ONSET) / RATE), (ONSET, 0))
    return samples[:, None] * np.float32(0.5 ** (np.arange(channels) / 2))


def onset_of(samples):
    return int(np.argmax(np.abs(samples.reshape(len(samples), -1)[:, 0]) > 0.1))


def sndfile(samples, kind, subtype="PCM_16", rate=RATE):
    soundfile.write(data := io.BytesIO(), samples, rate, subtype, format=kind)
    return data.getvalue()


def ffmpeg(samples, kind, codec, *, rate=RATE, picture_s=0, at=(0,), layout=None, tags=None, **options):
    """With the samples once at each frame of `at`."""
    layout = layout or {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
    with av.open(data := io.BytesIO(), "w", kind, options) as media:
        media.metadata.update(tags or {})
        video = media.add_stream("mpeg4", 10, width=16, height=16) if picture_s else None
        track = media.add_stream(codec, rate, layout=layout)
        if video:
            for picture in [av.VideoFrame(16, 16, "yuv420p") for _ in range(10 * picture_s)] + [None]:
                media.mux(video.encode(picture))
        for start in at:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.rate, frame.pts, frame.time_base = rate, start, Fraction(1, rate)
            media.mux(track.encode(frame))
        media.mux(track.encode(None))
    return data.getvalue()


def packets_of(data):
    with av.open(io.BytesIO(data)) as media:
        return [bytes(packet) for packet in media.demux(audio=0) if packet.size]


def chunk(name, layout, *values, size=None):
    body = struct.pack(layout, *values)
    return name + struct.pack(layout[0] + "I", len(body) if size is None else size) + body + bytes(len(body) % 2)


def wav(samples, *chunks, mask=None, size=None, data=None, tag=1, guid="00001000800000aa00389b71"):
    """16-bit, unless `data` is other bytes. `size` is what the header says of them."""
    channels = samples.shape[1]
    data = np.round(samples * 32767).astype("<i2").tobytes() if data is None else data
    shape = (channels, RATE, 2 * channels * RATE, 2 * channels, 16)
    if mask is None:
        form = chunk(b"fmt ", "<HHIIHH", tag, *shape)
    else:
        form = chunk(b"fmt ", "<HHIIHHHHII12s", 0xFFFE, *shape, 22, 16, mask, tag, bytes.fromhex(guid))
    body = b"WAVE" + form + chunk(b"data", f"<{len(data)}s", data, size=size) + b"".join(chunks)
    return chunk(b"RIFF", f"<{len(body)}s", body, size=size and min(size + 36, 2**32 - 1))


def aiff(samples, *chunks):
    body = sndfile(samples, "AIFF")[8:] + b"".join(chunks)
    return chunk(b"FORM", f">{len(body)}s", body)


def id3(name=b"TIT2", text=b"\0a title"):
    frame = name + struct.pack(">IH", len(text), 0) + text
    return b"ID3\3\0\0" + bytes([0, 0, len(frame) >> 7, len(frame) & 127]) + frame


def apple_loop(samples, **strings):
    """Mono AAC in CAF, with FFmpeg's 1,024 frames of priming."""
    packets = packets_of(ffmpeg(samples, "ipod", "aac"))
    sizes = b"".join(bytes([128 | len(packet) >> 7, len(packet) & 127]) for packet in packets)
    cookie = bytes.fromhex("03 8080801F 000000 04 80808014 4015 000000 0000000000000000 05 80808002 1208 060102")
    info = "".join(f"{name.replace('_', ' ')}\0{value}\0" for name, value in strings.items()).encode()
    chunks = {
        b"desc": struct.pack(">d4s5I", RATE, b"aac ", 0, 0, 1024, 1, 0),
        b"kuki": cookie,
        b"pakt": struct.pack(">qqii", len(packets), len(samples), 1024, 1024 * len(packets) - 1024 - len(samples))
        + sizes,
        b"uuid": bytes.fromhex("29819273b5bf4aefb78d62d1ef90bb2c") + struct.pack(">I", len(strings)) + info,
        b"data": bytes(4) + b"".join(packets),
    }
    return b"caff\0\1\0\0" + b"".join(name + struct.pack(">q", len(body)) + body for name, body in chunks.items())


def sndfile_info(path, *options):
    """What libsndfile's own tool says of a file, with each run of white space as one space."""
    if not shutil.which("sndfile-info"):
        pytest.skip("sndfile-info is not installed (Debian: sndfile-programs)")
    ran = subprocess.run(["sndfile-info", *options, path], capture_output=True, text=True, errors="replace")
    return " ".join(ran.stdout.split()) + " "
