"""The notes, chirps and strokes that were cut from a style's examples, each with the user's correction of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from retimbre.corpus.analysis import unit_of
from retimbre.corpus.unit import Segment, Stroke, Unit
from retimbre.styles.corrections import Correction
from retimbre.styles.examples import Example

_SAME_UNIT = 0.5  # the least likeness at which a correction is taken to be for a unit
_OTHER_KIND = 0.4  # off the likeness, for a stroke in place of a note
_OTHER_KEY = 0.1  # off the likeness, for three semitones or more
_AS_GOOD = 0.9  # of the quality


@dataclass(frozen=True, eq=False)
class Found:
    """`detected` is where this analysis found it, and `correction` is that too if the user has changed nothing.

    `sound` is what the sampler plays, after the correction. `passed` is whether it would use it unasked.
    """

    example: int
    detected: Correction
    correction: Correction
    sound: Unit | Stroke
    passed: bool = True

    @property
    def kind(self) -> str:
        return self.sound.kind if isinstance(self.sound, Unit) else "stroke"

    @property
    def root(self) -> int | None:
        """A MIDI key. Only a note has one: a chirp is moved to whatever key is played."""
        if self.detected.heard is None or self.kind == "chirp":
            return None
        return round(self.detected.heard) if self.correction.root is None else self.correction.root

    @property
    def used(self) -> bool:
        """Giving a root to a note that was left out brings it in."""
        return not self.correction.off and (self.passed or self.correction.root is not None)

    def changed(self, *, used: bool, root: int | None) -> Correction:
        """The correction that makes it so, which is blank if that is what the analysis found."""
        as_found = self.root is None or (root == round(self.detected.heard or 0) and (self.passed or not used))
        fields = {"root": None if as_found else root, "off": not used and (self.passed or not as_found)}
        return Correction.model_validate(self.correction.model_dump() | fields)


def likeness(correction: Correction, detected: Correction) -> float:
    """1 for the same stretch and key. A note's start counts for more than its end, which is less sure."""
    lengths = correction.end - correction.start, detected.end - detected.start
    overlap = min(correction.end, detected.end) - max(correction.start, detected.start)
    score = overlap / min(lengths) - abs(correction.start - detected.start) / max(lengths)
    if correction.heard is None or detected.heard is None:
        return score if correction.heard == detected.heard else score - _OTHER_KIND
    return score - _OTHER_KEY * min(abs(correction.heard - detected.heard) / 3, 1)


def found_in(
    examples: Sequence[Example], sounds: Sequence[tuple[Segment | Stroke, Unit | Stroke, bool]]
) -> list[Found]:
    """From what was cut, what was made of it, and whether that passed. Each correction goes to its likest unit."""
    detections = [
        Correction(
            start=cut.start,
            end=cut.start + cut.audio.shape[1],
            heard=round(sound.key, 2) if isinstance(sound, Unit) else None,
        )
        for cut, sound, _ in sounds
    ]
    pairs = [
        (likeness(correction, detected), index, (cut.example, correction))
        for index, ((cut, _, _), detected) in enumerate(zip(sounds, detections, strict=True))
        for correction in examples[cut.example].corrections
    ]
    matched: dict[int, tuple[int, Correction]] = {}
    for score, index, stored in sorted(pairs, key=lambda pair: -pair[0]):
        if score > _SAME_UNIT and index not in matched and stored not in matched.values():
            matched[index] = stored
    found = []
    for index, ((cut, sound, passed), detected) in enumerate(zip(sounds, detections, strict=True)):
        correction = matched[index][1] if index in matched else detected
        if isinstance(cut, Segment) and isinstance(sound, Unit) and correction.root is not None and not cut.chirp:
            sound = _with_root(cut, sound, correction.root)
        found.append(Found(cut.example, detected, correction, sound, passed))
    return found


def _with_root(segment: Segment, unit: Unit, root: int) -> Unit:
    """The unit that has its recorded pitch at the key `root`, less the detuning that was measured.

    A note that was heard on an overtone has lost the partials between, so it is taken apart again. Where the sound has
    no harmonic series on that root, as a bell has none, its partials stay and only the label changes.
    """
    if not (semitones := root - round(unit.key)):
        return unit
    key = unit.key + semitones
    interferers = tuple(
        interferer for interferer in segment.interferers if abs(interferer[0] - key) > 0.5
    )  # one on that key was its own root
    again = unit_of(replace(segment, key=key, interferers=interferers))
    if abs(again.key - key) < 0.5 and again.quality > _AS_GOOD * unit.quality:
        return again
    return replace(unit, key=key, partials=replace(unit.partials, ratios=unit.partials.ratios / 2 ** (semitones / 12)))
