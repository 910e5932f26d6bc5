"""Parameters, defaults, modes and refusals. The names and shapes are those of MindSpore 2.10."""

import numpy as np
import pytest

import sporeling as ms
from sporeling import mint, nn, ops

BATCH_NORM = "moving_mean(2)! moving_variance(2)! gamma(2) beta(2)"


def prefixed(prefix, listing):
    return " ".join(f"{prefix}.{entry}" for entry in listing.split())


# A mark follows those that are frozen.
PARAMETERS = {
    "nn.Dense(2, 3)": "weight(3,2) bias(3)",
    "nn.BiDense(2, 3, 4)": "weight(4,2,3) bias(4)",
    "nn.Conv1d(2, 4, 3, group=2)": "weight(4,1,1,3)",
    "nn.Conv2dTranspose(2, 4, 3, has_bias=True)": "weight(2,4,3,3) bias(4)",
    "nn.BatchNorm2d(2)": BATCH_NORM,
    "nn.BatchNorm3d(2)": prefixed("bn2d", BATCH_NORM),
    "nn.GlobalBatchNorm(2)": BATCH_NORM,
    "nn.InstanceNorm2d(2)": BATCH_NORM,
    "nn.GroupNorm(1, 2, affine=False)": "gamma(2)! beta(2)!",
    "nn.LayerNorm([2, 3])": "gamma(2,3) beta(2,3)",
    "nn.Embedding(3, 2)": "embedding_table(3,2)",
    "nn.PReLU(2)": "w(2)",
    "nn.Conv2dBnAct(1, 2, 1, has_bn=True)": (
        "conv.weight(2,1,1,1) " + prefixed("batchnorm", BATCH_NORM)
    ),
    "nn.DenseBnAct(1, 2)": "dense.weight(2,1) dense.bias(2)",
    "nn.LSTM(2, 3)": "weight_ih_l0(12,2) weight_hh_l0(12,3) bias_ih_l0(12) bias_hh_l0(12)",
    "nn.GRU(2, 3, has_bias=False, bidirectional=True)": """
        weight_ih_l0(9,2) weight_ih_l0_reverse(9,2) weight_hh_l0(9,3) weight_hh_l0_reverse(9,3)
    """,
    "nn.RNNCell(2, 3, False)": "weight_ih(3,2) weight_hh(3,3)",
    "nn.MultiheadAttention(4, 2, add_bias_kv=True)": """
        in_proj_weight(12,4) in_proj_bias(12) bias_k(1,1,4) bias_v(1,1,4)
        out_proj.weight(4,4) out_proj.bias(4)
    """,
    "mint.nn.Conv1d(2, 4, 3)": "weight(4,2,3) bias(4)",
    "mint.nn.BatchNorm1d(2)": """
        weight(2) bias(2) running_mean(2)! running_var(2)! num_batches_tracked()!
    """,
    "mint.nn.LayerNorm(2, bias=False)": "weight(2)",
}


def build(source):
    return eval(source, {"nn": nn, "mint": mint, "ms": ms})


@pytest.mark.parametrize("source", PARAMETERS)
def test_parameters_have_the_names_in_checkpoints(source):
    found = [
        f"{p.name}({','.join(map(str, p.shape))}){'' if p.requires_grad else '!'}"
        for p in nn.CellDict({"net": build(source)}).get_parameters()
    ]
    assert found == prefixed("net", PARAMETERS[source]).split()


@pytest.mark.parametrize(
    "source",
    [
        "nn.Dense(64, 500)",
        "nn.Conv2d(32, 500, 2, group=2, has_bias=True)",
        "nn.BiDense(64, 2, 500)",
        "nn.LSTM(9, 64)",
        "mint.nn.Conv1d(16, 500, 4)",
    ],
)
def test_default_values_are_uniform_within_the_inverse_root_of_the_fan(source):
    ms.set_seed(1)
    for parameter in build(source).get_parameters():
        assert 0.12 < np.abs(parameter.asnumpy()).max() <= 0.1250001


def test_the_switch_to_the_default_values_of_1x(monkeypatch):
    monkeypatch.setenv("SPORELING_LEGACY_INIT", "1")
    ms.set_seed(1)
    for layer in (nn.Dense(100, 100), nn.Conv2d(100, 100, 1, has_bias=True)):
        assert layer.weight.asnumpy().std() == pytest.approx(0.01, rel=0.03)
        assert not layer.bias.asnumpy().any()


