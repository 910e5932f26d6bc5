"""Operators as objects: attributes go to the constructor, and tensors to the call."""

import copy
import functools
import inspect
import operator
import types
import typing
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.custom import call_with_bprop
from sporeling.common.tensor import Tensor
from sporeling.ops._extension import bprop_getters, vm_impl_registry

__all__ = [
    "Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "constexpr", "prim_attr_register",
]  # fmt: skip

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


def _is_strategy(value: Any) -> bool:
    return value is None or (
        isinstance(value, tuple) and all(isinstance(cuts, tuple | None) for cuts in value)
    )


class Primitive:
    """The base of operator classes. `Primitive(name)` runs the operator of that name."""

    in_strategy = out_strategy = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.attrs: dict[str, Any] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _core.is_recording():
            own = getattr(self, "get_bprop", None)
            if bprop := own() if own else bprop_getters.made_for(self):
                return call_with_bprop(self.name, self._compute, bprop, args, kwargs)
        return self._compute(*args, **kwargs)

    def _compute(self, *args: Any, **kwargs: Any) -> Any:
        own = getattr(self, "vm_impl", None) or vm_impl_registry.made_for(self)
        if own := own or getattr(self, "infer_value", None):
            return own(*args, **kwargs)
        from sporeling import ops

        named = getattr(ops, self.name, None)
        if isinstance(named, type) and issubclass(named, _Described):
            attributes = {n: v for n, v in self.attrs.items() if n in named._attribute_names}
            return named(**attributes)(*args, **kwargs)
        function = _BY_NAME.get(self.name.lower().replace("_", ""))
        if function is None:
            raise NotImplementedError(f"For '{self.name}', there is no kernel of that name.")
        return function(*args, **kwargs)

    def add_prim_attr(self, name: str, value: Any) -> Any:
        """Set an attribute, and return the operator."""
        vars(self)[name] = self.attrs[name] = value
        return self

    def del_prim_attr(self, name: str) -> Any:
        """Remove an attribute from `attrs`, and return the operator."""
        self.attrs.pop(name, None)
        return self

    def shard(
        self, in_strategy: Any = None, out_strategy: Any = None, *, strategy: Any = None
    ) -> Any:
        """Record how many pieces each axis of each input would be cut into. Values don't change."""
        given = {"in_strategy": in_strategy or strategy, "out_strategy": out_strategy}
        for name, value in given.items():
            if not _is_strategy(value) or not all(
                isinstance(cut, int) for cuts in value or () for cut in cuts or ()
            ):
                rule = f"'{name}' must be a tuple with a tuple of ints per input, but got {value!r}"
                raise TypeError(check.rule(self.name, rule))
            self.add_prim_attr(name, value)
        return self.add_prim_attr("strategy", given["in_strategy"])

    set_strategy = shard

    def init_prim_io_names(self, inputs: list[str], outputs: list[str]) -> None:
        """Record the names of the inputs and outputs."""
        self.attrs.update(input_names=inputs, output_names=outputs)

    def _compiler_hint(self, *args: Any, **kwargs: Any) -> Any:
        """Return the operator: this only guides MindSpore's graph compiler."""
        return self

    def set_prim_instance_name(self, instance_name: str) -> Any:
        """Keep a name as `instance_name`, and return the operator."""
        self.instance_name = instance_name
        return self

    def get_attr_dict(self) -> dict[str, Any]:
        """Return the attributes."""
        return dict(self.attrs)

    def _clone(self) -> Any:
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
    def initialise(self: Primitive, *args: Any, **kwargs: Any) -> None:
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
    """Decorate a function that MindSpore would run while compiling. It runs when it is called."""

    def decorate(function: Any) -> Any:
        return function if get_instance else lambda: function

    return decorate if fn is None else decorate(fn)


_primexpr = constexpr


def _accepts(annotation: Any, value: Any) -> bool:
    origin = typing.get_origin(annotation) or annotation
    if origin in (types.UnionType, typing.Union):
        return any(_accepts(option, value) for option in typing.get_args(annotation))
    if origin is Literal:
        return any(type(value) is type(choice) for choice in typing.get_args(annotation))
    if origin is int:
        return hasattr(value, "__index__") and not isinstance(value, bool)
    if origin is float:
        return hasattr(value, "__float__") and not isinstance(value, bool)
    if origin is tuple:
        return isinstance(value, tuple | list | Tensor)
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)


