"""Functions that see, and may replace, the gradient of a tensor."""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common._living import Living
from sporeling.common._methods import TensorMethods
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor

_keys = itertools.count()
# Spares every query a look at each of its weights until some tensor has kept a hook.
_any_kept = False


class _Hooks(dict[int, Callable[[Tensor], Tensor | None]]):
    """Those registered on a tensor during a query, whose tape keeps them alive."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    owner: "weakref.ref[Tensor]"


_of_queries: Living[_Hooks] = Living()


class HookHandle:
    """What registering a hook returns."""

    __module__ = "sporeling.common.hook_handle"

    def __init__(self, hooks: dict[int, Any], hook: Any, prepend: bool = False) -> None:
        self._hooks = hooks
        self._key = next(_keys)
        later = dict(hooks) if prepend else {}
        for key in later:
            del hooks[key]
        hooks.update({self._key: hook, **later})

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)

    def __enter__(self) -> "HookHandle":
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def _attach(x: Tensor, hooks: dict[int, Any]) -> None:
    def run(gradient: Tensor) -> Tensor:
        for hook in list(hooks.values()):
            result = hook(gradient)
            gradient = gradient if result is None else result
        return gradient

    _core.add_hook(x, run)


def attach_kept(owners: Sequence[Tensor], variables: Sequence[Tensor] | None = None) -> None:
    """Put the hooks that `owners` keep on the current tape, for them or for their stand-ins."""
    if _any_kept:
        for owner, variable in zip(owners, variables or owners, strict=True):
            if hooks := getattr(owner, "_kept_hooks", None):
                _attach(variable, hooks)


class _Methods(TensorMethods):
    _kept_hooks: dict[int, Any]

    def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
        """Call `hook` with this tensor's gradient. A result other than None replaces it.

        Inside a gradient query the hook serves that query; outside, every later one.
        """
        global _any_kept
        check.function("register_hook", "hook", hook)
        if isinstance(self, Parameter) and not self.requires_grad:
            rule = f"a hook needs a gradient, but got '{self.name}' with requires_grad=False"
            raise RuntimeError(check.rule("register_hook", rule))
        if not _core.is_tracked(self):
            _any_kept = True
            self._kept_hooks = getattr(self, "_kept_hooks", {})
            return HookHandle(self._kept_hooks, hook)
        hooks = _Hooks()
        _attach(self, hooks)
        hooks.owner = weakref.ref(self)
        _of_queries.add(hooks)
        return HookHandle(hooks, hook)

    def hooks(self: Tensor) -> list[Callable[[Tensor], Tensor | None]]:
        """Return the hooks of this tensor, in the order in which they run."""
        tables = [table for table in _of_queries if table.owner() is self]
        return [h for table in (getattr(self, "_kept_hooks", {}), *tables) for h in table.values()]
