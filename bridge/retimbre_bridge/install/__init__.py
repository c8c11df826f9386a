"""Putting the plug-in, the Live device and the Reaper actions in place, and taking them away."""

from collections.abc import Callable
from functools import partial

from retimbre_bridge.install.hosts import HOSTS, Status, install, require_sound, status, uninstall
from retimbre_bridge.install.login import check_login, set_start_at_login, starts_at_login
from retimbre_bridge.install.plugin import check_engine

__all__ = ["HOSTS", "Status", "checks", "install", "set_start_at_login", "starts_at_login", "status", "uninstall"]


def _check_plugin() -> str:
    line = require_sound("plugin")
    return line if status("plugin").state == "absent" else f"{line}, and {check_engine()}"


checks: dict[str, Callable[[], str]] = {name: partial(require_sound, name) for name in HOSTS}
"""For `retimbre doctor`: each returns a line, or raises `RetimbreError`. Not being installed is no failure."""
checks |= {"plugin": _check_plugin, "login": check_login}
