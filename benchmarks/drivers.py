"""Each interface, driven as its user would drive it. It has a method for each kind of job that it offers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mido
import numpy as np
import psutil
from users import plugin_engine

import retimbre
from retimbre.audio.buffer import Samples, spans
from retimbre.audio.decode import read_audio
from retimbre.audio.names import is_midi
from retimbre.home import home
from retimbre.settings import USUAL_RATE, Value
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from retimbre_bridge import install
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder, Message, new_id
from retimbre_bridge.transports.osc import ask

STYLE, BLOCK = "solo-cello", 512
_PATIENCE_S, _BLOCKS_PER_MOVE = 600, 8


@dataclass(frozen=True)
class Job:
    """`style` is the one to play, or the name of the one to make. `options` are settings, or those of `train`."""

    file: Path
    style: str = STYLE
    options: Mapping[str, Any] = field(default_factory=dict)

    def output(self, suffix: str) -> Path:
        return home() / f"{self.file.stem}{suffix}"


class Driver:
    is_resident = True
    """Whether a job finds in memory what the one before it loaded."""

    def processes(self) -> list[psutil.Process]:
        """Those that do its work, with their children."""
        return [psutil.Process()]

    def settle(self) -> None:
        """End what the last job has left running."""

    def close(self) -> None:
        """Stop the engine, if there is one."""


class Python(Driver):
    """Presets have no public calls, so they get those that the other interfaces make."""

    def render(self, job: Job) -> None:
        retimbre.stylize(job.file, job.style, job.output(".wav"), **job.options)

    def hear(self, job: Job) -> None:
        retimbre.transcribe(job.file)

    def add(self, job: Job) -> None:
        Library(home()).save(Preset(job.style, gather([job.file])[0]))

    def export(self, job: Job) -> None:
        from retimbre.render.sfz import export_sfz

        export_sfz(Library(home()).load(job.style), job.output(".sfz"))

    def learn(self, job: Job) -> None:
        retimbre.train(job.style, job.file, **job.options)


class CommandLine(Driver):
    """With no resident engine, so each job starts Python and loads what it needs."""

    is_resident = False

    def render(self, job: Job) -> None:
        self._run(job, "stylize", job.file, "-s", job.style, "-o", job.output(".wav"))

    def hear(self, job: Job) -> None:
        self._run(job, "notes", job.file, "-o", job.output(".mid"))

    def add(self, job: Job) -> None:
        self._run(job, "presets", "add", job.style, job.file)

    def export(self, job: Job) -> None:
        self._run(job, "presets", "export", job.style, job.output(".sfz"))

    def learn(self, job: Job) -> None:
        self._run(job, "train", job.style, job.file)

    def _run(self, job: Job, *words: object) -> None:
        options = [f"--{name}={value}" for name, value in job.options.items()]
        command = [sys.executable, "-P", "-m", "retimbre_bridge", *map(str, words), *options]
        if (ended := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RuntimeError(ended.stderr)


class Osc(Driver):
    def __init__(self) -> None:
        self._port = Client().start(port=0).port
        Client().wait_until_loaded()

    def render(self, job: Job) -> None:
        self._ask(job, "stylize", str(job.file), job.style)

    def learn(self, job: Job) -> None:
        self._ask(job, "train", job.style, str(job.file))

    def close(self) -> None:
        Client().stop()

    def _ask(self, job: Job, verb: str, *fixed: str) -> None:
        pairs = {**job.options, "key": JobFolder(home()).key.read_text()}
        message = Message.of(verb, new_id("bench"), *fixed, *(str(word) for pair in pairs.items() for word in pair))
        ask(self._port, message, "done", patience_s=_PATIENCE_S)


class Window(Osc):
    """Off the screen. A clip is dropped on Try, and kept as soon as it has opened, while its auditions are made."""

    def __init__(self) -> None:
        from PyQt6.QtWidgets import QApplication

        from retimbre_gui.app import open_window

        super().__init__()
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        self._application, self._window = QApplication([]), open_window(home())
        self._state, self._notices = self._window.app_state, list[Any]()
        self._state.notices.posted.connect(self._notices.append)
        self._until(lambda: self._state.controls.styles)

    def render(self, job: Job) -> None:
        self._drop(job)
        self._window.try_.sound.keep.click()
        self._until(lambda: self._state.session.take)

    def hear(self, job: Job) -> None:
        self._drop(job)
        self._state.session.edit_notes(True)
        self._until(lambda: self._state.editor.notes is not None)

    def add(self, job: Job) -> None:
        made = list[str]()
        self._state.library_model.make(job.style, [job.file], lambda name, _: made.append(name))
        self._until(lambda: made)

    def export(self, job: Job) -> None:
        self._state.library_model.export_sfz(job.style, file := job.output(".sfz"))
        self._until(file.exists)

    def learn(self, job: Job) -> None:
        from retimbre_gui.state.prefs import Plan

        self._window.go("Training")
        self.add(job)
        self._state.runs.start(job.style, Plan(**job.options))
        self._until(lambda: any(run.style == job.style and run.state == "done" for run in self._state.runs.all))

    def settle(self) -> None:
        """In another view, and with the dials at rest, only one audition is made, by the sampler."""
        state = self._state
        self._window.go("Help")
        state.session.edit_notes(False)
        state.controls.reset()
        state.controls.choose(STYLE, None)
        self._until(lambda: not state.auditions.busy and all(job.ended for job in state.connection.jobs))

    def close(self) -> None:
        self._window.close()
        super().close()

    def _drop(self, job: Job) -> None:
        session, controls = self._state.session, self._state.controls
        self._window.try_.take_files([job.file])
        self._until(lambda: session.path == job.file)
        controls.choose(job.style, None)
        for name, value in job.options.items():
            controls.set(name, value)
        self._window.go("Try")

    def _until(self, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while not done():
            if problems := [notice.text for notice in self._notices if notice.bad]:
                raise RuntimeError(*problems)
            if time.monotonic() > deadline:
                raise TimeoutError
            self._application.processEvents()
            time.sleep(0.005)


class Stream(Driver):
    """What the plug-in's engine runs, without a host. Of a curve, `options` has the name of the dial to turn up."""

    def play(self, job: Job) -> None:
        settings = dict(job.options)
        if is_midi(job.file):
            played = self._keys(_messages_in(job.file))
        else:
            clip, moved = read_audio(job.file), settings.pop("curve", None)
            audio = clip.samples.reshape(len(clip.samples), -1)
            process, turn = self._effect(clip.rate, audio.shape[1], settings)
            blocks = []
            for start, stop in spans(len(audio), _BLOCKS_PER_MOVE * BLOCK):
                if moved:
                    turn(moved, start / len(audio))
                blocks.append(process(audio[start:stop]))
            played = np.concatenate(blocks)
        assert played.any()

    def _effect(
        self, rate: int, channels: int, settings: Mapping[str, Value]
    ) -> tuple[Callable[[Samples], Samples], Callable[[str, float], object]]:
        """How to process audio, and how to turn a dial that runs from 0 to 1."""
        stream = retimbre.Stream(STYLE, rate, channels, listen=True, look_ahead="short", **settings)
        return (
            lambda audio: np.concatenate([stream.process(audio[slice(*span)]) for span in spans(len(audio), BLOCK)]),
            lambda name, value: stream.set(0, **{name: value}),
        )

    def _keys(self, messages: list[Any]) -> Samples:
        stream, silence = retimbre.Stream(STYLE, channels=2, listen=False), np.zeros((BLOCK, 2), np.float32)
        blocks = list[Samples]()
        for message in messages:
            block, frame = divmod(round(message.time * USUAL_RATE), BLOCK)
            while len(blocks) < block:
                blocks.append(stream.process(silence))
            stream.send(message, frame)
        return np.concatenate(blocks)


