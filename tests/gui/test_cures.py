"""No message tells a window user to type a command."""

import ast
import re
from pathlib import Path

import pytest

import retimbre
import retimbre_bridge
import retimbre_gui
from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre_bridge import protocol
from retimbre_gui.cures import WORDING, for_window

TYPING = re.compile(r"`(retimbre|pip|python|uv|sudo|brew|apt)\b|\s--[a-z]")
TERMINAL_ONLY = ("retimbre_bridge/cli/", "retimbre_bridge/install/machine.py", "retimbre_bridge/install/reaper.py")
"""The commands, the checks of `retimbre doctor`, and a comment in a script."""
DOCTORS_LINES = ("check_login", "status")
"""Functions whose text only `retimbre doctor` shows."""


def texts_in(node):
    """Every string but a docstring. A field of an f-string reads as X."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.FunctionDef) and node.name in DOCTORS_LINES:
        return
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def messages():
    for package in (retimbre, retimbre_bridge, retimbre_gui):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if not any(part in path.as_posix() for part in TERMINAL_ONLY):
                yield from filter(TYPING.search, texts_in(ast.parse(path.read_text(encoding="utf-8"))))


def test_whatever_must_be_typed_is_a_cure_with_a_code():
    assert set(messages()) == set(Cure)


@pytest.mark.parametrize("cure", Cure, ids=[cure.name for cure in Cure])
def test_a_cure_keeps_its_code_through_the_job_folder_and_the_window_words_it(cure):
    cause = f"“{Cure.OTHER_NAME} {Cure.PULL} {{0}}.wav” failed. "
    sent = RetimbreError("exists", cause + cure.format("some name"))
    [reply] = protocol.from_lines(protocol.to_lines([protocol.error("job", sent.code, str(sent))]))
    with pytest.raises(RetimbreError) as received:
        protocol.checked(reply)
    assert received.value.cure is cure
    assert for_window(str(received.value)) == cause + WORDING[cure].format("some name")


@pytest.mark.parametrize("cure", Cure, ids=[cure.name for cure in Cure])
def test_a_name_that_reads_like_a_cure_is_left_alone(cure):
    message = f"{cure.format('x')} is damaged. Export it again."
    assert RetimbreError("bad_audio", message).cure is None and for_window(message) == message


def test_a_notice_has_the_windows_cure_and_the_users_own_words(alone):
    alone.app_state.library_model.duplicate("my --force mix")
    alone.sees("no style called 'my --force mix'. Choose one from the Library.")
