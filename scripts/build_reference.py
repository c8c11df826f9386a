"""Fill the tables in docs/ from the settings table, the default MIDI map and the protocol's limits.

Each table stands between `<!-- name -->` and `<!-- /name -->`. Run it after changing any of those.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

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
PAGES = ("settings.md", "osc.md", "midi.md")


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def shown(value: object) -> str:
    return "" if value is None else f"{value:g}" if isinstance(value, float | bool) else str(value)


def acts_on(setting: Setting) -> str:
    return "all" if len(setting.methods) == len(METHODS) else ", ".join(setting.methods)


def settings_table(*, sound: bool) -> str:
    rows = [
        (
            f"`{setting.name}`",
            f"`--{setting.flag}`",
            setting.span,
            shown(setting.default),
            acts_on(setting),
            setting.help,
        )
        for setting in SETTINGS.values()
        if setting.sound == sound
    ]
    return table(("OSC and Python", "Flag", "Values", "Default", "Acts on", "Meaning"), rows)


def travel(target: str) -> str:
    """What a controller gives on its way from 0 to 127."""
    values = [change[1] if (change := change_at(target, position)) else "nothing" for position in range(128)]
    if isinstance(values[0], bool | str):
        return ", ".join(f"{shown(value)} from {values.index(value)}" for value in dict.fromkeys(values))
    return f"{shown(values[0])} to {shown(values[-1])}"


def tables() -> dict[str, str]:
    default = MidiMap()
    stepped = {name: METHODS[name].tuning for name in SETTINGS["steps"].methods if not METHODS[name].backbones}
    return {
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
            ("Controller", "Setting", "0 to 127 gives"),
            ((number, f"`{name}`", travel(name)) for name, number in default.controllers.items()),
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
