"""Making the generators of Python and NumPy follow a row of data.

They are shared by all threads, and copied by a fork. A worker process has them to itself and seeds
them for each row. A thread borrows the two global ones while the program waits for its data.
"""

import gc
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sporeling.dataset._random import mix

OwnGenerator = random.Random | np.random.RandomState | np.random.BitGenerator
_States = tuple[tuple[Any, ...], Any]
GLOBAL = random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]
# Seeding costs about 20 microseconds, so more generators than this are seeded once in a worker.
_MOST_PER_ROW = 32


class Salt(NamedTuple):
    """What sets one iterator's draws apart from another's, for each kind of generator."""

    python: int = 0
    numpy: int = 0
    ops: int = 0


def digests() -> tuple[int, int]:
    """Return a number that follows the state of `random`, and one for `numpy.random`."""
    states = _states()
    marks = _marks()
    _set_states(states)
    return marks


def _marks() -> tuple[int, int]:
    """Draw from both, which is far cheaper than comparing their states."""
    return random.getrandbits(53), int(np.random.random() * 2**53)


def _states() -> _States:
    return random.getstate(), np.random.get_state(legacy=False)


def _set_states(states: _States) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])


def _seed_globals(seed: int, salt: Salt) -> None:
    random.seed(mix(seed, salt.python))
    np.random.seed(mix(~seed, salt.numpy) >> 32)


class Loan:
    """Lends the global generators to a stage, notes whether it draws, and gives them back."""

    def __init__(self, salt: Salt, used: bool = False) -> None:
        self._salt, self.used = salt, used
        self._left: _States | None = None
        self._expected: tuple[int, int] | None = None

    def __enter__(self) -> "Loan":
        self._programs = _states()
        if self._left:
            _set_states(self._left)
        return self

    def check(self) -> bool:
        """Tell whether anything has drawn from them since they were first seeded."""
        self.used = self.used or (self._expected is not None and _marks() != self._expected)
        self._expected = None
        return self.used

    def seed(self, seed: int) -> None:
        """Start both generators again."""
        if not self.check():
            _seed_globals(seed, self._salt)
            self._expected = _marks()
        _seed_globals(seed, self._salt)

    def keep(self) -> None:
        """Make the next loan go on from here."""
        self._left = _states()

    def __exit__(self, *error: object) -> None:
        self.check()
        _set_states(self._programs)


def own_generators() -> list[OwnGenerator]:
    """Find the generators that the program has made, wherever it keeps them."""
    kinds = random.Random, np.random.RandomState, np.random.BitGenerator
    found = [item for item in gc.get_objects() if issubclass(type(item), kinds)]
    covered = [_bits(item) for item in found if isinstance(item, np.random.RandomState)]
    skipped = set(map(id, [*GLOBAL, *covered]))
    return [item for item in found if id(item) not in skipped]


def _bits(generator: np.random.RandomState | np.random.BitGenerator) -> np.random.BitGenerator:
    return getattr(generator, "_bit_generator", generator)  # type: ignore[arg-type]


def _seeder(generator: OwnGenerator) -> Callable[[int], None]:
    # One draw stands for the state, so that generators stay as alike or unlike as they were.
    if isinstance(generator, random.Random):
        origin = random.Random.getrandbits(generator, 64)
        return lambda seed: random.Random.seed(generator, mix(seed, origin))
    bits = _bits(generator)
    if not bits.lock.acquire(False):  # by a thread that the fork left behind
        return lambda seed: None
    bits.lock.release()
    origin = int(bits.random_raw())
    if isinstance(generator, np.random.RandomState) and isinstance(bits, np.random.MT19937):
        return lambda seed: generator.seed(mix(seed, origin) >> 32)
    return lambda seed: setattr(bits, "state", type(bits)(mix(seed, origin)).state)


def worker_seeder(generators: list[OwnGenerator]) -> Callable[[int], None]:
    """Return what a forked worker calls for each row, to seed `generators` and the global ones."""
    seeders = list(map(_seeder, generators))

    def reseed(seed: int) -> None:
        for seeder in seeders:
            seeder(seed)
        if len(seeders) > _MOST_PER_ROW:
            seeders.clear()
        _seed_globals(seed, Salt())

    return reseed
