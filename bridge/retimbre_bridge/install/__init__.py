"""Putting the plug-in, the Live device and the Reaper actions in place, and taking them away."""

from collections.abc import Callable
from functools import partial

from retimbre_bridge.install.hosts import HOSTS, Status, install, require_sound, status, uninstall
from retimbre_bridge.install.login import check_login, set_start_at_login, starts_at_login

__all__ = ["HOSTS", "Status", "checks", "install", "set_start_at_login", "starts_at_login", "status", "uninstall"]

checks: dict[str, Callable[[], str]] = {**{name: partial(require_sound, name) for name in HOSTS}, "login": check_login}
"""For `retimbre doctor`: each returns a line, or raises `RetimbreError`. Not being installed is no failure."""
