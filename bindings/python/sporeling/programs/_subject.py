"""What is exported: a callable with its arguments, and the state that tracing must not change."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sporeling import _core
from sporeling._autograd.trees import with_tensors
from sporeling.common import parameter
from sporeling.common._streams import restore_streams, save_streams
from sporeling.common.tensor import Tensor, _adopt
from sporeling.nn.cell import Cell


class State(NamedTuple):
    """A tensor that lasts from one call to the next."""

    name: str
    # Parameters and saved buffers. Other attributes are constants, unless a call changes them.
    is_weight: bool
    before: Tensor
    now: Callable[[], object]


def _handle(x: Tensor) -> Tensor:
    return _adopt(Tensor, x, {})


class Subject:
    """A callable, and arguments whose tensors stand for the inputs of the file."""

    def __init__(self, net: Callable[..., object], arguments: tuple[object, ...]) -> None:
        self._net, self._arguments = net, arguments
        owner = getattr(net, "__self__", net)
        self._cells = list(owner.cells_and_names()) if isinstance(owner, Cell) else []
        living = {id(x): (x.name, x) for x in parameter._live if hasattr(x, "_name")}
        # A function reaches its weights in ways that cannot be listed.
        weights: dict[int, tuple[str, Tensor]] = {**living}
        if isinstance(owner, Cell):
            held = (h for h in owner._holdings() if h.tensor is not None)
            weights = {id(h.tensor): (h.name, h.tensor) for h in held}  # type: ignore[misc]
        self._objects = [x for _, x in weights.values()]
        attributes = {
            id(x): (f"{path}.{key}".lstrip("."), x, cell, key)
            for path, cell in self._cells
            for key, x in vars(cell).items()
            if isinstance(x, Tensor) and not isinstance(x, parameter.Parameter)
        }
        # A Cell may read others' weights too, but another thread may be replacing those.
        self.states = [
            State(name, True, _handle(x), lambda: None)
            for key, (name, x) in living.items()
            if key not in weights
        ]
        self.states += [
            State(name, True, _handle(x), lambda x=x: x)  # type: ignore[misc]
            for name, x in weights.values()
            if id(x) not in attributes
        ]
        for name, x, cell, key in attributes.values():
            name = weights[id(x)][0] if id(x) in weights else name
            now = lambda cell=cell, key=key: vars(cell).get(key)  # noqa: E731
            self.states.append(State(name, id(x) in weights, _handle(x), now))
            self._objects.append(x)

    def call(self, inputs: Sequence[Tensor]) -> object:
        """Call it with these in the place of the arguments' tensors."""
        return self._net(*with_tensors(self._arguments, inputs))

    @contextlib.contextmanager
    def preserved(self) -> Iterator[None]:
        """Put back, after the block, all but the values that were written in place."""
        streams = save_streams()
        handles = list(map(_handle, self._objects))
        attributes = [dict(vars(cell)) for _, cell in self._cells]
        try:
            yield
        finally:
            for (_, cell), before in zip(self._cells, attributes, strict=True):
                vars(cell).clear()
                vars(cell).update(before)
            for x, handle in zip(self._objects, handles, strict=True):
                _core.rebind(x, handle)
            restore_streams(streams)
