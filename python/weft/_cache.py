"""Keeps built libraries on disk, for all of a user's processes."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def _folder() -> Path:
    if chosen := os.environ.get("WEFT_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "weft"


def _make(target: Path, build: Callable[[Path], Path]) -> None:
    """The target appears whole or not at all, and a build that is killed leaves nothing in the way of the next."""
    with tempfile.TemporaryDirectory(prefix="building-", dir=target.parent) as folder:
        built = build(Path(folder))
        with built.open("rb") as file:
            os.fsync(file.fileno())
        built.replace(target)


def kept(name: str, build: Callable[[Path], Path]) -> Path:
    """The file of that name. If there is none, `build(empty_folder)` makes it, in one process while the others wait."""
    target = _folder() / name
    if target.exists():
        return target
    lock_file = target.with_suffix(".lock")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = lock_file.open("w")
    except OSError as failure:
        raise RuntimeError(
            f"weft::elementwise: the cache in {target.parent} cannot be written ({failure.strerror})."
            " Set WEFT_CACHE_DIR to a folder that can"
        ) from failure
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not target.exists():
                _make(target, build)
        finally:
            # A process that comes after this finds the target. If the build failed, two may try again at once.
            lock_file.unlink(missing_ok=True)
            fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not unlock it if another thread has forked since.
    return target
