"""A kit's pads: the strokes that they choose, and the pins that everything follows."""

import json
from dataclasses import replace

import mido
import numpy as np
import pysfizz
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import retimbre
from asking import stylize
from playing import beat, between, centroid_hz, clip, drum
from retimbre.corpus.kit import picks_of
from retimbre.corpus.pinning import cut_stroke, lone_length
from retimbre.corpus.survey import corpus_of
from retimbre.errors import RetimbreError
from retimbre.render.sfz import export_sfz
from retimbre.score.general_midi import KIT_KEYS, PADS, pad_of
from retimbre.styles.examples import Example, gather
from retimbre.styles.format import Preset, read_preset
from retimbre.styles.library import Library
from retimbre.styles.pins import Pin
from sequences import key, midi_file
from sounds import RATE, decibels, strongest_hz

BELL_HZ = 930
LOOP = beat(["kick", "hat", "snare", "hat"] * 2)
BELL = (0.3 * np.sin(2 * np.pi * BELL_HZ * np.arange(RATE) / RATE) * np.exp(-np.arange(RATE) / RATE)).astype(np.float32)
BELL_PIN = {"start": 0, "end": round(0.8 * 44_100)}


@pytest.fixture
def library(home):
    """Its `kit` is cut from a loop. A bell lies beside that, which no pad would choose."""
    library = Library(home)
    library.save(Preset("kit", gather([clip(LOOP), clip(BELL), clip(LOOP)])[0]))
    return library


