"""What an iterator leaves in the registry of random streams, for the one that goes on from it.

The pipeline runs ahead of the step that a backup records, so no state of that moment would serve.
What is left is how the epoch began.
"""

import functools
import itertools
import random
import types
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from sporeling.common import _streams
from sporeling.dataset import _generators
from sporeling.dataset._generators import OwnGenerator, Salt
from sporeling.dataset._workers import in_pipeline

# How many objects around a stage's code are searched for generators, the nearest first
_SEARCHED = 300
_ENTRY_POINTS = "__call__", "__getitem__", "__iter__", "__next__"
_in_epoch: "weakref.WeakKeyDictionary[Bookmark, dict[str, Any]]" = weakref.WeakKeyDictionary()


def _held(item: Any) -> Iterable[Any]:
    # Not their subclasses, whose indexing is the user's code.
    if type(item) in (list, tuple):
        return item[:16]
    if type(item) is dict:
        return itertools.islice(item.values(), 64)
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if isinstance(item, types.FunctionType):
        named = [item.__globals__.get(name) for name in item.__code__.co_names]
        return *(item.__closure__ or ()), item.__defaults__, *named
    if isinstance(item, types.CellType):
        return () if item == types.CellType() else (item.cell_contents,)
    if isinstance(item, type | types.ModuleType):
        return ()
    bound = [getattr(item, n) for n in ("__self__", "__func__") if hasattr(type(item), n)]
    code = [getattr(type(item), name, None) for name in _ENTRY_POINTS]
    return *bound, vars(item) if type(item).__dictoffset__ else None, *code


def _generators_of(code: object) -> list[OwnGenerator]:
    """Find the generators that the user's code keeps, in an order that every run agrees on."""
    found, seen = [code], {id(code), *map(id, _generators.GLOBAL)}
    for item in itertools.islice(found, _SEARCHED):
        if isinstance(item, np.random.Generator):
            inside = {id(item.bit_generator): item.bit_generator}
        else:
            inside = {id(x): x for x in _held(item)} if not isinstance(item, OwnGenerator) else {}
        found += [x for key, x in inside.items() if key not in seen]
        seen.update(inside)
    return [x for x in found if isinstance(x, OwnGenerator) and type(x) is not random.SystemRandom]


def _state(generator: OwnGenerator) -> Any:
    if isinstance(generator, random.Random):
        return {"bit_generator": "Python", "state": generator.getstate()}
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.state


def _set_state(generator: OwnGenerator, state: Any) -> None:
    if isinstance(generator, random.Random):
        version, words, spare = state["state"]
        generator.setstate((version, tuple(words), spare))
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.state = state


def _publish() -> None:
    # The last one's, so that an evaluation inside an epoch gives the place back to the training.
    for note in list(_in_epoch.values())[-1:]:
        _streams.notes["data"] = note


class Bookmark:
    """The random state of one iterator. `code` is the user's, as far as it runs in this process."""

    def __init__(self, code: Iterable[object], resumes: bool) -> None:
        self._generators = [generator for item in code for generator in _generators_of(item)]
        self._earlier = _streams.notes.get("data") if resumes else None
        if self._earlier:
            self.salt = Salt(*self._earlier["salt"])
        else:
            count = _streams.named_counter("iterators")._next_stream()[1]
            self.salt = Salt(*_generators.digests(), count)

    def rewind(self, epoch: int) -> int | None:
        """Put the code's own generators back to the start of `epoch`, or of the one before.

        Returns that epoch, which must then be read from its start, or None if there is none.
        """
        if not self._generators:
            return None
        note = self._earlier or {"epoch": None, "states": []}
        kinds = [_state(generator)["bit_generator"] for generator in self._generators]
        fits = kinds == [state["bit_generator"] for state in note["states"]]
        if not (fits and note["epoch"] in (epoch - 1, epoch)):
            return None if epoch else 0
        for generator, state in zip(self._generators, note["states"], strict=True):
            _set_state(generator, state)
        return note["epoch"]

    def begin(self, epoch: int) -> None:
        """Note how `epoch` begins."""
        if in_pipeline():  # an iterator inside a source, which is read again on resuming
            return
        states = list(map(_state, self._generators))
        _in_epoch[self] = {"salt": self.salt, "epoch": epoch, "states": states}
        _publish()

    def end(self) -> None:
        """Leave the registry to any iterator that is still in its epoch."""
        if _in_epoch.pop(self, None):
            _publish()
