"""The summary primitives, which keep values until a `SummaryRecord` writes them."""

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor
from sporeling.ops.primitive import Primitive

# The latest value for each (kind, tag), so that memory stays bounded if nothing is ever written
Pending = dict[tuple[str, str], Tensor]
pending: Pending = {}


def keep(values: Pending, owner: object, kind: str, name: str, value: Tensor) -> None:
    """Check a value, and put a copy of it into `values`."""
    if not check.typed(owner, "name", name, str):
        raise ValueError(check.rule(owner, "'name' must not be empty"))
    shape = check.typed(owner, "value", value, Tensor).shape
    if kind == "scalar" and value.size != 1:
        rule = f"'{name}' must be one number, but has the shape {shape}"
        raise ValueError(check.rule(owner, rule))
    if kind == "image" and (len(shape) != 4 or shape[1] not in (1, 3) or not value.size):
        raise ValueError(check.rule(owner, f"'{name}' must be (N, 1 or 3, H, W), but is {shape}"))
    values[kind, name] = Tensor(value.asnumpy())


def take(values: Pending) -> Pending:
    """Empty `values`, and return what it held."""
    return {key: values.pop(key) for key in list(values)}


class _Summary(Primitive):
    _kind: str

    def __init__(self) -> None:
        super().__init__(f"{self._kind.title()}Summary")

    def __call__(self, name: str, value: Tensor) -> None:
        keep(pending, self, self._kind, name, value)


class ScalarSummary(_Summary):
    """Called with (name, value): keeps one number for the next summary record."""

    _kind = "scalar"


class HistogramSummary(_Summary):
    """Called with (name, value): keeps a Tensor, to be recorded as a histogram."""

    _kind = "histogram"


class ImageSummary(_Summary):
    """Called with (name, value): keeps images (N, C, H, W) for the next summary record."""

    _kind = "image"


class TensorSummary(_Summary):
    """Called with (name, value): keeps a whole Tensor for the next summary record."""

    _kind = "tensor"
