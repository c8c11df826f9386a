"""A project holds its sound, and what it holds is never trusted."""

import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from playing import clip, line
from retimbre.styles.examples import gather
from retimbre.styles.format import ZONES, Learned, Preset
from retimbre.styles.library import Library
from retimbre_bridge.plugin.parameters import FACTORY_MENU, PARAMETERS
from retimbre_bridge.plugin.slots import MAX_PLAYED
from retimbre_bridge.plugin.stored import Stored, read_stored
from serving import until
from tracks import RATE, is_alarm, is_same, streamed, sung
from vst3_host import TITLES_CHANGED, Plugin

HERE, OWN = Path(__file__).parent, len(FACTORY_MENU)


def own_style(name, harmonics):
    return Preset(name, gather([clip(line([60], harmonics=harmonics))])[0])


def styles_in(state):
    size = struct.unpack_from("<4s3I", state)[3]
    return read_stored(np.frombuffer(state[len(state) - size :], np.uint8))


def state_of(styles, values=()):
    data = b"".join(styles.parts()) if isinstance(styles, Stored) else styles
    pairs = b"".join(struct.pack("<If", *pair) for pair in values)
    return struct.pack("<4s3I", b"RTMB", 1, len(values), len(data)) + pairs + data


def bounced(studio, state, listed=()):
    """Saving waits for the style that plays and not for the menu, so this waits for the `listed` own styles."""
    with Plugin(studio.binary) as plugin:
        assert plugin.load(state)
        latency = plugin.start()
        played = plugin.process(sung())
        until(lambda: all(plugin.text("Style", slot / 127) == name for slot, name in enumerate(listed, OWN)))
        return played, latency, plugin.save()


@pytest.fixture
def library(home):
    library = Library(home)
    yield library
    for file in library.folder.glob("*.safetensors"):
        file.unlink()


def connect(plugin, first_own):
    plugin.start()
    plugin.process(sung()[:512])
    until(lambda: plugin.text("Style", OWN / 127) == first_own)


def test_a_project_sounds_the_same_when_the_library_has_changed(studio, library):
    library.save(mine := own_style("Zoë's 二胡 🎻", 5))
    with Plugin(studio.binary) as plugin:
        connect(plugin, mine.name)
        plugin.set("Style", mine.name)
        plugin.set("Tone", "33.3")
        state = plugin.save()  # at once, with no block between
        plugin.process(sung()[:512])
        plugin.idle()
        assert plugin.is_dirty and TITLES_CHANGED in plugin.restarts
    library.save(own_style(mine.name, 12), overwrite=True)
    library.save(own_style("Added before it", 3))
    played, latency, again = bounced(studio, state, listed := (mine.name, "Added before it"))
    assert is_same(played, streamed(sung(), latency, mine, tone=0.333))
    assert styles_in(again).menu[OWN : OWN + 2] == listed
    library.delete(mine.name)
    assert is_same(bounced(studio, again)[0], played)


def test_a_project_holds_the_styles_that_it_played_and_any_that_the_library_cannot_give_again(studio, library):
    for number in range(MAX_PLAYED + 3):
        library.save(own_style(f"own {number:02}", 2 + number))
    with Plugin(studio.binary) as plugin:
        connect(plugin, "own 00")
        for number in range(MAX_PLAYED + 3):
            plugin.process(sung()[:1024], [(0, "Style", f"own {number:02}")])
            if not number:
                library.delete("own 00")
        until(lambda: sorted(dict(styles_in(plugin.save()).held)) == [OWN, *range(OWN + 3, OWN + MAX_PLAYED + 3)])


def test_a_blend_with_a_learned_style_plays_and_is_held_without_what_was_learned(studio, library):
    facts = Learned(learner="tve", backbone="compact", fingerprint="0" * 16, iterations=1, first_loss=1, loss=1)
    tensors = {"embedding": np.ones((1000, 1, 256), np.float32), "profile": np.ones((ZONES + 2, ZONES), np.float32)}
    learned = replace(own_style("learned", 4), learned=facts, **tensors)
    library.save(Preset("both", settings={"transpose": 2}, parts=((learned, 0.5), (own_style("plain", 9), 0.5))))
    played, latency, state = bounced(studio, state_of(b"", [(200, OWN / 127)]))
    assert is_same(played, streamed(sung(), latency, "both")) and len(state) < learned.embedding.nbytes


def test_an_empty_slot_plays_the_first_style(studio):
    played, latency, _ = bounced(studio, state_of(b"", [(200, 1.0)]))
    assert is_same(played, streamed(sung(), latency))


@pytest.mark.parametrize(
    "styles",
    [
        Stored(held=((0, np.frombuffer(b"\x08" + bytes(99), np.uint8)),)),
        Stored(("../not here", *Stored().menu[1:])),
        b"".join(Stored().parts())[:-9],
        struct.pack("<II", 2, 0) + b"of a later release",
    ],
    ids=["a damaged preset", "a missing style", "cut short", "newer"],
)
def test_styles_that_cannot_be_played_fail_a_bounce_and_are_kept(studio, styles):
    with Plugin(studio.binary) as plugin:
        assert plugin.load(state := state_of(styles))
        plugin.start()
        assert is_alarm(plugin.process(sung())) and 0 not in plugin.results
        until(lambda: plugin.text("Status").startswith("Cannot play"))
        saved = plugin.save()
    if isinstance(styles, Stored):
        kept = styles_in(saved)
        assert kept.menu[0] == styles.menu[0] and kept.parts()[1:] == styles.parts()[1:]
    else:
        assert saved.endswith(state[16:])


def test_a_state_that_cannot_be_read_changes_nothing(studio):
    with Plugin(studio.binary) as plugin:
        plugin.set("Mix", "25")
        good = state_of(Stored(), [(5, 0.5)])
        huge = good[:12] + struct.pack("<I", 2**31) + good[16:]
        for bad in (b"", good[:-1], b"XXXX" + good[4:], good[:4] + b"\x02" + good[5:], huge):
            assert not plugin.load(bad) and plugin.text("Mix") == "25.0"
        assert plugin.load(state_of(b"", [(5, float("nan")), (6, 9e9), (99_999, 1)]))
        assert (plugin.text("Mix"), plugin.text("Tone")) == ("0.0", "100.0")


def test_a_project_of_the_first_release_opens_whole(studio):
    with Plugin(studio.binary) as plugin:
        assert plugin.load((HERE / "state-1.bin").read_bytes())
        shown = [plugin.text(title) for title in ("Style", "Hear", "Full look-ahead", "Tone", "Scale", "Attack")]
        assert shown == ["Short reed", "chords", "On", "33.3", "A minor", "0.05"]
        plugin.start()
        assert np.abs(plugin.process(sung())[RATE // 2 :]).max() > 0.05 and plugin.results == {0}


def test_no_released_parameter_has_changed_its_meaning(tmp_path):
    released = json.loads((HERE / "released_parameters.json").read_text())
    now = {str(id_): [one.name, one.last, one.default, one.low, one.step] for id_, one in PARAMETERS.items()}
    assert {id_: now[id_] for id_ in released["parameters"]} == released["parameters"]
    assert list(FACTORY_MENU[: len(released["menu"])]) == released["menu"]
    assert sorted(FACTORY_MENU) == [entry.name for entry in Library(tmp_path).scan()[0]]