def test_layers_made_for_loading_still_have_values():
    with nn.no_init_parameters():
        assert nn.Dense(1, 1, 3, 4)(ms.Tensor([2.0])).item() == 10


def test_the_padding_row_starts_as_zeros():
    table = ms.Tensor(np.ones((3, 1), np.float32))
    assert nn.Embedding(3, 1, False, table, padding_idx=1).embedding_table.tolist() == [
        [1],
        [0],
        [1],
    ]
    assert table.tolist() == [[1]] * 3
    assert (mint.nn.Embedding(3, 1, -1).weight != 0).tolist() == [[True], [True], [False]]


# Its mean is 2, and its unbiased variance 2.
BATCH = ms.Tensor([[1.0], [3.0]])


@pytest.mark.parametrize(
    ("forced", "training", "moves"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_when_batch_norm_moves_its_statistics(forced, training, moves):
    layer = nn.BatchNorm1d(1, 0.0, 0.75, use_batch_statistics=forced).set_train(training)
    assert layer(BATCH).tolist() == ([[-1], [1]] if moves else BATCH.tolist())
    statistics = (layer.moving_mean.item(), layer.moving_variance.item())
    assert statistics == ((0.5, 1.25) if moves else (0, 1))


@pytest.mark.parametrize(("momentum", "mean"), [(0.25, 1.375), (None, 3)])
def test_mint_batch_norm_weighs_the_new_batch(momentum, mean):
    layer = mint.nn.BatchNorm1d(1, momentum=momentum).set_train()
    layer(BATCH)
    layer(BATCH + 2)
    assert (layer.running_mean.item(), layer.num_batches_tracked.item()) == (mean, 2)
    assert layer.set_train(False)(ms.Tensor([[mean]], ms.float32)).item() == pytest.approx(
        0, abs=1e-6
    )


def test_instance_norm_tracks_statistics_while_training():
    layer = nn.InstanceNorm1d(1, momentum=0.25).set_train()
    layer(BATCH.reshape(1, 1, 2))
    assert (layer.moving_mean.item(), layer.moving_variance.item()) == (0.5, 1.25)


@pytest.mark.parametrize("side", [3, 30])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["NCHW", "NHWC"])
def test_instance_norm_of_either_layout(side, order):
    x = np.random.default_rng(0).normal(2, 3, (4, 5, side, side)).astype(np.float32)
    stored = ms.Tensor(x.transpose(order).copy()).permute(*np.argsort(order).tolist())
    layer = nn.InstanceNorm2d(5, momentum=1.0, gamma_init=2, beta_init=-1).set_train()
    normal = (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)
    np.testing.assert_allclose(layer(stored).asnumpy(), 2 * normal - 1, atol=1e-5)
    np.testing.assert_allclose(layer.moving_mean.asnumpy(), x.mean((0, 2, 3)), 1e-5)
    unbiased = x.var((2, 3), ddof=1).mean(0)
    np.testing.assert_allclose(layer.moving_variance.asnumpy(), unbiased, 1e-5)


@pytest.mark.parametrize(
    ("source", "rank", "whole_channels"),
    [
        ("nn.Dropout(0.8)", 3, False),
        ("nn.Dropout(0.1, p=0.2)", 3, False),
        ("nn.DropoutExt(0.2)", 3, False),
        ("mint.nn.Dropout(0.2)", 3, False),
        ("nn.Dropout1d(0.2)", 3, True),
        ("nn.Dropout2d(0.2)", 4, True),
        ("nn.Dropout2dExt(0.2)", 4, True),
        ("mint.nn.Dropout2d(0.2)", 4, True),
        ("nn.Dropout3d(0.2)", 5, True),
    ],
)
def test_dropout(source, rank, whole_channels):
    ms.set_seed(1)
    layer, x = build(source), ms.Tensor(np.ones((50, 50, 2, 2, 2)[:rank], np.float32))
    assert layer(x) is x
    y = layer.set_train()(x).asnumpy().reshape(2500, -1)
    assert np.unique(y).tolist() == [0, 1.25]
    assert (y == 0).mean() == pytest.approx(0.2, abs=0.03)
    assert (y == y[:, :1]).all() == whole_channels


def test_inplace_layers_write_to_their_input():
    x = ms.Tensor(np.full(99, 7.0))
    assert mint.nn.ReLU6(True)(x) is x
    assert mint.nn.Dropout(0.5, True).set_train()(x) is x
    assert set(x.tolist()) == {0, 12}


def test_combined_layers_apply_each_part():
    dense = nn.DenseBnAct(1, 1, -3, has_bn=True, eps=3.0, activation="leakyrelu", alpha=0.5)
    assert dense(BATCH).tolist() == [[-0.75], [-2.25]]
    conv = nn.Conv2dBnAct(1, 1, 1, weight_init=4, activation=ops.ReLU6())
    assert conv(BATCH.reshape(2, 1, 1, 1)).reshape(-1).tolist() == [4, 6]


def test_subclasses_inherit_the_primitives_of_their_base():
    conv = nn.Conv2d(1, 1, 1, 2, weight_init=2, has_bias=True, bias_init=1)
    x = ms.Tensor([[[[1.0, 2.0, 3.0]]]])
    assert conv.bias_add(conv.conv2d(x, -conv.weight), conv.bias).tolist() == [[[[-1, -5]]]]
    norm = nn.BatchNorm1d(1, 1.25**2 - 1, gamma_init=1.25)
    state = (norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance)
    assert norm.bn_infer(BATCH, *state)[0].tolist() == [[1], [3]]
    assert norm.bn_train(BATCH, *state)[0].tolist() == [[-1], [1]]
    loss = nn.loss.loss._Loss()
    assert loss.reduce_sum(loss.cast(BATCH, ms.float16), loss.get_axis(BATCH)).item() == 4


def test_activations_by_name():
    assert isinstance(nn.get_activation("hswish"), nn.HSwish)
    assert nn.get_activation(None) is None
    for layer in (nn.Dense, nn.DenseBnAct):
        assert layer(1, 1, -2, 0, activation="")(BATCH).tolist() == [[-2], [-6]]


def test_the_sampled_loss_is_exact_when_every_class_is_drawn():
    loss = nn.SampledSoftmaxLoss(1, 1)
    weights = ms.Tensor([[2.0]])
    assert loss(weights, weights[0], ms.Tensor([0, 0]), BATCH).tolist() == [0, 0]


REFUSALS = {
    ValueError: """
        nn.Dense(0, 1); nn.Dense(2, 3, ms.Tensor([[1.0]])); nn.Conv2d(3, 4, 1, group=2)
        nn.Conv2d(1, 1, 3, padding=1); nn.Conv2d(1, 1, 3, 0); nn.Conv2d(1, 1, 1, pad_mode='full')
        nn.Conv2dTranspose(1, 1, 3, 2, output_padding=1); nn.Conv3d(1, 1, 1, data_format='NDHWC')
        nn.BatchNorm2d(1, momentum=2); nn.GroupNorm(2, 3); nn.MaxPool2d(2, padding=1)
        nn.MaxPool2d(2, ceil_mode=True); nn.Dropout(0.0); nn.Dropout(p=1.0); nn.Dropout2d(2)
        nn.Embedding(3, 1, padding_idx=4); nn.EmbeddingLookup(1, 1, sparse=False); nn.CELU(0.0)
        nn.Hardtanh(1, 0); nn.MSELoss('all'); nn.LSTM(1, 1, dropout=1); nn.Pad(((1, 1),), 'EDGE')
        nn.RNN(1, 1, nonlinearity='elu'); nn.MultiheadAttention(5, 2); nn.ReflectionPad2d((1, 1))
        nn.TransformerEncoderLayer(2, 1, activation='elu'); mint.nn.Conv2d(1, 1, 1, 2, 'same')
    """,
    TypeError: """
        nn.Dense(1.0, 1); nn.Dense(1, 1, has_bias=1); nn.Dense(1, 1, activation=3); nn.LayerNorm(2)
        nn.Conv1d(1, 1, (3,)); nn.PReLU(1, 1); nn.GELU('tanh'); nn.Flatten(1.0); nn.Pad([(1, 1)])
        nn.CrossEntropyLoss(weight=[1.0]); nn.SoftmaxCrossEntropyWithLogits(1); nn.ZeroPad2d(1.0)
    """,
    KeyError: "nn.get_activation('ReLU')",
}


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (source.strip(), error)
        for error, sources in REFUSALS.items()
        for source in sources.strip().replace("\n", ";").split(";")
    ],
)
def test_bad_arguments(source, error):
    with pytest.raises(error, match="For '"):
        build(source)
