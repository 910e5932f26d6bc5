"""Numbers that differ among traces at several sizes, and the formulas that give them."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple


class Varies(Exception):
    """A number varies where the format needs one value, or in a way that has no formula."""


class Varying:
    """One number for each trace. Arithmetic on it gives a plain number if all come out equal."""

    def __init__(self, values: Sequence[float]) -> None:
        self.values = tuple(values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Varying) and self.values == other.values

    def __hash__(self) -> int:
        return hash(self.values)

    def __index__(self) -> int:
        raise Varies

    __float__ = __bool__ = __index__


def merged(values: Sequence[float]) -> float | Varying:
    """Return the one value that all are, or else all of them."""
    is_one = all(x == values[0] or (x != x and values[0] != values[0]) for x in values)
    return values[0] if is_one else Varying(values)


def each(function: Callable[..., float], *numbers: float | Varying) -> float | Varying:
    """Apply a function in each trace."""
    count = max((len(n.values) for n in numbers if isinstance(n, Varying)), default=1)
    columns = [n.values if isinstance(n, Varying) else [n] * count for n in numbers]
    return merged(list(map(function, *columns)))


for _name in "add sub mul floordiv lt gt".split():
    _op = getattr(operator, _name)
    setattr(Varying, f"__{_name}__", lambda a, b, op=_op: each(op, a, b))
    setattr(Varying, f"__r{_name}__", lambda a, b, op=_op: each(op, b, a))


class Term(NamedTuple):
    """Arithmetic on sizes. Its `op` is that of a node, or "Size" for an axis of a tensor."""

    op: str
    operands: tuple["Formula", ...]


Formula = Term | Varying | float
_Candidate = tuple[Formula, Sequence[float]]
_LONGEST_PERIOD = 64


def _scaled(term: Formula, factor: float, addend: float) -> Formula:
    term = term if factor == 1 else Term("Mul", (term, factor))
    return term if addend == 0 else Term("Add", (term, addend))


def _line(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float] | None:
    """Return the slope and the intercept, if the points lie on a line."""
    low, high = xs.index(min(xs)), xs.index(max(xs))
    if low == high:
        return None
    if isinstance(ys[0], int) and isinstance(xs[0], int):
        run, rise = xs[high] - xs[low], ys[high] - ys[low]
        if any((y - ys[low]) * run != (x - xs[low]) * rise for x, y in zip(xs, ys, strict=True)):
            return None
        exact = Fraction(rise) / run
        return exact, ys[low] - exact * xs[low]
    slope = (ys[high] - ys[low]) / (xs[high] - xs[low])
    intercept = ys[low] - slope * xs[low]
    intercept = 0 if abs(intercept) < 1e-10 * max(map(abs, ys)) else intercept
    fits = all(math.isclose(slope * x + intercept, y) for x, y in zip(xs, ys, strict=True))
    return (slope, intercept) if fits else None


def _combined(
    op: str, function: Callable[..., float], groups: Iterator[tuple[Varying, ...]]
) -> Iterator[_Candidate]:
    for group in groups:
        term: Formula = group[0]
        for other in group[1:]:
            term = Term(op, (term, other))
        yield term, list(map(function, *(size.values for size in group)))


def _products(sizes: Sequence[Varying]) -> Iterator[_Candidate]:
    for count in 1, 2, 3:
        groups = itertools.combinations_with_replacement(sizes[: 60 // count], count)
        yield from _combined("Mul", lambda *n: math.prod(n), groups)


def _whole_formulas(wanted: Sequence[float], sizes: Sequence[Varying]) -> Iterator[Formula]:
    def on_a_line(candidates: Iterator[_Candidate], most_parts: int = 1) -> Iterator[Formula]:
        for term, values in candidates:
            if line := _line(values, wanted):
                parts = math.lcm(*(Fraction(n).denominator for n in line))
                if parts <= most_parts:
                    total = _scaled(term, int(line[0] * parts), int(line[1] * parts))
                    yield total if parts == 1 else Term("FloorDiv", (total, parts))

    yield from on_a_line(_products(sizes))
    for op, function in ("Add", operator.add), ("Sub", operator.sub), ("Minimum", min):
        yield from on_a_line(_combined(op, function, itertools.combinations(sizes, 2)))
    yield from on_a_line(_combined("Maximum", max, itertools.combinations(sizes, 2)))
    for size, (op, limit) in itertools.product(sizes, [("Minimum", max), ("Maximum", min)]):
        bound = limit(wanted)
        if all(n == -limit(-x, -bound) for x, n in zip(size.values, wanted, strict=True)):
            yield Term(op, (size, bound))
    for period, size in itertools.product(range(2, _LONGEST_PERIOD + 1), sizes[:8]):
        for shift in dict.fromkeys((0, period - 1, *range(period if period <= 8 else 0))):
            for op, function in ("FloorDiv", operator.floordiv), ("FloorMod", operator.mod):
                term = Term(op, (_scaled(size, 1, shift), period))
                values = [function(n + shift, period) for n in size.values]
                yield from on_a_line(iter([(term, values)]))
    yield from on_a_line(_products(sizes), 1 << 20)


def _real_formulas(wanted: Sequence[float], sizes: Sequence[Varying]) -> Iterator[Formula]:
    positive = [size for size in sizes if min(size.values) > 0]
    candidates = [
        *_products(sizes),
        *((Term("Div", (1.0, t)), [1 / n for n in values]) for t, values in _products(positive)),
        *_combined("Div", operator.truediv, itertools.permutations(positive, 2)),
    ]
    sign = math.copysign(1, wanted[0])
    for power in (1, -1, 2, -2) if all(n * sign > 0 for n in wanted) else (1,):
        for term, values in candidates:
            if line := _line(values, [(n * sign) ** power for n in wanted]):
                root = _scaled(Term("Mul", (term, float(line[0]))), 1, float(line[1]))
                yield _scaled(root if power == 1 else Term("Pow", (root, 1 / power)), sign, 0)


def formula_for(number: Varying, sizes: Sequence[Varying]) -> Formula:
    """Return the simplest formula in `sizes` that gives the number in every trace."""
    if number in sizes:
        return number
    is_whole = all(isinstance(n, int) for n in number.values)
    for formula in (_whole_formulas if is_whole else _real_formulas)(number.values, sizes):
        return formula
    raise Varies
