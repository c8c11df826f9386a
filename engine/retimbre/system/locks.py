"""Lock files as signs of life. The system releases one when its process ends, and no clock has a say in that."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def is_held(lock: Path) -> bool:
    from filelock import FileLock, Timeout  # slow to import

    try:
        if lock.exists():
            with FileLock(lock, timeout=0):
                pass
    except Timeout:
        return True
    except OSError:
        pass
    return False


def lock_for(file: Path) -> Path:
    return file.with_suffix(".lock")


def is_marked(file: Path) -> bool:
    return lock_for(file).exists() and is_held(lock_for(file))


@contextmanager
def marked_in_use(file: Path) -> Iterator[None]:
    """Hold `lock_for(file)` meanwhile, if it is to be had. Nothing waits for it, and nothing fails without it."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):  # a timeout is one
            file.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(lock_for(file), thread_local=False)
            lock.acquire(timeout=0.1)
            stack.callback(_remove, lock_for(file))
            stack.callback(lock.release)
        yield


def _remove(lock: Path) -> None:
    with suppress(OSError):
        lock.unlink()
