"""The device as a file."""

import json
import re
import runpy
import struct
from itertools import combinations
from pathlib import Path

from matplotlib import get_data_path

from hosts.fakes.max import chunks_of, files_in, patcher_in, valueof
from hosts.stage import DEVICE, ROOT
from retimbre.settings import SETTINGS, SOUND_SETTINGS, Setting

PATCHER = patcher_in(DEVICE.read_bytes())
BOXES = {item["box"]["id"]: item["box"] for item in PATCHER["boxes"]}
CORDS = [(*line["patchline"]["source"], *line["patchline"]["destination"]) for line in PATCHER["lines"]]
PARAMETERS = {box["varname"]: valueof(box) for box in BOXES.values() if valueof(box)}


def build():
    return runpy.run_path(str(ROOT / "scripts" / "build_device.py"))["build"]()


def test_the_committed_device_is_current():
    assert DEVICE.read_bytes() == build(), "Run `python scripts/build_device.py`."


def test_it_is_a_frozen_audio_effect_with_its_script_inside():
    data = DEVICE.read_bytes()
    assert data[:32] == b"ampf\4\0\0\0aaaameta\4\0\0\0\7\0\0\0ptch" + struct.pack("<I", len(data) - 32)
    (main_name, main), (script_name, script) = files_in(data).items()
    assert list(main) == list(script) == ["type", "fnam", "sz32", "of32", "vers", "flag", "mdat", "data"]
    assert (main_name, main["type"], main["flag"], main["data"][-2:]) == (DEVICE.name, b"JSON", b"\0\0\0\x11", b"}\0")
    assert (script["type"], script["flag"]) == (b"TEXT", bytes(4)) and script["data"].isascii()
    assert chunks_of(data)[b"ptch"][16:].startswith(main["data"] + script["data"] + b"dlst")
    [box] = [box for box in BOXES.values() if box.get("text", "").startswith("js ")]
    [dependency] = PATCHER["dependency_cache"]
    assert script_name == box["saved_object_attributes"]["filename"] == dependency["name"] != "retimbre_device.js"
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


def test_every_stored_parameter_keeps_the_name_the_order_and_the_values_that_saved_sets_rely_on():
    """The file lists what the device of commit e4ab7cd stores, in its order. Add to it, and never change it.

    A Set stores a parameter's long name and its position. So a menu may grow at its end, and short names are free.
    """
    released = json.loads(Path(__file__).with_name("released_parameters.json").read_text())
    names = [one["varname"] for one in released]
    assert [name for name in PARAMETERS if name in names] == names
    for before in released:
        [box] = [box for box in BOXES.values() if box.get("varname") == before["varname"]]
        now = {"box": box.get("text", box["maxclass"]).split()[0], "varname": box["varname"], **valueof(box)}
        del now["shortname"]
        if box["maxclass"] == "live.menu":  # a dial may not grow, as its automation is a share of its travel
            now |= {"enum": now["enum"][: len(before["enum"])], "mmax": min(now["mmax"], before["mmax"])}
        assert now == before


def assert_tidy(patcher):
    """Folded or not, the device's edge cuts through nothing."""
    boxes = [item["box"] for item in patcher["boxes"]]
    [(folded, unfolded)] = [
        map(int, b["text"].split()[2:]) for b in boxes if b.get("text", "").startswith("prepend fold")
    ]
    rects = [box["presentation_rect"] for box in boxes if "presentation" in box]
    assert folded == patcher["devicewidth"]
    for x, y, width, height in rects:
        assert min(x, y) >= 0 and x + width <= (folded if x < folded else unfolded) and y + height <= 169
    for a, b in combinations(rects, 2):
        assert any(a[i] + a[i + 2] <= b[i] or b[i] + b[i + 2] <= a[i] for i in (0, 1)), (a, b)


def test_every_label_fits_its_control():
    """In Helvetica Bold, whose widths are those of Max's Arial Bold."""
    metrics = Path(get_data_path(), "fonts/pdfcorefonts/Helvetica-Bold.afm").read_text()
    widths = {chr(int(code)): int(width) for code, width in re.findall(r"^C (\d+) ; WX (\d+)", metrics, re.MULTILINE)}
    for box in filter(lambda box: "presentation" in box, BOXES.values()):
        labels = {
            "live.dial": [valueof(box).get("shortname"), *valueof(box).get("enum", [])],
            "live.menu": [f"{item} V" for item in valueof(box).get("enum", [])],  # with its arrow
            "live.text": [box.get("text"), *["Advanced (15)"] * (box.get("varname") == "advanced")],
            "live.comment": [box.get("text")],
        }
        for text in labels.get(box["maxclass"], []):
            pixels = sum(widths[letter] for letter in text) * PATCHER["default_fontsize"] / 1000
            assert pixels + 4 <= box["presentation_rect"][2], text


def test_controls_fit_and_do_not_overlap():
    assert_tidy(PATCHER)


def test_a_new_setting_gets_a_control(monkeypatch):
    monkeypatch.setattr(
        "retimbre.settings.SOUND_SETTINGS", [*SOUND_SETTINGS, Setting("Semitones.", -12, 12, name="shift")]
    )
    patcher = patcher_in(build())
    [dial] = [item["box"] for item in patcher["boxes"] if item["box"].get("varname") == "shift"]
    assert valueof(dial)["enum"] == ["Auto", *map(str, range(-12, 13))]
    assert_tidy(patcher)
