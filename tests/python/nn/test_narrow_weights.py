"""`nn.quantize_weights`, against NumPy's reading of the documented layout."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Tensor, mint, nn, ops

both_widths = pytest.mark.parametrize("bits", [8, 4])


def dense_of(weight, bits, **options):
    layer = nn.Dense(weight.shape[1], len(weight), Tensor(weight, ms.float32), **options)
    return nn.quantize_weights(layer, bits)


def stored(layer):
    """The weights, and the step of each."""
    codes = layer.weight_codes.asnumpy()
    if layer.weight_bits == 4:
        codes = np.stack([codes % 16, codes // 16], -1).reshape(len(codes), -1)
    grids = layer.weight_grids.double().asnumpy().repeat(32, 1)[:, : layer.in_channels]
    return grids[..., 1] + codes[:, : layer.in_channels] * grids[..., 0], grids[..., 0]


@both_widths
@pytest.mark.parametrize("columns", [1, 7, 33, 64, 203])
def test_each_weight_comes_back_within_half_a_step(bits, columns):
    noise = np.random.default_rng(0).standard_normal(columns)
    rows = [
        0 * noise,
        0 * noise + 9,
        abs(noise) + 5,
        -abs(noise),
        noise,
        noise * 1e30,
        noise / 1e30,
    ]
    weight = np.float32(rows)
    layer = dense_of(weight, bits, has_bias=False)
    values, steps = stored(layer)
    assert (abs(values - weight) <= steps * 0.5001).all()
    assert_array_equal(values[:2], weight[:2])
    # Rounding to bfloat16 widens a group's range by less than a 128th of each end.
    ranges = np.ptp(weight, 1, keepdims=True) + abs(weight).max(1, keepdims=True) / 128
    assert (steps <= ranges / (2**bits - 1) * (1 + 1 / 128)).all()
    sizes = np.maximum(abs(values).max(1, keepdims=True), 1e-38)
    one_at_a_time = ops.stack([layer(row) for row in ops.eye(columns)])
    for found in layer.weight, layer(ops.eye(columns)).T, one_at_a_time.T:
        assert_allclose(found.asnumpy() / sizes, values / sizes, atol=1e-6)


@both_widths
@pytest.mark.parametrize("batch", [(), (0,), (1,), (2, 2), (9,), (3, 100)])
@pytest.mark.parametrize(("inputs", "outputs"), [(3, 2), (129, 70), (576, 300), (2100, 37)])
def test_products_are_those_of_the_stored_weights(bits, batch, inputs, outputs):
    rng = np.random.default_rng(0)
    layer = dense_of(rng.standard_normal((outputs, inputs)), bits, activation="tanh")
    x = np.float32(rng.standard_normal((inputs, *batch[::-1])).T / np.sqrt(inputs))
    expected = np.tanh(x @ stored(layer)[0].T + layer.bias.asnumpy())
    assert_allclose(layer(Tensor(x.T).T).asnumpy(), expected, atol=1e-4)
    assert_allclose(layer(Tensor(x, ms.float64)).asnumpy(), expected, atol=1e-6)
    narrow = layer.to_float(ms.float16)(Tensor(x))
    assert narrow.dtype == ms.float16
    assert_allclose(narrow.asnumpy(), expected, atol=3e-3)


@both_widths
def test_large_and_unusual_inputs(bits):
    layer = dense_of(np.tile([0, 255.0], (2, 64)), bits, has_bias=False)
    x = np.float32([[255] * 128, [-1e30] * 128, [1e-20] * 128, [0] * 128])
    assert_allclose(layer(Tensor(x)).asnumpy()[:, 0], x[:, 0] * 255 * 64, 1e-6)
    x[0, 5], x[1, 100] = np.nan, np.inf
    assert np.isfinite(layer(Tensor(x)).asnumpy()[:, 0]).tolist() == [False, False, True, True]


def test_integer_products_do_not_saturate():
    assert (
        ops.matmul(Tensor([255, 255], ms.uint8).int(), Tensor([127, 127], ms.int8).int()) == 64770
    )


@both_widths
def test_gradients_reach_the_input_and_the_bias(bits):
    layer = dense_of(np.random.default_rng(0).standard_normal((5, 40)), bits)
    assert layer.trainable_params() == [layer.bias]
    of_x, (of_bias,) = ms.grad(layer, 0, [layer.bias])(ops.ones((3, 40)))
    assert_allclose(of_x.asnumpy(), np.tile(stored(layer)[0].sum(0), (3, 1)), atol=1e-5)
    assert_array_equal(of_bias.asnumpy(), 3)


def network():
    return nn.SequentialCell(nn.Dense(256, 512), nn.ReLU(), mint.nn.Linear(512, 200, bias=False))


@both_widths
@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_checkpoints_are_small_and_load(bits, format, tmp_path):
    net, x, path = nn.quantize_weights(network(), bits), ops.randn(2, 256), tmp_path / f"n.{format}"
    ms.save_checkpoint(net, str(path), format=format)
    assert path.stat().st_size * 8 < (bits + 1.5) * (256 + 200) * 512
    loaded = nn.quantize_weights(network(), bits)
    assert ms.load_param_into_net(loaded, ms.load_checkpoint(str(path), format=format)) == ([], [])
    for twin in loaded, copy.deepcopy(net), pickle.loads(pickle.dumps(net)):
        assert_array_equal(twin(x).asnumpy(), net(x).asnumpy())


def test_shared_weights_stay_shared_and_a_table_keeps_its_own():
    table, first, second = nn.Embedding(50, 64), nn.Dense(64, 50), nn.Dense(64, 50)
    first.weight = second.weight = table.embedding_table
    values = table.embedding_table.asnumpy().copy()
    net = nn.quantize_weights(nn.CellList([table, first, second]))
    assert first.weight_codes is second.weight_codes
    assert len({each.name for each in net.get_parameters()}) == 5
    assert_array_equal(table.embedding_table.asnumpy(), values)


def test_a_transformer_layer_stays_close():
    layer, x = nn.TransformerEncoderLayer(64, 4, 128), ops.randn(5, 2, 64)
    expected = layer(x).asnumpy()
    assert nn.quantize_weights(layer).self_attn.out_proj.weight_bits == 8
    assert_allclose(layer(x).asnumpy(), expected, atol=0.02)


def test_bad_requests_change_nothing():
    net = network()
    net[2].weight[3, 3] = np.nan
    with pytest.raises(ValueError, match=r"finite.*nan"):
        nn.quantize_weights(net)
    with pytest.raises(ValueError, match=r"quantize_weights.*'bits'.*3"):
        nn.quantize_weights(net, 3)
    assert len(net.trainable_params()) == 3
    layer = nn.quantize_weights(net[0])
    assert nn.quantize_weights(layer) is layer
    with pytest.raises(ValueError, match="quantized once"):
        nn.quantize_weights(layer, 4)
    with pytest.raises(ValueError, match=r"size 256, but got shape \(2, 255\)"):
        layer(ops.ones((2, 255)))
