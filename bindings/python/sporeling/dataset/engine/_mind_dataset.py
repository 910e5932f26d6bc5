"""`MindDataset`."""

import copy
import functools
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks
from sporeling.dataset._blocks import Block, Column, FileBytes, Wanted
from sporeling.dataset._workers import Job, Run, Task
from sporeling.dataset.engine import samplers
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine._stage import name_list, worker_count
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import Indices, Shuffle
from sporeling.mindrecord._fields import Field, Records, Values
from sporeling.mindrecord._reading import Files, RecordSet, existing


def _column(field: Field, values: Values) -> Column:
    if field.shape is not None:
        return values if isinstance(values, np.ndarray) else list(values)
    if field.type == "bytes":
        return [np.frombuffer(v, f"S{len(v)}") if len(v) else np.array([b""]) for v in values]  # type: ignore[arg-type]
    return list(map(np.array, values)) if field.type == "string" else np.array(values, field.type)


class MindDataset(MappableDataset):
    """The rows of MindRecord files: the set that one name belongs to, or just those in a list.

    The columns are `columns_list`, or all by name. A field of bytes is a NumPy string of shape
    (1,), which `vision.Decode` takes. The rows are shuffled unless `shuffle` is False, and
    `Shuffle.FILES` and `Shuffle.INFILE` mix only the files, or only within each. `num_shards` and
    `shard_id` give each process its own share, after `num_padded` copies of `padded_sample` have
    been added to make the shares equal.

    >>> dataset.NumpySlicesDataset({"x": [1, 2, 3]}, shuffle=False).save("rows.mindrecord")
    >>> second = dataset.MindDataset("rows.mindrecord", ["x"], shuffle=False, num_shards=2,
    ...                              shard_id=1, padded_sample={"x": -1}, num_padded=1)
    >>> [x.item() for (x,) in second]
    [2, -1]
    """

    _rebuilt = "_records", "_fields"

    @check.renamed(dataset_file="dataset_files")
    def __init__(
        self,
        dataset_files: Files,
        columns_list: list[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: Indices | None = None,
        padded_sample: Mapping[str, object] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        by_block = os.environ.get("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "").lower() == "true"
        super().__init__(
            name_list(self, "columns_list", columns_list) if columns_list else [],
            samplers.select_sampler(num_samples, sampler, shuffle, num_shards, shard_id, by_block),
            Job(self._read, worker_count(self, num_parallel_workers), built_in=True),
        )
        self._paths = existing(self, "dataset_files", dataset_files, ValueError)
        self.dataset_files, self.columns_list = dataset_files, columns_list
        self.padded_sample = check.typed(self, "padded_sample", padded_sample, dict, type(None))
        self.num_padded = check.integer(self, "num_padded", num_padded or 0)
        if (padded_sample is None) != (num_padded is None) or (padded_sample and not columns_list):
            rule = "'padded_sample' and 'num_padded' go together, and need 'columns_list'"
            raise RuntimeError(check.rule(self, rule))
        if padded_sample is not None and (lacking := {*self.column_names} - {*padded_sample}):
            raise ValueError(check.rule(self, f"'padded_sample' lacks {sorted(lacking)}"))

    @functools.cached_property
    def _records(self) -> RecordSet:
        return RecordSet(self._paths)

    @functools.cached_property
    def _fields(self) -> list[Field]:
        return self._records.fields(self, self.column_names)

    @functools.cached_property
    def _padding(self) -> _blocks.Row:
        def value(field: Field) -> Column:
            given = (self.padded_sample or {})[field.name]
            if field.type == "bytes" and isinstance(given, np.ndarray):
                given = given.tobytes()
            try:
                return _column(field, [field.accept(given)])  # type: ignore[arg-type]
            except (TypeError, ValueError) as error:
                raise RuntimeError(check.rule(self, f"in 'padded_sample', {error}")) from error

        return next(_blocks.rows([list(map(value, self._fields))]))

    def _names(self) -> list[str]:
        return [field.name for field in self._fields]

    def _rows(self) -> int:
        return len(self._records) + self.num_padded

    def _file_bounds(self) -> np.ndarray:
        return self._records.bounds

    def _labels(self) -> np.ndarray | None:
        for sampler in self.sampler._chain():
            if isinstance(sampler, samplers.PKSampler):
                return self._records.column(*self._records.fields(self, [sampler.class_column]))
        return None

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        shards = getattr(self.sampler, "num_shards", 1)
        if self.num_padded and self._part is None and self._rows() % shards:
            rule = f"{len(self._records)} rows and {self.num_padded} padded ones must be divisible"
            raise RuntimeError(check.rule(self, f"{rule} into {shards} shards"))
        return super()._blocks(run, epoch, wanted)

    def _decode(self, records: Sequence[Records]) -> Block:
        return list(map(_column, self._fields, self._records.layout.decode(records, self._fields)))

    def _stored(self, rows: np.ndarray) -> Block:
        block = self._records.read(rows, self._fields, self._decode)
        for i, field in enumerate(self._fields):
            if field.type == "bytes":
                block[i] = list(map(FileBytes.named, block[i], self._records.places(rows)))
        return block

    def _read(self, task: Task) -> Block:
        rows = np.asarray(task.block[0])
        if (is_stored := rows < len(self._records)).all():
            return self._stored(rows)
        stored = _blocks.rows([self._stored(rows[is_stored])] if is_stored.any() else [])
        return _blocks.from_rows(
            next(stored) if real else copy.deepcopy(self._padding) for real in is_stored
        )

    def __getitem__(self, index: int) -> list[np.ndarray]:
        """Return the row that is stored at `index`, whatever the sampler."""
        if not 0 <= check.integer(self, "index", index, -np.inf) < len(self._records):
            raise IndexError(check.rule(self, f"there are {len(self._records)} rows, not {index}"))
        return list(map(np.asarray, next(_blocks.rows([self._stored(np.array([index]))]))))
