"""A note list's file: safetensors with a JSON header, as docs/formats.md lays it out. No file is trusted."""

import hashlib
import os
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from retimbre.errors import RetimbreError
from retimbre.score.note_curves import BEND, LEVEL, PAN
from retimbre.score.note_list import HIGHEST_KEY, LEVELS, PITCHED, ROW, NoteList
from retimbre.settings import MAX_SECONDS

SUFFIX = ".notes"
VERSION = 1
_KEY = "retimbre notes"
_MOST_BYTES = 2**28
_MOST_POINTS = 2**24  # of all its notes' curves: 46 hours of notes
_LOUDEST = 1e9  # far over full scale, which a float file may be, and far under an overflow
_RANGES = {
    "start": (0, MAX_SECONDS),
    "length": (0, MAX_SECONDS),
    "held": (0, MAX_SECONDS),
    "key": (-HIGHEST_KEY, 2 * HIGHEST_KEY),  # a hat may ring over the keyboard
    "level": (0, LEVELS[1]),
    "step": (0.001, 1),
    "drum": (PITCHED, 2),
    "first": (0, _MOST_POINTS),
    "count": (1, _MOST_POINTS),
}


class _Header(BaseModel):
    version: Annotated[int, Field(ge=1)]
    seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)]
    tuning: Annotated[float, Field(ge=-0.5, le=0.5)]


def to_bytes(notes: NoteList) -> bytes:
    """The same notes always give the same bytes. Those that could not be read back are refused."""
    _check(notes, "save")
    notes, header = notes.packed(), _Header(version=VERSION, seconds=notes.seconds, tuning=notes.tuning)
    arrays = {name: notes.rows[name] for name in ROW.names or ()} | {"curves": notes.curves, "spreads": notes.spreads}
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return bytes(safetensors.numpy.save(arrays, {_KEY: header.model_dump_json()}))


def digest_of(notes: NoteList) -> str:
    """The 16 hexadecimal digits by which a result's recipe names the notes that it played."""
    return hashlib.sha256(to_bytes(notes)).hexdigest()[:16]


def notes_from(given: NoteList | Path) -> NoteList:
    """Checked, and read if they are a file."""
    if not isinstance(given, NoteList):
        return read_notes(given)
    _check(given, "play")
    return given


def read_notes(path: Path) -> NoteList:
    def refused(why: str) -> RetimbreError:
        return RetimbreError("bad_score", f"Cannot use the notes in {path}: {why}")

    if not os.path.isfile(path):  # noqa: PTH113
        raise RetimbreError("not_found", f"{path} is not a file. Give the path of a {SUFFIX} file.")
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise refused(f"it is over {_MOST_BYTES // 2**20} MB. Split the clip.")
        with safe_open(path, "numpy") as file:
            header = _Header.model_validate_json((file.metadata() or {}).get(_KEY, ""))
            if header.version > VERSION:
                raise refused("a later release wrote it. Update Retimbre.")
            arrays = {name: file.get_tensor(name) for name in (*(ROW.names or ()), "curves", "spreads")}
        rows = np.zeros(len(arrays["start"]), ROW)
        for name in ROW.names or ():
            rows[name] = arrays[name].reshape(len(rows)).astype(ROW[name], casting="no")
        curves, spreads = (arrays[name].astype(np.float32, casting="no") for name in ("curves", "spreads"))
    except (SafetensorError, OSError, ValidationError, ValueError, TypeError) as error:
        raise refused("it is damaged, or another kind of file. Save the notes again.") from error
    notes = NoteList(rows, curves, spreads, header.seconds, header.tuning)
    if problem := _fault_in(notes):
        raise refused(f"{problem}. Save the notes again.")
    return notes


def _check(notes: NoteList, verb: str) -> None:
    if problem := _fault_in(notes):
        raise RetimbreError("bad_score", f"Cannot {verb} these notes: {problem}. Make them by the list's own methods.")


def _fault_in(notes: NoteList) -> str | None:
    """What would keep it from being played, if anything."""
    rows, curves, spreads = notes.rows, notes.curves, notes.spreads
    if curves.ndim != 2 or curves.shape[1] <= PAN or spreads.shape != (len(rows), 2, curves.shape[1] - PAN):
        return "its tables do not match"
    if not (0 < notes.seconds <= MAX_SECONDS and abs(notes.tuning) <= 0.5):
        return "its length or its tuning is out of range"
    for name, (low, high) in _RANGES.items():
        if not ((low <= rows[name]) & (rows[name] <= high)).all():
            return f"a note's {name} is not from {low:g} to {high:g}"
    if (rows["first"] + rows["count"] > len(curves)).any() or (np.abs(rows["slur"]) > 2 * HIGHEST_KEY).any():
        return "a note has no curves, or no such slur"
    if (rows["count"] + rows["length"] / rows["step"]).sum() > _MOST_POINTS:
        return "its notes last too long together"
    bounded = ((curves[:, BEND], HIGHEST_KEY), (curves[:, LEVEL], _LOUDEST), (curves[:, PAN:], 2), (spreads, 2))
    if not all((np.abs(values) <= most).all() for values, most in bounded) or (curves[:, LEVEL] < 0).any():
        return "a curve is out of range"
    return None
