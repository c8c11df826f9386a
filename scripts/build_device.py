"""Build max_for_live/Retimbre.amxd: `python scripts/build_device.py`. Run it after a change to its js or a setting."""

import hashlib
import json
import math
import struct
from pathlib import Path
from typing import Any

from retimbre.front_row import FRONT_ROW, label_of
from retimbre.settings import SOUND_SETTINGS, Setting
from retimbre_bridge.protocol import DEFAULT_PORT

DEVICE = Path(__file__).parents[1] / "max_for_live" / "Retimbre.amxd"
# In order of use.
SOURCES = ("lom", "warp", "notes", "clips", "shaping", "stretch", "tracks", "placing", "key", "link", "device")
CREATED = 3590052493  # in seconds since 1904; fixed, so that the same sources give the same bytes
AUTO = "Auto"
# A parameter's type, visibility and unit, as Live numbers them
FLOAT = 0
ENUM = 2
BLOB = 3
STORED = 1
HIDDEN = 2
WHOLE = 0
PERCENT = 5
# As in the devices that Max itself freezes
AUDIO_EFFECT = b"aaaa"
FROZEN = 7
MAIN_PATCHER = 17

# In pixels. The style and the buttons are on the left, then the front row, and past FOLDED what Advanced unfolds.
HEIGHT = 169
MARGIN = 8
LEFT = 184
FRONT_DIAL = 82
DIAL = 68
DIAL_HEIGHT = 48
DIAL_ROWS = 3
CAPTION = 54
FIELD = 84
FIELD_PITCH = 22
FIELD_ROWS = 7
FOLDED = LEFT + FRONT_DIAL * len(FRONT_ROW) + MARGIN
ADVANCED = 92  # the width of its button

Rect = tuple[int, int, int, int]
PORTS = {  # inlets, and the types of the outlets
    "plugin~": (2, ["signal", "signal"]),
    "plugout~": (2, ["signal", "signal"]),
    "live.thisdevice": (1, ["bang", "int", "int"]),
    "js": (1, [""] * 12),
    "udpsend": (1, []),
    "udpreceive": (1, [""]),
    "deferlow": (1, [""]),
    "prepend": (1, [""]),
    "t": (1, ["bang", "bang", "outputvalue"]),
    "pattr": (1, ["", "", ""]),
    "umenu": (1, ["int", "", ""]),
    "live.dial": (1, ["", "float"]),
    "live.numbox": (1, ["", "float"]),
    "live.menu": (1, ["", "", "float"]),
    "live.text": (1, ["", ""]),
    "live.comment": (1, []),
}
BUTTONS: dict[str, tuple[str, Rect, str]] = {
    "stylize": ("Stylize", (8, 60, 164, 30), "Render the selected audio or MIDI clip in this style, as a new clip."),
    "reseed": ("New seed", (8, 96, 92, 18), "Render the same clip again, as another take."),
    "cancel": ("Cancel", (104, 96, 68, 18), "Stop everything that this device asked for."),
    "learn": ("Learn this clip", (8, 120, 92, 18), "Learn a style from the selected audio clip, under its name."),
    "reveal": ("Show file", (104, 120, 68, 18), "Open the folder of the last result."),
}


