"""Calls that MindSpore would compile. They run eagerly, but treat values as a graph does."""

from collections.abc import Callable
from types import GeneratorType

from sporeling import _core
from sporeling._autograd.trees import CONTAINERS, map_arguments, map_tensors, with_children
from sporeling.common.parameter import Parameter
from sporeling.common.sparse_tensor import RowTensor
from sporeling.common.tensor import Tensor, _adopt


def _spared(x: Tensor) -> Tensor:
    if isinstance(x, Parameter):
        return x
    if isinstance(x, RowTensor):
        return x._with(_spared(x._rows()[1]))
    alias = _core.sparing_alias(x)
    return alias if type(x) is Tensor and not vars(x) else _adopt(type(x), alias, vars(x))


def _copied(x: Tensor) -> Tensor:
    return x.copy() if isinstance(x, RowTensor) else _core.clone(x)


def _finished(value: object) -> object:
    """Return `value` with what is lazy in it worked out."""
    if type(value) is Tensor:
        return value
    if isinstance(value, GeneratorType | filter):
        value = list(value)
    elif isinstance(value, map | zip | enumerate | reversed):
        value = tuple(value)
    if not isinstance(value, CONTAINERS):
        return value
    members = value.values() if isinstance(value, dict) else value
    return with_children(value, list(map(_finished, members)))


def call_as_graph(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Call `function`. Setting an element of an input spares the caller's tensor, and a result
    shares no memory with a weight or anything else from before the call."""
    if _core.is_in_graph():
        return function(*args, **kwargs)
    era = _core.begin_era()
    inputs = [map_arguments(_spared, value) for value in args]
    for name, value in kwargs.items():
        kwargs[name] = map_arguments(_spared, value)
    result = _core.call_in_graph(lambda: _finished(function(*inputs, **kwargs)))
    return map_tensors(
        lambda x: _copied(x) if x._birth < era or isinstance(x, Parameter) else x, result
    )
