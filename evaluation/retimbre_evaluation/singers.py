"""Did a transfer work? It did if a judge takes the output for the target singer, on songs that neither has heard."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import librosa
import numpy as np

from retimbre.audio.decode import Clip
from retimbre.engine import Engine
from retimbre.errors import RetimbreError
from retimbre.request import TrainRequest
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.system.progress import Progress
from retimbre_evaluation.artifacts import artifacts
from retimbre_evaluation.judges import EXCERPT_SECONDS, Excerpts, Judge, excerpts_of, train_judges
from retimbre_evaluation.material import Material, audio_in, read_clip, require_distinct
from retimbre_evaluation.measures import features_of, kept
from retimbre_evaluation.pairs import CONTROLS, Row, System, output_of

_FOLDS = 3
_MOST_SINGERS = 8
_MOST_RECORDINGS = 200


@dataclass(frozen=True, eq=False)
class Song:
    singer: str
    fold: int
    clip: Clip
    excerpts: Excerpts


class Singers:
    """A folder with a folder of recordings for each singer.

    A singer's recordings are dealt, by name, into folds. Methods are tested on the first fold and learn from the rest.
    """

    def __init__(self, folder: Path) -> None:
        found = {path.name: audio_in(path) for path in audio_in(folder, folders=True) if path.is_dir()}
        if not 2 <= len(found) <= _MOST_SINGERS:
            raise RetimbreError(
                "bad_request",
                f"{folder} has {len(found)} folder{'' if len(found) == 1 else 's'} of singers. "
                f"Give 2 to {_MOST_SINGERS} singers, each in a folder.",
            )
        for name, paths in found.items():
            if not 2 <= len(paths) <= _MOST_RECORDINGS:
                raise RetimbreError(
                    "bad_request",
                    f"{name} has {len(paths)} recording{'' if len(paths) == 1 else 's'}. Give each singer 2 to "
                    f"{_MOST_RECORDINGS}, so that a judge can be tested on a song that it has not heard.",
                )
        require_distinct(list(found), folder)
        require_distinct([f"{name}-{path.stem}" for name, paths in found.items() for path in paths], folder)
        self.names, self.folds = list(found), min(_FOLDS, *map(len, found.values()))
        self.songs = [_song(name, at % self.folds, path) for name in found for at, path in enumerate(found[name])]
        _require_unrepeated(self.songs)
        styles = [Preset(name, gather(self._known(name))[0]) for name in self.names]
        self._tested = {song.clip: song for song in self.songs if not song.fold}
        pairs = [(clip, style) for clip, song in self._tested.items() for style in styles if style.name != song.singer]
        self.material = Material(list(self._tested), styles, pairs, [])
        self._judges: dict[int, dict[str, Judge]] = {}

    def judges(self, fold: int) -> dict[str, Judge]:
        """Those that have not heard this fold."""
        if fold not in self._judges:
            heard = [[s.excerpts for s in self.songs if s.singer == name and s.fold != fold] for name in self.names]
            self._judges[fold] = train_judges(heard)
        return self._judges[fold]

    def accuracy(self) -> dict[str, dict[str, float]]:
        """The share of each singer's excerpts that each judge gets right, in recordings that it has not heard."""
        right: dict[str, dict[str, list[bool]]] = {}
        for song in self.songs:
            for name, judge in self.judges(song.fold).items():
                verdicts = judge(song.excerpts) == self.names.index(song.singer)
                right.setdefault(name, {}).setdefault(song.singer, []).extend(verdicts)
        return {name: {singer: float(np.mean(x)) for singer, x in each.items()} for name, each in right.items()}

    def learn_voices(self, iterations: int | None, progress: Progress) -> System[Preset]:
        """Train CycleBEGAN from each singer to each other one. Return what finds the voice for a clip and a target."""
        voices, couples = {}, list(itertools.permutations(self.names, 2))
        with TemporaryDirectory() as home:
            for done, (source, target) in enumerate(couples):
                request = TrainRequest(
                    name="voice",
                    clips=self._known(target),
                    learner="cyclebegan",
                    source=self._known(source),
                    iterations=iterations,
                )
                run = Engine("cpu", Path(home)).train(request)
                for step in run.steps():
                    progress((done + step.fraction) / len(couples), f"{source} to {target}")
                voices[source, target] = run.snapshot()
        return lambda clip, style: voices[self._tested[clip].singer, style.name]

    def evaluate(self, systems: dict[str, System[Clip]]) -> Iterator[tuple[Row, Clip]]:
        """Score the controls and each system. A judge's score is the share of excerpts that it gives to the target."""
        for clip, style in self.material.pairs:
            starts, before = self._tested[clip].excerpts.starts, features_of(clip)
            for name, system in (self.controls | systems).items():
                output = output_of(name, system, clip, style)
                heard, target = excerpts_of(output, starts), self.names.index(style.name)
                verdicts = {judge: float(np.mean(say(heard) == target)) for judge, say in self.judges(0).items()}
                scores = verdicts | kept(features_of(output), before) | artifacts(output, clip)
                yield Row(clip.name, style.name, name, scores), output

    @property
    def controls(self) -> dict[str, System[Clip]]:
        return CONTROLS | {"octave": self._octave_shifted}

    def _octave_shifted(self, clip: Clip, style: Preset) -> Clip:
        """An octave toward the target's range, formants and all."""
        own, wanted = (
            np.median(
                np.concatenate([song.excerpts.octaves for song in self.songs if song.singer == name and song.fold])
            )
            for name in (self._tested[clip].singer, style.name)
        )
        shifted = librosa.effects.pitch_shift(clip.samples.T, sr=clip.rate, n_steps=12 if wanted > own else -12)
        return Clip(shifted.T, clip.rate)

    def _known(self, singer: str) -> list[Clip]:
        return [song.clip for song in self.songs if song.singer == singer and song.fold]


def _song(singer: str, fold: int, path: Path) -> Song:
    clip = replace(read_clip(path), name=f"{singer}-{path.stem}")
    if not (excerpts := excerpts_of(clip)).starts:
        raise RetimbreError(
            "bad_audio", f"{path} has no {EXCERPT_SECONDS} s with singing in them, so it cannot be judged. Replace it."
        )
    return Song(singer, fold, clip, excerpts)


def _require_unrepeated(songs: list[Song]) -> None:
    for first, second in itertools.combinations(songs, 2):
        if np.array_equal(first.clip.samples, second.clip.samples):
            raise RetimbreError(
                "bad_request",
                f"{first.clip.name} and {second.clip.name} are one recording, which would spoil the test. Remove one.",
            )
