"""The window against a real engine."""

from contextlib import suppress

import numpy as np
import psutil
import pytest
import soundfile
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QDrag
from PyQt6.QtWidgets import QFileDialog

from outdated_styles import outdated
from retimbre import __version__
from retimbre.demo import demo_melody
from retimbre.methods.diffusion.backbones import catalog
from retimbre.styles.library import Library
from retimbre_bridge.client import Client
from retimbre_gui.playback.sound import Sound
from retimbre_gui.state.comparison import excerpt_of
from serving import HELD_SEED, patched, serving
from sounds import RATE, melody, noise, note, save, singing


def rows(table):
    items = (table.topLevelItem(row) for row in range(table.topLevelItemCount()))
    return [[item.text(column) for column in range(table.columnCount())] for item in items]


@pytest.fixture
def riff(tmp_path, request):
    """Each test's clip is its own, and so are its takes."""
    return save(tmp_path / "my riff.wav", melody(1) + noise(1, seed=sum(request.node.name.encode())) / 100)


@pytest.mark.usefixtures("held_renders")
def test_first_run_starts_the_engine_and_a_dead_one_can_be_started_again(launch, home, monkeypatch):
    monkeypatch.setitem(Client.start.__kwdefaults__, "port", 0)
    try:
        user = launch(home)
        view = user.window.try_
        user.click(view.stage.demo)
        user.until(lambda: user.app_state.session.ab_loop)
        take = user.keep()
        assert soundfile.info(take.path).frames == len(demo_melody().samples)
        assert view.stage.transport.button.isEnabled()
        assert view.stage.after.isChecked()

        user.pick(user.unfold_dials()["method"].control, "gram-2d")
        user.type(view.sound.dials.rows["seed"].control, str(HELD_SEED))
        user.click(view.sound.keep)
        user.until(lambda: user.app_state.keeper.rendering)
        engine = psutil.Process(user.app_state.connection.overview.pid)
        for process in (engine, *engine.children()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        user.sees("The engine has stopped")
        assert user.window.state.text() == "Engine off"
        assert not view.sound.progress.isVisible()
        assert next(row for row in rows(user.go("Engine").jobs) if row[1] == "Window")[-1] == "The engine stopped."
        user.click(user.window.remedy)
        user.until(lambda: user.app_state.connection.overview)
        user.click(user.window.engine.power)
        user.until(lambda: user.window.state.text() == "Engine off")
        assert not Client(home).heartbeat()
        assert take.path.is_file()
    finally:
        Client(home).stop()


def test_an_engine_from_before_an_update_is_named_and_restarted(launch, home, tmp_path, monkeypatch):
    monkeypatch.setitem(Client.start.__kwdefaults__, "port", 0)
    with serving(home, env=patched(tmp_path, "import retimbre; retimbre.__version__ = '0.1.0'")):
        try:
            user = launch(home)
            user.until(lambda: "still version 0.1.0" in user.window.message.whole)
            user.click(user.window.remedy)
            user.until(lambda: (now := user.app_state.connection.overview) and now.version == __version__)
        finally:
            Client(home).stop()


def test_drop_learn_render_and_export(user, riff, tmp_path, save_as, monkeypatch):
    training, name = user.go("Training"), "<b>x</b>"
    user.drop(save(tmp_path / "buzz.wav", np.concatenate([noise(0.5), note(220, 1)])))
    user.until(lambda: training.new.timeline.seconds)
    user.type(training.new.trim.start, "0.5")
    assert not training.new.steps.isVisible() and not training.run.plot.isVisible()
    user.click(training.new.advanced)
    user.type(training.new.steps, "2")
    user.type(training.new.name, name)
    user.sees(f"Learned “{name}”")
    header = Library(user.home).entry(name).header
    assert (header.learned.iterations, header.seconds) == (2, 1)
    assert rows(training.table)[0] == [name, "Window", "Done"]
    user.until(lambda: training.run.steps.text() == "Step 2 of 2")
    assert training.run.plot.probes.yData[0] == pytest.approx(header.learned.first_loss)

    user.click(training.run.try_)
    user.until(lambda: user.app_state.session.ab_loop)
    view = user.window.view
    user.open(riff)
    user.type(view.stage.region.start, "0.25")
    user.pick(view.sound.other, "erhu")
    view.sound.share.setValue(30)
    user.pick(user.unfold_dials()["method"].control, "diffusion")
    user.type(view.sound.dials.rows["steps"].control, "1", enter=False)
    take = user.keep()
    assert take.recipe.styles == [(name, 0.7), ("erhu", 0.3)]
    assert take.recipe.settings["steps"] == 1
    assert soundfile.info(take.path).frames == RATE * 0.75
    assert [lane.start for lane in view.stage.timeline.lanes] == [0, 0.25]
    assert rows(view.takes.list)[0][1:3] == ["1", f"{name} 70% + erhu 30%"]
    assert rows(view.takes.list)[0][3].startswith("0:00.25 to 0:01.00")

    save_as(copy := tmp_path / "keeper.wav")
    user.click(view.takes.export)
    user.sees("Saved")
    assert copy.read_bytes() == take.path.read_bytes()
    save_as(copy.with_suffix(".flac"))
    user.click(view.takes.export)
    user.sees("keeper.flac")
    assert soundfile.info(copy.with_suffix(".flac")).format == "FLAC"
    assert soundfile.read(copy.with_suffix(".flac"))[0] == pytest.approx(soundfile.read(copy)[0], abs=1e-5)
    for precious in (riff, take.path):
        save_as(precious)
        user.click(view.takes.export)
        user.sees(f"{precious} is the clip or one of the takes")
    dragged = []
    monkeypatch.setattr(QDrag, "exec", lambda drag, action: dragged.append((drag.mimeData().urls(), action)))
    view.takes.list.startDrag(Qt.DropAction.MoveAction)
    [([url], action)] = dragged
    assert (url.toLocalFile(), action) == (take.path.as_posix(), Qt.DropAction.CopyAction)


def test_a_voice_is_learned_from_two_singers_and_its_takes_are_recalled(user, riff, tmp_path, monkeypatch):
    new = user.go("Training").new
    user.drop(save(tmp_path / "her.wav", singing(260, (900, 3000), seconds=9)))
    user.click(new.advanced)
    user.pick(new.learner, "Voice (CycleBEGAN)")
    assert new.source.isVisible() and not new.learn.isEnabled()
    him = save(tmp_path / "him/1.wav", singing(130, (500, 1500), seconds=9)).parent
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(him))
    user.click(new.source)
    user.type(new.steps, "2")
    user.click(new.learn)
    user.sees("Learned “her”")
    user.until(lambda: user.app_state.library_model.header("her").learned)
    user.pick(new.learner, new.learner.itemText(0))
    runs = user.app_state.runs.all
    user.click(user.select_style("her").learn)
    user.sees("Choose another learner under Advanced, or replace it")
    assert user.window.remedy.text() == "Replace it" and user.app_state.runs.all == runs
    user.click(user.window.training.run.try_)
    user.until(lambda: user.app_state.session.ab_loop)

    user.open(riff)
    dials = user.unfold_dials()
    assert dials["octave"].control.value() == 1 and dials["octave"].control.isVisible()
    assert not dials["guidance"].control.isVisible()
    assert user.keep().recipe.settings.items() >= {"method": "cyclebegan", "octave": 1}.items()
    user.pick(dials["method"].control, "gram-time")
    user.type(dials["steps"].control, "1")
    assert user.keep().recipe.settings["method"] == "gram-time" and not dials["octave"].control.isVisible()
    user.click(user.window.try_.sound.reset)
    user.click_row(user.window.try_.takes.list, 0, 2)
    user.click(user.window.try_.takes.recall)
    assert user.app_state.prefs.settings == {"method": "gram-time", "steps": 1}


