"""A small VST3 host, which can put any event on any frame, and call the plug-in live or offline."""

import ctypes as c
import struct
from types import SimpleNamespace

import numpy as np

POINTER, INT, DOUBLE = c.c_void_p, c.c_int32, c.c_double
LATENCY_CHANGED, TITLES_CHANGED = 8, 16
_IDS = {
    "component": "E831FF31F2D54301928EBBEE25697802",
    "processor": "42043F99B7DA453CA569E79D9AAEC33D",
    "controller": "DCD7BBE37742448DA874AACC979C759E",
    "mapping": "DF0FF9F749B74669B63AB7327ADBF5E5",
    "handler2": "F040B4B3A36045ECABCDC045B4D5A2CC",
}
_SPEAKERS = {1: 1 << 19, 2: 3, 6: 63}
_METHODS = {
    "factory": "info count class_info create class_info_2 class_info_3",
    "component": "initialize terminate controller io_mode buses bus routing activate set_active set_state get_state",
    "processor": "arrange arrangement sample_size latency set_up set_processing process tail",
    "controller": "initialize terminate component_state set_state get_state count info text parse plain value get set "
    "set_handler view",
    "mapping": "assignment",
}


class Interface:
    """One of the plug-in's. Floats go as doubles, and whole numbers and pointers as they are."""

    def __init__(self, kind, address):
        self.address, self._names = address, ["query", "retain", "release", *_METHODS[kind].split()]

    def __getattr__(self, name):
        function = c.cast(self.address, c.POINTER(c.POINTER(POINTER)))[0][self._names.index(name)]

        def call(*arguments):
            kinds = [DOUBLE if isinstance(one, float) else POINTER for one in arguments]
            result = DOUBLE if name in ("plain", "value", "get") else INT
            return c.CFUNCTYPE(result, POINTER, *kinds)(function)(self.address, *arguments)

        return call


class Callbacks:
    """One of the host's objects. Each method is its argument types, after `self`, and its function."""

    def __init__(self, *methods, query=lambda *_: -1):
        methods = [((POINTER, POINTER), query), ((), lambda: 1), ((), lambda: 1), *methods]
        self._functions = [
            c.CFUNCTYPE(c.c_int64, POINTER, *kinds)(lambda _, *given, run=run: run(*given) or 0)
            for kinds, run in methods
        ]
        self._table = (POINTER * len(methods))(*(c.cast(one, POINTER) for one in self._functions))
        self._object = POINTER(c.addressof(self._table))
        self.address = c.addressof(self._object)


def put(address, layout, *values):
    c.memmove(address, data := struct.pack(layout, *values), len(data))


def answer_of(method, kind, *arguments):
    """What it writes through its last argument."""
    answer = kind()
    assert method(*arguments, c.byref(answer)) == 0, arguments
    return answer.value


def text_of(data):
    return bytes(data).decode("utf-16-le", "replace").partition("\0")[0]


