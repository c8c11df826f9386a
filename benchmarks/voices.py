"""How near to another voice do `words` and CycleBEGAN come? The right answer is the target with the source's words.

Usage: python benchmarks/voices.py WORK [--pairs ljspeech:cori ...] [--iterations 1 500 ...] [--sentences tuning]
       python benchmarks/voices.py WORK --singers FOLDER

Text-to-speech voices give such answers. `words` has 10 s of the target. CycleBEGAN learns from about a minute of each
speaker, who read different sentences. The clips are other sentences again, eight to a take.
The speech and the learned voices are kept in WORK. It needs `pip install piper-tts jiwer`, and downloads Piper's voices
and Whisper.

FOLDER has a folder for each singer. Two who have a song of one name are a pair, and the example is from another song.
"""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jiwer  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
from speech import SENTENCES, SPEAKERS, joined, parted, plain, speech, transcript

from retimbre.audio.decode import Clip, read_audio
from retimbre.engine import Engine
from retimbre.methods.voice.cyclebegan import ITERATIONS
from retimbre.request import TrainRequest
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset, read_preset
from retimbre_evaluation.distortion import mel_cepstral_distortion, spread_ratio
from retimbre_evaluation.equalizer import equalized
from retimbre_evaluation.material import audio_in
from retimbre_evaluation.systems import rendered_by

PAIRS = ("ljspeech:cori", "cori:ljspeech", "john:cori", "cori:john")
EXAMPLE_S = 10
_SENTENCES_IN_A_TAKE = 8  # about 25 s, which Whisper hears at once


def style_of(recording: Clip) -> Preset:
    return Preset("target", gather([Clip(recording.samples[: EXAMPLE_S * recording.rate], recording.rate)])[0])


def takes_of(sentences: Sequence[Clip]) -> list[Sequence[Clip]]:
    return [sentences[at : at + _SENTENCES_IN_A_TAKE] for at in range(0, len(sentences), _SENTENCES_IN_A_TAKE)]


def learned(engine: Engine, work: Path, source: str, target: str, iterations: int) -> Preset:
    path = work / f"{source}-{target}-{iterations}.safetensors"
    if not path.exists():
        theirs, ours = (speech(work, speaker, SPEAKERS[speaker][1]) for speaker in (target, source))
        request = TrainRequest(name="voice", clips=theirs, learner="cyclebegan", source=ours, iterations=iterations)
        run = engine.train(request)
        list(run.steps())
        path.write_bytes(run.snapshot().to_bytes())
    return read_preset(path)


def systems(
    engine: Engine, work: Path, pair: str, sentences: str, iterations: Sequence[int]
) -> Iterator[tuple[str, list[Clip]]]:
    """Each one's name and sentences. The target's second take shows how near to the answer anything could come."""
    source, target = pair.split(":")
    clips, style = speech(work, source, sentences), style_of(joined(speech(work, target, SPEAKERS[target][1])))

    def rendered(preset: Preset, takes: Sequence[Sequence[Clip]], **settings: float) -> list[Clip]:
        return [one for take in takes for one in parted(rendered_by(engine, settings)(joined(take), preset), take)]

    yield "a second take", speech(work, target, sentences, take=1)
    yield "the input", clips
    for count in iterations:
        yield f"CycleBEGAN, step {count}", rendered(learned(engine, work, source, target, count), takes_of(clips))
    yield "words", rendered(style, takes_of(clips), words=1)
    yield "words, a sentence at a time", rendered(style, [[clip] for clip in clips], words=1)


def speakers(engine: Engine, work: Path, pairs: Sequence[str], sentences: str, iterations: Sequence[int]) -> None:
    print("| Pair | Output | Distortion in dB | Spread | Word errors |")
    for pair in pairs:
        answers = speech(work, pair.split(":")[1], sentences)
        for name, outputs in systems(engine, work, pair, sentences, iterations):
            decibels = np.mean([mel_cepstral_distortion(*both) for both in zip(outputs, answers, strict=True)])
            heard = " ".join(transcript(work, joined(take)) for take in takes_of(outputs))
            errors = jiwer.wer(plain(" ".join(SENTENCES[sentences])), heard)
            print(
                f"| {pair} | {name} | {decibels:.2f} | {spread_ratio(outputs, answers):.2f} | {errors:.1%} |",
                flush=True,
            )


def singers(engine: Engine, folder: Path) -> None:
    print("| Pair | Song | The input, in dB | An equalizer | words | Its spread |")
    for ours, theirs in itertools.permutations(map(audio_in, audio_in(folder, folders=True)), 2):
        for song, right in itertools.product(ours, theirs):
            if song.stem == right.stem and (others := [one for one in theirs if one != right]):
                clip, answer, style = read_audio(song), read_audio(right), style_of(read_audio(others[0]))
                outputs = clip, equalized(clip, style.examples), rendered_by(engine, {"words": 1})(clip, style)
                figures = [
                    *(mel_cepstral_distortion(one, answer) for one in outputs),
                    spread_ratio(outputs[2:], [answer]),
                ]
                names = f"{song.parent.name}:{right.parent.name} | {song.stem}"
                print("|", names, "|", " | ".join(f"{one:.2f}" for one in figures), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pairs", nargs="+", default=PAIRS, metavar="SOURCE:TARGET")
    parser.add_argument("--iterations", nargs="*", type=int, default=[ITERATIONS])
    parser.add_argument("--sentences", choices=["test", "tuning"], default="test")
    parser.add_argument("--singers", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    engine = Engine("cpu", given.work / "home")
    if given.singers:
        singers(engine, given.singers)
    else:
        speakers(engine, given.work, given.pairs, given.sentences, given.iterations)


if __name__ == "__main__":
    main()
