"""An evaluation's clips and examples as files, for another tool to render."""

from pathlib import Path

import soundfile

from retimbre.audio.encode import slug
from retimbre.errors import writing_to
from retimbre.styles.examples import EXAMPLE_RATE
from retimbre_evaluation.material import Material, output_stem


def write_inputs(folder: Path, material: Material) -> Path:
    """Return pairs.tsv, whose lines have a clip's file, a style's folder, and the name that their output must have."""
    clips = {clip: Path("clips", f"{slug(clip.name)}.wav") for clip in material.clips}
    styles = {style: Path("styles", slug(style.name)) for style in material.styles}
    with writing_to(folder):
        for path in (Path("clips"), *styles.values()):
            (folder / path).mkdir(parents=True)
        for clip, path in clips.items():
            soundfile.write(folder / path, clip.samples, clip.rate, "FLOAT")
        for style, path in styles.items():
            for number, example in enumerate(style.examples, 1):
                soundfile.write(folder / path / f"{number:04}.wav", example.pcm, EXAMPLE_RATE)
        lines = (f"{clips[clip]}\t{styles[style]}\t{output_stem(clip, style)}\n" for clip, style in material.pairs)
        (table := folder / "pairs.tsv").write_text("".join(lines), "utf-8")
    return table
