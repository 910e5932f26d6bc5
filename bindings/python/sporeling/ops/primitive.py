"""Operators as objects: attributes go to the constructor, and tensors to the call."""

import copy
import functools
import inspect
import operator
import re
import sys
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, Literal, TypeVar, overload

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.custom import call_with_bprop, in_order
from sporeling.common.tensor import Tensor
from sporeling.ops.machinery._extension import bprop_getters, vm_impl_registry
from sporeling.parallel._sharding import Strategy, call_primitive, checked

__all__ = [
    "Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "constexpr", "prim_attr_register",
]  # fmt: skip

_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="Primitive")
# What `Primitive(name)` runs, by the name in lower case without underscores.
_BY_NAME: dict[str, Callable[..., Any]] = {
    "maketuple": lambda *items: items,
    "makelist": lambda *items: list(items),
    "tuplegetitem": operator.getitem,
    "listgetitem": operator.getitem,
    "scalaradd": operator.add,
    "scalarsub": operator.sub,
    "scalarmul": operator.mul,
    "transdata": lambda x: x,
    "return": lambda x: x,
}


def _is_strategy(value: object) -> bool:
    return value is None or (
        isinstance(value, tuple) and all(isinstance(cuts, tuple | None) for cuts in value)
    )


class Primitive:
    """The base of operator classes. `Primitive(name)` runs the operator of that name."""

    in_strategy: Strategy | None = None
    out_strategy: Strategy | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.attrs: dict[str, Any] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _core.is_recording():
            own = getattr(self, "get_bprop", None)
            if bprop := own() if own else bprop_getters.made_for(self):
                given = in_order(self._own_kernel() or self._compute, args, kwargs)
                forward = functools.partial(self._compute, *args, **kwargs)
                return call_with_bprop(self.name, forward, bprop, given)
        return self._compute(*args, **kwargs)

    def _own_kernel(self) -> Callable[..., Any] | None:
        own = getattr(self, "vm_impl", None) or vm_impl_registry.made_for(self)
        return own or getattr(self, "infer_value", None)

    def _compute(self, *args: object, **kwargs: object) -> Any:
        if own := self._own_kernel():
            return own(*args, **kwargs)
        named = getattr(sys.modules[__package__], self.name, None)
        if isinstance(named, type) and issubclass(named, _Described):
            attributes = {n: v for n, v in self.attrs.items() if n in named._attribute_names}
            return named(**attributes)(*args, **kwargs)
        function = _BY_NAME.get(self.name.lower().replace("_", ""))
        if function is None:
            raise NotImplementedError(f"For '{self.name}', there is no kernel of that name.")
        return function(*args, **kwargs)

    def add_prim_attr(self: _Self, name: str, value: object) -> _Self:
        """Set an attribute, and return the operator.

        One that the operator's constructor takes changes what it computes. Any other is only kept.

        >>> total = ops.ReduceSum().add_prim_attr("keep_dims", True)
        >>> total(ops.ones((2, 3)), 1).shape
        (2, 1)
        """
        vars(self)[name] = self.attrs[name] = value
        return self

    def del_prim_attr(self: _Self, name: str) -> _Self:
        """Remove an attribute from `attrs`, and return the operator."""
        self.attrs.pop(name, None)
        return self

    def shard(
        self: _Self,
        in_strategy: Strategy | None = None,
        out_strategy: Strategy | None = None,
        *,
        strategy: Strategy | None = None,
    ) -> _Self:
        """Say into how many pieces each axis of each input is cut among ranks. Return the operator.

        A strategy has a tuple of counts, or a `Layout`, for each tensor. It takes effect on several
        ranks in the mode 'semi_auto_parallel', and changes no value. A Parameter is cut for good.

        >>> ops.MatMul().shard(((1, 1), (1, 4))).in_strategy
        ((1, 1), (1, 4))
        """
        given = {"in_strategy": in_strategy or strategy, "out_strategy": out_strategy}
        kinds = {type(e) for n, s in given.items() for e in checked(self.name, n, s) or () if e}
        if len(kinds) > 1:
            raise TypeError(
                check.rule(self.name, f"Layouts and counts do not mix, but got {given}")
            )
        if out_strategy and not given["in_strategy"]:
            raise ValueError(check.rule(self.name, "'out_strategy' needs an 'in_strategy'"))
        for name, value in given.items():
            self.add_prim_attr(name, value)
        return self.add_prim_attr("strategy", given["in_strategy"])

    set_strategy = shard

    def init_prim_io_names(self, inputs: list[str], outputs: list[str]) -> None:
        """Record the names of the inputs and outputs."""
        self.attrs.update(input_names=inputs, output_names=outputs)

    def _compiler_hint(self: _Self, *args: object, **kwargs: object) -> _Self:
        """Return the operator: this only guides MindSpore's graph compiler."""
        return self

    def set_prim_instance_name(self: _Self, instance_name: str) -> _Self:
        """Keep a name as `instance_name`, and return the operator."""
        self.instance_name = instance_name
        return self

    def get_attr_dict(self) -> dict[str, Any]:
        """Return the attributes."""
        return dict(self.attrs)

    def _clone(self: _Self) -> _Self:
        return copy.deepcopy(self)

    set_stage = set_device = recompute = place = _compiler_hint
    set_const_prim = set_const_input_indexes = set_is_const_value = _compiler_hint

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value}" for name, value in self.attrs.items())
        return f"Prim[{self.name}]" + (f"<{attributes}>" if attributes else "")


