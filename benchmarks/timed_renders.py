"""Time renders in one process, through the public API alone, so that any version on PYTHONPATH can run it.

Usage: python benchmarks/timed_renders.py METHOD OUTPUT CLIP STYLE [CLIP STYLE]...

It prints JSON: the seconds that each render took, the process's peak memory, and where the package came from.
"""

import json
import sys
import time
from pathlib import Path

import retimbre
from retimbre_evaluation.memory import peak_megabytes


def main(method: str, output: str, *jobs: str) -> None:
    seconds = []
    for clip, style in zip(jobs[::2], jobs[1::2], strict=True):
        started = time.perf_counter()
        retimbre.stylize(clip, style, output, method=method)
        seconds.append(time.perf_counter() - started)
        Path(output).unlink()
    print(json.dumps({"seconds": seconds, "peak_mb": peak_megabytes(), "package": retimbre.__file__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
