"""A small process that holds PortAudio, for as long as one thing plays.

It prints one line of JSON. With no argument that lists the outputs. With an output's name, or "" for the default, it
gives the rate and channels, and then blocks of float samples are read, played, and each answered with one byte.
"""

import sys

from retimbre_bridge.play.outputs import Parent, open_stream, outputs, serve, still_alive

BLOCK = 1024
_LATENCY_S = 0.05
CURE = "Choose another output in the Engine view."


def _play(parent: Parent) -> None:
    if not sys.argv[1:]:
        parent.tell(outputs=list(outputs()))
        return
    stream = open_stream(sys.argv[1], CURE, latency=_LATENCY_S)
    stream.start()
    parent.tell(rate=stream.samplerate, channels=stream.channels)
    while block := sys.stdin.buffer.read(BLOCK * stream.channels * 4):
        still_alive()
        stream.write(block)
        parent.pipe.write(b".")
    stream.close()


if __name__ == "__main__":
    serve(_play)
