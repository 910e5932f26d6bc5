"""Hooks around a Cell's call and its gradient."""

from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.custom import intercept
from sporeling._autograd.hooks import HookHandle
from sporeling._autograd.trees import tensors_in

_Hook = Callable[..., Any]


class CellHooks:
    """The part of Cell that runs hooks. A hook's result, unless None, replaces a value."""

    # True once a call has found that `construct` is all there is to run.
    _calls_directly = False

    def _hooks_of(self, kind: str) -> list[Any]:
        return list(vars(self).get("_hook_tables", {}).get(kind, {}).values())

    def _has_hooks(self) -> bool:
        return any(vars(self).get("_hook_tables", {}).values())

    def _add_hook(
        self, kind: str, hook: _Hook, *options: bool, prepend: bool = False
    ) -> HookHandle:
        check.function(self, "hook_fn", hook)
        self._calls_directly = False
        table = vars(self).setdefault("_hook_tables", {}).setdefault(kind, {})
        return HookHandle(table, (hook, *options), prepend)

    def register_forward_pre_hook(
        self, hook_fn: _Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook_fn(cell, args)`, or `hook_fn(cell, args, kwargs)`, before `construct`."""
        return self._add_hook("before", hook_fn, with_kwargs, prepend=prepend)

    def register_forward_hook(
        self,
        hook_fn: _Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """Call `hook_fn(cell, args, output)`, or with `kwargs` third, after `construct`."""
        return self._add_hook("after", hook_fn, with_kwargs, always_call, prepend=prepend)

    def register_backward_pre_hook(self, hook_fn: _Hook) -> HookHandle:
        """Call `hook_fn(cell, gradients of the outputs)` before the Cell's gradient."""
        return self._add_hook("arriving", hook_fn)

    def register_backward_hook(self, hook_fn: _Hook) -> HookHandle:
        """Call `hook_fn(cell, gradients of the inputs, gradients of the outputs)` after it."""
        return self._add_hook("leaving", hook_fn)

    def _call_with_hooks(
        self, forward: _Hook, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if not self._has_hooks():
            return forward(*args, **kwargs)
        for hook, with_kwargs in self._hooks_of("before"):
            result = hook(self, args, kwargs) if with_kwargs else hook(self, args)
            if result is not None and with_kwargs:
                args, kwargs = result
            elif result is not None:
                args = result if isinstance(result, tuple) else (result,)
        output = None
        failed = True
        try:
            output = self._call_with_backward_hooks(forward, args, kwargs)
            failed = False
        finally:
            for hook, with_kwargs, always_call in self._hooks_of("after"):
                if always_call or not failed:
                    inputs = (args, kwargs) if with_kwargs else (args,)
                    result = hook(self, *inputs, output)
                    output = output if result is None else result
        return output

    def _call_with_backward_hooks(
        self, forward: _Hook, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if not (_core.is_recording() and (self._hooks_of("arriving") or self._hooks_of("leaving"))):
            return forward(*args, **kwargs)
        name = type(self).__name__
        inputs_tracked = any(map(_core.is_tracked, tensors_in(args)))
        arrived: list[Any] = []

        def run(kind: str, gradients: Any, *rest: Any) -> Any:
            for (hook,) in self._hooks_of(kind):
                result = hook(self, gradients, *rest)
                if result is not None:
                    gradients = result if isinstance(result, tuple) else (result,)
            return gradients

        def on_arrival(gradients: Any) -> Any:
            gradients = run("arriving", gradients)
            if inputs_tracked:
                arrived.append(gradients)
            else:
                run("leaving", (None,) * len(args), gradients)
            return gradients

        inputs = intercept(
            name, args, lambda g: run("leaving", g, arrived.pop() if arrived else ())
        )
        return intercept(name, forward(*inputs, **kwargs), on_arrival)
