"""Programs that wrap one primitive from a deep module path in a Cell."""

import numpy as np
import pytest
from sporeling.ops.operations import _grad_ops, _scalar_ops, _sequence_ops

import sporeling as ms
from sporeling import Parameter, Tensor, mint, nn, ops
from sporeling._facade._aliases import EXTENDED
from sporeling.ops import auto_generate


class Counter(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = Parameter(Tensor([1.0]))

    def construct(self, x):
        return ops.AssignAdd()(self.total, x), x


def totals(cell):
    return [total.item() for total, _ in [cell(Tensor([2.0])) for _ in range(3)]]


def test_a_graph_returns_the_values_of_its_parameters(graph_mode):
    assert totals(Counter()) == [3, 5, 7]


def test_an_eager_cell_returns_the_parameter():
    assert totals(Counter()) == [7, 7, 7]


def test_cells_inside_a_graph_pass_on_the_parameter(graph_mode):
    class Twice(nn.Cell):
        def __init__(self):
            super().__init__()
            self.counter = Counter()

        def construct(self, x):
            return ops.AssignAdd()(*self.counter(x)), x

    assert totals(Twice()) == [5, 9, 13]


def test_nested_vmap_writes_into_a_parameter():
    table = Parameter(ops.zeros((2, 2, 3)))
    updates = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    scatter = ops.vmap(ops.vmap(ops.ScatterAdd(), (0, None, 0)), (0, None, 0))
    scatter(table, Tensor([0, 2]), Tensor(updates))
    np.testing.assert_array_equal(table.asnumpy(), np.insert(updates, 1, 0, 2))


def test_vmap_repeats_returned_numbers():
    (size,), half = ops.vmap(lambda x: (x.shape, 0.5))(ops.ones((2, 3)))
    assert (size.tolist(), size.dtype, half.tolist()) == ([3, 3], ms.int64, [0.5, 0.5])


def test_generated_modules_hold_private_primitives_and_mint_functions():
    assert auto_generate.ReluGrad is _grad_ops.ReluGrad
    assert auto_generate.TupleToList is _sequence_ops.TupleToList
    assert ops.function.nn_func.pad_ext is mint.nn.functional.pad
    assert all(
        callable(getattr(ops, f"{name}_ext")) for name in " ".join(EXTENDED.values()).split()
    )
    assert not hasattr(ops, "binary")


ON_NUMBERS = {
    "ScalarAdd ScalarSub ScalarMul ScalarDiv ScalarFloorDiv ScalarMod ScalarPow": (
        (-3, 2),
        [-1, -5, -6, -1.5, -2, 1, 9],
    ),
    "ScalarEq ScalarGe ScalarGt ScalarLe ScalarLt": ((2, 2), [True, True, False, True, False]),
    "ScalarGe ScalarLt ScalarMax ScalarMin bit_and bit_or": ((3, 5), [False, True, 5, 3, 1, 7]),
    "ScalarBool ScalarLog ScalarUadd ScalarUsub bool_not": ((1,), [True, 0, 1, -1, False]),
}
ON_SEQUENCES = {
    "ListToTuple SequenceAddN SequenceMax SequenceMin SequenceZerosLike sequence_len shape_mul": (
        ([3, 4],),
        [(3, 4), 7, 4, 3, [0, 0], 2, 12],
    ),
    "ListAppend SequenceCount SequenceMul": (([2], 2), [[2, 2], 1, [2, 2]]),
    "SequenceAdd tuple_equal tuple_lt tuple_le tuple_greater_than tuple_greater_equal": (
        ((1, 2), (1, 3)),
        [(1, 2, 1, 3), False, True, True, False, False],
    ),
    "SequenceIndex SequenceSlice": (((1, 5, 1, 7), 1, 2, 3), [2, (5,)]),
    "SequenceSliceSetItem": (((1, 2, 3), (7, 8), 0, 3, 2), [(7, 2, 8)]),
    "ListInsert": (([1, 3], -1, 2), [[1, 2, 3]]),
    "InSequence": ((1, (1, 2)), [True]),
    "TupleToList": (((1, 2),), [[1, 2]]),
    "make_range": ((1, 5, 2), [range(1, 5, 2)]),
    "TensorToList TensorToTuple TensorToScalar": ((Tensor([4]),), [[4], (4,), 4]),
}


@pytest.mark.parametrize(
    ("module", "table"), [(_scalar_ops, ON_NUMBERS), (_sequence_ops, ON_SEQUENCES)]
)
def test_primitives_on_python_values(module, table):
    for names, (inputs, results) in table.items():
        assert [getattr(module, name)()(*inputs) for name in names.split()] == results


def test_sequences_become_tensors():
    x = _sequence_ops.TupleToTensor()((1.0, 2.0), ms.int32)
    stacked = _sequence_ops.SequenceStack(1)((x, _sequence_ops.ListToTensor()([3, 4], ms.int32)))
    assert (stacked.tolist(), stacked.dtype) == ([[1, 3], [2, 4]], ms.int32)
