"""A file is right for other inputs, or the export raises and names the line."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Parameter, Tensor, mint, nn, ops


def opened(*shape, dtype=ms.float32):
    return Tensor(shape=shape, dtype=dtype)


def floats(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def assert_as_eager(run, net, *arrays):
    wanted = net(*map(Tensor, arrays))
    for found, y in zip(
        run(*arrays), wanted if isinstance(wanted, tuple) else [wanted], strict=True
    ):
        assert found.shape == np.shape(y)
        assert_allclose(found, np.asarray(y), 1e-4, 1e-5)


def tail_masked(x):
    y = x.copy()
    y[:, x.shape[1] // 2 :] = 0
    return y


SIZED = {
    "a reshape by the batch": lambda x: x.reshape(x.shape[0], -1),
    "a product of sizes": lambda x: x.reshape(x.shape[0] * x.shape[1], 2, 2).sum(0),
    "a size as a number": lambda x: x.sum() / x.shape[1] + len(x) ** -0.5,
    "a size as a result": lambda x: (x.shape[0] * 2 + 1, Tensor(x.shape)),
    "a bound that the probes would not pass": lambda x: x[:, :40].reshape(len(x), -1, 2),
    "a bound from the end": lambda x: x[:, -3:] + x[-1, -1],
    "a flip and a step": lambda x: x[::-1, ::2],
    "a write to a part": tail_masked,
    "a range": lambda x: x * ops.arange(x.shape[1])[:, None],
    "arrays made of sizes": lambda x: (
        x + Tensor(np.ones(x.shape, "f")) + Tensor(np.arange(len(x)))[:, None, None]
    ),
    "a causal mask": lambda x: ops.softmax(
        ops.masked_fill(x @ x.mT, ops.triu(ops.ones((x.shape[1],) * 2), 1) > 0, -1e9)
    ),
    "padding to a multiple": lambda x: ops.pad(x, (0, 0, 0, -x.shape[1] % 16)),
    "a variance": lambda x: ops.cat([x, x * 2], 1).var(1, ddof=1),
    "a mask": lambda x: (x[x > 0] * 2, x[x[:, 0, 0] > 0]),
    "attention": lambda x: mint.nn.functional.scaled_dot_product_attention(
        *[x[:, None]] * 3, is_causal=True
    ),
    "a gradient": ms.grad(lambda x: (ops.silu(x) * ops.tanh(x[:, :1])).mean()),
}


@pytest.mark.parametrize("net", SIZED.values(), ids=SIZED)
def test_open_sizes_follow_the_input(net, exported):
    run = exported(net, opened(None, None, 4))
    for shape in (1, 1, 4), (3, 9, 4), (2, 75, 4):
        assert_as_eager(run, net, floats(*shape))


LAYERS = {
    "same padding": (lambda: nn.Conv2d(2, 3, 4, 2), (2, 2, 9, 14)),
    "pooling that rounds up": (lambda: nn.MaxPool2d(3, 2, "pad", ceil_mode=True), (2, 2, 9, 14)),
    "same pooling": (lambda: nn.AvgPool2d(3, 2, "same"), (2, 2, 9, 14)),
    "a transposed convolution": (lambda: nn.Conv2dTranspose(2, 3, 3, 2), (2, 2, 9, 14)),
    "adaptive pooling": (lambda: nn.AdaptiveAvgPool2d(3), (2, 2, 9, 14)),
    "doubling": (lambda: nn.Upsample(scale_factor=2.0), (2, 2, 9, 14)),
    "resizing": (lambda: nn.Upsample((8, 8), mode="bilinear", align_corners=True), (2, 2, 8, 14)),
    "resizing by the nearest": (lambda: nn.Upsample((7, 5)), (2, 2, 21, 14)),
    "group norm": (lambda: nn.GroupNorm(2, 2), (2, 2, 40, 40)),
    "batch norm in training": (lambda: nn.BatchNorm2d(2).set_train(), (2, 2, 9, 14)),
}


@pytest.mark.parametrize(("make", "shape"), LAYERS.values(), ids=LAYERS)
def test_images_of_any_size(make, shape, exported):
    assert_as_eager(exported(net := make(), opened(None, 2, None, None)), net, floats(*shape))


def test_axes_that_must_agree_are_found(exported):
    net = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def masked(x, padding):
        return net(x, src_key_padding_mask=padding)

    run = exported(masked, opened(None, None, 8), opened(None, None, dtype=ms.bool_))
    assert_as_eager(run, masked, floats(3, 5, 8), np.arange(15).reshape(3, 5) > 8)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_onnx_keeps_recurrent_layers_whole(kind, tmp_path):
    from optable.exported import run_onnx

    layer, path = kind(3, 4, 2, bidirectional=True), f"{tmp_path}/layer.onnx"

    def net(x, lengths):
        y, state = layer(x, None, lengths)
        return y, state[-1]

    ms.export(
        net, opened(None, None, 3), opened(None, dtype=ms.int32), file_name=path, file_format="ONNX"
    )
    run = lambda *arrays: [y.asnumpy() for y in run_onnx(path, list(map(Tensor, arrays)))]  # noqa: E731
    assert_as_eager(run, net, floats(30, 3, 3), np.array([30, 0, 7], np.int32))


def nested(x):
    if x.sum() > 0:
        return (x + 1 if x[0] > 1 else x * 3), x.max()
    while x.min() < -1 and len(x) < 16:
        x = ops.cat([x, x]) / 2
    return x[:3] - 1, x.sum()


@pytest.mark.parametrize("x", [[2, 0, 0], [0.5, 0, 1], [-0.5, 0, 0], [-3, 0, 1], [-900, 0, 0]])
def test_each_side_of_a_branch_is_kept(x, exported):
    assert_as_eager(exported(nested, ops.ones(3)), nested, np.array(x, np.float32))


def test_a_branch_with_an_open_size_and_weights(exported):
    dense = nn.Dense(4, 2)

    def net(x):
        return dense(x).reshape(len(x), 1, 2) if x.mean() > 0 else ops.zeros((len(x), 1, 2))

    run = exported(net, opened(None, 4))
    for x in floats(3, 4) + 2, floats(5, 4) - 2:
        assert_as_eager(run, net, x)


def test_the_file_fails_where_the_network_raises(exported):
    def net(x):
        if x.min() < 0:
            raise ValueError(f"{x} is negative")
        return x.sqrt()

    run = exported(net, ops.ones(2))
    assert_array_equal(run(np.array([4, 9], "f"))[0], [2, 3])
    with pytest.raises(Exception, match=r"index|indices"):
        run(np.array([4, -9], "f"))


def endless(x):
    while x.sum() < 10:  # here
        x = x * 2
    return x


def unrolled(x):
    total = 0
    for row in x:  # here
        total = total + row
    return total


def large_apart(x):
    if x.shape[0] > 200:
        return x * 2  # here
    return x.exp()  # here


def other_kinds(x):
    return x if x.sum() > 0 else (x, x)  # here


def written_through_numpy(x):
    scale = ops.ones(2)
    scale.asnumpy()[0] = 5  # here
    return x * scale


FROZEN = {
    "item": lambda x: x * x.sum().item(),  # here
    "NumPy": lambda x: Tensor(x.asnumpy() * 2),  # here
    "an int": lambda x: x[: int(x[0, 0])],  # here
    "a draw": lambda x: x * float(ops.rand(1)),  # here
    "a fixed size": lambda x: x.reshape(4, 2),  # here
    "a size of 1 apart": lambda x: x * (2 if len(x) == 1 else 3),  # here
    "a view at size 1": lambda x: x[:, 1:] if x.shape[0] > 1 else x.T[:1].T,  # here
    "a squeeze": lambda x: x.squeeze(),  # here
    "a table of the size": lambda x: x * Tensor(np.linspace(0, 1, len(x)))[:, None],  # here
    "a large size apart": large_apart,
    "a loop on values": endless,
    "a loop over rows": unrolled,
    "other kinds of result": other_kinds,
    "a write through NumPy": written_through_numpy,
}


@pytest.mark.parametrize("net", FROZEN.values(), ids=FROZEN)
def test_what_would_freeze_raises_with_its_line(net, exported, tmp_path):
    with pytest.raises(ValueError, match=r'(?s)For .export.*test_freezing.py", line \d+.*# here'):
        exported(net, opened(None, 2))
    assert list(tmp_path.iterdir()) == []


def test_a_value_from_another_thread_is_refused(exported):
    def net(x):
        made = []
        worker = threading.Thread(target=lambda: made.append(x * 2))
        worker.start()
        worker.join()
        return made[0] + 1

    with pytest.raises(RuntimeError, match="tracing thread"):
        exported(net, ops.ones(2))


def test_values_that_depend_on_nothing_may_be_read(exported):
    def net(x):
        steps = Tensor(0)
        while steps < int(ops.arange(4).sum()):
            x, steps = x + 1, steps + 1
        return x

    assert_array_equal(exported(net, ops.zeros(2))(np.array([1, 2], "f"))[0], [7, 8])


def views_and_writes(x):
    y = x * 1
    row, corner = y[0], y.T[1:, 1:]
    before = row * 1
    corner += 0
    corner.mul_(10)
    y[0, ::2] = -y[1, :2]
    ops.diagonal(y).add_(100)
    return y, row, corner, before


@ms.jit
def cleared(x):
    x[0] = 0
    return x


@pytest.mark.parametrize(
    "net",
    [
        views_and_writes,
        lambda x: (cleared(x), x + 0),
        ms.grad(lambda x: (y := x * 1, z := y * y, y.zero_(), z.sum())[-1]),
    ],
)
def test_writes_reach_what_they_reach_eagerly(net, exported):
    assert_as_eager(exported(net, ops.ones((3, 3))), net, floats(3, 3))


class Stateful(nn.Cell):
    def __init__(self):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(2), nn.Dropout(p=0.5)
        self.calls = Parameter(Tensor(0, ms.int32), "calls", False)
        self.total, self.notes = ops.zeros(2), 0

    def construct(self, x):
        self.calls += 1
        self.total = self.total + x.sum(0)
        self.notes += 1
        return self.drop(ops.ones((50, 50))), self.norm(x)


def test_exporting_changes_nothing(exported):
    net = Stateful().set_train()
    before = {p.name: p.asnumpy().copy() for p in net.get_parameters()}
    ms.set_seed(1)
    run = exported(net, Tensor(floats(4, 2)))
    draws = ops.rand(3).asnumpy()
    ms.set_seed(1)
    assert_array_equal(draws, ops.rand(3).asnumpy())
    for parameter in net.get_parameters():
        assert_array_equal(parameter.asnumpy(), before[parameter.name])
    assert (net.training, net.norm.training, net.notes, net.total.tolist()) == (
        True,
        True,
        0,
        [0, 0],
    )

    dropped, normal = run(x := floats(4, 2) * 3 + 1)
    assert set(dropped.flat) == {0, 2} and 0.9 < dropped.mean() < 1.1
    assert_allclose(normal, (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5), 1e-4)


class Accumulator(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total, self.last = Parameter(ops.zeros(2), "total"), ops.zeros(2)

    def construct(self, x):
        old = self.total * 1, self.last
        if x.sum() > 0:
            ops.assign_add(self.total, x)
        self.last = x
        return *old, self.total


def test_mindir_keeps_state_and_onnx_says_that_it_cannot(tmp_path):
    ms.export(Accumulator(), ops.ones(2), file_name=tmp_path / "sums")
    net = nn.GraphCell(ms.load(tmp_path / "sums.mindir"))
    results = [net(Tensor(x)) for x in ([1.0, 2.0], [-5.0, 0.0], [10.0, 10.0])]
    assert [[y.tolist() for y in result] for result in results] == [
        [[0, 0], [0, 0], [1, 2]],
        [[1, 2], [1, 2], [1, 2]],
        [[1, 2], [-5, 0], [11, 12]],
    ]
    with pytest.raises(ValueError, match="ONNX keeps no state"):
        ms.export(Accumulator(), ops.ones(2), file_name=tmp_path / "sums", file_format="ONNX")


def test_a_precision_is_kept(exported):
    net = nn.SequentialCell(nn.Dense(4, 4), nn.LayerNorm((4,)), nn.GELU()).to_float(ms.float16)
    (found,) = exported(net, opened(None, 4))(x := floats(3, 4))
    assert found.dtype == np.float16
    assert_allclose(found, net(Tensor(x)).asnumpy(), 1e-2, 1e-2)


def test_graph_mode(exported):
    ms.set_context(mode=ms.GRAPH_MODE)
    try:
        assert_as_eager(exported(net := nn.Dense(4, 2), opened(None, 4)), net, floats(3, 4))
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)