class PrimitiveWithInfer(Primitive):
    """A base for users' operators. They run through `__call__`, `vm_impl` or `infer_value`.

    With the last two, `get_bprop()` may return the gradient as a function of (*inputs, out, dout).
    """


class PrimitiveWithCheck(Primitive):
    """The same as `PrimitiveWithInfer`."""


def prim_attr_register(fn: Callable[..., None]) -> Callable[..., None]:
    """Decorate an operator's `__init__`, so that its arguments become its attributes."""

    @functools.wraps(fn)
    def initialise(self: Primitive, *args: object, **kwargs: object) -> None:
        Primitive.__init__(self, type(self).__name__)
        bound = inspect.signature(fn).bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in list(bound.arguments.items())[1:]:
            self.add_prim_attr(name, value)
        fn(self, *args, **kwargs)

    return initialise


def constexpr(
    fn: Any = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Decorate a function that MindSpore would run while compiling. It runs when it is called.

    >>> @ops.constexpr
    ... def halved(shape):
    ...     return tuple(size // 2 for size in shape)
    >>> halved((4, 6))
    (2, 3)
    """

    def decorate(function: Any) -> Any:
        return function if get_instance else lambda: function

    return decorate if fn is None else decorate(fn)


_primexpr = constexpr


def _accepts(annotation: Any, value: Any) -> bool:
    annotation = getattr(annotation, "__supertype__", annotation)
    origin = typing.get_origin(annotation) or annotation
    if origin in (types.UnionType, typing.Union):
        return any(_accepts(option, value) for option in typing.get_args(annotation))
    if origin is Literal:
        return any(type(value) is type(choice) for choice in typing.get_args(annotation))
    if origin is int:
        return hasattr(value, "__index__") and not isinstance(value, bool)
    if origin is float:
        return hasattr(value, "__float__") and not isinstance(value, bool)
    if origin is Sequence and isinstance(value, str):
        return False
    if origin is tuple:
        return isinstance(value, tuple | list | range | Tensor)
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def _blaming(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Primitive, *args: object, **kwargs: object) -> Any:
        try:
            return method(self, *args, **kwargs)
        except AttributeError as error:
            check.blame_argument(self, method, error, (self, *args), kwargs)
            raise

    return call


class _Described(Primitive, Generic[_Result]):
    """An operator class that `_primitive` has made from a function."""

    __slots__ = ("_run",)
    _function: ClassVar[Any]
    _attribute_names: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, Any]]
    _first_attribute: ClassVar[str | None]
    _renamed: ClassVar[dict[str, str]]
    _check: ClassVar[Any]

    if typing.TYPE_CHECKING:

        def __call__(self, *args: object, **kwargs: object) -> _Result: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: object) -> None: ...

    def __init_subclass__(cls) -> None:
        # The gradient operators take their attributes from a base, and have a call of their own.
        if isinstance(call := vars(cls).get("__call__"), types.FunctionType):
            cls.__call__ = _blaming(call)  # type: ignore[method-assign]

    def __init__(self, *args: Any, strategy: Any = None, **kwargs: Any) -> None:
        self.name = name = type(self).__name__
        names = self._attribute_names
        if len(args) == len(names) + 1 and _is_strategy(args[-1]):
            args, strategy = args[:-1], args[-1]
        given = dict(zip(names, args, strict=False))
        given.update((self._renamed.get(key, key), value) for key, value in kwargs.items())
        self.attrs = {**self._defaults, **given}
        if len(given) != len(args) + len(kwargs) or self.attrs.keys() != set(names):
            found = f"{len(args)} by position and {list(kwargs)} by name"
            raise TypeError(check.rule(name, f"the attributes are {list(names)}, but got {found}"))
        for key, value in given.items():
            self._check_attribute(key, value)
        vars(self).update(self.attrs)
        if self._check is not None:
            self._check(self)
        self._bind()
        if strategy is not None:
            self.shard(strategy)

    def _check_attribute(self, name: str, value: object) -> None:
        annotation = self._function.__annotations__.get(name, Any)
        if not _accepts(annotation, value):
            wanted = re.sub(r"(\w+\.)+", "", inspect.formatannotation(annotation))
            raise TypeError(check.rule(self, f"'{name}' must be {wanted}, but got {value!r}"))
        if typing.get_origin(annotation) is Literal:
            check.one_of(self, name, value, typing.get_args(annotation))

    def _bind(self) -> None:
        # Defaults are left out, as a call without keywords is quickest. But one input too many
        # must not pass for the first attribute.
        values, defaults = vars(self), self._defaults
        attributes = {
            name: values[name]
            for name in self._attribute_names
            if values[name] is not defaults.get(name, self) or name == self._first_attribute
        }
        explain = functools.partial(self._explain, attributes)
        self._run = _core.explaining(self._function, attributes, explain)
        if self.in_strategy or "cross_batch" in values:
            self._run = functools.partial(call_primitive, self.name, values, self._run)

    @classmethod
    def _explain(
        cls, attributes: dict[str, object], error: Exception, /, *args: object, **kwargs: object
    ) -> None:
        if isinstance(error, AttributeError):
            check.blame_argument(cls.__name__, cls._function, error, args, attributes | kwargs)
            return
        try:
            inspect.signature(cls._function).bind(*args, **attributes | kwargs)
        except TypeError as mismatch:
            raise TypeError(check.rule(cls.__name__, str(mismatch))) from None

    def add_prim_attr(self, name: str, value: object) -> "_Described[_Result]":
        """Set an attribute, and return the operator."""
        super().add_prim_attr(name, value)
        # A check may also put an attribute into the form that the function reads.
        if self._check is not None and name in self._attribute_names:
            self._check(self)
        self._bind()
        return self

    def __getstate__(self) -> dict[str, Any]:
        # A seed that counts its draws is stored as a plain one, with the count beside it.
        seeds = {
            name: x
            for name, x in vars(self).items()
            if isinstance(x, int) and hasattr(x, "counter")
        }
        counts = {"_counts": {name: x.counter._state for name, x in seeds.items()}}
        return vars(self) | {name: int(x) for name, x in seeds.items()} | (counts if seeds else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name, count in vars(self).pop("_counts", {}).items():
            self._check(self)
            getattr(self, name).counter._state = count
        self._bind()


# Calling an operator reads its slot and calls that, with no frame between.
_Described.__call__ = vars(_Described)["_run"]  # type: ignore[method-assign]


class _ConstructorSignature:
    """Works out a class's signature only when `help` asks, which keeps importing fast."""

    def __get__(self, instance: Any, owner: type[_Described]) -> inspect.Signature:
        parameters = inspect.signature(owner._function).parameters.values()
        names = owner._attribute_names
        if instance is not None:
            return inspect.Signature([p for p in parameters if p.name not in names])
        attributes = [p for p in parameters if p.name in names]
        return inspect.Signature([p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in attributes])


@overload
def _primitive(
    function: Callable[..., _Result], name: str | None = None, **options: object
) -> type[_Described[_Result]]: ...
@overload
def _primitive(
    **options: object,
) -> Callable[[Callable[..., _Result]], type[_Described[_Result]]]: ...
def _primitive(
    function: Any = None,
    name: str | None = None,
    *,
    attributes_from: str | None = None,
    check: Callable[[Any], Any] | None = None,
    renamed: dict[str, str] | None = None,
) -> Any:
    """Make an operator class from a function, as a decorator or under another `name`.

    The function's keyword-only parameters, and all from the one named by `attributes_from` on,
    become the attributes, in their order, and are checked against their annotations. Its other
    parameters are those of the call. `check(operator)` may refuse a combination of attributes, and
    `renamed` maps their former keywords to today's.
    """
    if function is None:
        return functools.partial(_primitive, name=name, check=check, renamed=renamed)
    # Read from the code object, since `inspect.signature` would double the time to import.
    inner = inspect.unwrap(function)
    code, last_defaults = inner.__code__, inner.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    first = code.co_argcount if attributes_from is None else names.index(attributes_from)
    defaults = dict(
        zip(names[code.co_argcount - len(last_defaults) :], last_defaults, strict=False)
    )
    defaults |= inner.__kwdefaults__ or {}
    members = {
        "__doc__": function.__doc__,
        "__module__": "sporeling.ops",
        "__signature__": _ConstructorSignature(),
        "_function": staticmethod(function),
        "_attribute_names": names[first:],
        "_defaults": {key: defaults[key] for key in names[first:] if key in defaults},
        "_first_attribute": attributes_from,
        "_renamed": renamed or {},
        "_check": staticmethod(check) if check else None,
    }
    return type(name or function.__name__, (_Described,), members)
