"""The global seed."""

import random

import numpy as np

from sporeling import _arguments as check
from sporeling.common import _streams
from sporeling.common.generator import default_generator

__all__ = ["get_seed", "set_seed"]

_seed: int | None = None
# What datasets follow: the last seed given here or to `dataset.config.set_seed`
_data_seed: int | None = None


def set_seed(seed: int) -> None:
    """Seed random ops, initializers, datasets, and the global generators of NumPy and Python.

    `seed` is an int that is not negative. The same program then repeats, on any number of threads,
    though with other numbers than MindSpore draws.

    >>> ms.set_seed(1)
    >>> first = ops.rand(2).tolist()
    >>> ms.set_seed(1)
    >>> ops.rand(2).tolist() == first
    True
    """
    global _seed
    _seed = check.integer("set_seed", "seed", seed)
    default_generator.manual_seed(_seed)
    _streams.restart_named()
    _seed_data(_seed % 2**32)


def _seed_data(seed: int) -> None:
    global _data_seed
    _data_seed = seed
    random.seed(seed)
    np.random.seed(seed)


def _get_graph_seed(op_seed: int | None, kernel_name: str = "") -> tuple[int, int]:
    """Return the `seed` and `seed2` for a random primitive, where (0, 0) means unseeded."""
    return (0, 0) if op_seed is None else (_seed or 0, op_seed)


def get_seed() -> int | None:
    """Return the last seed that `set_seed` was given, or None."""
    return _seed
