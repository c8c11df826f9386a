"""What MIDI messages mean under General MIDI, for files and for live playing alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

DRUM_CHANNEL = 9
"""Channel 10, as mido counts."""
ALL_NOTES_OFF = (120, 123)
MAX_VOICES, MAX_NOTES = 64, 100_000
DRUM_KEYS = (36, 38, 42)
"""The usual keys of `networks.DRUMS`: the kick, the snare and the closed hat."""
_VOLUME, _PAN, _EXPRESSION, _SUSTAIN, _RESET = 7, 10, 11, 64, 121
_DATA, _DATA_FINE, _OTHER_PARAMETERS, _PARAMETER_FINE, _PARAMETER = 6, 38, (98, 99), 100, 101
_BEND_RANGE = (0, 0)  # the registered parameter
_KICKS, _HATS, _CYMBALS = (35, 36), (42, 44, 54, 69, 70, 82), (46, 49, 51, 52, 53, 55, 57, 59, 81)
_TOMS = (41, 43, 45, 47, 48, 50)


def amplitude_of(value: Any) -> Any:
    """Of a velocity, a volume or an expression from 0 to 127: its square, as General MIDI recommends."""
    return (value / 127) ** 2


def pan_gains(pans: NDArray[np.float32]) -> NDArray[np.float32]:
    """(points, 2) at equal power, for pans from -1 at the left to 1 at the right."""
    return np.asarray(np.sin(np.stack([1 - pans, 1 + pans], 1) * np.float32(np.pi / 4)))


def drum_of(key: int) -> tuple[int, float]:
    """For a key of the drum channel: its index in `networks.DRUMS`, and the seconds in which it falls by 20 dB."""
    if key in _KICKS:
        return 0, 0.2
    if key in _HATS or key in _CYMBALS:
        return 2, 0.06 if key in _HATS else 0.4
    return 1, 0.25 if key in _TOMS else 0.15


@dataclass
class Controllers:
    """One channel's state."""

    wheel: float = 0
    bend_range: float = 2
    volume: int = 100
    expression: int = 127
    pan: float = 0
    """From -1 at the left to 1 at the right."""
    sustain: bool = False
    _parameter: tuple[int, int] = (127, 127)

    @property
    def bend(self) -> float:
        """In semitones."""
        return self.wheel * self.bend_range

    @property
    def gain(self) -> float:
        return float(amplitude_of(self.volume) * amplitude_of(self.expression))

    def take(self, message: Any) -> bool:
        """Follow a mido message, and say whether it was a bend or a control change."""
        if message.type == "pitchwheel":
            self.wheel = message.pitch / 8192
        elif message.type == "control_change":
            self._control(message.control, message.value)
        return message.type in ("pitchwheel", "control_change")

    def _control(self, control: int, value: int) -> None:
        if control == _VOLUME:
            self.volume = value
        elif control == _EXPRESSION:
            self.expression = value
        elif control == _PAN:
            self.pan = max((value - 64) / 63, -1)
        elif control == _SUSTAIN:
            self.sustain = value >= 64
        elif control == _RESET:
            self.wheel, self.expression, self.sustain, self._parameter = 0, 127, False, (127, 127)
        elif control in (_PARAMETER, _PARAMETER_FINE):
            self._parameter = (value, self._parameter[1]) if control == _PARAMETER else (self._parameter[0], value)
        elif control in _OTHER_PARAMETERS:
            self._parameter = (127, 127)
        elif control in (_DATA, _DATA_FINE) and self._parameter == _BEND_RANGE:
            self.bend_range = min(value, 48) if control == _DATA else int(self.bend_range) + min(value, 99) / 100
