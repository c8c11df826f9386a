"""A corpus's takes as flat arrays, for the synth's compiled code."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.kit import kit_of
from retimbre.corpus.takes import GRID, Take, noise_take, note_take, stroke_take
from retimbre.corpus.unit import FRAME_S, Corpus, Unit
from retimbre.dsp.spectrum import Floats
from retimbre.styles.pins import PAD_NAMES
from retimbre.system.parallel import in_parallel

REACH = 5.0
"""Semitones that a take is transposed by, at the most, where a nearer one can be had."""
ZONES = range(18, 127, 6)
"""The keys at which takes are resynthesized, for the notes that no recording is near."""
_ZONE_TAKES = 3  # round robins, or layers
SHIFT_COST = 0.5
"""For each semitone by which a take is transposed. A resynthesis costs half as much, on top of a shift by REACH."""
_LAYER_DB = 2.5  # between two layers. Far from the recordings there are no round robins, so that a line stays even.
_LAYER_DB_PER_KEY = 0.5  # A louder note this much further away does not make one a soft layer.
TAKE = np.dtype(
    [
        *((name, np.int64) for name in ("role", "first_sample", "samples", "first_frame", "frames", "loop", "unit")),
        *(
            (name, np.float64)
            for name in ("key", "scale", "cost", "layer_db", "attack_s", "length_s", "slur", "pliancy")
        ),
        *((name, np.float64) for name in ("decay", "release_s", "start_s", "end_s", "lag_s", "formants", "name")),
        ("pad_costs", np.float64, len(PAD_NAMES)),
        ("pad_shifts", np.float64, len(PAD_NAMES)),
        ("is_pinned", np.int64),
        ("spectrum", np.float32, len(GRID)),
        ("envelope", np.float32, len(GRID)),
    ],
    align=True,
)
"""`unit` is the row of the recording that a take was made from, and `name` tells it from every other in any bank."""


class Bank(NamedTuple):
    """`frames` is (count, 2): the contour and the vibrato. The last two takes are the bed and the fill."""

    takes: NDArray[Any]
    audio: NDArray[np.int16]
    frames: Floats
    bed_level: float
    room_level: float
    pitched: bool
    middle_key: float


def zones_for(corpus: Corpus, keys: Collection[float]) -> frozenset[int]:
    """Those that the synth could choose for these keys."""
    recorded = np.array([unit.key for unit in corpus.units]) if corpus.pitched else np.array([np.inf])
    half = ZONES.step / 2
    uncovered = (zone for zone in ZONES if np.abs(recorded - [[zone - half], [zone + half]]).min(1).max() > REACH)
    wanted = np.clip(list(keys), ZONES[0], ZONES[-1])
    return frozenset(zone for zone in uncovered if (np.abs(wanted - zone) <= REACH).any())


def _cost_of(unit: Unit, best: float) -> float:
    """1 for a unit that is half as good as the best, which is the measure of every other cost."""
    return float(np.log2(best / unit.quality))


def _layers(units: Sequence[Unit]) -> NDArray[np.float64]:
    """In dB under the loudest near each, since an instrument is not equally loud all through its range."""
    keys, levels = np.array([(unit.key, unit.level_db) for unit in units]).T
    return np.asarray(levels - (levels - _LAYER_DB_PER_KEY * np.abs(keys[:, None] - keys)).max(1))


def _sources(corpus: Corpus, zone: int, layers: NDArray[np.float64], best: float) -> list[int]:
    """The units that a zone is made from. Chirps are too short for a bass note, so resonators play those."""
    chirps = corpus.units[0].kind == "chirp" and zone > 48
    usable = [index for index, unit in enumerate(corpus.units) if (unit.kind == "chirp") == chirps]
    costs = {n: SHIFT_COST * abs(corpus.units[n].key - zone) / 2 + _cost_of(corpus.units[n], best) for n in usable}
    chosen = list[int]()
    for index in sorted(usable, key=costs.__getitem__):
        is_far = corpus.pitched and abs(corpus.units[index].key - zone) > 2 * REACH
        if not is_far or all(abs(layers[index] - layers[other]) > _LAYER_DB for other in chosen):
            chosen.append(index)
    return chosen[:_ZONE_TAKES]


def bank_of(corpus: Corpus, zones: Collection[int]) -> Bank:
    units = corpus.units
    best, layers = max(unit.quality for unit in units), _layers(units)
    notes: list[tuple[int, int | None]] = [(index, None) for index in range(len(units) if corpus.pitched else 0)]
    notes += [(index, zone) for zone in sorted(zones) for index in _sources(corpus, zone, layers, best)]
    takes = in_parallel(lambda note: note_take(units[note[0]], note[1]), notes) if notes else []
    takes += [
        *map(stroke_take, (*corpus.strokes, *corpus.pinned.values())),
        noise_take(corpus.bed),
        noise_take(corpus.fill),
    ]
    rows = _rows_of(takes)
    rows["pliancy"] = corpus.pliancy
    for number, (row, (index, zone)) in enumerate(zip(rows, notes, strict=False)):
        unit = units[index]
        row["unit"], row["name"] = index if corpus.pitched else number, index + len(units) * (zone or 0)
        row["cost"], row["layer_db"] = _cost_of(unit, best), layers[index]
        if zone is not None and corpus.pitched:
            row["cost"] += SHIFT_COST * (REACH + abs(zone - unit.key) / 2)
        row["attack_s"], row["length_s"] = unit.attack_frames * FRAME_S, unit.length_s
        row["decay"], row["release_s"], row["slur"] = unit.decay, unit.release_s, unit.slur
        row["formants"] = unit.has_formants
        row["start_s"], row["end_s"] = unit.start_s, unit.start_s + unit.length_s
    if len(strokes := rows[len(notes) : -2]):
        strokes["pad_costs"], strokes["pad_shifts"] = kit_of(corpus, strokes["envelope"])
        strokes["is_pinned"][len(corpus.strokes) :] = True
        strokes["name"] = -1 - np.arange(len(strokes))
    audio = np.ascontiguousarray(np.concatenate([take.audio for take in takes], 1))
    frames = np.concatenate([np.stack([take.contour, take.vibrato], 1) for take in takes], dtype=np.float32)
    return Bank(
        rows, audio, frames, float(corpus.bed_level), float(corpus.room_level), corpus.pitched, corpus.middle_key
    )


def _rows_of(takes: Sequence[Take]) -> NDArray[Any]:
    rows = np.zeros(len(takes), TAKE)
    for name in ("role", "key", "scale", "loop", "lag_s", "spectrum", "envelope"):
        rows[name] = [getattr(take, name) for take in takes]
    rows["samples"], rows["frames"] = zip(*((take.audio.shape[1], len(take.contour)) for take in takes), strict=True)
    rows["first_sample"] = rows["samples"].cumsum() - rows["samples"]
    rows["first_frame"] = rows["frames"].cumsum() - rows["frames"]
    rows["unit"] = np.arange(len(takes))
    return rows