def test_takes_keep_their_settings_and_are_never_lost(user, client, launch, riff):
    view = user.window.try_
    user.open(riff)
    user.type(user.unfold_dials()["ceiling"].control, "-3")
    user.type(view.sound.dials.rows["strength"].control, "0.3")
    first = user.keep()
    user.click(view.sound.reset)
    user.choose("water")
    user.click_row(view.takes.list, 0, 2)
    user.click(view.takes.recall)
    assert user.app_state.prefs.settings == {"ceiling": -3, "strength": 0.3}
    second = user.keep()
    assert second.path != first.path
    assert np.array_equal(soundfile.read(first.path)[0], soundfile.read(second.path)[0])

    user.drag(view.stage.timeline, 0.25, 0.75)
    loop = user.app_state.session.region
    user.click(view.takes.remove)
    user.click(user.window.remedy)
    user.until(lambda: user.app_state.session.take == second)
    user.click(view.takes.remove)
    user.click_row(view.takes.list, 0, 2)
    user.until(lambda: user.hears(first))
    assert user.app_state.session.region == loop == pytest.approx((0.25, 0.75), abs=0.01)
    assert [row[1] for row in rows(view.takes.list)] == ["1"]
    known = len(user.app_state.connection.jobs)
    user.click(view.sound.vary)
    user.click(view.sound.keep)
    [job] = user.until(lambda: user.app_state.connection.jobs[known:])
    user.close()
    third = client.wait(job.id).result

    again = launch(user.home)
    again.open(riff.rename(riff.with_name("moved.wav")))
    assert [take.path for take in again.app_state.keeper.takes] == [first.path, third.path]
    assert f"seed {third.seed}" in rows(again.window.try_.takes.list)[0][-1]
    assert second.path.is_file()


