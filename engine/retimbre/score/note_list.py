"""A score's notes and hits as a value that can be edited. An edit gives a new list, and takes milliseconds."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retimbre.errors import RetimbreError
from retimbre.score.note_curves import BEND, LEVEL, PAN, Curves, centre_of, resized
from retimbre.system.files import write_whole

PITCHED = -1
"""The `drum` of a note."""
SHORTEST_S = 0.02  # of a note after an edit: one frame of the note network
HIGHEST_KEY = 127
LEVELS = (1e-3, 1e2)
"""The least and the most `level` that an edit gives."""
_DRAWN_STEP_S = 0.02  # between the points of a drawn note
_NEIGHBOURS = 5  # of which a drawn note has the median level, since any one of them may be a faint one
_DRAWN_LEVEL = 0.1  # RMS, where there is no other sound to go by
_DRAWN_HITS = ((36, 0.2), (55, 0.15), (112, 0.06))  # the key at which each drum rings, and for how many seconds
ROW = np.dtype(
    [
        *((name, np.float64) for name in ("start", "length", "key", "level", "slur", "held", "step")),
        *((name, np.int64) for name in ("drum", "first", "count")),
    ]
)
"""`level` is a factor on the level curve. `slur` is the interval by which the note before ran into it, or NaN.

Its curves are `count` points from `first` on, one each `step`. They were recorded for a note of the length `held`.
"""
Table = NDArray[Any]
Which = ArrayLike | slice
"""Indices into the rows, or a mask of them."""


def _refused(problem: str) -> RetimbreError:
    return RetimbreError("bad_request", problem)


@dataclass(frozen=True, eq=False, repr=False)
class NoteList:
    """`rows` has a record for each note and hit, with its `start` and `length` in seconds, MIDI `key` and `drum`.

    A row keeps its index until one before it is removed, and new ones come last. `curves` has the points of all rows,
    and `spreads` each row's mix of mid and side. The clip lasts `seconds`, and lies `tuning` semitones over A = 440 Hz.
    """

    rows: Table
    curves: Curves
    spreads: NDArray[np.float32]
    seconds: float
    tuning: float = 0.0

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        notes = int(self.pitched.sum())
        return f"<NoteList of {notes} notes and {len(self) - notes} hits in {self.seconds:g} s>"

    @property
    def pitched(self) -> NDArray[np.bool_]:
        return np.asarray(self.rows["drum"] == PITCHED)

    @property
    def ends(self) -> NDArray[np.float64]:
        return np.asarray(self.rows["start"] + self.rows["length"])

    @property
    def semitones(self) -> NDArray[np.intp]:
        """Each note's nearest key, in the clip's own tuning."""
        return np.asarray(np.rint(self.rows["key"] - self.tuning).clip(0, HIGHEST_KEY), np.intp)

    @property
    def peaks(self) -> NDArray[np.float64]:
        """Each sound's highest level."""
        edges = np.stack([self.rows["first"], self.rows["first"] + self.rows["count"]], 1)
        order = edges[:, 0].argsort()  # so that the gaps between them are passed over once
        peaks = np.empty(len(self))
        peaks[order] = np.maximum.reduceat(np.r_[self.curves[:, LEVEL], 0], edges[order].ravel())[::2]
        return np.asarray(peaks * self.rows["level"])

    def curves_of(self, index: int) -> Curves:
        """(points, columns) at the note's present length, without its `level`. They may go on past its end."""
        row = self.rows[index]
        own = self.curves[row["first"] : row["first"] + row["count"]]
        if row["length"] == row["held"] or row["drum"] != PITCHED:
            return own
        return resized(own, row["held"], row["length"], row["step"])

    def moved(self, which: Which, seconds: float = 0, semitones: float = 0) -> Self:
        """They keep their distances, so all stop when one meets an end of the clip or of the keyboard."""
        at = self._indices(which)
        starts, notes, rows = self.rows["start"][at], at[self.pitched[at]], self.rows.copy()
        if len(at):
            rows["start"][at] += min(max(seconds, -starts.min()), max(self.seconds - SHORTEST_S - starts.max(), 0))
        if len(notes):
            keys = rows["key"][notes]
            rows["key"][notes] += min(max(semitones, -(keys.min() // 1)), max((HIGHEST_KEY - keys.max()) // 1, 0))
        return replace(self, rows=rows)

    def resized(self, which: Which, start: float = 0, end: float = 0) -> Self:
        """Move the notes' starts and ends by so many seconds. A note keeps its attack, release and rate of vibrato."""
        at, rows = self._notes(which), self.rows.copy()
        starts, ends = rows["start"][at], self.ends[at]
        if start:
            starts = np.maximum(np.minimum(starts + start, np.minimum(ends, self.seconds) - SHORTEST_S), 0)
        if end:
            ends = np.maximum(np.minimum(ends + end, self.seconds), starts + SHORTEST_S)
        if start or end:
            rows["start"][at], rows["length"][at] = starts, ends - starts
        return replace(self, rows=rows)

    def louder(self, which: Which, decibels: float) -> Self:
        at, rows = self._indices(which), self.rows.copy()
        rows["level"][at] = (rows["level"][at] * 10 ** (decibels / 20)).clip(*LEVELS)
        return replace(self, rows=rows)

    def on_drum(self, which: Which, drum: int) -> Self:
        """Make those hits a kick (0), a snare (1) or a hat (2)."""
        at, rows = self._indices(which), self.rows.copy()
        at = at[~self.pitched[at] & (rows["drum"][at] != drum)]
        rows["drum"][at], (rows["key"][at], rows["length"][at]) = drum, self._usual_hit(drum)
        return replace(self, rows=rows)

    def without(self, which: Which) -> Self:
        return self.only(np.delete(np.arange(len(self)), self._indices(which)))

    def only(self, which: Which) -> Self:
        at = self._indices(which)
        return replace(self, rows=self.rows[at], spreads=self.spreads[at])

    def plus(self, other: "NoteList") -> Self:
        """With the other's sounds too, which must have as many channels."""
        rows, curves = other.rows.copy(), self.curves
        if other.curves is not self.curves:
            other = other.packed()
            rows["first"], curves = other.rows["first"] + len(curves), np.concatenate([curves, other.curves])
        spreads = np.concatenate([self.spreads, other.spreads])
        return replace(self, rows=np.concatenate([self.rows, rows]), curves=curves, spreads=spreads)

    def packed(self) -> Self:
        """With only the points that its rows use, in their order."""
        rows, counts = self.rows.copy(), self.rows["count"]
        rows["first"] = counts.cumsum() - counts
        points = np.arange(counts.sum()) + np.repeat(self.rows["first"] - rows["first"], counts)
        return replace(self, rows=rows, curves=self.curves[points])

    def with_note(self, start: float, length: float, key: float) -> Self:
        """A steady note, as loud as the middling one of its neighbours, and in its place."""
        return self._with_drawn(start, max(length, SHORTEST_S), min(max(key, 0), HIGHEST_KEY), PITCHED)

    def with_hit(self, start: float, drum: int) -> Self:
        key, length = self._usual_hit(drum)
        return self._with_drawn(start, length, key, drum)

    def split(self, which: Which, time: float) -> Self:
        """Cut those that sound at `time` in two. Each half takes its own key, and the second is struck anew."""
        at, ends, edited = self._notes(which), self.ends, self
        room = np.minimum(time - self.rows["start"][at], np.minimum(ends[at], self.seconds) - time)
        for index in at[room >= SHORTEST_S].tolist():
            head, tail, curves = self.rows[[index]], self.rows[[index]], self.curves_of(index)
            head["length"], tail["length"] = time - head["start"], ends[index] - time
            tail["start"], tail["slur"] = time, np.nan
            cut = round(head["length"][0] / head["step"][0])
            edited = edited._with(index, head, curves[: max(cut, 1)], in_place=True)
            edited = edited._with(index, tail, curves[min(cut, len(curves) - 1) :])
        return edited

    def joined(self, which: Which) -> Self:
        """One note in the place of the earliest, which goes on with the others' pitch and level, and fills the gaps."""
        at = self._notes(which)
        if len(at) < 2:
            return self
        at = at[self.rows["start"][at].argsort(stable=True)]
        rows, row = self.rows[at], self.rows[at[:1]]
        row["length"], step, pieces = self.ends[at].max() - row["start"], row["step"][0], []
        row["level"] = rows["level"].max()  # so that no curve grows, however often notes are joined
        edges = np.rint(np.r_[rows["start"] - row["start"], row["length"]] / step).astype(int)
        for index, own, points in zip(at.tolist(), rows, np.diff(edges).tolist(), strict=True):
            curves = self.curves_of(index)
            if points * step > own["length"] + step:
                curves = resized(curves, own["length"], points * step, own["step"])
            if index == at[-1]:
                points = max(points, round(len(curves) * own["step"] / step), 1)
            piece = curves[(np.arange(points) * (step / own["step"])).astype(int).clip(max=len(curves) - 1)]
            piece[:, BEND] += own["key"] - row["key"]
            piece[:, LEVEL] *= own["level"] / row["level"]
            pieces.append(piece)
        return self._with(int(at[0]), row, np.concatenate(pieces), in_place=True).without(at[1:])

    def snapped(self, which: Which, pitch_classes: Collection[int]) -> Self:
        """Tune each note to the nearest of these, where C is 0.

        Some notes are tuned to the rest of the clip, and all of them together to A = 440 Hz.
        """
        if not len(pitch_classes) or not set(pitch_classes) <= set(range(12)):
            raise _refused(f"The pitch classes cannot be {list(pitch_classes)}. Give some from 0 for C to 11 for B.")
        at, rows = self._notes(which), self.rows.copy()
        tuning = 0.0 if len(at) == self.pitched.sum() else self.tuning
        keys = np.array([key for key in range(HIGHEST_KEY + 1) if key % 12 in pitch_classes])
        rows["key"][at] = tuning + keys[np.searchsorted((keys[:-1] + keys[1:]) / 2, rows["key"][at] - self.tuning)]
        return replace(self, rows=rows, tuning=tuning)

    def quantized(self, which: Which, step: float) -> Self:
        """Move the starts to multiples of `step` seconds, and the ends along with them, so that legato stays legato.

        Where notes of a run would meet on one line, the longest takes it, and the others keep their order beside it.
        """
        if not 0 < step < math.inf:
            raise _refused(f"A grid's step cannot be {step!r}. Give seconds, over 0.")
        at, rows = self._indices(which), self.rows.copy()
        starts, ends, pitched = rows["start"][at], self.ends[at], self.pitched[at]
        lines = np.minimum(np.rint(starts / step), max((self.seconds - SHORTEST_S) // step, 0)) * step
        rows["start"][at] = lines
        if pitched.any():
            at, starts, ends, lines = at[pitched], starts[pitched], ends[pitched], lines[pitched]
            order = np.lexsort((starts - ends, lines))
            taken, firsts = np.unique(lines[order], return_index=True)
            anchors = order[firsts]
            own = anchors[taken.searchsorted(lines)]
            shared = np.minimum(ends, ends[own]) - np.maximum(starts, starts[own])
            warp = (starts[anchors], taken - starts[anchors])
            moved = np.where(shared > (ends - starts) / 2, lines, starts + np.interp(starts, *warp))
            rows["start"][at] = moved = moved.clip(0, max(self.seconds - SHORTEST_S, 0))
            rows["length"][at] = np.maximum(ends + np.interp(ends, *warp) - moved, SHORTEST_S)
        return replace(self, rows=rows)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a `.notes` file. Only with `force` is a file replaced."""
        from retimbre.score.note_file import to_bytes  # which imports this module

        write_whole(Path(path), to_bytes(self), replace=force)

    def _indices(self, which: Which) -> NDArray[np.intp]:
        if not isinstance(which, slice) and not np.size(which):
            return np.zeros(0, np.intp)
        return np.unique(np.arange(len(self))[which if isinstance(which, slice) else np.asarray(which)])

    def _notes(self, which: Which) -> NDArray[np.intp]:
        at = self._indices(which)
        return at[self.pitched[at]]

    def _usual_hit(self, drum: int) -> tuple[float, float]:
        """The key and the length of one whose key is the commonest."""
        if drum not in range(len(_DRAWN_HITS)):
            raise _refused(f"There is no drum {drum!r}. Give 0 for a kick, 1 for a snare or 2 for a hat.")
        if not len(own := self.rows[self.rows["drum"] == drum]):
            return _DRAWN_HITS[drum]
        _, firsts, counts = np.unique(own["key"].round(), return_index=True, return_counts=True)
        usual = own[firsts[counts.argmax()]]
        return float(usual["key"]), float(usual["length"])

    def _with_drawn(self, start: float, length: float, key: float, drum: int) -> Self:
        start, channels = max(min(start, self.seconds - SHORTEST_S), 0), self.spreads.shape[2]
        row = np.array([(start, length, key, 1, np.nan, _DRAWN_STEP_S, _DRAWN_STEP_S, drum, 0, 1)], ROW)
        point, spread = np.r_[0, _DRAWN_LEVEL, np.full(channels, channels**-0.5)], np.outer([1, 0], np.ones(channels))
        if len(self):
            distances = np.abs(self.rows["start"] - start) + self.seconds * (self.rows["drum"] != drum)
            nearest = distances.argsort()[: min(_NEIGHBOURS, max((self.rows["drum"] == drum).sum(), 1))]
            near = self.rows[index := int(nearest[self.peaks[nearest].argsort()[len(nearest) // 2]])]
            own = self.curves[near["first"] : near["first"] + near["count"]]
            point[LEVEL], point[PAN:] = own[:, LEVEL].max(), own[own[:, LEVEL].argmax(), PAN:]
            row["level"], spread = near["level"], self.spreads[index]
        curves, spreads = np.array([point], np.float32), np.array([spread], np.float32)
        return self.plus(replace(self, rows=row, curves=curves, spreads=spreads))

    def _with(self, like: int, row: Table, curves: Curves, *, in_place: bool = False) -> Self:
        """With a note of these curves, spread `like` another, or in its place. Its key moves to their middle."""
        centre, curves = np.clip(row["key"] + centre_of(curves), 0, HIGHEST_KEY) - row["key"], curves.copy()
        curves[:, BEND] = (curves[:, BEND] - centre).clip(-HIGHEST_KEY, HIGHEST_KEY)
        row["key"], row["held"] = row["key"] + centre, row["length"]
        row["first"], row["count"] = len(self.curves), len(curves)
        rows, spreads = np.concatenate([self.rows, row]), np.concatenate([self.spreads, self.spreads[[like]]])
        if in_place:
            rows[like] = row[0]
            rows, spreads = rows[:-1], self.spreads
        return replace(self, rows=rows, curves=np.concatenate([self.curves, curves]), spreads=spreads)
