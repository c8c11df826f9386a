"""The examples in the public docstrings run, and print what they show."""

import doctest

import pytest
import soundfile

import retimbre
from sounds import RATE, melody


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("lead.wav", "example.wav"):
        soundfile.write(name, melody(1.5), RATE)


@pytest.mark.parametrize(
    "documented", [retimbre, retimbre.stylize, retimbre.train, retimbre.Stream], ids=lambda one: one.__name__
)
def test_a_docstrings_examples(documented):
    examples = doctest.DocTestParser().get_doctest(documented.__doc__, {}, documented.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
