"""Hooks around a Cell's call and its gradient."""

import contextlib
from collections.abc import Callable
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.custom import intercept
from sporeling._autograd.hooks import HookHandle
from sporeling._autograd.trees import standing_in, tensors_in
from sporeling.common.dtype import Type
from sporeling.common.tensor import Tensor

_Hook = Callable[..., Any]
_Gradients = tuple[Tensor | None, ...]


class CellHooks:
    """The part of Cell that runs hooks. A hook's result, unless None, replaces a value."""

    # True while nothing of this Cell's own wraps its call. What adds a wrapper clears it. A dtype
    # says that only this precision does, which a caller may have set already.
    _calls_directly: bool | Type = False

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

    def _call_with_hooks(self, inner: _Hook, /, *args: object, **kwargs: object) -> object:
        """Backward hooks stand outside the forward hooks: they see what the caller gets."""
        for hook, with_kwargs in self._hooks_of("before"):
            result = hook(self, args, kwargs) if with_kwargs else hook(self, args)
            if result is not None and with_kwargs:
                args, kwargs = result
            elif result is not None:
                args = result if isinstance(result, tuple) else (result,)
        gradients = _GradientHooks(self, len(args))
        with gradients.watching_inputs(args) as inputs:
            output = None
            failed = True
            try:
                output = inner(*inputs, **kwargs)
                failed = False
            finally:
                for hook, with_kwargs, always_call in self._hooks_of("after"):
                    if always_call or not failed:
                        given = (inputs, kwargs) if with_kwargs else (inputs,)
                        result = hook(self, *given, output)
                        output = output if result is None else result
        return gradients.watching_output(output)


class _GradientHooks:
    """Runs a Cell's backward hooks for one call."""

    def __init__(self, cell: CellHooks, input_count: int) -> None:
        self._cell, self._input_count = cell, input_count
        self._sees_inputs = False
        self._arrived: list[_Gradients] = []

    def watching_inputs(self, args: tuple[Any, ...]) -> contextlib.AbstractContextManager[Any]:
        inputs = tensors_in(args) if self._cell._hooks_of("leaving") else []
        self._sees_inputs = any(map(_core.is_tracked, inputs))
        if not self._sees_inputs:
            return contextlib.nullcontext(args)
        return standing_in(args, intercept(type(self._cell).__name__, inputs, self._leave))

    def watching_output(self, output: object) -> object:
        is_hooked = self._cell._hooks_of("arriving") or self._cell._hooks_of("leaving")
        if not (is_hooked and _core.is_recording()):
            return output
        return intercept(type(self._cell).__name__, output, self._arrive)

    def _run(self, kind: str, gradients: _Gradients, *rest: _Gradients) -> _Gradients:
        for (hook,) in self._cell._hooks_of(kind):
            result = hook(self._cell, gradients, *rest)
            if result is not None:
                gradients = result if isinstance(result, tuple) else (result,)
        return gradients

    def _arrive(self, gradients: _Gradients) -> _Gradients:
        gradients = self._run("arriving", gradients)
        if self._sees_inputs:
            self._arrived.append(gradients)
        else:
            self._run("leaving", (None,) * self._input_count, gradients)
        return gradients

    def _leave(self, gradients: _Gradients) -> _Gradients:
        return self._run("leaving", gradients, self._arrived.pop() if self._arrived else ())
