"""`Stream`: audio and MIDI in, and a style out, block by block."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.api import Styles, styles_in
from retimbre.audio.buffer import Samples
from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre.live.chain import Chain
from retimbre.live.instrument import Instrument, instrument_of
from retimbre.live.settings import LOOK_AHEAD, checked
from retimbre.settings import USUAL_RATE
from retimbre.styles.blend import blend_of
from retimbre.styles.cache import Cache
from retimbre.styles.library import Library

RATES = range(8000, 384_001)
_CACHE = Cache()
_ANALYSING = threading.Lock()


class Stream:
    """Plays a style live, from audio, from MIDI, or from both. It opens no device: give it blocks from any source.

    Any size of block gives the same samples. Call `process` and `reset` from one thread. Any thread may call `send`
    and `set`.

    Args:
        style: As `stylize` takes it. A list is a blend, and a bare array is at `rate`.
        rate: The sample rate in Hz.
        channels: 1 or 2.
        listen: Whether the audio gives notes. Without that only `send` does, and `latency` is shorter.
        look_ahead: `short` for performing. With `full`, `latency` is 0.2 s longer, and notes start on time and in tune.
        **settings: Those in docs/playing.md, such as `hear`, `words`, `transpose` or `mix`. With `gate`, input that
            peaks under that many dBFS is taken for silence.

    Attributes:
        latency: The frames by which the output follows the input, for a host to take off. It never changes.

    Raises:
        RetimbreError: The style cannot be used, or a setting cannot act live.

    Examples:
        A file, in blocks, with a dial that moves:

        >>> import retimbre, soundfile
        >>> stream = retimbre.Stream("erhu", rate=44100)
        >>> first, second, *_ = soundfile.blocks("lead.wav", 8192)
        >>> stream.process(first).shape
        (8192,)
        >>> stream.set(at=100, mix=0.5)
        >>> bool(stream.process(second).any())
        True

        From keys:

        >>> import mido, numpy
        >>> stream = retimbre.Stream("erhu", channels=2, listen=False)
        >>> stream.send(mido.Message("note_on", note=69), at=64)
        >>> stream.process(numpy.zeros((512, 2))).shape
        (512, 2)
    """

    def __init__(
        self,
        style: Styles | Instrument,
        rate: int = USUAL_RATE,
        channels: int = 1,
        *,
        listen: bool = True,
        look_ahead: str = "short",
        **settings: object,
    ) -> None:
        if rate not in RATES:
            raise RetimbreError("bad_request", f"A stream cannot run at {rate!r} Hz. Give 8000 to 384000.")
        if channels not in (1, 2):
            raise RetimbreError("bad_request", f"A stream cannot have {channels!r} channels. Give 1 or 2.")
        self.rate, self.channels, given = int(rate), int(channels), checked(settings)
        ahead = str(LOOK_AHEAD.parse(look_ahead))
        self._chain = Chain(
            self._instrument_of(style), given, self.rate, self.channels, listen=listen, look_ahead=ahead
        )
        self.latency, self._hear = self._chain.latency, self._chain.hear

    @property
    def sounding(self) -> int:
        """The count of voices, with those that fade out."""
        return self._chain.sounding

    def process(self, block: NDArray[Any]) -> Samples:
        """Float (frames,) or (frames, channels) in, and float32 of the same shape out."""
        given = np.asarray(block)
        if given.dtype.kind != "f":
            raise RetimbreError("bad_audio", f"A block cannot be {given.dtype}. Give floats, with full scale at 1.")
        if given.shape[1:] != (self.channels,) and (given.ndim, self.channels) != (1, 1):
            raise RetimbreError("bad_audio", f"A block cannot be shaped {given.shape}. Give (frames, {self.channels}).")
        if given.dtype != np.float32:
            given = np.clip(given, -1e4, 1e4)  # or the cast would overflow
        audio = np.array(given.reshape(len(given), self.channels), np.float32, order="C")
        return self._chain.process(audio).reshape(given.shape)

    def send(self, message: Any, at: int = 0) -> None:
        """Play a mido message, `at` frames into the next block. Its sound comes `latency` frames after that."""
        if not callable(getattr(message, "bytes", None)):
            raise RetimbreError("bad_request", f"A {type(message).__name__} is no MIDI message. Give one of mido's.")
        if not getattr(message, "is_meta", False):
            self._chain.send(message.bytes(), _frame(at))

    def set(self, at: int = 0, **settings: object) -> None:
        """Move settings, or change the `style`, from `at` frames into the next block. None is the style's own value.

        A new style is analysed before this returns, which can take a second, so change it from another thread than
        the one that plays.
        """
        style: Any = settings.pop("style", None)
        changes, frame = checked(settings), _frame(at)
        if changes.pop("hear", None) not in (None, self._hear):
            raise RetimbreError("bad_setting", f"This stream hears {self._hear}. Make a new one to hear another way.")
        self._chain.change(None if style is None else self._instrument_of(style), changes, frame)

    def reset(self) -> None:
        """Fall silent and forget all that was heard and played, as a new stream with the present settings would."""
        self._chain.reset()

    def _instrument_of(self, style: Styles | Instrument) -> Instrument:
        if isinstance(style, Instrument):
            return style
        blend = blend_of(styles_in(style, self.rate), Library(home()), home() / "scratch")
        with _ANALYSING:
            return instrument_of(blend, _CACHE)


def _frame(at: object) -> int:
    if not isinstance(at, int | np.integer) or at < 0:
        raise RetimbreError("bad_request", f"at cannot be {at!r}. Give a whole number of frames, from 0 up.")
    return int(at)
