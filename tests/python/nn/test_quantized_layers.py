import pickle

import numpy as np
import pytest
from sporeling.compression import quant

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


def two_bits(**options):
    return quant.create_quant_config(quant_dtype=nn.QuantDtype.INT2, **options)


def test_the_observers_of_a_config():
    config = two_bits(per_channel=(True, False))
    assert isinstance(config, nn.QuantConfig)
    weight = (VALUES * ms.Tensor([[1.0], [10.0]])).reshape(2, 4, 1, 1)
    x = ms.Tensor([1.0, 1.0, 1.0, 2.0]).reshape(1, 4, 1, 1)
    plain = nn.Conv2dQuant(4, 2, 1, weight_init=weight, quant_config=config).set_train()
    assert pickle.loads(pickle.dumps(plain))(x).flatten().tolist() == [9, 90]
    assert isinstance(plain.fake_quant_weight, nn.FakeQuantWithMinMaxObserver)
    normed = nn.Conv2dBnWithoutFoldQuant(4, 2, 1, eps=3.0, weight_init=weight, quant_config=config)
    normed.fake_quant_weight.set_train()
    assert normed(x).flatten().tolist() == [4.5, 45]
    assert pickle.loads(pickle.dumps(config)).activation(min_init=0)(VALUES).tolist() == [
        [0, 0, 2, 4]
    ]
    assert nn.TensorAddQuant(0, config).set_train()(VALUES, VALUES).tolist() == [[0, 2, 4, 6]]
    assert nn.MulQuant(0, config).set_train()(VALUES, ms.Tensor(3.0)).tolist() == [[0, 3, 6, 9]]
    twice = nn.ActQuant(nn.Hardtanh(0, 1.5), fake_before=True, quant_config=config).set_train()
    assert twice(VALUES).tolist() == [[0, 1, 1.5, 1.5]]
    with pytest.raises(NotImplementedError, match="LEARNED_SCALE"):
        nn.FakeQuantWithMinMaxObserver(mode="LEARNED_SCALE")


@pytest.mark.parametrize("training", [True, False])
def test_folding_into_one_convolution(training):
    random = np.random.default_rng(0)
    x, weight = (ms.Tensor(random.normal(size=(3, 2, 3, 3)), ms.float32) for _ in range(2))
    settings = (2, 3, 3, 1, "same", 0, 1, 1)
    folded = nn.Conv2dBnFoldQuantOneConv(*settings, 1e-5, 0.5, True, weight, 0.5, 1, 2, 3, 4, False)
    norm = nn.BatchNorm2d(3, 1e-5, 0.5, True, 2, 1, 3, 4).set_train(training)
    expected = norm(nn.Conv2d(*settings, True, weight, 0.5)(x))
    np.testing.assert_allclose(folded.set_train(training)(x).asnumpy(), expected.asnumpy(), 0, 1e-5)
    np.testing.assert_allclose(folded.moving_mean.asnumpy(), norm.moving_mean.asnumpy(), 1e-5)


def blocks():
    convolution = nn.Conv2dBnAct(
        1, 4, 3, has_bias=True, has_bn=True, momentum=0.5, activation="relu"
    )
    return nn.SequentialCell(convolution, nn.Flatten(), nn.DenseBnAct(64, 2))


@pytest.mark.parametrize(
    "convert",
    [
        quant.convert_quant_network,
        quant.QuantizationAwareTraining().quantize,
        quant.QuantizationAwareTraining(bn_fold=False, per_channel=(True, False)).quantize,
    ],
)
def test_a_converted_network_keeps_its_function_and_learns(convert):
    ms.set_seed(0)
    x, labels, plain = ms.ops.randn(16, 1, 4, 4), ms.ops.arange(16) % 2, blocks()
    plain.set_train()(x)
    expected = plain.set_train(False)(x).asnumpy()
    loaded = convert(blocks())
    renamed = {f"backbone.{name}": w for name, w in plain.parameters_dict().items()}
    quant.load_nonquant_param_into_quant_net(loaded, renamed)
    for net in loaded, convert(plain):
        for _, cell in net.cells_and_names():
            if isinstance(cell, nn.FakeQuantWithMinMax):
                cell.ema_update = (
                    ms.ops.MinMaxUpdatePerChannel(channel_axis=0)
                    if cell.per_channel
                    else ms.ops.MinMaxUpdatePerLayer()
                )
                cell.set_train()
        # Four roundings to 8 bits are each off by up to 0.2% of their range.
        error = abs(net(x).asnumpy() - expected).max()
        assert 0 < error < 0.03 * abs(expected).max()
    step = nn.TrainOneStepCell(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), nn.Adam(net.trainable_params(), 0.01)
    ).set_train()
    losses = [step(x, labels).item() for _ in range(30)]
    assert losses[-1] < losses[0] / 3
    with pytest.raises(ValueError, match="no value left for"):
        quant.load_nonquant_param_into_quant_net(net, {})


def test_converting_rounds_a_residual_sum():
    class Residual(nn.Cell):
        def __init__(self):
            super().__init__()
            self.add = ms.ops.TensorAdd()

        def construct(self, x):
            return self.add(x, x)

    net = quant.convert_quant_network(nn.SequentialCell(Residual()), num_bits=2)
    # Four levels over [-6, 6] lie 4 apart, and are moved so that one is 0.
    assert net(VALUES).tolist() == [[0, 0, 4, 4]]
    assert sorted(net.parameters_dict()) == [
        "0.add.fake_quant_act.maxq",
        "0.add.fake_quant_act.minq",
    ]
