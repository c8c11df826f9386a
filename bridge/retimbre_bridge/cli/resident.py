"""Finding the resident engine, for the commands that hand it their work."""

from typing import TYPE_CHECKING

from retimbre.home import home
from retimbre_bridge.protocol import JobFolder

if TYPE_CHECKING:
    from retimbre_bridge.remote import Remote


def running_engine(device: str, backbone: str | None) -> "Remote | None":
    """If one runs and will do. It has its models and styles in memory."""
    if not JobFolder(home()).heartbeat.exists():  # importing the client would be time lost
        return None
    from retimbre_bridge.remote import Remote

    return Remote.find("command line", device, backbone)
