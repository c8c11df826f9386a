"""The priority of a thread that a host's audio waits for."""

import ctypes
import os
import sys
from contextlib import suppress

_LINUX_PRIORITY = 40  # under JACK's and PipeWire's own threads
_MAC_INTERACTIVE, _MAC_DEFAULT = 0x21, 0x15  # quality-of-service classes
_WINDOWS_TIME_CRITICAL, _WINDOWS_NORMAL = 15, 0


def set_real_time(*, on: bool) -> None:
    """For the calling thread, as far as the system allows it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO if on else os.SCHED_OTHER, os.sched_param(_LINUX_PRIORITY * on))
    elif sys.platform == "darwin":
        ctypes.CDLL(None).pthread_set_qos_class_self_np(_MAC_INTERACTIVE if on else _MAC_DEFAULT, 0)
    elif sys.platform == "win32":
        this_thread = ctypes.c_void_p(-2)
        ctypes.windll.kernel32.SetThreadPriority(this_thread, _WINDOWS_TIME_CRITICAL if on else _WINDOWS_NORMAL)
