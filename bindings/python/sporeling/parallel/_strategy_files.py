"""The file that says how each parameter of a job was cut, as JSON or as MindSpore's protobuf."""

import functools
import json
import math
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from sporeling import _arguments as check
from sporeling._atomic import replacing
from sporeling._extras import require
from sporeling.parallel._layout import Placement
from sporeling.parallel._protobuf import message_classes

Path = str | os.PathLike[str]
_LISTS = ("dev_matrix", "tensor_map", "param_split_shape", "indices_offset")
_NUMBERS = ("field", "opt_weight_shard_step", "opt_weight_shard_size")


@functools.cache
def _classes() -> dict[str, Any]:
    return message_classes(
        Sizes=["1 repeated int64 dim"],
        Layout=[f"{i} repeated Sizes {name}" for i, name in enumerate(_LISTS, 1)]
        + [f"{i} optional int32 {name}" for i, name in enumerate(_NUMBERS, 5)],
        Item=["1 optional string name", "2 optional Layout layout"],
        Strategy=["1 optional uint32 stage", "3 repeated Item items"],
    )


class Stored(NamedTuple):
    """How a parameter was cut. With a `field` or `is_uneven`, its slices are runs of rows."""

    placement: Placement
    field: int = 0
    is_uneven: bool = False

    @staticmethod
    def of(layout: Any) -> "Stored":
        """Read an entry of `build_searched_strategy`, or of a Cell's `parameter_layout_dict`."""
        if isinstance(layout, tuple | list):
            spread = int(layout[5].partition("-")[0] or 1) if len(layout) > 5 else 1
            return Stored(Placement.of_map(layout[0], layout[1], spread), *layout[3:4])
        maps = [list(entry.dim) for entry in layout.tensor_map]
        # An axis that several of the matrix cut needs a list of its own, and then each has one.
        axes = maps[0] if len(maps) == 1 else [entry for entry in maps if entry]
        placement = Placement.of_map(layout.dev_matrix[0].dim, axes)
        size = layout.opt_weight_shard_size
        placement = placement._replace(spread=placement.copies() if size < 0 else size or 1)
        return Stored(placement, layout.field, any(x.dim for x in layout.param_split_shape))


def _message(entry: Mapping[str, Any]) -> Any:
    layout = _classes()["Layout"](**{name: entry.get(name, 0) for name in _NUMBERS})
    for name in _LISTS:
        values = entry.get(name) or []
        if all(isinstance(value, int) for value in values):
            getattr(layout, name).add(dim=values)
            continue
        for value in [*values, ()]:
            getattr(layout, name).add(dim=[value] if isinstance(value, int) else value)
    return layout


def build_searched_strategy(strategy_filename: Path) -> dict[str, Any]:
    """Read each parameter's layout from a strategy file, for `merge_sliced_parameter`.

    A name that ends in '.json' is read as JSON. A layout has `dev_matrix` and `tensor_map`.

    >>> layout = '{"dev_matrix": [2], "tensor_map": [0, -1]}'
    >>> with open("strategy.json", "w") as file:
    ...     _ = file.write('{"parallel_layout_item": {"w": %s}}' % layout)
    >>> list(ms.build_searched_strategy("strategy.json")["w"].tensor_map[0].dim)
    [0, -1]
    """
    op = "build_searched_strategy"
    path = os.fspath(check.typed(op, "strategy_filename", strategy_filename, str, os.PathLike))
    damage = require("google.protobuf.message", "checkpoint").DecodeError
    try:
        with open(path, "rb") as file:
            if path.endswith(".json"):
                found = {k: _message(v) for k, v in json.load(file)["parallel_layout_item"].items()}
            else:
                found = {
                    x.name: x.layout for x in _classes()["Strategy"].FromString(file.read()).items
                }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, damage) as error:
        raise ValueError(check.rule(op, f"'{path}' cannot be read: {error!r}")) from None
    if not found:
        raise ValueError(check.rule(op, f"'{path}' holds no layouts"))
    return found


def read(path: Path) -> dict[str, Stored]:
    """Return how each parameter of a strategy file was cut."""
    return {name: Stored.of(layout) for name, layout in build_searched_strategy(path).items()}


@functools.lru_cache(1)
def placements_for(path: str, ranks: int) -> dict[str, Placement]:
    """Return those placements of a file, if one is named, that a job of `ranks` can have."""
    stored = read(path) if path else {}
    return {
        name: entry.placement._replace(spread=1)
        for name, entry in stored.items()
        if math.prod(entry.placement.matrix) == ranks and not (entry.field or entry.is_uneven)
    }


def write(path: str, placements: Mapping[str, tuple[Placement, tuple[int, ...]]]) -> None:
    """Write each parameter's placement and whole shape."""
    entries = {}
    for name, (placement, shape) in placements.items():
        spare = set(placement.cuts()) - set(placement._replace(spread=1).cuts())
        entries[name] = {
            "dev_matrix": placement.matrix,
            "tensor_map": placement.tensor_map(),
            "param_split_shape": [],
            "indices_offset": [],
            "field": 0,
            "opt_weight_shard_step": min((cut[2] for cut in spare), default=0),
            "opt_weight_shard_size": placement.spread if spare else 0,
            "tensor_shape": shape,
        }
    if path.endswith(".json"):
        whole = {"current_stage": 0, "parallel_strategy_item": {}, "parallel_layout_item": entries}
        content = json.dumps(whole).encode()
    else:
        items = [{"name": name, "layout": _message(entry)} for name, entry in entries.items()]
        content = _classes()["Strategy"](stage=0, items=items).SerializeToString()
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    with replacing(path) as file:
        file.write(content)
