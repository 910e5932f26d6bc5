"""A Cell's buffers, the one walk over all that it holds, and that state as a dict."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.hooks import HookHandle
from sporeling.common._types import DeviceLike, DTypeLike
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.machinery._cell_hooks import CellHooks
from sporeling.nn.machinery._cell_tree import CellTree
from sporeling.nn.machinery._narrowing import cast_or_refuse

_Self = TypeVar("_Self", bound="CellState")
_State = OrderedDict[str, Tensor]
_EXTRA_STATE = "_extra_state"


class _Mismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _layout(x: Tensor) -> tuple[object, ...]:
    return x.shape, x.dtype


class Holding(NamedTuple):
    """A parameter, a persistent buffer or the extra state of one Cell."""

    cell: "CellState"
    key: str
    path: str
    # Its key in checkpoints
    name: str
    kind: Literal["parameter", "buffer", "extra"]
    # None for extra state, and for a buffer that has no value yet
    tensor: Tensor | None

    def write(self, value: Any) -> None:
        """Give it `value`. A buffer keeps its memory, unless its shape or dtype changes."""
        if self.kind == "extra":
            self.cell.set_extra_state(value)
        elif isinstance(self.tensor, Parameter):
            self.tensor.set_data(value)
        elif self.tensor is None or _layout(self.tensor) != _layout(value):
            setattr(self.cell, self.key, Tensor(value))
        elif 0 in self.tensor._strides:
            # The elements of a broadcast share their memory.
            _core.rebind(self.tensor, _core.clone(_core.to_device(value, self.tensor)))
        else:
            _core.assign(self.tensor, value)


class CellState(CellTree, CellHooks):
    """The part of Cell that lists, loads and moves its tensors."""

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is state but no parameter. `state_dict` has the persistent ones."""
        self._check_member_name(name, name in vars(self).get("_persistence", ()))
        self._store(name, check.typed(self, "tensor", tensor, Tensor, type(None)))
        vars(self).setdefault("_persistence", {})[name] = persistent

    def _own_buffers(self) -> Iterator[tuple[str, Tensor, bool]]:
        for name, persistent in vars(self).get("_persistence", {}).items():
            if isinstance(buffer := vars(self).get(name), Tensor):
                yield name, buffer, persistent

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield (attribute path, buffer)."""
        seen = set()
        for path, cell in self._paths_below(set(), prefix) if recurse else [(prefix, self)]:
            for name, buffer, _ in cell._own_buffers():
                if not (remove_duplicate and id(buffer) in seen):
                    seen.add(id(buffer))
                    yield f"{path}.{name}" if path else name, buffer

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield the buffers."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer at a dotted path."""
        found = dict(self.named_buffers(remove_duplicate=False)).get(target)
        if found is None:
            raise AttributeError(check.rule(self, f"there is no buffer '{target}'"))
        return found

    def _tensors(self, recurse: bool = True) -> list[Tensor]:
        return [*self.get_parameters(recurse), *self.buffers(recurse)]

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(CellState, method)

    def _own_holdings(self, path: str, prefix: str) -> Iterator[Holding]:
        parameters = dict(self._own_parameters())
        for key, parameter in parameters.items():
            yield Holding(self, key, path + key, parameter.name, "parameter", parameter)
        for key, persistent in vars(self).get("_persistence", {}).items():
            buffer = vars(self).get(key, False)
            if persistent and isinstance(buffer, Tensor | None) and key not in parameters:
                yield Holding(self, key, path + key, prefix + key, "buffer", buffer)
        if self._defines("get_extra_state") or self._defines("set_extra_state"):
            key = _EXTRA_STATE
            yield Holding(self, key, path + key, prefix + key, "extra", None)

    def _holdings(self) -> list[Holding]:
        """Return all that is saved, restored or broadcast with this Cell, each parameter once.

        An optimizer's state is among it, as the parameters and buffers of that Cell. Buffers and
        extra state are named as a parameter in their place would be, or by path if that clashes.
        """
        holdings: list[Holding] = []
        seen: set[int] = set()

        def visit(cell: CellState, path: str, inherited: str) -> None:
            seen.add(id(cell))
            prefix = inherited if cell._state_prefix is None else cell._state_prefix
            for holding in cell._own_holdings(path, prefix):
                if holding.kind == "parameter":
                    if id(holding.tensor) in seen:
                        continue
                    seen.add(id(holding.tensor))
                holdings.append(holding)
            for key, child in cell._children():
                if id(child) not in seen:
                    visit(child, f"{path}{key}.", f"{prefix}{key}." if cell._auto_prefix else "")

        visit(self, "", "")
        uses = Counter(holding.name for holding in holdings)
        return [
            h if h.kind == "parameter" or uses[h.name] == 1 else h._replace(name=h.path)
            for h in holdings
        ]

    def _apart_from_holdings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with a copy of each of this Cell's own, which loading would change."""
        own = set(map(id, self._tensors()))
        return {key: _core.clone(x) if id(x) in own else x for key, x in values.items()}

    def _own_state(self, prefix: str) -> dict[str, Tensor]:
        return {h.path: h.tensor for h in self._own_holdings(prefix, "") if h.tensor is not None}

    def get_extra_state(self) -> Any:
        """Define this to put a value of any kind in `state_dict`, under '_extra_state'."""
        raise RuntimeError(check.rule(self, "the method 'get_extra_state' must be defined"))

    def set_extra_state(self, state: Any) -> None:
        """Define this to take back from `load_state_dict` what `get_extra_state` gave."""
        raise RuntimeError(check.rule(self, "the method 'set_extra_state' must be defined"))

    def register_state_dict_pre_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, prefix, keep_vars)` before `state_dict` reads this Cell."""
        return self._add_hook("before_saving", hook)

    def register_state_dict_post_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, state, prefix, metadata)` after `state_dict`. It may edit `state`."""
        return self._add_hook("after_saving", hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, state, prefix, metadata, strict, missing, unexpected, errors)` first.

        It may edit `state`, a copy of the entries for this Cell and those below it.
        """
        return self._add_hook("before_loading", hook)

    def register_load_state_dict_post_hook(self, hook: Callable[..., None]) -> HookHandle:
        """Call `hook(cell, mismatch)` after loading. Keys that it removes raise no error."""
        return self._add_hook("after_loading", hook)

    def _run_state_hooks(self, kind: str, *args: Any) -> None:
        for (hook,) in self._hooks_of(kind):
            if (result := hook(self, *args)) is not None:
                rule = f"a hook on the state must return None, but got {type(result).__name__}"
                raise RuntimeError(check.rule(self, rule))

    def state_dict(
        self, destination: _State | None = None, prefix: str = "", keep_vars: bool = False
    ) -> _State:
        """Return the parameters and persistent buffers by attribute path, without copying them."""
        state = OrderedDict() if destination is None else destination
        self._run_state_hooks("before_saving", prefix, keep_vars)
        state.update(self._own_state(prefix))
        if self._defines("get_extra_state"):
            state[prefix + _EXTRA_STATE] = self.get_extra_state()
        for name, cell in self._children():
            cell.state_dict(state, f"{prefix}{name}.", keep_vars)
        self._run_state_hooks("after_saving", state, prefix, {})
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> _Mismatch:
        """Copy values in by attribute path, and return the paths that only one side has.

        What fits is loaded even if the rest then raises.
        """
        state = self._apart_from_holdings(check.typed(self, "state_dict", state_dict, Mapping))
        mismatch = _Mismatch([], [])
        errors: list[str] = []
        self._load(state, "", mismatch, errors)
        if strict and any(mismatch):
            errors.append("the keys must match, but got {} missing and {} extra".format(*mismatch))
        if errors:
            raise RuntimeError(check.rule(self, "; ".join(errors)))
        return mismatch

    def _load(
        self, state: dict[str, Any], prefix: str, mismatch: _Mismatch, errors: list[str]
    ) -> None:
        """Use up `state`, the entries under `prefix`, and note what does not fit."""
        self._run_state_hooks("before_loading", state, prefix, {}, True, *mismatch, errors)
        for path, target in self._own_state(prefix).items():
            if path not in state:
                if not getattr(target, "_is_optional", False):
                    mismatch.missing_keys.append(path)
                continue
            value = check.typed(self, path, state.pop(path), Tensor)
            value = target._own_part(value) if isinstance(target, Parameter) else value
            if value.shape != target.shape:
                errors.append(f"'{path}' must have shape {target.shape}, but got {value.shape}")
            else:
                try:
                    _core.assign(target, cast_or_refuse(path, value, target.dtype))
                except OverflowError as error:
                    errors.append(str(error))
        if self._defines("set_extra_state"):
            if prefix + _EXTRA_STATE in state:
                self.set_extra_state(state.pop(prefix + _EXTRA_STATE))
            else:
                mismatch.missing_keys.append(prefix + _EXTRA_STATE)
        children = self._children()
        below: dict[str, dict[str, Any]] = {name: {} for name, _ in children}
        for path, value in state.items():
            if (name := _child_of(path.removeprefix(prefix), below)) is None:
                mismatch.unexpected_keys.append(path)
            else:
                below[name][path] = value
        for name, cell in children:
            cell._load(below[name], f"{prefix}{name}.", mismatch, errors)
        self._run_state_hooks("after_loading", mismatch)

    def to(self: _Self, *args: DeviceLike | DTypeLike, **kwargs: Any) -> _Self:
        """Move the parameters and buffers to a device, cast the floating ones, or both."""
        for x in self._tensors():
            moved = x.to(*args, **kwargs)
            if not x.dtype.is_floating_point:
                moved = _core.to_device(x, moved)
            _core.rebind(x, Parameter(moved))
        return self

    def to_empty(self: _Self, *, device: DeviceLike = None, recurse: bool = True) -> _Self:
        """Give the parameters and buffers new, uninitialised memory on `device`, to be loaded."""
        for x in self._tensors(recurse):
            _core.rebind(x, _core.empty(x.shape, x.dtype, device or x))
        return self


def _child_of(path: str, names: Container[str]) -> str | None:
    """Return the child that `path` leads into. A container's key may have dots of its own."""
    starts = (path[:i] for i, letter in enumerate(path) if letter == ".")
    return next((start for start in starts if start in names), None)
