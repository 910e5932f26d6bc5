"""Samplers: which rows of a source are read in an epoch, and in what order."""

import enum
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike

from sporeling import _arguments as check
from sporeling.dataset._blocks import runs_once

__all__ = [
    "DistributedSampler", "IterSampler", "PKSampler", "RandomSampler", "Sampler",
    "SequentialSampler", "Shuffle", "SubsetRandomSampler", "SubsetSampler", "WeightedRandomSampler",
]  # fmt: skip
# A sampler is one too.
Indices = Iterable[SupportsIndex]


class Shuffle(str, enum.Enum):
    """How to shuffle. Every mode but FALSE shuffles all the rows, except in files of records.

    There FILES shuffles only the order of the files, and INFILE only the rows within each.
    """

    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


@dataclass
class _Draw:
    """What a sampler may use in one epoch."""

    rows: int
    labels: np.ndarray | None
    random: np.random.Generator
    # The same in every process, with or without a seed.
    common_random: np.random.Generator
    # For a source of records, the first row of each file and the end of the last
    file_bounds: np.ndarray | None = None

    def by_file(self, mode: bool | Shuffle, random: np.random.Generator) -> np.ndarray | None:
        """Shuffle the files or the rows within each, if that is what `mode` means here."""
        if self.file_bounds is None or mode not in (Shuffle.FILES, Shuffle.INFILE):
            return None
        files = np.split(np.arange(self.rows), self.file_bounds[1:-1])
        if mode == Shuffle.INFILE:
            return np.concatenate([random.permutation(rows) for rows in files])
        return np.concatenate([files[i] for i in random.permutation(len(files))])


def _is_on(owner: object, shuffle: bool | Shuffle) -> bool:
    return check.typed(owner, "shuffle", shuffle, bool, Shuffle) not in (False, Shuffle.FALSE)


def _index_array(owner: object, indices: Indices) -> np.ndarray:
    array = np.array(list(indices))
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu"):
        raise TypeError(
            check.rule(owner, f"the indices must be integers, but got {array.dtype} {array.shape}")
        )
    return array.astype(np.int64)


class Sampler:
    """The base of samplers. A subclass gives `__iter__`, and may read `self.dataset_size` there."""

    dataset_size = 0
    num_samples: int | None = None
    child_sampler: "Sampler | None" = None
    _mode: bool | Shuffle = True

    def __init__(self, num_samples: int | None = None) -> None:
        if num_samples is not None:
            self.num_samples = check.integer(self, "num_samples", num_samples)

    def __iter__(self) -> Iterator[SupportsIndex]:
        raise NotImplementedError(check.rule(self, "only your own samplers can be iterated"))

    def add_child(self, sampler: "Sampler") -> None:
        """Sample from what `sampler` chooses, in place of the whole source."""
        if self.child_sampler is not None:
            raise RuntimeError(check.rule(self, "there is a child sampler already"))
        self.child_sampler = check.typed(self, "sampler", sampler, Sampler)

    def get_child(self) -> "Sampler | None":
        """Return the sampler that this one samples from."""
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        """Return the limit on the number of samples."""
        return self.num_samples

    def reset(self) -> None:
        """Called after each epoch's indices have been drawn."""

    def _choose(self, draw: _Draw) -> np.ndarray:
        self.dataset_size = draw.rows
        return _index_array(self, iter(self))

    def _chain(self) -> list["Sampler"]:
        return [self, *(self.child_sampler._chain() if self.child_sampler is not None else ())]

    def _is_users(self) -> bool:
        return type(self)._choose is Sampler._choose

    def _sample(self, draw: _Draw, pool: np.ndarray | None) -> np.ndarray:
        """Return one epoch's indices into the source, out of `pool` if there is one."""
        if self.child_sampler is not None:
            pool = self.child_sampler._sample(draw, pool)
        if pool is not None:
            labels = None if draw.labels is None else draw.labels[pool]
            draw = replace(draw, rows=len(pool), labels=labels, file_bounds=None)
        indices = self._choose(draw)[: self.num_samples or None]
        if len(wrong := indices[(indices < 0) | (indices >= draw.rows)]):
            raise RuntimeError(
                check.rule(self, f"the indices must be in [0, {draw.rows}), but got {wrong[0]}")
            )
        return indices if pool is None else pool[indices]


