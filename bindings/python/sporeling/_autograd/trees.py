"""Tensors inside nested tuples, lists and dicts."""

import contextlib
import copy
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from sporeling.common.parameter import ParameterTuple
from sporeling.common.sparse_tensor import SparseValues
from sporeling.common.tensor import Tensor

_Value = TypeVar("_Value")
# A union that is written in a call is built each time.
CONTAINERS = (tuple, list, dict)


def mutable(input_data: _Value, dynamic_len: bool = False) -> _Value:
    """Mark a tuple, list or dict as an input, so that `GradOperation` gives it a gradient."""
    kind = MUTABLE_KINDS.get(type(input_data))
    return input_data if kind is None else kind(input_data)


class _Marked:
    def __reduce__(self) -> tuple[object, ...]:
        return mutable, (_PLAIN_KINDS[type(self)](self),)


class _MutableTuple(_Marked, tuple[object, ...]):
    pass


class _MutableList(_Marked, list[object]):
    pass


class _MutableDict(_Marked, dict[object, object]):
    pass


# What `mutable` turns a container into.
MUTABLE_KINDS: dict[type, type] = {tuple: _MutableTuple, list: _MutableList, dict: _MutableDict}
INPUT_KINDS = (Tensor, SparseValues, *MUTABLE_KINDS.values())
# These say something of their members that is not true of others.
_PLAIN_KINDS: dict[type, type] = {kind: plain for plain, kind in MUTABLE_KINDS.items()}
_PLAIN_KINDS[ParameterTuple] = tuple


def tensors_in(tree: object) -> list[Tensor]:
    """Return the tensors of `tree`, depth first."""
    if isinstance(tree, Tensor):
        return [tree]
    if isinstance(tree, CONTAINERS):
        children = tree.values() if isinstance(tree, dict) else tree
        return [x for child in children for x in tensors_in(child)]
    return [tree.values] if isinstance(tree, SparseValues) else []


def with_children(container: Any, children: list[Any]) -> Any:
    """Return a container of the same class with other members, or itself if they are the same."""
    is_dict = isinstance(container, dict)
    if all(map(operator.is_, children, container.values() if is_dict else container)):
        return container
    kind = _PLAIN_KINDS.get(type(container), type(container))
    if kind in (tuple, list, dict):
        return kind(zip(container, children, strict=True) if is_dict else children)
    if isinstance(container, tuple):
        result: Any = tuple.__new__(kind, children)
        getattr(result, "__dict__", {}).update(getattr(container, "__dict__", {}))
        return result
    result = copy.copy(container)
    for key, child in zip(container if is_dict else range(len(children)), children, strict=True):
        result[key] = child
    return result


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Return `tree` with `function` of each tensor. A part that stays the same is not copied."""
    if isinstance(tree, Tensor):
        return function(tree)
    if not isinstance(tree, CONTAINERS):
        return tree._with(function(tree.values)) if isinstance(tree, SparseValues) else tree
    children = tree.values() if isinstance(tree, dict) else tree
    return with_children(tree, [map_tensors(function, child) for child in children])


def map_arguments(function: Callable[[Tensor], Any], value: Any) -> Any:
    """The same, but leave the caller's lists and dicts alone, since a call may change them."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, tuple):
        return with_children(value, [map_arguments(function, child) for child in value])
    return value


def with_tensors(tree: Any, replacements: Iterable[Any]) -> Any:
    """Return `tree` with its tensors replaced, in order."""
    remaining = iter(replacements)
    return map_tensors(lambda _: next(remaining), tree)


def _swap(tree: Any, function: Callable[[Tensor], Any]) -> Any:
    if not isinstance(tree, CONTAINERS):
        return map_tensors(function, tree)
    if isinstance(tree, tuple):
        return with_children(tree, [_swap(child, function) for child in tree])
    for key, child in list(tree.items() if isinstance(tree, dict) else enumerate(tree)):
        if (swapped := _swap(child, function)) is not child:
            tree[key] = swapped
    return tree


@contextlib.contextmanager
def standing_in(tree: Any, replacements: list[Tensor]) -> Iterator[Any]:
    """Give `tree` with its tensors replaced, in its very lists and dicts, until the block ends."""
    originals = dict(zip(map(id, replacements), tensors_in(tree), strict=True))
    remaining = iter(replacements)
    try:
        yield _swap(tree, lambda _: next(remaining))
    finally:
        _swap(tree, lambda x: originals.get(id(x), x))
