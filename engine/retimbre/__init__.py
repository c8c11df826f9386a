"""Give a clip the sound of any example, and keep its melody and timing.

`stylize` renders a clip in a style, a `Stream` plays one live, and `train` learns one. `Clip` is audio in memory.
`transcribe` gives a clip's notes as a `NoteList`, which `stylize` plays once it has been edited.
An expected failure, such as a missing file, is a `RetimbreError`: its `code` is for programs, and its text for people.

>>> import retimbre
>>> try:
...     retimbre.stylize("lead.wav", "erhoo")
... except retimbre.RetimbreError as error:
...     print(error.code, "-", error)
unknown_style - There is no style called 'erhoo'. Did you mean 'erhu'?
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retimbre.errors import RetimbreError

if TYPE_CHECKING:
    from retimbre.api import stylize, train, transcribe
    from retimbre.audio.decode import Clip
    from retimbre.score.note_list import NoteList
    from retimbre.stream import Stream

__version__ = "0.6.0"
__all__ = ["Clip", "NoteList", "RetimbreError", "Stream", "stylize", "train", "transcribe"]

_LAZY = {
    "stylize": "retimbre.api",
    "train": "retimbre.api",
    "transcribe": "retimbre.api",
    "NoteList": "retimbre.score.note_list",
    "Clip": "retimbre.audio.decode",
    "Stream": "retimbre.stream",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import retimbre` loads neither torch nor numpy."""
    if name not in _LAZY:
        raise AttributeError(f"module 'retimbre' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
