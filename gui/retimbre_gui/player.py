"""The audio output. One deck plays at a time."""

from functools import partial
from typing import Any

import numpy as np
import soxr
from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.tape import Samples
from retimbre.errors import RetimbreError
from retimbre_gui.deck import Deck
from retimbre_gui.notices import Notices
from retimbre_gui.prefs import Prefs
from retimbre_gui.worker import Worker

_CHUNK = 512
_LATENCY_S = 0.08  # the audio thread runs Python, and has to wait its turn


class Player(QObject):
    """The device is held only while something plays, so a DAW can have it the rest of the time."""

    changed = pyqtSignal()
    listed = pyqtSignal()

    def __init__(self, prefs: Prefs, notices: Notices) -> None:
        super().__init__()
        self._prefs, self._notices, self._worker = prefs, notices, Worker(notices)
        self._stream: Any = None
        self.deck: Deck | None = None
        self.outputs: list[str] = []
        self.problem = ""

    def play(self, deck: Deck) -> None:
        self.deck = deck
        self._worker.run(partial(self._open, deck, self._prefs.output), failed=partial(self._failed, deck))
        self.changed.emit()

    def stop(self) -> None:
        self.deck = None
        self._worker.run(self._release)
        self.changed.emit()

    def toggle(self, deck: Deck | None) -> None:
        if deck is None or deck is self.deck:
            self.stop()
        else:
            self.play(deck)

    def choose(self, output: str | None) -> None:
        self._prefs.output = output
        if self.deck:
            self.play(self.deck)

    def rescan(self) -> None:
        def show(outputs: list[str], problem: str = "") -> None:
            self.outputs, self.problem = outputs, problem
            self.listed.emit()

        self.stop()
        self._worker.run(lambda: list(_outputs(afresh=True)), show, lambda error: show([], str(error)))

    def close(self) -> None:
        self.stop()
        self._worker.close(finish=True)

    def _failed(self, deck: Deck, error: BaseException) -> None:
        if deck is self.deck:
            self.stop()
            self._notices.fail(error)

    def _release(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.close()

    def _open(self, deck: Deck, output: str | None) -> None:
        self._release()
        portaudio, outputs = _portaudio(), _outputs()
        cure = "Choose another output in the Engine view."
        if output is not None and output not in outputs:
            raise RetimbreError("no_audio", f"The output {output} is not connected. {cure}")

        def ended() -> None:
            if self._stream is stream:
                error = RetimbreError("no_audio", f"The audio output stopped. {cure}")
                self._worker.post(partial(self._failed, deck, error))

        try:
            device = outputs[output] if output else portaudio.query_devices(kind="output")
            rate = device["default_samplerate"]
            self._stream = stream = portaudio.OutputStream(
                samplerate=rate,
                device=device["index"],
                channels=min(2, device["max_output_channels"]),
                dtype="float32",
                latency=_LATENCY_S,
                callback=Feed(deck, rate),
                finished_callback=ended,
            )
            stream.start()
        except portaudio.PortAudioError as error:
            raise RetimbreError(
                "no_audio", f"Cannot open the audio output ({error.args[0]}). A DAW may be holding it. {cure}"
            ) from error


class Feed:
    """PortAudio's callback: a deck's samples at the device's rate."""

    def __init__(self, deck: Deck, rate: float) -> None:
        self._deck, self._ready = deck, np.zeros((0, 2), np.float32)
        self._resampler = soxr.ResampleStream(deck.sound.rate, rate, 2)

    def __call__(self, out: Samples, frames: int, *_: object) -> None:
        while len(self._ready) < frames:
            self._ready = np.concatenate([self._ready, self._resampler.resample_chunk(self._deck.read(_CHUNK))])
        block, self._ready = self._ready[:frames], self._ready[frames:]
        out[:] = block if out.shape[1] == 2 else block.mean(1, keepdims=True)


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise RetimbreError(
            "no_audio",
            "Nothing can be played, because PortAudio is not installed. Install it (on Debian and Ubuntu, "
            "libportaudio2) and open Retimbre again. Rendering works without it.",
        ) from error
    return sounddevice


def _outputs(*, afresh: bool = False) -> dict[str, Any]:
    portaudio = _portaudio()
    if afresh:  # PortAudio looks for devices only when it starts, and sounddevice has no public way to restart it
        portaudio._terminate()
        portaudio._initialize()
    systems = portaudio.query_hostapis()
    devices = [device for device in portaudio.query_devices() if device["max_output_channels"]]
    if not devices:
        raise RetimbreError("no_audio", "There is no audio output. Connect one, then press Rescan in the Engine view.")
    return {f"{device['name']} ({systems[device['hostapi']]['name']})": device for device in devices}
