"""The Engine view: its state and jobs, Riffusion, the audio output, MIDI, and the parts for DAWs."""

import sys
import time
from functools import partial

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices, QShowEvent
from PyQt6.QtWidgets import QFormLayout

from retimbre.home import store_device, stored_device
from retimbre.methods.diffusion.backbones.download import GIGABYTES, LICENCE, LICENCE_URL
from retimbre_bridge.protocol import JobFolder
from retimbre_bridge.reports import JobReport, Overview
from retimbre_gui.cures import for_window
from retimbre_gui.formatting import progress_of
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import View
from retimbre_gui.views.hosts_panel import HostsPanel
from retimbre_gui.views.midi_panel import MidiPanel
from retimbre_gui.widgets.basic import GAP, Bar, Choice, Line, button, column, label, panel, reveal, row, set_tone
from retimbre_gui.widgets.table import Table

_FACTS = ("Device", "Model", "Memory", "OSC port")
_DEVICES = {"cpu": "CPU"} | ({"mps": "Apple GPU (MPS)"} if sys.platform == "darwin" else {"cuda": "NVIDIA GPU (CUDA)"})
_JOBS_SHOWN = 100


def _facts(overview: Overview) -> list[str]:
    on_device = f", and {overview.device_memory_bytes / 1e9:.1f} GB on the GPU" if overview.device_memory_bytes else ""
    return [
        {"unknown": "…", "auto": "Chosen when a model loads"}.get(overview.device, overview.device.upper()),
        ", ".join(overview.resident).title() or "None loaded",
        f"{overview.memory_bytes / 1e9:.2f} GB{on_device}",
        str(overview.port),
    ]


def _cells(job: JobReport) -> list[str]:
    what = {"stylize": f"{job.clip} as {job.style}", "train": f"Learn {job.style}", "preview": f"Preview {job.style}"}
    progress = for_window(progress_of(job))
    return [time.strftime("%H:%M:%S", time.localtime(job.created)), job.origin, what[job.kind], progress]


class EngineView(View):
    idle_hint = "The engine keeps running when this window is closed, for your DAWs and for training."

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        connection, download, player = app_state.connection, app_state.download, app_state.player
        self.state, self.facts, form = Line("title"), {name: Line() for name in _FACTS}, QFormLayout()
        form.setHorizontalSpacing(18)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.device = Choice("Where models run, for this window, your DAWs and the command line", "Automatic")
        self._files = app_state.worker()
        form.addRow(label("Run models on", "muted"), self.device)
        for name, value in self.facts.items():
            form.addRow(label(name, "muted"), value)
        self.power = button("", "The engine holds the model for this window and your DAWs", self._switch)
        self.power.setFixedWidth(84)
        log = button("Log", "Open what the engine has written", partial(reveal, JobFolder(app_state.home).log), "flat")
        engine = panel(row((self.state, 1), log, self.power), form, None)

        self.fetch = button("", "Download Riffusion, under its licence", self._fetch)
        self.fetched, self.bar = Line("muted"), Bar()
        licence = button("Read the licence", LICENCE_URL, partial(QDesktopServices.openUrl, QUrl(LICENCE_URL)), "flat")
        about = f"An optional larger model, which wants a GPU. It is {GIGABYTES} GB, under the {LICENCE} licence."
        riffusion = panel(
            label("Riffusion", "heading"),
            label(about, wrap=True),
            None,
            row((self.fetched, 1), licence, self.fetch),
            self.bar,
        )

        self.output, self.no_output = Choice("Where this window plays", "System default"), label(wrap=True)
        set_tone(self.no_output, "bad")
        self.rescan = button("Rescan", "Look for audio outputs again", player.rescan)
        audio = panel(label("Audio output", "heading"), row((self.output, 1), self.rescan), self.no_output, None)
        self.hosts, self.midi = HostsPanel(app_state), MidiPanel(connection)

        empty = "Renders and runs appear here, from this window and from your DAWs."
        self.jobs = Table[JobReport]({"Time": 90, "From": 100, "Job": 340, "Progress": 0}, empty, lambda job: job.id)
        self.cancel = button("Cancel", "Stop the chosen job", self._cancel, "flat")
        queue = panel(row(label("Jobs", "heading"), None, self.cancel), self.jobs)
        upper, lower = row((engine, 1), (self.hosts, 1), gap=GAP), row((riffusion, 1), (audio, 1), gap=GAP)
        self.midi.setFixedWidth(330)
        self.setLayout(row((column(upper, lower, (queue, 1), gap=GAP), 1), self.midi, gap=GAP))

        self.output.activated.connect(lambda: player.choose(self.output.chosen))
        self.device.activated.connect(self._choose_device)
        self.jobs.chosen.connect(self._show_engine)
        for signal, show in (
            (connection.changed, self._show_engine),
            (download.changed, self._show_download),
            (player.listed, self._show_outputs),
        ):
            signal.connect(show)
            show()

    def showEvent(self, event: QShowEvent | None) -> None:
        self.app_state.download.check()
        self.app_state.player.rescan()
        self._read_device()
        self.hosts.check()
        self.midi.rescan()

    def _switch(self) -> None:
        connection = self.app_state.connection
        (connection.stop if connection.overview else connection.start)()

    def _choose_device(self) -> None:
        title = self.device.chosen
        name = next((name for name, known in _DEVICES.items() if known == title), title or "auto")
        said = "Saved. The next job that needs a model follows it."
        self._files.run(partial(store_device, self.app_state.home, name), lambda _: self.app_state.notices.say(said))
        self._read_device()

    def _read_device(self) -> None:
        def show(name: str) -> None:
            self.device.offer(list(_DEVICES.values()), None if name == "auto" else _DEVICES.get(name, name))

        self._files.run(partial(stored_device, self.app_state.home), show)

    def _fetch(self) -> None:
        download = self.app_state.download
        (download.start if download.fraction is None else download.cancel)()

    def _cancel(self) -> None:
        if job := self.jobs.current:
            self.app_state.connection.cancel(job)

    def _show_engine(self) -> None:
        connection = self.app_state.connection
        self.state.say(connection.summary)
        self.power.setText("Stop" if connection.overview else "Start")
        self.power.setEnabled(connection.state not in ("starting", "stopping"))
        for line, text in zip(
            self.facts.values(), _facts(connection.overview) if connection.overview else "————", strict=True
        ):
            line.say(text)
        jobs = sorted(connection.jobs, key=lambda job: (job.ended, -job.created if job.ended else job.created))
        shown = [job for job in jobs if not (job.ended and job.kind == "preview")][:_JOBS_SHOWN]
        self.jobs.display(shown, _cells, self.jobs.current)
        self.cancel.setEnabled(bool(self.jobs.current and not self.jobs.current.ended))

    def _show_download(self) -> None:
        fraction, installed = self.app_state.download.fraction, self.app_state.download.installed
        self.bar.setVisible(fraction is not None)
        self.bar.fill(fraction or 0)
        self.fetch.setText("Download" if fraction is None else "Cancel")
        self.fetch.setVisible(not installed)
        at_rest = "Installed" if installed else "Not installed"
        self.fetched.say(at_rest if fraction is None else f"{fraction * GIGABYTES:.2f} of {GIGABYTES} GB")

    def _show_outputs(self) -> None:
        player = self.app_state.player
        self.output.offer(player.outputs, self.app_state.prefs.output)
        self.no_output.setText(for_window(player.problem))
        self.no_output.setVisible(bool(player.problem))
