"""An instrument in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from retimbre.corpus.inventory import Found
from retimbre.corpus.unit import RATE, Corpus
from retimbre.settings import TONICS
from retimbre.styles.examples import Example

_NOTED_VIBRATO_CENTS = 8  # to each side. A narrower one is hardly heard.


def key_name(key: float) -> str:
    """In scientific pitch notation, where middle C is C4."""
    return f"{TONICS[round(key) % 12]}{round(key) // 12 - 1}"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def description_of(instrument: Corpus) -> Iterator[str]:
    """A line for each thing that was found in the examples."""
    units, kind = instrument.units, instrument.units[0].kind
    if instrument.pitched:
        keys = dict.fromkeys(key_name(key) for key in sorted(unit.key for unit in units))
        stereo = ", in stereo" if any(unit.partials.side is not None for unit in units) else ""
        yield f"{_counted(len(units), kind)}{stereo}: {' '.join(keys)}"
        if not units[0].held:
            yield f"a decay of {-np.median([unit.decay for unit in units]):.0f} dB a second"
        elif (cents := np.median([141 * unit.bend[unit.loop :].std() for unit in units])) >= _NOTED_VIBRATO_CENTS:
            yield f"a vibrato of {cents:.0f} cents to each side"
    elif kind == "chirp":
        yield f"chirps around {key_name(units[0].key)}"
    else:
        yield f"no notes, so its {'strokes are' if instrument.strokes else 'noise is'} tuned by resonators"
    if instrument.strokes:
        yield f"{_counted(len(instrument.strokes), 'stroke')} for drum hits"
    if not instrument.pitched and instrument.bed_level:
        yield f"a bed of noise at {20 * np.log10(instrument.bed_level):+.0f} dB"
    yield from instrument.warnings


def status_of(found: Found) -> str:
    """Whether it is used, and what the user has changed."""
    heard, correction = key_name(found.detected.heard or 0), found.correction
    if correction.off:
        return "switched off"
    if not found.used:
        return "left out: unclear"
    if found.root is None or correction.root is None:
        return ""
    return "switched on" if key_name(found.root) == heard else f"corrected from {heard}"


def inventory_of(examples: Sequence[Example], found: Sequence[Found]) -> Iterator[str]:
    """A line for each unit and each pinned pad, and for each stored correction that no unit has taken."""
    for one in found:
        root = "" if one.root is None else key_name(one.root)
        span = f"{one.detected.start / RATE:6.2f} to {one.detected.end / RATE:6.2f} s"
        yield f"{one.kind:11}  {root:4}{span} of {examples[one.example].name}  {status_of(one)}".rstrip()
    taken = {(one.example, one.correction) for one in found}
    for index, example in enumerate(examples):
        for pin in example.pins:
            yield f"{pin.pad:17}{pin.start / RATE:6.2f} to {pin.end / RATE:6.2f} s of {example.name}  pinned"
        for correction in example.corrections:
            if (index, correction) not in taken:
                yield f"a correction at {correction.start / RATE:.2f} s of {example.name}, where no unit is found"
