"""What a user has changed about the units that the sampler cuts from an example."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

LOWEST_ROOT = 12  # a MIDI key: C0
HIGHEST_ROOT = 120  # C9
MAX_CORRECTIONS = 200  # of one example. The oldest give way.


class Correction(BaseModel):
    """It is for the unit that lies from frame `start` to `end` of its example, whatever analysis finds that unit.

    `heard` is the MIDI key that the unit was taken for, which tells the notes of a chord apart, and None for a stroke.
    `root` is the key that it really has, and `off` leaves it out.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    start: Annotated[int, Field(ge=0, lt=2**31)]
    end: Annotated[int, Field(gt=0, lt=2**31)]
    heard: Annotated[float, Field(ge=-128, le=256)] | None = None
    root: Annotated[int, Field(ge=LOWEST_ROOT, le=HIGHEST_ROOT)] | None = None
    off: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.end <= self.start:
            raise ValueError("it ends before it starts")
        if self.heard is None and self.root is not None:
            raise ValueError("a stroke has no root")
        return self


def with_correction(stored: tuple[Correction, ...], correction: Correction) -> tuple[Correction, ...]:
    """It replaces the one for the same unit, and one that changes nothing only removes that."""
    unit = {"start", "end", "heard"}
    others = tuple(one for one in stored if one.model_dump(include=unit) != correction.model_dump(include=unit))
    return (*others, correction)[-MAX_CORRECTIONS:] if correction.off or correction.root is not None else others