def test_a_take_that_arrives_during_playback_is_heard_without_a_stop(jack, user, riff):
    user.play_through_jack()
    ab_loop, view = user.open(riff), user.window.try_
    user.click(view.stage.transport.button)
    user.keep()
    position = ab_loop.position
    user.until(lambda: ab_loop.position != position)
    assert view.stage.transport.playing
    assert view.stage.after.isChecked()


def test_a_clip_that_was_exported_again_is_read_again(user, riff):
    user.open(riff)
    user.type(user.window.try_.sound.dials.rows["strength"].control, "0")
    save(riff, note(330, 0.5))
    take = user.keep()
    assert user.app_state.session.ab_loop.sound.seconds == soundfile.info(take.path).duration == 0.5


def test_a_run_has_previews_outlives_the_window_and_resumes(user, client, launch, tmp_path):
    training = user.go("Training")
    user.drop(save(tmp_path / "long run.wav", note(330, 1)))
    user.click(training.new.advanced)
    user.click(training.run.advanced)
    user.type(training.new.steps, "5000")
    user.click(training.new.learn)
    assert user.until(lambda: training.run.transport.ab_loop).sound.peak > 0.01
    user.until(lambda: "left" in rows(training.table)[0][-1])
    run = user.app_state.runs.watched
    user.click(user.select_style("long run").delete)
    user.sees("is being learned")
    user.close()
    steps = len(client.losses(run.id))

    user = launch(user.home)
    training = user.go("Training")
    user.until(lambda: len(user.app_state.runs.history.losses) > steps)
    user.click(training.run.cancel)
    user.until(training.run.resume.isVisible)
    reached = client.losses(run.id)[-1].step
    user.click(training.run.resume)
    user.until(lambda: user.app_state.runs.watched.id != run.id and user.app_state.runs.history.losses[2:])
    assert next(loss.step for loss in user.app_state.runs.history.losses if loss.loss is not None) > reached
    user.click(training.run.cancel)
    user.until(training.run.resume.isVisible)


def test_one_button_learns_the_outdated_styles_again_and_a_cancel_costs_only_one(user, monkeypatch):
    steps, train = {"old 1": 5000, "old 2": 1}, Client.train
    monkeypatch.setattr(
        Client, "train", lambda client, name, **plan: train(client, name, **plan | {"iterations": steps[name]})
    )
    library, bar = Library(user.home), user.go("Library").outdated
    assert not bar.isVisible()
    for name, learner in ("old 1", "tve"), ("old 2", "ti"):
        library.save(outdated(name, learner, tags=("mine",)))
    library.save(outdated("old and bare", examples=()))
    user.until(lambda: bar.learn.text() == "Learn 2 styles again")
    user.click(bar.learn)
    user.sees("Queued 2 styles. 'old and bare' has no stored audio")
    assert not bar.learn.isEnabled()
    run = user.window.training.run
    user.until(lambda: run.title.whole == "old 1")
    user.click(run.cancel)
    user.sees("Learned “old 2”")
    user.until(lambda: bar.learn.text() == "Learn 1 style again")
    kept, new = (library.entry(name).header for name in ("old 1", "old 2"))
    assert kept.learned.fingerprint != new.learned.fingerprint == catalog.compact_fingerprint()
    assert (new.learned.learner, new.tags) == ("ti", ("mine",))
    library.delete("old 1")
    user.go("Library")
    user.until(lambda: not bar.isVisible())


