"""The priority of a thread that a host's audio waits for."""

import ctypes
import os
import sys
from contextlib import suppress

_LINUX_PRIORITY = 40  # under JACK's and PipeWire's own threads
_MAC_INTERACTIVE = 0x21  # a quality-of-service class, as is the next
_MAC_DEFAULT = 0x15
_WINDOWS_TIME_CRITICAL = 15
_WINDOWS_NORMAL = 0


def set_real_time(*, on: bool) -> None:
    """For the calling thread, as far as the system allows it."""
    if sys.platform == "linux":
        with suppress(OSError):
            policy, priority = (os.SCHED_FIFO, _LINUX_PRIORITY) if on else (os.SCHED_OTHER, 0)
            os.sched_setscheduler(0, policy, os.sched_param(priority))
    elif sys.platform == "darwin":
        ctypes.CDLL(None).pthread_set_qos_class_self_np(_MAC_INTERACTIVE if on else _MAC_DEFAULT, 0)
    elif sys.platform == "win32":
        this_thread = ctypes.c_void_p(-2)
        ctypes.windll.kernel32.SetThreadPriority(this_thread, _WINDOWS_TIME_CRITICAL if on else _WINDOWS_NORMAL)
