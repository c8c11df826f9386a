"""Audio made ready to see and to hear. All of it is slow, so call it from a worker."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
import pyqtgraph
from PyQt6.QtGui import QImage

from retimbre.audio.buffer import BLOCK, Samples, spans
from retimbre.audio.decode import Clip, Source, name_of, open_audio
from retimbre.audio.encode import Destination
from retimbre.audio.metadata import Tempo
from retimbre.audio.names import is_midi
from retimbre.demo import demo_melody
from retimbre.errors import cannot_read, writing_to
from retimbre.styles.examples import EXAMPLE_RATE
from retimbre.styles.format import read_preset

_RANGE_DB = 80  # of a spectrogram
_HEARD_S = 60  # of a style's examples
_LEAST_HOP = 16  # frames for each point of a waveform
_MOST_POINTS = 400_000  # of a waveform
_COLOURS = [colour.rgb() for colour in pyqtgraph.colormap.get("magma").getLookupTable(nPts=256, mode="qcolor")]


@dataclass(frozen=True, eq=False)
class Sound:
    """Decoded audio, perhaps with its pictures.

    `samples` is (frames, 2) whatever `channels` the source has. Those of a file lie on scratch disk.
    """

    name: str
    samples: Samples
    rate: int
    channels: int
    peak: float
    digest: str
    spectrogram: QImage | None = None
    outline: Samples | None = None
    """The waveform: (2, points) of the lowest and the highest sample. It is there if `spectrogram` is."""
    tempo: Tempo | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def power(self, first: int = 0, last: int | None = None) -> float:
        """The loudness of a run of frames."""
        return power_of(_blocks(self.samples[first:last]), self.rate)

    def drawn(self) -> "Sound":
        """With its spectrogram and its waveform."""
        return replace(
            self, spectrogram=spectrogram_of(Clip(self.samples, self.rate)), outline=outline_of(self.samples)
        )


def power_of(blocks: Iterable[Samples], rate: int) -> float:
    """The loudness of stereo blocks."""
    from retimbre.audio.loudness import gated_power

    return gated_power(blocks, rate, 2)


def _blocks(samples: Samples) -> Iterator[Samples]:
    return (samples[start:stop] for start, stop in spans(len(samples), BLOCK))


def outline_of(samples: Samples) -> Samples:
    flat = samples.reshape(-1)
    starts = np.arange(0, len(samples), max(_LEAST_HOP, len(samples) // _MOST_POINTS)) * samples.shape[1]
    return np.stack([np.minimum.reduceat(flat, starts), np.maximum.reduceat(flat, starts)])


def load_clip(path: Path, home: Path) -> Sound:
    """A MIDI file is played on plain keys, to have something to see and to compare with. It has no `channels`."""
    if not is_midi(path):
        return load_sound(path, home)
    from retimbre.engine import Engine
    from retimbre.request import RenderRequest
    from retimbre.score.midi_file import read_midi_file
    from retimbre.score.midi_reading import sequence_of

    with scratch_folder(home) as folder:
        request = RenderRequest(source=path, styles=[demo_melody()], output=(played := Path(folder) / "played.wav"))
        Engine("cpu", home).stylize(request)
        digest, sequence = digest_of_clip(path), sequence_of(read_midi_file(path))
        tempo = Tempo(sequence.bpm, meter=sequence.meter) if sequence.bpm else None
        return replace(load_sound(played, home), name=name_of(path), channels=0, digest=digest, tempo=tempo)


def digest_of_clip(path: Path) -> str:
    """The `digest` that `load_clip` gives it."""
    if is_midi(path):
        try:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise cannot_read(path, error) from error
    with open_audio(path) as stream:
        digest = _digest_at(stream.rate)
        for block in stream.blocks:
            digest.update(block.tobytes())
    return digest.hexdigest()


def _digest_at(rate: int) -> "hashlib._Hash":
    return hashlib.sha256(str(rate).encode())


def load_sound(source: Source, home: Path) -> Sound:
    scratch, peak = home / "scratch", 0.0
    with open_audio(source) as stream, writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=scratch) as file:
            digest = _digest_at(stream.rate)
            for block in stream.blocks:
                stereo = fold(block)
                peak = max(peak, float(np.abs(stereo).max(initial=0)))
                digest.update(block.tobytes())
                file.write(stereo.tobytes())
            file.flush()
            samples = np.asarray(np.memmap(file, np.float32, "r")).reshape(-1, 2)
    tempo = stream.metadata.tempo
    return Sound(name_of(source), samples, stream.rate, stream.channels, peak, digest.hexdigest(), tempo=tempo).drawn()


def scratch_folder(home: Path) -> TemporaryDirectory[str]:
    with writing_to(scratch := home / "scratch"):
        scratch.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(dir=scratch)


def demo_file(home: Path) -> Path:
    """The demo melody, as a file that the engine can read."""
    path = home / "clips" / "melody.wav"
    if not path.exists():
        melody = demo_melody()
        destination = Destination(path, melody.name, replace=True)
        destination.write([melody.samples], rate=melody.rate, channels=1, frames=len(melody.samples), comment="demo")
    return path


def example_of(path: Path, seconds: float = _HEARD_S) -> Clip | None:
    """The start of a preset's examples, end to end, at a level that sits beside a mix."""
    preset, room, parts = read_preset(path), round(seconds * EXAMPLE_RATE), []
    for example in (one for member, _ in preset.members for one in member.examples):
        if room > 0:
            parts.append(replace(example, pcm=example.pcm[:room]).mono)
            room -= len(parts[-1])
    return Clip(np.concatenate(parts) / np.float32(2), EXAMPLE_RATE, preset.name) if parts else None


def fold(block: Samples) -> Samples:
    """Two channels to listen on. Mono goes to both, as do a surround file's channels after the first two."""
    if block.shape[1] == 1:
        return np.repeat(block, 2, axis=1)
    return np.asarray(block[:, :2] + block[:, 2:].sum(1, keepdims=True) / 2, np.float32)


def spectrogram_of(source: Source) -> QImage:
    from retimbre.plot import overview

    decibels = overview(source).decibels[::-1]
    floor = max(float(decibels.max()), -100) - _RANGE_DB
    levels = ((decibels - floor) * (255 / _RANGE_DB)).clip(0, 255).astype(np.uint8)
    rows, columns = levels.shape
    pixels = levels.tobytes()
    image = QImage(pixels, columns, rows, columns, QImage.Format.Format_Indexed8)
    image.setColorTable(_COLOURS)
    return image.convertToFormat(QImage.Format.Format_RGB32)
