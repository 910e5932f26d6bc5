"""Which entries of an image folder are classes, and which files are pictures."""

import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset._blocks import FileBytes
from sporeling.dataset._workers import reported
from sporeling.dataset.engine._files import entries, is_hidden
from sporeling.dataset.vision import Decode

# Pictures that `Decode` cannot read are listed too, so that they are refused and not passed over.
_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in """apng arw avif bmp cr2 cr3 crw dcm dds dib dng eps exr fits gif heic heif hif
    icns ico j2k jfif jp2 jpe jpeg jpg jpx jxl mpo nef orf pbm pcx pef pfm pgm png pnm ppm psd qoi
    raf ras rw2 sgi tga tif tiff webp xbm xpm""".split()
)
_SIGNATURE = re.compile(
    rb"""\xff\xd8\xff | \x89PNG | GIF8[79]a | II[*+]\x00 | MM\x00[*+] | RIFF....WEBP
    | BM....\x00{4} | ....ftyp(hei[cmsx]|hev[cx]|m[is]f1|avi[fs]) | \x00{3}\x0c(jP|JXL)\x20
    | P[1-6]\s+(\#.*\n)?\d+\s+\d""",
    re.VERBOSE | re.DOTALL,
)


def warn(rule: str, owner: object = "ImageFolderDataset") -> None:
    """Tell the user of something in the folder that is left out."""
    warnings.warn(check.rule(owner, rule), stacklevel=1)


def _begins_as_picture(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return bool(_SIGNATURE.match(file.read(256)))


def is_chosen(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Tell whether a file has one of `suffixes` or, if there are none, is a picture."""
    named = path.name.lower().endswith(suffixes or _SUFFIXES)
    return named or (not suffixes and _begins_as_picture(path))


def _hidden(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(filter(is_hidden, os.listdir(folder)))]


def class_names(root: Path, numbered: bool) -> list[str]:
    """List the classes. If they are `numbered` in that order, tell of what might have counted."""
    names = [path.name for path in entries(root) if path.is_dir()]
    last = os.fsencode(names[-1]) if names and numbered else b""
    if before := [p.name for p in _hidden(root) if p.is_dir() and os.fsencode(p.name) < last]:
        warn(
            f"the folders {before} in '{root}' are not classes. MindSpore counts them, so its "
            "labels differ: pass 'class_indexing' to choose the labels"
        )
    return names


def _pictures_and_folders(folder: Path, suffixes: tuple[str, ...]) -> tuple[list[Path], list[Path]]:
    pictures, folders = [], []
    for path in entries(folder):
        if path.is_dir():
            folders.append(path)
        elif is_chosen(path, suffixes):
            pictures.append(path)
    if hidden := [p for p in _hidden(folder) if _begins_as_picture(p) and is_chosen(p, suffixes)]:
        warn(f"hidden images, such as '{hidden[0]}', are not read")
    return pictures, folders


def check_top(root: Path, suffixes: tuple[str, ...]) -> None:
    """Tell of images that belong to no class."""
    if loose := _pictures_and_folders(root, suffixes)[0]:
        warn(f"images outside the folders of the classes, such as '{loose[0]}', are not read")


def class_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """List the files of one class, which are in its folder or else all in one folder below it."""
    found: list[Path] = []
    waiting, seen = [folder], {folder.resolve()}
    for place in waiting:
        pictures, folders = _pictures_and_folders(place, suffixes)
        if found and pictures:
            raise RuntimeError(
                f"For 'ImageFolderDataset', the images of a class must be in one folder, but those "
                f"of '{folder.name}' are in '{found[0].parent}' and '{place}'. If these are "
                f"classes, pass '{folder}'."
            )
        found += pictures
        for path in folders:
            if (target := path.resolve()) not in seen:
                seen.add(target)
                waiting.append(path)
    return found


def _content(path: str) -> np.ndarray:
    with open(path, "rb") as file:
        content = np.empty(os.fstat(file.fileno()).st_size, np.uint8)
        return content[: file.readinto(content.data)]


def read_image(
    source: object, path: str, decode: bool, decrypt: Callable[[str], bytes] | None
) -> np.ndarray:
    """Return a file's bytes, or its pixels with `decode`."""
    with reported(type(source).__name__, [FileBytes.named(np.empty(0), path)]):
        data = np.frombuffer(bytearray(decrypt(path)), np.uint8) if decrypt else _content(path)
        return Decode()(data) if decode else FileBytes.named(data, path)