def test_a_daws_job_is_listed_and_can_be_cancelled(user, client, riff):
    view = user.go("Engine")
    job = client.stylize(riff, ["erhu"], settings={"method": "diffusion", "seed": HELD_SEED})
    user.until(lambda: rows(view.jobs) and rows(view.jobs)[0][1:3] == ["Reaper", "my riff.wav as erhu"])
    user.click_row(view.jobs, 0)
    user.click(view.cancel)
    user.until(lambda: rows(view.jobs)[0][-1] == "Cancelled")
    assert client.job(job).state == "cancelled"
    assert (view.facts["Device"].whole, view.facts["Model"].whole) == ("CPU", "Compact")


def test_midi_learn_binds_a_knob_that_then_moves_the_dial(user, client):
    midi = user.go("Engine").midi
    row = midi.table.rows.index("mix")
    user.click_row(midi.table, row)
    user.click(midi.learn)
    user.until(lambda: rows(midi.table)[row][1] == "Turn a knob…")
    client.send_midi(0xB0, 74, 127)
    user.until(lambda: rows(midi.table)[row][1] == "CC 74")
    client.send_midi(0xB0, 74, 0)
    client.send_midi(0xC0, 100)  # a fixed program, whatever styles other tests have added
    view = user.window.try_
    user.until(lambda: view.sound.dials.rows["mix"].control.value() == 0)
    user.until(lambda: view.styles.list.chosen == "alto-sax")
    user.click(midi.clear)
    user.until(lambda: rows(midi.table)[row][1] == "")


def test_a_run_ends_with_its_notes_and_with_before_and_after_on_the_users_clip(user, client, tmp_path):
    riff, folder = save(tmp_path / "riff.wav", melody(1)), save(tmp_path / "reed" / "1.wav", note(220, 1)).parent
    (folder / "2.wav").write_text("not audio")
    user.open(riff)
    client.wait(client.train("reed", [folder], iterations=1))
    Library(user.home).edit("reed", settings={"method": "sampler"})
    user.until(lambda: (header := user.app_state.library_model.header("reed")) and header.settings)
    run = user.go("Training").run
    ab_loop = user.until(lambda: run.transport.ab_loop)

    assert "Left out" in run.remarks.toPlainText() and run.clip.whole == "on riff.wav"
    assert [lane.title for lane in run.timeline.lanes] == ["Instant, which the style keeps using", "Learned"]
    for sound, method in (ab_loop.sound, "sampler"), (ab_loop.patch.sound, "diffusion"):
        result = client.wait(client.stylize(riff, ["reed"], tmp_path, {"method": method})).result
        assert np.array_equal(sound.samples[:, 0], soundfile.read(result.path, dtype="float32")[0])
    assert ab_loop.on_b
    user.click(run.before)
    assert not ab_loop.on_b and run.timeline.lanes[0].lit and not run.after.isChecked()
    assert not list(user.app_state.runs.folder.glob("riff_*"))


def test_a_long_clip_is_compared_from_where_its_sound_starts():
    samples = np.repeat(np.r_[np.zeros(20 * RATE, np.float32), note(220, 15)][:, None], 2, 1)
    sound = Sound("late", samples, RATE, 2, float(samples.max()), "").drawn()
    assert excerpt_of(sound, None) == pytest.approx((19.9, 31.9), abs=0.05)
    assert excerpt_of(sound, (1, 30)) == (1, 13) and excerpt_of(sound, (1, 2)) == (1, 2)
