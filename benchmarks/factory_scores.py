"""The scores on some clips of each factory style without words, as a Markdown table.

Usage: python benchmarks/factory_scores.py CLIP...

The measures are those of `retimbre evaluate`.
"""

import sys
import tempfile
from pathlib import Path
from statistics import mean

from retimbre.engine import Engine
from retimbre_evaluation.listener import Likeness, Listener
from retimbre_evaluation.material import example_of, read_clip
from retimbre_evaluation.measures import features_of, score
from retimbre_evaluation.systems import rendered_by

SECONDS = 5
MEASURES = ("melody", "rhythm", "likeness", "turned", "picked")


def show(name: str, rows: list[dict[str, float]]) -> None:
    print("|", name, "|", " | ".join(f"{mean(row[one] for row in rows):.2f}" for one in MEASURES), "|", flush=True)


def main(clip_paths: list[Path], home: Path) -> None:
    engine, listener = Engine("cpu", home), Listener("openai/whisper-tiny")
    render, clips = rendered_by(engine, {}), [read_clip(path, SECONDS) for path in clip_paths]
    styles = [engine.library.load(entry.name) for entry in engine.library.scan()[0]]
    styles = [style for style in styles if not style.settings.get("words")]
    features, heard = [features_of(clip) for clip in clips], [listener.describe(clip) for clip in clips]
    likeness, everything = Likeness(heard, [listener.describe(example_of(style)) for style in styles]), []
    print("| Style |", " | ".join(map(str.title, MEASURES)), "|\n|---|" + "---|" * len(MEASURES))
    for index, style in enumerate(styles):
        wanted, rows = features_of(example_of(style)), []
        for clip, kept, before in zip(clips, features, heard, strict=True):
            result = render(clip, style)
            rows.append(
                score(features_of(result), kept, wanted) | likeness.score(listener.describe(result), before, index)
            )
        show(style.name, rows)
        everything += rows
    show("All", everything)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main([Path(file) for file in sys.argv[1:]], Path(folder))
