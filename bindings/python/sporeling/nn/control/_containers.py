"""Cells that hold other Cells by position or by key."""

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar

from sporeling import _arguments as check
from sporeling.nn.cell import Cell
from sporeling.nn.machinery._cell_tree import _CHILDREN, CellTree

# How many of the first members are searched for parameters that they gained after joining
_SEARCHED = 16
_Named = Mapping[str, Cell] | Iterable[tuple[str, Cell] | list[Any]]
_Self = TypeVar("_Self", bound="_Sequence")


def _first_name(cell: Cell) -> str | None:
    return next((parameter.name for parameter in cell.get_parameters()), None)


class _Container(Cell):
    """Its members are its children, and one that joins is named like those before it."""

    def _name_prefix(self) -> str:
        """Return the path in front of the members' names, which only those names record.

        Checkpoints from MindSpore hold the keys that its guess gave, so ours is the same: where
        two members' keys line up, or else at the last place that has the first member's key.
        """
        first = [key for key, _ in itertools.islice(self._each_child(), _SEARCHED)]
        later = (key for key in vars(self).get("_weighted_keys", ()) if key not in first)
        named = (
            ([i for i, part in enumerate(parts) if part == key], parts)
            for key in itertools.chain(first, later)
            if key in self._cells and (name := _first_name(vars(self)[key])) is not None
            for parts in [name.split(".")]
        )
        places, parts = next(named, ([], []))
        confirmed, _ = next(named, ([], []))
        place = next((i for i in places if i in confirmed), max(places, default=0))
        return "".join(f"{part}." for part in parts[:place])

    def _enrol(self, name: str) -> None:
        super()._enrol(name)
        weighted = vars(self).setdefault("_weighted_keys", {})
        if name in self._cells and _first_name(vars(self)[name]) is not None:
            weighted[name] = None
        else:
            weighted.pop(name, None)

    def _put(self, key: str, cell: Cell, prefix: str | None = None) -> None:
        prefix = self._name_prefix() if prefix is None else prefix
        self._store(key, check.typed(self, "each member", cell, Cell))
        if self._auto_prefix:
            cell.update_parameters_name(f"{prefix}{key}.")


