"""A running engine, behind the same `stylize` as an engine in this process."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from retimbre import __version__
from retimbre.audio.encode import Destination, names_a_file
from retimbre.backbones.catalog import NAMES
from retimbre.errors import Cancelled, RetimbreError
from retimbre.files import draft_in, publish
from retimbre.presets.library import Library
from retimbre.presets.styles import locate
from retimbre.progress import Progress, unheard
from retimbre.results import Result
from retimbre_bridge.client import Client, Style
from retimbre_bridge.protocol import discard


class Remote:
    def __init__(self, client: Client) -> None:
        self._client, self._library = client, Library(client.home)

    @classmethod
    def find(cls, name: str, device: str, backbone: str | None) -> "Remote | None":
        """None if no engine runs, or if it would not render what this process would."""
        client = Client(name=name)
        if backbone not in (None, *NAMES) or not client.heartbeat():
            return None
        try:
            engine = client.overview() if device == "auto" else client.wait_until_loaded()
        except RetimbreError:  # it was just stopping
            return None
        return cls(client) if engine.version == __version__ and device in ("auto", engine.device) else None

    def stylize(
        self,
        source: Path,
        styles: Sequence[str],
        output: Path,
        settings: Mapping[str, object],
        *,
        backbone: str | None = None,
        force: bool = False,
        progress: Progress = unheard,
    ) -> Result:
        """The engine never replaces a file, so with `force` it renders beside it, and this process does."""
        located = [locate(text, self._library) for text in styles]
        weighted: list[Style] = [style if weight is None else (style, weight) for style, weight in located]

        def render(to: Path) -> Result:
            try:
                job = self._client.stylize(source, weighted, to, settings, backbone=backbone)
                return self._client.wait(job, progress).result
            except Cancelled:
                raise RetimbreError("cancelled", "Another client of the engine cancelled the render.") from None

        output = output.absolute()
        if not (force and names_a_file(output) and os.path.lexists(output)):
            return render(output)
        Destination(output, "", replace=True).check([source, *(s for s, _ in located if isinstance(s, Path))])
        with draft_in(output.parent) as draft:
            beside = draft.with_suffix(output.suffix)
            try:
                return replace(render(beside), path=publish(beside, [output], replace=True))
            finally:
                discard(beside)
