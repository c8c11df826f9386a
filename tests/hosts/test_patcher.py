"""The device as a file."""

import json
import runpy
import struct
from itertools import combinations

import pytest

from hosts.fakes.max import chunks_of, patcher_in, valueof
from hosts.stage import DEVICE, ROOT
from retimbre.settings import SETTINGS, SOUND_SETTINGS, Setting

PATCHER = patcher_in(DEVICE)
BOXES = {item["box"]["id"]: item["box"] for item in PATCHER["boxes"]}
CORDS = [(*line["patchline"]["source"], *line["patchline"]["destination"]) for line in PATCHER["lines"]]
PARAMETERS = {box["varname"]: valueof(box) for box in BOXES.values() if valueof(box)}


def build():
    return runpy.run_path(str(ROOT / "scripts" / "build_device.py"))["build"]()


def test_the_committed_device_is_current():
    assert DEVICE.read_bytes() == build(), "Run `python scripts/build_device.py`."


def test_it_is_an_unfrozen_audio_effect():
    data = DEVICE.read_bytes()
    assert data[:32] == b"ampf\4\0\0\0aaaameta\4\0\0\0\0\0\0\0ptch" + struct.pack("<I", len(data) - 32)
    assert data.endswith(b"}\0")
    assert PATCHER["project"]["amxdtype"] == 1633771873
    assert (PATCHER["openinpresentation"], PATCHER["openrect"][3], PATCHER["latency"]) == (1, 169, 0)


def test_every_cord_joins_an_outlet_to_an_inlet_and_only_labels_have_none():
    assert len(BOXES) == len(PATCHER["boxes"]) and len(set(CORDS)) == len(CORDS)
    for source, outlet, destination, inlet in CORDS:
        assert outlet < BOXES[source]["numoutlets"] == len(BOXES[source]["outlettype"])
        assert inlet < BOXES[destination]["numinlets"]
    loose = BOXES.keys() - {end for cord in CORDS for end in cord[::2]}
    assert {(BOXES[name]["maxclass"], BOXES[name].get("varname")) for name in loose} == {("live.comment", None)}


def test_track_audio_passes_straight_through():
    audio = [(BOXES[a]["text"], o, BOXES[b]["text"], i) for a, o, b, i in CORDS if "~" in BOXES[b].get("text", "")]
    assert audio == [("plugin~", 0, "plugout~", 0), ("plugin~", 1, "plugout~", 1)]


def test_every_parameter_is_listed_once_and_is_legal():
    listed = {name: entry[0] for name, entry in PATCHER["parameters"].items() if name.startswith("obj-")}
    assert listed == {name: valueof(box)["longname"] for name, box in BOXES.items() if valueof(box)}
    assert len(set(listed.values())) == len(listed)
    for name, described in PARAMETERS.items():
        if described["type"] == 2:
            assert len(set(described["enum"])) - 1 == described["mmax"] < 256, name
        for initial in described.get("initial", []):
            assert described.get("mmin", 0) <= initial <= described["mmax"], name


def test_exactly_the_sound_settings_can_be_automated():
    automatable = {name for name, described in PARAMETERS.items() if "invisible" not in described}
    assert automatable == {name for name, setting in SETTINGS.items() if setting.sound}


@pytest.mark.parametrize(
    ("name", "position", "shown"),
    [("strength", 66, "65 %"), ("guidance", 11, "2"), ("steps", 4, "4"), ("quality", 2, "standard"), ("loop", 2, "on")],
)
def test_positions_keep_the_meaning_that_saved_sets_rely_on(name, position, shown):
    assert (PARAMETERS[name]["longname"], PARAMETERS[name]["enum"][position]) == (name.capitalize(), shown)


def assert_tidy(patcher):
    rects = [item["box"]["presentation_rect"] for item in patcher["boxes"] if "presentation" in item["box"]]
    for x, y, width, height in rects:
        assert min(x, y) >= 0 and x + width <= patcher["devicewidth"] and y + height <= 169
    for a, b in combinations(rects, 2):
        assert any(a[i] + a[i + 2] <= b[i] or b[i] + b[i + 2] <= a[i] for i in (0, 1)), (a, b)


def test_controls_fit_and_do_not_overlap():
    assert_tidy(PATCHER)


def test_a_new_setting_gets_a_control(monkeypatch):
    monkeypatch.setattr(
        "retimbre.settings.SOUND_SETTINGS", [*SOUND_SETTINGS, Setting("Semitones.", -12, 12, name="shift")]
    )
    patcher = json.loads(chunks_of(build())[b"ptch"][:-1])["patcher"]
    [dial] = [item["box"] for item in patcher["boxes"] if item["box"].get("varname") == "shift"]
    assert valueof(dial)["enum"] == ["Auto", *map(str, range(-12, 13))]
    assert_tidy(patcher)
