"""Compiling loops with numba, once for each version of their source."""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parents[1]
_SOURCES = (
    "settings.py",
    "synth/*.py",
    "live/kernels.py",
    *(f"corpus/{name}.py" for name in ("bank", "takes", "unit")),
    *(f"dsp/{name}.py" for name in ("recursive", "spectrum", "stereo")),
    *(f"score/{name}.py" for name in ("events", "features", "general_midi", "line", "model", "performance")),
    *(f"score/{name}.py" for name in ("pitch", "live_line", "live_pitch")),
    *(f"styles/{name}.py" for name in ("examples", "pins")),
    *(f"words/{name}.py" for name in ("envelopes", "kernels", "scale", "shaping")),
)
"""The files of all compiled code, and of the constants that it reads, since compiling freezes those."""
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}  # all that keeps infinity and NaN what they are
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "_nrt": False}


@functools.cache
def _cache_folder() -> Path:
    """numba notices a change only in a function's own file, and not in what that calls, so all of them name it."""
    sources = b"".join(path.read_bytes() for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern)))
    return platformdirs.user_cache_path("retimbre", appauthor=False) / hashlib.sha256(sources).hexdigest()[:12]


def jitable(function: F) -> F:
    """For a function that only compiled ones call."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first loading all of the compiler, which costs 0.3 s and 50 MB. Only code that allocates needs it."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: F) -> F:
    """For a function that Python calls. It releases the GIL, and allocates nothing."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    with suppress(RuntimeError):  # with nowhere to write, it compiles in every run
        dispatcher._cache = _QuickCache(function)
    numba.config.CACHE_DIR = usual
    return cast(F, dispatcher)


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and str(started.data["dispatcher"].__module__).startswith("retimbre."):
            self.announced = True
            logging.getLogger("retimbre").warning("Compiling the synth. This happens once, and takes under a minute.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
