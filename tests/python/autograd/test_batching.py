"""What `vmap` runs at once, and what sends it back to a call for each slice."""

import numpy as np
import pytest

import sporeling as ms
from optable.batched import check_mapped, check_mapped_gradients, looped
from sporeling import Parameter, Tensor, nn, ops


def sample(*shape, seed=0):
    return Tensor(np.random.default_rng(seed).normal(size=shape))


def counted(function):
    def call(*args):
        call.count += 1
        return function(*args)

    call.count = 0
    return call


def fills_zeros(x):
    y = ops.zeros((2, 3), x.dtype)
    row = y[1]
    y[0, 1:] = x[:2]
    row += x * 2
    return y


def writes_through_a_reshape(x):
    y = ops.outer(x, x).T * 2
    copied = y.T.contiguous()
    copied.reshape(-1)[4] = 7
    return y + copied


def writes_to_host_data(x):
    y = Tensor(np.arange(3.0))
    y[1] = x[2]
    return y * x


def checks_its_input(x):
    if not (x.abs() < 100).all():
        raise ValueError
    return x * x


@pytest.mark.parametrize(
    "function",
    [
        fills_zeros,
        writes_through_a_reshape,
        writes_to_host_data,
        checks_its_input,
        lambda x: x * ops.stop_gradient(x),
        lambda x: x * ms._no_grad()(lambda: x.exp())(),
        lambda x: ms.grad(lambda y: (y.sin() * x).sum())(x * 2),
        lambda x: ms.vmap(lambda a: a * x.cos())(x),
        lambda x: ms.jacrev(lambda a: a.softmax(0) * x)(x),
        lambda x: x[x.argmax()] * x[x.argsort()],
    ],
)
def test_a_function_runs_once_and_agrees_with_a_loop(function):
    weights = sample(3, seed=1)
    assert check_mapped(function, [0], [sample(5, 3)], 1e-12)
    assert check_mapped_gradients(lambda x: (function(x) * weights).sum(), [sample(5, 3)], 1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x[0] > 0 else -x,
        lambda x: x * x[0].item(),
        lambda x: x + Tensor(x.asnumpy().cumsum()),
        lambda x: x[x > 0].sum(),
    ],
)
def test_slices_that_take_other_paths_are_each_called(function):
    x = Tensor([[1.0, 2.0], [-3.0, 4.0], [5.0, -6.0]])
    assert not check_mapped(function, [0], [x], 1e-6)


def test_writes_to_older_tensors_happen_once_for_each_slice():
    x = ops.arange(6.0).reshape(3, 2)
    added, replaced = Parameter(ops.zeros(2), "added"), Parameter(ops.zeros(2), "replaced")
    ms.vmap(lambda row: ops.assign_add(added, row))(x)
    ms.vmap(lambda row: replaced.set_data(replaced + row) * 1)(x)
    assert added.tolist() == replaced.tolist() == [6, 9]
    ms.vmap(lambda row: row.mul_(2))(x)
    assert x.tolist() == [[0, 2], [4, 6], [8, 10]]


def test_an_error_of_a_later_slice_is_its_own():
    with pytest.raises(IndexError, match="7"):
        ms.vmap(lambda i: ops.ones(3)[i])(Tensor([0, 1, 7]))


def test_results_share_no_memory():
    x, shared = ops.zeros((2, 3)), ops.zeros(3)
    results = ms.vmap(lambda row: (row, shared, y := row + 0, y))(x)
    for value, y in enumerate(results):
        y.fill_(value + 1)
    assert [y.sum().item() for y in (x, shared, *results)] == [0, 0, 6, 12, 18, 24]


def test_gradients_of_your_own_and_hooks_hold_around_vmap():
    class Tripling(nn.Cell):
        def construct(self, x):
            return x * 1

        def bprop(self, x, out, gradient):
            return (gradient * 3,)

    def hooked(x):
        y = x * 1
        y.register_hook(lambda gradient: gradient * 3)
        return y

    x = ops.ones((4, 2))
    for function in Tripling(), hooked:
        assert ms.grad(lambda t, f=function: ms.vmap(f)(t).sum())(x).tolist() == [[3, 3]] * 4
        assert ms.vmap(ms.grad(lambda t, f=function: f(t).sum()))(x).tolist() == [[3, 3]] * 4


def small_networks():
    return {
        "dense": ([nn.Dense(6, 4), nn.Tanh(), nn.LayerNorm((4,)), nn.Dense(4, 3)], (1, 6)),
        "convolution": (
            [nn.Conv2d(2, 4, 3, has_bias=True), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2)],
            (1, 2, 6, 6),
        ),
        "groups": ([nn.Conv2d(4, 4, 3, group=2), nn.GroupNorm(2, 4)], (2, 4, 5, 5)),
        "transformer": ([nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)], (1, 5, 8)),
    }


@pytest.mark.parametrize("name", small_networks())
def test_each_sample_gets_its_own_gradients_of_the_weights(name):
    layers, shape = small_networks()[name]
    net = nn.SequentialCell(layers)
    gradients = ms.grad(lambda x: net(x).sin().sum(), None, net.trainable_params())
    x = sample(7, *shape).float()
    function = counted(gradients)
    found = ms.vmap(function)(x)
    assert function.count == 1
    for actual, expected in zip(found, looped(gradients, [0], [x]), strict=True):
        np.testing.assert_allclose(actual.asnumpy(), expected.asnumpy(), 1e-3, 1e-4)


def test_a_draw_differs_among_slices_and_its_gradient_follows_it():
    def dropped(x):
        return ms.value_and_grad(lambda t: ops.dropout(t, 0.5).sum())(x)

    function = counted(dropped)
    totals, gradients = ms.vmap(function)(ops.ones((6, 200)))
    assert function.count == 1
    assert totals.tolist() == gradients.sum(1).tolist()
    assert len(set(map(tuple, gradients.tolist()))) == 6


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_rows_of_a_jacobian_share_one_dropout_mask(is_nested):
    attention = nn.MultiheadAttention(4, 2, dropout=0.5).set_train()
    x, direction = sample(3, 1, 4).float(), sample(3, 1, 4, seed=1).float()

    def contracted(t):
        _, pull_back = ms.vjp(lambda u: attention(u, u, u, need_weights=False)[0], t)
        (rows,) = ms.vmap(pull_back)(ops.stack([direction] * 3))
        for row in rows:
            np.testing.assert_allclose(row.asnumpy(), pull_back(direction)[0].asnumpy(), 1e-4, 1e-6)
        return rows.sum()

    (ms.grad(contracted) if is_nested else contracted)(x)


def test_wide_slices_are_taken_in_turns():
    # Each slice holds 16 MiB on its way, and all of them together would hold 640 MiB.
    function = counted(lambda x: (x * ops.rand(2**21)).mean())
    means = ms.vmap(function)(ops.arange(1.0, 41.0)).asnumpy() / np.arange(1, 41)
    assert function.count == 1
    np.testing.assert_allclose(means, 0.5, 1e-2)
    assert len(set(means.round(6).tolist())) > 30
