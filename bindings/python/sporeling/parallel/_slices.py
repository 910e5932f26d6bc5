"""Whole parameters from the slices that the ranks of a job have saved."""

import math
from collections.abc import Mapping, Sequence

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.parallel._layout import region
from sporeling.parallel._strategy_files import Stored


def joined(owner: str, name: str, slices: Sequence[Tensor], stored: Stored) -> Tensor:
    """Return the whole of one slice for each rank."""
    first, cuts = slices[0], stored.placement.cuts()
    ranks = math.prod(stored.placement.matrix)
    if len(slices) != ranks:
        rule = f"'{name}' needs a slice from each of {ranks} ranks, but got {len(slices)}"
        raise ValueError(check.rule(owner, rule))
    if stored.is_uneven:
        return _core.concat(slices, 0)
    if stored.field > 0:
        by_field = [_core.reshape(x, (stored.field, -1, *first.shape[1:])) for x in slices]
        return _core.flatten(_core.concat(by_field, 1), 0, 1)
    if len(shapes := {x.shape for x in slices}) > 1 or first.ndim != len(stored.placement.axes):
        rule = f"the slices of '{name}' need one shape, with the axes of its layout"
        raise ValueError(check.rule(owner, f"{rule}, but got {sorted(shapes)}"))
    shape = list(first.shape)
    for axis, _, _, count in cuts:
        shape[axis] *= count
    whole = _core.empty(shape, first.dtype, first)
    for rank, piece in enumerate(slices):
        _core.copy_into(whole[region(shape, cuts, rank)], piece)
    return whole


def merge_sliced_parameter(
    sliced_parameters: list[Parameter], strategy: Mapping[str, object] | None = None
) -> Parameter:
    """Join a parameter's slices, in the order of the ranks: by its layout, or along axis 0.

    `strategy` comes from `build_searched_strategy`, or is a Cell's `parameter_layout_dict`.

    >>> halves = [Parameter([[1.0]], "w"), Parameter([[2.0]], "w")]
    >>> ms.merge_sliced_parameter(halves, {"w": ([2], [-1, 0])}).tolist()
    [[1.0, 2.0]]
    """
    op = "merge_sliced_parameter"
    slices = check.typed(op, "sliced_parameters", sliced_parameters, list)
    names = {check.typed(op, "each slice", x, Parameter).name for x in slices}
    if len(names) != 1:
        raise ValueError(check.rule(op, f"the slices need one name, but got {sorted(names)}"))
    first = slices[0]
    if strategy is None:
        whole = _core.concat(slices, 0)
    else:
        layout = check.typed(op, "strategy", strategy, dict)[first.name]
        whole = joined(op, first.name, slices, Stored.of(layout))
    return Parameter(whole, first.name, first.requires_grad, first.layerwise_parallel)
