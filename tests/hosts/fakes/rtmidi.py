"""python-rtmidi, with the ways of one system."""

import threading


class MidiSystem:
    """It stands in for the module. `plugged` has the inputs that are there now, and `queue` their messages."""

    def __init__(self, platform):
        self.platform, self.plugged, self.queue, self.opened = platform, [], [], []
        self._known, self._first_thread = [], None

    def get_api_from_environment(self):
        return 0

    def MidiIn(self, api, name):
        if not self._first_thread:
            self._first_thread, self._known = threading.current_thread(), list(self.plugged)
        return _Client(self)

    def ports(self):
        """CoreMIDI hears of a change only through the run loop of the thread that made the first client."""
        if self.platform != "darwin" or threading.current_thread() is self._first_thread:
            self._known = list(self.plugged)
        return [f"{name} {at}" if self.platform == "win32" else name for at, name in enumerate(self._known)]


class _Client:
    def __init__(self, system):
        self._system, self.get_ports = system, system.ports

    def open_port(self, index):
        self._system.opened.append(self.get_ports()[index])

    def open_virtual_port(self, name):
        if self._system.platform == "win32":
            raise NotImplementedError("Virtual ports are not supported by the Windows MultiMedia API.")
        self._system.opened.append(f"own {name}")

    def get_message(self):
        return (self._system.queue.pop(0), 0.0) if self._system.queue else None

    def delete(self):
        pass
