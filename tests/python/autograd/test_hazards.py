"""The ways in which tapes give wrong gradients. Expected values are worked out by hand."""

import threading

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, _core, mint, nn, ops


def gradient(function, *values):
    positions = tuple(range(len(values)))
    result = ms.grad(function, positions)(*(Tensor(v, ms.float32) for v in values))
    return result.tolist() if len(values) == 1 else [g.tolist() for g in result]


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda y: y.__setitem__(0, 0),
        lambda y: y[:1].__setitem__(0, 0),
        lambda y: y.mul_(0),
        lambda y: y.asnumpy().fill(0),
        lambda y: y.storage().copy_(ops.zeros(2).storage()),
    ],
)
def test_saved_value_that_is_overwritten_keeps_its_old_gradient(overwrite):
    def f(x):
        y = x.exp()
        total = y.sum()
        overwrite(y)
        return total

    assert gradient(f, [0, 1]) == pytest.approx([1, np.e])


def test_a_value_saved_twice_keeps_its_dtype_when_numpy_reads_it_as_bits():
    def f(x):
        y = x * x
        x.asnumpy()
        return y

    assert ms.grad(f)(Tensor([1.5, 2], ms.bfloat16)).tolist() == [3, 4]


def test_saved_weight_and_shared_array_may_be_overwritten():
    w, array = Parameter(Tensor([2.0, 3.0])), np.array([5, 7], np.float32)

    def f(x):
        y = x * w * Tensor.from_numpy(array)
        w.set_data(w * 100)
        array.fill(0)
        return y

    assert gradient(f, [1, 1]) == [10, 21]


def test_in_place_updates_stay_on_the_tape():
    def assigned(x):
        y = x * 1
        y[0] = 3 * x[1]
        return y.sum()

    def halved(x):
        loss = x.sum()
        loss *= 0.5
        return loss

    def through_views(x):
        y = ops.zeros((2, 2))
        column = y.T[0]
        y[1][0] = x[0] * 5
        y[0].add_(x)
        return column * Tensor([1.0, 10.0])

    def with_repeats(x):
        y = ops.zeros(2)
        y[[0, 0]] = x
        return y

    assert gradient(assigned, [1, 2]) == [0, 4]
    assert gradient(halved, [1, 2]) == [0.5, 0.5]
    assert gradient(through_views, [1, 2]) == [51, 0]
    assert gradient(with_repeats, [1, 2]) == [0, 1]
    with pytest.raises(RuntimeError, match="in place"):
        gradient(lambda x: x[0].add_(1), [1, 2])


@pytest.mark.parametrize(
    ("layer", "slopes"),
    [
        (mint.nn.ReLU6, [0, 0, 0]),
        (mint.nn.Hardtanh, [0, 1, 0]),
        (mint.nn.ELU, [np.exp(-2), 1 / np.e**0.5, 1]),
        (mint.nn.SiLU, [(1 + np.exp(-x) * (1 + x)) / (1 + np.exp(-x)) ** 2 for x in (-2, -0.5, 7)]),
    ],
)
def test_an_activation_in_place_has_the_slope_at_its_input(layer, slopes):
    found = gradient(lambda x: layer(inplace=True)(x * 1), [-2, -0.5, 7])
    assert found == pytest.approx(slopes, 1e-5)


def test_repeated_indices():
    assert gradient(lambda w: w[[0, 0, 2]].sum(), [1, 2, 3]) == [2, 0, 1]
    ids = np.random.default_rng(0).integers(0, 7, 50_000)
    table = nn.Embedding(7, 8)
    found = ms.grad(table, None, table.embedding_table)(Tensor(ids))
    np.testing.assert_array_equal(found, np.bincount(ids)[:, None].repeat(8, 1))


def test_gradients_share_no_buffer():
    assert gradient(lambda a, b: (a + b).sum() + (2 * a).sum(), [1], [1]) == [[3], [1]]
    x, sens = Tensor([3.0]), Tensor([1.0])
    both = ms.grad(lambda a, b: a * a * b, (0, 1))
    assert [[g.tolist() for g in both(x, x)] for _ in range(2)] == [[[18], [9]]] * 2
    assert ms.grad(lambda a: a * x)(x).tolist() == [3]
    first, second = ops.GradOperation(True, sens_param=True)(lambda a, b: a + b)(x, x, sens)
    first[0] = 9
    assert (second.tolist(), sens.tolist()) == ([1], [1])


def test_edges_of_derivatives():
    assert gradient(lambda x: x**2 + abs(x) + x**0, 0) == 0
    assert gradient(lambda x, y: x**y, 0, 2) == [0, 0]
    assert gradient(lambda x: x.prod(), [0, 5]) == [5, 0]
    assert gradient(lambda x: ops.cumprod(x, 0), [2, 0, 5]) == [1, 12, 0]
    assert gradient(lambda x: x.max(), [2, 2]) == [0.5, 0.5]
    assert gradient(lambda x: ops.where(x > 0, x, np.nan)[0], [1, -1]) == [1, 0]


def test_higher_orders():
    assert gradient(ms.grad(lambda x: x**3), 2) == 12
    assert gradient(ms.grad(ms.grad(lambda x: x**4)), 2) == 48
    # The inner query must treat x as a constant, and the outer one still see it.
    assert gradient(lambda x: x * ms.grad(lambda y: x * y)(x), 3) == 6


def test_an_exception_leaves_no_state():
    class Failing(nn.Cell):
        def construct(self, x):
            return x * 2

        def bprop(self, x, out, dout):
            raise KeyError("in bprop")

    def failing(x):
        raise KeyError("in forward")

    for function in (failing, ms.grad(failing), Failing(), ms.grad(Failing())):
        with pytest.raises(KeyError):
            gradient(function, 1)
        assert not _core.is_recording()
        assert gradient(lambda x: x * x, 3) == 6


def test_deep_graphs_need_no_stack():
    def chain(x):
        for _ in range(1_000_000):
            x = -x
        return x

    def doubling(x):
        for _ in range(100):
            x = x + x
        return x

    def work():
        results.extend([gradient(chain, 1), gradient(doubling, 0)])
        ms.vjp(chain, Tensor(1.0))

    results = []
    previous = threading.stack_size(256 << 10)
    thread = threading.Thread(target=work)
    thread.start()
    threading.stack_size(previous)
    thread.join()
    assert results == [1, 2.0**100]


class ElementCounter:
    def __init__(self):
        self.written = 0

    def before_op(self, name):
        pass

    def after_op(self, name, inputs, outputs):
        self.written += sum(x.size for x in outputs)


def read_rows(x):
    return [x[t] * 2 for t in range(len(x))]


def write_rows(x):
    y = ops.zeros_like(x)
    for t in range(len(x)):
        y[t] = x[t] + y[t - 1]
    return y


@pytest.mark.parametrize("loop", [read_rows, write_rows])
def test_slicing_is_linear(loop):
    def elements_written(steps):
        _core.swap_observer(counter := ElementCounter())
        try:
            ms.grad(loop)(ops.ones((steps, 4)))
        finally:
            _core.swap_observer(None)
        return counter.written

    assert elements_written(1000) <= 11 * elements_written(100)
