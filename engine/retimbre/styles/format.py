"""The preset file: safetensors with a JSON header, as docs/formats.md lays it out. No file is trusted."""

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
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from safetensors import SafetensorError, safe_open

from retimbre.audio.names import AUDIO_SUFFIXES, is_folder
from retimbre.cures import Cure
from retimbre.errors import RetimbreError, printable
from retimbre.methods.registry import learners, method_of
from retimbre.settings import SETTINGS, Value, validate
from retimbre.styles.corrections import MAX_CORRECTIONS, Correction
from retimbre.styles.examples import EXAMPLE_RATE, MAX_EXAMPLE_SECONDS, MAX_EXAMPLES, Example, SampleLoop
from retimbre.styles.pins import PAD_NAMES, PadName, Pin

VERSION = 5
SUFFIX = ".safetensors"
TIMESTEPS = 1000  # of diffusion, each with its own word
# Files hold tensors of these three sizes, so a change to one needs a new version.
ZONES = 14
TEXTURE_BANDS = 64
GENERATOR_SIZE = 105_040
MAX_NAME = 80  # characters
MAX_TAGS = 32
MAX_BLEND = 8  # styles
MAX_ADAPTER_SIZE = 500_000  # weights
_KEY = "retimbre"
_FIELDS = {"words": "embedding"} | {name: name for name in ("profile", "texture", "generator", "adapter")}
"""Each learned tensor's name in a file, and its field of `Preset`."""
_MAX_TOKENS = 8  # of a word
_MAX_WIDTH = 2048  # of a token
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


def name_from(text: str) -> str:
    """Any text, such as a file's stem, as a preset's name."""
    try:
        return check_name(unicodedata.normalize("NFC", printable(text)).strip()[:MAX_NAME])
    except RetimbreError:
        return "untitled"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ClipInfo(_Strict):
    """All of an `Example` but its audio."""

    name: Annotated[str, Field(max_length=200)]
    frames: Annotated[int, Field(gt=0, le=_MAX_FRAMES)]
    channels: Annotated[int, Field(ge=1, le=2)] = 1
    corrections: Annotated[tuple[Correction, ...], Field(max_length=MAX_CORRECTIONS)] = ()
    peak: Annotated[float, Field(gt=0)] | None = None
    root: Annotated[float, Field(ge=0, le=128)] | None = None
    loop: SampleLoop | None = None
    pins: Annotated[tuple[Pin, ...], Field(max_length=len(PAD_NAMES))] = ()

    @model_validator(mode="after")
    def _marks_lie_inside(self) -> Self:
        if any(pin.end > self.frames for pin in self.pins):
            raise ValueError("a pin ends after the example")
        if self.loop and not self.loop.start < self.loop.stop <= self.frames:
            raise ValueError("the loop is empty, or ends after the example")
        return self

    @classmethod
    def of(cls, example: Example) -> Self:
        shared = {name: getattr(example, name) for name in cls.model_fields if name != "frames"}
        return cls(frames=len(example.pcm), **shared)

    def with_audio(self, pcm: NDArray[np.int16]) -> Example:
        shaped = pcm if self.channels == 1 else pcm.reshape(-1, 2)
        return Example(printable(self.name)[:200], shaped, self.corrections, self.peak, self.root, self.loop, self.pins)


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


class PartInfo(_Strict):
    weight: Annotated[float, Field(ge=0, le=1)]
    style: "Header"


