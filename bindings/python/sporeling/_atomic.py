"""Replacing a file so that a reader, a kill or a full disk never meets half of it.

The new content goes to a hidden draft, which its writer keeps locked. One that nobody has locked
was left by a kill, and the next writer in that folder removes it. `bindings/cpp/io/file.cpp` names
and treats its drafts alike.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_DRAFT = ".sporeling-draft."
# A shared file system may not show another host's locks, so its drafts must also have lain idle.
_IDLE_SECONDS = 600


def _remove_dead_drafts(folder: str, own_prefix: str) -> None:
    for name in os.listdir(folder):
        if name.startswith(_DRAFT):
            with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
                path = os.path.join(folder, name)
                draft = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                cleanup.callback(os.close, draft)
                fcntl.flock(draft, fcntl.LOCK_SH | fcntl.LOCK_NB)
                idle = time.time() - os.fstat(draft).st_mtime
                if name.startswith(own_prefix) or idle > _IDLE_SECONDS:
                    (shutil.rmtree if os.path.isdir(path) else os.remove)(path)


def _new_draft(stem: str, mode: int) -> tuple[str, BinaryIO]:
    while True:
        path = f"{stem}{os.urandom(8).hex()}.tmp"
        draft = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        # Where the file system has no locks, no draft is taken for dead either.
        with contextlib.suppress(OSError):
            fcntl.flock(draft, fcntl.LOCK_EX)
        # Another writer may have removed it just before it was locked.
        if os.path.exists(path):
            return path, os.fdopen(draft, "wb")
        os.close(draft)


def _cleared_prefix(folder: str) -> str:
    """Remove a folder's dead drafts, and return how the names of this host's begin."""
    prefix = f"{_DRAFT}{os.uname().nodename}."
    with contextlib.suppress(PermissionError):
        _remove_dead_drafts(folder, prefix)
    return prefix


def _remove_folder(path: Path, lock: int, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)
    os.close(lock)


class DraftFolder:
    """A hidden folder for the drafts of several files, until `remove` or the end of this object."""

    def __init__(self, parent: Path) -> None:
        prefix = _cleared_prefix(str(parent))
        while True:
            self.path = Path(tempfile.mkdtemp(".tmp", prefix, parent))
            # Another writer may remove it just before it is locked.
            with contextlib.suppress(FileNotFoundError):
                lock = os.open(self.path, os.O_RDONLY)
                self.remove = weakref.finalize(self, _remove_folder, self.path, lock, os.getpid())
                with contextlib.suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_EX)
                if self.path.exists():
                    return


def _take_access(draft: int, old: os.stat_result) -> None:
    """Give a draft the owners and permissions of the file that it replaces."""
    for owners in (-1, old.st_gid), (old.st_uid, -1):
        with contextlib.suppress(OSError):
            os.fchown(draft, *owners)
    # Another group gets no more than everyone had.
    denied = 0 if os.fstat(draft).st_gid == old.st_gid else stat.S_IRWXG & ~(old.st_mode << 3)
    os.fchmod(draft, old.st_mode & 0o777 & ~denied)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Give a file to write, which takes the place of `path` if the block succeeds."""
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Cannot write '{path}', because its folder does not exist.")
    old = os.stat(path) if os.path.lexists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        error = IsADirectoryError if stat.S_ISDIR(old.st_mode) else OSError
        raise error(f"Cannot replace '{path}', because it is not a regular file.")
    stem = os.path.join(folder, _cleared_prefix(folder))
    draft, file = _new_draft(stem, 0o600 if old else 0o666)
    try:
        with file:
            if old:
                _take_access(file.fileno(), old)
            yield file
            file.flush()
            os.fsync(file.fileno())
            os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)
