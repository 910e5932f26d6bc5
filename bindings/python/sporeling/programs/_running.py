"""One traced call of a network. Above the trace, ops that a format lacks become others. Below it,
branches and the sizes that depend on data are steered."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from sporeling import _core
from sporeling._autograd.trees import tensors_in
from sporeling.common import dtype as mstype
from sporeling.common._types import Tensors
from sporeling.common.tensor import Tensor
from sporeling.notebook._watching import Locator, Origin
from sporeling.programs import _watched_sizes
from sporeling.programs._refusals import Inexpressible
from sporeling.programs._subject import Subject
from sporeling.programs._watched_sizes import Turn

# Ends a loop that the example's data would never leave.
_MOST_CONDITIONS = 100_000
# Tensors' positions among the outputs, nested as the result is.
Tree = tuple["Tree", ...] | int | None
# A call of Nonzero: how many came before it, and its line.
Search = tuple[int, Origin]


class Expand(Protocol):
    def __call__(self, call: _core.Call, /) -> Tensors | None:
        """Return the outputs by other ops, or None to keep the call."""


class Vocabulary(NamedTuple):
    """The ops that a trace is to hold."""

    # Of those that have a composition
    whole: Collection[str]
    expand: Expand
    watches_sizes: bool


@dataclasses.dataclass
class Run:
    """A trace. If the call raised, it goes up to there and has no outputs."""

    program: _core.Program
    origins: list[Origin]
    turns: list[Turn]
    result: Tree = None
    # The states that were given other tensors, which are the program's last outputs
    replaced: Sequence[int] = ()
    error: Exception | None = None
    # Whether the error came out of an op, and so may be due to the example's data
    failed_in_op: bool = False


def _flattened(result: object, outputs: list[Tensor]) -> Tree:
    if isinstance(result, tuple | list | dict):
        members = result.values() if isinstance(result, dict) else result
        return tuple(_flattened(member, outputs) for member in members)
    if isinstance(result, int | float):
        dtype = {bool: mstype.bool_, float: mstype.float32}.get(type(result), mstype.int64)
        result = _core.full((), result, dtype, None)
    if isinstance(result, Tensor):
        outputs.append(result)
        return len(outputs) - 1
    if result is None:
        return None
    raise Inexpressible(f"a result must be a Tensor or a number, but got {type(result).__name__}")


class _Runner:
    def __init__(
        self,
        inputs: Sequence[Tensor],
        vocabulary: Vocabulary,
        decisions: Mapping[int, bool],
        counts: Mapping[Search, int],
    ) -> None:
        self.trace = _core.Trace(inputs)
        self.origins: list[Origin] = []
        self.lent: list[tuple[Tensor, Tensor, Origin]] = []
        self.failed_in_op = False
        self._vocabulary, self._decisions, self._counts = vocabulary, decisions, counts
        self._locator = Locator()
        self._conditions = self._searches = 0

    def call(self, function: Callable[[], object]) -> object:
        traced = functools.partial(self.trace.call, lambda: self._expanding(function))
        return _core.call_interpreted(self._steer, traced, None)

    def _expanding(self, function: Callable[[], object]) -> object:
        return _core.call_interpreted(self._expand, function, set(self._vocabulary.whole))

    def _expand(self, call: _core.Call) -> object:
        # Back on the chain, since the parts may need expanding too.
        outputs = self._expanding(lambda: self._vocabulary.expand(call))
        if outputs is None:
            outputs = call.proceed()
            count = self.trace.step_count() - len(self.origins)
            self.origins += [self._locator.origin()] * count
        return outputs

    def _steer(self, call: _core.Call) -> tuple[Tensor | float, ...]:
        self.failed_in_op = True
        outputs = call.proceed()
        self.failed_in_op = False
        if call.name == "Truth":
            self._conditions += 1
            if self._conditions > _MOST_CONDITIONS:
                raise Inexpressible("this loop does not end", self._locator.origin())
            return (self._decisions.get(self._conditions - 1, outputs[0]),)
        if call.name == "Nonzero":
            self._searches += 1
            count = self._counts.get((self._searches - 1, self._locator.origin()))
            if count is not None:
                return (_core.full((count, outputs[0].shape[1]), 0, mstype.int64, outputs[0]),)
        if call.name == "Read" and call.attributes["lent"]:
            self.lent.append((outputs[0], _core.clone(outputs[0]), self._locator.origin()))
        return outputs


def _is_unchanged(x: Tensor, copy: Tensor) -> bool:
    return bool(_core.all((x == copy) | (copy != copy), None, False))


def run_once(
    subject: Subject,
    examples: Sequence[Tensor],
    vocabulary: Vocabulary,
    decisions: Mapping[int, bool],
    counts: Mapping[Search, int],
) -> Run:
    """Trace a call. Conditions are numbered in their order, and `decisions` overrules some."""
    inputs = [_core.clone(_core.stop_gradient(x)) for x in examples]
    runner = _Runner(inputs, vocabulary, decisions, counts)
    for position, state in enumerate(subject.states):
        runner.trace.name(state.before, str(position))
    outputs: list[Tensor] = []
    turns: list[Turn] = []
    with subject.preserved():
        # Within a query, gradients are made of ordinary ops, and no Cell keeps its forward.
        query = _core.begin_query(())
        _watched_sizes.thread.turns = turns if vocabulary.watches_sizes else None
        try:
            result = runner.call(lambda: _flattened(subject.call(inputs), outputs))
            for x, copy, origin in runner.lent:
                if not _is_unchanged(x, copy):
                    raise Inexpressible("a tensor changed while NumPy shared it", origin)
            replaced = {
                position: now
                for position, state in enumerate(subject.states)
                if isinstance(now := state.now(), Tensor) and not _core.is_same(now, state.before)
            }
            program = runner.trace.finish(tensors_in([outputs, replaced]))
        except Inexpressible:
            raise
        except Exception as error:
            program = runner.trace.finish(())
            return Run(program, runner.origins, turns, None, (), error, runner.failed_in_op)
        finally:
            _watched_sizes.thread.turns = None
            _core.stop_query(query)
            runner.trace.undo_writes()
    return Run(program, runner.origins, turns, result, list(replaced))  # type: ignore[arg-type]
