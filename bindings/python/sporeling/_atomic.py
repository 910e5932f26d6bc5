"""Replacing a file so that a reader, a kill or a full disk never meets half of it."""

import contextlib
import os
import stat
from collections.abc import Iterator


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a temporary path to write, which takes the place of `path` if the block succeeds."""
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Cannot write '{path}', because its folder does not exist.")
    temporary = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb"):
            # A library may put a private file here, so the permissions are noted first.
            mode = stat.S_IMODE(os.stat(path if os.path.exists(path) else temporary).st_mode)
        yield temporary
        os.chmod(temporary, mode)
        _sync(temporary)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
