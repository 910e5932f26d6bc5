"""Turning checkpoints from one format into the other."""

import os
import re
from pathlib import Path

from sporeling import _arguments as check
from sporeling._atomic import replacing
from sporeling.train._formats import FORMATS

_Place = str | os.PathLike[str]


def _convert(
    formats: tuple[str, str],
    file_path: _Place,
    save_path: _Place | None,
    name_map: dict[str, str] | None,
    pattern: str | None,
) -> None:
    (old, new), op = formats, "_to_".join(formats)
    source = Path(check.typed(op, "file_path", file_path, str, os.PathLike))
    names = check.typed(op, "name_map", name_map or {}, dict)
    folder = source if source.is_dir() else source.parent
    found = (
        [*source.glob(f"*.{old}"), *source.glob(f"rank_*/*.{old}")] if source.is_dir() else [source]
    )
    files = [
        x
        for x in found
        if x.suffix == f".{old}" and x.is_file() and re.search(pattern or "", x.name)
    ]
    if not files:
        chosen = f" whose name matches {pattern!r}" if pattern else ""
        raise ValueError(check.rule(op, f"'{source}' neither is nor holds a .{old} file{chosen}"))
    for path in sorted(files):
        try:
            pairs = [
                (names.get(k, k), x) for k, x in FORMATS[old][0](str(path), lambda _: True, False)
            ]
        except ValueError as error:
            raise ValueError(check.rule(op, f"'{path}' cannot be read: {error}")) from error
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError(check.rule(op, f"'name_map' gives two values of '{path}' one name"))
        target = Path(save_path or folder, path.relative_to(folder)).with_suffix(f".{new}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(str(target)) as file:
            FORMATS[new][1](file, entries, False)


def ckpt_to_safetensors(
    file_path: _Place,
    save_path: _Place | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Write a .ckpt file, or each one in a folder and its `rank_*` folders, as safetensors.

    The new files go into the folder `save_path`, or beside the old ones, one after another.
    `name_map` renames entries, and `file_name_regex` picks files.

    >>> ms.save_checkpoint(nn.Dense(2, 1), "net.ckpt")
    >>> ms.ckpt_to_safetensors("net.ckpt", "hub", {"bias": "offset"})
    >>> sorted(ms.load_checkpoint("hub/net.safetensors"))
    ['offset', 'weight']
    """
    _convert(("ckpt", "safetensors"), file_path, save_path, name_map, file_name_regex)


def safetensors_to_ckpt(
    file_path: _Place,
    save_path: _Place | None = None,
    name_map: dict[str, str] | None = None,
    file_name_regex: str | None = None,
    processes_num: int = 1,
) -> None:
    """Do what `ckpt_to_safetensors` does, the other way.

    >>> ms.save_checkpoint(nn.Dense(2, 1), "net.safetensors")
    >>> ms.safetensors_to_ckpt(".")
    >>> sorted(ms.load_checkpoint("net.ckpt"))
    ['bias', 'weight']
    """
    _convert(("safetensors", "ckpt"), file_path, save_path, name_map, file_name_regex)
