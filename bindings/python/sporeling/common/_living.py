"""A list of objects that does not keep them alive."""

import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

_Member = TypeVar("_Member")


class Living(Generic[_Member]):
    """Unlike a WeakSet it keeps their order, and runs no Python, which could swallow a Ctrl-C."""

    def __init__(self) -> None:
        self._references: dict[weakref.ref[_Member], None] = {}

    def add(self, member: _Member) -> _Member:
        """List `member`, which is hashed by its identity, and return it."""
        self._references[weakref.ref(member, self._references.pop)] = None
        return member

    def __iter__(self) -> Iterator[_Member]:
        return (x for reference in list(self._references) if (x := reference()) is not None)
