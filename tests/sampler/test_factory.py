"""The factory styles: what the sampler finds in each, its tuning, its credit and its MIDI program."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from asking import stylize
from playing import between, cents_from
from retimbre.corpus.description import description_of
from retimbre.methods.sampler.prepare import corpus_for
from retimbre.styles.library import FACTORY, Library
from retimbre_bridge.midimap import FIXED_PROGRAMS, MidiMap, style_at
from sequences import key, midi_file
from sounds import RATE

KINDS = {
    "held note": "alto-sax breathy-flute chiptune choir-aah drawbar-organ erhu reese-bass solo-cello string-section "
    "supersaw synth-brass synth-echo warm-pad talking-choir robot-voice talk-box",
    "struck note": "glass-bells guitar soft-harp squelch-bass steel-drum sub-bass tine-piano tuned-tabla upright-bass "
    "wood-marimba",
    "chirps around": "birds",
    "strokes are tuned by resonators": "body-percussion machine-kit rain-shower studio-kit water",
    "noise is tuned by resonators": "high-wind",
}
FOUND = {style: words for words, styles in KINDS.items() for style in styles.split()}
PAGE = Path(__file__).parents[2] / "docs" / "factory.md"
KEYS = (45, 60, 72)
ONE_NOTE_EXAMPLES = "alto-sax erhu guitar solo-cello steel-drum string-section synth-echo upright-bass"
FIRST_TEN = "birds chiptune drawbar-organ erhu glass-bells guitar steel-drum supersaw synth-echo water"


@pytest.fixture(scope="module")
def scale(sampler_engine, tmp_path_factory):
    """KEYS in a style, one each second. They are written two octaves up, where no kit has its drums."""
    written = (key(k + 24, n, n + 0.6) for n, k in enumerate(KEYS))
    notes = midi_file(tmp_path_factory.mktemp("scale") / "a.mid", *written)
    settings = {"rate": RATE, "register": "clip", "loop": True, "transpose": -24}
    return cache(lambda style: stylize(sampler_engine, notes, [style], None, settings).audio.mean(1))


@pytest.mark.parametrize("style", FOUND)
def test_a_style_is_taken_for_what_it_is_and_plays_in_tune(sampler_engine, scale, style):
    found = corpus_for(sampler_engine.library.load(style), sampler_engine.resources.cache)
    assert FOUND[style] in next(description_of(found)) and not found.warnings
    most_cents = 10 if found.pitched else 15  # noise through a resonator peaks at random within its bandwidth
    for at, note in enumerate(KEYS) if style != "birds" else ():  # a chirp glides
        assert abs(cents_from(between(scale(style), at + 0.05, at + 0.6), note)) < most_cents, note


def test_no_two_styles_sound_the_same(scale):
    spectra = np.abs(np.fft.rfft([scale(style) for style in FOUND])) ** 0.5
    assert (np.corrcoef(spectra) - np.eye(len(spectra))).max() < 0.98


def test_every_style_is_tagged_credited_and_listed_and_all_are_small(home):
    entries = Library(home).scan()[0]
    assert {entry.name for entry in entries} == set(FOUND)
    tags = {tag for entry in entries for tag in entry.header.tags}
    assert tags >= {
        "instrument",
        "synth",
        "bowed",
        "blown",
        "plucked",
        "struck",
        "bass",
        "pad",
        "choir",
        "kit",
        "nature",
    }
    credit, page = (FACTORY / "CREDITS.md").read_text("utf-8"), PAGE.read_text("utf-8")
    programs = {name: number for number, name in (*enumerate(FIRST_TEN.split()), *FIXED_PROGRAMS.items())}
    for entry in entries:
        assert entry.name in credit
        assert f"| `{entry.name}` | {programs[entry.name]} | {', '.join(entry.header.tags)} |" in page
    assert sum(entry.path.stat().st_size for entry in entries) < 25e6


@pytest.mark.parametrize("style", ONE_NOTE_EXAMPLES.split())
def test_a_recorded_note_has_its_true_root_and_its_level(sampler_engine, style):
    for example in sampler_engine.library.load(style).examples:
        assert abs(cents_from(example.mono, example.root)) < 10, example.name
        assert 0.1 < example.peak < 1.5


def test_the_mit_notice_comes_with_the_styles():
    credit = (FACTORY / "CREDITS.md").read_text("utf-8")
    assert "2008 Frank Wen" in credit and "Permission is hereby granted" in credit and '"AS IS"' in credit


def test_program_numbers_count_through_the_first_ten_and_the_users_own(home):
    library = Library(home)

    def chosen(*programs):
        return [style_at(program, MidiMap(), library) for program in programs]

    assert chosen(*range(11)) == [*FIRST_TEN.split(), None]
    assert chosen(99, 100, 127) == [None, "alto-sax", None]
    for name in ("Cello", "sub-bass"):  # the second hides a factory style
        library.save(replace(library.load("chiptune"), name=name), overwrite=True)
    assert chosen(*range(12)) == [*FIRST_TEN.split(), "Cello", "sub-bass"]
    assert chosen(*FIXED_PROGRAMS) == list(FIXED_PROGRAMS.values())
