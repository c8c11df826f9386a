"""Max, as far as the device uses it. It runs the shipped .amxd cord by cord, with real sockets and the real script."""

import json
import random
import select
import socket
import struct
from collections import deque
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

from hosts.fakes.interpreter import Interpreter, require, wait_until


def chunks_of(data):
    at, chunks = 0, {}
    while at < len(data):
        tag, size = struct.unpack_from("<4sI", data, at)
        chunks[tag], at = data[at + 8 : at + 8 + size], at + 8 + size
    require(at == len(data), "the last chunk runs past the end of the file")
    return chunks


def _entries(data):
    """A frozen device's directory is made of chunks whose size is big-endian, and counts their own 8 bytes."""
    while data:
        tag, size = struct.unpack_from(">4sI", data)
        require(8 <= size <= len(data) and size % 4 == 0, f"{tag} has a wrong size")
        yield tag, data[8:size]
        data = data[size:]


def files_in(device):
    """The files frozen into a device's bytes, by name: the fields of each one's entry, and its `data`."""
    frozen = chunks_of(device)[b"ptch"]
    require(frozen[:8] == b"mx@c\0\0\0\x10", "the device is not frozen")
    [(tag, directory)], files = _entries(frozen[int.from_bytes(frozen[8:16]) :]), {}
    for entry_tag, entry in _entries(directory):
        fields = {key.decode(): value for key, value in _entries(entry)}
        require((tag, entry_tag) == (b"dlst", b"dire") and fields["fnam"].endswith(b"\0"), "a malformed entry")
        start, size = (int.from_bytes(fields[key]) for key in ("of32", "sz32"))
        files[fields["fnam"].rstrip(b"\0").decode()] = fields | {"data": frozen[start : start + size]}
    return files


def patcher_in(device):
    [main] = [file["data"] for file in files_in(device).values() if int.from_bytes(file["flag"]) == 17]
    return json.loads(main.removesuffix(b"\0"))["patcher"]


def valueof(box):
    described = box.get("saved_attribute_attributes", {}).get("valueof", {})
    return {key.removeprefix("parameter_"): value for key, value in described.items()}


def _atom(word):
    with suppress(ValueError):
        return json.loads(word)
    return word


def _in_short_lines(value):
    text = json.dumps(value)
    return "".join(text[at : at + 200] + "\n" for at in range(0, len(text), 200))


class Max:
    """One Max process: its devices share a clock and a table of ports. `lose` picks packets to drop, either way.

    While it `expects_engine`, its clock stops for each ping's answer, so that a busy machine is not taken for silence.
    """

    def __init__(self, song):
        self.expects_engine = True
        self.song, self.devices, self.sockets, self.lose = song, [], {}, lambda address: False

    def add(self, path, saved=None, os="macintosh"):
        self.devices.append(device := Device(self, path, saved or {}, os))
        return device

    def tick(self):
        """A tenth of a second."""
        for port, receiver in list(self.sockets.items()):
            listeners = [device for device in self.devices if device.port == port]
            with suppress(BlockingIOError):
                while message := OscMessage(receiver.recv(4096)):
                    for device in listeners[: None if self.song.answers.shares_ports else 1]:
                        if not self.lose(message.address):
                            device.received.append(message)
                            device.emit(device.box("udpreceive"), 0, [message.address, *message.params])
            if not listeners:
                self.sockets.pop(port).close()
        self.song.tick()
        for device in self.devices:
            device.drain()
            device.run("tick")
            device.drain()

    def wait(self, condition):
        def hurry():
            """Only the engine needs real time."""
            self.tick()
            while any(device.activity.endswith("waiting for Live") for device in self.devices) and not condition():
                self.tick()

        return wait_until(condition, hurry, lambda: [(d.activity, d.message) for d in self.devices])

    def bind(self, port):
        if port not in self.sockets:
            receiver = socket.socket(type=socket.SOCK_DGRAM)
            receiver.setblocking(False)
            try:
                receiver.bind(("127.0.0.1", port))
                self.sockets[port] = receiver
            except OSError:  # Max only prints that
                receiver.close()

    def close(self):
        for closing in (*(device.script for device in self.devices), *self.sockets.values()):
            closing.close()


