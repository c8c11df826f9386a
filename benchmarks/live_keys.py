"""Live playing through a JACK server with no hardware: MIDI bytes in, and audio out.

Usage: python benchmarks/live_keys.py EXAMPLE [SECONDS]

It needs jackd, and starts a server of its own at 256 frames and 48 kHz. It exits non-zero if a target is missed.
"""

import sys
import tempfile
import time
from collections import deque
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile
from dummy_jack import RATE, jack_server, playing

from retimbre.demo import demo_melody
from retimbre_bridge.client import Client
from retimbre_bridge.play.keyboard import BLOCK, Keyboard

VOICES, LATENCY_MS, READY_S = 32, 15, 1
ON, CONTROLLER, ALL_SOUND_OFF = 0x90, 0xB0, 120


class Studio:
    """A JACK client that sends MIDI and listens. `cycles` has whether it sent any, and the audio, for each."""

    def __init__(self) -> None:
        import jack

        self.client, self.waiting = jack.Client("studio"), deque[tuple[int, int, int]]()
        self.keys, self.ear = self.client.midi_outports.register("keys"), self.client.inports.register("ear")
        self.cycles: list[tuple[bool, bytes]] = []
        self.xruns = 0
        self.client.set_process_callback(self._process)
        self.client.set_xrun_callback(lambda _: setattr(self, "xruns", self.xruns + 1))
        self.client.activate()

    def _process(self, frames: int) -> None:
        self.keys.clear_buffer()
        self.cycles.append((bool(self.waiting), bytes(self.ear.get_buffer())))
        while self.waiting:
            self.keys.write_midi_event(0, self.waiting.popleft())

    def hear(self, seconds: float, *messages: tuple[int, int, int]) -> np.ndarray:
        """The audio from the cycle in which the messages went out. It counts `xruns` anew."""
        self.cycles, self.xruns = [], 0
        self.waiting.extend(messages)
        time.sleep(seconds)
        first = next((index for index, (sent, _) in enumerate(self.cycles) if sent), 0)
        return np.frombuffer(b"".join(audio for _, audio in self.cycles[first:]), np.float32)


def ready_s(example: Path, home: Path) -> float:
    """From choosing a new example to its first playable note, with the output open."""
    with closing(Keyboard(home, "JACK", cure="", changed=lambda: None)) as keyboard:
        keyboard.choose("chiptune").result()
        started = time.perf_counter()
        sampled = keyboard.choose(str(example))
        while keyboard.style == "chiptune" and not sampled.done():
            time.sleep(0.002)
        return time.perf_counter() - started


def gaps_in(audio: np.ndarray) -> int:
    """Blocks that are silent, or the same as the one before: what JACK passes on when a client is late."""
    blocks = audio[RATE // 10 // BLOCK * BLOCK :].reshape(-1, BLOCK)
    return int(np.sum(~blocks[1:].any(1) | (blocks[1:] == blocks[:-1]).all(1)))


def main(example: Path, seconds: float, home: Path) -> bool:
    ready, studio = ready_s(example, home), Studio()
    print(f"A new example is playable in {ready:.2f} s (target {READY_S})")
    started, engine, met = time.perf_counter(), Client(home), [ready < READY_S]
    with playing(home, "supersaw", "--midi=studio:keys") as player:
        try:
            print(f"`retimbre play` is ready {time.perf_counter() - started:.2f} s after it is typed")
            studio.client.connect("PortAudio:out_0", studio.ear)
            time.sleep(2)
            delays = []
            for key in range(50, 90):
                delays.append(1000 * int(np.argmax(np.abs(studio.hear(0.1, (ON, key, 127))) > 1e-4)) / RATE)
                studio.hear(0.1, (CONTROLLER, ALL_SOUND_OFF, 0))
            print(f"Note to sound: {np.median(delays):.1f} ms, and {max(delays):.1f} at most (target {LATENCY_MS})")
            met.append(0 < min(delays) <= max(delays) < LATENCY_MS)
            soundfile.write(clip := home / "clip.wav", np.tile(demo_melody().samples, 200), demo_melody().rate)
            chord = [(ON, key, 60) for key in range(48, 48 + VOICES)]
            gaps, xruns = gaps_in(studio.hear(seconds, *chord)), studio.xruns
            print(f"{VOICES} voices for {seconds:g} s: {gaps} gaps, {xruns} xruns")
            met.append(not gaps and not xruns)
            engine.start(port=0)
            for _ in range(2):
                engine.stylize(clip, ["erhu"], home / "results", {"method": "diffusion"})
            print(f"While the engine renders by diffusion: {gaps_in(studio.hear(seconds))} gaps, {studio.xruns} xruns")
            player.terminate()
            studio.hear(2)
            studio.hear(seconds)
            print(f"The same with nothing played, which is the machine's own share: {studio.xruns} xruns")
        finally:
            studio.client.close()
            if engine.heartbeat():
                engine.stop()
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, jack_server(BLOCK):
        sys.exit(not main(Path(sys.argv[1]), float((*sys.argv[2:], "60")[0]), Path(scratch)))
