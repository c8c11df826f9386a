"""The program numbers that styles have been given. They are stored, so that no saved program change ever moves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from retimbre.styles.library import key_of
from retimbre_bridge import edited

FILE = "programs.json"
COUNT = 100  # the numbers above are the factory's fixed ones


class _Numbers(BaseModel):
    version: Literal[1] = 1
    styles: dict[Annotated[int, Field(ge=0, lt=COUNT)], str] = {}


def numbered(names: Sequence[str], home: Path) -> dict[int, str]:
    """A new name gets the first number that was never used or, when none is left, that of a style that has gone."""
    stored = (edited.read(home / FILE, _Numbers).settings or _Numbers()).styles
    present, known = {key_of(name): name for name in names}, set(map(key_of, stored.values()))
    unused = [number for number in range(COUNT) if number not in stored]
    abandoned = [number for number, name in sorted(stored.items()) if key_of(name) not in present]
    new = dict(zip(unused + abandoned, (name for key, name in present.items() if key not in known), strict=False))
    if new:
        edited.write(home / FILE, _Numbers(styles=stored | new))
    return {number: present[key_of(name)] for number, name in (stored | new).items() if key_of(name) in present}
