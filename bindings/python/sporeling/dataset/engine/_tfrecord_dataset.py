"""`TFRecordDataset`."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sporeling import _arguments as check
from sporeling._damage import damaged, decoded
from sporeling.dataset import _blocks
from sporeling.dataset._blocks import Block, FileBytes, Wanted
from sporeling.dataset._formats import tfrecord
from sporeling.dataset._formats.columns import Column, Schema, as_schema, chosen
from sporeling.dataset._workers import Run
from sporeling.dataset.engine._base import Dataset
from sporeling.dataset.engine._file_rows import FileRows, matching
from sporeling.dataset.engine._stage import name_list
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import DistributedSampler, Indices, Shuffle, select_sampler
from sporeling.mindrecord._reading import Files

# Compressed files can only be read in order, so this many of their rows wait to be mixed.
_BUFFER_ROWS = 10_000
_BLOCK_ROWS, _BLOCK_BYTES = 256, 1 << 20


class TFRecordDataset(FileRows):
    """The `Example`s of TFRecord files, given by names or patterns, in the order of their names.

    Without a `schema`, each feature is a vector of int64, float32 or uint8. The rows are shuffled
    unless `shuffle` is False. `num_shards` and `shard_id` deal out whole files, or with
    `shard_equal_rows` equal runs of rows. `compression_type` may be "GZIP" or "ZLIB".

    >>> record = "0e00000000000000c5e5693f0a0c0a0a0a017812051a030a010798993925"  # {"x": [7]}
    >>> with open("rows.tfrecord", "wb") as file:
    ...     _ = file.write(2 * bytes.fromhex(record))
    >>> [x.tolist() for (x,) in dataset.TFRecordDataset("*.tfrecord")]
    [[7], [7]]
    """

    _rebuilt = ("_columns",)

    def __init__(
        self,
        dataset_files: Files,
        schema: Schema | str | os.PathLike[str] | None = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: DatasetCache | None = None,
        compression_type: str | None = None,
    ) -> None:
        accept_cache(self, cache)
        paths = matching(self, dataset_files)
        self.schema = as_schema(schema) if schema else None
        self.compression_type = check.one_of(
            self, "compression_type", compression_type or "", ["", "GZIP", "ZLIB"]
        )
        limit = num_samples or (Schema.get_num_rows(self.schema) if self.schema else None)
        self._buffers = bool(compression_type) and shuffle not in (False, Shuffle.FALSE)
        if self._buffers:
            self._buffers, shuffle = shuffle != Shuffle.FILES, Shuffle.FILES
        sampler = select_sampler(limit, None, shuffle, num_shards, shard_id, by_block=True)
        check.typed(self, "shard_equal_rows", shard_equal_rows, bool)
        if isinstance(sampler, DistributedSampler) and not shard_equal_rows:
            if len(paths) < sampler.num_shards:
                rule = f"{num_shards} shards need as many files, but got {len(paths)}"
                raise RuntimeError(check.rule(self, f"{rule}; or set 'shard_equal_rows'"))
            paths = paths[shard_id::num_shards]
            sampler = select_sampler(limit, None, shuffle, None, None)
        names = name_list(self, "columns_list", columns_list) if columns_list else []
        super().__init__(paths, names, sampler, num_parallel_workers)

    @functools.cached_property
    def _columns(self) -> list[Column]:
        if self.schema and self.schema._columns:
            return chosen(self, self.schema._columns, self.column_names)
        file, _ = self._located(np.array([0]))[0]
        path = self._paths[file]
        found = decoded(
            lambda records: tfrecord.columns_of(records[0]),
            [next(tfrecord.records(path, bool(self.compression_type)))],
            lambda row, error: damaged(path, error, f"row {row}"),
        )
        return chosen(self, found, self.column_names)

    def _names(self) -> list[str]:
        return [column.name for column in self._columns]

    def _scan(self, path: Path) -> Iterator[int]:
        return itertools.chain([0], tfrecord.record_ends(path, bool(self.compression_type)))

    def _decode(self, records: Sequence[bytes]) -> Block:
        return tfrecord.decode(records, self._columns)

    def _decoded(self, records: Sequence[bytes], places: Sequence[tuple[int, int]]) -> Block:
        block = super()._decoded(records, places)
        for i, column in enumerate(self._columns):
            if column.type == "uint8" and isinstance(block[i], list):
                names = (f"{self._paths[file]}, row {row}" for file, row in places)
                block[i] = list(map(FileBytes.named, block[i], names))
        return block

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        return not self.compression_type and super()._goes_to_rows

    def _subset(self, positions: np.ndarray, mixes: bool) -> Dataset:
        return (Dataset if self.compression_type else FileRows)._subset(self, positions, mixes)

    def use_sampler(self, new_sampler: Indices) -> None:
        """Replace the sampler, unless the files are compressed."""
        if self.compression_type:
            raise ValueError(check.rule(self, "compressed files can only be read in order"))
        super().use_sampler(new_sampler)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        if not self.compression_type:
            return super()._blocks(run, epoch, wanted)
        blocks = self._unpacked(run, self._indices(*run.order(epoch)))
        if self._buffers:
            random = np.random.default_rng(self._key(run, epoch))
            blocks = _blocks.shuffled(blocks, _BUFFER_ROWS, random)
        return _blocks.after(blocks, wanted)

    def _unpacked(self, run: Run, indices: np.ndarray) -> Iterator[Block]:
        """Read rows that follow each other, but for a few jumps."""
        stream: Iterator[bytes] = iter(())
        following, start = (-1, 0), 0
        while places := self._located(indices[start : start + _BLOCK_ROWS]):
            run.check()
            records, size = [], 0
            for file, row in places:
                if (file, row) != following:
                    stream = itertools.islice(tfrecord.records(self._paths[file], True), row, None)
                records.append(next(stream, b""))
                following, size = (file, row + 1), size + len(records[-1])
                if size > _BLOCK_BYTES:
                    break
            yield self._decoded(records, places[: len(records)])
            start += len(records)
