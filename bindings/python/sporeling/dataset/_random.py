"""What a row of data draws its random numbers from.

Inside a pipeline each row has streams of its own, so its draws do not depend on which worker takes
it or on what was drawn before. Outside one, transforms share Python's global generator.
"""

import random
import threading
from collections.abc import Callable
from typing import cast

import numpy as np

from sporeling.common import _streams

# The kinds of place that draw, which `key` keeps apart
STAGE, MAP, SAMPLER = range(3)
_WORD = 2**64 - 1


def mix(first: int, second: int) -> int:
    """Scramble two numbers into 64 bits, by the output function of SplitMix64."""
    bits = (first + (second + 1) * 0x9E3779B97F4A7C15) & _WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _WORD
    return bits ^ bits >> 31


class _Counted(random.Random):
    """Starts anew for each transform of each row, which would take a Mersenne Twister too long."""

    key = position = count = 0

    def getrandbits(self, k: int, /) -> int:
        self.count += 1
        return mix(self.key, self.position << 24 | self.count) >> 64 - k

    def random(self) -> float:
        return self.getrandbits(53) / 2**53


class _Row(threading.local):
    stream: _Counted | None = None
    # Sets the draws of the user's code in this stage apart. With None they are the program's.
    stage: int | None = None
    # Sets its random operators apart from those of other iterators.
    salt = 0
    # Seeds the generators of Python and NumPy, while they serve nobody else.
    reseed: Callable[[int], None] | None = None


row = _Row()


def enter_transform(key: int, position: int) -> None:
    """Make built-in transforms on this thread draw from the stream of the row at `position`."""
    if (counted := row.stream) is None:
        counted = row.stream = _Counted()
    counted.key, counted.position, counted.count = key, position, 0


def enter_row(key: int, position: int) -> None:
    """Do as `enter_transform`, and the same for whatever the user's code may draw from."""
    enter_transform(key, position)
    if (stage := row.stage) is not None:
        _streams.enter_row((key ^ stage) << 64 | row.salt << 40 | position)
        if row.reseed:
            row.reseed(mix(key ^ stage, position))


def stream() -> random.Random:
    """Return the generator for a transform to draw from."""
    return row.stream or cast(random.Random, random)


def array_stream() -> np.random.Generator:
    """Return a generator of arrays that follows `stream()`."""
    return np.random.default_rng(stream().getrandbits(64))


def key(seed: int | None, epoch: int, place: int, kind: int) -> int:
    """Mix a seed and a place in the pipeline into 64 bits, which are fresh if there is no seed."""
    entropy = None if seed is None else (seed, kind, place, epoch)
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