class Header(_Strict):
    """All that a list needs to know of a preset."""

    version: Annotated[int, Field(ge=1, le=VERSION)] = VERSION
    name: str
    tags: Annotated[tuple[str, ...], Field(max_length=MAX_TAGS)] = ()
    settings: dict[str, Value] = {}
    clips: Annotated[tuple[ClipInfo, ...], Field(max_length=MAX_EXAMPLES)] = ()
    learned: Learned | None = None
    parts: Annotated[tuple[PartInfo, ...], Field(max_length=MAX_BLEND)] = ()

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

    @field_validator("clips")
    @classmethod
    def _one_pin_a_pad(cls, clips: tuple[ClipInfo, ...]) -> tuple[ClipInfo, ...]:
        pads = [pin.pad for clip in clips for pin in clip.pins]
        if len(set(pads)) < len(pads):
            raise ValueError("a pad has two pins")
        return clips

    @field_validator("parts")
    @classmethod
    def _a_flat_blend(cls, parts: tuple[PartInfo, ...]) -> tuple[PartInfo, ...]:
        if parts and (abs(sum(part.weight for part in parts) - 1) > 1e-3 or any(part.style.parts for part in parts)):
            raise ValueError("the weights do not add to 1, or a part is a blend")
        return parts

    @property
    def members(self) -> tuple["Header", ...]:
        """What a render of it uses: a saved blend's styles, or else itself."""
        return tuple(part.style for part in self.parts) or (self,)

    @property
    def pins(self) -> dict[PadName, tuple[int, Pin]]:
        """Each with the index of its example."""
        return {pin.pad: (index, pin) for index, clip in enumerate(self.clips) for pin in clip.pins}

    @property
    def has_audio(self) -> bool:
        """Whether the sampler can play it."""
        return all(member.clips for member in self.members)

    @property
    def seconds(self) -> float:
        return sum(clip.frames for member in self.members for clip in member.clips) / EXAMPLE_RATE


