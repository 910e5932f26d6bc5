"""Custom gradients, hooks and recomputation."""

import weakref

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, _core, nn, ops

X = Tensor([1.0, 2.0])


class Square(nn.Cell):
    def construct(self, x):
        return x * x


def test_bprop_replaces_the_gradient_and_differentiates_again():
    class Odd(Square):
        def bprop(self, x, out, dout):
            return (dout * out * x,)

    assert Odd()(X).tolist() == [1, 4]
    assert ms.grad(Odd())(X).tolist() == [1, 8]
    # out * x, with the custom derivative of `out`: x**3 * x + x**2.
    assert ms.grad(ms.grad(Odd()))(X).tolist() == [2, 20]


def test_bprop_with_weights_and_with_a_wrong_count():
    class Scaled(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = Parameter(X)

        def construct(self, x):
            return x * self.w

        def bprop(self, x, out, dout):
            return (dout * 7,), {self.w: dout * 9}

    class Wrong(Square):
        def bprop(self, x, out, dout):
            return dout, dout

    net = Scaled()
    assert [g.tolist() for g in ms.grad(net, 0, net.w)(X)] == [[7, 7], [9, 9]]
    with pytest.raises(TypeError, match=r"Wrong.*one gradient for each"):
        ms.grad(Wrong())(X)


def test_insert_gradient_of_and_hook_backward():
    seen = Parameter(X)

    def keep_and_double(gradient):
        seen.set_data(gradient)
        return gradient * 2

    assert ms.grad(lambda x: ops.InsertGradientOf(keep_and_double)(x) * 3)(X).tolist() == [6, 6]
    assert seen.tolist() == [3, 3]
    hook = ops.HookBackward(lambda gradients: gradients[0] + 1)
    assert ms.grad(lambda x: hook(x) * 3)(X).tolist() == [4, 4]


def test_tensor_hooks():
    def f(x):
        y = x * 3
        y.register_hook(lambda g: g * 10)
        return y + y

    assert ms.grad(f)(X).tolist() == [60, 60]
    w = Parameter(X)
    with w.register_hook(ops.neg):
        assert w.hooks() == [ops.neg]
        assert ms.grad(lambda: w * w, None, w)().tolist() == [-2, -4]
        assert ms.grad(lambda x: x * 2)(w).tolist() == [-2, -2]
    assert ms.grad(lambda: w * w, None, w)().tolist() == [2, 4]
    assert w.hooks() == []


def test_a_copy_has_hooks_of_its_own():
    w = Parameter(X)
    w.register_hook(ops.neg)
    twin = w.clone()
    twin.register_hook(ops.abs)
    assert (w.hooks(), twin.hooks()) == ([ops.neg], [ops.abs])


def test_cell_hooks():
    net, seen = Square(), []
    assert net(X).tolist() == [1, 4]
    handles = [
        net.register_forward_pre_hook(lambda cell, args: args[0] + 1),
        net.register_forward_hook(lambda cell, args, output: output * 10),
        net.register_backward_pre_hook(lambda cell, arriving: (arriving[0] * 2,)),
        net.register_backward_hook(lambda cell, leaving, arriving: seen.extend(leaving + arriving)),
    ]
    value, gradient = ms.value_and_grad(net)(X)
    assert (value.tolist(), gradient.tolist()) == ([40, 90], [80, 120])
    assert [g.tolist() for g in seen] == [[80, 120], [20, 20]]
    for handle in handles:
        handle.remove()
    assert ms.grad(net)(X).tolist() == [2, 4]


def test_recompute_finds_what_the_block_captures():
    w = Parameter(X)

    def f(x):
        outside = x * w
        return ms.recompute(lambda a: (a * a * w * outside, a), x)

    # x**3 * w**2 + x
    assert [g.tolist() for g in ms.grad(f, 0, w)(X)] == [[4, 49], [2, 32]]
    assert ms.grad(ms.grad(f))(X).tolist() == [6, 48]


def test_recompute_repeats_dropout_and_updates_statistics_once():
    def run(recomputed):
        ms.set_seed(1)
        net = nn.SequentialCell(nn.Dense(4, 4), nn.BatchNorm1d(4), nn.Dropout(p=0.5)).set_train()
        net.recompute(recomputed)
        gradients = ms.grad(net, None, net.trainable_params())(ops.randn(8, 4))
        return [x.asnumpy() for x in (*gradients, *net.get_parameters(), ops.randn(2))]

    for recomputed, kept in zip(run(True), run(False), strict=True):
        np.testing.assert_array_equal(recomputed, kept)


def test_recompute_updates_a_buffer_once():
    net = Square()
    net.register_buffer("calls", Tensor(0))
    net.register_forward_hook(lambda cell, args, output: cell.calls.add_(1) * 0 + output)
    assert ms.grad(lambda x: ms.recompute(net, x))(X).tolist() == [2, 4]
    assert net.calls.item() == 1


def test_recompute_keeps_no_inner_value():
    def inner_value_survives(call):
        inner = []

        def block(x):
            # A tensor holds the array that it borrows, so the array shows whether it is held.
            array = np.ones(2, np.float32)
            inner.append(weakref.ref(array))
            kept = Tensor.from_numpy(array)
            return _core.attach_rule("Keep", [x], [x], lambda *a, kept=kept: a[2], False)[0]

        survived = []
        ms.grad(lambda x: (call(block, x), survived.append(inner[0]() is not None)))(X)
        return survived[0]

    assert inner_value_survives(lambda block, x: block(x))
    assert not inner_value_survives(ms.recompute)


def test_recompute_refuses_an_input_that_changed():
    def f(x):
        y = x * 1
        result = ms.recompute(Square(), y)
        y[0] = 0
        return result

    with pytest.raises(RuntimeError, match="changed in place"):
        ms.grad(f)(X)
