"""The operating system's own record of this process's peak memory, which misses no library and no short spike."""

import sys
from pathlib import Path


def peak_megabytes() -> float:
    """The peak resident set size."""
    if sys.platform == "linux":  # getrusage would carry over the peak of the process that started this one
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
