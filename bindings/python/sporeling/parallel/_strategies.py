"""What a primitive's counts say about its inputs, and which counts fit it."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from sporeling import _arguments as check
from sporeling.parallel._layout import Counts, Placement

Shape = tuple[int, ...]
# The placements of the inputs, and of the output if the strategy fixes that
Plan = tuple[Sequence[Placement | None], Placement | None]


def misfit(owner: object, rule: str, found: object) -> RuntimeError:
    """Return the error for a strategy that does not fit."""
    return RuntimeError(check.rule(owner, f"{rule}, but got {found}"))


def fitted(owner: object, wanted: Counts | Placement, shape: Shape, ranks: int) -> Placement:
    """Return the placement of a tensor of `shape`, or raise if there is none."""
    counts = wanted.counts() if isinstance(wanted, Placement) else wanted
    if len(counts) != len(shape) or any(n < 1 or size % n for n, size in zip(counts, shape)):  # noqa: B905
        rule = "a strategy needs a count for each axis that divides it"
        raise misfit(owner, rule, f"{counts} for the shape {shape}")
    placement = wanted if isinstance(wanted, Placement) else Placement.of_counts(counts, ranks)
    if ranks % math.prod(counts) or math.prod(placement.matrix) != ranks:
        found = wanted.matrix if isinstance(wanted, Placement) else counts
        raise misfit(owner, f"the device matrix must fit the {ranks} ranks", found)
    return placement


class Site(NamedTuple):
    """A call of a primitive. Inputs without axes are left out."""

    name: str
    attributes: Mapping[str, object]
    arguments: Sequence[object]
    shapes: Sequence[Shape]
    strategy: Sequence[Counts]
    out_counts: Counts | None
    ranks: int

    def require(self, holds: bool, rule: str) -> None:
        if not holds:
            found = f"the strategy {tuple(self.strategy)} for the shapes {tuple(self.shapes)}"
            raise misfit(self.name, rule, found)

    def axis(self, value: object) -> int:
        assert hasattr(value, "__index__")
        return int(value.__index__()) % len(self.shapes[0])

    def each_alone(self) -> list[Placement]:
        pairs = zip(self.strategy, self.shapes, strict=True)
        return [fitted(self.name, counts, shape, self.ranks) for counts, shape in pairs]

    def together(
        self,
        labels: Sequence[Sequence[Hashable]],
        order: Sequence[Hashable],
        repeats_first: bool = False,
    ) -> list[Placement]:
        """Cut the axes with one label alike. The matrix has an axis for each label of `order`."""
        self.each_alone()
        counts: dict[Hashable, int] = {}
        for own, cut, shape in zip(labels, self.strategy, self.shapes, strict=True):
            for label, count, size in zip(own, cut, shape, strict=True):
                self.require(label in order or count == 1, "that axis must stay whole")
                agrees = size == 1 or counts.setdefault(label, count) == count
                self.require(agrees, "axes that meet must be cut alike")
        matrix = [counts.get(label, 1) for label in order]
        repeats, rest = divmod(self.ranks, math.prod(matrix))
        self.require(not rest, f"the device matrix {tuple(matrix)} must divide {self.ranks} ranks")
        first = repeats > 1 and repeats_first
        matrix = [repeats, *matrix] if first else matrix + [repeats] * (repeats > 1)
        return [
            Placement(
                tuple(matrix),
                tuple(
                    (order.index(label) + first,) if label in order and size > 1 else ()
                    for label, size in zip(own, shape, strict=True)
                ),
            )
            for own, shape in zip(labels, self.shapes, strict=True)
        ]


def _from_right(count: int) -> list[int]:
    return list(range(-count, 0))


def _elementwise(site: Site) -> Plan:
    order = _from_right(max(map(len, site.shapes), default=0))
    return site.together([_from_right(len(shape)) for shape in site.shapes], order), None


def _bias_add(site: Site) -> Plan:
    axes = range(len(site.shapes[0]))
    channels = axes[-1] if site.attributes.get("data_format") == "NHWC" else 1
    return site.together([axes, [channels]], axes), None


def _product(site: Site) -> Plan:
    x, w = site.strategy
    site.require(min(map(len, site.shapes)) >= 2, "both inputs need two axes")
    swaps = [bool(site.attributes.get(name)) for name in ("transpose_a", "transpose_b")]
    if x == w and not any(swaps) and math.prod(x) == site.ranks and math.prod(x[-2:]) > 1:
        return site.each_alone(), None
    labels = [
        [*_from_right(len(shape) - 2), *(pair[::-1] if swapped else pair)]
        for shape, pair, swapped in zip(site.shapes, ("ab", "bc"), swaps, strict=True)
    ]
    inputs = site.together(labels, [*_from_right(max(map(len, site.shapes)) - 2), *"abc"])
    if site.out_counts is None:
        return inputs, None
    a, b, c = inputs[0].matrix[:3]
    choices: dict[Counts, tuple[int, ...]] = {(a * b, c): (0, 1), (a, c): (0,)}
    rows = choices.get(site.out_counts) if len(x + w) == 4 else None
    if rows is None:
        rule = f"'out_strategy' must be {(a, c)} or {(a * b, c)}, for two matrices"
        raise misfit(site.name, rule, site.out_counts)
    return inputs, Placement(inputs[0].matrix, (rows, (2,)))


def _gather(site: Site) -> Plan:
    if "manual_split" in site.attributes:
        return [None] * len(site.shapes), None
    axis = 0 if site.name == "EmbeddingLookup" else site.axis(site.arguments[2])
    table, *others = site.strategy
    out = None if site.out_counts is None else Placement.of_counts(site.out_counts, site.ranks)
    rows = list(range(len(table)))
    places = [f"index {i}" for counts in others for i in range(len(counts))]
    labels: list[Sequence[Hashable]] = [rows, places] if others else [rows]
    if site.attributes.get("batch_dims"):
        site.require(table[axis] == 1, "with 'batch_dims' the gathered axis must stay whole")
        return site.each_alone(), out
    if table[axis] == 1:
        return site.together(labels, [*places, *rows]), out
    site.require(len(table) <= 2 and bool(others), "only a vector or a matrix can be cut by rows")
    only_rows = axis == 0 and math.prod(table[1:]) == 1
    if math.prod(others[0]) > 1:
        uses_all = only_rows and table[0] * others[0][0] == site.ranks
        site.require(
            uses_all, "the indices must be whole, or use all the ranks that the rows leave"
        )
        return site.together(labels, [0, places[0]]), out
    site.require(only_rows or math.prod(table) == site.ranks, "such a table must use all ranks")
    inputs = site.together(labels, rows, repeats_first=True)
    if out is None and axis == 0 and site.shapes[1][0] % table[0] == 0:
        first, *rest = inputs[0].axes
        out = Placement(inputs[0].matrix, (first, *[()] * (len(places) - 1), *rest))
    return inputs, out


def _one_hot(site: Site) -> Plan:
    counts = site.strategy[0]
    is_last = site.attributes.get("axis") == -1 and math.prod(counts[1:]) == 1
    site.require(len(site.shapes[0]) == 1 or is_last, "only the first axis can be cut")
    return [None] * len(site.shapes), Placement.of_counts(counts, site.ranks)


def _along_axis(site: Site) -> Plan:
    inputs, axes = site.each_alone(), site.attributes["axis"]
    for axis in axes if isinstance(axes, tuple | list) else [axes]:
        site.require(site.strategy[0][site.axis(axis)] == 1, f"axis {axis} must stay whole")
    return inputs, None


def _layer_norm(site: Site) -> Plan:
    order = _from_right(len(site.shapes[0]))[: site.axis(site.attributes["begin_norm_axis"])]
    return site.together([_from_right(len(shape)) for shape in site.shapes], order), None


def _leading(site: Site, count: int | None) -> Plan:
    return site.together(
        [range(len(s)) for s in site.shapes], range(len(site.shapes[0]))[:count]
    ), None


def _convolution(site: Site) -> Plan:
    site.require(site.attributes["data_format"] == "NCHW", "the format must be NCHW")
    site.require([*map(len, site.shapes)] == [4, 4], "both inputs need four axes")
    is_grouped = site.attributes["group"] != 1
    site.require(
        not is_grouped or site.strategy[1][0] * site.strategy[0][1] == 1, "groups stay whole"
    )
    return site.together(["nihw", "oiyx"], "nihwo"), None


def _reshape(site: Site) -> Plan:
    raise misfit(site.name, "there can be no strategy", tuple(site.strategy))


_RULES: dict[str, Callable[[Site], Plan]] = {
    name: rule
    for names, rule in {
        """
        Add AddN AddV2 ApproximateEqual Assign AssignAdd AssignSub Atan2 BitwiseAnd BitwiseOr
        BitwiseXor Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Lerp Less LessEqual
        LogicalAnd LogicalOr LogicalXor MaskedFill Maximum Minimum Mod Mul MulNoNan NotEqual Pow
        RealDiv Select SigmoidCrossEntropyWithLogits SquaredDifference Sub TensorAdd TruncateDiv
        TruncateMod Xdivy Xlogy
        """: _elementwise,
        "BiasAdd": _bias_add,
        "BatchMatMul MatMul": _product,
        "EmbeddingLookup Gather GatherV2 SparseGatherV2": _gather,
        "OneHot": _one_hot,
        "L2Normalize LogSoftmax Softmax": _along_axis,
        "LayerNorm": _layer_norm,
        "SoftmaxCrossEntropyWithLogits": lambda site: _leading(site, 1),
        "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum": lambda site: _leading(
            site, None
        ),
        "Conv2D": _convolution,
        "Reshape": _reshape,
    }.items()
    for name in names.split()
}


def plan(site: Site) -> Plan:
    """Return where the inputs and the output of a call lie. Raise if the strategy does not fit."""
    if site.name == "Cast":
        return [None] * len(site.shapes), None
    site.require(len(site.strategy) == len(site.shapes), "each input needs a tuple of counts")
    rule = _RULES.get(site.name)
    if site.out_counts is not None and (rule not in (_product, _gather) or "Batch" in site.name):
        raise misfit(site.name, "there can be no 'out_strategy'", site.out_counts)
    return rule(site) if rule and site.shapes else (site.each_alone(), None)
