"""What a producer listens for in a render by the sampler, and by diffusion from its draft."""

import numpy as np
import pytest
import soundfile
from scipy.signal import hilbert

import retimbre
from playing import FIXTURES, beat, between, centroid_hz, cents_from, clip, hertz, line, pitch_curve, tone
from sounds import AUDIO, RATE, band, decibels, envelope, melody, needs_audio, noise, strongest_hz

CELLO, BASS = FIXTURES / "cello-57.flac", FIXTURES / "bass-36.flac"
diffusion_too = pytest.mark.parametrize("method", ["sampler", "diffusion"])


def vibrato_cents(samples, key):
    return pitch_curve(samples, key)[30:-30].std() * 2**0.5


def test_the_examples_vibrato_shows_on_a_steady_note(played):
    example, steady = tone(64, 2, vibrato=0.5), tone(60, 4)
    assert vibrato_cents(played(steady, example), 60) == pytest.approx(50, abs=10)
    assert vibrato_cents(played(steady, example, follow_pitch=1), 60) < 6


def test_the_clips_vibrato_and_slides_are_followed_as_far_as_asked(played):
    wobbly, example = tone(60, 2, vibrato=0.5), tone(64, 1)
    depths = [vibrato_cents(played(wobbly, example, follow_pitch=follow), 60) for follow in (0, 0.5, 1)]
    assert depths[0] < 4 and 15 < depths[1] < 30 and depths[2] > 38
    slide = pitch_curve(played(tone(60, 1.2, bend=np.linspace(-0.4, 0.4, round(1.2 * RATE))), example), 60)
    assert slide[95:105].mean() - slide[15:25].mean() == pytest.approx(53, abs=12)


