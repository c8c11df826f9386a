"""Pairs whose right answer is known: one score, played by two real instruments."""

import itertools
from pathlib import Path

from retimbre.audio.decode import Clip
from retimbre.errors import RetimbreError
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre_evaluation.material import MAX_SECONDS, Material, require_distinct, scorable
from retimbre_evaluation.parts import melody
from retimbre_evaluation.recordings import RATE, Recordings, read_instruments

SCORES = 4  # for each two instruments
USUAL_SECONDS = 5
_LEAST_SECONDS = 2
_LEAST_OVERLAP = 7  # semitones that two instruments must share
_SPAN = 14  # semitones of a melody's range, at the most
_REACH = 3  # semitones outside that range, from which a note is still an example


def load_true_pairs(folder: Path, seconds: float | None = None, *, first_example: bool = False) -> Material:
    """Each instrument plays SCORES melodies to be turned into each other one, in the middle of the range they share.

    Every other recording of the target plays the right answer. Those between them that lie near the melodies' range are
    the example, so that no system can copy the right answer's samples.
    """
    if not _LEAST_SECONDS <= (seconds := seconds or USUAL_SECONDS) <= MAX_SECONDS:
        raise RetimbreError("bad_request", f"A melody lasts {_LEAST_SECONDS} to {MAX_SECONDS} s. Change --seconds.")
    instruments = read_instruments(folder)
    require_distinct([one.name for one in instruments], folder)
    answers, seeds = {}, itertools.count(1)
    for couple in itertools.combinations(instruments, 2):
        low, high = max(min(one.notes) for one in couple), min(max(one.notes) for one in couple)
        if high - low < _LEAST_OVERLAP:
            continue
        low += max(high - low - _SPAN, 0) // 2
        high = min(low + _SPAN, high)
        parts = {seed: melody(low, high, seconds, seed) for seed in itertools.islice(seeds, SCORES)}
        for source, target in (couple, couple[::-1]):
            answering, examples = _split(target, low, high)
            style = Preset(f"{target.name}-for-{source.name}", gather(examples[: 1 if first_example else None])[0])
            for seed, part in parts.items():
                name = f"{source.name}-{seed}"
                clip, answer = (
                    scorable(Clip(one.play(part, seconds)[:, None], RATE, name), name) for one in (source, answering)
                )
                answers[clip, style] = answer
    if not answers:
        raise RetimbreError(
            "bad_request", f"No two instruments in {folder} share {_LEAST_OVERLAP} semitones. Give some that do."
        )
    styles = list(dict.fromkeys(style for _, style in answers))
    return Material([clip for clip, _ in answers], styles, list(answers), [], answers)


def _split(target: Recordings, low: int, high: int) -> tuple[Recordings, list[Clip]]:
    """The instrument that plays the right answer, and the example's notes."""
    keys = sorted(target.notes)
    away = {key: max(low - key, key - high) for key in keys[1::2]}
    near = [key for key in away if away[key] <= max(_REACH, min(away.values()))]
    answering = Recordings(target.name, {key: target.notes[key] for key in keys[::2]})
    return answering, [Clip(target.notes[key], RATE, f"{key:03}") for key in near]
