"""`jit(capture_mode="trace")`: when a trace may stand for a call of the function."""

import itertools
import operator
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence

from sporeling import _core
from sporeling._autograd import overflow
from sporeling._autograd.cell_state import DEPTH, called_cells
from sporeling._autograd.trees import map_tensors, standing_in, tensors_in, with_tensors
from sporeling.common import dtype as mstype
from sporeling.common import parameter
from sporeling.common.tensor import Tensor

_MOST_TRACES = 32
_MOST_ALIKE = 4
_NEW_ARGUMENTS = (
    "its arguments have other shapes, dtypes or Python values each time",
    _core.Miss.NEW_ARGUMENTS,
)
_FAILED_CHECK = (
    "a value that it reads, or a Cell that it calls, keeps changing",
    _core.Miss.FAILED_CHECK,
)
_SEQUENCES = (tuple, list)
_ATOMS = (int, str, mstype.Type)
# A call sets these for itself.
_OWN_FLAGS = {"_was_called": None, "_calls_directly": None}
# Where a result had a tensor.
_STAND_IN = Tensor.__new__(Tensor)


class _Untraceable(Exception):
    pass


class _Identity:
    """A key that stands for one object."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


def _signature(value: object, tensors: list[Tensor], cells: list[object]) -> Hashable:
    """Return what Python can tell of `value` without reading a tensor, and list its parts."""
    if type(value) is Tensor:
        tensors.append(value)
        return value.shape, value.dtype
    if isinstance(value, _SEQUENCES):
        return type(value), *[_signature(member, tensors, cells) for member in value]
    if value is None or isinstance(value, _ATOMS):
        return type(value), value
    if isinstance(value, float):
        return type(value), value.hex()
    if isinstance(value, dict):
        return type(value), _signature(list(value.items()), tensors, cells)
    if isinstance(value, _core.CellBase):
        cells.append(value)
    elif not isinstance(value, parameter.Parameter):
        raise _Untraceable(f"it takes or returns an object of class {type(value).__name__}")
    return _Identity(value)


class _State:
    """What some Cells and weights hold, each as it was when it was added."""

    def __init__(self, owners: Iterable[object] = ()) -> None:
        self.owners: list[object] = []
        self.held: list[object] = []
        # Those in which any change would show.
        self.containers: list[object] = []
        for owner in owners:
            self.add(owner)

    def add(self, owner: object) -> None:
        attributes, first = vars(owner), len(self.containers)
        settings = {**_OWN_FLAGS, **attributes, **_OWN_FLAGS}
        self.owners.append(owner)
        self.held += _core.contents(settings, DEPTH, _core.CellBase, None, self.containers)
        self.containers[first] = attributes


class _Called(dict[int, object]):
    """The Cells of one trace, and the state of each before it was first called."""

    def __init__(self) -> None:
        self.state = _State()

    def __setitem__(self, key: int, cell: object) -> None:
        if key not in self:
            super().__setitem__(key, cell)
            self.state.add(cell)


class _Trace:
    """A replay, and all else that must be as it was."""

    def __init__(self, replay: _core.Replay, state: _State, result: object) -> None:
        self._replay, self._state = replay, state
        # The Cells hold most of them, so that the rest of the process is seldom searched.
        self._weights = replay.follow(itertools.chain(state.held, parameter._live))
        for weight in self._weights:
            state.add(weight)
        self._glance = state.containers, _core.glance(state.containers)
        self._result = map_tensors(lambda _: _STAND_IN, result)

    def is_current(self) -> bool:
        if _core.still_hold(*self._glance):
            return True
        now = _State(self._state.owners)
        if not _core.all_same(now.held, self._state.held):
            return False
        self._glance = now.containers, _core.glance(now.containers)
        return True

    def run(self, tensors: list[Tensor]) -> Sequence[object]:
        """Return the result as the only member, or none if this does not serve."""
        outputs = self._replay.run(tensors + self._weights) if self.is_current() else None
        if outputs is None:
            return ()
        return outputs if self._result is _STAND_IN else (with_tensors(self._result, outputs),)


class Traced:
    """Calls `function`, or makes the calls again that it made for such arguments."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        # The one that was used last comes first.
        self._traces: list[tuple[Hashable, _Trace]] = []
        self._patience = _core.Patience()
        self._has_warned = False

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        if _core.is_watched() or overflow.flag.watching:
            return self._function(*args, **kwargs)
        tensors: list[Tensor] = []
        cells: list[object] = []
        try:
            signature = _signature((args, kwargs) if kwargs else args, tensors, cells)
        except _Untraceable as why:
            self._miss(str(why), _core.Miss.UNTRACEABLE)
            return self._function(*args, **kwargs)
        key = signature, bool(kwargs), _core.current_modes()
        miss = _NEW_ARGUMENTS
        for entry in (traces := self._traces):
            if entry[0] != key:
                continue
            if found := entry[1].run(tensors):
                self._patience.hit()
                if entry is not traces[0]:
                    self._traces = [entry, *(other for other in traces if other is not entry)]
                return found[0]
            miss = _FAILED_CHECK
        if not self._patience.allows_a_trace():
            self._miss(*miss)
            return self._function(*args, **kwargs)
        result, refusal = self._trace(key, (args, kwargs), cells)
        self._miss(*((refusal, _core.Miss.UNTRACEABLE) if refusal else miss))
        return result

    def _miss(self, reason: str, kind: _core.Miss) -> None:
        self._patience.miss(kind)
        if self._patience.is_spent() and not self._has_warned:
            self._has_warned = True
            name = self._function.__qualname__
            warnings.warn(f"For 'jit', '{name}' is not replayed: {reason}.", RuntimeWarning, 2)

    def _trace(
        self,
        key: tuple[Hashable, ...],
        given: tuple[tuple[object, ...], dict[str, object]],
        cells: list[object],
    ) -> tuple[object, str]:
        """Return the result of a call, and why its trace was not kept, if it was not."""
        called = _Called()
        for cell in [*cells, getattr(self._function, "__self__", None)]:
            if isinstance(cell, _core.CellBase):
                called[id(cell)] = cell
        # Views, so that an argument is told from the same tensor where the function captures it.
        views = [_core.own_view(x) if type(x) is Tensor else x for x in tensors_in(given)]
        arguments = [x for x in views if type(x) is Tensor]
        before, watch = _core.random_state(), _core.Watch(True)
        thread = threading.get_ident()
        with standing_in(given, views) as (args, kwargs):
            try:
                called_cells[thread] = called
                result = watch.call(lambda: self._function(*args, **kwargs))
            finally:
                called_cells.pop(thread, None)
            try:
                left: list[Tensor] = []
                now = _signature((args, kwargs) if given[1] else args, left, [])
                if now != key[0] or not all(map(operator.is_, left, arguments)):
                    raise _Untraceable("it changes a list or dict that it is given")
                state = _State(called.values())
                if not _core.all_same(state.held, called.state.held):
                    raise _Untraceable("it changes an attribute of a Cell")
                _signature(result, [], [])
                replay = watch.replay(tensors_in(result), arguments, before)
            except (_Untraceable, ValueError) as why:
                return result, str(why)
        alike = [entry for entry in self._traces if entry[0] == key][_MOST_ALIKE - 1 :]
        others = [entry for entry in self._traces if entry not in alike][: _MOST_TRACES - 1]
        self._traces = [(key, _Trace(replay, state, result)), *others]
        return result, ""