@pytest.mark.parametrize("key", [40, 64, 88])
def test_a_plucks_attack_and_decay_show_on_a_held_note_at_any_pitch(played, key):
    levels = envelope(played(tone(key, 1.5), tone(64, 1.5, decay=20)), RATE // 20)
    assert levels.argmax() == 0 and 14 < levels[0] - levels[20] < 22


def test_at_follow_level_1_a_pluck_holds_like_the_clip(played):
    levels = envelope(played(tone(64, 1.5), tone(64, 1.5, decay=20), follow_level=1), RATE // 20)
    assert np.ptp(levels[2:25]) < 3


def test_a_soft_strike_cut_from_a_phrase_starts_without_a_click(played):
    ringing = [
        np.pad(tone(key, 2 - n / 2, harmonics=5, decay=15), (n * RATE // 2, 0)) for n, key in enumerate([55, 62, 67])
    ]
    out = played(line([57, 60, 64, 69]), band(sum(ringing), 20, 3000))
    assert np.abs(band(out, 8000, 20_000)).max() < 0.005 * np.abs(out).max()


def test_a_short_pluck_goes_on_growing_duller_under_a_long_note(played):
    time = np.arange(round(0.4 * RATE)) / RATE
    pluck = sum(
        0.1 / n**0.5 * np.sin(2 * np.pi * 220 * n * time) * np.exp(-time * (1.5 + 0.2 * n)) for n in range(1, 30)
    )
    out = played(tone(57, 3), (pluck * np.minimum(time / 0.002, 1)).astype(np.float32))
    early, late = (decibels(band(x, 2000, 6000)) - decibels(x) for x in (between(out, 0.4, 0.7), between(out, 1.7, 2)))
    assert late < early - 8
    assert decibels(between(out, 2.6, 2.9)) < decibels(out) - 37  # and no hiss comes up in its place


def test_the_breath_of_a_short_note_does_not_repeat_in_a_long_one(played):
    example = tone(76, 0.2, harmonics=6) + band(noise(0.2), 100, 520)
    breath = between(band(played(tone(76, 2), np.pad(example, RATE // 10)), 100, 400), 0.3, 1.1)
    likeness = np.fft.irfft(np.abs(np.fft.rfft(breath, 2 * len(breath))) ** 2)[: len(breath)]
    assert np.abs(likeness[RATE // 50 :]).max() < 0.35 * likeness[0]


def test_a_note_holds_far_longer_than_the_example_without_a_seam(played):
    out = played(tone(57, 14), CELLO)
    assert np.ptp(envelope(between(out, 0.5, 13.5), RATE // 10)) < 4
    highs = envelope(band(between(out, 0.5, 13.5), 8000, 16_000), RATE // 200)
    assert highs.max() < np.median(highs) + 10


@pytest.mark.parametrize("style", ["supersaw", "erhu", "steel-drum", BASS])
@diffusion_too
def test_a_bass_line_stays_in_tune_even_and_in_its_octave(rendered, style):
    keys = [26, 28, 31, 33, 36, 38, 40]
    result = rendered(line(keys, harmonics=60), style, register="auto")
    notes = [between(result.audio[:, 0], 0.5 * n + 0.03, 0.5 * n + 0.45) for n in range(len(keys))]
    assert np.abs([cents_from(note, key) for note, key in zip(notes, keys, strict=True)]).max() < 10
    assert np.ptp([decibels(note) for note in notes]) < 3
    subs = [
        decibels(band(x, 0.7 * hertz(key), 1.4 * hertz(key))) - decibels(x) for x, key in zip(notes, keys, strict=True)
    ]
    assert min(subs) > -12 and not result.notes


@diffusion_too
def test_sub_bass_sines_keep_their_own_pitches(played):
    out = played(line([28, 33, 38], harmonics=1), "erhu", register="auto")
    for n, key in enumerate([28, 33, 38]):
        assert abs(cents_from(between(out, 0.5 * n + 0.03, 0.5 * n + 0.45), key)) < 10


def test_a_far_shift_down_keeps_the_top(played):
    example, out = tone(76, 1, harmonics=24), played(tone(52, 1), tone(76, 1, harmonics=24))
    assert (
        decibels(band(out, 8000, 12_000)) - decibels(out)
        > decibels(band(example, 8000, 12_000)) - decibels(example) - 8
    )


def test_a_square_wave_stays_hollow(played):
    out = between(played(tone(48, 1), "chiptune"), 0.1, 0.9)
    levels = [decibels(band(out, (n - 0.2) * hertz(48), (n + 0.2) * hertz(48))) for n in (3, 4, 5, 6)]
    assert min(levels[::2]) > max(levels[1::2]) + 20


def test_slurred_notes_join_without_the_examples_slow_attack(played):
    swelling = tone(62, 1.5) * np.minimum(np.arange(round(1.5 * RATE), dtype=np.float32) / (0.25 * RATE), 1)
    steps = np.convolve(np.repeat([0.0, 0, 2, 4, 4], RATE // 2), np.ones(1000) / 1000, "same")[RATE // 2 : -RATE // 2]
    slurred = played(np.pad(tone(60, 1.5, bend=steps), (RATE // 10, 0)), swelling, follow_level=0)
    tongued = played(np.pad(line([60, 62, 64], 0.4, 0.1), (RATE // 10, 0)), swelling, follow_level=0)
    assert np.ptp(envelope(between(slurred, 0.45, 1.5), RATE // 50)) < 4
    assert decibels(between(tongued, 0.6, 0.63)) < decibels(between(tongued, 0.85, 0.95)) - 4


def test_soft_notes_are_duller(played):
    out = played(np.concatenate([line([60, 60]), 0.1 * line([60])]), tone(60, 1, harmonics=30))
    assert centroid_hz(between(out, 1.05, 1.4)) < 0.85 * centroid_hz(between(out, 0.05, 0.4))


@pytest.mark.parametrize("style", [[FIXTURES / f"{name}.flac" for name in ("stomp", "clap", "snap")], "erhu"], ids=str)
def test_kick_snare_and_hat_go_from_dull_to_bright(played, tmp_path, style):
    if isinstance(style, list):
        for path in style:
            (tmp_path / path.name).write_bytes(path.read_bytes())
        style = tmp_path
    out = played(beat(["kick", "snare", "hat"]), style)
    kick, snare, hat = (centroid_hz(between(out, at, at + 0.1)) for at in (0.25, 0.5, 0.75))
    assert kick < snare < hat


def rise_before_hits(out, dry, times):
    """The most by which the level just ahead of a hit, beside the hit's own, has risen."""

    def ahead(samples, at):
        return decibels(between(samples, at - 0.025, at - 0.003)) - decibels(between(samples, at, at + 0.025))

    return max(ahead(out, at) - ahead(dry, at) for at in times)


@pytest.mark.parametrize("style", ["erhu", "steel-drum", "water", "birds", "glass-bells"])
@diffusion_too
def test_nothing_swells_ahead_of_a_hit(played, style):
    drums = beat(["kick", "hat", "snare", "hat", "kick", "kick", "snare"])
    assert rise_before_hits(played(drums, style), drums, 0.25 * np.arange(1, 8)) < 3


@pytest.mark.parametrize("style", ["water", noise(2), beat(["snare", "hat", "kick"])], ids=["water", "noise", "drums"])
def test_an_unpitched_sound_is_given_the_pitch(played, style):
    out = played(line([55, 60, 64]), style)
    for n, key in enumerate([55, 60, 64]):
        assert abs(cents_from(between(out, 0.5 * n + 0.03, 0.5 * n + 0.45), key)) < 20


def test_a_note_that_comes_in_after_the_examples_slow_attack_does_not_click(played):
    dull = tone(60, 2, harmonics=2)
    out = played(line([60, 62, 64, 65, 67, 69], 0.31, 0.1), dull * np.minimum(np.linspace(0, 10, len(dull)), 1))
    assert np.abs(band(out, 8000, 20_000)).max() < 2e-3 * np.abs(out).max()


def test_a_long_note_as_birds_is_a_run_of_chirps_on_its_pitch(played):
    out = band(played(tone(96, 2, harmonics=2), "birds"), 1000, 8000)
    levels = envelope(between(out, 0.1, 1.9), RATE // 100)
    assert (np.diff(levels > levels.max() - 12) > 0).sum() >= 8
    assert strongest_hz(out) == pytest.approx(hertz(96), rel=0.06)


@pytest.mark.parametrize("style", ["erhu", "water"])
def test_a_riser_of_noise_is_not_lost_and_still_rises(played, style):
    riser = np.concatenate([band(noise(0.4, seed=n), 300 * 2**n, 600 * 2**n) * 2 ** (-n / 2) for n in range(4)])
    out = played(np.concatenate([riser.astype(np.float32), line([60])]), style)
    steps = [between(out, 0.1 + 0.4 * n, 0.35 + 0.4 * n) for n in range(4)]
    assert np.ptp([decibels(step) - decibels(riser) for step in steps] + [0]) < 6
    assert centroid_hz(steps[3]) > 2 * centroid_hz(steps[0])


def test_a_reverb_tail_rings_on(played):
    out = played(np.concatenate([tone(64, 0.5)[: -RATE // 50], 0.3 * tone(64, 1, decay=35)]), "erhu")
    assert -32 < decibels(between(out, 0.8, 0.9)) - decibels(between(out, 0.2, 0.4)) < -8


@diffusion_too
def test_the_band_is_the_examples_with_no_cliff_and_none_of_the_clip(played):
    dry = line([57, 60]) + 0.3 * band(noise(1), 11_000, 16_000).astype(np.float32)
    bright, dark = played(dry, "supersaw"), played(dry, tone(57, 1, harmonics=6))
    assert abs(decibels(band(bright, 8000, 9800)) - decibels(band(bright, 10_200, 12_000))) < 6
    assert decibels(band(dark, 11_000, 16_000)) < decibels(band(dry, 11_000, 16_000)) - 20


@pytest.mark.parametrize("style", ["erhu", "steel-drum"])
@diffusion_too
def test_parts_that_are_panned_hard_stay_there(played, style):
    out = played(np.stack([tone(57, 1), tone(63, 1)], 1), style)
    for side, key in enumerate([57, 63]):
        levels = [decibels(band(channel, 0.97 * hertz(key), 1.03 * hertz(key))) for channel in out.T]
        assert levels[side] > levels[1 - side] + 20


@pytest.mark.parametrize("style", ["erhu", "water"])
@diffusion_too
def test_fast_ping_pong_stays_apart(played, style):
    tune = line([60, 64, 67, 72] * 3, 0.115, 0.01)
    left = np.arange(len(tune)) // round(len(tune) / 12) % 2 == 0
    out = played(np.stack([tune * left, tune * ~left], 1), style)
    sides = np.array([envelope(channel, len(tune) // 12) for channel in out.T])
    assert ((sides[0] - sides[1]) * np.resize([1, -1], 12)).mean() > 12


def test_the_register_moves_a_melody_and_says_so_but_leaves_the_bass(rendered):
    result = rendered(tone(60, 1) + tone(34, 1), tone(85, 1, harmonics=3), register="auto")
    out = result.audio[:, 0]
    assert result.notes[0].startswith("Moved up two octaves")
    assert decibels(band(out, 1020, 1070)) > decibels(band(out, 255, 270)) + 15
    assert strongest_hz(out, under=100) == pytest.approx(hertz(34), rel=0.01)


@diffusion_too
def test_transpose_moves_by_any_amount(played):
    assert abs(cents_from(played(tone(60, 1), CELLO, transpose=-4.5), 55.5)) < 10


def test_polyphony_keeps_the_lead(played):
    chord = tone(53, 1) + tone(58, 1) + tone(68, 1)
    for polyphony, sounding in ((1, [68]), (0, [53, 58, 68])):
        out = played(chord, tone(60, 1), polyphony=polyphony)
        levels = {key: decibels(band(out, 0.98 * hertz(key), 1.02 * hertz(key))) for key in (53, 58, 68)}
        assert [key for key, level in levels.items() if level > levels[68] - 15] == sounding


@diffusion_too
def test_a_tail_rings_out_and_in_a_loop_wraps_into_the_start(played):
    last = np.pad(tone(67, 0.3), (RATE // 2, 0)) + 0.01 * noise(0.8)
    out = played(last, "glass-bells", tail=1)
    assert decibels(between(out, 0.9, 1.1)) > decibels(between(out, 0.5, 0.8)) - 25 and abs(out[-50:]).max() < 1e-3
    plain, ringing = (between(played(last, "glass-bells", loop=True, tail=tail), 0.3, 0.4) for tail in (0, 2))
    assert decibels(band(ringing, 380, 405)) > decibels(band(plain, 380, 405)) + 10


def test_a_blend_has_both_sounds_by_their_weights(played):
    dark, bright = clip(tone(60, 1, harmonics=2)), clip(tone(60, 1, harmonics=30))
    airs = [decibels(band(played(tone(60, 1), dark, (bright, share)), 3000, 7000)) for share in (0, 0.1, 0.5, 1)]
    assert np.all(np.diff(airs) > 1.5)


@diffusion_too
def test_strength_runs_smoothly_from_the_clip_to_the_example(played):
    dry = melody(1)
    outs = [played(dry, "supersaw", strength=strength) for strength in (0.001, 0.2, 0.4, 0.649, 0.65, 0.651)]
    assert decibels(outs[0] - dry) < decibels(dry) - 25 and decibels(outs[3] - outs[4]) < decibels(dry) - 30
    assert np.all(np.diff([decibels(band(out, 3000, 10_000)) for out in outs[:3] + outs[4:5]]) > 1)
    assert decibels(outs[5] - outs[4]) < decibels(dry) - 30


def test_the_shortest_loop_is_morphed_at_a_low_rate():
    dry = tone(45, 0.55, harmonics=4)[:800]
    out = retimbre.stylize(dry, "supersaw", rate=8000, loop=True, strength=0.2).audio
    assert out.shape == dry.shape and abs(decibels(out) - decibels(dry)) < 6


DIAL_LINE = line([48, 55, 79], vibrato=0.4, decay=25)


def share_db(samples, low, high):
    return decibels(band(samples, low, high)) - decibels(samples)


def clarity_db(samples):
    """How far the noise between the last note's first two harmonics lies under the whole."""
    return decibels(samples) - decibels(between(band(samples, 1000, 1350), 1.05, 1.4))


def fall_db(samples):
    """From the start of each note to its end."""
    starts, ends = ([decibels(between(samples, at + t, at + t + 0.1)) for at in (0, 0.5, 1)] for t in (0.05, 0.3))
    return np.mean(starts) - np.mean(ends)


def followed_cents(samples):
    """How much higher the last note lies where the clip's vibrato is sharp than where it is flat."""

    def turns(sound):
        analytic = between(hilbert(band(sound, 0.9 * hertz(79), 1.1 * hertz(79))), 1.05, 1.4)
        return analytic[1:] * analytic[:-1].conj()

    sharp, heard = np.angle(turns(DIAL_LINE)) > 2 * np.pi * hertz(79) / RATE, turns(samples)
    return 1200 * np.log2(np.angle(heard[sharp].sum()) / np.angle(heard[~sharp].sum()))


DIALS = {  # what each raises, and by how much at least from one end to the other
    "tone": (lambda out: share_db(out, 2000, 8000), 1),
    "highs": (lambda out: share_db(out, 12_000, 20_000), 20),
    "cleanup": (clarity_db, 1),
    "follow_level": (fall_db, 3),
    "follow_pitch": (followed_cents, 15),
}


@pytest.mark.parametrize("style", ["erhu", "water"])
@pytest.mark.parametrize("setting", DIALS)
@diffusion_too
def test_each_dial_does_what_it_says_all_along_its_range(played, style, setting):
    measure, least = DIALS[setting]
    steps = np.diff([measure(played(DIAL_LINE, style, **{setting: value})) for value in (0, 0.33, 0.66, 1)])
    assert steps.sum() > least and steps.min() > least / 10


@pytest.mark.parametrize("dry", [np.ones(1), np.eye(1, RATE, 500)[0], noise(1), 1e-7 * melody(1), 1e5 * melody(1)])
@diffusion_too
def test_an_odd_clip_gives_finite_sound_of_its_length(played, dry):
    out = np.atleast_1d(played(dry.astype(np.float32), "erhu"))
    assert len(out) == len(dry) and np.isfinite(out).all() and (out.any() or len(dry) == 1)


@needs_audio
@pytest.mark.parametrize("style", ["erhu", "steel-drum", "water"])
@diffusion_too
def test_a_real_drum_loop_gains_no_pre_echo(played, style, method):
    drums, _ = soundfile.read(AUDIO / "daw-files/failing/drums-pre-echo.wav", dtype="float32")
    assert rise_before_hits(played(drums, style), drums, np.arange(0.1, 1.9, 0.25)) < 3