class Patcher:
    """Boxes and cords. Each `row` of the patching view reads from left to right."""

    def __init__(self) -> None:
        self.boxes: list[dict[str, Any]] = []
        self.cords: list[dict[str, Any]] = []
        self._x, self._y = 20, -40

    def row(self) -> None:
        self._x, self._y = 20, self._y + 60

    def box(self, kind: str, size: tuple[int, int], **attributes: Any) -> str:
        inlets, outlets = PORTS[kind]
        box = {"id": f"obj-{len(self.boxes) + 1}", "maxclass": kind, "numinlets": inlets, "numoutlets": len(outlets)}
        box |= {"outlettype": outlets} if outlets else {}
        self.boxes.append(box | {"patching_rect": [self._x, self._y, *size]} | attributes)
        self._x += size[0] + 20
        return str(box["id"])

    def new(self, text: str, **attributes: Any) -> str:
        return self.box(text.split()[0], (20 + 7 * len(text), 22), maxclass="newobj", text=text, **attributes)

    def show(self, kind: str, rect: Rect, **attributes: Any) -> str:
        return self.box(kind, rect[2:], presentation=1, presentation_rect=list(rect), **attributes)

    def wire(self, source: str, destination: str, outlet: int = 0, inlet: int = 0) -> None:
        self.cords.append({"source": [source, outlet], "destination": [destination, inlet]})
        fan = [cord for cord in self.cords if cord["source"] == [source, outlet]]
        for order, cord in enumerate(fan if len(fan) > 1 else []):
            cord["order"] = order

    def to_json(self, script: str) -> dict[str, Any]:
        parameters = {
            box["id"]: [valueof["parameter_longname"], valueof["parameter_shortname"], 0]
            for box in self.boxes
            if (valueof := box.get("saved_attribute_attributes", {}).get("valueof"))
        }
        project = {
            "version": 1, "creationdate": CREATED, "modificationdate": CREATED, "viewrect": [0, 0, 300, 500],
            "autoorganize": 1, "hideprojectwindow": 1, "showdependencies": 1, "autolocalize": 0,
            "contents": {"patchers": {}}, "layout": {}, "searchpath": {}, "detailsvisible": 0,
            "amxdtype": int.from_bytes(AUDIO_EFFECT), "readonly": 0, "devpathtype": 0, "devpath": ".", "sortmode": 0,
            "viewmode": 0,
        }  # fmt: skip
        return {
            "fileversion": 1,
            "appversion": {"major": 8, "minor": 6, "revision": 4, "architecture": "x64", "modernui": 1},
            "classnamespace": "box",
            "rect": [60, 80, 1100, 760],
            "openrect": [0, 0, FOLDED, HEIGHT],
            "openinpresentation": 1,
            "devicewidth": float(FOLDED),
            "default_fontsize": 10.0,
            "default_fontname": "Arial Bold",
            "description": "Give a clip the sound of any example, and keep its melody and timing",
            "boxes": [{"box": box} for box in self.boxes],
            "lines": [{"patchline": cord} for cord in self.cords],
            "parameters": parameters | {"parameterbanks": {}, "inherited_shortname": 1},
            "dependency_cache": [{"name": script, "bootpath": ".", "type": "TEXT", "implicit": 1}],
            "latency": 0,
            "autosave": 0,
            "project": project,
        }


def parameter(name: str, about: str, kind: int, *, initial: int | None = None, **values: object) -> dict[str, Any]:
    """A box's attributes. Sets recall a value by its long name, and an enum's by position, so neither may ever change.

    The short name is only what a dial shows.
    """
    values |= {"longname": long_name(name), "shortname": label_of(name), "type": kind}
    values |= {"modmode": 0} | ({} if initial is None else {"initial_enable": 1, "initial": [initial]})
    valueof = {f"parameter_{key}": value for key, value in values.items()}
    attributes = {"varname": name, "annotation_name": label_of(name), "annotation": about, "parameter_enable": 1}
    return attributes | {"saved_attribute_attributes": {"valueof": valueof}}


def long_name(name: str) -> str:
    return name.replace("_", " ").capitalize()


def enum(setting: Setting, items: list[str]) -> dict[str, Any]:
    """Auto comes first, so that a control that was never moved does not override what a style stores."""
    usual = "" if setting.default is None else f", or else {label(setting, setting.default)}"
    about = f"{setting.help} {AUTO} is the style's own value{usual}."
    if label_of(setting.name) != long_name(setting.name):
        about += f" Automation calls it {long_name(setting.name)}."
    return parameter(setting.name, about, ENUM, initial=0, enum=[AUTO, *items], mmax=len(items))


def label(setting: Setting, value: Any) -> str:
    if setting.kind is bool:
        return "on" if value else "off"
    if setting.choices:
        return str(value)
    return f"{100 * value:.0f} %" if (setting.low, setting.high) == (0, 1) else f"{value:g}"


def is_dial(setting: Setting) -> bool:
    return setting.kind is float or (setting.kind is int and setting.high - setting.low <= 100)


def dial(setting: Setting) -> tuple[dict[str, Any], str]:
    """Its attributes, with at most 101 round values, and the message that tells the script how to read a position."""
    step = 1 if setting.kind is int else 10.0 ** math.ceil(math.log10((setting.high - setting.low) / 100))
    low, high, step = setting.travel or (setting.low, setting.high, step)
    values = [round(low + step * n, 4) + 0.0 for n in range(round((high - low) / step) + 1)]
    return enum(setting, [label(setting, value) for value in values]), f"dial {setting.name} {low:g} {step:g}"


