"""A block's notes and controllers, as the MIDI messages that they were before VST3 took them apart."""

from collections.abc import Iterable, Iterator

import mido

from retimbre.score.interpreter import CHANNELS
from retimbre_bridge.plugin.parameters import BEND, CONTROLLER_IDS, CONTROLLERS, IDS_PER_CHANNEL, NOTE_IDS

Event = tuple[int, int, int]
"""A frame, an id and a position."""
_RANKS = {number: rank for rank, number in enumerate(CONTROLLERS, 1)}


def in_playing_order(events: Iterable[Event]) -> list[Event]:
    """On one frame the dials come first, then the ends of earlier notes, the controllers, and the new notes."""
    struck = set[tuple[int, int]]()

    def rank(event: Event) -> tuple[int, int]:
        frame, id_, position = event
        if id_ < NOTE_IDS:
            return frame, _RANKS.get(id_ % IDS_PER_CHANNEL, 0) if id_ >= CONTROLLER_IDS else -1
        if position:
            struck.add((frame, id_))
        return frame, len(_RANKS) + 1 if (frame, id_) in struck else 0

    return sorted(events, key=rank)


def message_of(id_: int, position: int) -> mido.Message:
    """Raises ValueError if there is no such message."""
    channel, number = divmod(id_ - (NOTE_IDS if id_ >= NOTE_IDS else CONTROLLER_IDS), IDS_PER_CHANNEL)
    if id_ >= NOTE_IDS:
        return mido.Message("note_on", channel=channel, note=number, velocity=position)
    if number == BEND:
        return mido.Message("pitchwheel", channel=channel, pitch=position - CONTROLLERS[BEND])
    return mido.Message("control_change", channel=channel, control=number, value=position)


def mpe_zone(*, on: bool) -> Iterator[mido.Message]:
    """The messages that make a lower zone of all channels, or end it. Few hosts pass a keyboard's own on."""
    for control, value in ((101, 0), (100, 6), (6, CHANNELS - 1 if on else 0), (101, 127), (100, 127)):
        yield mido.Message("control_change", control=control, value=value)
