"""Every way through a network's branches on tensors, found by running it again for each."""

from collections.abc import Mapping, Sequence

from sporeling.common.tensor import Tensor
from sporeling.programs._dataflow import Flow, dataflow
from sporeling.programs._refusals import Inexpressible, origin_of
from sporeling.programs._running import Search, Vocabulary, run_once
from sporeling.programs._subject import Subject

MOST_PATHS = 64
# Protobuf's parsers refuse graphs that nest much deeper.
MOST_NESTED = 24
# A check that raises makes no path, but takes a run.
_MOST_RUNS = 1024


def outcomes(flow: Flow) -> tuple[bool, ...]:
    """Return which way each branch went."""
    return tuple(condition.outcome for condition in flow.conditions)


def _depth(flows: Sequence[Flow]) -> int:
    """Return how many forks lie on the longest way."""
    ways = [outcomes(flow) for flow in flows if not flow.raises]
    starts = {way[:n] for way in ways for n in range(len(way) + 1)}
    forks = {start for start in starts if {(*start, True), (*start, False)} <= starts}
    return max((sum(way[:n] in forks for n in range(len(way))) for way in ways), default=0)


def all_paths(
    subject: Subject, inputs: Sequence[Tensor], vocabulary: Vocabulary, counts: Mapping[Search, int]
) -> list[Flow]:
    """Return a graph for each way, in a fixed order. If all ways raise, so does this."""
    flows: list[Flow] = []
    errors = []
    waiting: list[dict[int, bool]] = [{}]
    while waiting:
        decisions = waiting.pop()
        run = run_once(subject, inputs, vocabulary, decisions, counts)
        if run.error and run.failed_in_op:
            if not decisions:
                raise run.error
            reason = f"the other side of a branch fails on these inputs: {run.error}".rstrip(".")
            raise Inexpressible(reason, origin_of(run.error)) from run.error
        errors += [run.error] if run.error else []
        flows.append(flow := dataflow(run, subject.states))
        taken: dict[int, bool] = {}
        for number, outcome, _ in flow.conditions[:_MOST_RUNS]:
            if number not in decisions:
                waiting.append(taken | {number: not outcome})
            taken[number] = outcome
        is_large = len(flows) - len(errors) > MOST_PATHS or len(flows) + len(waiting) > _MOST_RUNS
        if is_large or _depth(flows) > MOST_NESTED:
            reason = (
                f"branches and loops on tensors may make {MOST_PATHS} paths, of {MOST_NESTED} "
                "decisions each, but these make more. Use `ops.where`, or a loop of a fixed length"
            )
            raise Inexpressible(reason, flow.nodes[flow.conditions[-1].position].origin)
    if len(errors) == len(flows):
        raise errors[0]
    return sorted(flows, key=outcomes)
