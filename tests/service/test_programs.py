"""A program number, once it has been used, goes on choosing the same style."""

import json
from dataclasses import replace

import pytest

from retimbre.styles.library import Library
from retimbre_bridge.midimap import MidiMap, style_at


@pytest.fixture
def library(home):
    return Library(home)


def add(library, name):
    library.save(replace(library.load("chiptune"), name=name))


def chosen(library):
    return [style_at(program, MidiMap(), library) for program in range(14)]


def test_the_first_numbers_are_alphabetical_and_no_later_change_moves_them(library):
    add(library, "Cello")
    first = chosen(library)
    assert first[:11] == sorted(first[:11], key=str.casefold) and first[11:] == [None] * 3
    add(library, "Accordion")
    library.delete("Cello")
    assert chosen(library) == [None if name == "Cello" else name for name in first[:11]] + ["Accordion", None, None]
    add(library, "cello")
    assert chosen(library)[first.index("Cello")] == "cello"


def test_the_file_states_its_version_and_a_newer_one_is_kept_before_it_is_replaced(library, home):
    newer = json.dumps({"version": 2, "styles": {"3": "erhu"}})
    home.mkdir(exist_ok=True)
    (home / "programs.json").write_text(newer)
    assert chosen(library)[3] == "erhu"
    assert json.loads((home / "programs.json").read_text())["version"] == 1
    assert [path.read_text() for path in home.glob("programs.*.json")] == [newer]


def test_once_all_numbers_are_taken_a_new_style_gets_that_of_a_deleted_one(library, home):
    add(library, "Mine")
    styles = dict(enumerate([*filter(None, chosen(library)), *(f"gone {number}" for number in range(89))]))
    (home / "programs.json").write_text(json.dumps({"styles": styles}))
    add(library, "Accordion")
    assert chosen(library) == [*list(styles.values())[:11], "Accordion", None, None]
    assert style_at(100, MidiMap(), library) == "alto-sax"
