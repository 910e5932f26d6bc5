"""Random state: a seed, and how many streams have been drawn from it."""

import secrets
import struct

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.tensor import Tensor

__all__ = [
    "Generator",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "set_rng_state",
]

# Users store states in checkpoints, so this layout is fixed.
_STATE = struct.Struct("<QQ")


class Generator:
    """A source of random numbers of its own, for the functions that take `generator`."""

    def __init__(self) -> None:
        self._state = (0, 0)

    def _next_stream(self) -> tuple[int, int]:
        seed, index = self._state
        self._state = (seed, index + 1)
        return seed, index

    def manual_seed(self, seed: int) -> "Generator":
        """Start again from `seed`, and return this generator."""
        self._state = (check.integer(self, "seed", seed, -(2**63), 2**64) % 2**64, 0)
        return self

    def seed(self) -> int:
        """Start again from a seed that the system picks, and return it."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed."""
        return self._state[0]

    def get_state(self) -> Tensor:
        """Return the whole state, as 16 bytes."""
        return Tensor(np.frombuffer(_STATE.pack(*self._state), np.uint8), device="CPU")

    def set_state(self, state: Tensor) -> None:
        """Go back to a state from `get_state`."""
        check.typed(self, "state", state, Tensor)
        if state.dtype is not mstype.uint8 or state.size != _STATE.size:
            found = f"{state.dtype} of shape {state.shape}"
            raise ValueError(check.rule(self, f"'state' must be from get_state, but got {found}"))
        self._state = _STATE.unpack(state.asnumpy().tobytes())


class _DefaultGenerator(Generator):
    """The runtime's own state, which every random op draws from unless told otherwise."""

    def __init__(self) -> None:
        pass

    @property
    def _state(self) -> tuple[int, int]:
        return _core.random_state()

    @_state.setter
    def _state(self, state: tuple[int, int]) -> None:
        _core.set_random_state(state)


default_generator: Generator = _DefaultGenerator()
manual_seed = default_generator.manual_seed
# Not in `__all__`, where it would hide the module `common.seed`.
seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state
