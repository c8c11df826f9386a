"""JSON settings that people edit by hand. A mistake costs only the value that has it, and its file is never lost."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from retimbre.errors import RetimbreError, printable, writing_to
from retimbre.styles.library import dated_name, link_or_copy
from retimbre.system.files import write_whole

M = TypeVar("M", bound=BaseModel)
MAX_BYTES = 2**20
_FAULTS_NAMED = 3


@dataclass(frozen=True)
class Reading(Generic[M]):
    """What could be read of a file.

    `settings` has the good values, or is None if nothing could be read. `problem` is a line to show.
    """

    settings: M | None
    problem: str | None = None


def read(path: Path, model: type[M]) -> Reading[M]:
    """A missing file gives the defaults."""
    try:
        with path.open("rb") as file:
            settings, faults = parse(file.read(MAX_BYTES + 1), model)
    except FileNotFoundError:
        return Reading(model())
    except OSError as error:
        return Reading(None, printable(f"Cannot read {path}: {error.strerror}. Check its permissions."))
    if not faults:
        return Reading(settings)
    named = "; ".join(faults[:_FAULTS_NAMED]) + ("; and more" if faults[_FAULTS_NAMED:] else "")
    rest = "Its other values are used. " if settings else ""
    return Reading(settings, printable(f"{path} has a mistake: {named}. {rest}Mend it, or delete it."))


def write(path: Path, settings: BaseModel) -> Path | None:
    """If the file has a mistake, it is first kept under a dated name, which is returned."""
    kept = None
    if read(path, type(settings)).problem:
        with writing_to(path):
            link_or_copy(path, kept := path.with_suffix(f".{dated_name()}.json"))
    write_whole(path, settings.model_dump_json(indent=2).encode() + b"\n", replace=True)
    return kept


def parse(data: bytes, model: type[M]) -> tuple[M | None, list[str]]:
    """The good values, and what is wrong with the rest. The text may be UTF-8 or UTF-16, with or without a BOM."""
    if len(data) > MAX_BYTES:
        return None, ["it is over 1 MB"]
    faults: list[str] = []
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "save it as UTF-8" if isinstance(error, UnicodeError) else error
        faults.append(f"it is not JSON ({cause})")
        fields = _repaired(data.decode(json.detect_encoding(data), "replace"))
    if not isinstance(fields, dict) or (faults and not fields):
        return None, faults or ["its top level is not in { }"]
    good = {}
    for name, value in fields.items():
        if _fault_in({name: value}, model):
            value = _good_entries(name, value, model, faults)
        if not (fault := _fault_in({name: value}, model)):
            good[name] = value
        else:
            faults.append(fault)
    return model.model_validate(good), faults


def _repaired(text: str) -> object:
    import json_repair

    try:
        return json_repair.loads(text, skip_json_loads=True)
    except (ValueError, RecursionError):
        return None


def _good_entries(name: str, value: Any, model: type[BaseModel], faults: list[str]) -> Any:
    """A table or a list without its faulty entries, whose faults are added to `faults`. Anything else as it is."""
    if not isinstance(value, dict | list) or _fault_in({name: type(value)()}, model):
        return value
    kind, good = type(value), []
    for entry in value.items() if isinstance(value, dict) else value:
        if fault := _fault_in({name: kind([entry])}, model):
            faults.append(fault)
        else:
            good.append(entry)
    return kind(good)


def _fault_in(fields: dict[str, Any], model: type[BaseModel]) -> str | None:
    try:
        model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(str(part) for part in first["loc"] if part != "[key]")[:60]
        why = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        return f"{where}: {why.removeprefix('Value error, ')}"
    except RetimbreError as error:
        return str(error).rstrip(".")
    return None
