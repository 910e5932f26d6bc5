"""Einstein summation, lowered to one batched matrix product per operand."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._precision import rounded_once
from sporeling.ops.primitive import _primitive

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

# A tensor, and a character for each of its axes.
_Labelled = tuple[Tensor, str]
# An operand, all of them, or the numbers of an operand's axes.
_Argument = Tensor | Sequence[Tensor | int | EllipsisType]


def _error(text: str) -> ValueError:
    return ValueError(check.rule("Einsum", text))


def _broadcast_labels(count: int) -> str:
    """Return labels for the axes under an ellipsis, which line up from the right."""
    return "".join(chr(0x100 + i) for i in reversed(range(count)))


@functools.lru_cache(maxsize=1024)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[tuple[str, ...], str]:
    """Return the labels of each operand and of the result."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not all(map(_TERM.fullmatch, [*terms, result])):
        raise _error(f"each term must be letters with at most one '...', but got '{equation}'")
    if len(terms) != len(ranks):
        raise _error(f"'{equation}' needs {len(terms)} operands, but got {len(ranks)}")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if any(n < 0 or (n > 0 and "." not in term) for term, n in zip(terms, spare, strict=True)):
        raise _error(f"'{equation}' must label every axis, but got operands of ranks {ranks}")
    if not arrow:
        result = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    if any(label not in left or result.count(label) > 1 for label in result.replace("...", "")):
        raise _error(f"the result needs distinct labels of the operands, but got '{equation}'")
    labels = [t.replace("...", _broadcast_labels(n)) for t, n in zip(terms, spare, strict=True)]
    return tuple(labels), result.replace("...", _broadcast_labels(max(spare)))


def _without_repeats(x: Tensor, labels: str) -> _Labelled:
    """Take the diagonal of the axes that share a label."""
    for label in labels:
        if labels.count(label) > 1:
            first, second = labels.index(label), labels.rindex(label)
            if x.shape[first] != x.shape[second]:
                raise _error(f"the axes '{label}' must have one size, but got shape {x.shape}")
            x = _core.diagonal(x, 0, first, second)
            labels = labels[:first] + labels[first + 1 : second] + labels[second + 1 :] + label
    return x, labels


def _keeping(x: Tensor, labels: str, needed: str) -> _Labelled:
    """Sum over the axes that are not `needed`."""
    axes = [i for i, label in enumerate(labels) if label not in needed]
    return _core.sum(x, axes, False) if axes else x, "".join(c for c in labels if c in needed)


def _arranged(x: Tensor, labels: str, order: str) -> Tensor:
    return x if labels == order else _core.permute(x, [labels.index(label) for label in order])


def _product(first: _Labelled, second: _Labelled, needed: str, sizes: dict[str, int]) -> _Labelled:
    """Multiply two operands, and sum over the labels that are not `needed` afterwards."""
    a, a_labels = _keeping(*first, needed + second[1])
    b, b_labels = _keeping(*second, needed + first[1])
    batch = "".join(c for c in a_labels if c in b_labels and c in needed)
    summed = "".join(c for c in a_labels if c not in needed)
    rows = "".join(c for c in a_labels if c not in b_labels)
    columns = "".join(c for c in b_labels if c not in a_labels)

    def as_matrices(x: Tensor, labels: str, *groups: str) -> Tensor:
        shape = [sizes[c] for c in batch] + [math.prod(sizes[c] for c in g) for g in groups]
        return _core.reshape(_arranged(x, labels, batch + "".join(groups)), shape)

    a, b = as_matrices(a, a_labels, rows, summed), as_matrices(b, b_labels, summed, columns)
    labels = batch + rows + columns
    return _core.reshape(a @ b if summed else a * b, [sizes[c] for c in labels]), labels


def _without_broadcasts(x: Tensor, labels: str, sizes: dict[str, int]) -> _Labelled:
    """Drop the axes of size 1 whose label is longer elsewhere: `x` does not vary along them."""
    kept = "".join(c for c, size in zip(labels, x.shape, strict=True) if size == sizes[c])
    return (x if kept == labels else _core.reshape(x, [sizes[c] for c in kept])), kept


def _contract(
    names: tuple[str, ...], result: str, sizes: dict[str, int], *tensors: Tensor
) -> Tensor:
    """Multiply two operands at a time, first those that leave the least to be held."""
    left = list(zip(tensors, names, strict=True))

    def needed(pair: tuple[int, int]) -> str:
        return result + "".join(labels for i, (_, labels) in enumerate(left) if i not in pair)

    def growth(pair: tuple[int, int]) -> int:
        kept = set(left[pair[0]][1] + left[pair[1]][1]) & set(needed(pair))
        return math.prod(sizes[c] for c in kept) - sum(left[i][0].size for i in pair)

    while len(left) > 1:
        pairs = itertools.combinations(range(len(left)), 2)
        i, j = pair = min(pairs, key=growth) if len(left) > 2 else (0, 1)
        left[i] = _product(left[i], left[j], needed(pair), sizes)
        del left[j]
    return _arranged(*_keeping(*left[0], result), result)


_contract_in_steps = rounded_once(_contract)


def _from_sublists(arguments: tuple[Any, ...]) -> tuple[str, tuple[Tensor, ...]]:
    """Convert (operand, its axes as numbers, ..., the result's axes) to an equation."""

    def term(axes: _Argument) -> str:
        return "".join(
            "..." if n is ... else _LETTERS[check.integer("Einsum", "label", n, 0, 51)]
            for n in check.typed("Einsum", "sublist", axes, list, tuple)
        )

    equation = ",".join(map(term, arguments[1::2]))
    if len(arguments) % 2:
        return f"{equation}->{term(arguments[-1])}", arguments[:-1:2]
    return equation, arguments[::2]


def einsum(equation: str | Tensor, *operands: _Argument) -> Tensor:
    """Multiply the operands as their axes are labelled, and sum over what the result lacks."""
    given: Sequence[Any] = operands
    if isinstance(equation, Tensor) and operands:
        equation, given = _from_sublists((equation, *operands))
    elif len(operands) == 1 and isinstance(operands[0], tuple | list):
        given = operands[0]
    ranks = tuple(check.typed("Einsum", "operands", x, Tensor).ndim for x in given)
    terms, result = _parse(check.typed("Einsum", "equation", equation, str), ranks)
    labelled = list(map(_without_repeats, given, terms))

    sizes: dict[str, int] = {}
    for x, labels in labelled:
        for label, size in zip(labels, x.shape, strict=True):
            if sizes.setdefault(label, size) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise _error(f"'{equation}' does not fit the shapes {[x.shape for x in given]}")
    labelled = [_without_broadcasts(x, labels, sizes) for x, labels in labelled]
    tensors, names = zip(*labelled, strict=True)
    # One product rounds once by itself, and may use the processor's 16-bit arithmetic.
    labels = "".join(names) + result
    is_one_step = len(names) < 3 and all(labels.count(label) > 1 for label in labels)
    return (_contract if is_one_step else _contract_in_steps)(names, result, sizes, *tensors)


def dots(a: Tensor, b: Tensor) -> Tensor:
    """Return `(a * b).sum(-1)`, without all the products at once if both operands broadcast."""
    if math.prod(_core.broadcast_shapes("dot", a.shape, b.shape)) <= max(a.size, b.size):
        return _core.sum(a * b, -1, False)
    return einsum("...i,...i->...", a, b)


@_primitive
def Einsum(x: tuple[Tensor, ...], *, equation: str) -> Tensor:
    """Multiply the tensors as their axes are labelled, and sum over what the result lacks."""
    return einsum(equation, x)
