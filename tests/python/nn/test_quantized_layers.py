import numpy as np
import pytest

import sporeling as ms
from sporeling import nn

# With two bits and the range [0, 3], the levels are the whole numbers.
VALUES = ms.Tensor([[0.0, 0.8, 2.3, 3.0]])


def test_the_range_follows_the_input_only_while_training():
    layer = nn.FakeQuantWithMinMax(0, 6, num_bits=2)
    assert layer(VALUES).tolist() == [[0, 0, 2, 4]]
    assert layer.set_train()(VALUES).tolist() == [[0, 1, 2, 3]]
    assert (layer.minq.item(), layer.maxq.item()) == (0, 3)


def test_an_activation_has_a_moving_range():
    layer = nn.ActQuant(nn.ReLU(), 0.25, num_bits=2).set_train()
    assert layer(VALUES - 1).tolist() == [[0, 0, 1, 2]]
    assert layer.fake_quant_act.maxq.item() == 0.25 * 6 + 0.75 * 2


def test_dense_rounds_each_row_and_passes_the_gradient_straight_through():
    weight = VALUES * ms.Tensor([[1.0], [10.0]])
    layer = nn.DenseQuant(4, 2, weight, num_bits=2, per_channel=True).set_train()
    x = ms.Tensor([[1.0, 1.0, 1.0, 2.0]])
    y, gradient = ms.value_and_grad(layer, None, layer.weight)(x)
    assert y.tolist() == [[9, 90]]
    assert gradient.tolist() == x.tolist() * 2


@pytest.mark.parametrize(("training", "freeze_bn"), [(True, 9), (True, 0), (False, 9)])
def test_the_folded_convolution_is_a_convolution_and_a_batch_norm(training, freeze_bn):
    random = np.random.default_rng(0)
    x, weight = (ms.Tensor(random.normal(size=(3, 2, 3, 3)), ms.float32) for _ in range(2))
    settings = (2, 3, 3, 1, "same", 0, 1, 1)
    inits = (weight, 0.5, 1, 2, 3, 4)
    folded = nn.Conv2dBnFoldQuant(
        *settings, 1e-5, 0.5, True, *inits, freeze_bn=freeze_bn, num_bits=16
    )
    norm = nn.BatchNorm2d(3, 1e-5, 0.5, True, 2, 1, 3, 4).set_train(training and freeze_bn > 0)
    expected = norm(nn.Conv2d(*settings, True, weight, 0.5)(x))
    # Sixteen bits round each of the 18 weights by at most 1e-4.
    np.testing.assert_allclose(folded.set_train(training)(x).asnumpy(), expected.asnumpy(), 0, 2e-3)
    np.testing.assert_allclose(
        folded.moving_variance.asnumpy(), norm.moving_variance.asnumpy(), 1e-5
    )
