"""Ops that write to variables or steer a program, and those on Python's own values."""

import math

import pytest
from sporeling.ops.operations import _inner_ops as inner

import sporeling as ms
from sporeling import Parameter, Tensor, ops


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (ops.assign, [3, 5]),
        (ops.Assign(), [3, 5]),
        (ops.assign_add, [4, 7]),
        (ops.AssignAdd(), [4, 7]),
        (ops.assign_sub, [-2, -3]),
        (ops.AssignSub(), [-2, -3]),
        (lambda w, value: ops.scatter_add(w, Tensor([1, 1]), value), [1, 10]),
        (lambda w, value: ops.scatter_nd_update(w, Tensor([[1], [0]]), value), [5, 3]),
    ],
)
@pytest.mark.parametrize("is_differentiated", [True, False])
def test_a_variable_is_updated_without_disturbing_the_gradient(update, expected, is_differentiated):
    weight = Parameter(Tensor([1.0, 2.0]), name="w")

    def loss(x):
        product = x * weight
        update(weight, Tensor([3.0, 5.0]))
        return product

    gradients = ms.grad(loss, 0, [weight] if is_differentiated else None)(Tensor([1.0, 1.0]))
    assert (gradients[0] if is_differentiated else gradients).tolist() == [1, 2]
    assert weight.tolist() == expected


def test_stop_gradient_cuts_every_tensor_of_a_tuple():
    assert ms.grad(lambda x: x * sum(ops.stop_gradient((x, x, 1))))(Tensor(3.0)).item() == 7


def test_print(capsys):
    ops.Print()("a", Tensor(2))
    ops.print_(3)
    assert capsys.readouterr().out == "a\nTensor(shape=[], dtype=Int64, value= 2)\n3\n"


def test_assert_shows_its_data():
    ops.Assert(2)(Tensor(True), [])
    with pytest.raises(RuntimeError, match=r"\[\[0, 1\]\]"):
        ops.Assert(2)(Tensor(False), [ops.arange(5)])


def test_float_status_flags_are_clear():
    flags = ops.NPUAllocFloatStatus()() + 1
    ops.NPUClearFloatStatus()(flags)
    assert flags.tolist() == ops.NPUGetFloatStatus()(flags).tolist() == [0] * 8


ANSWERS = {
    "scalar_add(7, 2), scalar_sub(7, 2), scalar_mul(7, 2), scalar_div(7, 2)": (9, 5, 14, 3.5),
    "scalar_floordiv(7, 2), scalar_mod(7, 2), scalar_pow(7, 2)": (3, 1, 49),
    "scalar_max(7, 2), scalar_min(7, 2), scalar_uadd(7), scalar_usub(7)": (7, 2, 7, -7),
    "scalar_log(2), array_to_scalar(Tensor([4]))": (math.log(2), 4),
    "scalar_eq(1, 1), scalar_ge(1, 1), scalar_le(1, 1)": (True,) * 3,
    "scalar_ne(1, 1), scalar_gt(1, 1), scalar_lt(1, 1)": (False,) * 3,
    "bool_and(True, False), bool_not(True), bool_eq(True, False)": (False,) * 3,
    "bool_or(True, False), is_(None, None), is_not(1, None), isconstant(1)": (True,) * 4,
    "string_eq('a', 'a'), list_equal([1], [1]), tuple_equal((), ())": (True,) * 3,
    "in_dict(1, {1: 2}), not_in_dict(1, {1: 2}), string_concat('a', 'b')": (True, False, "ab"),
    "make_tuple(1, 2), make_list(1), make_dict('a', [1])": ((1, 2), [1], {"a": 1}),
    "make_range(1, 3), make_slice(1, 3, None)": ((1, 2), slice(1, 3)),
    "tuple_getitem((4, 5), 1), list_getitem([4], 0), dict_getitem({1: 2}, 1)": (5, 4, 2),
    "tuple_len((4, 5)), list_len([]), switch(False, 1, 2)": (2, 0, 2),
    "tuple_setitem((4, 5), 0, 1), tuple_reversed((4, 5))": ((1, 5), (5, 4)),
    "tuple_div((4, 6), (2, 2)), reduced_shape((2, 3), -1)": ((2, 3), (2, 1)),
    "typeof(1), typeof(Tensor(1.0))": (ms.int64, ms.TensorType(ms.float32)),
    "control_depend(1, 2), ControlDepend()(1, 2), inner.IsConstant()(1)": (True,) * 3,
    "ForiLoop()(1, 4, lambda i, total: total + i, 0)": 6,
    "WhileLoop()(lambda n: n < 9, lambda n: 2 * n, 1)": 16,
    "Scan()(lambda total, x: (total + x, total), 0, [1, 2, 3])": (6, [0, 1, 3]),
}


@pytest.mark.parametrize("source", ANSWERS)
def test_python_values(source):
    assert eval(source, {**vars(ops), "inner": inner, "Tensor": Tensor}) == ANSWERS[source]


def test_a_half_precision_cell_updates_a_variable_in_its_own_dtype():
    count = Tensor([4096.0])

    class Net(ms.nn.Cell):
        def construct(self):
            ops.assign_add(count, 3)
            ops.assign_sub(count, 2)
            ops.scatter_div(count, Tensor([0]), Tensor([2.0]))

    Net().to_float(ms.float16)()
    assert count.tolist() == [2048.5]
