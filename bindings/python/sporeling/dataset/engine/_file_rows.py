"""The base of sources whose files are plain runs of records: TFRecord, CSV and text."""

import array
import functools
import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged, decoded
from sporeling.dataset._blocks import Block
from sporeling.dataset._workers import Job, Task
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine._stage import worker_count
from sporeling.dataset.engine.samplers import Sampler
from sporeling.mindrecord._reading import Files, file_names


def matching(owner: object, patterns: Files) -> list[Path]:
    """Accept names of files or patterns for them, and sort what they match."""
    found = []
    for name in file_names(owner, "dataset_files", patterns):
        names = [name] if os.path.isfile(name) else glob.glob(name, recursive=True)
        if not (files := list(filter(os.path.isfile, names))):
            raise ValueError(check.rule(owner, f"'{name}' did not match any files"))
        found += files
    return [Path(name).absolute() for name in sorted(found)]


class FileRows(MappableDataset):
    """Notes where each record ends, in one pass at first use, and can then read any row.

    So shuffling mixes all the rows with eight bytes of memory for each, where a buffer would have
    to hold them.
    """

    def __init__(
        self, paths: list[Path], names: list[str], sampler: Sampler, workers: int | None
    ) -> None:
        super().__init__(names, sampler, Job(self._read, worker_count(self, workers), False, True))
        self._paths, self.dataset_files = paths, list(map(str, paths))

    def _scan(self, path: Path) -> Iterator[int]:
        """Yield where the first record of a file starts, and then where each one ends."""
        raise NotImplementedError

    def _decode(self, records: Sequence[bytes]) -> Block:
        raise NotImplementedError

    def _place(self, file: int, row: int) -> str:
        """Say where in a file one of its rows is."""
        return f"row {row}"

    @functools.cached_property
    def _offsets(self) -> list["array.array[int]"]:
        offsets = [array.array("q", self._scan(path)) for path in self._paths]
        if all(len(each) < 2 for each in offsets):
            others = f" and {len(offsets) - 1} more files" * (len(offsets) > 1)
            raise RuntimeError(check.rule(self, f"there are no rows in '{self._paths[0]}'{others}"))
        return offsets

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        return np.cumsum([0, *(len(offsets) - 1 for offsets in self._offsets)])

    def _file_bounds(self) -> np.ndarray:
        return self._bounds

    def _rows(self) -> int:
        return int(self._bounds[-1])

    def _located(self, indices: np.ndarray) -> list[tuple[int, int]]:
        """Return the file of each row, and its number there."""
        files = self._bounds.searchsorted(indices, "right") - 1
        return list(zip(files.tolist(), (indices - self._bounds[files]).tolist(), strict=True))

    def _decoded(self, records: Sequence[bytes], places: Sequence[tuple[int, int]]) -> Block:
        def blame(position: int, error: Exception) -> RuntimeError:
            file, row = places[position]
            return damaged(self._paths[file], error, self._place(file, row))

        return decoded(self._decode, records, blame)

    def _read(self, task: Task) -> Block:
        places = self._located(np.asarray(task.block[0]))
        records, handles = [], {}
        try:
            for file, row in places:
                if file not in handles:
                    handles[file] = os.open(self._paths[file], os.O_RDONLY)
                start, end = self._offsets[file][row : row + 2]
                records.append(os.pread(handles[file], end - start, start))
                if len(records[-1]) < end - start:
                    raise damaged(self._paths[file], "it has become shorter", f"row {row}")
        finally:
            for handle in handles.values():
                os.close(handle)
        return self._decoded(records, places)
