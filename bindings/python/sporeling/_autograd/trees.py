"""Tensors inside nested tuples, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any

from sporeling.common.tensor import Tensor


class _MutableTuple(tuple[Any, ...]):
    pass


class _MutableList(list[Any]):
    pass


class _MutableDict(dict[Any, Any]):
    pass


# What `mutable` turns a container into.
MUTABLE_KINDS: dict[type, type] = {tuple: _MutableTuple, list: _MutableList, dict: _MutableDict}
INPUT_KINDS = (Tensor, *MUTABLE_KINDS.values())


def tensors_in(tree: Any) -> list[Tensor]:
    """Return the tensors of `tree`, depth first."""
    if isinstance(tree, Tensor):
        return [tree]
    if isinstance(tree, tuple | list | dict):
        children = tree.values() if isinstance(tree, dict) else tree
        return [x for child in children for x in tensors_in(child)]
    return []


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Return `tree` with `function` of each tensor. A part without tensors stays that object."""
    if isinstance(tree, Tensor):
        return function(tree)
    if not tensors_in(tree):
        return tree
    if isinstance(tree, dict):
        return {key: map_tensors(function, child) for key, child in tree.items()}
    children = [map_tensors(function, child) for child in tree]
    if isinstance(tree, list):
        return children
    return tree._make(children) if hasattr(tree, "_make") else tuple(children)


def with_tensors(tree: Any, replacements: Iterable[Any]) -> Any:
    """Return `tree` with its tensors replaced, in order."""
    remaining = iter(replacements)
    return map_tensors(lambda _: next(remaining), tree)
