"""How many of a clip's words Whisper base still hears at `words` 1, and how near to the example the result is.

Usage: python benchmarks/words.py WORK [SUNG_IN_ENGLISH...] [--styles NAME...] [--ways file live keys]

Piper's three voices are always among the clips. It needs what benchmarks/voices.py does, and shares WORK with it.
Words and letters are the shares of the clip's own transcript that are in the result's. Turned and picked are those of
`retimbre evaluate`. Spectrum is the share of results whose mean spectrum is nearer to the example's than to the clip's.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import jiwer  # type: ignore[import-not-found, import-untyped, unused-ignore]
import librosa
import mido
import numpy as np
from numpy.typing import NDArray
from speech import SPEAKERS, joined, speech, transcript

import retimbre
from retimbre.audio.decode import Clip
from retimbre.engine import Engine
from retimbre_evaluation.listener import Likeness, Listener
from retimbre_evaluation.material import example_of, read_clip
from retimbre_evaluation.measures import RATE, mono_of

STYLES = ("talking-choir", "robot-voice", "talk-box", "string-section", "alto-sax", "guitar", "high-wind")
_SENTENCES = 6
_SECONDS = 30  # that Whisper hears at once
_CHORDS = ((48, 55, 64), (45, 52, 60), (41, 53, 57), (43, 50, 59))
_CHORD_S = 2


def in_a_file(clip: Clip, style: str) -> Clip:
    result = retimbre.stylize(clip, style, words=1)
    return Clip(np.asarray(result.audio), result.rate)


def live(clip: Clip, style: str) -> Clip:
    stream = retimbre.Stream(style, clip.rate, words=1)
    return Clip(stream.process(mono_of(clip, clip.rate)), clip.rate)


def from_keys(clip: Clip, style: str) -> Clip:
    stream, length = retimbre.Stream(style, clip.rate, words=1), _CHORD_S * clip.rate
    for index, start in enumerate(range(0, len(clip.samples), length)):
        for key in _CHORDS[index % len(_CHORDS)]:
            stream.send(mido.Message("note_on", note=key, velocity=90), at=start)
            stream.send(mido.Message("note_off", note=key), at=start + length - 1)
    return Clip(stream.process(mono_of(clip, clip.rate)), clip.rate)


WAYS = {"file": in_a_file, "live": live, "keys": from_keys}


def kept(before: str, after: str) -> list[float]:
    """The shares of the words and of the letters. Whisper may join sung letters, or spell a name in another way."""
    had, got = (text.replace(" ", "") for text in (before, after))
    words, letters = jiwer.process_words(before, after).hits, jiwer.process_characters(had, got).hits
    return [words / len(before.split()), letters / len(had)]


def spectrum_of(clip: Clip) -> NDArray[np.float64]:
    power = librosa.feature.melspectrogram(y=mono_of(clip), sr=RATE, n_fft=1024, n_mels=24).mean(1)
    return np.asarray(librosa.power_to_db(power, top_db=60))


def show(names: Sequence[str], rows: NDArray[np.float64]) -> None:
    print("|", " | ".join([*names, *(f"{one:.0%}" for one in rows.mean(0))]), "|", flush=True)


def main(work: Path, sung: Sequence[Path], styles: Sequence[str], ways: Sequence[str]) -> None:
    clips = [joined(speech(work, one, "test")[:_SENTENCES], one) for one in SPEAKERS]
    clips += [read_clip(path, _SECONDS) for path in sung]
    listener, library = Listener("openai/whisper-tiny"), Engine("cpu").library
    examples, names = [example_of(library.load(one)) for one in styles], [clip.name for clip in clips]
    heard = [listener.describe(clip) for clip in clips]
    likeness = Likeness(heard, [listener.describe(example) for example in examples])

    def scores(way: str, clip: int, style: int) -> list[float]:
        result = WAYS[way](clips[clip], styles[style])
        like = likeness.score(listener.describe(result), heard[clip], style)
        away = [np.std(spectrum_of(result) - spectrum_of(one)) for one in (examples[style], clips[clip])]
        words = kept(transcript(work, clips[clip]), transcript(work, result))
        return [*words, like["turned"], like["picked"], float(away[0] < away[1])]

    print("| Way | Clip or style | Words | Letters | Turned | Picked | Spectrum |")
    for way in ways:
        table = np.array([[scores(way, clip, style) for style in range(len(styles))] for clip in range(len(clips))])
        for name, rows in zip([*names, *styles], [*table, *table.swapaxes(0, 1)], strict=True):
            show([way, name], rows)
        show([way, "All"], table.mean(0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sung", nargs="*", type=Path)
    parser.add_argument("--styles", nargs="+", default=STYLES)
    parser.add_argument("--ways", nargs="+", choices=list(WAYS), default=list(WAYS))
    main(**vars(parser.parse_args()))
