"""How much of a mix's own drums and bass is in a render, by least squares on their stems.

Usage: python benchmarks/drums.py BAND [STYLE...]

BAND has NAME-mix, NAME-drums and NAME-bass for each song. It exits non-zero if `keep` misses a target.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import retimbre
from retimbre.audio.decode import read_audio

DRUMS_DB, BASS_DB = 2, -12
STYLES = ("birds", "chiptune", "erhu", "glass-bells", "guitar", "steel-drum", "supersaw", "water")


def shares(sound: NDArray[np.float32], stems: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.abs(np.linalg.lstsq(stems, sound.mean(1))[0]))


def main(band: Path, styles: list[str]) -> bool:
    met = []
    print(f"{'dB beside the mix':28}{'keep: drums':>12}{'bass':>8}{'mute: drums':>14}{'bass':>8}")
    for path in sorted(band.glob("*-mix.*")):
        parts = (path.with_name(path.name.replace("-mix.", f"-{part}.")) for part in ("drums", "bass"))
        stems = np.stack([read_audio(part).samples.mean(1, float) for part in parts], 1)
        own = shares(read_audio(path).samples, stems)
        for style in styles:
            results = (retimbre.stylize(path, style, drums=drums).audio for drums in ("keep", "mute"))
            kept, muted = (20 * np.log10(shares(np.asarray(audio), stems) / own) for audio in results)
            print(f"{path.stem:14}{style:14}{kept[0]:12.1f}{kept[1]:8.1f}{muted[0]:14.1f}{muted[1]:8.1f}")
            met.append(abs(kept[0]) <= DRUMS_DB and kept[1] <= BASS_DB)
    return bool(met) and all(met)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or list(STYLES)))