@dataclass(frozen=True, eq=False)
class Preset:
    """A style. It has examples, or what was learned from them, or both. A saved blend has `parts` instead.

    What was learned is an `embedding` of (TIMESTEPS, tokens, width), perhaps with an `adapter`, or else a `generator`.
    `profile` comes with it, so that it renders without its examples. Only older files have `texture`.
    """

    name: str
    examples: tuple[Example, ...] = ()
    tags: tuple[str, ...] = ()
    settings: dict[str, Value] = field(default_factory=dict)
    learned: Learned | None = None
    embedding: NDArray[np.float32] | None = None
    profile: NDArray[np.float32] | None = None
    texture: NDArray[np.float32] | None = None
    generator: NDArray[np.float32] | None = None
    adapter: NDArray[np.float32] | None = None
    parts: tuple[tuple["Preset", float], ...] = ()
    """Each style of a saved blend, with its weight. `blend_of` expands them, so that no method meets one."""

    @property
    def members(self) -> tuple[tuple["Preset", float], ...]:
        """What a render of it uses, with weights: a saved blend's styles, or else itself."""
        return self.parts or ((self, 1.0),)

    @property
    def tensors(self) -> dict[str, NDArray[Any]]:
        """All but the audio."""
        return {name: array for name, own in _FIELDS.items() if (array := getattr(self, own)) is not None}

    @property
    def header(self) -> Header:
        if len(self.tags) > MAX_TAGS:
            raise RetimbreError("bad_name", f"A preset holds at most {MAX_TAGS} tags. Remove some.")
        return Header(
            version=VERSION,
            name=self.name,
            tags=self.tags,
            settings=self.settings,
            clips=tuple(map(ClipInfo.of, self.examples)),
            learned=self.learned,
            parts=tuple(PartInfo(weight=weight, style=part.header) for part, weight in self.parts),
        )

    @cached_property
    def digest(self) -> str:
        """Equal for presets that sound the same, whatever they are called."""
        pins = [(index, one.pins) for index, one in enumerate(self.examples) if one.pins]
        return hashlib.sha256(repr([self.survey_digest, pins]).encode()).hexdigest() if pins else self.survey_digest

    @cached_property
    def survey_digest(self) -> str:
        """Of all but its pins, which change nothing that an analysis finds."""
        clips = [(one.corrections, one.peak, one.root, one.loop) for one in self.examples]
        parts = [(part.digest, weight) for part, weight in self.parts]
        return hashlib.sha256(repr([self.content_digest, clips, parts]).encode()).hexdigest()

    @cached_property
    def content_digest(self) -> str:
        """Of the audio and what was learned. No edit changes it, not even a correction."""
        digest = hashlib.sha256("".join(part.content_digest for part, _ in self.parts).encode())
        for array in (*(example.pcm for example in self.examples), *self.tensors.values()):
            digest.update(str(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def without_audio(self) -> "Preset":
        """Only the method that it was learned for can render it then, so it stores no other."""
        own = {method_of(member.learned.learner).name for member, _ in self.members if member.learned}
        settings = {name: value for name, value in self.settings.items() if name != "method" or value in own}
        if self.parts:
            parts = tuple((part.without_audio(), weight) for part, weight in self.parts)
            return replace(self, settings=settings, parts=parts)
        if not self.learned:
            raise RetimbreError("bad_request", f"{self.name!r} is only its recording. {Cure.LEARN_FIRST}")
        return replace(self, examples=(), settings=settings)

    def to_bytes(self) -> bytes:
        data = bytes(safetensors.numpy.save(self._arrays(), {_KEY: self.header.model_dump_json()}))
        if len(data) > _MAX_BYTES:
            raise RetimbreError(
                "too_long", f"{self.name!r} would be over {_MAX_BYTES // 2**20} MB. Use fewer or shorter examples."
            )
        return data

    def _arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        arrays = {prefix + name: np.ascontiguousarray(array) for name, array in self.tensors.items()}
        if self.examples:
            arrays[prefix + "audio"] = np.concatenate([example.pcm.reshape(-1) for example in self.examples])
        for index, (part, _) in enumerate(self.parts):
            arrays |= part._arrays(f"{index}.")
        return arrays


def read_header(path: Path) -> Header:
    with _opened(path) as (header, _):
        return header


def read_preset(path: Path) -> Preset:
    with _opened(path) as (header, file):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    return _preset_of(header, arrays, path)


def fields_of(tensors: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """The learned ones among a file's tensors, as arguments for `Preset`."""
    return {_FIELDS[name]: array for name, array in tensors.items() if name in _FIELDS}


def _of_part(index: int, named: dict[str, Any]) -> dict[str, Any]:
    """A saved blend's tensors are named `0.audio`, `0.words`, `1.audio` and so on."""
    return {name.removeprefix(f"{index}."): value for name, value in named.items() if name.startswith(f"{index}.")}


def _preset_of(header: Header, arrays: dict[str, NDArray[Any]], path: Path) -> Preset:
    learnt = fields_of(arrays)
    if not all((np.abs(array) < 10_000).all() for array in learnt.values()):
        raise _corrupt(path, "its learned values are not finite, or far too large")
    recordings = np.split(
        arrays.get("audio", np.zeros(0)), np.cumsum([clip.frames * clip.channels for clip in header.clips], dtype=int)
    )
    examples = tuple(map(ClipInfo.with_audio, header.clips, recordings))
    if not all(example.pcm.any() for example in examples):
        raise _corrupt(path, "its audio is silent")
    parts = tuple(
        (_preset_of(part.style, _of_part(index, arrays), path), part.weight) for index, part in enumerate(header.parts)
    )
    return Preset(header.name, examples, header.tags, dict(header.settings), header.learned, parts=parts, **learnt)


def _corrupt(path: Path, why: str) -> RetimbreError:
    return RetimbreError("bad_preset", f"{path} is not a usable Retimbre preset: {why}. Export or learn it again.")


def _is_audio(path: Path) -> RetimbreError:
    return RetimbreError("bad_preset", f"{path} is not a preset file. {Cure.ADD_STYLE}")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Header, Any]]:
    if is_folder(path):
        raise _is_audio(path)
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
        if path.suffix.lower() in AUDIO_SUFFIXES:
            raise _is_audio(path) from error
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
    if header.parts:
        layouts = [_of_part(index, layout) for index in range(len(header.parts))]
        only_parts = sum(map(len, layouts)) == len(layout) and not header.clips and not header.learned
        return only_parts and all(map(_fits, header.members, layouts))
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
        if len(size := layout.get("adapter", ("", []))[1]) == 1 and 0 < size[0] <= MAX_ADAPTER_SIZE:
            wanted["adapter"] = ("F32", size)
    return bool(wanted) and layout == wanted and frames <= _MAX_FRAMES
