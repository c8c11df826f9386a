"""`midi.json` as people edit it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retimbre_bridge import edited
from retimbre_bridge.midimap import MidiMap, read_map, save_map

FIELDS = {"version": 1, "port": "Clé", "channel": 10, "controllers": {"mix": 74, "tone": 2}, "programs": {"0": "erhu"}}
TEXT, MAP = json.dumps(FIELDS, indent=2, ensure_ascii=False), MidiMap.model_validate(FIELDS)


def read(tmp_path, data):
    (tmp_path / "midi.json").write_bytes(data)
    return read_map(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_any_unicode_and_quoted_numbers_are_no_mistake(tmp_path, encoding):
    text = TEXT.replace("\n", "\r\n").replace(": 1,", ': "1",').replace("74", '"74"').replace("10", "10.0")
    text = text.replace('"Clé"', '" Clé "')
    assert read(tmp_path, text.encode(encoding)) == edited.Reading(MAP)


@pytest.mark.parametrize(
    ("old", "new", "cause", "lost"),
    [
        ('"erhu"', '"erhu",', "not JSON", {}),
        ("10,", "10", "line 5", {}),
        ("10,", "10, // the pads", "not JSON", {}),
        ('"Clé"', "“Clé”", "line 3", {}),
        ('"version": 1', '"version": 2', "a newer Retimbre", {}),
        ('"channel"', '"chanel"', "chanel: there is no such key", {"channel": None}),
        ("10", "17", "channel: Input should be less than or equal to 16", {"channel": None}),
        ("74", "740", "controllers mix", {"controllers": {"tone": 2}}),
        ('"mix"', '"Mixx"', "did you mean 'mix'", {"controllers": {"tone": 2}}),
        ('"0"', '"first"', "programs first", {"programs": {}}),
    ],
)
def test_a_mistake_is_named_costs_only_its_value_and_is_kept_on_saving(tmp_path, old, new, cause, lost):
    reading = read(tmp_path, data := TEXT.replace(old, new).encode())
    assert reading.settings == MAP.model_copy(update=lost) and cause in reading.problem
    assert save_map(tmp_path, MAP).read_bytes() == data
    assert save_map(tmp_path, MAP) is None and read_map(tmp_path) == edited.Reading(MAP)


def test_an_old_code_page_is_named_and_the_other_values_are_used(tmp_path):
    reading = read(tmp_path, TEXT.encode("cp1252"))
    assert "save it as UTF-8" in reading.problem and reading.settings.controllers == MAP.controllers


@pytest.mark.parametrize("data", [b"", b"{", b"[1]", b"[" * 100_000, b"{}" + b" " * edited.MAX_BYTES], ids=len)
def test_a_file_with_nothing_to_use(tmp_path, data):
    reading = read(tmp_path, data)
    assert reading.settings is None and reading.problem


@given(st.integers(0, len(TEXT)), st.integers(0, 3), st.text('{}[]",:\\ 1a\n', max_size=2))
def test_any_slip_gives_a_map_or_a_cause(at, cut, typed):
    midi_map, faults = edited.parse((TEXT[:at] + typed + TEXT[at + cut :]).encode(), MidiMap)
    assert faults or midi_map == MidiMap.model_validate_json(TEXT[:at] + typed + TEXT[at + cut :])
