"""The stretches of an example that a user has pinned to the pads of its drum kit."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

PadName = Literal[
    "kick", "snare", "closed hat", "clap", "low tom", "mid tom", "high tom", "open hat", "crash", "ride"
]  # fmt: skip
PAD_NAMES: tuple[PadName, ...] = get_args(PadName)
"""The first three are the drums that are heard in audio, in the order of `networks.DRUMS`."""
LONGEST_PIN = 220_500
"""In frames: 5 s, so that ten of them fit in an SFZ export."""


class Pin(BaseModel):
    """The pad plays frames `start` to `end` of its example as they are, whatever an analysis finds there."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    pad: PadName
    start: Annotated[int, Field(ge=0)]
    end: int

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if not 0 < self.end - self.start <= LONGEST_PIN:
            raise ValueError("it is empty, or too long")
        return self
