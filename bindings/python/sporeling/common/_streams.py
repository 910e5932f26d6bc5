"""The one registry of random streams.

A stream is a seed and an index, and each draw takes a whole one from a counter. The default counter
is the runtime's. The others belong to Generators, to operators and to functions given a seed.
"""

import contextlib
import json
import random
import struct
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common._living import Living
from sporeling.common.tensor import Tensor

Stream = tuple[int, int]
RowState = tuple[tuple[int, dict["Counter", Stream]] | None, Stream]
_Counter = TypeVar("_Counter", bound="Counter")

# Users store states, so this layout is fixed. A state of all the streams goes on with JSON.
STATE = struct.Struct("<QQ")


def mixed(seed: int, other: int) -> int:
    """Return a seed made of two numbers."""
    # An odd factor, so that pairs of small seeds neither collide nor meet the default generator's.
    return ((2 * seed + 1) * 0x9E3779B97F4A7C15 + other) % 2**64


class _Thread(threading.local):
    # The key of the row of data that this thread is making, and the states that it draws from.
    row: tuple[int, dict["Counter", Stream]] | None = None
    # Where a new counter starts, which differs among the slices of a `vmap`.
    first_index = 0


_thread = _Thread()
_live: Living["Counter"] = Living()
_named: dict[str, "Counter"] = {}
# What is saved with the streams and is no counter, as JSON. It lives until `restart_named`.
notes: dict[str, Any] = {}


class Counter:
    """Hands out streams. A later run finds it again by its `kind`, and its place among those."""

    _state: Stream
    _kind = "generator"

    def __new__(cls: type[_Counter], *args: object, **kwargs: object) -> _Counter:
        # Not in `__init__`, which copies and pickles pass over.
        _live.add(counter := super().__new__(cls))
        counter._state = (0, _thread.first_index)
        return counter

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def _read(self) -> Stream:
        if _thread.row is None:
            return self._state
        key, states = _thread.row
        return states.get(self) or (self._state[0], mixed(key, self._state[1]))

    def _write(self, state: Stream) -> None:
        if _thread.row is None:
            self._state = state
        else:
            _thread.row[1][self] = state

    def _next_stream(self) -> Stream:
        seed, index = self._read()
        self._write((seed, (index + 1) % 2**64))
        return seed, index


def named_counter(name: str) -> Counter:
    """Return the counter of this name, which lives until `restart_named`."""
    if name not in _named:
        _named[name] = Counter(name)
        _named[name]._state = (0, 0)
    return _named[name]


def restart_named() -> None:
    """Start each named counter again."""
    _named.clear()
    notes.clear()


def first_index() -> int:
    """Return the index that a sequence starts at here."""
    return _thread.first_index


@contextlib.contextmanager
def in_slice(position: int) -> Iterator[None]:
    """Make the sequences that start in this block differ from those of other positions."""
    outer = _thread.first_index
    try:
        _thread.first_index = mixed(position, outer * 0x100000001B3)
        yield
    finally:
        _thread.first_index = outer


def enter_row(key: int | None) -> None:
    """Make this thread's draws depend on `key`, and advance no shared counter. None ends that."""
    seed = None if key is None else mixed(key >> 64, mixed(key, 0))
    _thread.row = None if seed is None else (seed, {})
    _core.draw_apart(None if seed is None else (seed, 0))


def row_state() -> RowState:
    """Return how far this thread has drawn in its row, for `resume_row`."""
    return _thread.row, _core.random_state()


def resume_row(state: RowState) -> None:
    """Go on with a row after this thread has made others."""
    _thread.row = state[0]
    _core.draw_apart(state[1])


def _live_by_kind() -> dict[str, list[Counter]]:
    counters: dict[str, list[Counter]] = {}
    for counter in _live:
        counters.setdefault(counter._kind, []).append(counter)
    return counters


def as_state(content: bytes) -> Tensor:
    """Return bytes as the tensor that users store."""
    return Tensor(np.frombuffer(content, np.uint8), device="CPU")


def state_bytes(owner: object, state: Tensor) -> bytes:
    """Return the bytes of a state, whether of one stream or of all."""
    check.typed(owner, "state", state, Tensor)
    content = state.asnumpy().tobytes() if state.dtype is mstype.uint8 else b""
    if len(content) != STATE.size and not content.startswith(b"{", STATE.size):
        found = f"{state.dtype} of shape {state.shape}"
        raise ValueError(check.rule(owner, f"'state' must be from get_state, but got {found}"))
    return content


def save_streams() -> Tensor:
    """Return the state of every counter, and of the global generators of Python and NumPy."""
    others = {
        "counters": {kind: [c._state for c in group] for kind, group in _live_by_kind().items()},
        "named": list(_named),
        "notes": notes,
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
    }
    text = json.dumps(others, separators=(",", ":"), default=np.ndarray.tolist)
    return as_state(STATE.pack(*_core.random_state()) + text.encode())


def restore_streams(state: Tensor) -> None:
    """Go back to a state from `save_streams`, or to one of the default generator alone."""
    content = state_bytes("set_rng_state", state)
    if len(content) > STATE.size:
        others = json.loads(content[STATE.size :])
        restart_named()
        notes.update(others.get("notes", {}))
        for name in others["named"]:
            named_counter(name)
        for kind, counters in _live_by_kind().items():
            # From the newest, since an earlier run in this process may have left its own alive.
            saved = others["counters"].get(kind, ())
            for counter, (seed, index) in zip(reversed(counters), reversed(saved), strict=False):
                counter._state = seed, index
        version, words, spare = others["python"]
        random.setstate((version, tuple(words), spare))
        np.random.set_state(others["numpy"])
    _core.set_random_state(STATE.unpack_from(content))
