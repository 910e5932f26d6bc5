"""One op of a recorded tape."""

import dataclasses

from sporeling.common import dtype as mstype


@dataclasses.dataclass(eq=False)
class Node:
    """One op on the tape, or with `op` "Input" or "Parameter" one of the values it starts from.

    `cells` is the path of running Cells, and `cell_types` their classes. `gradient_norm` is that of
    the gradient of its outputs, and like `backward_seconds` is None if no gradient came this way.
    """

    op: str
    shapes: tuple[tuple[int, ...], ...]
    dtype: mstype.Type
    name: str = ""
    inputs: tuple["Node", ...] = dataclasses.field(default=(), repr=False)
    cells: tuple[str, ...] = ()
    cell_types: tuple[str, ...] = ()
    line: str = ""
    saved_bytes: int = 0
    seconds: float | None = None
    backward_seconds: float | None = None
    gradient_norm: float | None = None
