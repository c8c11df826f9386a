import torch

from retimbre.home import stored_device


def test_it_shows_and_stores_the_choice(cli, home):
    assert cli("device").out == "auto\n"
    assert cli("device", "CPU").code == 0
    assert cli("device").out == "cpu\n" and stored_device(home) == "cpu"


def test_a_device_that_does_not_work_is_not_stored(cli, home, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cli("device", "cpu")
    for name, words in (("cuda", "cuda cannot be used"), ("gpu", "no device 'gpu'")):
        run = cli("device", name)
        assert run.code == 1 and words in run.err and stored_device(home) == "cpu"


def test_a_broken_file_is_named_and_can_be_replaced(cli, home):
    home.mkdir()
    (home / "device.json").write_text("cpu")
    run = cli("device")
    assert (run.code, run.out) == (0, "auto\n") and "device.json" in run.err
    assert cli("device", "cpu").code == 0 and not cli("device").err