class _Sequence(_Container):
    def __init__(self, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self._keys: list[str] = []
        self._relist()

    def _relist(self) -> None:
        self._keys = [key for key, _ in self._children()]

    def _list(self, key: str) -> None:
        """Take note of the one member that has just been added or replaced."""
        if len(self._keys) == len(self._names(_CHILDREN)) - 1 and next(reversed(vars(self))) == key:
            self._keys.append(key)
        elif len(self._keys) != len(self._names(_CHILDREN)):
            self._relist()

    def _refill(self, members: Iterable[tuple[str, Cell]]) -> None:
        prefix = self._name_prefix()
        for key in self._keys:
            super().__delattr__(key)
        for key, cell in members:
            self._put(key, cell, prefix)
        self._relist()

    def _key_at(self, index: SupportsIndex) -> str:
        if not -len(self._keys) <= operator.index(index) < len(self._keys):
            rule = f"the index must pick one of {len(self._keys)} Cells, but got {index}"
            raise IndexError(check.rule(self, rule))
        return self._keys[index]

    def __setattr__(self, name: str, value: object) -> None:
        if not isinstance(value, Cell):
            super().__setattr__(name, value)
        elif name in self._cells:
            self._put(name, value)
            self._list(name)
        else:
            # Without `_list`, it becomes a child but no step of a SequentialCell.
            self._put(name, value)
            self._keys.append(name)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._relist()

    def insert_child_to_cell(self, child_name: str, child_cell: CellTree | None) -> None:
        """Add or replace the member called `child_name`, without renaming its parameters."""
        super().insert_child_to_cell(child_name, child_cell)
        self._list(child_name)

    def __len__(self) -> int:
        return len(self._keys)

    def __bool__(self) -> bool:
        return len(self) > 0

    def __iter__(self) -> Iterator[Any]:
        return map(vars(self).__getitem__, self._keys)

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        return self._slice(index) if isinstance(index, slice) else vars(self)[self._key_at(index)]

    def _slice(self, index: slice) -> "_Sequence":
        """Return a container of some members, whose parameters keep their names."""
        raise NotImplementedError

    def __setitem__(self, index: int, cell: Cell) -> None:
        setattr(self, self._key_at(index), check.typed(self, "each member", cell, Cell))

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        gone = set(self._keys[index] if isinstance(index, slice) else [self._key_at(index)])
        kept = [(key, cell) for key, cell in self._children() if key not in gone]
        self._refill((str(i) if key.isdigit() else key, cell) for i, (key, cell) in enumerate(kept))

    def append(self: _Self, cell: Cell) -> _Self:
        """Add a Cell at the end, and return the container."""
        return self._append(cell, self._name_prefix())

    def _append(self: _Self, cell: Cell, prefix: str) -> _Self:
        position = len(self._keys)
        # A slice keeps its members' keys, so the next position may be taken.
        while str(position) in vars(self):
            position += 1
        self._put(str(position), cell, prefix)
        self._keys.append(str(position))
        return self


class SequentialCell(_Sequence):
    """Calls Cells in turn, each on the last one's result.

    It takes the Cells themselves, a list of them, or an OrderedDict that names them. It can be
    indexed, sliced and appended to. A member's position or key starts the names of its parameters.

    >>> net = nn.SequentialCell(nn.Dense(4, 8), nn.ReLU(), nn.Dense(8, 2))
    >>> net(ops.ones((3, 4))).shape
    (3, 2)
    >>> net[-1].weight.name
    '2.weight'
    """

    def __init__(self, *args: Cell | Iterable[Cell] | Mapping[str, Cell]) -> None:
        super().__init__()
        members: Any = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else list(args)
        check.typed(self, "args", members, list, OrderedDict)
        pairs = members.items() if isinstance(members, OrderedDict) else enumerate(members)
        self._refill((str(key), cell) for key, cell in pairs)

    if TYPE_CHECKING:  # The keys of an OrderedDict become attributes.

        def __getattr__(self, name: str) -> Any: ...

    def _relist(self) -> None:
        super()._relist()
        self.cell_list = list(_Sequence.__iter__(self))

    def _list(self, key: str) -> None:
        super()._list(key)
        keys, steps = self._keys, self.cell_list
        if len(steps) == len(keys) - 1 and keys[-1] == key:
            steps.append(vars(self)[key])
        elif len(steps) == len(keys) and key in self._cells:
            steps[self._position(key)] = vars(self)[key]
        else:
            self._relist()

    def _position(self, key: str) -> int:
        positions = vars(self).setdefault("_positions", {})
        positions.update((k, i) for i, k in enumerate(self._keys[len(positions) :], len(positions)))
        if self._keys[(known := positions.get(key, 0)) : known + 1] != [key]:
            self._positions = positions = {k: i for i, k in enumerate(self._keys)}
        return positions[key]

    def _slice(self, index: slice) -> "SequentialCell":
        part = SequentialCell()
        part.training = self.training
        part._cells.update(self._children()[index])
        part._relist()
        return part

    def append(self, cell: Cell) -> "SequentialCell":
        """Add a Cell at the end, and return the container."""
        super().append(cell)
        self.cell_list.append(cell)
        return self

    def construct(self, input_data: object) -> Any:
        for cell in self.cell_list:
            input_data = cell(input_data)
        return input_data


class CellList(_Sequence):
    """A list whose Cells are registered as children, which those of a plain list are not.

    It takes an iterable of Cells, or nothing. Call the members, not the list.

    >>> blocks = nn.CellList([nn.Dense(4, 4, has_bias=False) for _ in range(2)])
    >>> x = ops.ones((3, 4))
    >>> for block in blocks:
    ...     x = x + block(x)
    >>> [p.name for p in blocks.trainable_params()]
    ['0.weight', '1.weight']
    """

    # `vmap` gives each slice of the batch to the member of that position.
    _one_cell_per_slice = True

    def __init__(self, *args: Iterable[Cell], **kwargs: bool) -> None:
        super().__init__(kwargs.get("auto_prefix", True))
        if len(args) == 1:
            self.extend(args[0])

    def _slice(self, index: slice) -> "CellList":
        part = CellList(list(self)[index], auto_prefix=False)
        part._auto_prefix = self._auto_prefix
        return part

    def extend(self, cells: Iterable[Cell]) -> "CellList":
        """Add Cells at the end, and return the list."""
        prefix = self._name_prefix()
        for cell in list(check.typed(self, "cells", cells, Iterable)):
            self._append(cell, prefix)
        return self

    __iadd__ = extend

    def insert(self, index: int, cell: Cell) -> None:
        """Add a Cell before position `index`."""
        if index == len(self):
            self.append(cell)
            return
        self._key_at(index)
        cells = list(self)
        cells.insert(index, check.typed(self, "each member", cell, Cell))
        self._refill((str(i), member) for i, member in enumerate(cells))

    def construct(self, *inputs: object) -> Any:
        raise NotImplementedError(check.rule(self, "call the members, not the list"))


class CellDict(_Container):
    """An ordered dict whose Cells are registered as children."""

    def __init__(self, *args: "_Named | CellDict", **kwargs: bool) -> None:
        super().__init__(kwargs.get("auto_prefix", True))
        if len(args) == 1:
            self.update(args[0])

    def __getitem__(self, key: str) -> Any:
        return self._cells[key]

    def __setitem__(self, key: str, cell: Cell) -> None:
        check.typed(self, "key", key, str)
        if not key or "." in key or (hasattr(self, key) and key not in self):
            raise KeyError(check.rule(self, f"the key must be one unused word, but got {key!r}"))
        if isinstance(cell, _Container):
            raise TypeError(
                check.rule(self, f"a member must be no container, but got {cell.cls_name}")
            )
        self._put(key, cell)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._names(_CHILDREN))

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __contains__(self, key: object) -> bool:
        return key in self._cells

    def clear(self) -> None:
        """Remove all the Cells."""
        for key in self:
            del self[key]

    def pop(self, key: str) -> Any:
        """Remove the Cell under `key`, and return it."""
        return self._cells.pop(key)

    def keys(self) -> KeysView[str]:
        """Return the keys, in order."""
        return self._cells.keys()

    def values(self) -> ValuesView[Any]:
        """Return the Cells, in order."""
        return self._cells.values()

    def items(self) -> ItemsView[str, Any]:
        """Return the (key, Cell) pairs, in order."""
        return self._cells.items()

    def update(self, cells: "_Named | CellDict") -> None:
        """Add or replace Cells, from a mapping or from (key, Cell) pairs."""
        check.typed(self, "cells", cells, Iterable)
        for key, cell in cells.items() if isinstance(cells, Mapping | CellDict) else cells:
            self[key] = cell

    def construct(self, *inputs: object) -> Any:
        raise NotImplementedError(check.rule(self, "call the members, not the dict"))