class Plugin(Stream):
    """A bounce in pedalboard, by an instance whose first slot has `STYLE`."""

    def __init__(self) -> None:
        install.install("plugin")
        self._bundle = str(install.status("plugin").folder)
        self._instances = {name: self._load(name) for name in ("Retimbre", "Retimbre Instrument")}
        self._keys([mido.Message("note_on", time=0.1)])  # which starts the engine

    def processes(self) -> list[psutil.Process]:
        return [*super().processes(), plugin_engine()]

    def close(self) -> None:
        self._instances.clear()
        for process in (engine := plugin_engine(), *engine.children(recursive=True)):
            process.kill()

    def _load(self, name: str) -> Any:
        import pedalboard

        return pedalboard.load_plugin(self._bundle, plugin_name=name)

    def _effect(
        self, rate: int, channels: int, settings: Mapping[str, Value]
    ) -> tuple[Callable[[Samples], Samples], Callable[[str, float], object]]:
        effect = self._instances["Retimbre"]
        dials = {name: effect.parameters[name] for name in ("words", "room", "tone")}
        for name, dial in dials.items():
            dial.raw_value = settings.get(name, dial.default_raw_value)
        effect.hear = settings.get("hear", "line")
        effect.reset()
        return (
            lambda audio: effect(audio, rate, buffer_size=BLOCK, reset=False),
            lambda name, value: setattr(dials[name], "raw_value", value),
        )

    def _keys(self, messages: list[Any]) -> Samples:
        instrument = self._instances["Retimbre Instrument"]
        return np.asarray(instrument(messages, messages[-1].time, USUAL_RATE, buffer_size=BLOCK))


def _messages_in(file: Path) -> list[Any]:
    """Each with its time from the start."""
    messages = list(mido.MidiFile(file))
    times = np.cumsum([message.time for message in messages]).tolist()
    return [one.copy(time=at) for one, at in zip(messages, times, strict=True) if not one.is_meta]


DRIVERS: dict[str, type[Driver]] = {
    "python": Python,
    "command": CommandLine,
    "osc": Osc,
    "window": Window,
    "stream": Stream,
    "plugin": Plugin,
}
