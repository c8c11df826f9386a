"""A running engine in place of one in this process. It renders and trains."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from retimbre import __version__
from retimbre.audio.encode import Destination, names_a_file
from retimbre.errors import Cancelled, RetimbreError
from retimbre.methods.diffusion.backbones.catalog import NAMES
from retimbre.request import RenderRequest, TrainRequest
from retimbre.results import Result, Step, Trained
from retimbre.styles.blend import locate
from retimbre.styles.library import Library
from retimbre.system.files import temporary_in, unlimited
from retimbre.system.progress import Progress, no_progress
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import discard

_LOOK_EVERY_S = 0.3


class Remote:
    def __init__(self, client: Client) -> None:
        self._client, self._library = client, Library(client.home)

    @classmethod
    def find(cls, name: str, device: str, backbone: str | None) -> "Remote | None":
        """None if no engine runs, or if it would not make what this process would."""
        client = Client(name=name)
        if backbone not in (None, *NAMES) or not client.heartbeat():
            return None
        try:
            engine = client.overview() if device == "auto" else client.wait_until_loaded()
        except RetimbreError:  # it was just stopping
            return None
        return cls(client) if engine.version == __version__ and device in ("auto", engine.device) else None

    def stylize(self, request: RenderRequest, progress: Progress = no_progress) -> Result:
        """The engine never replaces a file, so with `force` it renders beside it, and this process does."""
        source, output = request.source, request.output
        if not isinstance(source, Path) or not output:
            raise RetimbreError("bad_request", "A resident engine reads and writes files. Give it paths.")
        located = [locate(style, self._library) if isinstance(style, str) else style for style in request.styles]
        pairs = [style if isinstance(style, tuple) else (style, None) for style in located]
        styles = [style if weight is None else (style, weight) for style, weight in pairs]

        def render(to: Path) -> Result:
            try:
                job = self._client.submit(request.changed(styles=styles, output=to))
                return self._client.wait(job, progress).result
            except Cancelled:
                raise RetimbreError("cancelled", "Another client of the engine cancelled the render.") from None

        output = output.absolute()
        if not (request.force and names_a_file(output) and os.path.lexists(unlimited(output))):
            return render(output)
        destination = Destination(output, "", replace=True)
        destination.check([source, *(s for s, _ in pairs if isinstance(s, Path))])
        with temporary_in(output.parent) as temporary:
            beside = temporary.with_suffix(output.suffix)
            try:
                result = render(output.with_name(beside.name))
                path, remarks = destination.finish(beside)
                return replace(result, path=path, notes=result.notes + remarks)
            finally:
                discard(beside)

    def is_learning(self, name: str) -> bool:
        return any(job.is_learning(name) for job in self._client.overview().jobs)

    def train(
        self, request: TrainRequest, progress: Progress, on_steps: Callable[[list[Step], Sequence[str]], object]
    ) -> Trained:
        """`progress` follows the run until its first step. Then `on_steps` gets the new steps, and all remarks so far.

        After Ctrl-C this waits until the run has saved its checkpoint, so that the next one can resume it.
        """
        client, seen, looked = self._client, 0, 0.0

        def look() -> None:
            nonlocal seen, looked
            losses = client.losses(job, seen)
            seen, looked = seen + len(losses), time.monotonic()
            on_steps(
                [Step(one.step, one.iterations, one.loss, one.probe_loss) for one in losses], client.job(job).notes
            )

        def follow(fraction: float, stage: str) -> None:
            if time.monotonic() - looked > _LOOK_EVERY_S:
                look()
            if not seen:
                progress(fraction, stage)

        job = client.submit(request)
        try:
            return client.wait(job, follow).trained
        except Cancelled:
            raise RetimbreError(
                "cancelled", "Another client of the engine cancelled the run. Start it again to go on from there."
            ) from None
        except KeyboardInterrupt as interrupt:
            try:
                return client.wait(job).trained  # it may have been done already
            except Cancelled:
                look()
                raise interrupt from None