class Device:
    def __init__(self, host, path, saved, os):
        patcher = patcher_in(path.read_bytes())
        self.host, self.boxes = host, {item["box"]["id"]: item["box"] for item in patcher["boxes"]}
        self.cords = [line["patchline"] for line in patcher["lines"]]
        self.queue, self.sent, self.received, self.opened = deque(), [], [], []
        self.port, self.engine_port, self.width = None, None, patcher["devicewidth"]
        self.listening, self.files_read, self.open_files = [], [], 0
        self.is_ready = self.is_deferred = False
        for box in self.boxes.values():
            box["value"] = saved.get(box.get("varname"), valueof(box).get("initial", [box.get("text", 0)])[0])
            box["value"] = saved.get(box["varname"], 0) if self._kind(box) == "pattr" else box["value"]
        command = ["stdbuf", "-oL", "mujs", Path(__file__).with_suffix(".js"), os]
        self.script = Interpreter(command, _in_short_lines, self._serve)
        with NamedTemporaryFile() as script:  # Collect All and Save copies the device, and nothing beside it
            script.write(files_in(path.read_bytes())[self.box("js")["text"].split()[1]]["data"])
            script.flush()
            self.run("load", script.name)
        if host.song.answers.recalls_at_load:
            for box in filter(self._is_stored, self.boxes.values()):
                self._output(box)
        self.drain()
        self.reload()

    def run(self, *order):
        self.script.run(*order)
        require(not any(self.listening), "a LiveAPI object listens to the Set until its path is cleared")
        require(not self.open_files, "a file was left open")

    def box(self, name):
        return next(box for box in self.boxes.values() if name in (box.get("varname"), self._kind(box)))

    @property
    def activity(self):
        return self.box("activity")["value"]

    @property
    def message(self):
        return self.box("message")["value"].strip()

    @property
    def items(self):
        return self.box("styles").get("items", [])

    @property
    def style(self):
        return self.items[self.box("styles")["value"]]

    def in_view(self):
        """The boxes that Live shows at the device's present width, from left to right."""
        shown = [box for box in self.boxes.values() if box.get("presentation")]
        return sorted(
            (b for b in shown if b["presentation_rect"][0] < self.width), key=lambda b: b["presentation_rect"]
        )

    def saved(self):
        """What a Set stores of the device."""
        return {box["varname"]: box["value"] for box in self.boxes.values() if self._is_stored(box)}

    def reload(self):
        self.is_ready = True
        self.emit(self.box("live.thisdevice"), 0, ["bang"])
        self.drain()

    def press(self, label):
        [box] = [box for box in self.in_view() if box.get("texton") == label]
        box["value"] = int(not box["value"]) if box["mode"] else "bang"
        self._output(box)
        self.drain()

    def until_sent(self, verb):
        """The arguments of the first such request."""
        return self.host.wait(lambda: self.requests(verb))[0]

    def turn(self, name, shown):
        """Move a control until it shows that."""
        box = self.box(name)
        items = box.get("items") or valueof(box).get("enum")
        box["value"] = items.index(shown) if items else shown
        self._output(box)
        self.drain()

    def requests(self, verb):
        return [words[1:] for words in self.sent if words[0] == f"/retimbre/{verb}"]

    def heard(self, kind):
        return any(message.address == f"/retimbre/{kind}" for message in self.received)

    def emit(self, box, outlet, words):
        for cord in self.cords:
            if cord["source"] == [box["id"], outlet]:
                self._receive(self.boxes[cord["destination"][0]], words)

    def drain(self):
        while self.queue:
            self.is_deferred = True
            self.emit(self.box("deferlow"), 0, self.queue.popleft())
            self.is_deferred = False

    def _kind(self, box):
        return box["text"].split()[0] if box["maxclass"] == "newobj" else box["maxclass"]

    def _is_stored(self, box):
        return valueof(box) and valueof(box).get("invisible") != 2

    def _output(self, box):
        if box["maxclass"] == "live.menu":
            self.emit(box, 1, [valueof(box)["enum"][box["value"]]])
        self.emit(box, 0, [box["value"]])

    def _receive(self, box, words):
        kind, arguments = self._kind(box), [_atom(word) for word in box.get("text", "").split()[1:]]
        match kind, *words:
            case "prepend", *_:
                self.emit(box, 0, arguments + words)
            case "deferlow", *_:
                self.queue.append(words)
            case "t", "bang":
                for outlet in reversed(range(len(arguments))):
                    self.emit(box, outlet, ["bang" if arguments[outlet] == "b" else arguments[outlet]])
            case "js", *_:
                require(self.is_deferred, "the script was reached on the high-priority thread")
                self.run("message", *words)
            case "udpreceive", "port", int(port):
                self.port = port
                self.host.bind(port)
            case "udpsend", "port", int(port):
                self.engine_port = port
            case "udpsend", str(address), *values if address.startswith("/"):
                self._send(address, values)
            case "umenu", "clear":
                box["items"] = []
            case "umenu", "append", str(item):
                require(item[0] not in "-(<", f"a menu would not show {item!r} as an item")
                box["items"].append(item)
            case (("umenu" | "live.numbox" | "live.comment"), "set", value):
                box["value"] = value
            case "live.thisdevice", "setwidth", int(width):
                self.width = width
            case "live.text", ("text" | "texton") as state, str(label):
                box[state] = label
            case ("pattr", "bang") | ("live.dial" | "live.menu" | "live.numbox" | "live.text", "outputvalue"):
                self._output(box)
            case ("pattr", str(value)) | ("live.numbox", int(value)):
                box["value"] = value
                self._output(box)
            case _:
                require(False, f"{kind} is not known to understand {words}")

    def _send(self, address, values):
        self.sent.append([address, *values])
        if self.host.song.answers.sends_floats_only:
            values = [value if isinstance(value, str) else float(value) for value in values]
        packet = build_msg(address, values).dgram
        require(len(packet) <= 5096, "udpsend drops a packet this long")
        if not self.host.lose(address):
            with socket.socket(type=socket.SOCK_DGRAM) as sender:  # so a reply to the sender is lost, as in Max
                sender.sendto(packet, ("127.0.0.1", self.engine_port))
            if address == "/retimbre/ping" and self.host.expects_engine and self.port in self.host.sockets:
                select.select([self.host.sockets[self.port]], [], [], 60)

    def _serve(self, name, *arguments):
        script = self.box("js")
        match name, *arguments:
            case "outlet", number, words:
                require(number < script["numoutlets"], f"there is no outlet {number}")
                self.emit(script, number, words)
            case ("build",):
                require(self.is_ready, "the Live API was used before live.thisdevice's bang")
                self.listening.append(False)
                return len(self.listening) - 1
            case "point", serial, where:
                self.listening[serial] = bool(where)
                return self.host.song.find(where)
            case "live", *call:
                return self.host.song.serve(*call)
            case "open", path, "read":
                self.files_read.append(path)
                if not (Path(path).suffix and Path(path).is_file()):  # with no extension, Max looks for one of its own
                    return None
                self.open_files += 1
                return Path(path).read_text()
            case ("close",):
                self.open_files -= 1
            case "loaded", *ports:
                require(ports == [script["numinlets"], script["numoutlets"]], "the script and its box disagree")
            case "repeat", interval:
                require(interval == 100, "the tests take a tick for a tenth of a second")
            case ("random",):
                return random.random()
            case "launchbrowser", url:
                self.opened.append(url)
        return None