def field(setting: Setting) -> tuple[str, dict[str, Any], str, int]:
    """A menu, or a number box whose 0 is Auto: its kind, its attributes, its message and the outlet for that."""
    if setting.kind is int:  # Live's whole numbers stop at 255
        attributes = parameter(setting.name, setting.help, FLOAT, initial=0, mmin=0, mmax=setting.high, unitstyle=WHOLE)
        return "live.numbox", attributes, f"count {setting.name}", 0
    return "live.menu", enum(setting, list(setting.choices or ("off", "on"))), f"option {setting.name}", 1


def dial_rects(names: list[str]) -> tuple[dict[str, Rect], int]:
    """The front row in a line, and the other dials in a grid under Advanced. Also where that grid ends."""
    rects = {name: (LEFT + n * FRONT_DIAL, MARGIN, FRONT_DIAL - 2, DIAL_HEIGHT) for n, name in enumerate(FRONT_ROW)}
    others = [name for name in names if name not in rects]
    columns = math.ceil(len(others) / DIAL_ROWS)
    for n, name in enumerate(others):
        row, column = divmod(n, columns)
        rects[name] = (FOLDED + MARGIN + column * DIAL, MARGIN + row * (DIAL_HEIGHT + 4), DIAL - 2, DIAL_HEIGHT)
    return rects, FOLDED + MARGIN + columns * DIAL


def field_rects(left: int, index: int) -> tuple[Rect, Rect]:
    """Those of a field's caption, and of the field."""
    column, row = divmod(index, FIELD_ROWS)
    x, y = left + MARGIN + column * (CAPTION + FIELD + MARGIN), MARGIN + row * FIELD_PITCH
    return (x, y, CAPTION, 18), (x + CAPTION, y + 2, FIELD, 15)


def patcher(script_name: str) -> dict[str, Any]:
    """Parameters keep the order in which they are made here, wherever they are shown."""
    dials, fields = [s for s in SOUND_SETTINGS if is_dial(s)], [field(s) for s in SOUND_SETTINGS if not is_dial(s)]
    about = "The engine's port, which matters only if it was started with --port or found its usual one taken."
    port = parameter("port", about, FLOAT, initial=DEFAULT_PORT, mmin=1, mmax=65535, unitstyle=WHOLE, invisible=STORED)
    fields.append(("live.numbox", port, "enginePort", 0))
    rects, grid_end = dial_rects([setting.name for setting in dials])
    patch = Patcher()

    patch.row()
    heard, played = patch.new("plugin~"), patch.new("plugout~")
    for channel in (0, 1):
        patch.wire(heard, played, channel, channel)

    # The Live API may be used only on the low-priority thread, so all that the script hears goes through one deferlow.
    patch.row()
    queue = patch.new("deferlow")
    script = patch.new(f"js {script_name}", saved_object_attributes={"filename": script_name, "parameter_enable": 0})
    patch.wire(queue, script)

    def tell(source: str, message: str, outlet: int = 0) -> str:
        prefix = patch.new(f"prepend {message}")
        patch.wire(source, prefix, outlet)
        patch.wire(prefix, queue)
        patch.row()
        return source

    sender = patch.new(f"udpsend 127.0.0.1 {DEFAULT_PORT}")
    receiver = tell(patch.new("udpreceive 17999 @quiet 1"), "reply")  # the script chooses the true port
    loaded, recall = patch.new("live.thisdevice"), patch.new("t b b outputvalue")
    patch.wire(loaded, recall)
    tell(recall, "ready")

    # A live.menu cannot be refilled, and would store a position. So a plain menu shows the styles, and a pattr
    # stores the chosen one's name.
    def style_menu(name: str, rect: Rect, about: str) -> tuple[str, str]:
        menu = tell(patch.show("umenu", rect, varname=f"{name}s", annotation=about), f"pick {name}")
        stored = parameter(name, "The style's name.", BLOB, invisible=STORED)
        enabled = {"parameter_enable": stored.pop("parameter_enable")}
        store = tell(patch.new(f"pattr {name}", saved_object_attributes=enabled, **stored), f"stored {name}")
        patch.wire(recall, store, 1)
        return menu, store

    style = style_menu("style", (8, 8, 164, 20), "The style.")

    for button, (text, rect, about) in BUTTONS.items():
        attributes = parameter(button, about, ENUM, enum=["val1", "val2"], mmax=1, invisible=HIDDEN)
        tell(patch.show("live.text", rect, mode=0, text=text, texton=text, **attributes), f"press {button}")

    controls = {}
    for setting in dials:
        attributes, message = dial(setting)
        controls[setting.name] = tell(patch.show("live.dial", rects[setting.name], **attributes), message)
    for index, (kind, attributes, message, outlet) in enumerate(fields):
        caption, rect = field_rects(grid_end, index)
        patch.show("live.comment", caption, text=label_of(attributes["varname"]))
        controls[attributes["varname"]] = tell(patch.show(kind, rect, **attributes), message, outlet)
    unfolded = rect[0] + FIELD + MARGIN
    patch.show("live.comment", (8, 34, CAPTION, 18), text="Ramp to")
    about = "A second style, which takes over from the first along the clip."
    ramp = style_menu("ramp", (8 + CAPTION, 33, 164 - CAPTION, 20), about)

    about = "Show the other settings. The number counts those that are not on Auto."
    toggle = parameter("advanced", about, ENUM, initial=0, enum=["off", "on"], mmax=1, invisible=HIDDEN)
    rect = (FOLDED - MARGIN - ADVANCED, 66, ADVANCED, 18)
    advanced = patch.show("live.text", rect, mode=1, text="Advanced", texton="Advanced", **toggle)
    tell(advanced, f"fold {FOLDED} {unfolded}")
    for control in (*controls.values(), advanced):
        patch.wire(recall, control, 2)

    bar = parameter("progress", "How far the job is.", FLOAT, mmin=0, mmax=100, unitstyle=PERCENT, invisible=HIDDEN)
    progress = patch.show("live.numbox", (8, 146, 164, 15), appearance=2, ignoreclick=1, **bar)
    missing, span = "The device's script did not start. Max's console says why.", FOLDED - MARGIN - LEFT
    activity = patch.show("live.comment", (LEFT, 66, span - ADVANCED - 4, 18), varname="activity", text=missing)
    message = patch.show("live.comment", (LEFT, 88, span, 76), varname="message", text=" ", linecount=6)
    outputs = (sender, receiver, activity, message, progress, controls["seed"], *style, *ramp, loaded, advanced)
    for outlet, box in enumerate(outputs):
        patch.wire(script, box, outlet)
    return patch.to_json(script_name)


