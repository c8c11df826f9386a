"""Give a clip the sound of any example, and keep its melody and timing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retimbre.errors import RetimbreError

if TYPE_CHECKING:
    from retimbre.api import stylize, train
    from retimbre.audio.decode import Clip

__version__ = "0.3.0"
__all__ = ["Clip", "RetimbreError", "stylize", "train"]

_LAZY = {"stylize": "retimbre.api", "train": "retimbre.api", "Clip": "retimbre.audio.decode"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import retimbre` loads neither torch nor numpy."""
    if name not in _LAZY:
        raise AttributeError(f"module 'retimbre' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
