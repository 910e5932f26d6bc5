"""What a row cannot say of the layer operators: random results, state, and values at the edges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Tensor, mint, ops

F = mint.nn.functional
SHAPE = (40, 50, 2, 3, 2)
INF = float("inf")


def by_mask(x):
    return ops.DropoutDoMask()(x, ops.DropoutGenMask()(x.shape, Tensor(0.75)), Tensor(0.75))


@pytest.mark.parametrize(
    ("drop", "rank", "whole_channels"),
    [
        (lambda x: ops.dropout(x, 0.25), 3, False),
        (lambda x: ops.Dropout(0.75)(x)[0], 3, False),
        (lambda x: F.dropout(x * 1, 0.25, inplace=True), 3, False),
        (by_mask, 3, False),
        (lambda x: ops.dropout1d(x, 0.25), 3, True),
        (lambda x: ops.dropout2d(x, 0.25), 4, True),
        (lambda x: F.dropout2d(x, 0.25), 4, True),
        (lambda x: ops.Dropout2D(0.75)(x)[0], 4, True),
        (lambda x: ops.dropout3d(x, 0.25), 5, True),
        (lambda x: ops.Dropout3D(0.75)(x)[0], 5, True),
    ],
)
def test_dropout_keeps_three_quarters_and_its_gradient_has_the_same_mask(
    drop, rank, whole_channels
):
    ms.set_seed(1)
    x = ops.ones(SHAPE[:rank])
    y, gradient = (t.asnumpy() for t in ms.value_and_grad(drop)(x))
    assert_allclose(np.unique(y), [0, 4 / 3], rtol=1e-6)
    assert abs((y > 0).mean() - 0.75) < 0.04
    assert_array_equal(gradient, y)
    channels = y.reshape(*SHAPE[:2], -1)
    assert (channels == channels[..., :1]).all() == whole_channels
    assert (drop(x).asnumpy() != y).any()


def test_dropout_masks_say_what_was_kept():
    x = ops.ones(SHAPE[:4])
    for op in (ops.Dropout(), ops.Dropout2D()):
        y, mask = op(x)
        assert_array_equal(y.asnumpy(), 2 * mask.asnumpy())


def test_a_seeded_dropout_repeats_its_sequence():
    x = ops.ones(100)
    first, second = (
        [op(x)[0].tolist() for _ in "ab"] for op in [ops.Dropout(0.5, 3) for _ in "ab"]
    )
    assert first == second
    assert first[0] != first[1]


def test_gumbel_softmax_draws_classes_by_their_probabilities():
    ms.set_seed(1)
    logits = Tensor(np.log([[0.1, 0.6, 0.3]] * 4000), ms.float32)
    samples = ops.gumbel_softmax(logits, hard=True).asnumpy()
    assert_array_equal(np.unique(samples), [0, 1])
    assert_allclose(samples.mean(0), [0.1, 0.6, 0.3], atol=0.03)


def test_quantisation_waits_for_its_delay():
    op = ops.FakeQuantPerLayer(2, quant_delay=2)
    results = [op(Tensor([0.75]), Tensor([0.0]), Tensor([3.0])).item() for _ in range(3)]
    assert results == [0.75, 0.75, 1]


def test_the_gradient_of_relu6_stops_at_0_but_not_at_6():
    assert ms.grad(ops.relu6)(Tensor([0.0, 6.0])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("loss", "x", "y", "value", "gradient"),
    [
        (ops.SigmoidCrossEntropyWithLogits(), [-200.0, 200.0], [1.0, 1.0], [200, 0], [-1, 0]),
        (ops.BinaryCrossEntropy("none"), [0.0, 1.0], [0.0, 1.0], [0, 0], [0, 0]),
        (ops.KLDivLoss("none"), [-INF, 0.0], [0.0, 1.0], [0, 0], [0, -1]),
        (ops.cross_entropy, [[1000.0, 0.0]], [1], 1000, [[1, -1]]),
        (ops.cross_entropy, [[0.0, -INF]], [[1.0, 0.0]], 0, [[0, 0]]),
        (
            lambda *a: ops.SoftmaxCrossEntropyWithLogits()(*a)[0],
            [[0.0, -INF]],
            [[1.0, 0.0]],
            [0],
            [[0, 0]],
        ),
    ],
)
def test_losses_stay_finite_at_certainty(loss, x, y, value, gradient):
    found = ms.value_and_grad(loss)(Tensor(x), Tensor(y))
    assert_allclose(found[0].asnumpy(), value, atol=1e-10)
    assert_allclose(found[1].asnumpy(), gradient, atol=1e-10)


@pytest.mark.parametrize("layout", [(0, 1, 2), (0, 2, 1)])
def test_resizing_spreads_an_infinity_no_further_than_its_weight(layout):
    x = Tensor([[[1.0, INF, 3.0]] * 2]).permute(layout).contiguous().permute(layout)
    assert ops.interpolate(x, 5, mode="linear", align_corners=True)[0, 0].tolist() == [
        1,
        INF,
        INF,
        INF,
        3,
    ]
    gradient = ms.grad(lambda x: ops.interpolate(x, 4) * Tensor([INF, 1, 2, 3]))(x)
    assert gradient[0, 0].tolist() == [INF, 2, 3]
