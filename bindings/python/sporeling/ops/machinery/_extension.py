"""What programs import to write operators of their own."""

import enum
from collections.abc import Callable
from typing import Any

__all__ = ["get_vm_impl_fn", "vm_impl_registry"]


_Kernel = Callable[..., Any]
_Getter = Callable[[Any], _Kernel]


class Registry(dict[str, _Getter]):
    """For each operator's name, a function that takes the operator and returns a callable."""

    def register(self, prim: type | str) -> Callable[[_Getter], _Getter]:
        """Return a decorator that registers its function for a primitive class or a name."""

        def add(getter: _Getter) -> _Getter:
            self[prim if isinstance(prim, str) else prim.__name__] = getter
            return getter

        return add

    def made_for(self, prim: Any) -> _Kernel | None:
        """Return the callable for this operator, or None."""
        getter = self.get(type(prim).__name__) or self.get(prim.name)
        return getter(prim) if getter else None


vm_impl_registry = Registry()
bprop_getters = Registry()


def get_vm_impl_fn(prim: object) -> _Kernel | None:
    """Return the Python implementation that `vm_impl_registry` has for an operator, or None."""
    return vm_impl_registry.made_for(prim)


def _get_cache_prim(cls: type) -> type:
    """Return the class: making an operator costs too little to cache."""
    return cls


sig_rw = enum.Enum("sig_rw", "RW_READ RW_WRITE RW_REF")
sig_kind = enum.Enum("sig_kind", "KIND_POSITIONAL_KEYWORD KIND_VAR_POSITIONAL KIND_KEYWORD_ONLY")
sig_dtype = enum.Enum("sig_dtype", "T T1 T2 T3 T4 T5 T6 T7 T8 T9 T_EMPTY_DEFAULT_VALUE")


def make_sig(name: str = "var", *args: object, **kwargs: object) -> tuple[object, ...]:
    """Describe an input for `__mindspore_signature__`, which only the graph compiler reads."""
    return (name, *args, *kwargs.values())
