"""Training in a running engine, and renders in its gaps."""

import numpy as np
import pytest
import soundfile

from retimbre.errors import Cancelled, RetimbreError
from retimbre.styles.examples import Trimmed
from retimbre.styles.library import FACTORY, Library
from serving import QUICK, until


def test_renders_and_previews_go_ahead_of_a_run_which_resumes_after_a_cancel(served, osc, clip, tmp_path):
    client, clips = served.client, [Trimmed(clip, 0.25, 0.75), clip]
    revision = osc.ask("ping", "p")[5]
    run = client.train("808", clips, iterations=5000)
    until(lambda: client.losses(run, first=1))

    preview = client.preview(run, clip, tmp_path, QUICK)
    renders = [client.stylize(clip, ["erhu"], tmp_path, {"strength": 0}) for _ in range(3)]
    assert client.wait(preview).result.styles == [("808", 1.0)]
    assert len({client.wait(job).result.path for job in renders}) == 3
    assert client.job(run).state == "running" and client.overview().state == "training"

    client.cancel(run)
    with pytest.raises(Cancelled):
        client.wait(run)
    losses = client.losses(run)
    assert [loss.step for loss in losses] == list(range(len(losses)))
    assert losses[0].probe_loss and np.isfinite([loss.loss for loss in losses[1:]]).all()
    assert not Library(served.home).find("808")
    with pytest.raises(RetimbreError, match="not under way"):
        client.preview(run, clip)

    reached = losses[-1].step
    trims = ("start", "0.25", "end", 0.75, "clip", clip)
    done = osc.finish("train", "again", 808, clip, *trims, "iterations", reached + 1)
    assert done == ("done", "again", "808", int(client.job("again").trained.stays_instant))
    assert f"Resumed from step {reached}." in client.job("again").details["notes"]
    assert [example.seconds for example in Library(served.home).load("808").examples] == [0.5, 1]
    assert osc.ask("ping", "p")[5] != revision

    client.wait(client.train("808", [clip], iterations=1, force=True))
    assert len(Library(served.home).load("808").examples) == 1


def test_a_waiting_job_uses_the_styles_that_were_asked_for(served, osc, blocker, clip, job, tmp_path):
    client, library = served.client, Library(served.home)
    library.add(FACTORY / "water.safetensors", name="erhu", overwrite=True)
    library.add(FACTORY / "birds.safetensors", name=job)
    renders = [client.stylize(clip, styles, tmp_path) for styles in (["erhu"], ["water"], ["erhu", (job, 0.25)])]
    run = client.train("erhu", iterations=1)
    library.rename("erhu", f"{job} moved")
    library.delete(job).unlink()
    osc.ask("cancel", blocker)

    own, water, blend = (client.wait(render).result for render in renders)
    assert np.array_equal(soundfile.read(own.path)[0], soundfile.read(water.path)[0])
    assert blend.styles == [("erhu", 0.75), (job, 0.25)]
    assert client.wait(run).output == f"{job} moved" and library.entry("erhu").factory
    assert library.load(f"{job} moved").header.clips == library.entry("water").header.clips
    assert not list((served.home / "bridge" / "pins").iterdir())
    library.delete(f"{job} moved")
