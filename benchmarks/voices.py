"""Does CycleBEGAN learn? Text-to-speech voices give a right answer: the target saying the source's words.

Usage: python benchmarks/voices.py WORK [--pairs ljspeech:cori ...] [--iterations 1 100 ...] [--sentences tuning]

A voice is learned from about a minute of each speaker, who read different sentences, and is tested on others again.
The learner's constants were chosen on the tuning sentences of ljspeech and cori alone.
The speech is kept in WORK. It needs `pip install piper-tts jiwer`, and downloads Piper's voices and Whisper.
"""

import argparse
import functools
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jiwer  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
import piper  # type: ignore[import-not-found, import-untyped, unused-ignore]
import soundfile
import transformers
from huggingface_hub import hf_hub_download
from transformers.models.whisper.english_normalizer import BasicTextNormalizer

from retimbre.audio.decode import Clip, read_audio
from retimbre.engine import Engine
from retimbre.methods.voice.cyclebegan import ITERATIONS
from retimbre.request import TrainRequest
from retimbre_evaluation.distortion import mel_cepstral_distortion, spread_ratio
from retimbre_evaluation.measures import RATE, mono_of
from retimbre_evaluation.systems import rendered_by

SENTENCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
SPEAKERS = {
    "ljspeech": ("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", "first"),
    "john": ("en/en_US/john/medium/en_US-john-medium.onnx", "first"),
    "cori": ("en/en_GB/cori/high/en_GB-cori-high.onnx", "second"),
}
"""Each one's model, and the sentences that it reads for training."""
PAIRS = ("ljspeech:cori", "cori:ljspeech", "john:cori", "cori:john")


def speech(work: Path, speaker: str, sentences: str, take: int = 0) -> list[Clip]:
    paths = [work / f"{speaker}-{sentences}-{take}-{index}.wav" for index in range(len(SENTENCES[sentences]))]
    if not all(path.exists() for path in paths):
        work.mkdir(parents=True, exist_ok=True)
        onnxruntime.set_seed(take)
        model, config = (
            hf_hub_download("rhasspy/piper-voices", SPEAKERS[speaker][0] + suffix) for suffix in ("", ".json")
        )
        voice = piper.PiperVoice.load(model, config)
        for path, text in zip(paths, SENTENCES[sentences], strict=True):
            samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
            soundfile.write(path, samples / 2, voice.config.sample_rate)
    return [read_audio(path) for path in paths]


@functools.cache
def _whisper() -> Any:
    transformers.logging.set_verbosity_error()
    return transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny", device="cpu")


def word_error_rate(clips: Sequence[Clip], texts: Sequence[str]) -> float:
    """Whisper takes as long for a sentence as for 30 s, so it hears five at a time."""
    heard, plain = [], BasicTextNormalizer()
    for first in range(0, len(clips), 5):
        audio = np.concatenate([np.pad(mono_of(clip), RATE // 4) for clip in clips[first : first + 5]])
        heard.append(_whisper()(audio, generate_kwargs={"language": "en", "num_beams": 1})["text"])
    return float(jiwer.wer(plain(" ".join(texts)), plain(" ".join(heard))))


def systems(
    work: Path, source: str, target: str, sentences: str, iterations: Sequence[int]
) -> Iterator[tuple[str, list[Clip]]]:
    """Each one's name and outputs. The target's second take shows how near to the answer anything could come."""
    clips = speech(work, source, sentences)
    yield "a second take", speech(work, target, sentences, take=1)
    yield "the input", clips
    theirs, ours = (speech(work, speaker, SPEAKERS[speaker][1]) for speaker in (target, source))
    for count in iterations:
        with tempfile.TemporaryDirectory() as home:
            engine = Engine("cpu", Path(home))
            run = engine.train(
                TrainRequest(name="voice", clips=theirs, learner="cyclebegan", source=ours, iterations=count)
            )
            list(run.steps())
            outputs = [rendered_by(engine, {})(clip, run.snapshot()) for clip in clips]
        yield f"step {count}", outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--pairs", nargs="+", default=PAIRS, metavar="SOURCE:TARGET")
    parser.add_argument("--iterations", nargs="+", type=int, default=[1, ITERATIONS])
    parser.add_argument("--sentences", choices=["test", "tuning"], default="test")
    given = parser.parse_args()
    print("| Pair | Output | Distortion in dB | Sentences nearer than in the row above | Spread | Word errors |")
    for pair in given.pairs:
        source, target = pair.split(":")
        answers, before = speech(given.work, target, given.sentences), None
        for name, outputs in systems(given.work, source, target, given.sentences, given.iterations):
            decibels = np.array([mel_cepstral_distortion(*both) for both in zip(outputs, answers, strict=True)])
            nearer = "" if before is None else f"{(decibels < before).sum()} of {len(decibels)}"
            errors, before = word_error_rate(outputs, SENTENCES[given.sentences]), decibels
            figures = f"{decibels.mean():.2f} | {nearer} | {spread_ratio(outputs, answers):.2f} | {errors:.1%}"
            print(f"| {source} to {target} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
