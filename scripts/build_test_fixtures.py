"""Rebuild the recordings in `tests/sampler/fixtures/`, from the sources of the factory styles."""

from pathlib import Path

import numpy as np
import soundfile
from factory import body, instruments
from factory.styles import CELLO_TOP_HZ, SAX_TOP_HZ

from retimbre.demo import RATE

FOLDER = Path(__file__).parents[1] / "tests" / "sampler" / "fixtures"
PEAK = 0.9


def main() -> None:
    sounds = {
        "bass-36": instruments.plucked("Acoustic Bass C3", 1.3).samples,
        "cello-57": instruments.held("Cello-B2", CELLO_TOP_HZ, semitones=-2).samples,
        "sax-64": instruments.held("Sax-Alto E5", SAX_TOP_HZ).samples,
        "clap": body.clap(),
        "snap": body.snap(),
        "stomp": body.stomp(),
    }
    for name, samples in sounds.items():
        soundfile.write(FOLDER / f"{name}.flac", samples * PEAK / np.abs(samples).max(), RATE, "PCM_16")


if __name__ == "__main__":
    main()
