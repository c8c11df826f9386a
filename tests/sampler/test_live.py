"""The synth as a stage, and under keys, with no device."""

import mido
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from playing import beat, between, centroid_hz, cents_from, clip, tone
from retimbre import Stream
from retimbre.live.instrument import instrument_of
from retimbre.render.looping import with_loop
from retimbre.score.events import MAX_VOICES, Event, Kind
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.synth.synth import Synth, dial
from retimbre_bridge.play.parts import Assembly, parts_of
from sequences import control, key, midi_file, wheel
from sounds import RATE, decibels, envelope, noise, roughness


def stereo(samples):
    return np.stack([samples, samples], 1)


def style(samples):
    return Preset("style", gather([clip(samples)])[0])


def instrument(preset):
    return instrument_of(Blend.of([(preset, 1)]), Cache())


ORGAN = style(tone(60, 1.2, harmonics=4))
NOTE, KIT, RAIN = map(instrument, (ORGAN, style(beat(["kick", "snare", "hat"])), style(noise(2))))


class Keys:
    def __init__(self, style, rate=RATE):
        self.stream = Stream(style, rate, 2, listen=False)

    def send(self, kind, **values):
        self.stream.send(mido.Message(kind, **values))
        return self

    def on(self, note, velocity=127, **values):
        return self.send("note_on", note=note, velocity=velocity, **values)

    def control(self, control, value):
        return self.send("control_change", control=control, value=value)

    def hear(self, seconds):
        return np.concatenate([self.stream.process(np.zeros((256, 2))) for _ in range(round(seconds * RATE / 256))])


@pytest.fixture
def keys():
    return Keys(NOTE)


@pytest.mark.parametrize(("key", "wheel", "heard"), [(60, 0, 60), (67, 0, 67), (55, 4096, 56), (60, -8192, 58)])
def test_a_key_sounds_at_once_in_tune_and_holds_without_a_click(keys, key, wheel, heard):
    sound = keys.send("pitchwheel", pitch=wheel).on(key).hear(3)[:, 0]
    assert np.flatnonzero(np.abs(sound) > 1e-3)[0] < keys.stream.latency + RATE // 1000
    assert abs(cents_from(between(sound, 2, 3), heard)) < 2
    assert np.ptp(envelope(between(sound, 0.1, 2.9), 4096)) < 0.5 and roughness(sound) < 2e-4


def test_velocity_volume_and_pan_follow_general_midi_without_a_step(keys):
    loud, soft = decibels(Keys(NOTE).on(60).hear(0.5)), decibels(Keys(NOTE).on(60, 64).hear(0.5))
    assert loud - soft == pytest.approx(40 * np.log10(127 / 64), abs=0.05)
    before, after = keys.on(60).hear(0.3), keys.control(10, 0).control(7, 50).hear(0.3)
    assert not after[512:, 1].any() and decibels(before[512:, 0]) - decibels(after[512:, 0]) == pytest.approx(
        9, abs=0.3
    )
    assert roughness(np.concatenate([before, after])[:, 1]) < 2e-4


def test_the_pedal_holds_a_note_until_it_lifts(keys):
    held = keys.on(60).control(64, 127).on(60, 0).hear(1)
    assert decibels(held[-4096:]) == pytest.approx(decibels(held[:4096]), abs=0.5)
    released = keys.control(64, 0).hear(0.3)
    assert roughness(np.concatenate([held, released])[:, 0]) < 2e-4
    assert not released[-512:].any() and not keys.stream.sounding


@pytest.mark.parametrize("channel", [0, 9])
def test_a_drum_plays_to_its_end_and_a_kit_has_it_on_any_channel(channel):
    keys = Keys(KIT)
    sound = keys.on(36, channel=channel).on(36, 0, channel=channel).hear(0.4)
    assert centroid_hz(sound[:, 0]) < 150 and not keys.stream.sounding
    assert np.array_equal(sound, Keys(KIT).on(36, channel=9).hear(0.4))


def test_a_new_style_cuts_no_note_and_plays_the_next(keys):
    keys.on(48).hear(0.1)
    keys.stream.set(style=style(tone(60, 1, harmonics=30)))
    assert abs(cents_from(keys.hear(1)[:, 0], 48)) < 2
    assert not keys.on(48, 0).hear(0.5)[-256:].any() and centroid_hz(keys.on(48).hear(0.5)[:, 0]) > 300


