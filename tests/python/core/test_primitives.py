"""Operator objects, operators over functions, and the argument checks that model code calls."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, _checkparam, ops
from sporeling.ops import operations as P

X = Tensor([[1.0, 2.0]])


def test_attributes():
    op = P.ReduceSum(True)
    assert (op.name, op.keep_dims, op(X).shape) == ("ReduceSum", True, (1, 1))
    assert pickle.loads(pickle.dumps(op))(X).shape == (1, 1)
    assert copy.deepcopy(op).add_prim_attr("keep_dims", False)(X).shape == ()
    assert op(X).shape == (1, 1)
    assert list(inspect.signature(P.ReduceSum).parameters)[0] == "keep_dims"  # noqa: RUF015
    with pytest.raises(TypeError, match=r"ReduceSum.*keep_dims.*'yes'"):
        P.ReduceSum("yes")
    with pytest.raises(TypeError, match="keepdims"):
        P.ReduceSum(keepdims=True)


def test_an_attribute_that_is_set_later_is_checked_and_takes_effect():
    pool, image = P.MaxPool(2, 2), ops.ones((1, 1, 3, 3))
    assert pool.add_prim_attr("pad_mode", "same")(image).shape == (1, 1, 2, 2)
    with pytest.raises(ValueError, match="strides"):
        pool.add_prim_attr("strides", 0)


def test_an_input_of_the_wrong_type_is_named():
    with pytest.raises(TypeError, match="For 'TensorToTuple', 'x' must be Tensor, but got list"):
        P.TensorToTuple()([1])
    with pytest.raises(TypeError, match="For 'Assert', 'input_data' takes no int"):
        P.Assert()(False, [X, 1])
    with pytest.raises(TypeError, match="For 'AffineGridGrad', 'y_grad' must be Tensor"):
        P.AffineGridGrad()(None, (1, 1, 2, 2))
    layer = ms.nn.MaxPool2d()
    for _ in range(2):
        with pytest.raises(TypeError, match="For 'MaxPool2d', 'x' must be Tensor, but got int"):
            layer(2)
        layer(X[None, None])
    with pytest.raises(AttributeError, match="shape"):
        P.ForiLoop()(0, 1, lambda i, value: value.shape, 2)


def test_strategies_are_checked_and_recorded():
    cuts = ((2, 1), (2, 1))
    for op in (
        P.Add().shard(cuts),
        P.Add().set_strategy(strategy=cuts),
        P.TensorAdd(strategy=cuts),
    ):
        assert (op.in_strategy, op(X, X).tolist()) == (cuts, [[2, 4]])
    with pytest.raises(TypeError, match="in_strategy"):
        P.Add().shard([2, 1])


def test_primitives_by_name_and_users_own():
    class Scale(ops.PrimitiveWithInfer):
        @ops.prim_attr_register
        def __init__(self, factor=2):
            self.init_prim_io_names(["x"], ["y"])

        def infer_value(self, x):
            return x * self.factor

    assert ops.Primitive("tuple_getitem")(ops.Primitive("MakeTuple")(4, 5), 1) == 5
    assert ops.Primitive("ReduceMin")(X).item() == 1
    assert Scale(3)(X).tolist() == [[3, 6]]
    with pytest.raises(NotImplementedError, match="Unknown"):
        ops.PrimitiveWithCheck("Unknown")(X)


def test_overloads_and_maps():
    describe = ops.MultitypeFuncGraph("describe")
    describe.register("String", "Number")(ops.core(lambda prefix, x: prefix + "number"))
    describe.register("String", ms.tensor_type)(
        ops.add_flags(a=1)(lambda prefix, x: prefix + "tensor")
    )
    describe.register("String", "RowTensor")(lambda prefix, x: "never")
    for with_prefix in (ops.partial(describe, "a "), ops.Partial()(describe, "a ")):
        assert ops.HyperMap()(with_prefix, [1, (X,)]) == ("a number", ("a tensor",))
    assert ops.Map(len)([(1, 2), ()]) == (2, 0)
    assert ops.hyper_add((1, (2,)), (3, (4,))) == (4, (6,))
    assert ops.zip_operation((1,), (2,)) == ((1, 2),)
    with pytest.raises(ValueError, match="overload"):
        describe(1, 1)
    with pytest.raises(TypeError, match="ndarray"):
        describe("a", np.ones(1))
    with pytest.raises(ValueError, match="lengths"):
        ops.hyper_map(max, (1,), (1, 2))


def test_checkparam():
    validator, rel = _checkparam.Validator, _checkparam.Rel
    assert validator.check_positive_int(2) == _checkparam.check_int_positive(2) == 2
    assert validator.check_float_range(1.0, 0, 1, rel.INC_BOTH) == 1
    assert _checkparam.twice(3) == (3, 3)
    validator.check_types_same_and_valid({"x": ms.int8, "y": ms.int8}, ms.number_type, "Op")
    with pytest.raises(ValueError, match="For 'Op', 'p' must be below 1"):
        validator.check_float_range(1.0, 0, 1, rel.INC_LEFT, "p", "Op")
    for wrong in (lambda: validator.check_positive_int(True), lambda: validator.check_bool(1)):
        with pytest.raises(TypeError):
            wrong()


def test_help_and_errors_show_a_type_by_its_name():
    assert str(inspect.signature(ops.add)).startswith("(input: Operand, other: Operand)")
    with pytest.raises(TypeError, match="For 'InplaceAdd', 'indices' must be Ints, but got 'a'"):
        P.InplaceAdd("a")
