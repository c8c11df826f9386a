"""Made-up words. Their consonants teach the hit network what is not a drum, and their glides what is a line."""

import io
import subprocess

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

from recipe.instruments import unit
from recipe.scores import SAMPLES, Signal
from retimbre.score.features import RATE

_CONSONANTS = ["s", "t", "k", "p", "sh", "ch", "st", "f", "b", "d", "g", "m", "l", "r", "z", "h", "ts", "w", ""]
_LANGUAGES, _VOICES = ("en", "de", "es", "fr", "it", "pl"), ("m1", "m3", "m7", "f1", "f2", "f4", "klatt")
_FLITE_VOICES = ("awb", "kal16", "rms", "slt")


def _words(rng: Generator) -> str:
    syllables = (
        "".join((rng.choice(_CONSONANTS), rng.choice(list("aeiou")), rng.choice(_CONSONANTS))) for _ in range(40)
    )
    return "".join(syllable + rng.choice(["", " ", " ", ", "]) for syllable in syllables)


def _said(rng: Generator, command: list[str]) -> Signal:
    samples, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    return unit(np.resize(soxr.resample(samples, rate * rng.uniform(0.85, 1.3), RATE), SAMPLES))


def utterance(rng: Generator) -> Signal:
    """By eSpeak NG: from drawn out, as if sung, to as fast as rap."""
    text = _words(rng)
    options = {
        "-v": f"{rng.choice(_LANGUAGES)}+{rng.choice(_VOICES)}",
        "-s": rng.integers(80, 170),
        "-p": rng.integers(30, 99),
    }
    return _said(rng, ["espeak-ng", "--stdout", *(str(word) for option in options.items() for word in option), text])


def natural_utterance(rng: Generator) -> Signal:
    """By Flite, whose voices have a real speaker's formants. One that is drawn out has a singer's long vowels."""
    stretch = f"duration_stretch={rng.choice([0.8, 1, 1.2, 2, 4, 6])}"
    voice = str(rng.choice(_FLITE_VOICES))
    return _said(rng, ["flite", "-voice", voice, "--setf", stretch, "-t", _words(rng)[:90], "-o", "/dev/stdout"])