def freeze(files: list[tuple[str, bytes, int, bytes]]) -> bytes:
    """Max's collective: a header, the files back to back, and their directory. Each is name, type, flags, data."""

    def chunk(tag: bytes, payload: bytes | int) -> bytes:
        data = struct.pack(">I", payload) if isinstance(payload, int) else payload
        return tag + struct.pack(">I", 8 + len(data)) + data

    header, body, directory = struct.Struct(">4sIQ"), b"", b""
    for name, kind, flags, data in files:
        fields: dict[bytes, bytes | int] = {
            b"type": kind, b"fnam": name.encode() + bytes(4 - len(name) % 4), b"sz32": len(data),
            b"of32": header.size + len(body), b"vers": 0, b"flag": flags, b"mdat": CREATED,
        }  # fmt: skip
        directory += chunk(b"dire", b"".join(chunk(*field) for field in fields.items()))
        body += data
    return header.pack(b"mx@c", header.size, header.size + len(body)) + body + chunk(b"dlst", directory)


def build() -> bytes:
    """A frozen .amxd: a run of chunks, each a tag, a length and a payload.

    Max finds a script by its name alone, so the name is made from its text: two releases in one Set cannot mix.
    """
    sources = [(DEVICE.parent / "js" / f"{name}.js").read_text("ascii") for name in SOURCES]
    script = "\n".join([f"var FRONT_ROW = {json.dumps(list(FRONT_ROW))};", *sources]).encode()
    name = f"retimbre_{hashlib.sha256(script).hexdigest()[:8]}.js"
    text = json.dumps({"patcher": patcher(name)}, indent=1).encode() + b"\0"
    frozen = freeze([(DEVICE.name, b"JSON", MAIN_PATCHER, text), (name, b"TEXT", 0, script)])
    chunks = {b"ampf": AUDIO_EFFECT, b"meta": struct.pack("<I", FROZEN), b"ptch": frozen}
    return b"".join(tag + struct.pack("<I", len(payload)) + payload for tag, payload in chunks.items())


if __name__ == "__main__":
    DEVICE.write_bytes(build())
    print(DEVICE)
