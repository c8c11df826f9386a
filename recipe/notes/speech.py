"""Made-up words from eSpeak NG. Their consonants teach the hit network what is not a drum."""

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


def utterance(rng: Generator) -> Signal:
    """From drawn out, as if sung, to as fast as rap."""
    syllables = (
        "".join((rng.choice(_CONSONANTS), rng.choice(list("aeiou")), rng.choice(_CONSONANTS))) for _ in range(40)
    )
    text = "".join(syllable + rng.choice(["", " ", " ", ", "]) for syllable in syllables)
    options = {
        "-v": f"{rng.choice(_LANGUAGES)}+{rng.choice(_VOICES)}",
        "-s": rng.integers(80, 170),
        "-p": rng.integers(30, 99),
    }
    command = ["espeak-ng", "--stdout", *(str(word) for option in options.items() for word in option), text]
    samples, rate = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    return unit(np.resize(soxr.resample(samples, rate * rng.uniform(0.85, 1.3), RATE), SAMPLES))
