"""What the C makes of a host, a state and an engine that are all wrong. test_build.py runs these under sanitizers."""

import ctypes
import os
import random
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from mido import Message

from retimbre_bridge.plugin.protocol import (
    DOOR,
    GREETING,
    LAUNCH_FILE,
    POLL,
    REPORT,
    SIZE,
    VERSION,
    WELCOME,
    Role,
    received,
)
from retimbre_bridge.plugin.stored import Stored
from serving import until
from tracks import is_alarm, sung
from vst3_host import Plugin

THEIRS, OURS = bytes(range(32)), bytes(range(100, 132))


@pytest.fixture
def plugin(studio):
    with Plugin(studio.binary) as plugin:
        yield plugin


@pytest.fixture
def mock_engine(tmp_path, monkeypatch):
    """It runs `attend(link, role)` for each connection that has greeted it."""

    @contextmanager
    def serving(attend):
        def take(link):
            with link, suppress(OSError):
                attend(link, GREETING.unpack(received(link, GREETING.size).data)[2])

        def accept():
            with suppress(OSError):
                while True:
                    threading.Thread(target=take, args=[listener.accept()[0]], daemon=True).start()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            (tmp_path / "door").write_bytes(DOOR.pack(listener.getsockname()[1], THEIRS, OURS))
            (tmp_path / LAUNCH_FILE).write_bytes(os.fsencode(tmp_path / "door") + b"\0/bin/true\0")
            monkeypatch.setenv("HOME", str(tmp_path))
            threading.Thread(target=accept, daemon=True).start()
            yield
            listener.shutdown(socket.SHUT_RDWR)

    return serving


def mutated(data, dice):
    data = bytearray(data)
    for _ in range(dice.randint(1, 4)):
        at = dice.randrange(min(len(data), dice.choice([24, 300, 9999])) + 1)
        data[at : at + dice.choice([0, 1, 1, 4, 9999])] = dice.choice([b"", b"\0", b"\xff" * 4, dice.randbytes(2)])
    return bytes(data)


@pytest.mark.parametrize("welcome", [(THEIRS, VERSION), (OURS[:-1] + b"x", VERSION), (OURS, VERSION + 1)])
def test_nothing_is_sent_to_a_port_that_cannot_prove_itself(plugin, mock_engine, welcome):
    heard = []

    def impostor(link, _):
        link.sendall(WELCOME.pack(*welcome))
        heard.append(link.recv(1))

    with mock_engine(impostor):
        plugin.start(offline=False)
        until(lambda: plugin.process(sung()[:512]).any() or len(heard) > 2)
    assert set(heard) == {b""}


def test_an_engine_that_talks_nonsense_cannot_harm_the_host(plugin, mock_engine):
    dice, sessions, menu = random.Random(0), [], b"".join(Stored().parts())

    def babble(link, role):
        link.sendall(WELCOME.pack(OURS, VERSION))
        link.settimeout(0.3)
        if role == Role.AUDIO:
            sessions.append(link)
            while data := link.recv(2**16):
                link.sendall(dice.randbytes(dice.choice([len(data), len(data) // 2 + 1, 3 * len(data)])))
            return
        received(link, SIZE.unpack(received(link, SIZE.size).data)[0])
        for turn in range(dice.randint(2, 4)):
            received(link, POLL.size)
            styles = mutated(menu, dice)
            report = REPORT.pack(0, 0, len(styles)) + styles
            link.sendall(mutated(report, dice) if turn else report)

    with mock_engine(babble):
        plugin.start(offline=False)
        while len(sessions) < 12:
            assert np.isfinite(plugin.process(sung()[:2048])).all()
            assert all(len(plugin.text("Style", slot / 127)) < 128 for slot in range(0, 128, 9))
            plugin.idle()
            time.sleep(0.005)
        assert plugin.load(plugin.save()) and plugin.results == {0}


def test_any_state_is_taken_whole_or_refused_whole(plugin):
    dice, styles = random.Random(1), b"".join(Stored().parts())
    blank, taken = plugin.save(), 0
    good = blank[:12] + struct.pack("<I", len(styles)) + blank[16:] + styles
    for _ in range(400):
        before = plugin.save()
        if plugin.load(mutated(good, dice)):
            taken += 1
            assert all(0 <= plugin.controller.get(one.id) <= 1 for one in plugin.parameters.values())
            assert all(len(plugin.text("Style", slot / 127)) < 128 for slot in (0, 1, 33, 127))
        else:
            assert plugin.save() == before
    assert 40 < taken < 360


def test_every_parameter_reads_back_its_own_text(plugin):
    assert len({one.id for one in plugin.parameters.values()}) == plugin.controller.count()
    assert sum(one.flags & 1 for one in plugin.parameters.values()) <= 64  # or Live would show none of them
    for title, one in plugin.parameters.items():
        for value in (0, 0.013, 0.5, one.default, 1):
            text = plugin.text(title, value)
            assert text and plugin.text(title, plugin.value(title, text)) == text
            assert (
                plugin.text(title, plugin.controller.value(one.id, plugin.controller.plain(one.id, float(value))))
                == text
            )
    spare = ctypes.create_string_buffer(1024)
    for wrong in (-1, 4095, 0x1000 + 16 * 256, 2**31 - 1):
        assert plugin.controller.info(wrong, spare) and plugin.controller.text(wrong, 0.5, spare)
        assert plugin.controller.set(wrong, 0.5) and plugin.factory.class_info_3(wrong, spare)
        assert plugin.mapping.assignment(0, wrong if wrong < 0 else 16, 64, spare)
        assert plugin.component.bus(0, 0, wrong, spare) and plugin.processor.arrangement(wrong, 0, spare)


def test_a_block_with_no_buses_or_with_too_many_notes_is_survived(plugin):
    plugin.start()
    for frames in (0, 64, -5):
        assert plugin.processor.process(struct.pack("5i7P", 2, 0, frames, 0, 0, *[0] * 7)) == 0
    flood = [(600, Message("note_on", note=number % 128)) for number in range(5000)]
    assert is_alarm(plugin.process(sung(), flood)[1024:])