def _blaming(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Primitive, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        except AttributeError as error:
            check.blame_argument(self, method, error)
            raise

    return call


class _Described(Primitive):
    """An operator class that `_primitive` has made from a function."""

    __slots__ = ("_run",)
    _function: ClassVar[Any]
    _attribute_names: ClassVar[tuple[str, ...]]
    _renamed: ClassVar[dict[str, str]]
    _check: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        # The gradient operators take their attributes from a base, and have a call of their own.
        is_ours = cls.__module__.startswith("sporeling.")
        if is_ours and isinstance(call := cls.__call__, types.FunctionType):
            cls.__call__ = _blaming(inspect.unwrap(call))  # type: ignore[method-assign]

    def __init__(self, *args: Any, strategy: Any = None, **kwargs: Any) -> None:
        self.name = name = type(self).__name__
        names = self._attribute_names
        if len(args) == len(names) + 1 and _is_strategy(args[-1]):
            args, strategy = args[:-1], args[-1]
        given = dict(zip(names, args, strict=False))
        given.update((self._renamed.get(key, key), value) for key, value in kwargs.items())
        self.attrs = {**(self._function.__kwdefaults__ or {}), **given}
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

    def _check_attribute(self, name: str, value: Any) -> None:
        annotation = self._function.__annotations__.get(name, Any)
        if not _accepts(annotation, value):
            wanted = annotation.__name__ if isinstance(annotation, type) else annotation
            raise TypeError(check.rule(self, f"'{name}' must be {wanted}, but got {value!r}"))
        if typing.get_origin(annotation) is Literal:
            check.one_of(self, name, value, typing.get_args(annotation))

    def _bind(self) -> None:
        # A copy of the function with the attributes as its defaults: a call costs one frame.
        f = self._function
        run = types.FunctionType(
            f.__code__, f.__globals__, self.name, f.__defaults__, f.__closure__
        )
        run.__qualname__ = self.name
        run.__kwdefaults__ = {name: vars(self)[name] for name in self._attribute_names}
        bound = functools.partial(f, **run.__kwdefaults__) if hasattr(f, "__wrapped__") else run
        self._run = _core.explaining(bound, self._blame_argument)

    @classmethod
    def _blame_argument(cls, error: AttributeError) -> None:
        check.blame_argument(cls.__name__, cls._function, error)

    def add_prim_attr(self, name: str, value: Any) -> Any:
        """Set an attribute, and return the operator."""
        super().add_prim_attr(name, value)
        # A check may also put an attribute into the form that the function reads.
        if self._check is not None and name in self._attribute_names:
            self._check(self)
        self._bind()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self).copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()


# Calling an operator reads its slot and calls that, with no frame between.
_Described.__call__ = vars(_Described)["_run"]  # type: ignore[method-assign]


class _ConstructorSignature:
    """Works out a class's signature only when `help` asks, which keeps importing fast."""

    def __get__(self, instance: Any, owner: type[_Described]) -> inspect.Signature:
        parameters = inspect.signature(owner._function).parameters.values()
        if instance is not None:
            return inspect.Signature([p for p in parameters if p.kind is not p.KEYWORD_ONLY])
        attributes = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        return inspect.Signature([p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in attributes])


def _keyword_only_from(function: Any, first: str) -> Any:
    """Return a copy of `function` whose parameters from `first` on are keyword-only."""
    code = function.__code__
    kept, count = code.co_varnames.index(first), code.co_argcount
    names, values = code.co_varnames[:count], function.__defaults__ or ()
    defaults = dict(zip(names[count - len(values) :], values, strict=True))
    code = code.replace(co_argcount=kept, co_kwonlyargcount=code.co_kwonlyargcount + count - kept)
    positional = tuple(defaults.pop(name) for name in names[:kept] if name in defaults)
    copied = types.FunctionType(code, function.__globals__, None, positional, function.__closure__)
    copied.__kwdefaults__ = defaults | (function.__kwdefaults__ or {})
    copied.__annotations__ = function.__annotations__
    return copied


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
    # A decorator, such as `rounded_once`, hides the parameters.
    outer, inner = function, inspect.unwrap(function)
    function = inner if attributes_from is None else _keyword_only_from(inner, attributes_from)
    code = function.__code__
    if outer is not inner:
        defaults = function.__kwdefaults__
        function = functools.wraps(function)(lambda *args, **kwargs: outer(*args, **kwargs))
        function.__kwdefaults__ = defaults
    members = {
        "__doc__": function.__doc__,
        "__module__": "sporeling.ops",
        "__signature__": _ConstructorSignature(),
        "_function": staticmethod(function),
        "_attribute_names": code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount],
        "_renamed": renamed or {},
        "_check": staticmethod(check) if check else None,
    }
    return type(name or function.__name__, (_Described,), members)
