"""Several clips in one style. A clip that fails, or even ends its process, costs only itself."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from retimbre.engine import Engine
from retimbre.errors import Cancelled, RetimbreError, unexpected
from retimbre.request import RenderRequest
from retimbre.results import Result
from retimbre.settings import MAX_SEED
from retimbre.system.files import unlimited
from retimbre.system.progress import Progress, within
from retimbre_bridge.processes import ONE_THREAD, spawn

Outcome = Result | RetimbreError
Stylize = Callable[[RenderRequest, Progress], Result]
Tell = Callable[[int, float, str], None]
"""Takes a request's index, and its progress."""

# Errors that are not about a clip, so that every later one would meet them too
_FATAL = frozenset({
    "bad_backbone", "bad_device", "bad_preset", "bad_request", "cancelled", "disk_full", "engine_off", "engine_stopped",
    "missing_backbone", "no_answer", "no_torch", "unknown_style", "wrong_backbone", "wrong_method",
})  # fmt: skip
_FILE_BYTES = 100_000  # of audio that take about as long as starting and finishing a render
_WORTH_WORKERS_BYTES = 2**22  # A smaller batch is done before they have started.
_WORKER_BYTES = 400 * 2**20
_REPORT_EVERY_S = 0.1  # between a worker's reports of progress
_EXIT_S = 10  # that a worker has to leave before it is killed


def _takes(stylize: Stylize, request: RenderRequest, takes: int, progress: Progress) -> Iterator[Outcome]:
    """Each with the next seed. An error is the last."""
    try:
        for take in range(takes):
            yield (result := stylize(request, within(progress, take / takes, (take + 1) / takes)))
            request = request.changed(settings={**request.settings, "seed": (result.seed + 1) % (MAX_SEED + 1)})
    except RetimbreError as error:
        yield error


def workers_for(requests: Sequence[RenderRequest]) -> int:
    """One for each core that this process may use, as far as the free memory goes and the batch is worth them."""
    if sum(map(_cost, requests)) < _WORTH_WORKERS_BYTES:
        return 1
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, psutil.virtual_memory().available // _WORKER_BYTES), 1)


def run_batch(
    requests: Sequence[RenderRequest], stylize: Stylize, *, takes: int, workers: int, progress: Progress
) -> Generator[tuple[int, Outcome]]:
    """Yield each outcome as it comes, with its request's index. Closing this cancels what is under way.

    An error that every clip would meet is raised. The requests share their styles.
    With several `workers`, each is a process with an engine of its own on the CPU.
    """
    costs, fractions = list(map(_cost, requests)), [0.0] * len(requests)
    total, done = sum(costs), 0.0

    def tell(index: int, fraction: float, stage: str) -> None:
        nonlocal done
        done, fractions[index] = done + (fraction - fractions[index]) * costs[index], fraction
        progress(min(done / total, 1), stage)

    workers = min(workers, len(requests))
    outcomes = _in_workers(requests, takes, workers, tell) if workers > 1 else _here(requests, stylize, takes, tell)
    with closing(outcomes):
        for index, outcome in outcomes:
            if isinstance(outcome, RetimbreError) and outcome.code in _FATAL:
                raise outcome
            yield index, outcome


def _cost(request: RenderRequest) -> int:
    with suppress(OSError, ValueError):
        return _FILE_BYTES + (unlimited(request.source).stat().st_size if isinstance(request.source, Path) else 0)
    return _FILE_BYTES


def _survived(stylize: Stylize, request: RenderRequest, takes: int, progress: Progress) -> Iterator[Outcome]:
    try:
        yield from _takes(stylize, request, takes, progress)
    except Cancelled:
        raise
    except Exception as error:
        yield unexpected(error, "Render it alone for the details.")


def _here(
    requests: Sequence[RenderRequest], stylize: Stylize, takes: int, tell: Tell
) -> Generator[tuple[int, Outcome]]:
    for index, request in enumerate(requests):
        for outcome in (_survived if len(requests) > 1 else _takes)(stylize, request, takes, partial(tell, index)):
            yield index, outcome
        tell(index, 1, "stylizing")


def _in_workers(
    requests: Sequence[RenderRequest], takes: int, count: int, tell: Tell
) -> Generator[tuple[int, Outcome]]:
    """A worker answers a request with fractions and outcomes, and then None. It leaves when its pipe is closed."""
    waiting = deque(range(len(requests)))
    busy: dict[Connection, int] = {}  # the index of the request that each has
    started: list[BaseProcess] = []

    def start() -> None:
        with _one_thread_each():
            process, pipe = spawn(_work, takes)
        started.append(process)
        go_on(pipe)

    def go_on(pipe: Connection) -> None:
        if waiting:
            busy[pipe] = waiting.popleft()
            with suppress(OSError):  # it has died, which its pipe will show
                pipe.send(requests[busy[pipe]])
        else:
            del busy[pipe]
            pipe.close()

    try:
        while busy or waiting:
            while waiting and len(busy) < count:
                start()
            ready = wait(list(busy))
            for pipe, index in [pair for pair in busy.items() if pair[0] in ready]:
                try:
                    event = pipe.recv()
                except (EOFError, OSError):
                    del busy[pipe]
                    pipe.close()
                    event = RetimbreError("crashed", "Its process died, perhaps out of memory. Render it alone.")
                if isinstance(event, Outcome):
                    yield index, event
                if not isinstance(event, Result):
                    tell(index, event if isinstance(event, float) else 1, "stylizing")
                if event is None:
                    go_on(pipe)
    finally:
        for pipe in busy:
            pipe.close()
        for process in started:
            process.join(_EXIT_S)
            process.kill()


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """For the workers that are started meanwhile, unless the user has set a count."""
    added = {name: count for name, count in ONE_THREAD.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _work(pipe: Connection, takes: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the batch closes the pipe instead, which leaves no part file
    engine, blend, reported = Engine("cpu"), None, 0.0

    def report(fraction: float, _: str) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_EVERY_S:
            reported = time.monotonic()
            try:
                pipe.send(float(fraction))
            except OSError:
                raise Cancelled from None

    def stylize(request: RenderRequest, progress: Progress) -> Result:
        nonlocal blend
        blend = blend or engine.blend(request.styles, lambda _: progress(0, "loading"))
        return engine.stylize(request, progress, blend)

    with suppress(EOFError, OSError, Cancelled):
        while True:
            for outcome in _survived(stylize, pipe.recv(), takes, report):
                pipe.send(outcome)
            pipe.send(None)