@pytest.mark.parametrize("rate", [22_050, 96_000])
def test_any_rate_is_in_tune(rate):
    assert abs(cents_from(Keys(NOTE, rate).on(67).hear(1)[:, 0], 67 + 12 * np.log2(RATE / rate))) < 2


def played(style, sizes, events):
    synth = Synth(style.patch.banks[0][0], RATE, 2, style.patch.settings)
    synth.send(events)
    return np.concatenate([synth.process(size) for size in sizes])


PHRASE = [
    Event(0.01, Kind.START, 0, 60, 1),
    Event(0.05, Kind.HIT, 1, 38, 1, 0.1, drum=1),
    Event(0.1, Kind.MOVE, 0, bend=7, ramp=0.1),
    dial(0.12, "highs", 0.2),
    dial(0.15, "tone", 0.1, 0.05),
    Event(0.2, Kind.END, 0, 60),
]


@given(st.sampled_from([0, 1]), st.lists(st.integers(0, 3000), min_size=1, max_size=12))
def test_any_size_of_block_gives_the_same_samples(which, sizes):
    patch, sizes = (NOTE, RAIN)[which], [*sizes, 2000]
    whole = played(patch, [sum(sizes)], PHRASE)
    assert whole.any() and np.array_equal(played(patch, sizes, PHRASE), whole)


@given(st.integers(1, len(PHRASE) - 1))
def test_the_future_changes_nothing_that_has_been_played(count):
    frames = round(PHRASE[count].time * RATE) - 64 + Synth.latency - 16
    assert np.array_equal(played(RAIN, [frames], PHRASE[:count]), played(RAIN, [frames], PHRASE))


def test_a_midi_file_sounds_as_the_same_messages_played_live(sampler_engine, tmp_path):
    messages = key(60, 0, 0.5, 90) + key(67, 0.25, 0.75, 40) + wheel(0.375, 3000) + control(0.5, 10, 20)
    path, stream = midi_file(tmp_path / "a.mid", messages, seconds=1.5), Keys(NOTE).stream
    rendered = stylize(sampler_engine, path, [ORGAN], None, {"rate": RATE}).audio[:RATE]
    for time, message in sorted(messages, key=lambda timed: timed[0]):
        stream.send(message, round(time * RATE))
    live = stream.process(np.zeros((RATE + stream.latency, 2)))[stream.latency :]
    assert decibels(live * (np.vdot(live, rendered) / np.vdot(live, live)) - rendered) < decibels(rendered) - 80


def test_a_patch_arrives_whole_with_messages_between_its_parts():
    assembly, arrived = Assembly(), []
    for part in parts_of(NOTE):
        arrived += [assembly.take(part), assembly.take("note")]
    assert set(arrived[:-2:2]) == {None} and set(arrived[1::2]) == {"note"} and len(arrived) > 20
    assert np.array_equal(Keys(arrived[-2]).on(60).hear(0.1), Keys(NOTE).on(60).hear(0.1))


def test_a_flood_of_notes_keeps_to_the_voices_and_under_full_scale(keys):
    for channel in range(9):
        for note in range(128):
            keys.on(note, channel=channel)
    assert 0.5 < np.abs(keys.hear(0.2)).max() < 0.97 and keys.stream.sounding == MAX_VOICES
    for channel in range(9):
        keys.send("control_change", control=123, channel=channel)
    assert not keys.hear(0.3)[-256:].any()


@given(st.integers(30, 100), st.floats(0, 0.6), st.floats(0, 4))
def test_a_loop_has_no_seam_and_no_step_in_level(key, vibrato, decay):
    audio, (start, end) = with_loop(stereo(tone(key, 1.5, harmonics=3, vibrato=vibrato, decay=decay))[:-999], RATE // 4)
    laps = np.concatenate([audio[:end], audio[start:end]])[:, 0]
    levels = envelope(laps[start:], 8192)
    assert (
        roughness(laps) < 2e-4 and np.ptp(levels) < 1 and np.array_equal(audio[end:], audio[start:][: len(audio) - end])
    )
