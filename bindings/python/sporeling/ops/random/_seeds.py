"""Which random stream a call draws from, given its `seed` or `generator`.

No seed, or 0, means the default generator. Any other starts a sequence of its own, which is the
same in every run and moves on with each call: a function's until `set_seed` starts it again, an
operator's for as long as that object lives.
"""

import itertools
from collections.abc import Iterator

from sporeling import _arguments as check
from sporeling.common import _streams
from sporeling.common.generator import Generator
from sporeling.common.seed import get_seed
from sporeling.ops.primitive import Primitive

_Stream = _streams.Stream | None


class _CountedSeed(int):
    """An operator's seed, which carries the operator's counter to its function."""

    counter: _streams.Counter

    def __new__(cls, value: int) -> "_CountedSeed":
        seed = super().__new__(cls, value)
        seed.counter = _streams.Counter(f"operator {value}")
        return seed

    def __setstate__(self, state: dict[str, int]) -> None:
        # From a pickle of db3eda7
        self.counter._state = (0, state["calls"])


def _count_calls(operator: Primitive) -> None:
    """The `check` of a random `_primitive`, whose function then calls `_operator_stream`."""
    names = [name for name in operator.attrs if name.lower().startswith("seed")]
    seeds = [check.integer(operator, name, operator.attrs[name]) for name in names]
    if any(seeds):
        vars(operator)[names[0]] = _CountedSeed(seeds[0])


def _operator_stream(seed: int, seed2: int = 0) -> _Stream:
    """Return the next stream of an operator with these seed attributes."""
    if not (seed or seed2):
        return None
    key = _streams.mixed(seed, seed2)
    if isinstance(seed, _CountedSeed):
        return key, (seed.counter._next_stream()[1] + 1) % 2**64
    return key, _streams.first_index()


def _stream(op: str, seed: int | None, seed2: int = 0) -> _Stream:
    """Return the next stream of the function `op` for its `seed`, and the `seed2` of 1.x.

    The function may be running for an operator, whose seed has a counter of its own.
    """
    if isinstance(seed, _CountedSeed):
        return _operator_stream(seed, seed2)
    seed = 0 if seed is None else check.integer(op, "seed", seed)
    if seed2:
        seed = _streams.mixed(seed, check.integer(op, "seed2", seed2))
    if not seed:
        return None
    _, index = _streams.named_counter(f"{op} {seed}")._next_stream()
    return _streams.mixed(seed, get_seed() or 0), index


def _fixed_stream(seed: int, offset: int = 0) -> _Stream:
    """Return the stream of the few ops that give the same values on every call with one seed."""
    index = (_streams.first_index() + offset) % 2**64
    return (_streams.mixed(seed, 0), index) if seed > 0 else None


def _substreams(stream: _Stream) -> Iterator[_Stream]:
    """Yield as many streams as a sampler needs that was given one."""
    for index in itertools.count():
        yield None if stream is None else (_streams.mixed(*stream), index)


def _generator_stream(generator: Generator | None) -> _Stream:
    """Return the next stream of a `Generator`, or of the default one for None."""
    if generator is None:
        return None
    return check.typed("a random operator", "generator", generator, Generator)._next_stream()
