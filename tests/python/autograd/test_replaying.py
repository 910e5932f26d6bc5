"""`jit(capture_mode="trace")` gives what plain calls give, while its Python runs seldom."""

import copy
import math
import threading

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, mint, nn, ops


def traced(function):
    def counting(*args, **kwargs):
        call.count += 1
        return function(*args, **kwargs)

    call = ms.jit(counting, capture_mode="trace")
    call.count = 0
    return call


def sample(*shape, seed=0, dtype=ms.float32):
    return Tensor(np.random.default_rng(seed).normal(size=shape), dtype)


def assert_equal(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.asnumpy(), expected.asnumpy())


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.scales = [2.0]
        self.shift = Tensor([1.0])

    def construct(self, x):
        return self.body(x) * self.scales[0] + self.shift


CHANGES = {
    "set_data": lambda net: net.body[0].weight.set_data(sample(4, 3, 3, 3)),
    "assign": lambda net: ops.assign(net.body[1].gamma, sample(4)),
    "a write through NumPy": lambda net: net.body[1].beta.asnumpy().fill(3),
    "set_train": lambda net: net.set_train(),
    "an attribute": lambda net: setattr(net, "scales", [3.0]),
    "a member of a list": lambda net: net.scales.__setitem__(0, 5.0),
    "a tensor attribute": lambda net: net.shift.assign_value(Tensor([7.0])),
    "a sub-cell": lambda net: net.body.__setitem__(2, nn.Tanh()),
    "a hook": lambda net: net.body[0].register_forward_hook(lambda cell, x, y: -y),
    "to_float": lambda net: net.to_float(ms.float16),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_cell_shows_in_the_next_call(change):
    net, x = Net(), sample(2, 3, 5, 5)
    call = traced(net)
    for _ in range(5):
        before = call(x)
    assert call.count == 1
    CHANGES[change](net)
    for _ in range(2):
        np.testing.assert_allclose(call(x).asnumpy(), net(x).asnumpy(), 1e-5, 1e-5)
    assert not np.array_equal(call(x).asnumpy(), before.asnumpy())


def test_a_signature_is_more_than_shapes_and_dtypes():
    def function(x, y, number):
        return ops.cat([(x.contiguous() * number).reshape(-1), (1 / (y * 0.0 + number)).ravel()])

    call, x = traced(function), Tensor([[1, 2], [3, 4]])
    for args in [
        (x, x, 1),
        (x, x + 1, 1),
        (x, x, 1.0),
        (x.T, x, 1),
        (x, x, 0.0),
        (x, -x, -0.0),
    ] * 2:
        assert_equal(call(*args), function(*args))


def test_an_argument_is_not_the_same_tensor_captured():
    captured = Tensor([1.0])
    call = traced(lambda pair: pair[0] + captured * 10)
    assert [call([x]).item() for x in (captured, Tensor([2.0]))] == [11, 12]


def test_each_side_of_a_branch_gets_a_trace():
    call = traced(lambda x: x * 2 if x.sum() > 0 else x[x < -1])
    for values in [[1.0, 2.0], [-1.0, -2.0], [3.0, 4.0], [-3.0, -4.0], [-5.0, 0.0]]:
        expected = [2 * v for v in values] if sum(values) > 0 else [v for v in values if v < -1]
        assert call(Tensor(values)).tolist() == expected
    assert call.count == 3


def test_draws_are_those_of_plain_calls():
    attention = nn.MultiheadAttention(4, 2, dropout=0.5).set_train()

    def function(x):
        y = ops.dropout(x, 0.5) + ops.rand(3, 1, 4) - ops.rand(3, 1, 4)
        return ms.grad(lambda t: attention(t, t, t, need_weights=False)[0].sum())(y)

    call, x = traced(function), sample(3, 1, 4)
    ms.set_seed(3)
    expected = [function(x).asnumpy() for _ in range(3)]
    ms.set_seed(3)
    np.testing.assert_allclose([call(x).asnumpy() for _ in range(3)], expected, 1e-5, 1e-6)
    assert call.count == 1


def test_an_error_comes_between_the_writes_around_it():
    first, second = Parameter(Tensor(0.0), "first"), Parameter(Tensor(0.0), "second")

    def function(index):
        ops.assign_add(first, 1)
        _ = ops.ones(3)[index]
        ops.assign_add(second, 1)

    call = traced(function)
    call(Tensor([0]))
    call(Tensor([1]))
    with pytest.raises(IndexError):
        call(Tensor([5]))
    assert (first.item(), second.item(), call.count) == (3, 2, 1)


def test_writes_to_arguments():
    def function(a, b, spared):
        before = b * 1 + 1
        a[:1].add_(10)
        spared[0] = 9
        return before + b + spared

    call = traced(function)
    for _ in range(3):
        x, spared = Tensor([1.0, 2.0]), Tensor([0.0, 0.0])
        assert call(x, x, spared).tolist() == [22, 5]
        assert (x.tolist(), spared.tolist()) == ([11, 2], [0, 0])
    assert call.count == 1


def test_a_result_is_the_callers_own():
    weight = Parameter(Tensor([1.0]), "weight")
    call = traced(lambda: (weight * 2, Tensor([5.0]), (weight + 1).reshape(1, 1)))
    for _ in range(3):
        results = call()
        assert [y.item() for y in results] == [2, 5, 2]
        for y in results:
            y.fill_(0)


def test_four_threads_share_a_trace():
    weight = Parameter(sample(300, 300), "weight")
    call = traced(lambda x: (x @ (weight * 2)).tanh() + 1)
    inputs = [sample(300, 300, seed=i) for i in range(4)]
    found = {}

    def work(i):
        found[i] = [call(inputs[i]) for _ in range(10)]

    call(inputs[0])
    threads = [threading.Thread(target=work, args=(i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i, x in enumerate(inputs):
        for y in found[i]:
            np.testing.assert_allclose(
                y.asnumpy(), ((x @ (weight * 2)).tanh() + 1).asnumpy(), 0, 1e-4
            )


@pytest.mark.parametrize(
    ("function", "given"),
    [
        (lambda x: (x * 1).half().float() + 0, lambda: Tensor([2049.0])),
        (lambda x: (y := x * 1.1 + 0.3) == y.max(), lambda: sample(700, dtype=ms.bfloat16)),
        (lambda x: ops.relu(x * 0) + 1, lambda: Tensor([math.nan, math.inf])),
        (lambda x: (x + 2**40) - 2**40, lambda: sample(5)),
        (lambda x: x * (1 / 3) + 1, lambda: sample(5, dtype=ms.float64)),
        (lambda x: (x.T * 2 + x[0]).lgamma() * x[:, :1] - x, lambda: sample(200, 200)),
        (lambda x: ops.where(x > 0, x.exp(), -x) * x[:, :, :1, :1], lambda: sample(3, 5, 70, 9)),
        (lambda x: (x * 3 + x[..., :1]) // 2 % 5, lambda: (sample(900, 3) * 50).astype(ms.int8)),
        (lambda x: (x.half() * 3 + x[0].half()).sigmoid(), lambda: sample(40, 999)),
    ],
)
def test_fusion_keeps_the_arithmetic(function, given):
    call = traced(function)
    for _ in range(3):
        assert_equal(call(given()), function(given()))
    assert call.count == 1


def test_gradients_of_any_order_after_plain_calls():
    call = traced(lambda x: x**4 * ops.stop_gradient(x))
    for value in 2.0, 3.0, 4.0:
        x = Tensor(value)
        assert call(x).item() == value**5
        assert ms.grad(call)(x).item() == 4 * value**4
        assert ms.grad(ms.grad(call))(x).item() == 12 * value**3
    assert call.count == 2


def optimizers():
    made = {
        name: lambda weights, n=name: getattr(nn, n)(weights, learning_rate=0.01)
        for name in "SGD Adam AdamWeightDecay Adagrad RMSProp Lamb AdaMax Adadelta Rprop".split()
    }
    made["Momentum"] = lambda w: nn.Momentum(w, nn.ExponentialDecayLR(0.1, 0.5, 2), 0.9, 0.1)
    made["listed rates"] = lambda w: nn.SGD(w, [0.1, 0.2, 0.3, 0.01, 0.02, 0.03])
    made["mint AdamW"] = lambda w: mint.optim.AdamW(w, 0.01)
    for name in "SGD Adam AdamW RMSprop NAdam RAdam ASGD Adamax Adagrad".split():
        made[f"experimental {name}"] = lambda w, n=name: getattr(ms.experimental.optim, n)(w, 0.01)
    return made


@pytest.mark.filterwarnings("ignore:For 'jit'")
@pytest.mark.parametrize("name", optimizers())
def test_a_whole_training_step(name):
    def train(net, wrap):
        optimizer = optimizers()[name](net.trainable_params())
        gradients = ms.value_and_grad(
            lambda x: net(x).square().mean(), None, net.trainable_params()
        )

        def step(x):
            loss, found = gradients(x)
            optimizer(found)
            return loss

        step = wrap(step)
        losses = [step(sample(4, 3, 5, 5, seed=i)).item() for i in range(6)]
        return step, losses, [p.asnumpy() for p in net.get_parameters()]

    net = Net().set_train()
    _, *expected = train(copy.deepcopy(net), lambda f: f)
    step, losses, weights = train(net, traced)
    np.testing.assert_allclose(losses, expected[0], 1e-4)
    for actual, wanted in zip(weights, expected[1], strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-3, 1e-5)
    # An optimizer with a schedule learns something of itself in its first step.
    assert step.count <= 2


class Counting(nn.Cell):
    calls = 0

    def construct(self, x):
        self.calls += 1
        return x * self.calls


def reads_after_a_write(total):
    ops.assign_add(total, 1)
    return total * total.item()


@pytest.mark.parametrize(
    ("make", "argument", "why"),
    [
        (lambda: lambda x: x + 1, ops.ones, "other shapes"),
        (lambda: lambda x: x * x.item(), lambda i: Tensor(float(i)), "keeps changing"),
        (Counting, lambda i: Tensor(1.0), "an attribute"),
        (lambda: reads_after_a_write, lambda i: Tensor(float(i)), "after a write"),
        (lambda: lambda x: Tensor(x.asnumpy() * 2), lambda i: Tensor([float(i)]), "NumPy"),
        (lambda: lambda x: x.append(x[0]) or ops.stack(x), lambda i: [Tensor(i)], "a list"),
        (lambda: lambda x: Tensor(x), lambda i: np.array([i]), "ndarray"),
        (
            lambda: (lambda d: lambda x: x + d((2,)))(ops.UniformReal(1)),
            lambda i: Tensor(0.0),
            "seed",
        ),
    ],
)
def test_what_cannot_be_replayed_runs_plainly_and_says_why_once(make, argument, why):
    call, plain = traced(make()), make()
    with pytest.warns(RuntimeWarning, match=why) as warned:
        for i in range(1, 200):
            assert_equal(call(argument(i)), plain(argument(i)))
    assert len(warned) == 1


def test_a_loaded_model_is_replayed_and_follows_its_weights(tmp_path):
    class Branching(Net):
        def construct(self, x):
            y = super().construct(x)
            return (y, x + 1) if x.sum() > 0 else (-y, x)

    net, x = Branching(), sample(2, 3, 5, 5).abs()
    ms.export(net, x, file_name=tmp_path / "net")
    loaded = nn.GraphCell(ms.load(str(tmp_path / "net.mindir")))
    for step, sign in enumerate([1, 1, 1, 1, -1, -1, -1, 1, 1, 1, 1]):
        if step in (3, 10):
            for cell in net, loaded:
                cell.parameters_dict()["body.1.gamma"].set_data(sample(4, seed=step))
        for actual, expected in zip(loaded(x * sign), net(x * sign), strict=True):
            np.testing.assert_allclose(actual.asnumpy(), expected.asnumpy(), 1e-5, 1e-5)


@pytest.mark.filterwarnings("ignore:For 'jit'")
def test_a_captured_tensor_may_get_new_memory():
    factor, history = Tensor([2.0]), Tensor([0.0])
    scaled = traced(lambda x: x * factor)
    growing = traced(lambda x: history.assign_value(ops.cat([history, x])))
    for count in 2, 3, 4:
        assert [scaled(Tensor(1.0)).tolist() for _ in range(2)] == [factor.tolist()] * 2
        factor.assign_value(ops.ones(count))
        growing(ops.ones(1))
    assert (history.tolist(), scaled.count) == ([0, 1, 1, 1], 3)


@pytest.mark.parametrize("kind", [Parameter, Tensor])
def test_new_memory_for_a_tensor_that_is_never_read_is_given_at_each_call(kind):
    last = kind(ops.zeros(1))
    call = traced(lambda x: last.assign_value(x * 2).sum())
    for value in 1.0, 2.0, 3.0:
        last.assign_value(ops.zeros(1))
        call(Tensor([value, value]))
        assert last.tolist() == [2 * value] * 2


def test_a_parameter_of_no_cell_is_followed_to_new_memory():
    rate = Parameter(Tensor(1.0), "rate")
    call = traced(lambda x: x * rate)
    for value in 2.0, 3.0, 4.0:
        rate.set_data(value)
        assert call(Tensor(10.0)).item() == 10 * value
    assert call.count == 1
