"""Stopping at the first NaN or infinity."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.notebook._watching import Locator, Origin, unwatch, watch

_FINITE, _INFINITY, _NAN = range(3)
_WORDS = {_INFINITY: "an infinity", _NAN: "a NaN"}


class AnomalyError(FloatingPointError):
    """An op or its gradient gave a NaN or an infinity under `detect_anomaly`."""


def _worst(values: Sequence[object]) -> int:
    extremes = [value for value in values if isinstance(value, float)]
    for x in values:
        if isinstance(x, Tensor) and x.dtype.is_floating_point and x.size:
            extremes += [float(_core.amin(x, None, False)), float(_core.amax(x, None, False))]
    if any(map(math.isnan, extremes)):
        return _NAN
    return _INFINITY if any(map(math.isinf, extremes)) else _FINITE


def _check(
    what: str, given: Sequence[object], made: Sequence[object], at: Callable[[], Origin]
) -> None:
    if (found := _worst(made)) == _FINITE:
        return
    # An op that writes in place has overwritten that input.
    written = {x._address for x in made if isinstance(x, Tensor)}
    received = _worst([x for x in given if getattr(x, "_address", None) not in written])
    if received < found:
        raise AnomalyError(f"{what} made {_WORDS[found]}:\n{at()}")
    # Masks are made of infinities on purpose, so one that is only passed on is let through.
    if found == _NAN:
        raise AnomalyError(f"{what} was given a NaN:\n{at()}")


class _Detector:
    def __init__(self) -> None:
        self._locator = Locator()

    def before_op(self, op: str) -> None:
        pass

    def after_op(self, op: str, inputs: Sequence[object], outputs: Sequence[Tensor]) -> None:
        _check(f"'{op}'", inputs, outputs, self._locator.origin)

    def after_record(self, op: str, *details: object) -> Callable[..., None]:
        origin = self._locator.origin()
        what = f"In the backward pass, the gradient of '{op}'"
        return lambda arriving, leaving, seconds: _check(what, arriving, leaving, lambda: origin)


@contextlib.contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise AnomalyError at the first op of this thread to make a NaN or an infinity.

    The error names the op and the line that called it, also if it is the op's gradient that fails.
    """
    watch(detector := _Detector())
    try:
        yield
    finally:
        unwatch(detector)
