"""The system exclusive messages of General MIDI, Roland's GS and Yamaha's XG that change what is played."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

_GS_CHANNELS = (9, 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15)  # GS numbers its parts from the drums on


class Change(NamedTuple):
    """A `transpose` or a `tune` is in semitones. Without a `channel`, it is for the whole instrument."""

    what: Literal["reset", "reset to XG", "drums", "transpose", "tune"]
    value: float = 0
    channel: int | None = None


def changes_in(message: bytes) -> Iterator[Change]:
    """`message` is without its F0 and F7."""
    match list(message):
        case [0x7E, _, 0x09, 1 | 2 | 3]:
            yield Change("reset")
        case [0x7F, _, 0x04, 0x03, low, high]:
            yield Change("tune", (high * 128 + low) / 8192 - 1)
        case [0x7F, _, 0x04, 0x04, _, semitones]:
            yield Change("transpose", semitones - 64)
        case [0x41, _, 0x42, 0x12, 0x00, 0x00, 0x7F, *_] | [0x41, _, 0x42, 0x12, 0x40, 0x00, 0x7F, *_]:
            yield Change("reset")
        case [0x41, _, 0x42, 0x12, 0x40, block, first, *values, _]:
            yield from _gs(block, dict(enumerate(values, first)))
        case [0x43, device, 0x4C, page, block, first, *values] if device >> 4 == 1:
            yield from _xg(page, block, dict(enumerate(values, first)))


def _master_tune(values: dict[int, int]) -> Iterator[Change]:
    """Both makers write it as four nibbles, in tenths of a cent about 1024."""
    if values.keys() >= {0, 1, 2, 3}:
        tenths = sum((values[nibble] & 15) << 4 * (3 - nibble) for nibble in range(4))
        yield Change("tune", min(tenths / 1000 - 1.024, 1.024))


def _gs(block: int, values: dict[int, int]) -> Iterator[Change]:
    """`values` are by address, as one message may set several."""
    if block == 0:
        yield from _master_tune(values)
        if 0x05 in values:
            yield Change("transpose", values[0x05] - 64)
    elif block >> 4 == 1:
        if 0x15 in values:
            yield Change("drums", values[0x15], _GS_CHANNELS[block & 15])
        if 0x16 in values:
            yield Change("transpose", values[0x16] - 64, _GS_CHANNELS[block & 15])


def _xg(page: int, block: int, values: dict[int, int]) -> Iterator[Change]:
    if page == block == 0:
        yield from _master_tune(values)
        if 0x06 in values:
            yield Change("transpose", values[0x06] - 64)
        if 0x7E in values or 0x7F in values:
            yield Change("reset to XG")
    elif page == 0x08 and block < 16:
        if 0x07 in values:
            yield Change("drums", values[0x07], block)
        if 0x08 in values:
            yield Change("transpose", values[0x08] - 64, block)
