"""Which random stream a call draws from, given its `seed` or `generator`.

No seed, or 0, means the default generator. Any other starts a sequence of its own, which is the
same in every run and moves on with each call: a function's until `set_seed` starts it again, an
operator's for as long as that object lives.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from sporeling import _arguments as check
from sporeling.common import seed as global_seed
from sporeling.common.generator import Generator

_Stream = tuple[int, int] | None


def _key(seed: int, other: int) -> int:
    # An odd factor, so that pairs of small seeds neither collide nor meet the default generator's.
    return ((2 * seed + 1) * 0x9E3779B97F4A7C15 + other) % 2**64


class _CountedSeed(int):
    """An operator's seed, which counts the streams that the operator has drawn."""

    calls = 0


def _count_calls(operator: Any) -> None:
    """The `check` of a random `_primitive`, whose function then calls `_operator_stream`."""
    names = [name for name in operator.attrs if name.lower().startswith("seed")]
    for name in names:
        vars(operator)[name] = _CountedSeed(check.integer(operator, name, operator.attrs[name]))


def _operator_stream(seed: int, seed2: int = 0) -> _Stream:
    """Return the next stream of an operator with these seed attributes."""
    if not (seed or seed2):
        return None
    if isinstance(seed, _CountedSeed):
        seed.calls += 1
    return _key(seed, seed2), getattr(seed, "calls", 0)


def _stream(op: str, seed: int | None) -> _Stream:
    """Return the next stream of the function `op` for its argument `seed`."""
    if seed is None or check.integer(op, "seed", seed) == 0:
        return None
    calls = global_seed._calls.setdefault((op, seed), itertools.count())
    return _key(seed, global_seed.get_seed() or 0), next(calls)


def _fixed_stream(seed: int, offset: int = 0) -> _Stream:
    """Return the stream of the few ops that give the same values on every call with one seed."""
    return (_key(seed, 0), offset % 2**64) if seed > 0 else None


def _substreams(stream: _Stream) -> Iterator[_Stream]:
    """Yield as many streams as a sampler needs that was given one."""
    for index in itertools.count():
        yield None if stream is None else (_key(*stream), index)


def _generator_stream(generator: Any) -> _Stream:
    """Return the next stream of a `Generator`, or of the default one for None."""
    if generator is None:
        return None
    return check.typed("a random operator", "generator", generator, Generator)._next_stream()