def keyed(style, *notes):
    """A second of a stream in which each key is struck a tenth of a second after the last."""
    stream = retimbre.Stream(style, RATE, listen=False)
    for place, note in enumerate(notes):
        stream.send(mido.Message("note_on", note=note, velocity=127), at=place * RATE // 10)
    return stream.process(np.zeros(RATE))


def is_the_bell(audio):
    """At its pitch, and to the end of the pin, where a drum would have been turned down."""
    rings = decibels(between(audio, 0.6, 0.7)) > decibels(between(audio, 0, 0.1)) - 7
    ends = decibels(between(audio, 0.85, 0.95)) < decibels(between(audio, 0, 0.1)) - 20
    return rings and ends and abs(strongest_hz(between(audio, 0, 0.7)) - BELL_HZ) < 5


def test_midi_streams_clips_and_sfz_follow_a_pin(library, sampler_engine, tmp_path):
    library.pin("kit", Pin(pad="snare", **BELL_PIN), 1)
    pinned = library.load("kit")
    notes = midi_file(tmp_path / "a.mid", key(38, 0, 0.05), seconds=1)
    sampler, snare = pysfizz.Synth(RATE), clip(np.pad(beat(["snare"]), (0, RATE)))
    sampler.load_sfz_file(export_sfz(pinned, tmp_path / "kit.sfz").path)
    rendered = stylize(sampler_engine, notes, [pinned], None, {"rate": RATE, "keep_length": True}).audio.mean(1)
    heard = rendered, keyed(pinned, 38), sampler.render_note(38, 127, 0.01, 1).mean(0)
    assert all(map(is_the_bell, heard)) and not is_the_bell(keyed(pinned, 39)) and not is_the_bell(keyed(pinned, 36))
    played = stylize(sampler_engine, snare, [pinned], None, {"hear": "drums"}).audio.squeeze()
    assert strongest_hz(between(played, 0.25, 0.5)) == pytest.approx(BELL_HZ, abs=5)
    stream = retimbre.Stream(pinned, RATE, hear="drums")
    assert strongest_hz(between(stream.process(snare.samples.squeeze()), 0.27, 0.5)) == pytest.approx(BELL_HZ, abs=5)
    library.unpin("kit", "snare")
    assert not is_the_bell(keyed(library.load("kit"), 38))


def test_a_closed_hat_chokes_the_open_one(library):
    library.pin("kit", Pin(pad="open hat", **BELL_PIN), 1)
    assert is_the_bell(keyed("kit", 46)) and decibels(between(keyed("kit", 46, 36), 0.6, 0.7)) > -45
    assert decibels(between(keyed("kit", 46, 42), 0.6, 0.7)) < decibels(between(keyed("kit", 46), 0.6, 0.7)) - 30


def test_a_kick_with_a_hat_on_it_is_the_kick_and_not_the_snare():
    both = drum("kick") + 1.5 * drum("hat")
    loop = np.concatenate([np.zeros(RATE // 4, np.float32), *[both, drum("hat"), drum("snare"), drum("hat")] * 2])
    strokes = corpus_of(gather([clip(loop)])[0]).strokes
    beats = {pad: round(strokes[pick.stroke].start / 44_100 * 4 - 1) % 4 for pad, pick in picks_of(strokes).items()}
    assert min(stroke.brightness for stroke in strokes) > 60
    assert (beats["kick"], beats["snare"], beats["closed hat"] % 2) == (0, 2, 1)


@pytest.mark.parametrize("name", ["kick", "snare", "hat"])
def test_a_stroke_ends_before_a_softer_one_that_follows_it(name):
    alone = drum(name)[:, None]
    assert lone_length(alone) == len(alone)
    for more in (40, 3000):
        assert len(alone) - 300 <= lone_length(np.r_[alone, drum("snare")[:more, None] / 3]) <= len(alone)


def test_the_toms_rise_and_every_key_has_a_pad():
    low, mid, high = (centroid_hz(keyed("studio-kit", note)) for note in (43, 45, 48))
    assert centroid_hz(keyed("studio-kit", 36)) < low < mid < high
    assert {pad_of(note) for note in KIT_KEYS} == set(range(len(PADS)))


def test_pins_stay_through_a_rename_and_an_export_and_one_replaces_another(library, tmp_path):
    plain = library.load("kit")
    library.pin("kit", Pin(pad="clap", start=11_025, end=20_000))
    library.pin("kit", pin := Pin(pad="clap", **BELL_PIN), 1)
    library.rename("kit", "bell kit")
    library.export("bell kit", file := tmp_path / "kit.safetensors")
    pinned = read_preset(file)
    assert pinned.header.pins == {"clap": (1, pin)}
    assert pinned.digest != plain.digest and pinned.survey_digest == plain.digest


@pytest.mark.parametrize(
    "pins",
    [
        [{"pad": "cowbell", "start": 0, "end": 9}],
        [{"pad": "kick", "start": 9, "end": 9}],
        [{"pad": "kick", "start": 0, "end": 200_000}],
        [{"pad": "kick", "start": 0, "end": 9}] * 2,
    ],
)
def test_a_file_with_a_bad_pin_is_refused(library, tmp_path, pins):
    preset = library.load("kit")
    header = preset.header.model_dump(mode="json")
    header["clips"][0]["pins"] = pins
    arrays = safetensors.numpy.load(preset.to_bytes())
    safetensors.numpy.save_file(arrays, file := tmp_path / "bad.safetensors", {"retimbre": json.dumps(header)})
    with pytest.raises(RetimbreError, match="its clips is not valid"):
        read_preset(file)


def test_silence_and_what_lies_outside_cannot_be_pinned(library):
    preset = library.load("kit")
    library.save(replace(preset, examples=gather([clip(np.pad(BELL, (RATE, 0)))])[0]), overwrite=True)
    for example, end, cause in (0, 1000, "silent"), (0, 200_000, "replaced"), (1, 1000, "replaced"):
        with pytest.raises(RetimbreError, match=cause):
            library.pin("kit", Pin(pad="kick", start=0, end=end), example)
    assert not library.entry("kit").header.pins


@given(st.integers(0, 3000), st.integers(1, 3000), st.sampled_from([(6000,), (6000, 2)]))
def test_any_pin_is_a_finite_stroke(start, length, shape):
    pcm = np.random.default_rng(start).integers(-32768, 32768, shape, np.int16)
    pcm[1000:2500] = 0
    stroke = cut_stroke(Example("noise", pcm), start, start + length)
    assert np.isfinite(stroke.audio).all() and stroke.audio.shape[1] >= length
