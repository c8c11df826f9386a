"""Which styles a user has starred. They lie beside the presets, so that a factory style needs no copy for its star."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from retimbre.errors import RetimbreError, cannot_read
from retimbre.system.files import write_whole

STARS_FILE = "stars.json"
_MOST_BYTES = 2**22


class Stars(BaseModel):
    """`names` are as `key_of` gives them. Fields that a later release adds are kept."""

    model_config = ConfigDict(extra="allow", frozen=True)

    version: int = 1
    names: frozenset[str] = frozenset()


def read_stars(path: Path) -> Stars:
    try:
        with path.open("rb") as file:
            return Stars.model_validate_json(file.read(_MOST_BYTES))
    except (FileNotFoundError, NotADirectoryError):
        return Stars()
    except OSError as error:
        raise cannot_read(path, error) from error
    except ValidationError as error:
        raise RetimbreError(
            "bad_preset", f"{path} is damaged, so no style has a star. Mend it, or delete it."
        ) from error


def change_stars(path: Path, changes: dict[str, bool]) -> None:
    """A damaged file is left as it is."""
    stars = read_stars(path)
    names = {name for name in (*stars.names, *changes) if changes.get(name, True)}
    if names != stars.names:
        write_whole(path, stars.model_copy(update={"names": frozenset(names)}).model_dump_json().encode(), replace=True)
