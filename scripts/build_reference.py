"""Fill the tables in docs/ from the settings table, the default MIDI map and the protocol's limits.

Each table stands between `<!-- name -->` and `<!-- /name -->`. Run it after changing any of those.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from retimbre.front_row import FRONT_ROW, label_of
from retimbre.methods.registry import METHODS, TUNINGS
from retimbre.request import MAX_ITERATIONS
from retimbre.settings import MAX_SECONDS, SETTINGS, Setting
from retimbre.styles.examples import MAX_EXAMPLE_SECONDS, MAX_EXAMPLES
from retimbre.styles.format import MAX_BLEND
from retimbre_bridge.midimap import ACTIONS, MidiMap, change_at
from retimbre_bridge.protocol import MAX_REMEMBERED, MAX_REQUEST_BYTES, MAX_WAITING
from retimbre_bridge.server.arguments import MAX_TEXT_BYTES
from retimbre_bridge.server.midi import MAX_LISTENERS

DOCS = Path(__file__).parents[1] / "docs"
PAGES = sorted(path.name for path in DOCS.glob("*.md") if "<!-- /" in path.read_text("utf-8"))
MOST_LISTED = 8  # options of one controller; more would fill the page


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def shown(value: object) -> str:
    return "" if value is None else f"{value:g}" if isinstance(value, float | bool) else str(value)


def meaning(setting: Setting) -> str:
    """Its help, and the methods that it acts on unless that is all of them."""
    if len(setting.methods) == len(METHODS):
        return setting.help
    return f"{setting.help} For {', '.join(setting.methods)}."


def settings_table(*, sound: bool) -> str:
    """Only sound settings have dials, and so labels."""
    rows = [
        (label_of(one.name), f"`{one.name}`", one.span, shown(one.default), meaning(one))
        for one in SETTINGS.values()
        if one.sound == sound
    ]
    first = 0 if sound else 1
    return table(("Dial", "Setting", "Values", "Default", "Meaning")[first:], (row[first:] for row in rows))


def travel(target: str) -> str:
    """What a controller gives on its way from 0 to 127."""
    values = [change[1] if (change := change_at(target, position)) else "nothing" for position in range(128)]
    options = list(dict.fromkeys(values))
    if not isinstance(values[0], bool | str):
        return f"{shown(values[0])} to {shown(values[-1])}"
    if len(options) > MOST_LISTED:
        return f"{options[0]}, {options[1]}, {options[2]} and so on to {options[-1]}, in {len(options)} even steps"
    return ", ".join(f"{shown(value)} from {values.index(value)}" for value in options)


def tables() -> dict[str, str]:
    default = MidiMap()
    stepped = {name: METHODS[name].tuning for name in SETTINGS["steps"].methods if not METHODS[name].backbones}
    return {
        "front": table(
            ("Dial", "Setting", "Does"),
            ((label, f"`{name}`", SETTINGS[name].help) for name, label in FRONT_ROW.items()),
        ),
        "sound": settings_table(sound=True),
        "request": settings_table(sound=False),
        "backbones": table(
            ("Backbone or method", "Guidance", "Steps at draft", "at standard", "at paper, with full strength"),
            (
                (
                    name,
                    shown(tuning.guidance if name in TUNINGS else None),
                    *(tuning.steps(quality, 1) for quality in SETTINGS["quality"].choices),
                )
                for name, tuning in (TUNINGS | stepped).items()
            ),
        ),
        "limits": table(
            ("Limit", "Value"),
            (
                ("Jobs that wait or run", MAX_WAITING),
                ("Ended jobs that `status` remembers", MAX_REMEMBERED),
                ("Length of an input", f"{MAX_SECONDS // 3600} hours"),
                ("Steps of a render", shown(SETTINGS["steps"].high)),
                ("Styles in a blend", MAX_BLEND),
                ("Examples of a style", f"{MAX_EXAMPLES:,} clips, {MAX_EXAMPLE_SECONDS // 60} minutes in all"),
                ("Training iterations", f"{MAX_ITERATIONS:,}"),
                ("Length of a path", f"{MAX_TEXT_BYTES:,} bytes"),
                ("Size of a request file", f"{MAX_REQUEST_BYTES // 2**20} MB"),
                ("Clients that `listen`; the longest silent is dropped", MAX_LISTENERS),
            ),
        ),
        "controllers": table(
            ("Controller", "Dial, and setting", "0 to 127 gives"),
            ((number, f"{label_of(name)}, `{name}`", travel(name)) for name, number in default.controllers.items()),
        ),
        "notes": table(
            ("Note", "Action", "Does"), ((number, f"`{name}`", ACTIONS[name]) for name, number in default.notes.items())
        ),
    }


def filled(page: str) -> str:
    made = tables()
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- /\1 -->",
        lambda found: f"<!-- {found[1]} -->\n{made[found[1]]}\n<!-- /{found[1]} -->",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for path in (DOCS / name for name in PAGES):
        path.write_text(filled(path.read_text("utf-8")), "utf-8", newline="\n")
