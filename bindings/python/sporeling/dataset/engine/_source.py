"""The base of sources whose rows can be read by index."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _blocks, _random, config
from sporeling.dataset._blocks import Block, Wanted
from sporeling.dataset._workers import Job, Run, Task
from sporeling.dataset.engine import samplers
from sporeling.dataset.engine._base import Dataset


class MappableDataset(Dataset):
    """A source that is read through a sampler. Its job turns a column of indices into rows."""

    # In a part of a split, the rows that the sampler chooses from
    _part: np.ndarray | None = None

    def __init__(self, column_names: list[str], sampler: samplers.Sampler, job: Job) -> None:
        super().__init__()
        self.column_names, self.sampler, self._job = column_names, sampler, job

    def _rows(self) -> int:
        """Return the number of rows before sampling."""
        raise NotImplementedError

    def _labels(self) -> np.ndarray | None:
        return None

    def _file_bounds(self) -> np.ndarray | None:
        """Return the first row of each file and the end of the last, for a source of records."""
        return None

    def _names(self) -> list[str]:
        return self.column_names

    @property
    def _goes_to_rows(self) -> bool:  # type: ignore[override]
        # Nobody knows how many rows a user's sampler will choose.
        return not any(sampler._is_users() for sampler in self.sampler._chain())

    @property
    def _shuffles(self) -> bool:  # type: ignore[override]
        return any(getattr(sampler, "shuffle", False) for sampler in self.sampler._chain())

    def _users_code(self) -> list[object]:
        return [*super()._users_code(), *(s for s in self.sampler._chain() if s._is_users())]

    def _indices(self, seed: int | None, epoch: int) -> np.ndarray:
        common_seed = config.get_seed() if seed is None else seed
        draw = samplers._Draw(
            self._rows(),
            self._labels(),
            np.random.default_rng(_random.key(seed, epoch, 0, _random.SAMPLER)),
            np.random.default_rng(_random.key(common_seed, epoch, 0, _random.SAMPLER)),
            self._file_bounds(),
        )
        return self.sampler._sample(draw, self._part)

    def _blocks(self, run: Run, epoch: int, wanted: Wanted = 0) -> Iterator[Block]:
        def sample() -> Iterator[np.ndarray]:
            yield self._indices(*run.order(epoch))
            self.sampler.reset()

        (indices,) = (
            sample() if self._goes_to_rows else run.drawing(sample(), epoch, _random.SAMPLER)
        )
        key = _random.key(run.seed, epoch, 0, _random.STAGE)
        return self._process(run, [[_blocks.select(indices, wanted)]], wanted, epoch, key)

    def _size(self) -> int:
        # A user's sampler may count its epochs, so it is not run if it can tell its length.
        origin: Any = getattr(self.sampler, "sampler", self.sampler)
        if hasattr(origin, "__len__"):
            return len(range(len(origin))[: self.sampler.num_samples or None])
        return len(self._indices(0, 0))

    def use_sampler(self, new_sampler: samplers.Indices) -> None:
        """Replace the sampler."""
        self.sampler = samplers.select_sampler(None, new_sampler, None, None, None)
        self.dataset_size = None

    def add_sampler(self, new_sampler: samplers.Sampler) -> None:
        """Sample from what the present sampler chooses."""
        check.typed(self, "new_sampler", new_sampler, samplers.Sampler).add_child(self.sampler)
        self.use_sampler(new_sampler)

    def _subset(self, positions: np.ndarray, mixes: bool) -> Dataset:
        # The parts are fixed now. Each is reshuffled in every epoch if the source was.
        part = copy.copy(self)
        part._part = self._indices(config.get_seed(), 0)[positions]
        part.use_sampler(samplers.select_sampler(None, None, self._shuffles, None, None))
        return part


class ArraySource(MappableDataset):
    """A source whose columns are arrays in memory. A subclass gives them as `_arrays`."""

    _arrays: Any

    def __init__(self, column_names: list[str], sampler: samplers.Sampler) -> None:
        super().__init__(column_names, sampler, Job(self._read, 1, built_in=True))

    def _rows(self) -> int:
        return len(self._arrays[0])

    def _read(self, task: Task) -> Block:
        return [array[task.block[0]] for array in self._arrays]
