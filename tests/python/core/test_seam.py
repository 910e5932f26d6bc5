"""Interpreters see every call, and a Program replays what a trace saw."""

import os

import numpy as np
import pytest

import sporeling as ms
from optable import all_rows
from optable.batched import replay_of
from optable.checks import RUNTIME, make_tensors
from optable.exported import assert_as_expected, other_arrays
from optable.row import SMALL
from optable.runtime import flat
from sporeling import Tensor, _core, nn, ops

ROWS = all_rows(*os.environ.get("SPORELING_TEST_FAMILIES", "").split())


def calls_of(function, whole=None):
    seen = []

    def note(call):
        seen.append((call.name, call.attributes))
        return call.proceed()

    _core.call_interpreted(note, function, whole)
    return seen


def traced(function, *inputs):
    trace = _core.Trace(inputs)
    return trace.finish(flat(trace.call(lambda: function(*inputs))))


def test_views_writes_and_reads_are_calls():
    x = ops.ones((2, 3))

    def program():
        x.T[1:] = 0
        return bool(x.sum() > 0), x.max().item()

    seen = calls_of(program)
    assert [
        name for name, _ in seen
    ] == "Transpose Slice Copy ReduceSum Greater Truth ReduceMax Read".split()
    assert seen[0][1] == {"axes": (1, 0)} and seen[3][1] == {"axes": (0, 1), "keep_dims": False}


def test_the_chain_comes_after_autocast_and_before_the_observer():
    net, x = nn.Dense(2, 2, has_bias=False).to_float(ms.float16), ops.ones((1, 2), ms.float16)
    with ms.notebook.Profiler() as profile:
        seen = calls_of(lambda: net(x))
    assert [name for name, _ in seen] == ["Cast", "MatMul"]
    assert sorted(row["op"] for row in profile.summary()) == ["Cast", "MatMul"]


def test_an_interpreter_may_ask_for_compositions():
    step = lambda: _core.lstm_step(ops.ones((1, 4)), ops.ones((1, 4)), ops.ones((1, 1)))  # noqa: E731
    assert "LstmStep" in dict(calls_of(step))
    assert {"LstmStep", "Sigmoid"} & dict(calls_of(step, set())).keys() == {"Sigmoid"}


def test_a_program_reads_weights_anew_writes_in_order_and_draws_afresh():
    weight, count = ms.Parameter(Tensor([2.0])), ms.Parameter(Tensor([0.0]))

    def step(x):
        ops.assign_add(count, x)
        total = Tensor([1.0])
        total[0] += count[0]
        return x * weight, total, ops.rand(4)

    program = replay_of(step, [Tensor([1.0])])
    ops.assign(weight, Tensor([5.0]))
    first, second = program.run([Tensor([10.0])]), program.run([Tensor([100.0])])
    assert [y.item() for y in (*first[:2], *second[:2])] == [50, 12, 500, 112]
    assert first[2].tolist() != second[2].tolist()


def test_a_program_says_when_it_does_not_hold():
    program = replay_of(lambda x: x[x > 0] if x.sum() > 0 else x, [Tensor([1.0, 2.0])])
    assert program.run([Tensor([3.0, 4.0])])[0].tolist() == [3, 4]
    for other in [-3.0, -4.0], [5.0, -1.0], [1.0, 2.0, 3.0], [1, 2]:
        assert program.run([Tensor(other)]) is None


def test_a_trace_lets_go_of_dead_values():
    def resident():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def chain(x):
        for _ in range(64):
            x = x + 1
        grown.append(resident() - before)
        return x

    grown, before = [], resident()
    traced(chain, ops.zeros(4 << 20))
    assert grown[0] < 64 * (16 << 20) / 3


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS.keys())
def test_a_replayed_row_is_right_for_other_inputs_or_fails_a_guard(row):
    dtype = row.dtypes[0]

    def evaluate(*inputs):
        results = RUNTIME.evaluate(row.spellings[0], dict(zip(row.inputs, inputs, strict=True)))
        return [y if isinstance(y, Tensor) else Tensor(np.asarray(y)) for y in flat(results)]

    def inputs(arrays):
        return list(make_tensors(row, dtype, arrays).values())

    own, other = row.arrays(dtype), other_arrays(row, dtype, SMALL)
    try:
        program = replay_of(evaluate, inputs(own))
    except ValueError:
        given = inputs(own)
        calls = calls_of(lambda: evaluate(*given))
        has_new_memory = [x.shape for x in given] != [x.shape for x in inputs(own)]
        assert ("Read", {"lent": True}) in calls or "Random" in dict(calls) or has_new_memory
        return
    results = program.run(inputs(other))
    if results is None:
        other, results = own, program.run(inputs(own))
        assert results is not None
    assert_as_expected(row, dtype, other, results)
