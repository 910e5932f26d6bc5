"""The random stream of built-in transforms.

Inside a pipeline each row has a stream of its own, so its draws do not depend on which worker
takes it or on what was drawn before. Outside one, transforms share Python's global generator.
"""

import random
import threading
from typing import cast

import numpy as np

# The kinds of place that draw, which `key` keeps apart
STAGE, MAP, SAMPLER = range(3)


class _Row(threading.local):
    seed: int | None = None
    stream: random.Random | None = None
    # In a worker process the global generators serve nobody else, so they follow the row too.
    owns_globals = False


_row = _Row()


def enter_row(key: int, position: int) -> None:
    """Make this thread draw from the stream of the row at `position`."""
    _row.seed, _row.stream = key << 64 | position, None
    if _row.owns_globals:
        random.seed(key << 64 | 1 << 63 | position)
        np.random.seed(random.getrandbits(32))


def own_globals() -> None:
    """From now on `enter_row` also seeds `random` and `numpy.random`."""
    _row.owns_globals = True


def stream() -> random.Random:
    """Return the generator for a transform to draw from."""
    if _row.seed is None:
        return cast(random.Random, random)
    if _row.stream is None:
        _row.stream = random.Random(_row.seed)
    return _row.stream


def array_stream() -> np.random.Generator:
    """Return a generator of arrays that follows `stream()`."""
    return np.random.default_rng(stream().getrandbits(64))


def key(seed: int | None, epoch: int, place: int, kind: int) -> int:
    """Mix a seed and a place in the pipeline into 64 bits, which are fresh if there is no seed."""
    entropy = None if seed is None else (seed, kind, place, epoch)
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
