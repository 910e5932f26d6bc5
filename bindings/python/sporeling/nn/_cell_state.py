"""A Cell's buffers, and its state as a dict."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn._cell_tree import CellTree


class _Mismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class CellState(CellTree):
    """The part of Cell that lists, loads and moves its tensors."""

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is state but no parameter. `state_dict` has the persistent ones."""
        if not check.typed(self, "name", name, str) or "." in name:
            raise KeyError(check.rule(self, f"the name must be one word, but got {name!r}"))
        vars(self)[name] = check.typed(self, "tensor", tensor, Tensor, type(None))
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

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Tensor]:
        """Return the parameters and persistent buffers by attribute path, without copying them."""
        state = OrderedDict() if destination is None else destination
        state.update((prefix + name, p) for name, p in self._own_parameters())
        state.update((prefix + name, b) for name, b, kept in self._own_buffers() if kept)
        for name, cell in self._children():
            cell.state_dict(state, f"{prefix}{name}.", keep_vars)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> _Mismatch:
        """Copy values in by attribute path, and return the paths that only one side has."""
        check.typed(self, "state_dict", state_dict, Mapping)
        own = self.state_dict()
        mismatch = _Mismatch(
            [path for path in own if path not in state_dict],
            [path for path in state_dict if path not in own],
        )
        if strict and any(mismatch):
            raise RuntimeError(check.rule(self, f"the keys must match, but got {mismatch}"))
        pairs = [(path, own[path], state_dict[path]) for path in own if path in state_dict]
        for path, target, value in pairs:
            if target.shape != check.typed(self, path, value, Tensor).shape:
                rule = f"'{path}' must have shape {target.shape}, but got {value.shape}"
                raise RuntimeError(check.rule(self, rule))
        for _, target, value in pairs:
            _core.assign(target, value)
        return mismatch

    def to(self, *args: Any, **kwargs: Any) -> Any:
        """Move the parameters and buffers to a device, cast the floating ones, or both."""
        for x in [*self.get_parameters(), *self.buffers()]:
            moved = x.to(*args, **kwargs)
            if not x.dtype.is_floating_point:
                moved = _core.to_device(x, moved)
            _core.rebind(x, Parameter(moved))
        return self
