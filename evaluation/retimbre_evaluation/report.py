"""An evaluation as a folder: scores.json, and index.html with a player and a spectrogram for every output."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import soundfile
from matplotlib.image import imsave

from retimbre.audio.decode import Clip
from retimbre.errors import RetimbreError, writing_to
from retimbre.plot import overview
from retimbre.system.files import write_whole
from retimbre_evaluation.material import Material, example_of
from retimbre_evaluation.pairs import Row
from retimbre_evaluation.summary import Groups, headline, summarize, weakest_melody

_STYLE = """
body { font: 15px system-ui; margin: 2em; background: #17171c; color: #ddd }
td, th { padding: .25em .8em; text-align: right } th { color: #999 }
td:nth-child(-n+2), th:nth-child(-n+2) { text-align: left }
.row { display: flex; flex-wrap: wrap; gap: 1em } figure { margin: 0; width: 340px }
img { width: 100%; height: 130px; display: block } audio { width: 100%; height: 32px } figcaption { font-size: 13px }
"""


def require_unused(folder: Path) -> None:
    with writing_to(folder):
        if folder.exists() and any(folder.iterdir()):
            raise RetimbreError("exists", f"{folder} is not empty. Give a new folder for the report.")


def write_report(
    folder: Path, material: Material, scored: Iterable[tuple[Row, Clip]], about: dict[str, Any], groups: Groups
) -> dict[str, Any]:
    """Return what scores.json holds. The folder is filled only once every pair has been scored."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as temporary:
            report = _fill(Path(temporary), material, scored, about, groups)
            for path in Path(temporary).iterdir():
                path.rename(folder / path.name)
    return report


def _fill(
    folder: Path, material: Material, scored: Iterable[tuple[Row, Clip]], about: dict[str, Any], groups: Groups
) -> dict[str, Any]:
    media = _Media(folder / "media")
    examples = {style.name: media.add(example_of(style)) for style in material.styles}
    inputs = {clip: media.add(clip) for clip in material.clips}
    rows, sections = [], dict[tuple[str, str], list[str]]()
    for row, output in scored:
        rows.append(row)
        figures = sections.setdefault((row.clip, row.style), [_figure(examples[row.style], "example")])
        scores = ", ".join(f"{name} {value:.2f}" for name, value in headline(row.scores).items())
        figures.append(_figure(inputs.get(output) or media.add(output), f"{row.system}: {scores}"))
    report = {
        **about,
        "summary": summarize(rows, groups),
        "weakest_melody": weakest_melody(rows, groups),
        "pairs": [asdict(row) for row in rows],
    }
    table = [_cells("th", ["", "", *headline(rows[0].scores)])] + [
        _cells("td", [group, system, *(f"{value:.2f}" for value in headline(scores).values())])
        for group, systems in report["summary"].items()
        for system, scores in systems.items()
    ]
    pairs = (
        f"<h3>{escape(clip)} as {escape(style)}</h3><div class=row>{''.join(figures)}</div>"
        for (clip, style), figures in sections.items()
    )
    head = f"<!doctype html><meta charset=utf-8><title>Retimbre evaluation</title><style>{_STYLE}</style>"
    page = [head, f"<h1>Evaluation</h1><p>{escape(json.dumps(about))}</p><table>", *table, "</table>", *pairs]
    write_whole(folder / "scores.json", json.dumps(report, indent=1).encode())
    write_whole(folder / "index.html", "\n".join(page).encode(errors="replace"))
    return report


class _Media:
    """Files are numbered, since names are the user's text."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0

    def add(self, clip: Clip) -> str:
        self._count += 1
        decibels = overview(clip).decibels[::-2]
        with writing_to(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            stem = self._folder / str(self._count)
            with stem.with_suffix(".wav").open("wb") as file:
                soundfile.write(file, clip.samples / max(1, np.abs(clip.samples).max()), clip.rate, "PCM_16")
            narrow = decibels[:, :: max(1, decibels.shape[1] // 500)]
            imsave(stem.with_suffix(".jpg"), narrow, decibels.max() - 80, decibels.max(), "magma")
        return f"media/{self._count}"


def _figure(stem: str, caption: str) -> str:
    media = f'<img loading=lazy alt=spectrogram src="{stem}.jpg"><audio controls preload=none src="{stem}.wav"></audio>'
    return f"<figure>{media}<figcaption>{escape(caption)}</figcaption></figure>"


def _cells(tag: str, texts: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"
