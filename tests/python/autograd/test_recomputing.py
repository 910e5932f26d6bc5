"""A recomputed block has the gradient of a plain one, in less memory."""

import random
import subprocess
import sys

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, mint, nn, ops

X = Tensor([1.0, 2.0])


class Square(nn.Cell):
    def construct(self, x):
        return x * x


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


class Busy(nn.Cell):
    """Draws from every source, and changes state of every kind."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(2, 8, 3)
        self.gain = Parameter(Tensor([1.5]), requires_grad=False)
        self.generator, self.noise = ms.Generator(), ops.UniformReal(seed=2)
        self.own, self.calls = np.random.default_rng(0), 0

    def construct(self, x):
        self.calls += 1
        ops.assign_add(self.gain, 0.5)
        y = ops.pad(self.convolution(x), (1, 0)).tanh() * self.gain * self.calls
        y = y * mint.rand(5, generator=self.generator) * self.noise((5,)) * random.random()
        flat = y.reshape(2, -1)
        self.side = flat.square().sum()
        flat[:, 3] = x.mean() * self.own.random()
        with ms._no_grad():
            scale = y.abs().max()
        slope = ms.grad(lambda v: v.sin().sum())(y)
        return ms.recompute(ops.dropout, (y / scale).exp(), 0.3) * slope


@pytest.mark.parametrize("order", [1, 2])
def test_the_second_run_sees_what_the_first_saw_and_changes_nothing(order):
    def run(recomputed):
        ms.set_seed(4)
        net, x = Busy(), ops.randn(2, 2, 4, 4)
        net.recompute(recomputed)

        def loss(x):
            inner = x * 1
            total = net(inner).sum() + net.side + net(inner).square().sum()
            inner[0] = 0
            ops.assign(net.convolution.weight, 0)
            return total

        def penalty(x):
            return ms.grad(loss)(x).square().sum()

        gradients = ms.grad(loss if order == 1 else penalty, 0, net.convolution.weight)(x)
        return [*gradients, net.gain, Tensor(net.calls), net.noise((2,)), ops.rand(2)]

    for recomputed, plain in zip(run(True), run(False), strict=True):
        assert plain.any()
        np.testing.assert_allclose(recomputed, plain, 1e-5, 1e-6)


def test_a_kept_tape_answers_twice():
    _, pull_back = ms.vjp(lambda x: ms.recompute(lambda v: (v.exp(), (2 * v) ** 2), x), X)
    assert pull_back(0 * X, X)[0].tolist() == [8, 32]
    np.testing.assert_allclose(pull_back(X, 0 * X)[0], [np.e, 2 * np.e**2], 1e-6)


def test_inner_values_are_not_kept():
    program = """
import sys, sporeling as ms
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
def block(x):
    for _ in range(5):
        x = ms.ops.dropout(ms.ops.pad(x, (1, -1)).tanh(), 0.1).sin()
    return x
def net(x):
    for _ in range(8):
        x = ms.recompute(block, x) if sys.argv[1] else block(x)
    return x
x, before = ms.ops.ones(1 << 19), peak()
ms.grad(net)(x)
print((peak() - before) / x.nbytes)"""
    recomputed, plain = (
        float(subprocess.check_output([sys.executable, "-c", program, flag])) for flag in ("1", "")
    )
    assert plain > 80 and recomputed < 30
