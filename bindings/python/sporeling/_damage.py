"""Telling which dataset file is damaged, and where."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Record = TypeVar("Record")
T = TypeVar("T")
# What taking a file's content apart raises, where it is not what the format says
MALFORMED = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


def damaged(path: object, problem: object, place: str = "") -> RuntimeError:
    """Make the error for a file that cannot be what its name says."""
    if isinstance(problem, KeyError):
        problem = f"{problem} is missing"
    where = f" at {place}" if place else " or of another kind"
    return RuntimeError(f"The dataset file '{path}' is damaged{where}: {problem}.")


def decoded(
    decode: Callable[[Sequence[Record]], T],
    records: Sequence[Record],
    blame: Callable[[int, Exception], Exception],
) -> T:
    """Decode records together. If that fails, `blame` words the error for the first bad one."""
    try:
        return decode(records)
    except MALFORMED:
        for position, record in enumerate(records):
            try:
                decode([record])
            except MALFORMED as error:
                raise blame(position, error) from error
        raise
