"""Finding the files of datasets, and reading those of MNIST and CIFAR."""

import contextlib
import gzip
import math
import os
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged

MAX_FILE_BYTES = 1 << 30


def existing_folder(owner: object, dataset_dir: str | os.PathLike[str]) -> Path:
    """Accept a `dataset_dir` argument."""
    folder = Path(check.typed(owner, "dataset_dir", dataset_dir, str, os.PathLike)).absolute()
    if not folder.is_dir():
        raise ValueError(check.rule(owner, f"'{dataset_dir}' does not exist or is not a folder"))
    return folder


def existing_file(owner: object, argument: str, name: str | os.PathLike[str]) -> Path:
    """Accept an argument that names a file."""
    if not (path := Path(check.typed(owner, argument, name, str, os.PathLike))).is_file():
        raise ValueError(check.rule(owner, f"'{name}' does not exist or is not a file"))
    return path.absolute()


def is_hidden(name: str) -> bool:
    """Tell what file managers, archivers and notebooks leave behind."""
    return name.startswith((".", "__MACOSX"))


def entries(folder: Path) -> list[Path]:
    """List a folder by name, without what is hidden."""
    names = sorted(os.listdir(folder), key=os.fsencode)
    return [folder / name for name in names if not is_hidden(name)]


def find(folder: Path, pattern: str) -> list[Path]:
    """Find the files whose names match `pattern`, as near the top as possible, down two folders.

    A plain file stands in for its gzipped twin.
    """
    level = [folder]
    for _ in range(3):
        inside = [entry for parent in level for entry in entries(parent)]
        found: dict[str, Path] = {}
        for path in inside:
            if re.fullmatch(rf"{pattern}(\.gz)?", path.name, re.IGNORECASE) and path.is_file():
                twin = found.setdefault(re.sub(r"\.gz$|[.-]", "", path.name.lower()), path)
                if twin.parent != path.parent:
                    raise RuntimeError(
                        f"The folder '{folder}' holds both '{twin}' and '{path}'. Name the folder "
                        "of the one you mean."
                    )
        if found:
            return list(found.values())
        level = [entry for entry in inside if entry.is_dir()]
    return []


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            zipped = file.peek(3).startswith(b"\x1f\x8b\x08")
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if zipped else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(path, error) from error


def _read_up_to(file: BinaryIO, limit: int) -> np.ndarray:
    """Read in pieces, so that memory follows the content and not a header's claim."""
    content = bytearray()
    while piece := file.read(min(1 << 24, limit - len(content))):
        content += piece
    return np.frombuffer(content, np.uint8)


def read_idx(path: Path, rank: int) -> np.ndarray:
    """Read an IDX file of unsigned bytes with `rank` axes."""
    with _opened(path) as file:
        header = file.read(4 + 4 * rank)
        if len(header) < 4 + 4 * rank or header[:4] != bytes([0, 0, 8, rank]):
            raise damaged(path, f"it does not begin as an IDX file of bytes with {rank} axes")
        shape = struct.unpack(f">{rank}I", header[4:])
        size = math.prod(shape)
        if not 0 < size <= MAX_FILE_BYTES:
            raise damaged(path, f"its shape {shape} is empty or past {MAX_FILE_BYTES} bytes")
        content = _read_up_to(file, size + 1)
    if len(content) != size:
        found = len(content) if len(content) < size else "more"
        raise damaged(path, f"its shape {shape} takes {size} bytes, but it holds {found}")
    return content.reshape(shape)


def read_cifar(path: Path, class_counts: tuple[int, ...]) -> list[np.ndarray]:
    """Read a CIFAR binary file as its images (N, 32, 32, 3) and a column for each kind of label."""
    width = len(class_counts) + 3 * 32 * 32
    with _opened(path) as file:
        content = _read_up_to(file, MAX_FILE_BYTES + 1)
    if not 0 < len(content) <= MAX_FILE_BYTES or len(content) % width:
        raise damaged(path, f"it must hold whole records of {width} bytes, up to 1 GiB")
    labels, pixels = np.split(content.reshape(-1, width), [len(class_counts)], axis=1)
    if np.any(labels >= class_counts):
        raise damaged(path, f"its labels must be below {class_counts}, but got {labels.max(0)}")
    return [pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), *labels.T]
