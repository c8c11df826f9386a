"""The reference pages say what the code does."""

import re
import runpy
from pathlib import Path

import pytest

from retimbre.settings import SETTINGS
from retimbre_bridge.server.handlers import REPLIES, Handlers

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.parametrize("name", ["first-steps.md", "settings.md", "osc.md", "midi.md"])
def test_the_generated_tables_are_current(name):
    filled = runpy.run_path(str(ROOT / "scripts" / "build_reference.py"))["filled"]
    emptied, tables = re.subn(r"(<!-- (\w+) -->\n).*?(<!-- /\2 -->)", r"\1\3", page(name), flags=re.DOTALL)
    assert tables and filled(emptied) == page(name), "run scripts/build_reference.py"


def test_every_setting_is_listed_and_each_dial_has_its_label():
    assert [name for name in SETTINGS if f"| `{name}` |" not in page("settings.md")] == []
    assert "| Amount | `strength` |" in page("settings.md") and "| Keep below | `keep_below` |" in page("settings.md")


def test_the_osc_page_has_every_address_and_no_other():
    documented = set(re.findall(r"(?<!\w)/retimbre/([a-z/]+)", page("osc.md")))
    assert documented == {*Handlers.PUBLIC, *Handlers.FOLDER_ONLY, *REPLIES, "heartbeat"}
