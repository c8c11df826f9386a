"""The preset file: safetensors with a JSON header, as docs/presets.md lays it out. No file is trusted."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_serializer, model_validator
from safetensors import SafetensorError, safe_open

from retimbre.errors import RetimbreError, printable
from retimbre.methods.registry import learners, method_names, method_of
from retimbre.settings import SETTINGS, Value, validate
from retimbre.styles.examples import EXAMPLE_RATE, MAX_EXAMPLE_SECONDS, MAX_EXAMPLES, Example

VERSION = 3
SUFFIX = ".safetensors"
TIMESTEPS = 1000
ZONES, TEXTURE_BANDS, GENERATOR_SIZE = 14, 64, 105_040
"""Files hold tensors of these sizes, so a change to one needs a new version."""
MAX_NAME = 80
MAX_TAGS = 32
_KEY = "retimbre"
_LEARNED_TENSORS = ("words", "profile", "texture", "generator")
_SINCE_VERSION_2 = {"texture", "generator", "method", "cleanup", "octave"}
_SINCE_VERSION_3 = {"follow_pitch", "register", "transpose", "polyphony", "keep_below", "tail", "ceiling"}
_METHODS_IN_VERSION_2 = 4  # those of the first slots
_MAX_TOKENS, _MAX_WIDTH = 8, 2048
_MAX_FRAMES = (MAX_EXAMPLE_SECONDS + 60) * EXAMPLE_RATE
_MAX_BYTES = 2**28


def check_name(name: str, what: str = "name") -> str:
    name = unicodedata.normalize("NFC", name).strip()
    visible = any(unicodedata.category(c) not in ("Cf", "Zs") for c in name)
    if not visible or len(name) > MAX_NAME or printable(name) != name:
        raise RetimbreError(
            "bad_name", f"{name[:MAX_NAME]!r} cannot be a {what}. Use 1 to {MAX_NAME} printable characters."
        )
    return name


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ClipInfo(_Strict):
    name: Annotated[str, Field(max_length=200)]
    frames: Annotated[int, Field(gt=0, le=_MAX_FRAMES)]
    channels: Annotated[int, Field(ge=1, le=2)] = 1

    @model_serializer
    def _without_the_default(self) -> dict[str, object]:
        """A reader of version 2 refuses a field that it does not know."""
        return {"name": self.name, "frames": self.frames} | ({"channels": 2} if self.channels == 2 else {})


class Learned(_Strict):
    """How a preset was learned, and for which weights. A CycleBEGAN voice needs none."""

    learner: str
    backbone: Literal["compact", "riffusion"] | None
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{16}$")] | None
    iterations: Annotated[int, Field(ge=0)]
    first_loss: float
    loss: float

    @model_validator(mode="after")
    def _words_have_weights(self) -> Self:
        if self.learner not in learners():
            raise ValueError("there is no such learner")
        if {self.backbone is None, self.fingerprint is None} != {not method_of(self.learner).backbones}:
            raise ValueError("the learner and the backbone do not go together")
        return self


class Header(_Strict):
    """All that a list needs to know of a preset."""

    version: Literal[1, 2, 3] = 1
    name: str
    tags: Annotated[tuple[str, ...], Field(max_length=MAX_TAGS)] = ()
    settings: dict[str, Value] = {}
    clips: Annotated[tuple[ClipInfo, ...], Field(max_length=MAX_EXAMPLES)] = ()
    learned: Learned | None = None

    @field_validator("name")
    @classmethod
    def _name(cls, name: str) -> str:
        return check_name(name)

    @field_validator("tags")
    @classmethod
    def _tags(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(check_name(tag, "tag") for tag in tags)

    @field_validator("settings")
    @classmethod
    def _sound_only(cls, settings: dict[str, Value]) -> dict[str, Value]:
        checked = validate(settings)
        if other := [name for name in checked if not SETTINGS[name].sound]:
            raise RetimbreError("bad_setting", f"A preset cannot store {other[0]}. Give it with each render.")
        return checked

    @property
    def seconds(self) -> float:
        return sum(clip.frames for clip in self.clips) / EXAMPLE_RATE


@dataclass(frozen=True, eq=False)
class Preset:
    """A style. It has examples, or what was learned from them, or both.

    That is `words`, shaped (TIMESTEPS, tokens, width), or else a `generator`. `profile` and `texture` come with it, so
    that it sounds the same without its examples.
    """

    name: str
    examples: tuple[Example, ...] = ()
    tags: tuple[str, ...] = ()
    settings: dict[str, Value] = field(default_factory=dict)
    learned: Learned | None = None
    words: NDArray[np.float32] | None = None
    profile: NDArray[np.float32] | None = None
    texture: NDArray[np.float32] | None = None
    generator: NDArray[np.float32] | None = None

    @property
    def tensors(self) -> dict[str, NDArray[Any]]:
        """All but the audio."""
        return {name: array for name in _LEARNED_TENSORS if (array := getattr(self, name)) is not None}

    @property
    def header(self) -> Header:
        if len(self.tags) > MAX_TAGS:
            raise RetimbreError("bad_name", f"A preset holds at most {MAX_TAGS} tags. Remove some.")
        clips = tuple(ClipInfo(name=one.name, frames=len(one.pcm), channels=one.channels) for one in self.examples)
        return Header(
            version=self._version,
            name=self.name,
            tags=self.tags,
            settings=self.settings,
            clips=clips,
            learned=self.learned,
        )

    @property
    def _version(self) -> Literal[1, 2, 3]:
        """The oldest that can hold it, which is the one that the most people can open."""
        new_method = self.settings.get("method") in method_names()[_METHODS_IN_VERSION_2:]
        if new_method or _SINCE_VERSION_3 & {*self.settings} or any(one.channels > 1 for one in self.examples):
            return 3
        return 2 if _SINCE_VERSION_2 & {*self.tensors, *self.settings} else 1

    @cached_property
    def digest(self) -> str:
        """Equal for presets that sound the same, whatever they are called."""
        digest = hashlib.sha256()
        for array in (*(example.pcm for example in self.examples), *self.tensors.values()):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def without_audio(self) -> "Preset":
        if not self.learned:
            raise RetimbreError(
                "bad_request",
                f"{self.name!r} is only its recording. Learn it with `retimbre train`, or keep the audio.",
            )
        return replace(self, examples=())

    def to_bytes(self) -> bytes:
        arrays = self.tensors
        if self.examples:
            arrays["audio"] = np.concatenate([example.pcm.reshape(-1) for example in self.examples])
        tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return bytes(safetensors.numpy.save(tensors, {_KEY: self.header.model_dump_json()}))


def read_header(path: Path) -> Header:
    with _opened(path) as (header, _):
        return header


def read_preset(path: Path) -> Preset:
    with _opened(path) as (header, file):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    learnt = {name: array for name, array in arrays.items() if name in _LEARNED_TENSORS}
    if not all((np.abs(array) < 10_000).all() for array in learnt.values()):
        raise _corrupt(path, "its learned values are not finite, or far too large")
    parts = np.split(
        arrays.get("audio", np.zeros(0)), np.cumsum([clip.frames * clip.channels for clip in header.clips], dtype=int)
    )
    examples = tuple(
        Example(printable(clip.name)[:200], pcm if clip.channels == 1 else pcm.reshape(-1, 2))
        for clip, pcm in zip(header.clips, parts, strict=False)
    )
    if not all(example.pcm.any() for example in examples):
        raise _corrupt(path, "its audio is silent")
    return Preset(header.name, examples, header.tags, dict(header.settings), header.learned, **learnt)


def _corrupt(path: Path, why: str) -> RetimbreError:
    return RetimbreError("bad_preset", f"{path} is not a usable Retimbre preset: {why}. Export or learn it again.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Header, Any]]:
    if not os.path.isfile(path):  # noqa: PTH113
        raise RetimbreError("not_found", f"{path} is not a file. Give the path of an exported preset.")
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise _corrupt(path, f"it is over {_MAX_BYTES // 2**20} MB")
        with safe_open(path, "numpy") as file:
            header = _parse(path, (file.metadata() or {}).get(_KEY))
            slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            if not _fits(header, {name: (part.get_dtype(), part.get_shape()) for name, part in slices.items()}):
                raise _corrupt(path, "its tensors do not match its header")
            yield header, file
    except (SafetensorError, OSError) as error:
        raise _corrupt(path, "it is damaged, or not a safetensors file") from error


def _parse(path: Path, text: str | None) -> Header:
    if text is None:
        raise _corrupt(path, "another program made it")
    try:
        fields = json.loads(text)
        newer = fields["version"] > VERSION
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise _corrupt(path, "its header is damaged") from error
    if newer:
        raise RetimbreError("bad_preset", f"{path} comes from a newer Retimbre. Update Retimbre to open it.")
    try:
        return Header.model_validate(fields)
    except ValidationError as error:
        raise _corrupt(path, f"its {error.errors()[0]['loc'][0]!s:.40} is not valid") from error
    except RetimbreError as error:
        raise _corrupt(path, "its name, tags or settings are not valid") from error


def _fits(header: Header, layout: dict[str, tuple[str, list[int]]]) -> bool:
    frames = sum(clip.frames for clip in header.clips)
    wanted = {"audio": ("I16", [sum(clip.frames * clip.channels for clip in header.clips)])} if frames else {}
    if header.learned:
        wanted["profile"] = ("F32", [ZONES + 2, ZONES])
        wanted |= {"texture": ("F32", [3, TEXTURE_BANDS])} if "texture" in layout else {}
    if header.learned and not header.learned.backbone:
        wanted["generator"] = ("F32", [GENERATOR_SIZE])
    elif header.learned:
        shape = layout.get("words", ("", []))[1]
        if len(shape) != 3 or not (0 < shape[1] <= _MAX_TOKENS and 0 < shape[2] <= _MAX_WIDTH):
            return False
        wanted["words"] = ("F32", [TIMESTEPS, *shape[1:]])
    return bool(wanted) and layout == wanted and frames <= _MAX_FRAMES
