"""What Python, the command line, OSC and the window ask of an engine. A request is checked when it is made."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, InstanceOf, PlainValidator, model_validator

from retimbre.audio.decode import Clip
from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.registry import USUAL_LEARNER, learners
from retimbre.score.note_list import NoteList
from retimbre.settings import validate
from retimbre.styles.blend import Style
from retimbre.styles.examples import Trimmed
from retimbre.styles.format import check_name

MAX_ITERATIONS = 100_000
_Backbone = Annotated[str | None, BeforeValidator(lambda name: name and os.fspath(name))]
_Example = InstanceOf[Clip] | InstanceOf[Trimmed] | Path


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    backbone: _Backbone = None
    """A backbone's name or folder. Left out, the style and the device decide."""
    force: bool = False
    """Whether to replace what is there."""


class RenderRequest(_Request):
    """`output` is a file or a folder. Without it, the result holds the audio."""

    source: InstanceOf[Clip] | Path
    styles: Annotated[Sequence[Style], PlainValidator(tuple)]
    output: Path | None = None
    name: str | None = None
    """What stands for the clip in the name of a result in a folder. Left out, the clip's own name does."""
    settings: Annotated[Mapping[str, object], PlainValidator(lambda given: validate(given or {}))] = {}
    score: InstanceOf[NoteList] | Path | None = None
    """Notes to play in place of the clip's own, or their file."""

    def changed(self, **fields: object) -> Self:
        """A copy with other fields, checked again."""
        return self.model_validate(dict(self) | fields)


class TrainRequest(_Request):
    """With no `clips`, the preset `name` is learned again from its stored audio.

    `source` is for a learner that converts: recordings of the singer whose voice is to become that of the clips.
    """

    name: Annotated[str, AfterValidator(lambda name: check_name(name))]
    clips: Annotated[Sequence[_Example], AfterValidator(tuple)] = ()
    learner: str = USUAL_LEARNER
    source: Annotated[Sequence[_Example], AfterValidator(tuple)] = ()
    iterations: int | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        known = learners()
        if self.learner not in known:
            problem = f"There is no learner {self.learner[:40]!r}. Use {' or '.join(known)}."
        elif known[self.learner].takes_source and not self.source:
            problem = f"The learner {self.learner} needs the singer to convert from. {Cure.GIVE_SOURCE}"
        elif self.source and not known[self.learner].takes_source:
            converting = " or ".join(name for name, learner in known.items() if learner.takes_source)
            problem = f"The learner {self.learner} takes no source. {Cure.VOICE_LEARNER.format(converting)}"
        elif self.iterations is not None and not 0 < self.iterations <= MAX_ITERATIONS:
            problem = f"iterations cannot be {self.iterations}. Give 1 to {MAX_ITERATIONS}."
        else:
            return self
        raise RetimbreError("bad_request", problem)
