"""Properties of the parsers and of the MIDI arithmetic."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retimbre.errors import RetimbreError
from retimbre.settings import SETTINGS
from retimbre_bridge.midimap import CONTROLLABLE, TARGETS, MidiMap, parse_map, value_at
from retimbre_bridge.protocol import JobFolder, Message, from_lines, to_lines
from retimbre_bridge.transports.folder import FolderPeer
from retimbre_bridge.transports.midi_input import match
from retimbre_bridge.transports.osc import decode, encode
from serving import datagram

fields = st.one_of(
    st.text(), st.text("%09AD\t\r\n\x0b\x85\u2028"), st.binary().map(lambda raw: raw.decode(errors="surrogateescape"))
)


@given(st.lists(st.lists(fields, max_size=5), max_size=4))
def test_any_text_survives_a_job_file(rows):
    messages = [Message.of("x", *row) for row in rows]
    data = to_lines(messages)
    assert from_lines(data) == messages and data.count(b"\n") == len(messages)


@given(st.sampled_from([b"", b"/a\0\0,", b"#bundle\0" + bytes(8)]), st.binary(max_size=40))
def test_any_datagram_decodes_to_messages_or_to_nothing(head, tail):
    assert all(message.address.startswith("/") for message in decode(head + tail))


def test_nested_bundles_keep_their_order():
    def bundle(*parts):
        return b"#bundle\0" + bytes(8) + b"".join(len(part).to_bytes(4) + part for part in parts)

    a, b, c = (datagram("ping", id_) for id_ in "abc")
    assert [message.arguments for message in decode(bundle(a, bundle(b, b"junk"), c))] == [("a",), ("b",), ("c",)]


@given(fields, st.integers(1, 5000))
def test_a_reply_fits_a_datagram_and_is_still_text(text, times):
    data = encode(Message.of("error", "i" * 64, "missing_backbone", text * times))
    assert len(data) < 4096 and len(next(decode(data)).arguments) == 3


def test_a_reply_that_could_not_be_written_is_kept_for_another_try(tmp_path):
    unsent, done = {}, Message.of("done", "a")
    peer = FolderPeer(JobFolder(tmp_path), tmp_path / "later" / "a.msg", unsent)
    peer.send(done)
    assert unsent == {peer: [done]}
    peer.path.parent.mkdir()
    peer.send(*unsent[peer])
    assert not unsent and from_lines(peer.path.read_bytes()) == [done]


@pytest.mark.parametrize("name", [name for name in CONTROLLABLE if name in SETTINGS])
def test_a_controller_sweeps_a_settings_legal_values(name):
    setting = SETTINGS[name]
    values = [value_at(setting, position) for position in range(128)]
    assert [setting.parse(value) for value in values] == values
    if setting.choices:
        assert tuple(dict.fromkeys(values)) == setting.choices[: 4 if name == "method" else None]
    else:
        assert values == sorted(values)
        ends = setting.travel[:2] if setting.travel else (setting.low, 127 if name == "seed" else setting.high)
        assert (values[0], values[-1]) == ends


@given(st.lists(st.tuples(st.sampled_from(TARGETS), st.none() | st.integers(18, 40)), min_size=1))
def test_learning_never_gives_one_control_two_jobs(bindings):
    midi_map = MidiMap()
    for target, number in bindings:
        midi_map = midi_map.bind(target, number)
        assert midi_map.number_of(target) == number
    assert all(len(set(table.values())) == len(table) for table in (midi_map.controllers, midi_map.notes))
    assert parse_map(midi_map.model_dump_json()) == midi_map


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2}', "a newer Retimbre"),
        ('{"controllers": {"start": 1}}', "'start' is no setting"),
        ('{"notes": {"again": 128}}', "notes again"),
        ('{"chanel": 1}', "chanel"),
        ("[]", "top level"),
    ],
)
def test_a_faulty_map_names_its_fault(text, cause):
    with pytest.raises(RetimbreError, match=cause):
        parse_map(text)


@pytest.mark.parametrize(
    ("wanted", "names", "found"),
    [
        ("Keys:Keys MIDI 1 20:0", ["Keys:Keys MIDI 2 24:1", "Keys:Keys MIDI 1 24:0"], "Keys:Keys MIDI 1 24:0"),
        ("Keys:Keys MIDI 1", ["Keys:Keys MIDI 2 24:1"], None),
        ("Pad", ["Pad Mini", "Pad"], "Pad"),
        ("launch", ["Through", "Launchkey 49"], "Launchkey 49"),
        ("IAC Driver Bus 1", ["IAC Driver Bus 2"], None),
    ],
)
def test_finding_a_port_again(wanted, names, found):
    assert match(wanted, names) == found


def test_the_default_map_has_every_sound_setting_and_leaves_bank_select_alone():
    controllers = MidiMap().controllers
    assert list(controllers) == [*(name for name, setting in SETTINGS.items() if setting.sound), "any_method"]
    assert len(set(controllers.values())) == len(controllers)
    assert (controllers["strength"], controllers["loop"]) == (20, 29) and not {0, 32} & set(controllers.values())
