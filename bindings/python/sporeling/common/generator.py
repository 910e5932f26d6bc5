"""Random state: a seed, and how many streams have been drawn from it."""

import random

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import _streams
from sporeling.common.tensor import Tensor

__all__ = [
    "Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed",
    "set_rng_state",
]  # fmt: skip


class Generator(_streams.Counter):
    """A source of random numbers of its own, for the functions that take `generator`."""

    def __init__(self) -> None:
        pass

    def manual_seed(self, seed: int) -> "Generator":
        """Start again from `seed`, and return this generator."""
        self._write((check.integer(self, "seed", seed, -(2**63), 2**64) % 2**64, 0))
        return self

    def seed(self) -> int:
        """Start again from a seed that the system picks, and return it."""
        return self.manual_seed(random.SystemRandom().getrandbits(63)).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed."""
        return self._read()[0]

    def get_state(self) -> Tensor:
        """Return the whole state, as 16 bytes."""
        return _streams.as_state(_streams.STATE.pack(*self._read()))

    def set_state(self, state: Tensor) -> None:
        """Go back to a state from `get_state`."""
        self._write(_streams.STATE.unpack_from(_streams.state_bytes(self, state)))

    def _step(self, step: object) -> tuple[Tensor, ...]:
        """Take a stream, as the `seed` and `offset` of a primitive of `ops.auto_generate`."""
        return tuple(Tensor((n + 2**63) % 2**64 - 2**63) for n in self._next_stream())


class _DefaultGenerator(Generator):
    """The runtime's own state, which every random op draws from unless told otherwise."""

    def __reduce__(self) -> str:
        return "default_generator"

    def _read(self) -> _streams.Stream:
        return _core.random_state()

    def _write(self, state: _streams.Stream) -> None:
        _core.set_random_state(state)

    def _next_stream(self) -> _streams.Stream:
        return _core.next_stream()


default_generator: Generator = _DefaultGenerator()
manual_seed = default_generator.manual_seed
# Not in `__all__`, where it would hide the module `common.seed`.
seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state


def set_rng_state(state: Tensor) -> None:
    """Go back to a state from `get_rng_state`, or to a checkpoint's 'rng_state'.

    The second also holds Generators, seeded operators, `random` and `numpy.random`.
    """
    _streams.restore_streams(state)
