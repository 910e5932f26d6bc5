"""The base of sources whose rows can be read by index."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from sporeling import _arguments as check
from sporeling.dataset import _random, config
from sporeling.dataset._blocks import Block
from sporeling.dataset._workers import Job, Run
from sporeling.dataset.engine import samplers
from sporeling.dataset.engine._base import Dataset


class MappableDataset(Dataset):
    """A source that is read through a sampler. Its job turns a column of indices into rows."""

    def __init__(self, column_names: list[str], sampler: samplers.Sampler, job: Job) -> None:
        super().__init__()
        self.column_names, self.sampler, self._job = column_names, sampler, job

    def _rows(self) -> int:
        """Return the number of rows before sampling."""
        raise NotImplementedError

    def _labels(self) -> np.ndarray | None:
        return None

    def _names(self) -> list[str]:
        return self.column_names

    def _indices(self, seed: int | None, epoch: int, sampler: samplers.Sampler) -> np.ndarray:
        common_seed = config.get_seed() if seed is None else seed
        draw = samplers._Draw(
            self._rows(),
            self._labels(),
            np.random.default_rng(_random.key(seed, epoch, 0, _random.SAMPLER)),
            np.random.default_rng(_random.key(common_seed, epoch, 0, _random.SAMPLER)),
        )
        return sampler._sample(draw)

    def _blocks(self, run: Run, epoch: int) -> Iterator[Block]:
        assert self._job
        indices = self._indices(*run.order(epoch), self.sampler)
        self.sampler.reset()
        return run.process(
            self._job, [[indices]], epoch, _random.key(run.seed, epoch, 0, _random.STAGE)
        )

    def _size(self) -> int:
        # A user's sampler may count its epochs, so it is not run if it can tell its length.
        origin: Any = getattr(self.sampler, "sampler", self.sampler)
        if hasattr(origin, "__len__"):
            return len(range(len(origin))[: self.sampler.num_samples or None])
        return len(self._indices(0, 0, self.sampler))

    def use_sampler(self, new_sampler: Any) -> None:
        """Replace the sampler."""
        self.sampler = samplers.select_sampler(None, new_sampler, None, None, None)
        self.dataset_size = None

    def add_sampler(self, new_sampler: samplers.Sampler) -> None:
        """Sample from what the present sampler chooses."""
        check.typed(self, "new_sampler", new_sampler, samplers.Sampler).add_child(self.sampler)
        self.use_sampler(new_sampler)

    def _subset(self, positions: np.ndarray) -> Dataset:
        # The parts are fixed now. Each is reshuffled in every epoch if the source was.
        indices = self._indices(config.get_seed(), 0, self.sampler)[positions]
        shuffles = getattr(self.sampler, "shuffle", False)
        part = copy.copy(self)
        part.use_sampler(
            samplers.SubsetRandomSampler(indices) if shuffles else samplers.SubsetSampler(indices)
        )
        return part


class ArraySource(MappableDataset):
    """A source whose columns are arrays in memory. A subclass gives them as `_arrays`."""

    _arrays: Any

    def __init__(self, column_names: list[str], sampler: samplers.Sampler) -> None:
        super().__init__(column_names, sampler, Job(self._read, 1, built_in=True))

    def _rows(self) -> int:
        return len(self._arrays[0])

    def _read(self, block: Block, epoch: int, key: int, position: int) -> Block:
        return [array[block[0]] for array in self._arrays]
