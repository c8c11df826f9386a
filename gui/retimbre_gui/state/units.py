"""A style's units, made ready to list, see and hear. All of it is slow, and so is importing it: use a worker."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import Clip
from retimbre.corpus.checking import played
from retimbre.corpus.description import key_name, status_of
from retimbre.corpus.inventory import Found
from retimbre.corpus.survey import survey
from retimbre.corpus.unit import RATE, Unit
from retimbre.dsp.spectrum import hertz_of
from retimbre.styles.corrections import HIGHEST_ROOT, LOWEST_ROOT
from retimbre.styles.examples import Example
from retimbre.styles.format import read_preset

ROOTS = {key_name(key): key for key in range(HIGHEST_ROOT, LOWEST_ROOT - 1, -1)}
_LEVEL = 0.5  # the peak at which a unit is heard
_FADE_S = 0.003  # at each cut
_REST_S = 0.25  # before it is repeated
_TONE_S = 0.35  # of the tone on a root
_TONE_HARMONICS = 4  # so that a low root is heard on small speakers
_ENVELOPE_POINTS = 48


@dataclass(frozen=True, eq=False)
class UnitRow:
    """A unit as the Library lists it."""

    found: Found
    part: Example
    """The stretch of the example that it was cut from."""
    envelope: Samples
    """Its peaks from 0 to 1, to draw."""

    @property
    def identity(self) -> tuple[int, int, float | None]:
        """It names the unit, and no correction changes it."""
        return self.found.example, self.found.detected.start, self.found.detected.heard

    @property
    def root(self) -> str | None:
        return None if self.found.root is None else key_name(self.found.root)

    @property
    def about(self) -> str:
        words = status_of(self.found) or self.found.kind
        return words[0].upper() + words[1:]

    @property
    def source(self) -> str:
        return f"{self.part.name}, at {self.found.detected.start / RATE:.2f} s"

    def recording(self) -> Clip:
        """With a rest after it, since it is played in a loop."""
        return Clip(_spaced(self.part.samples), RATE, self.part.name)

    def beside_its_root(self) -> Clip:
        """As the sampler plays it, and then a plain tone on its root. If the root is right, they have one pitch."""
        unit, root = self.found.sound, self.found.root
        assert isinstance(unit, Unit) and root is not None
        phases = 2 * np.pi * hertz_of(root) / RATE * np.arange(round(_TONE_S * RATE))
        orders = [order for order in range(1, _TONE_HARMONICS + 1) if order * hertz_of(root) < RATE / 2]
        tone = np.sum([np.sin(order * phases) / order**2 for order in orders], 0)
        return Clip(np.concatenate([_spaced(played(unit, root)[:, None]), _spaced(tone[:, None]) / 2]), RATE, "root")


def _spaced(samples: np.ndarray) -> Samples:
    """(frames, channels) at one peak level, faded at the cuts, and with a rest."""
    steps = np.arange(1, len(samples) + 1)
    gains = np.minimum(np.minimum(steps, steps[::-1]) / (_FADE_S * RATE), 1) * _LEVEL / (np.abs(samples).max() or 1)
    return np.pad(samples * gains[:, None], ((0, round(_REST_S * RATE)), (0, 0))).astype(np.float32)


def envelope_of(part: Example) -> Samples:
    peaks = np.array([one.max(initial=0) for one in np.array_split(np.abs(part.samples), _ENVELOPE_POINTS)])
    return np.asarray(peaks / (peaks.max() or 1))


def rows_of(path: Path) -> list[UnitRow]:
    """Notes from the lowest up, and then chirps and strokes in the order in which they were recorded."""
    examples, rows = read_preset(path).examples, []
    for found in survey(examples)[1]:
        example = examples[found.example]
        start = min(found.detected.start, len(example.pcm) - 1)
        part = replace(example, pcm=example.pcm[start : found.detected.end])
        rows.append(UnitRow(found, part, envelope_of(part)))
    return sorted(
        rows, key=lambda row: (row.found.root is None, row.found.kind, (row.root and row.found.detected.heard) or 0)
    )