class Plugin:
    """`restarts` has the flags of each that it asked for, and `readings` each value that a block gave back."""

    def __init__(self, binary, *, instrument=False):
        self._library = c.CDLL(str(binary))
        self._library.GetPluginFactory.restype = POINTER
        self.factory, info = Interface("factory", self._library.GetPluginFactory()), c.create_string_buffer(116)
        assert self.factory.class_info(int(instrument), info) == 0
        made = answer_of(self.factory.create, POINTER, info.raw[:16], bytes.fromhex(_IDS["component"]))
        self.component, self.is_instrument = Interface("component", made), instrument
        for kind in ("processor", "controller", "mapping"):
            setattr(self, kind, Interface(kind, answer_of(self.component.query, POINTER, bytes.fromhex(_IDS[kind]))))
        self.restarts, self.readings, self.is_dirty, self.results = [], [], False, set()
        self._marker = Callbacks(((c.c_uint8,), lambda dirty: setattr(self, "is_dirty", bool(dirty))))

        def query(id_, found):
            return (
                put(found, "P", self._marker.address) if c.string_at(id_, 16).hex().upper() == _IDS["handler2"] else -1
            )

        self._handler = Callbacks(*[((), int)] * 3, ((INT,), self.restarts.append), query=query)
        assert self.component.initialize(None) == self.controller.set_handler(self._handler.address) == 0
        self.parameters = {one.title: one for one in map(self._info, range(self.controller.count()))}
        self._pending, self._points, self._notes = [], [], []
        self._make_lists()

    def _info(self, index):
        info = c.create_string_buffer(792)
        assert self.controller.info(index, info) == 0
        id_, title, _, units, steps, default, _, flags = struct.unpack("I256s256s256sidii", info.raw)
        return SimpleNamespace(
            id=id_, title=text_of(title), units=text_of(units), steps=steps, default=default, flags=flags
        )

    def _make_lists(self):
        def point(index, frame, value):
            put(frame, "i", self._queue[1][index][0])
            put(value, "d", self._queue[1][index][1])

        def choose(index):
            self._queue = self._points[index]
            return self._in_queue.address

        def add(id_, _):
            self._queue = c.c_uint32.from_address(id_).value, []
            return self._in_queue.address

        self._in_queue = Callbacks(
            ((), lambda: self._queue[0]),
            ((), lambda: len(self._queue[1])),
            ((INT, POINTER, POINTER), point),
            ((INT, DOUBLE, POINTER), lambda _, value, __: self.readings.append((self._queue[0], value))),
        )
        self._changes = Callbacks(((), lambda: len(self._points)), ((INT,), choose), ((POINTER, POINTER), add))
        self._events = Callbacks(
            ((), lambda: len(self._notes)), ((INT, POINTER), lambda index, to: put(to, "48s", self._notes[index]))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.component.set_active(0)
        self.component.terminate()
        assert [one.release() for one in (self.mapping, self.controller, self.processor, self.component)][-1] == 0

    def arrange(self, inputs, outputs):
        speakers = [c.byref(c.c_uint64(_SPEAKERS[count])) for count in (inputs, outputs)]
        return self.processor.arrange(speakers[0], int(not self.is_instrument), speakers[1], 1) == 0

    def start(self, rate=48000, block=512, channels=(2, 2), *, offline=True):
        """Return the latency."""
        self.rate, self.block, self.channels, self._mode = rate, block, channels, 2 * offline
        self.component.set_active(0)
        assert self.arrange(*channels)
        assert self.processor.set_up(struct.pack("iiid", self._mode, 0, block, rate)) == 0
        assert self.component.set_active(1) == self.processor.set_processing(1) == 0
        return self.processor.latency()

    def text(self, title, value=None):
        id_ = self.parameters[title].id
        text = c.create_string_buffer(256)
        assert self.controller.text(id_, self.controller.get(id_) if value is None else float(value), text) == 0
        return text_of(text.raw)

    def value(self, title, text):
        typed = f"{text}\0".encode("utf-16-le")
        return answer_of(self.controller.parse, DOUBLE, self.parameters[title].id, typed)

    def set(self, title, text):
        """As a user does: on the controller at once, and in the next block."""
        assert self.controller.set(self.parameters[title].id, self.value(title, text)) == 0
        self._pending.append((0, self.parameters[title].id, self.value(title, text)))

    def idle(self):
        """Hand the controller what the blocks gave back, as a host's own thread does."""
        for id_, value in self.readings:
            self.controller.set(id_, value)
        self.readings.clear()

    def save(self):
        parts = []

        def write(data, size, written):
            parts.append(c.string_at(data, size))
            put(written, "i", size)

        stream = Callbacks(((), int), ((POINTER, INT, POINTER), write))
        assert self.component.get_state(stream.address) == 0
        return b"".join(parts)

    def load(self, state):
        """Whether it was taken. It is read in pieces, as some hosts give it."""
        left = memoryview(state)

        def read(data, size, count):
            nonlocal left
            piece, left = bytes(left[: min(size, 50_000)]), left[min(size, 50_000) :]
            put(data, f"{len(piece)}s", piece)
            put(count, "i", len(piece))

        stream = Callbacks(((POINTER, INT, POINTER), read))
        return self.component.set_state(stream.address) == 0

    def _as_event(self, frame, message):
        """A note's bytes, or a parameter's id and value."""
        if message.type in ("note_on", "note_off"):
            is_on, velocity = message.type == "note_on", message.velocity / 127
            body = (0.0, velocity) if is_on else (velocity, 0.0)
            return struct.pack("iidHH4xhhff", 0, frame, 0, 0, not is_on, message.channel, message.note, *body)
        is_bend = message.type == "pitchwheel"
        number, value = (129, (message.pitch + 8192) / 16383) if is_bend else (message.control, message.value / 127)
        return answer_of(self.mapping.assignment, c.c_uint32, 0, message.channel, number), value

    def process(self, audio, events=(), *, rolling=True, sizes=None):
        """In place, as most hosts do. An event is (frame, mido message), or (frame, a parameter's title, text)."""
        sound = np.zeros((self.channels[1], len(audio)), np.float32)
        sound[: self.channels[0]] = np.reshape(audio, (len(audio), -1)).T
        at, sizes, context = 0, iter(sizes or ()), c.create_string_buffer(struct.pack("I", 2 * rolling), 112)
        while at < len(audio):
            frames, points, self._notes = min(next(sizes, self.block), len(audio) - at), {}, []
            changes, self._pending = self._pending, []
            for frame, *what in (one for one in events if at <= one[0] < at + frames):
                if len(what) == 2:
                    changes.append((frame - at, self.parameters[what[0]].id, self.value(*what)))
                elif isinstance(event := self._as_event(frame - at, *what), bytes):
                    self._notes.append(event)
                else:
                    changes.append((frame - at, *event))
            for frame, id_, value in changes:
                points.setdefault(id_, []).append((frame, value))
            self._points = sorted(points.items())
            rows = (POINTER * 2)(*(row[at:].ctypes.data for row in sound))
            buses = [c.create_string_buffer(struct.pack("iQP", count, 0, c.addressof(rows))) for count in self.channels]
            lists = self._changes.address, self._changes.address, self._events.address, 0, c.addressof(context)
            counts = self._mode, 0, frames, int(not self.is_instrument), 1
            self.results.add(self.processor.process(struct.pack("5i7P", *counts, *map(c.addressof, buses), *lists)))
            at += frames
        return sound.T
