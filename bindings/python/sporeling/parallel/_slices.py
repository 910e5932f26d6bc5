"""Whole parameters from the slices that a MindSpore job with a split model has saved."""

import functools
import itertools
import math
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._extras import require
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.parallel._protobuf import message_classes


@functools.cache
def _strategy_class() -> Any:
    return message_classes(
        Sizes=["1 repeated int64 dim"],
        Layout=[
            "1 repeated Sizes dev_matrix",
            "2 repeated Sizes tensor_map",
            "3 repeated Sizes param_split_shape",
            "4 repeated Sizes indices_offset",
            "5 optional int32 field",
            "6 optional int32 opt_weight_shard_step",
            "7 optional int32 opt_weight_shard_size",
        ],
        Item=["1 optional string name", "2 optional Layout layout"],
        Strategy=["3 repeated Item items"],
    )["Strategy"]


def build_searched_strategy(strategy_filename: str) -> dict[str, Any]:
    """Read each parameter's layout from a strategy file, for `merge_sliced_parameter`."""
    op = "build_searched_strategy"
    path = check.typed(op, "strategy_filename", strategy_filename, str)
    try:
        with open(path, "rb") as file:
            items = _strategy_class().FromString(file.read()).items
    except (OSError, require("google.protobuf.message", "checkpoint").DecodeError) as error:
        raise ValueError(check.rule(op, f"'{path}' cannot be read: {error}")) from None
    if not items:
        raise ValueError(check.rule(op, f"'{path}' holds no layouts"))
    return {item.name: item.layout for item in items}


def _by_layout(slices: list[Parameter], layout: Any) -> Tensor:
    """Join one slice per rank. The ranks form a grid, whose axes the map counts from the last."""
    op, shape = "merge_sliced_parameter", slices[0].shape
    grid = list(layout.dev_matrix[0].dim)
    check.one_of(op, "len(sliced_parameters)", len(slices), [math.prod(grid)])
    if layout.opt_weight_shard_size:
        raise NotImplementedError(check.rule(op, "slices of a split optimizer cannot be merged"))
    if any(sizes.dim for sizes in layout.param_split_shape):
        return _core.concat(slices, 0)
    if layout.field > 0:
        by_field = [_core.reshape(x, (layout.field, -1, *shape[1:])) for x in slices]
        return _core.flatten(_core.concat(by_field, 1), 0, 1)
    cutters = [None if i < 0 else -1 - i for i in layout.tensor_map[0].dim]
    by_place = {
        tuple(0 if axis is None else rank[axis] for axis in cutters): piece
        for rank, piece in zip(itertools.product(*map(range, grid)), slices, strict=True)
    }

    def block(place: tuple[int, ...]) -> Tensor:
        if len(place) == len(cutters):
            return by_place[place]
        cutter = cutters[len(place)]
        count = 1 if cutter is None else grid[cutter]
        return _core.concat([block((*place, i)) for i in range(count)], len(place))

    return block(())


def merge_sliced_parameter(
    sliced_parameters: list[Parameter], strategy: dict[str, Any] | None = None
) -> Parameter:
    """Join a parameter's slices, in the order of the ranks: by its layout, or along axis 0."""
    op = "merge_sliced_parameter"
    slices = check.typed(op, "sliced_parameters", sliced_parameters, list)
    names = {check.typed(op, "each slice", x, Parameter).name for x in slices}
    if len(names) != 1:
        raise ValueError(check.rule(op, f"the slices need one name, but got {sorted(names)}"))
    first = slices[0]
    if strategy is None:
        whole = _core.concat(slices, 0)
    else:
        whole = _by_layout(slices, check.typed(op, "strategy", strategy, dict)[first.name])
    return Parameter(whole, first.name, first.requires_grad, first.layerwise_parallel)
