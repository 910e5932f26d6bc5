"""Trading time for memory: a block's inner values are computed again for its gradient."""

from collections.abc import Callable
from typing import TypeVar

from sporeling import _arguments as check
from sporeling import _core

_Result = TypeVar("_Result")


def call_recomputed(block: Callable[..., _Result], /, *args: object, **kwargs: object) -> _Result:
    """`recompute`, with every keyword for the block."""
    return _core.call_recomputed(lambda: block(*args, **kwargs))


def recompute(
    block: Callable[..., _Result],
    *args: object,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: None = None,
    **kwargs: object,
) -> _Result:
    """Return `block(*args, **kwargs)`, keeping none of its inner values for the gradient.

    The gradient runs the block's operators again, on the values and draws that they had. Its
    Python code runs once, so no statistic, attribute or random state moves twice.
    """
    check.function("recompute", "block", block)
    check.unset("recompute", context_fn=context_fn)
    return call_recomputed(block, *args, **kwargs)
