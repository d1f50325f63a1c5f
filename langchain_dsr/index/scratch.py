"""Private temporary folders that do not outlive their process, even a killed one."""

import os
import shutil
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "langchain-dsr-"
_LOCK = "in-use.lock"


class Scratch:
    """A folder that goes when this object does."""

    def __init__(self) -> None:
        _sweep()
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = FileLock(self.path / _LOCK, thread_local=False)
        lock.acquire()
        weakref.finalize(self, _remove, self.path, lock, os.getpid())


def copy_files(source: Path, target: Path) -> None:
    """Copy a folder without its permissions, so that a copy of a read-only one can be written."""
    for file in source.rglob("*"):
        if file.is_file():
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


def _remove(path: Path, lock: FileLock, owner: int) -> None:
    if os.getpid() == owner:  # a forked child leaves its parent's folder alone
        lock.release()
        shutil.rmtree(path, ignore_errors=True)


def _sweep() -> None:
    """Remove the folders of killed processes: their locks are free."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # held, or another user's
            # A new folder's owner may be just about to lock it.
            if time.time() - lock.stat().st_mtime > 60:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent, ignore_errors=True)
