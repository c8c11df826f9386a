"""Buttons that put the plug-in, the Live device and the Reaper actions in place."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtWidgets import QWidget

from retimbre.errors import RetimbreError
from retimbre_bridge import install
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import Line, Switch, button, label, panel, row, set_tone, tip
from retimbre_gui.widgets.files import ask_for_folder

_STATES = {
    "absent": ("Not installed", "Install"),
    "current": ("Installed", "Remove"),
    "stale": ("Out of date", "Update"),
}
_TITLES = {"plugin": "VST3 plug-in"}


class HostsPanel(QWidget):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._notices, self._worker = app_state.notices, app_state.worker()
        self._states = dict.fromkeys(install.HOSTS, "absent")
        self.labels, self.buttons, rows = {}, {}, []
        for name, host in install.HOSTS.items():
            self.labels[name], title = Line("muted"), label(_TITLES.get(name, host.title))
            self.buttons[name] = button("Install", f"Retimbre's part of {host.title}", partial(self._press, name))
            self.buttons[name].setFixedWidth(84)
            title.setFixedWidth(96)
            rows.append(row(title, (self.labels[name], 1), self.buttons[name]))
        self.login = Switch()
        self.login.setAccessibleName("Start the engine at login")
        self.login.setToolTip(tip("Live cannot start the engine, so it needs this, or this window opened once"))
        self.login.clicked.connect(lambda wanted: self._do(lambda: [install.set_start_at_login(wanted)]))
        login = row(label(self.login.accessibleName()), None, self.login)
        self.setLayout(row(panel(label("In your DAW", "heading"), *rows, login, None)))

    def check(self) -> None:
        def look() -> tuple[dict[str, str], bool]:
            return {name: install.status(name).state for name in install.HOSTS}, install.starts_at_login()

        def show(found: tuple[dict[str, str], bool]) -> None:
            self._states, at_login = found
            self.login.setChecked(at_login)
            for name, state in self._states.items():
                self.labels[name].say(_STATES[state][0])
                self.buttons[name].setText(_STATES[state][1])
                set_tone(self.labels[name], "bad" if state == "stale" else "")

        self._worker.run(look, show)

    def _press(self, name: str) -> None:
        def failed(error: BaseException) -> None:
            if isinstance(error, RetimbreError) and error.code == "no_host":
                host = install.HOSTS[name]
                said = f"Cannot find {host.title}'s {host.folder_name}. Start {host.title} once, or show where it is."
                self._notices.warn(said, ("Choose folder", partial(self._choose_folder, name)))
            else:
                self._notices.fail(error)

        self._do(partial(install.uninstall if self._states[name] == "current" else install.install, name), failed)

    def _choose_folder(self, name: str) -> None:
        host = install.HOSTS[name]
        if folder := ask_for_folder(self, f"{host.title}'s {host.folder_name}"):
            self._do(partial(install.install, name, folder))

    def _do(self, work: Callable[[], list[str]], failed: Callable[[BaseException], object] | None = None) -> None:
        self._worker.run(work, lambda lines: self._notices.say(" ".join(lines[1:] or lines)), failed)
        self.check()
