"""Spellings from 2020 to 2022 that today's MindSpore no longer runs."""

import importlib

import numpy as np
import pytest
from sporeling._checkparam import Rel, Validator

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops

X = Tensor([[3.0, 4.0], [6.0, -8.0]])


def test_a_named_grad_operation_takes_its_flags_either_way():
    by_keyword = ops.GradOperation("all", get_all=True, sens_param=True)
    for operation in (by_keyword, ops.GradOperation("all", True, False, True)):
        assert operation(ops.neg_tensor)(X, X)[0].tolist() == (-X).tolist()


def test_ready_made_grad_operations():
    x, weight = Tensor(3.0), Parameter(Tensor(5.0))

    def product(x):
        return x * weight

    assert ops.grad_all(product)(x) == (5,)
    assert ops.grad_all_with_sens(product)(x, x) == (15,)
    assert ops.grad_with_sens(product)(x, x) == 15
    assert ops.grad_by_list(product, [weight])(x) == (3,)


def test_a_dropped_keyword_selects_the_function_of_its_time():
    assert [part.tolist() for part in ops.max(X, 1, keep_dims=False)] == [[1, 0], [4, 6]]
    assert [part.tolist() for part in ops.min(X, keep_dims=True)] == [[[0, 1]], [[3, -8]]]
    assert ops.pad(X[0], paddings=((1, 0),)).tolist() == [0, 3, 4]
    assert ops.norm(X, 1, p=1).tolist() == [7, 14]
    assert X.norm(axis=1, keep_dims=True).tolist() == [[5], [10]]
    copy = Parameter(X, "weight").clone(prefix="moment", init="zeros")
    assert (copy.name, copy.any().item()) == ("moment.weight", False)
    assert nn.Dropout(1.0, ms.float32).set_train()(X) is X
    assert X.bernoulli(1.0).tolist() == [[1, 1], [1, 1]]


def test_sparse_cross_entropy_ignores_the_usual_marks_of_no_label():
    loss = nn.SoftmaxCrossEntropyWithLogits(is_grad=False, sparse=True)
    found = loss(ops.zeros((3, 2)), Tensor([1, 255, -100]))
    np.testing.assert_allclose(found.asnumpy(), [np.log(2), 0, 0], 1e-6)


def test_questions_about_types():
    assert ops.IsInstance()(1, ms.int_) and not ops.isinstance_(1.0, ms.int_)
    assert ops.IsSubClass()(ms.int32, ms.number) and not ops.issubclass_(ms.int32, ms.float_)
    assert ops.SameTypeShape()(X, -X) is X
    with pytest.raises(ValueError, match="shapes"):
        ops.same_type_shape(X, X[0])
    with pytest.raises(TypeError, match="dtypes"):
        ops.same_type_shape(X, X.int())


def test_relu_with_its_mask():
    assert [part.tolist() for part in ops.ReLUV2()(X[1])] == [[6, 0], [1, 0]]


@pytest.mark.parametrize(
    ("name", "good", "bad", "rest"),
    [
        ("check_number_range", 0.5, 1.5, (0, 1, Rel.INC_BOTH)),
        ("check_int_range", 1, 2, (0, 2, Rel.INC_LEFT)),
        ("check_string", "same", "full", (["same", "valid"],)),
        ("check_float_positive", 0.1, 0.0, ()),
        ("check_float_legal_value", 0.0, np.inf, ()),
    ],
)
def test_validators_that_take_the_name_first(name, good, bad, rest):
    check = getattr(Validator, name)
    assert check("setting", good, *rest, "Layer") == good
    with pytest.raises(ValueError, match="For 'Layer', 'setting'"):
        check("setting", bad, *rest, "Layer")


def test_a_subclass_may_keep_a_weight_with_one_spatial_axis():
    class Conv(nn._Conv):
        def construct(self, x):
            return ops.conv1d(x, self.weight)

    conv = Conv(1, 1, (2,), 1, "valid", 0, 1, 1, False, "ones", "zeros")
    assert conv(X[:1, None]).tolist() == [[[7]]]


def test_a_subclass_of_conv2d_keeps_two_axes():
    class Conv(nn.Conv2d):
        def construct(self, x):
            return self.conv2d(x, self.weight)

    assert Conv(1, 1, (2,)).weight.shape == (1, 1, 2, 2)


def test_extremes_are_converted_as_their_values():
    wanted = X.asnumpy().max(1).tolist()
    assert ms.Tensor(X.max(1)).tolist() == np.asarray(X.max(1)).tolist() == wanted
    assert ms.Tensor([X.max(1)]).tolist() == [ms.numpy.asarray(X.max(1)).tolist()] == [wanted]


def test_module_paths_of_2020():
    def module(path):
        return importlib.import_module(f"sporeling.{path}")

    assert module("dataset.engine").config is ms.dataset.config
    assert module("dataset.transforms.vision.c_transforms").Decode is ms.dataset.vision.Decode
    assert module("train.parallel_utils").ParallelMode is ms.ParallelMode


@pytest.mark.parametrize("arguments", [(2, 0), (2, -1), ([1, 2], 1)])
def test_repeat_follows_numpy_where_tiling_makes_no_sense(arguments):
    assert X.repeat(*arguments).tolist() == X.asnumpy().repeat(*arguments).tolist()


def test_max_along_an_axis_serves_both_generations():
    largest = X.max(1)
    values, indices = largest
    assert (values.tolist(), indices.tolist(), largest[1] is indices) == ([4, 6], [1, 0], True)
    assert len((*largest, 1)) == len(largest.__add__((1,))) == 3
    assert (largest < 5).tolist() == [True, False]
    assert (X - largest[:, None]).tolist() == [[-1, 0], [0, -14]]
    assert (X[0] - largest).tolist() == [-1, -2]
    assert (2 * X.min(0) + largest).tolist() == [10, -10]
    assert ms.grad(lambda x: x.max(1).mean())(X).tolist() == [[0, 0.5], [0.5, 0]]
