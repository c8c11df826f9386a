"""A method is one module and one row, and pays for no other method's imports."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import retimbre
import toy_method
from retimbre import RetimbreError
from retimbre.engine import Engine
from retimbre.methods.choice import choose
from retimbre.methods.registry import METHODS
from retimbre.settings import SETTINGS, SOUND_SETTINGS
from retimbre.styles.cache import Cache
from retimbre.styles.format import Header, Learned
from sounds import RATE, note, save, strongest_hz

HEAVY = ("torch", "diffusers", "transformers", "librosa", "sklearn", "matplotlib", "scipy.signal")
ROUTES = {
    "python": "import retimbre; retimbre.stylize(clip, 'erhu', out, method='toy')",
    "command line": """
from retimbre_bridge.cli import app
app(['stylize', clip, '-s', 'erhu', '-o', out, '--method', 'toy'], standalone_mode=False)
""",
    "worker": """
import multiprocessing, threading
from retimbre.home import home
from retimbre.request import RenderRequest
from retimbre_bridge.server import messages, worker
ours, theirs = multiprocessing.Pipe()
threading.Thread(target=worker.work, args=(theirs, home(), 'auto', None), daemon=True).start()
ours.send(messages.Start('job', RenderRequest(source=clip, styles=['erhu'], output=out, settings={'method': 'toy'})))
while not isinstance(ours.recv(), messages.Ended):
    pass
""",
}


def learned(name, learner, backbone):
    facts = {"iterations": 1, "first_loss": 1, "loss": 1, "fingerprint": backbone and "0" * 16}
    return Header(name=name, learned=Learned(learner=learner, backbone=backbone, **facts))


INSTANT, WORD, VOICE = Header(name="instant"), learned("word", "tve", "compact"), learned("voice", "cyclebegan", None)
LOST = WORD.model_copy(update={"settings": {"method": "toy"}})


def test_a_new_row_renders_and_is_offered_everywhere(monkeypatch):
    monkeypatch.setitem(METHODS, "toy", toy_method.ROW)
    tone = note(1000, 1, harmonics=1)
    result = retimbre.stylize(tone, "erhu", rate=RATE, method="toy", seed=20, tone=0.5, cleanup=0)
    assert strongest_hz(result.audio) in (880, 1120)
    assert (result.method, result.backbone, result.device) == ("toy", None, "cpu")
    assert result.notes == ["Modulated at 120 Hz."]
    assert result.settings["tone"] == 0.5 and not {"cleanup", "steps"} & result.settings.keys()
    assert SETTINGS["method"].choices[-1] == "toy" and "toy" in SETTINGS["tone"].methods


@pytest.mark.parametrize("route", ROUTES)
def test_a_light_method_loads_no_heavy_library(tmp_path, route):
    clip, out = save(tmp_path / "in.wav", note(440, 0.5)), tmp_path / "out.wav"
    program = f"""
import sys, toy_method
from retimbre.methods.registry import METHODS
METHODS['toy'], (clip, out) = toy_method.ROW, sys.argv[1:]
{ROUTES[route]}
print('loaded', [name for name in {HEAVY} if name in sys.modules])
"""
    command = [sys.executable, "-c", program, clip, out]
    ran = subprocess.run(command, cwd=Path(toy_method.__file__).parent, capture_output=True, text=True, timeout=120)
    assert ran.stdout.endswith("loaded []\n") and out.is_file(), ran.stderr


@pytest.mark.parametrize(
    ("styles", "given_", "stored", "backbone", "method", "cause"),
    [
        ([INSTANT], {}, {}, None, "toy", None),
        ([INSTANT, INSTANT], {"quality": "draft"}, {}, None, "toy", None),
        ([INSTANT], {"guidance": 2}, {}, None, "diffusion", "guidance"),
        ([INSTANT], {}, {"steps": 3}, None, "diffusion", "steps"),
        ([INSTANT], {"quality": "paper"}, {}, None, "diffusion", "quality paper"),
        ([INSTANT], {"quality": "standard"}, {"quality": "paper"}, None, "toy", None),
        ([INSTANT], {"method": "toy", "steps": 3}, {}, None, "toy", None),
        ([INSTANT], {}, {}, "compact", "diffusion", None),
        ([INSTANT], {}, {"method": "gram-2d"}, None, "gram-2d", None),
        ([WORD], {"steps": 3}, {}, None, "diffusion", None),
        ([INSTANT, WORD], {}, {}, None, "diffusion", None),
        ([LOST], {}, LOST.settings, None, "toy", None),
        ([LOST], {"quality": "paper"}, LOST.settings, None, "diffusion", "quality paper"),
        ([LOST, WORD], {}, LOST.settings, None, "diffusion", None),
        ([VOICE], {"guidance": 2}, {}, None, "cyclebegan", None),
    ],
)
def test_the_rows_decide_which_method_runs(monkeypatch, styles, given_, stored, backbone, method, cause):
    monkeypatch.setitem(METHODS, "toy", replace(toy_method.ROW, instant_rank=99))
    settings, notes = choose(styles, given_, stored, backbone)
    assert (settings.method, settings.backbone) == (method, "compact" if method == "diffusion" else None)
    assert [f"since {cause} is set" in line for line in notes] == [True] * bool(cause)


def test_rows_name_real_settings_and_places_are_fixed():
    assert all(set(method.settings) <= SETTINGS.keys() for method in METHODS.values())
    assert SETTINGS["method"].choices[:4] == ("diffusion", "gram-time", "gram-2d", "cyclebegan")
    assert sorted(method.slot for method in METHODS.values()) == list(range(len(METHODS)))
    assert [setting.order for setting in SOUND_SETTINGS] == list(range(len(SOUND_SETTINGS)))
    first = "strength guidance steps seed quality mix tone highs follow_level loop cleanup method octave"
    assert " ".join(setting.name for setting in SOUND_SETTINGS[:13]) == first
    assert [setting.controller for setting in SOUND_SETTINGS[:13]] == [*range(20, 32), 102]


def test_an_unknown_device_is_refused():
    with pytest.raises(RetimbreError, match="no device 'abacus'"):
        Engine("abacus")


@given(st.lists(st.integers(0, 9), max_size=40))
def test_the_cache_keeps_the_latest_that_fit(keys):
    cache, made, recent = Cache(3500), [], []
    for key in keys:
        made.clear()
        value = cache.get(key, lambda key=key: made.append(key) or (np.full(1000, key, np.uint8),))
        assert value[0][0] == key and bool(made) == (key not in recent)
        recent = [*(other for other in recent if other != key), key][-3:]
    assert len(cache.get("too large", lambda: np.zeros(5000))) == 5000
