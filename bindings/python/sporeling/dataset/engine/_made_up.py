"""Sources of random rows, for trying a pipeline or a model without data."""

import functools
import os
from collections.abc import Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block
from sporeling.dataset._formats.columns import Column, Schema, as_schema, chosen
from sporeling.dataset._workers import Job, Task
from sporeling.dataset.engine._source import MappableDataset
from sporeling.dataset.engine._stage import name_list, worker_count
from sporeling.dataset.engine.cache_client import DatasetCache, accept_cache
from sporeling.dataset.engine.samplers import Indices, Shuffle, select_sampler

_MOST_ROWS, _LARGEST_SIZE = 1024, 32
_ANY_TYPES = "bool int8 uint8 int16 int32 int64 float16 float32 float64".split()


def _drawn(column: Column, random: np.random.Generator) -> np.ndarray:
    shape = [int(random.integers(_LARGEST_SIZE)) + 1 if n < 0 else n for n in column.shape or ()]
    if "int" in column.type:
        limits = np.iinfo(column.type)
        return np.asarray(random.integers(limits.min, limits.max, shape, limits.dtype, True))
    values = np.asarray(random.random(shape))
    if column.type == "bool":
        return np.asarray(values < 0.5)
    return values.astype(str if column.type == "string" else column.type)


class RandomDataset(MappableDataset):
    """`total_rows` rows of random values, in the columns of `schema`.

    Integers take any value of their type, and floats lie between 0 and 1. What is not given is
    random too: the number of rows, the columns, and each size of -1. The seed fixes the values.

    >>> schema = dataset.Schema()
    >>> schema.add_column("label", ms.int32, [1])
    >>> rows = dataset.RandomDataset(6, schema)
    >>> len(rows), rows.output_types()
    (6, [dtype('int32')])
    """

    def __init__(
        self,
        total_rows: int | None = None,
        schema: Schema | str | os.PathLike[str] | None = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        accept_cache(self, cache)
        self._seed = _random.key(config._chosen_seed(), 0, 0, _random.STAGE)
        # Processes must agree on the rows and the columns, with or without a seed.
        common = np.random.default_rng(config.get_seed())
        self.schema = as_schema(schema) if schema else Schema()
        for i in range(0 if schema else common.integers(1, 5)):
            sizes = common.integers(1, _LARGEST_SIZE, common.integers(1, 4))
            self.schema.add_column(f"c{i}", str(common.choice(_ANY_TYPES)), sizes.tolist())
        if not self.schema._columns:
            raise RuntimeError(check.rule(self, "the schema has no columns"))
        names = name_list(self, "columns_list", columns_list) if columns_list else []
        self.total_rows = (
            check.integer(self, "total_rows", total_rows or 0)
            or Schema.get_num_rows(self.schema)
            or num_samples
            or int(common.integers(1, _MOST_ROWS))
        )
        super().__init__(
            [column.name for column in chosen(self, self.schema._columns, names)],
            select_sampler(num_samples, None, shuffle, num_shards, shard_id),
            Job(self._read, worker_count(self, num_parallel_workers), built_in=True),
        )

    def _rows(self) -> int:
        return self.total_rows

    def _read(self, task: Task) -> Block:
        streams = (np.random.default_rng([self._seed, index]) for index in task.block[0])
        columns = chosen(self, self.schema._columns, self.column_names)
        return _blocks.from_rows([_drawn(c, random) for c in columns] for random in streams)


class FakeImageDataset(MappableDataset):
    """Random pictures and classes, as the columns `image` (uint8) and `label` (uint32).

    `image_size` is (height, width, channels). A row depends on `base_seed` and its index alone.

    >>> dataset.FakeImageDataset(4, (8, 6, 3)).batch(4).output_shapes()
    [[4, 8, 6, 3], [4]]
    """

    def __init__(
        self,
        num_images: int = 1000,
        image_size: Sequence[int] = (224, 224, 3),
        num_classes: int = 10,
        base_seed: int = 0,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        sampler: Indices | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        accept_cache(self, cache)
        super().__init__(
            ["image", "label"],
            select_sampler(num_samples, sampler, shuffle, num_shards, shard_id),
            Job(self._read, worker_count(self, num_parallel_workers), built_in=True),
        )
        if len(check.typed(self, "image_size", image_size, tuple, list)) != 3:
            raise ValueError(check.rule(self, f"'image_size' takes 3 sizes, not {image_size}"))
        self.image_size = tuple(check.integer(self, "image_size", n, 1) for n in image_size)
        self.num_images = check.integer(self, "num_images", num_images, 1, 2**31 - 1)
        self._classes = check.integer(self, "num_classes", num_classes, 1, 2**31 - 1)
        self.base_seed = check.integer(self, "base_seed", base_seed, -(2**31)) % 2**64

    def num_classes(self) -> int:
        """Return the number of classes."""
        return self._classes

    def _rows(self) -> int:
        return self.num_images

    @functools.cached_property
    def _drawn_labels(self) -> np.ndarray:
        random = np.random.default_rng(self.base_seed)
        return random.integers(0, self._classes, self.num_images, np.uint32)

    def _labels(self) -> np.ndarray:
        return self._drawn_labels

    def _read(self, task: Task) -> Block:
        (indices,), column = task.block, Column("image", "uint8", self.image_size)
        streams = (np.random.default_rng([self.base_seed, 1, index]) for index in indices)
        return [[_drawn(column, random) for random in streams], self._labels()[indices]]
