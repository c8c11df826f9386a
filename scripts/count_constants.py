"""Count the constants and the lines of the score and the sampler, at each of some commits.

Usage: python scripts/count_constants.py COMMIT...

A named constant is an upper-case name that is assigned at the top level of a module, from an expression with a number
in it. An inline one is any other number but 0, 1 and 2, or the 10, 12 and 20 of decibels and octaves. Lines include
blank ones. "Like for like" leaves out the modules that exist only for a feature that version 0.5.0 lacked.
"""

import ast
import subprocess
import sys
from pathlib import Path, PurePosixPath

import numpy as np

_PACKAGE = "engine/retimbre"
_FOLDERS = ("score", "corpus", "synth", "methods/sampler")
_PLAIN = {0, 1, 2, 10, 12, 20}
_LATER_FEATURES = {
    "live input": ("score/live_*", "score/listener.py", "score/foresight.py"),
    "MIDI dialects": ("score/sysex.py", "score/midi_file.py", "score/general_midi.py"),
    "edited notes": ("score/edited.py", "score/note_*"),
    "scales and drones": ("score/scales.py", "score/ambience.py", "sampler/snapping.py", "sampler/droning.py"),
    "room and width": ("corpus/room.py", "synth/reverb.py", "synth/placing.py"),
    "words": ("sampler/speaking.py",),
    "kits of many pads": ("corpus/kit.py", "corpus/pinning.py"),
}


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=Path(__file__).parents[1], encoding="utf-8")


def _numbers(tree: ast.AST) -> list[complex]:
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in values if isinstance(value, int | float | complex) and not isinstance(value, bool)]


def counts_in(source: str) -> tuple[int, int, int]:
    """Named constants, inline ones and lines."""
    named = inline = 0
    for statement in ast.parse(source).body:
        stored = [one.id for one in ast.walk(statement) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)]
        names = sum(map(str.isupper, stored)) if isinstance(statement, ast.Assign | ast.AnnAssign) else 0
        if names and _numbers(statement):
            named += names
        else:
            inline += sum(number not in _PLAIN for number in _numbers(statement))
    return named, inline, len(source.splitlines())


def main(commits: list[str]) -> None:
    later = [pattern for patterns in _LATER_FEATURES.values() for pattern in patterns]
    print(f"{'':30}{'named':>8}{'inline':>8}{'lines':>8}")
    for commit in commits:
        paths = _git("ls-tree", "-r", "--name-only", commit, *(f"{_PACKAGE}/{one}" for one in _FOLDERS)).splitlines()
        modules = {path: counts_in(_git("show", f"{commit}:{path}")) for path in paths if path.endswith(".py")}
        alike = [counts for path, counts in modules.items() if not any(map(PurePosixPath(path).match, later))]
        for label, counts in (("like for like", alike), ("in all", list(modules.values()))):
            print(f"{f'{commit}, {label}':30}", *(f"{total:8}" for total in np.sum(counts, 0)), sep="")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
