"""Reading a request's arguments, whichever way it came."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, printable
from retimbre.methods.diffusion.backbones.catalog import NAMES
from retimbre.methods.registry import USUAL_LEARNER
from retimbre.request import RenderRequest, TrainRequest
from retimbre.settings import SETTINGS, Setting
from retimbre.styles.examples import Trimmed
from retimbre.styles.format import MAX_BLEND
from retimbre.styles.library import Library
from retimbre_bridge.protocol import ID
from retimbre_bridge.server.access import Key

MAX_TEXT_BYTES = 3500  # a path this long still fits in a reply, with a result's name after it
_ON_VOLUME = re.compile(r"([^/\\:]{2,}):(/.*)", re.DOTALL)


def bad_request(text: str) -> RetimbreError:
    return RetimbreError("bad_request", text)


def folder_only(what: str) -> RetimbreError:
    return RetimbreError("private", f"{what} is not allowed over OSC. Use the window or the command line.")


def text_of(argument: object) -> str:
    """Max and Pure Data send the name 808 as a number, and Pure Data sends every number as a float."""
    if isinstance(argument, float) and argument.is_integer():
        argument = int(argument)
    if not isinstance(argument, str | int | float):
        raise bad_request(f"An argument is of the type {type(argument).__name__}. Send strings and numbers.")
    return str(argument)


def id_in(values: Sequence[object]) -> str:
    if values and ID.fullmatch(id_ := text_of(values[0])):
        return id_
    raise bad_request("A request starts with an id. Give 1 to 64 of A-Z, a-z, 0-9, _ and -.")


def whole(name: str, text: str, low: int, high: int) -> int:
    return int(Setting(name=name, kind=int, low=low, high=high).parse(text))


def split_reply_port(values: Sequence[object]) -> tuple[list[object], int | None]:
    """This is found before anything else is checked, so that even a malformed request's error reaches its sender."""
    for at in range(len(values) - 2, -1, -1):
        if values[at] in ("reply_port", "reply-port"):
            port = whole("reply_port", text_of(values[at + 1]), 1, 65535)
            return [*values[:at], *values[at + 2 :]], port
    return list(values), None


class Arguments:
    """The arguments of one request.

    Take what the address needs with `fixed` and `take`, and then call `finish`, which refuses what is left. `fixed`
    also checks the key, so a handler calls it before it looks at anything of the owner's.
    """

    def __init__(self, id_: str, values: Sequence[object], key: Key, *, in_folder: bool, needs_key: bool) -> None:
        self.id, self.in_folder, self._key, self._needs_key = id_, in_folder, key, needs_key
        self.rest = list(map(text_of, values))
        self.pairs: list[tuple[str, str]] = []

    def fixed(self, *names: str) -> list[str]:
        if len(self.rest) < len(names):
            raise bad_request(f"The {names[len(self.rest)]} is missing. Send the id, then {', '.join(names)}.")
        values, rest = self.rest[: len(names)], self.rest[len(names) :]
        if len(rest) % 2:
            raise bad_request(f"{rest[-1][:40]!r} is left over. Send each key with a value, and a path as one string.")
        self.pairs = [(key.replace("-", "_"), value) for key, value in zip(rest[::2], rest[1::2], strict=True)]
        if (key := self.take("key")) is not None or self._needs_key:
            self._key.check(key)
        return values

    def take_all(self, *keys: str) -> list[tuple[str, str]]:
        taken = [pair for pair in self.pairs if pair[0] in keys]
        self.pairs = [pair for pair in self.pairs if pair[0] not in keys]
        return taken

    def take(self, key: str) -> str | None:
        return dict(self.take_all(key)).get(key)

    def switch(self, key: str) -> bool:
        return bool(Setting(name=key, kind=bool).parse(self.take(key) or 0))

    def finish(self) -> None:
        if self.pairs:
            raise bad_request(f"This request has no key {self.pairs[0][0][:40]!r}. Leave it out.")

    def only(self, *names: str) -> list[str]:
        values = self.fixed(*names)
        self.finish()
        return values

    def first(self) -> int:
        """For a request whose one pair says where a list starts."""
        self.fixed()
        first = whole("first", self.take("first") or "0", 0, 2**24)
        self.finish()
        return first

    def origin(self) -> str:
        return printable(self.take("from") or "")[:40] or ("job folder" if self.in_folder else "OSC")

    def path(self, text: str) -> Path:
        path = Path(os.path.expanduser(_native(self._checked(text))))  # noqa: PTH111 (Path.expanduser can raise)
        if not path.is_absolute():
            raise bad_request(f"{text[:200]!r} is not an absolute path. Give the whole path.")
        return path

    def render(self, source: str, styles: Iterable[str], library: Library, results: Path) -> RenderRequest:
        """Takes every pair that is left."""
        texts = [*styles, *(style for _, style in self.take_all("blend"))]
        if len(texts) > MAX_BLEND:
            raise bad_request(f"A render cannot take {len(texts)} styles. Give 1 to {MAX_BLEND}.")
        output, name, backbone = self.take("output"), self.take("name"), self._backbone()
        score = self.take("score")
        curves = [text for _, text in self.take_all("curve")]
        return RenderRequest(
            source=self.path(source),
            styles=tuple(
                _native(t) if _ON_VOLUME.match(t) and not library.find(t) else t for t in map(self._checked, texts)
            ),
            output=self.path(output) if output else results,
            name=name,
            score=self.path(score) if score else None,
            settings={**dict(self.pairs), "curve": curves or None},
            backbone=backbone,
        )

    def training(self, name: str, first_clip: str) -> TrainRequest:
        clips = [Trimmed(self.path(first_clip))] if first_clip else []
        for key, value in self.take_all("clip", "start", "end"):
            if key == "clip":
                clips.append(Trimmed(self.path(value)))
            elif not clips:
                raise bad_request(f"{key} trims a clip, but there is none. Name the clip first.")
            else:
                seconds = float(SETTINGS[key].parse(value))
                clips[-1] = replace(clips[-1], start=seconds) if key == "start" else replace(clips[-1], end=seconds)
        if any(clip.end is not None and clip.end <= clip.start for clip in clips):
            raise RetimbreError("bad_setting", "A clip's region ends before it starts. Give a later end.")
        force = self.switch("force")
        if (force or not clips) and not self.in_folder:
            raise folder_only("Replacing a style")
        iterations = self.take("iterations")
        request = TrainRequest(
            name=name,
            clips=clips,
            learner=self.take("learner") or USUAL_LEARNER,
            iterations=None if iterations is None else whole("iterations", iterations, 1, 2**24),
            backbone=self._backbone(),
            force=force,
            source=tuple(self.path(text) for _, text in self.take_all("source")),
        )
        self.finish()
        return request

    def _backbone(self) -> str | None:
        if (name := self.take("backbone")) not in (None, *NAMES):
            raise bad_request(f"backbone is {' or '.join(NAMES)}. {Cure.SERVE_BACKBONE}")
        return name

    def _checked(self, text: str) -> str:
        if "\0" in text or len(os.fsencode(text)) > MAX_TEXT_BYTES:
            raise bad_request(f"{text[:40]!r} cannot be a path or a name. Give one of under {MAX_TEXT_BYTES} bytes.")
        return text


def _native(text: str) -> str:
    """Max writes `Volume:/a/b`. On macOS the boot volume is a link in /Volumes, and the others are folders there."""
    if not (found := _ON_VOLUME.fullmatch(text)):
        return text
    mount = f"/Volumes/{found[1]}"
    return mount + found[2] if os.path.isdir(mount) and not os.path.islink(mount) else found[2]  # noqa: PTH112, PTH114
