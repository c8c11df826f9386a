"""A model's spectrogram as a gain on the draft, what is added to that, and Compact's codec."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal.windows import tukey

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import band_centres, mel_from, spectrogram_of
from retimbre.methods.diffusion.additions import MOST_NOISE_DB, Additions
from retimbre.methods.diffusion.backbones import envelopes
from retimbre.methods.diffusion.gain import BOOST_DB, GainRenderer
from retimbre.system.progress import no_progress
from sounds import RATE, band, decibels, noise, note, roughness, strongest_hz


@pytest.fixture
def gained(tmp_path):
    def render(draft, change, *, rate=RATE, loop=False, is_the_clip=False, **amounts):
        def transform(mels, *_):
            return change(mels)

        transform.batch_size, draft = 2, draft.reshape(len(draft), -1)
        with DiskBuffer(draft.shape[1], tmp_path, loop=loop) as dry, dry.blank(dry.width) as wet:
            dry.append(draft)
            renderer = GainRenderer(transform, torch.device("cpu"), clip=dry if is_the_clip else None, **amounts)
            renderer(dry, wet, rate=rate, frames=len(dry), progress=no_progress)
            return wet.read(0, len(wet)).squeeze()

    return render


def shelf(gain_db, hertz=2000):
    return lambda mels: mels * torch.where(band_centres() > hertz, 10 ** (gain_db / 20), 1)


@pytest.mark.parametrize(("rate", "loop"), [(8000, False), (44_100, True), (96_000, False)])
def test_a_model_that_changes_nothing_returns_the_draft(gained, rate, loop):
    draft = noise(7.01, 2, rate=rate) + note(330, 7.01, rate)[:, None]
    assert decibels(gained(draft, lambda mels: mels, rate=rate, loop=loop) - draft) < decibels(draft) - 40


@pytest.mark.parametrize(("asked", "amount", "got"), [(-6, 1, -6), (4, 1, 4), (-6, 0.5, -3), (-15, 1, -15)])
def test_the_gain_is_the_models_and_goes_on_above_its_top(gained, asked, amount, got):
    draft = note(220, 2, harmonics=2) + noise(2) / 100
    out = gained(draft, shelf(asked), amount=amount)
    for low, high in ((3000, 8000), (12_000, 18_000)):
        assert decibels(band(out, low, high)) - decibels(band(draft, low, high)) == pytest.approx(got, abs=1)


def test_no_gain_buries_a_note_under_what_was_faint(gained, monkeypatch):
    draft = note(220, 2, harmonics=2) + noise(2) / 10
    whole = gained(draft, shelf(80))
    monkeypatch.setattr(Additions, "gate", lambda _, start, stop: np.zeros(stop - start, np.float32))
    before, after, with_additions = (
        decibels(band(x, 3000, 8000)) - decibels(band(x, 200, 240)) for x in (draft, gained(draft, shelf(80)), whole)
    )
    assert 5 < after - before < BOOST_DB[1] and after < with_additions < MOST_NOISE_DB


def test_a_note_under_louder_noise_is_not_cut_away(gained):
    tone, hiss = note(330, 2, harmonics=1), band(noise(2), 100, 6000).astype(np.float32)
    hiss = hiss / 30 + band(hiss, 2000, 4000).astype(np.float32)
    draft = tone * 10 ** ((decibels(band(hiss, 3000, 3050)) - 6 - decibels(tone)) / 20) + hiss
    before, after = (
        decibels(band(x, 320, 340)) - decibels(band(x, 2000, 4000)) for x in (draft, gained(draft, shelf(20, 1000)))
    )
    assert after > before - 4


def test_rumble_may_be_cut_but_is_never_raised(gained):
    draft = note(880, 2, harmonics=2) + band(noise(2), 30, 60).astype(np.float32) * 3
    before, raised, cut = (
        decibels(band(x, 30, 60)) - decibels(band(x, 860, 900))
        for x in (draft, gained(draft, shelf(-12, 300)), gained(draft, shelf(12, 300)))
    )
    assert raised - before < 0.5 and cut - before < -9


def dipping(mels):
    """6 dB down for the 0.1 s that start 0.2 s into each half second. Frame 4 is centred on the clip's start."""
    return mels * torch.where((torch.arange(512) - 4) % 50 // 10 == 2, 0.5, 1)[:, None]


@pytest.mark.parametrize(("decay", "level_amount", "dip_db"), [(25, 1, 6), (25, 0, 0), (0, 1, 0)])
def test_a_moving_level_shapes_notes_on_time_but_leaves_a_held_one_steady(gained, decay, level_amount, dip_db):
    draft = note(330, 2) * 10 ** (-decay * (np.arange(2 * RATE, dtype=np.float32) / RATE % 0.5) / 10)
    out = gained(draft, dipping, level_amount=level_amount)
    before, inside = (decibels(out[at:][:1337]) - decibels(draft[at:][:1337]) for at in (50_800, 53_600))
    assert before - inside == pytest.approx(dip_db, abs=1)


def test_the_drafts_phrasing_is_kept(gained):
    draft = note(330, 4) * 10 ** (-2.5 * (np.arange(4 * RATE, dtype=np.float32) / RATE % 0.5))
    out = gained(draft, lambda mels: mels * torch.where(torch.arange(512) < 204, 1, 0.5)[:, None])
    assert decibels(out[:RATE]) - decibels(out[3 * RATE :]) == pytest.approx(0, abs=0.5)


def test_a_loop_of_any_length_joins_itself(gained):
    frames = RATE + 123
    draft = note(330 * RATE / frames, frames / RATE)
    out = gained(draft, lambda mels: shelf(-12, 900)(mels) * (2 + torch.sin(torch.arange(512) / 7))[:, None], loop=True)
    assert roughness(np.tile(out, 2)) < 1e-3 * np.abs(out).max()


def ringing(mels):
    """Each band falls by 20 dB a second at the fastest."""
    decay = 10 ** (-torch.arange(512) / 100)[:, None]
    return (mels / decay).cummax(1).values * decay


def hissing(mels):
    """All bands are at least 40 dB under the window's peak, even in a silence."""
    return mels.maximum(mels.amax((1, 2), keepdim=True) / 100)


STACCATO = np.pad(note(330, 0.5) * tukey(RATE // 2, 0.04), (RATE // 2, RATE)).astype(np.float32)


def test_a_note_rings_on_at_its_own_pitch_and_in_its_own_place_and_nothing_leads_it(gained):
    left, right = gained(np.outer(STACCATO, [1, 0]).astype(np.float32), ringing).T
    ring = left[RATE + 4000 : RATE + 16_000]
    assert -20 < decibels(ring) - decibels(STACCATO[RATE // 2 : RATE]) < -3
    assert strongest_hz(ring) == pytest.approx(330, abs=4) and not right.any()
    assert decibels(left[: RATE // 2 - 40]) < decibels(ring) - 50


def test_the_last_notes_ring_does_not_swell_ahead_of_the_next(gained):
    draft = np.concatenate([STACCATO[: RATE + RATE // 4], STACCATO[RATE // 2 :]])
    out = gained(draft, lambda mels: shelf(30, 900)(mels))
    assert decibels(out[RATE + RATE // 8 : RATE + RATE // 4 - 40]) < decibels(out) - 50


def test_a_dial_that_shapes_the_notes_leaves_them_no_ring(gained):
    ring, without = (gained(STACCATO, ringing, level_amount=amount)[RATE + 4000 :] for amount in (1, 0))
    assert decibels(without) < decibels(ring) - 20


def test_noise_is_added_between_the_partials_and_stays_under_them(gained):
    draft = note(880, 2, harmonics=2)
    asked, wild = (gained(draft, change) for change in (hissing, lambda mels: hissing(mels).clamp(min=mels.amax())))
    between, partial = (decibels(band(asked, low, low + 300)[RATE // 2 : -4000]) for low in (1200, 730))
    assert -40 < between - partial < -20 and decibels(band(draft, 1200, 1500)[RATE // 2 : -4000]) < partial - 70
    assert np.corrcoef(wild, draft)[0, 1] > 0.75


def test_a_boost_that_the_gain_withholds_from_a_partial_does_not_come_as_noise_around_it(gained):
    draft = note(880, 2, harmonics=1) + note(1760, 2, harmonics=1) / 30
    out = gained(draft, shelf(15, 1300))
    skirt, partial = (decibels(band(out, *edges)[RATE // 2 : -RATE // 4]) for edges in ((1800, 1900), (1740, 1780)))
    assert skirt < partial - 40


def test_nothing_is_added_where_the_clip_is_silent_too(gained):
    out = gained(STACCATO, lambda mels: hissing(ringing(mels)), is_the_clip=True)
    assert decibels(out[RATE + 2000 :]) < decibels(out) - 90 and roughness(out) < 0.1 * np.abs(out).max()


def test_the_codec_lets_partials_ring_where_the_upper_envelope_asks_for_it():
    mels = torch.zeros(1, 512, 512)
    mels[0, :100, 20] = 1
    spectrograms = spectrogram_of(mels)
    tail = mel_from(envelopes.decode(envelopes.encode(spectrogram_of(ringing(mels))), spectrograms))[0, 120]
    assert tail.argmax() == 20 and tail[20] > 10 * tail[[17, 23]].max()


def spectrogram(seed):
    return 1 - 2 * torch.rand(1, 1, 512, 32, generator=torch.Generator().manual_seed(seed)) ** 2


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(-1, 1))
def test_the_codec_keeps_a_pictures_detail_and_moves_its_envelopes(seed, tilt):
    spectrograms = spectrogram(seed)
    latents, change = envelopes.encode(spectrograms), tilt * torch.linspace(-1, 1, envelopes.ROWS)[:, None]
    assert torch.allclose(envelopes.decode(latents, spectrograms), spectrograms, atol=1e-5)
    moved = (envelopes.encode(envelopes.decode(latents + change, spectrograms)) - latents - change)[:, 0]
    assert (moved - moved.mean()).abs().max() < 0.1
    assert envelopes.describe(latents).shape == (1, envelopes.FEATURES, envelopes.ROWS)
