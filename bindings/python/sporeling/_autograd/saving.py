"""Hooks that decide how the tape keeps the values that gradients will read."""

import contextlib
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor

_Packed = TypeVar("_Packed")


class _Entered(threading.local):
    """The blocks that this thread is in. A query that opens in one starts with its hooks."""

    blocks: tuple["saved_tensors_hooks", ...] = ()


entered = _Entered()


class saved_tensors_hooks(contextlib.ContextDecorator, Generic[_Packed]):
    """In this block or function, the tape keeps `pack_hook(x)` for each value `x` that it saves.

    The gradient gets the value back from `unpack_hook`. `x` is a copy, which the hook may keep.

    >>> halved = ms.saved_tensors_hooks(lambda x: x.half(), lambda x: x.float())
    >>> with halved:
    ...     print(ms.grad(lambda x: x * x)(Tensor(2049.0)))
    4096.0
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], _Packed], unpack_hook: Callable[[_Packed], Tensor]
    ) -> None:
        self.pack_hook = check.function(self, "pack_hook", pack_hook)
        self.unpack_hook = check.function(self, "unpack_hook", unpack_hook)

    def _pack(self, x: Tensor) -> Callable[[], Tensor]:
        shape, dtype, device = x.shape, x.dtype, x.device
        packed = self.pack_hook(_core.clone(x))

        def unpack() -> Tensor:
            y = check.typed(self, "the result of 'unpack_hook'", self.unpack_hook(packed), Tensor)
            check.one_of(self, "the shape from 'unpack_hook'", y.shape, [shape])
            return _core.stop_gradient(_core.cast(_core.to_device(y, device), dtype))

        return unpack

    def __enter__(self) -> None:
        _core.begin_packing(self._pack)
        entered.blocks += (self,)

    def __exit__(self, *error: object) -> None:
        entered.blocks = entered.blocks[:-1]
        _core.end_packing()


register_saved_tensors_hooks = saved_tensors_hooks
