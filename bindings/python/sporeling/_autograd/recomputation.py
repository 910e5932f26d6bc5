"""Trading time for memory: a block's results are computed again for its gradient."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling._autograd.modes import autocast
from sporeling._autograd.recording import Recording
from sporeling._autograd.trees import map_tensors, tensors_in, with_tensors
from sporeling.common.tensor import Tensor


@contextlib.contextmanager
def _replaying(random_state: tuple[int, int], statistics: list[Tensor]) -> Iterator[None]:
    """Draw the same random numbers as before, and leave no trace of the second run."""
    current = _core.random_state()
    values = [_core.clone(x) for x in statistics]
    _core.set_random_state(random_state)
    try:
        yield
    finally:
        _core.set_random_state(current)
        for x, value in zip(statistics, values, strict=True):
            _core.assign(x, value)


def recompute(
    block: Callable[..., Any],
    *args: Any,
    use_reentrant: bool = True,
    output_recompute: bool = False,
    early_stop: bool = True,
    context_fn: Any = None,
    **kwargs: Any,
) -> Any:
    """Return `block(*args, **kwargs)`, keeping none of its inner values for the gradient."""
    check.function("recompute", "block", block)
    check.unset("recompute", context_fn=context_fn)
    if not _core.is_recording():
        return block(*args, **kwargs)

    def run() -> Any:
        # The reshape makes the capture see a tensor that is returned untouched.
        return map_tensors(lambda x: _core.reshape(x, x.shape), block(*args, **kwargs))

    random_state = _core.random_state()
    precision = _core.autocast_dtype()
    result, sources = _core.capture(run)
    watched = [*sources, *tensors_in((args, kwargs))]
    versions = [(x._address, x._version) for x in watched]
    cell: Any = getattr(block, "__self__", block)
    is_cell = hasattr(cell, "untrainable_params")
    statistics = [*cell.untrainable_params(), *cell.buffers()] if is_cell else []

    def rule(inputs: Any, outputs: Any, arriving: Any, needs: Any) -> Any:
        if versions != [(x._address, x._version) for x in watched]:
            raise RuntimeError(
                "For 'recompute', the gradient needs the block's inputs and weights, but one was "
                "changed in place after the call. Copy it before changing it."
            )
        with _replaying(random_state, statistics), autocast(precision):
            again = Recording(lambda: tensors_in(run()), (), {}, (), sources)
        return again.gradients(arriving, (), sources)[1]

    return with_tensors(
        result, _core.attach_rule("Recompute", sources, tensors_in(result), rule, False)
    )
