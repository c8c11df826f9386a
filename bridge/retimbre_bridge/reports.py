"""What a running engine tells its clients about itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from retimbre.results import Result, Trained
from retimbre.settings import Value
from retimbre.styles.library import key_of
from retimbre_bridge.midimap import MidiMap

State = Literal["loading", "idle", "rendering", "training", "stopping"]
JobKind = Literal["stylize", "preview", "train"]
JobState = Literal["queued", "running", "done", "cancelled", "error"]


@dataclass(frozen=True)
class JobReport:
    """A job as a client sees it.

    `clip` is the input's file name, or a run's first example's. `style` is the styles, or the preset being learned.
    `origin` is the request's `from`, or else OSC, job folder or MIDI. `created` is in Unix seconds. `output` is the
    path, or the preset's name, once the job is done. `details` comes only from `Client.job` and `Client.wait`: for a
    run it has the fields of `retimbre.results.Trained`. `notes` is what a run has had to say so far.
    """

    id: str
    kind: JobKind
    origin: str
    clip: str
    style: str
    created: float
    state: JobState
    position: int
    fraction: float
    stage: str
    seconds_left: float | None
    output: str | None
    error_code: str | None
    error: str | None
    details: dict[str, Any] | None = None
    notes: tuple[str, ...] = ()

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def is_learning(self, name: str) -> bool:
        """Whether it is a run of that style, under way or waiting."""
        return self.kind == "train" and not self.ended and key_of(self.style) == key_of(name)

    @property
    def result(self) -> Result:
        """A finished render's result, as `Engine.stylize` returns it."""
        assert self.details and self.kind != "train", "only a finished render, from Client.job or wait, has a result"
        plain = {name: value for name, value in self.details.items() if name != "seed"}
        plain.update(path=Path(plain["path"]), styles=list(map(tuple, plain["styles"])))
        return Result(**plain)

    @property
    def trained(self) -> Trained:
        """A finished run's result, from `Client.job` or `Client.wait`."""
        return TypeAdapter(Trained).validate_python(self.details)


@dataclass(frozen=True)
class Loss:
    """One step of a run. `loss` is noisy, and None before the first step; `probe_loss` is steady, and mostly None."""

    step: int
    iterations: int
    loss: float | None
    probe_loss: float | None


@dataclass(frozen=True)
class Control:
    """Where MIDI last put a setting or the style. `serial` rises with every change, across all controls."""

    value: Value
    serial: int


@dataclass(frozen=True)
class MidiReport:
    """The state of the engine's MIDI input.

    `problem` says why the port is not open, or what is wrong with the map's file. `controls` has settings by name, and
    `style`. `last` describes the latest message, to show that something arrives.
    """

    map: MidiMap
    connected: bool
    problem: str | None
    learning: str | None
    controls: dict[str, Control]
    last: str | None


@dataclass(frozen=True)
class Overview:
    """The state of the engine.

    `resident` is the backbones in memory. `memory_bytes` is the engine's RAM. `jobs` has the oldest first.
    """

    version: str
    state: State
    device: str
    port: int
    pid: int
    library_revision: int
    installed: list[str]
    resident: list[str]
    memory_bytes: int
    device_memory_bytes: int | None
    midi: MidiReport
    jobs: list[JobReport]
