"""No message tells a window user to type a command."""

import ast
import re
from pathlib import Path

import retimbre
import retimbre_bridge
import retimbre_gui
from retimbre_gui.cures import for_window

TYPING = re.compile(r"`(retimbre|pip|python|uv|sudo|brew|apt)\b|\s--[a-z]")
TERMINAL_ONLY = ("retimbre_bridge/cli/", "retimbre_bridge/install/machine.py", "retimbre_bridge/install/reaper.py")
"""The commands, the checks of `retimbre doctor`, and a comment in a script."""


def texts_in(node):
    """Every string but a docstring. A field of an f-string reads as X."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def messages():
    for package in (retimbre, retimbre_bridge, retimbre_gui):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if not any(part in path.as_posix() for part in (*TERMINAL_ONLY, "retimbre_gui/cures.py")):
                yield from filter(TYPING.search, texts_in(ast.parse(path.read_text(encoding="utf-8"))))


def test_every_cure_that_must_be_typed_has_one_for_the_window():
    found = list(messages())
    assert len(found) > 20
    assert [text for text in found if TYPING.search(for_window(text))] == []


def test_a_notice_has_the_windows_cure_and_the_users_own_words(alone):
    alone.app_state.library_model.duplicate("my --force mix")
    alone.sees("no style called 'my --force mix'. Choose one from the Library.")