class IterSampler(Sampler):
    """Reads the indices that an iterable gives in each epoch."""

    def __init__(self, sampler: Indices, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        check.typed(self, "sampler", sampler, Iterable)
        # An endless one, such as `itertools.cycle`, is read only as far as `num_samples`.
        self.sampler = (
            list(itertools.islice(sampler, num_samples or None)) if runs_once(sampler) else sampler
        )

    def __iter__(self) -> Iterator[SupportsIndex]:
        return iter(self.sampler)


class SequentialSampler(Sampler):
    """Reads the rows in order from `start_index`."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = check.integer(self, "start_index", start_index or 0)

    def _choose(self, draw: _Draw) -> np.ndarray:
        return np.arange(self.start_index, draw.rows)


class RandomSampler(Sampler):
    """Reads the rows in a new random order in each epoch."""

    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        self.replacement = check.typed(self, "replacement", replacement, bool)
        self.shuffle, self._mode = _is_on(self, shuffle), shuffle

    def _choose(self, draw: _Draw) -> np.ndarray:
        if not self.shuffle:
            return np.arange(draw.rows)
        if not self.replacement and (order := draw.by_file(self._mode, draw.random)) is not None:
            return order
        return draw.random.choice(draw.rows, draw.rows, self.replacement)


class SubsetSampler(Sampler):
    """Reads the rows at `indices`, in that order."""

    def __init__(self, indices: Indices, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        several = indices if check.is_iterable(indices) else [cast(SupportsIndex, indices)]
        self.indices = _index_array(self, several)

    def _choose(self, draw: _Draw) -> np.ndarray:
        return self.indices


class SubsetRandomSampler(SubsetSampler):
    """Reads the rows at `indices`, in a new random order in each epoch."""

    shuffle = True

    def _choose(self, draw: _Draw) -> np.ndarray:
        return draw.random.permutation(self.indices)


class WeightedRandomSampler(Sampler):
    """Draws rows with probabilities in proportion to `weights`."""

    shuffle = True

    def __init__(
        self, weights: ArrayLike, num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights = np.array(weights, np.float64).ravel()
        if not (np.all(self.weights >= 0) and 0 < self.weights.sum() < np.inf):
            raise ValueError(check.rule(self, "'weights' must be non-negative with a positive sum"))
        self.replacement = check.typed(self, "replacement", replacement, bool)

    def _choose(self, draw: _Draw) -> np.ndarray:
        count = draw.rows if self.replacement else int(np.count_nonzero(self.weights))
        shares = self.weights / self.weights.sum()
        return draw.random.choice(len(shares), count, self.replacement, shares)


class DistributedSampler(Sampler):
    """Reads every `num_shards`th row. Shorter shards are filled up from the start.

    With an `offset` of 0 or more they are not filled up, and the first row goes to that shard.

    Pass the job's size as `num_shards` and the process's rank as `shard_id`. With `shuffle`, all
    processes deal from one order, which is new in each epoch.

    >>> second = dataset.DistributedSampler(2, 1, shuffle=False)
    >>> [x.item() for (x,) in dataset.NumpySlicesDataset([0, 1, 2, 3, 4], sampler=second)]
    [1, 3, 0]
    """

    # Whether a shard is a run of rows, as in sources that MindSpore reads in order
    _by_block = False

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self.num_shards = check.integer(self, "num_shards", num_shards, 1)
        self.shard_id = check.integer(self, "shard_id", shard_id, 0, num_shards - 1)
        self.shuffle, self._mode = _is_on(self, shuffle), shuffle
        self.offset = check.integer(self, "offset", offset, -1, num_shards)

    def set_offset(self, offset: int) -> "DistributedSampler":
        """Set the shard that takes the first row."""
        self.offset = check.integer(self, "offset", offset, -1, self.num_shards)
        return self

    def _choose(self, draw: _Draw) -> np.ndarray:
        if not self.shuffle:
            order: np.ndarray | None = np.arange(draw.rows)
        else:
            order = draw.by_file(self._mode, draw.common_random)
        if order is None:
            order = draw.common_random.permutation(draw.rows)
        if self.offset >= 0:
            return order[(self.shard_id - self.offset) % self.num_shards :: self.num_shards]
        filled = np.resize(order, draw.rows + -draw.rows % self.num_shards)
        if self._by_block:
            return filled.reshape(self.num_shards, -1)[self.shard_id]
        return filled[self.shard_id :: self.num_shards]


class PKSampler(Sampler):
    """Reads `num_val` rows of each class, from a source that has labels.

    In a `MindDataset` the classes are the values of `class_column`, in their order as text, and
    without `shuffle` the rows are the first of each.
    """

    class_column = "label"

    def __init__(
        self,
        num_val: int,
        num_class: None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        check.unset(self, num_class=num_class)
        self.class_column = check.typed(self, "class_column", class_column, str)
        self.num_val = check.integer(self, "num_val", num_val, 1)
        self.shuffle = _is_on(self, shuffle)

    def _choose(self, draw: _Draw) -> np.ndarray:
        if draw.labels is None:
            raise RuntimeError(check.rule(self, "the source must have labels"))
        order = np.argsort(draw.labels, kind="stable")
        members = np.split(order, np.unique(draw.labels[order], return_index=True)[1][1:])
        if self.shuffle:
            members = [members[i] for i in draw.random.permutation(len(members))]
        if draw.labels.dtype.kind == "U" and not self.shuffle:
            return np.concatenate([np.resize(rows, self.num_val) for rows in members])
        return np.concatenate(
            [draw.random.choice(rows, self.num_val, len(rows) < self.num_val) for rows in members]
        )


def select_sampler(
    num_samples: int | None,
    input_sampler: Indices | None,
    shuffle: bool | Shuffle | None,
    num_shards: int | None,
    shard_id: int | None,
    by_block: bool = False,
) -> Sampler:
    """Turn the sampling arguments of a source into one sampler."""
    if (num_shards is None) != (shard_id is None):
        raise ValueError(check.rule("Dataset", "'num_shards' and 'shard_id' go together"))
    if input_sampler is None:
        shuffle = True if shuffle is None else shuffle
        is_on = _is_on("Dataset", shuffle)
        if num_shards is not None and shard_id is not None:
            sampler = DistributedSampler(num_shards, shard_id, shuffle, num_samples)
            sampler._by_block = by_block
            return sampler
        if is_on:
            return RandomSampler(False, num_samples, shuffle)
        return SequentialSampler(0, num_samples)
    if not isinstance(input_sampler, Sampler) and (num_shards, shard_id) in ((None, None), (1, 0)):
        return IterSampler(input_sampler, num_samples)
    if num_shards is not None or num_samples is not None:
        raise ValueError(
            check.rule("Dataset", "'sampler' excludes 'num_samples', 'num_shards' and 'shard_id'")
        )
    return cast(Sampler, input_sampler)
