"""The plug-in's sound is a `Stream`'s, sample for sample, and exactly as late as it says."""

import numpy as np
import pytest
from mido import Message

from tracks import RATE, is_same, streamed, sung
from vst3_host import LATENCY_CHANGED, Plugin


@pytest.fixture
def effect(studio):
    with Plugin(studio.binary) as plugin:
        yield plugin


@pytest.fixture
def instrument(studio):
    with Plugin(studio.binary, instrument=True) as plugin:
        yield plugin


@pytest.mark.parametrize(
    ("rate", "block", "channels"),
    [(48_000, 128, (2, 2)), (44_100, 333, (1, 1)), (96_000, 20_000, (1, 2)), (22_050, 32, (2, 2))],
)
def test_a_bounce_is_the_stream(effect, rate, block, channels):
    latency, audio = effect.start(rate, block, channels), sung(rate, channels[0])
    wanted = streamed(np.broadcast_to(audio, (len(audio), channels[1])), latency, rate=rate)
    assert is_same(effect.process(audio), wanted) and effect.results == {0}


def test_blocks_may_be_of_any_size_and_each_bounce_starts_afresh(effect):
    latency, audio = effect.start(), sung()
    sizes = np.random.default_rng(0).integers(1, 513, 1000).tolist()
    first = effect.process(audio, sizes=sizes)
    effect.start()
    assert is_same(first, streamed(audio, latency)) and is_same(effect.process(audio), first)


@pytest.mark.parametrize("hear", ["line", "chords", "drums"])
@pytest.mark.parametrize("look_ahead", ["short", "full"])
def test_the_dry_sound_is_as_late_as_is_reported(effect, hear, look_ahead):
    usual, audio = effect.start(44_100), sung(44_100) / 2
    effect.set("Hear", hear)
    effect.set("Full look-ahead", "On" if look_ahead == "full" else "Off")
    effect.set("Mix", "0")
    latency = effect.start(44_100)
    assert (LATENCY_CHANGED in effect.restarts) == (latency != usual) == ((hear, look_ahead) != ("line", "short"))
    assert np.allclose(effect.process(audio)[latency:], audio[:-latency], atol=1e-6)


def test_automation_of_dials_and_of_the_style_is_on_its_frame(effect):
    effect.set("Transpose", "-5")
    latency, audio = effect.start(), sung()
    moves = [(9001, "Mix", "40.5"), (9100, "Mix", "70"), (30_011, "Style", "chiptune"), (50_000, "Transpose", "0")]
    changes = [{"mix": 0.405}, {"mix": 0.7}, {"style": "chiptune"}, {"transpose": 0}]
    events = [(move[0], change) for move, change in zip(moves, changes, strict=True)]
    assert is_same(effect.process(audio, moves), streamed(audio, latency, events=events, transpose=-5))


def test_a_dial_at_its_default_is_the_styles_own_until_that_is_turned_off(effect):
    effect.set("Style", "robot-voice")
    latency, audio = effect.start(), sung()
    assert is_same(effect.process(audio), streamed(audio, latency, "robot-voice"))
    effect.set("Style's own dials", "Off")
    effect.start()
    assert is_same(effect.process(audio), streamed(audio, latency, "robot-voice", words=0, follow_pitch=0.7))


def test_notes_bend_and_pedal_are_on_their_frames(instrument):
    """A block's controllers come apart from its notes, so each frame's order has to be found again."""
    events = [
        *((100, Message("control_change", control=n, value=value)) for n, value in ((101, 0), (100, 0), (6, 12))),
        (100, Message("pitchwheel", pitch=-4096)),
        (100, Message("note_on", note=60, velocity=100)),
        (7000, Message("note_off", note=60)),
        (7000, Message("control_change", control=64, value=127)),
        (7000, Message("note_on", note=64, velocity=1)),
        (7000, Message("note_off", note=64)),
        (20_001, Message("pitchwheel", pitch=8191)),
        (30_000, Message("control_change", control=64, value=0)),
    ]
    latency, silence = instrument.start(), np.zeros((RATE, 2), np.float32)
    wanted = streamed(silence, latency, events=events, listen=False)
    assert is_same(instrument.process(silence, events), wanted)


def test_mpe_bends_each_note_by_itself(instrument):
    zone = [(0, Message("control_change", control=n, value=value)) for n, value in ((101, 0), (100, 6), (6, 15))]
    events = [
        (10, Message("note_on", channel=9, note=60, velocity=90)),
        (10, Message("note_on", channel=2, note=67, velocity=90)),
        (9000, Message("pitchwheel", channel=9, pitch=512)),
    ]
    instrument.set("MPE", "On")
    latency, silence = instrument.start(), np.zeros((RATE // 2, 2), np.float32)
    wanted = streamed(silence, latency, events=zone + events, listen=False)
    assert is_same(instrument.process(silence, events), wanted)
    assert not is_same(wanted, streamed(silence, latency, events=events, listen=False))


def test_the_effect_takes_notes_for_words_on_chords(effect):
    events = [(500, Message("note_on", note=key, velocity=90)) for key in (48, 55, 64)]
    effect.set("Words", "100")
    latency, audio = effect.start(), sung()
    assert is_same(effect.process(audio, events), streamed(audio, latency, events=events, words=1))


def test_a_host_is_told_which_channels_work(effect):
    assert [effect.arrange(*pair) for pair in ((2, 1), (6, 6), (1, 6), (1, 2))] == [False, False, False, True]
