"""Custom gradients and hooks."""

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops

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
    assert [g.tolist() for g in seen] == [[80, 120], [2, 2]]
    for handle in handles:
        handle.remove()
    assert ms.grad(net)(X).tolist() == [2, 4]


def test_a_backward_hook_leaves_the_callers_list_as_the_cell_left_it():
    class Collect(nn.Cell):
        def construct(self, parts):
            parts.append(parts[0] * 3)
            return parts[1] + parts[0]

    net, seen = Collect(), []
    net.register_backward_hook(lambda cell, leaving, arriving: seen.extend(leaving))

    def f(x):
        parts = [first := x * 2]
        y = net(parts)
        assert parts[0] is first and len(parts) == 2
        return y + parts[0]

    assert (ms.grad(f)(X).tolist(), seen[0].tolist()) == ([10, 10], [4, 4])


def test_a_hook_that_a_forward_hook_registers_serves_that_call():
    net, seen = Square(), []
    net.register_forward_hook(
        lambda cell, *_: cell.register_backward_hook(lambda *args: seen.append(args[2][0])) and None
    )
    ms.grad(lambda x: net(x) * 4)(X)
    assert [g.tolist() for g in seen] == [[4, 4]]


def test_hooks_run_for_an_unused_weight_and_are_listed_inside_a_query():
    idle, seen = Parameter(X), []
    idle.register_hook(lambda g: g + 1)

    def f(x):
        (y := x * 2).register_hook(ops.neg)
        seen.append(y.hooks())
        return y

    assert [g.tolist() for g in ms.grad(f, 0, idle)(X)] == [[-2, -2], [1, 1]]
    assert seen == [[ops.neg]]
    with pytest.raises(RuntimeError, match="requires_grad"):
        idle.requires_grad_(False).register_hook(ops.neg)


def test_a_bprop_may_come_and_go_after_a_call():
    class Late(Square):
        pass

    net = Late()
    assert ms.grad(net)(X).tolist() == [2, 4]
    Late.bprop = lambda self, x, out, dout: (-dout,)
    assert ms.grad(net)(X).tolist() == [-1, -1]
    del Late.bprop
    assert ms.grad(net)(X).tolist() == [2, 4]


def test_bprop_takes_keywords_in_the_order_of_the_parameters():
    class Mix(nn.Cell):
        def construct(self, a, scale=3, b=None):
            return a + scale * b

        def bprop(self, a, scale, b, out, dout):
            return dout, None, scale * dout

    gradients = ms.grad(lambda a, b: Mix()(b=b, a=a), (0, 1))(X, X)
    assert [g.tolist() for g in gradients] == [[1, 1], [3, 3]]


def function(forward, backward):
    members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Own", (ms._Function,), members).apply


def cube_by_its_square(ctx, x):
    ctx.square = x * x
    return ctx.square * x


def exp_through_numpy(ctx, x):
    ctx.save_for_backward(y := Tensor(np.exp(x.asnumpy())))
    return y


def square_by_its_input(ctx, x):
    ctx.save_for_backward(None, x)
    return x * x


@pytest.mark.parametrize(
    ("forward", "slope", "curvature"),
    [
        (cube_by_its_square, lambda ctx: 3 * ctx.square, [6, 12]),
        (exp_through_numpy, lambda ctx: ctx.saved_tensors[0], np.exp([1, 2])),
        (square_by_its_input, lambda ctx: 2 * ctx.saved_tensors[1], [2, 2]),
    ],
)
def test_what_a_function_keeps_has_its_old_value_and_a_derivative(forward, slope, curvature):
    own = function(forward, lambda ctx, g: g * slope(ctx))

    def spoiling(x):
        y = own(x=(inner := x * 1))
        total = y.sum()
        inner[:] = y[:] = 100
        return total

    np.testing.assert_allclose(ms.grad(spoiling)(X), ms.grad(own)(X))
    np.testing.assert_allclose(ms.grad(ms.grad(spoiling))(X), curvature, 1e-6)


def test_the_gradients_of_a_function_keep_their_places():
    def forward(ctx, count, x):
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(x)
        return count, 2 * x, x, 3 * x

    arrived = []
    own = function(forward, lambda ctx, *g: arrived.extend(g) or (None, 3 * g[3]))
    assert ms.grad(lambda x: sum(own(7, x)[2:]))(X).tolist() == [3, 3]
    assert [g is None for g in arrived] == [True, True, True, False]
    with pytest.raises(TypeError, match="Tensor for input 0"):
        ms.grad(lambda x: function(forward, lambda ctx, *g: (g[3], None))(7, x)[3])(X)


def test_a_function_that_overwrites_a_view_changes_the_history_of_its_base():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(5)

    def f(x):
        y = x * 1
        function(forward, lambda ctx, g: 5 * g)(y[1:])
        return y

    assert [v.tolist() for v in ms.value_and_grad(f)(X)] == [[1, 10], [1, 5]]


def test_what_a_cell_keeps_for_its_bprop_has_a_derivative():
    class Cube(nn.Cell):
        def construct(self, x):
            self.square = x * x
            return self.square * x

        def bprop(self, x, out, dout):
            return (3 * self.square * dout,)

    assert ms.grad(ms.grad(Cube()))(X).tolist() == [6, 12]


@pytest.mark.parametrize(
    "hand_back", [ops.InsertGradientOf(lambda g: g), function(lambda _, x: x, lambda _, g: g)]
)
def test_a_write_to_an_input_that_was_handed_back_reaches_its_history(hand_back):
    def f(x):
        y = x * 1
        hand_back(y)[0] = 5 * x[1]
        return y

    assert [v.tolist() for v in ms.value_and_grad(f)(X)] == [[10, 2], [0, 6]]
