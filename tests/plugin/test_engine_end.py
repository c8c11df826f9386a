"""What the engine makes of connections, blocks and stored styles that are all wrong."""

import socket
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retimbre.errors import RetimbreError
from retimbre_bridge.plugin.parameters import CONTROLLER_IDS, NOTE_IDS, PARAMETERS, SLOTS
from retimbre_bridge.plugin.protocol import (
    BLOCK,
    DOOR,
    EVENT,
    GREETING,
    POLL,
    SIZE,
    VERSION,
    WELCOME,
    Flag,
    Role,
    door_in,
    received,
)
from retimbre_bridge.plugin.stored import Stored, read_stored
from retimbre_bridge.plugin.track import blocks_in, joined
from tracks import is_same, streamed, sung
from vst3_host import Plugin

NAMES = st.sampled_from(["", "a", "Zoë 🎻", "二胡"])
STORED = st.builds(
    lambda names, held: Stored(
        ("first", *names, *[""] * (SLOTS - 1 - len(names))),
        tuple((slot, np.frombuffer(data, np.uint8)) for slot, data in held.items()),
    ),
    st.lists(NAMES, max_size=5),
    st.dictionaries(st.integers(0, SLOTS - 1), st.binary(max_size=9), max_size=3),
)


def as_bytes(stored):
    return b"".join(stored.parts())


def block_of(audio, events=(), flags=0, channels=2, rate=48_000, latency=688):
    head = BLOCK.pack(len(audio), len(events), flags, channels, rate, latency)
    return head + b"".join(EVENT.pack(*event) for event in events) + audio.tobytes()


@given(STORED, st.integers(0, 400), st.integers(0, 5), st.binary(max_size=4))
def test_stored_styles_come_back_whole_or_are_refused(stored, at, length, other):
    data = as_bytes(stored)
    assert as_bytes(read_stored(np.frombuffer(data, np.uint8))) == data
    changed = data[:at] + other + data[at + length :]
    try:
        assert as_bytes(read_stored(np.frombuffer(changed, np.uint8))) == changed
    except RetimbreError as error:
        assert error.code == "bad_preset"


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 200))
def test_blocks_are_the_same_however_they_arrive(sizes, piece):
    audio = np.arange(2 * sum(sizes), dtype="<f4").reshape(-1, 2)
    data = b"".join(block_of(part, [(0, 5, 1)]) for part in np.split(audio, np.cumsum(sizes)[:-1]))
    waiting, blocks = bytearray(), []
    for at in range(0, len(data), piece):
        waiting += data[at : at + piece]
        blocks += blocks_in(waiting)
    (whole,) = joined(iter(blocks))
    assert not waiting and np.array_equal(whole.audio, audio)
    assert [frame for frame, *_ in whole.events] == np.cumsum([0, *sizes[:-1]]).tolist()


@pytest.fixture
def plugin(studio):
    """While it is there, so is the engine. It has to sound right at the end."""
    with Plugin(studio.binary) as plugin:
        latency = plugin.start()
        first = plugin.process(sung()[:1024])
        yield plugin
        assert is_same(np.concatenate([first, plugin.process(sung()[1024:])]), streamed(sung(), latency))
    assert "Traceback" not in (studio.home / "engine.log").read_text()


def connection(studio, role, *, proof=None, version=VERSION):
    port, theirs, _ = DOOR.unpack(door_in(studio.home).read_bytes())
    link = socket.create_connection(("127.0.0.1", port), 60)
    link.sendall(GREETING.pack(proof or theirs, version, role, 1, 1))
    return link


def rest_of(link):
    try:
        link.shutdown(socket.SHUT_WR)
        return link.makefile("rb").read()
    except ConnectionError:
        return b""


def test_a_client_without_the_key_is_told_nothing(studio, plugin):
    ours = DOOR.unpack(door_in(studio.home).read_bytes())[2]
    for proof in (bytes(32), ours):
        with connection(studio, Role.CONTROL, proof=proof) as link:
            assert rest_of(link) == b""
    with connection(studio, Role.CONTROL, version=VERSION + 1) as link:
        assert rest_of(link) == WELCOME.pack(ours, VERSION)


def test_a_plugin_that_talks_nonsense_loses_only_its_own_connection(studio, plugin):
    dice, answered = np.random.default_rng(0), 0
    ids = [*PARAMETERS, 199, CONTROLLER_IDS + 64, CONTROLLER_IDS + 129, NOTE_IDS + 60, NOTE_IDS + 200, 2**32 - 1]
    for nonsense in (SIZE.pack(2**31), SIZE.pack(3) + b"abc" + POLL.pack(SLOTS, 0, 0), dice.bytes(99)):
        with connection(studio, Role.CONTROL) as link:
            link.sendall(nonsense)
            assert len(rest_of(link)) <= WELCOME.size
    with connection(studio, Role.CONTROL) as control:
        control.sendall(SIZE.pack(0) + POLL.pack(0, 0, 0))
        received(control, WELCOME.size + 12)
        for _ in range(60):
            events = [
                (dice.choice([0, 7, 2**32 - 1]), id_, dice.choice([0, 1, 1, 1, 2**31]) if id_ != 200 else 0)
                for id_ in dice.choice(ids, 3)
            ]
            audio = np.frombuffer(dice.bytes(800), "<f4").reshape(-1, 2)
            data = bytearray(
                block_of(audio, events, Flag.RESET | Flag.OFFLINE, latency=20_000)
                + block_of(audio, flags=Flag.OFFLINE, latency=20_000)
            )
            if dice.random() < 0.4:
                struct.pack_into("<I", data, 4 * dice.integers(6), dice.choice([0, 3, 2**16, 2**32 - 1]))
            with connection(studio, Role.AUDIO) as link:
                link.sendall(data)
                played = np.frombuffer(rest_of(link)[WELCOME.size :], "<f4")
            answered += len(played) == 400
            assert np.isfinite(played).all()
    assert 10 < answered < 50
