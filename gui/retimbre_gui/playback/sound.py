"""Audio made ready to see and to hear. All of it is slow, so call it from a worker."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pyqtgraph
from PyQt6.QtGui import QImage

from retimbre.audio.buffer import BLOCK, Samples
from retimbre.audio.decode import Clip, Source, name_of, open_audio
from retimbre.audio.encode import Destination
from retimbre.audio.names import is_midi
from retimbre.errors import writing_to
from retimbre.synth import demo_melody

_RANGE_DB = 80
_COLOURS = [colour.rgb() for colour in pyqtgraph.colormap.get("magma").getLookupTable(nPts=256, mode="qcolor")]


@dataclass(frozen=True, eq=False)
class Sound:
    """`samples` is (frames, 2) whatever `channels` the source has, and lies on scratch disk."""

    name: str
    samples: Samples
    rate: int
    channels: int
    peak: float
    digest: str
    picture: QImage

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def power(self, first: int = 0, last: int | None = None) -> float:
        """The loudness of a run of frames."""
        from retimbre.audio.loudness import gated_power

        span = self.samples[first:last]
        return gated_power((span[at : at + BLOCK] for at in range(0, len(span), BLOCK)), self.rate, 2)


def load_clip(path: Path, home: Path) -> Sound:
    """A MIDI file is played on plain keys, to have something to see and to compare with. It has no `channels`."""
    if not is_midi(path):
        return load_sound(path, home)
    from retimbre.engine import Engine
    from retimbre.request import RenderRequest

    with writing_to(scratch := home / "scratch"):
        scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=scratch) as folder:
        request = RenderRequest(source=path, styles=[demo_melody()], output=(played := Path(folder) / "played.wav"))
        Engine("cpu", home).stylize(request)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        return replace(load_sound(played, home), name=name_of(path), channels=0, digest=digest)


def load_sound(source: Source, home: Path) -> Sound:
    scratch, digest, peak = home / "scratch", hashlib.sha256(), 0.0
    with open_audio(source) as stream, writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=scratch) as file:
            digest.update(str(stream.rate).encode())
            for block in stream.blocks:
                stereo = fold(block)
                peak = max(peak, float(np.abs(stereo).max(initial=0)))
                digest.update(block.tobytes())
                file.write(stereo.tobytes())
            file.flush()
            samples = np.asarray(np.memmap(file, np.float32, "r")).reshape(-1, 2)
    picture = picture_of(Clip(samples, stream.rate))
    return Sound(name_of(source), samples, stream.rate, stream.channels, peak, digest.hexdigest(), picture)


def demo_file(home: Path) -> Path:
    """The demo melody, as a file that the engine can read."""
    path = home / "clips" / "melody.wav"
    if not path.exists():
        melody = demo_melody()
        destination = Destination(path, melody.name, replace=True)
        destination.write([melody.samples], rate=melody.rate, channels=1, frames=len(melody.samples), comment="demo")
    return path


def fold(block: Samples) -> Samples:
    """Two channels to listen on. Mono goes to both, as do a surround file's channels after the first two."""
    if block.shape[1] == 1:
        return np.repeat(block, 2, axis=1)
    return np.asarray(block[:, :2] + block[:, 2:].sum(1, keepdims=True) / 2, np.float32)


def picture_of(source: Source) -> QImage:
    from retimbre.plot import overview

    decibels = overview(source).decibels[::-1]
    floor = max(float(decibels.max()), -100) - _RANGE_DB
    levels = ((decibels - floor) * (255 / _RANGE_DB)).clip(0, 255).astype(np.uint8)
    rows, columns = levels.shape
    pixels = levels.tobytes()
    image = QImage(pixels, columns, rows, columns, QImage.Format.Format_Indexed8)
    image.setColorTable(_COLOURS)
    return image.convertToFormat(QImage.Format.Format_RGB32)
