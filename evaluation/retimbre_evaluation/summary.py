"""Mean scores over groups of pairs."""

from collections.abc import Mapping, Sequence

import numpy as np

from retimbre_evaluation.material import Material
from retimbre_evaluation.pairs import Row

Groups = dict[str, set[tuple[str, str]]]
"""The names of the clip and the style of each pair in each group."""
ALL = "all styles"
STYLE = "style "
_NOT_HEADLINE = {"timbre"}  # a tone match, which is a stage of some methods, nearly optimizes it


def groups_of(material: Material, *, halves: bool = False, pitched: set[tuple[str, str]] | None = None) -> Groups:
    """The halves take every other style, so that settings can be chosen on one alone. An empty group is left out."""
    names = [style.name for style in material.styles]

    def under(styles: list[str]) -> set[tuple[str, str]]:
        return {(clip.name, style.name) for clip, style in material.pairs if style.name in styles}

    groups = {ALL: under(names)}
    if halves:
        groups |= {"first half": under(names[::2]), "second half": under(names[1::2])}
    groups |= {f"{group}, pitched": pairs & (pitched or set()) for group, pairs in groups.items()}
    groups |= {STYLE + name: under([name]) for name in names}
    return {group: pairs for group, pairs in groups.items() if pairs}


def summarize(rows: Sequence[Row], groups: Groups) -> dict[str, dict[str, dict[str, float]]]:
    """Mean scores by group and system."""
    return {
        group: {system: _means(its) for system, its in _by_system(rows, pairs).items()}
        for group, pairs in groups.items()
    }


def weakest_melody(rows: Sequence[Row], groups: Groups) -> dict[str, dict[str, tuple[str, float]]]:
    """For each group of styles and each system, the style with the lowest mean melody, and that mean."""

    def weakest(its: list[Row]) -> tuple[str, float]:
        styles = dict.fromkeys(row.style for row in its)
        means = {style: _means([row for row in its if row.style == style])["melody"] for style in styles}
        return min(means.items(), key=lambda item: item[1])

    return {
        group: {system: weakest(its) for system, its in _by_system(rows, pairs).items()}
        for group, pairs in groups.items()
        if not group.startswith(STYLE)
    }


def headline(scores: Mapping[str, float]) -> dict[str, float]:
    """The measures that tables show. scores.json has all of them."""
    return {measure: value for measure, value in scores.items() if measure not in _NOT_HEADLINE}


def _by_system(rows: Sequence[Row], pairs: set[tuple[str, str]]) -> dict[str, list[Row]]:
    chosen = [row for row in rows if (row.clip, row.style) in pairs]
    systems = dict.fromkeys(row.system for row in chosen)
    return {system: [row for row in chosen if row.system == system] for system in systems}


def _means(rows: Sequence[Row]) -> dict[str, float]:
    return {measure: float(np.mean([row.scores[measure] for row in rows])) for measure in rows[0].scores}
