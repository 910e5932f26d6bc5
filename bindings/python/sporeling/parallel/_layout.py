"""Device matrices and tensor maps, and the cuts that they stand for."""

import copy
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sporeling import _arguments as check
from sporeling.common._splitting import Cuts

_WITHIN_RANK = "interleaved_parallel"
Counts = tuple[int, ...]
# For each axis of a tensor: -1, or the axes of the matrix that cut it, counted from the right
TensorMap = Sequence[int | Sequence[int]]


def _primes(number: int) -> Iterator[int]:
    for factor in range(2, number + 1):
        while number % factor == 0:
            number //= factor
            yield factor


class Placement(NamedTuple):
    """Which block of a tensor each rank holds. The ranks fill `matrix` in row-major order."""

    matrix: Counts
    # For each axis of the tensor, the axes of the matrix that cut it, the major one first
    axes: tuple[tuple[int, ...], ...]
    # Into how many pieces the ranks with one block cut its rows again, for the parallel optimizer
    spread: int = 1

    @staticmethod
    def of_counts(counts: Counts, ranks: int) -> "Placement":
        """Cut each axis by its count. Neighbouring ranks hold copies, if some are left over."""
        matrix = (*counts, ranks // math.prod(counts))
        axes = tuple((axis,) for axis in range(len(counts)))
        return Placement(matrix if matrix[-1] > 1 or not counts else counts, axes)

    @staticmethod
    def of_map(matrix: Sequence[int], tensor_map: TensorMap, spread: int = 1) -> "Placement":
        entries = ([entry] if isinstance(entry, int) else entry for entry in tensor_map)
        axes = tuple(tuple(len(matrix) - 1 - i for i in entry if i >= 0) for entry in entries)
        return Placement(tuple(matrix), axes, spread)

    @staticmethod
    def of_cuts(cuts: Cuts, ndim: int, ranks: int) -> "Placement":
        """The inverse of `cuts`, for those that leave each rank one block."""
        matrix: list[int] = []
        places = {}
        for cut in cuts:
            _, _, stride, count = cut
            matrix += [ranks // (stride * count)] * (ranks > stride * count) + [count]
            places[cut], ranks = len(matrix) - 1, stride
        axes = tuple(tuple(places[c] for c in sorted(cuts) if c[0] == axis) for axis in range(ndim))
        return Placement((*matrix, ranks) if ranks > 1 else tuple(matrix), axes)

    def counts(self) -> Counts:
        return tuple(math.prod(self.matrix[i] for i in cutters) for cutters in self.axes)

    def copies(self) -> int:
        """Return how many ranks hold one block."""
        return math.prod(self.matrix) // math.prod(self.counts())

    def tensor_map(self) -> list[int | tuple[int, ...]]:
        entries = (tuple(len(self.matrix) - 1 - i for i in cutters) for cutters in self.axes)
        return [entry if len(entry) > 1 else (*entry, -1)[0] for entry in entries]

    def cuts(self) -> Cuts:
        return _cuts(self)


@functools.lru_cache(4096)
def _cuts(placement: Placement) -> Cuts:
    matrix, axes, spread = placement

    def digits(place: int, share: int) -> Iterator[tuple[int, int]]:
        """Yield the digits that tell apart `share` neighbours along an axis of the matrix."""
        stride = math.prod(matrix[place + 1 :]) * share
        for count in _primes(share):
            yield (stride := stride // count), count

    by_axis = [[digit for i in cutters for digit in digits(i, matrix[i])] for cutters in axes]
    spare: list[tuple[int, int]] = []
    for place in reversed(range(len(matrix))):
        if not any(place in cutters for cutters in axes):
            spare[:0] = digits(place, share := math.gcd(spread, matrix[place]))
            spread //= share
    cuts = []
    for axis, own in enumerate(by_axis):
        runs = 1
        for stride, count in own + spare * (axis == 0):
            cuts.append((axis, runs, stride, count))
            runs *= count
    return tuple(sorted(cuts, key=lambda cut: -cut[2]))


def in_blocks(cuts: Cuts) -> Cuts:
    """Return those of the cuts that together leave each rank one block."""
    pieces: dict[int, int] = {}
    kept = set()
    for cut in sorted(cuts):
        if pieces.get(cut[0], 1) == cut[1]:
            pieces[cut[0]] = cut[1] * cut[3]
            kept.add(cut)
    return tuple(cut for cut in cuts if cut in kept)


def region(shape: Sequence[int], cuts: Cuts, rank: int) -> tuple[slice, ...]:
    """Return the subscripts of a rank's block."""
    starts, sizes = [0] * len(shape), list(shape)
    for axis, _, stride, count in sorted(cuts):
        sizes[axis] //= count
        starts[axis] += rank // stride % count * sizes[axis]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


class Layout:
    """Names the axes of a matrix of ranks. A call says which of them cut each axis of a tensor.

    It takes a name, a tuple of names with the major one first, or "None" for each axis. What it
    returns stands for a tuple of counts in `shard`, and goes to `reshard`. The ranks fill the
    matrix in row-major order, and a last axis 'interleaved_parallel' cuts nothing.

    >>> layout = ms.Layout((2, 2, 2), ("dp", "sp", "mp"))
    >>> layout(("dp", "mp"), "None", "sp").to_dict()["tensor_map"]
    ((2, 0), -1, 1)
    """

    _tensor_map: tuple[int | tuple[int, ...], ...] | None = None

    def __init__(
        self,
        device_matrix: tuple[int, ...],
        alias_name: tuple[str, ...],
        rank_list: list[int] | None = None,
    ) -> None:
        self._matrix = check.typed(self, "device_matrix", device_matrix, tuple)
        self._names = check.typed(self, "alias_name", alias_name, tuple)
        for size in device_matrix:
            check.integer(self, "each size", check.typed(self, "each size", size, int), 1)
        names = {check.typed(self, "each name", name, str) for name in alias_name} - {"", "None"}
        if not len(names) == len(alias_name) == len(device_matrix):
            rule = "each axis needs a name of its own, other than 'None'"
            found = f"{device_matrix} and {alias_name}"
            raise ValueError(check.rule(self, f"{rule}, but got {found}"))
        if _WITHIN_RANK in alias_name[:-1]:
            raise ValueError(check.rule(self, f"'{_WITHIN_RANK}' must be the last name"))
        self._ranks = list(range(math.prod(device_matrix))) if rank_list is None else rank_list
        check.typed(self, "rank_list", self._ranks, list)
        check.one_of(self, "len(rank_list)", len(self._ranks), [math.prod(device_matrix)])

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> "Layout":
        unused = list(self._names)

        def number(name: object) -> int:
            if name == "None":
                return -1
            unused.remove(check.one_of(self, "each name, used once,", str(name), unused))
            return self._names[::-1].index(name)

        layout = copy.copy(self)
        layout._tensor_map = tuple(
            tuple(map(number, x)) if isinstance(x, tuple) else number(x) for x in tensor_map
        )
        self._tensor_map = layout._tensor_map
        return layout

    def to_dict(self) -> dict[str, object]:
        """Return the matrix, its names, and the tensor map, which counts its axes from the right.

        >>> ms.Layout((4,), ("mp",))("None", "mp").to_dict()["tensor_map"]
        (-1, 0)
        """
        if self._tensor_map is None:
            raise ValueError(
                check.rule(self, "call it with a name for each axis of a tensor first")
            )
        return {
            "device_matrix": self._matrix,
            "tensor_map": self._tensor_map,
            "interleaved_parallel": _WITHIN_RANK in self._names,
            "alias_name": self._names,
            "rank_list": self._ranks,
        }


def placement_of(owner: object, layout: Layout | Mapping[str, object]) -> Placement:
    """Return what a Layout, or its dict, says."""
    found = layout.to_dict() if isinstance(layout, Layout) else layout
    matrix, tensor_map, ranks = (found.get(k) for k in ("device_matrix", "tensor_map", "rank_list"))
    assert isinstance(matrix, tuple) and isinstance(tensor_map, tuple)
    if isinstance(ranks, list) and ranks != list(range(len(ranks))):
        rule = f"a layout's ranks must be in their own order, but got {ranks}"
        raise NotImplementedError(check.rule(owner, rule))
    matrix = (*matrix[:-1], 1) if found["interleaved_parallel"] else matrix
    return Placement.of_map(matrix, tensor_map)
