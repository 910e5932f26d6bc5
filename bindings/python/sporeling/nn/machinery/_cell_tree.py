"""A Cell's parameters and children, and their names.

They are ordinary attributes, so reading one costs nothing. `vars(cell)` holds their values and
order, and two sets of names tell them from what was stored around `__setattr__`.
"""

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping, ValuesView
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import PARAMETER_NAME_DEFAULT, Parameter, ParameterTuple
from sporeling.common.tensor import Tensor

_CHILDREN, _WEIGHTS = "_child_names", "_weight_names"


class _Members(MutableMapping[str, Any]):
    """A live dict of one kind of attribute, for programs that edit `_cells` or `_params`."""

    def __init__(self, cell: "CellTree", kind: str) -> None:
        self._cell, self._kind = cell, kind

    def __contains__(self, name: object) -> bool:
        is_named = name in self._cell._names(self._kind)
        return is_named and isinstance(vars(self._cell).get(str(name)), CellTree | Parameter)

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return vars(self._cell)[name]

    def __setitem__(self, name: str, value: object) -> None:
        self._cell._store(name, value)

    def __delitem__(self, name: str) -> None:
        CellTree.__delattr__(self._cell, name)

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in vars(self._cell) if name in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _MembersOf:
    """Not a property, so that a subclass may use the name for an attribute of its own."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __get__(self, cell: "CellTree | None", owner: type | None = None) -> object:
        return self if cell is None else _Members(cell, self._kind)


class CellTree:
    """The part of Cell that registers and walks parameters and children."""

    _auto_prefix = True
    _scope: str | None = None
    # What the last renaming put in front of this Cell's attributes. Buffers are saved under it.
    _state_prefix: str | None = None
    _cells: Any = _MembersOf(_CHILDREN)
    _params: Any = _MembersOf(_WEIGHTS)

    def __init__(self) -> None:
        for kind in _CHILDREN, _WEIGHTS:
            vars(self).setdefault(kind, set())

    def __setstate__(self, state: dict[str, object] | tuple[Any, Any]) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for kind in _CHILDREN, _WEIGHTS:
            vars(self).pop(kind, None)
        vars(self).update(attributes or {})
        for name, value in slots.items():
            object.__setattr__(self, name, value)
        # A shallow copy gains and loses members by itself.
        vars(self).update({kind: set(self._names(kind)) for kind in (_CHILDREN, _WEIGHTS)})

    def _names(self, kind: str) -> set[str]:
        """Return the names of a kind of member. A Cell without the list has all that it holds."""
        attributes = self.__dict__
        if kind not in attributes:
            attributes[kind] = {name for name, x in attributes.items() if _kind_of(x) == kind}
        return attributes[kind]

    def _enrol(self, name: str) -> None:
        """Make an attribute a member or none, as its present value says."""
        own_kind = _kind_of(self.__dict__.get(name))
        for kind in _CHILDREN, _WEIGHTS:
            if kind == own_kind:
                self._names(kind).add(name)
            else:
                self._names(kind).discard(name)

    def _store(self, name: str, value: object) -> None:
        """Set a member, without renaming parameters."""
        self.__dict__[name] = value
        self._enrol(name)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._enrol(name)

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        current = attributes.get(name)
        if isinstance(value, Parameter):
            if value.name == PARAMETER_NAME_DEFAULT:
                value.name = name
        elif isinstance(current, Parameter) and value is not None:
            if isinstance(value, int | float) and _core.is_graph_mode():
                value = _core.full_like(current, value)
            current.set_data(check.typed(self, name, value, Tensor))
            return
        elif isinstance(value, CellTree):
            if self._auto_prefix:
                value.update_parameters_name(f"{name}.")
        elif isinstance(value, ParameterTuple):
            for i, member in enumerate(value):
                if member.name == PARAMETER_NAME_DEFAULT:
                    member.name = f"{name}.{i}"
                _member_key(self, member)
        elif not isinstance(current, _MEMBER_TYPES):
            object.__setattr__(self, name, value)
            return
        if current is None and not isinstance(value, ParameterTuple):
            # Members are listed in the order registered, which a placeholder of None is not.
            attributes.pop(name, None)
        object.__setattr__(self, name, value)
        self._enrol(name)

    def _each_child(self) -> Iterator[tuple[str, Any]]:
        names = self._names(_CHILDREN)
        return ((n, x) for n, x in self.__dict__.items() if n in names and isinstance(x, CellTree))

    def _children(self) -> list[tuple[str, Any]]:
        """Return the children by attribute. One that has two attributes appears twice."""
        return list(self._each_child())

    def _own_parameters(self) -> Iterator[tuple[str, Parameter]]:
        names = self._names(_WEIGHTS)
        own = {name: x for name, x in self.__dict__.items() if name in names}
        taken = dict(own)
        for name, value in own.items():
            if isinstance(value, Parameter):
                yield name, value
            elif isinstance(value, ParameterTuple):
                for i, member in enumerate(value):
                    holder = taken.setdefault(key := _member_key(self, member), member)
                    is_free = holder is member or not isinstance(holder, Parameter)
                    yield key if is_free else f"{name}.{i}", member

    def _check_member_name(self, name: str, replaces: bool, allow_dots: bool = False) -> None:
        """Require a name that hides no attribute, unless it `replaces` a member of its own kind."""
        if not check.typed(self, "the name", name, str) or ("." in name and not allow_dots):
            raise KeyError(check.rule(self, f"the name must be one word, but got {name!r}"))
        if not replaces and getattr(self, name, None) is not None:
            raise KeyError(check.rule(self, f"the name must be unused, but got {name!r}"))

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Register `param` as the attribute `param_name`."""
        replaces = isinstance(getattr(self, param_name or "", None), Parameter)
        self._check_member_name(param_name or "", replaces, not check_name_contain_dot)
        setattr(self, param_name, check.typed(self, "param", param, Parameter, type(None)))

    def insert_child_to_cell(self, child_name: str, child_cell: "CellTree | None") -> None:
        """Register `child_cell` as the attribute `child_name`, without renaming its parameters."""
        self._check_member_name(child_name, isinstance(vars(self).get(child_name), CellTree))
        if not isinstance(child_cell, CellTree | None):
            found = type(child_cell).__name__
            raise TypeError(check.rule(self, f"'child_cell' must be a Cell, but got {found}"))
        self._store(child_name, child_cell)

    def name_cells(self) -> OrderedDict[str, Any]:
        """Return the direct children by name, each once."""
        first_names: dict[int, tuple[str, Any]] = {}
        for name, cell in self._children():
            first_names.setdefault(id(cell), (name, cell))
        return OrderedDict(first_names.values())

    def cells(self) -> ValuesView[Any]:
        """Return the direct children, each once. `cells_and_names` goes all the way down.

        >>> net = nn.SequentialCell(nn.ReLU(), nn.SequentialCell(nn.Tanh()))
        >>> [cell.cls_name for cell in net.cells()]
        ['ReLU', 'SequentialCell']
        """
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set[Any] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, Any]]:
        """Yield (path, Cell) for this Cell and each one below it, parents first and each once.

        The path of this Cell is `name_prefix`. Those in the set `cells` are skipped, with what is
        below them.

        >>> net = nn.SequentialCell(nn.ReLU(), nn.SequentialCell(nn.Tanh()))
        >>> [(path, cell.cls_name) for path, cell in net.cells_and_names()]
        [('', 'SequentialCell'), ('0', 'ReLU'), ('1', 'SequentialCell'), ('1.0', 'Tanh')]
        """
        return self._paths_below(set() if cells is None else cells, name_prefix)

    def _paths_below(self, seen: set[Any], name_prefix: str) -> Iterator[tuple[str, Any]]:
        # Apart from `cells_and_names`, which libraries replace.
        if self in seen:
            return
        seen.add(self)
        yield name_prefix, self
        for name, cell in self._children():
            yield from cell._paths_below(seen, f"{name_prefix}.{name}" if name_prefix else name)

    def get_sub_cell(self, target: str) -> Any:
        """Return the Cell at a dotted path."""
        cell = self
        for name in filter(None, target.split(".")):
            cell = getattr(cell, name)
            if not isinstance(cell, CellTree):
                raise AttributeError(check.rule(self, f"'{name}' in '{target}' is not a Cell"))
        return cell

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield (attribute path, Parameter), each Parameter once. `expand` includes children.

        The path starts at this Cell, so it may differ from the Parameter's own `name`.

        >>> net = nn.SequentialCell(nn.Dense(4, 2))
        >>> [(path, p.name) for path, p in net[0].parameters_and_names()]
        [('weight', '0.weight'), ('bias', '0.bias')]
        """
        seen = set()
        for path, cell in (
            self._paths_below(set(), name_prefix) if expand else [(name_prefix, self)]
        ):
            for name, parameter in cell._own_parameters():
                if id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield f"{path}.{name}" if path else name, parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        """Yield the parameters, frozen ones too. `expand` includes those of the children.

        >>> [p.name for p in nn.BatchNorm2d(3).get_parameters()]
        ['mean', 'variance', 'gamma', 'beta']
        """
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        """Return a list of the parameters that require a gradient, as an optimizer takes it.

        `recurse` includes those of the children. If their names clash, all are renamed to their
        paths.

        >>> net = nn.Dense(4, 2)
        >>> net.bias.requires_grad = False
        >>> [p.name for p in net.trainable_params()]
        ['weight']
        """
        trainable = [p for p in self.get_parameters(recurse) if p.requires_grad]
        if len({p.name for p in trainable}) < len(trainable):
            self.update_parameters_name(recurse=recurse)
        return trainable

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        """Return the parameters that require no gradient."""
        return [p for p in self.get_parameters(recurse) if not p.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter]:
        """Return the parameters by their own names, frozen ones too, without copying them.

        `recurse` includes those of the children. If their names clash, all are renamed to their
        paths.

        >>> net = nn.SequentialCell(nn.Dense(4, 2))
        >>> {name: p.shape for name, p in net.parameters_dict().items()}
        {'0.weight': (2, 4), '0.bias': (2,)}
        """
        if self._repeated_name(recurse) is not None:
            self.update_parameters_name(recurse=recurse)
        return OrderedDict((p.name, p) for p in self.get_parameters(recurse))

    def parameters_broadcast_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter] | None:
        """Return by name the parameters that all ranks hold alike, or None if there are none."""
        shared = (p for p in self.parameters_dict(recurse).values() if not p.layerwise_parallel)
        return OrderedDict((p.name, p) for p in shared) or None

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Parameter, Parameter]:
        """Map each parameter to itself: initializers have run when a layer is made.

        >>> net = nn.Dense(4, 2)
        >>> net.init_parameters_data()[net.weight] is net.weight
        True
        """
        return {p: p for p in self.get_parameters()}

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Rename each parameter to `prefix` and its attribute path."""
        check.typed(self, "prefix", prefix, str)
        for path, parameter in list(self.parameters_and_names(expand=recurse)):
            parameter.name = prefix + path
        for path, cell in self._paths_below(set(), "") if recurse else [("", self)]:
            vars(cell)["_state_prefix"] = f"{prefix}{path}." if path else prefix

    def update_cell_prefix(self) -> None:
        """Give each Cell below this one its path, as `param_prefix`."""
        for path, cell in self.cells_and_names():
            cell.param_prefix = path

    def generate_scope(self) -> None:
        """Give each Cell below this one a scope, such as 'Default/body-SequentialCell/0-ReLU'."""
        for name, cell in self.name_cells().items():
            cell._scope = f"{self._scope or 'Default'}/{name}-{type(cell).__name__}"
            cell.generate_scope()

    def get_scope(self) -> str | None:
        """Return what `generate_scope` on a Cell above this one gave it."""
        return self._scope

    def check_names(self) -> None:
        """Raise ValueError if two parameters have one name."""
        if (name := self._repeated_name()) is not None:
            raise ValueError(check.rule(self, f"names must differ, but got '{name}' twice"))

    def check_names_and_refresh_name(self) -> None:
        """Rename the parameters to their paths if two of them have one name."""
        if self._repeated_name() is not None:
            self.update_parameters_name()

    def _repeated_name(self, recurse: bool = True) -> str | None:
        names = set()
        for parameter in self.get_parameters(recurse):
            if parameter.name in names:
                return parameter.name
            names.add(parameter.name)
        return None


_MEMBER_TYPES = CellTree, Parameter, ParameterTuple


def _kind_of(value: object) -> str | None:
    if not isinstance(value, _MEMBER_TYPES):
        return None
    return _CHILDREN if isinstance(value, CellTree) else _WEIGHTS


def _member_key(cell: CellTree, member: Parameter) -> str:
    """Return the name that a ParameterTuple's member had when it joined `cell`."""
    keys = vars(cell).setdefault("_member_keys", {})
    return keys.setdefault(member, member.name)
