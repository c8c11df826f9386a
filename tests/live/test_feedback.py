"""The guard against feedback, with a stream in a simulated room."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve

from playing import tone
from retimbre import Stream
from retimbre.live.feedback import FeedbackGuard
from sounds import AUDIO, RATE, decibels, needs_audio, noise, singing

BLOCK = 882  # which is the delay of the buffers and the air too
PHRASE = np.pad(singing(180, (700, 1200), 1.5), (0, 5 * RATE))


def performed(sung, loop_db, *, guarded=True, style="erhu", **settings):
    room = noise(0.15, seed=3) * 10 ** (-8 * np.arange(round(0.15 * RATE)) / RATE)
    room *= 10 ** (loop_db / 20) / np.linalg.norm(room)
    stream, guard, blocks = Stream(style, RATE, gate=-50, **settings), FeedbackGuard(RATE), []
    air = np.pad(sung, (0, RATE)) + 0.002 * noise(len(sung) / RATE + 1)
    for at in range(0, len(sung) - BLOCK, BLOCK):
        heard = np.clip(air[at : at + BLOCK], -1, 1)
        blocks.append(stream.process(heard[:, None]))
        if guarded:
            guard.process(heard, blocks[-1])
        air[at + BLOCK : at + 2 * BLOCK + len(room) - 1] += fftconvolve(blocks[-1][:, 0], room)
    return np.concatenate(blocks), guard


@pytest.mark.parametrize("settings", [{}, {"mix": 0}, {"style": "drawbar-organ", "transpose": 7, "words": 1}], ids=str)
def test_feedback_is_caught_and_muted(settings):
    """A loop through a synth is chaotic, and may die by itself at any one gain."""
    howls = {db: decibels(performed(PHRASE, db, guarded=False, **settings)[0][-RATE:]) > -30 for db in (4, 6, 8)}
    assert sum(howls.values()) >= 2
    for loop_db, is_howl in howls.items():
        out, guard = performed(PHRASE, loop_db, **settings)
        assert (guard.trim_db or not is_howl) and decibels(out[-RATE:]) < -60, loop_db


def test_a_singer_is_heard_again_after_a_catch_and_softer():
    out, guard = performed(np.r_[PHRASE, PHRASE[:RATE]], 2)
    assert guard.trim_db == 6 and -35 < decibels(out[-RATE // 2 :]) < decibels(out[RATE // 2 : RATE])


@pytest.mark.parametrize(("loop_db", "mix"), [(-200, 1), (-20, 1), (-20, 0.3)])
def test_a_singer_is_left_alone(loop_db, mix):
    assert not performed(singing(180, (700, 1200), 8), loop_db, mix=mix)[1].dips


def test_an_organ_that_holds_one_note_is_left_alone():
    assert not performed(tone(57, 6), -200, style="chiptune", follow_pitch=1)[1].dips


def test_a_very_loud_performer_is_never_muted():
    out, guard = performed(5 * tone(57, 4), -200)
    assert guard.dips and not guard.trim_db and decibels(out[-RATE // 4 :]) > -15


def test_a_loop_is_caught_though_it_is_not_loud():
    guard, room, out = FeedbackGuard(RATE), 0.3 * noise(0.05, seed=1), noise(4)
    for at in range(BLOCK * 4, len(out) - BLOCK, BLOCK):
        heard = fftconvolve(out[at - BLOCK - len(room) + 1 : at], room, "valid")
        guard.process(heard, out[at : at + BLOCK, None])
    assert guard.trim_db == 6


@needs_audio
def test_a_real_singer_with_long_notes_is_left_alone():
    sung, rate = soundfile.read(AUDIO / "singers" / "safiye" / "aksam.flac", dtype="float32")
    sung = soxr.resample(sung.reshape(len(sung), -1).mean(1), rate, RATE)[: 15 * RATE]
    assert not performed(0.5 * sung / np.abs(sung).max(), -20)[1].dips
