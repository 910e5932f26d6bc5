"""The shapes of gradient queries' answers. Expected values are worked out by hand."""

import pickle

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, ParameterTuple, Tensor, nn, ops


def plain(result):
    if isinstance(result, tuple | list):
        return tuple(map(plain, result))
    return result.tolist() if isinstance(result, Tensor) else result


class Product(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor(5.0))
        self.unused = Parameter(Tensor([1.0, 1.0]))
        self.calls = 0

    def construct(self, x, y):
        self.calls += 1
        return x * y * self.w


X, Y = Tensor(2.0), Tensor(3.0)


@pytest.mark.parametrize("sens", [None, 10.0])
@pytest.mark.parametrize("get_all", [False, True])
@pytest.mark.parametrize("get_by_list", [False, True])
def test_grad_operation(get_all, get_by_list, sens):
    net, k = Product(), sens or 1
    of_inputs, of_weights = (15 * k, 10 * k), (6 * k, [0, 0])
    expected = {
        (False, False): 15 * k,
        (True, False): of_inputs,
        (False, True): of_weights,
        (True, True): (of_inputs, of_weights),
    }[get_all, get_by_list]
    query = ops.GradOperation(get_all, get_by_list, sens is not None)
    gradient = query(net, ParameterTuple(net.trainable_params()))
    assert plain(gradient(X, Y, *([Tensor(sens)] if sens else []))) == expected


def test_grad_operation_leaves_out_what_is_no_input():
    every = ops.GradOperation(get_all=True)
    assert plain(every(lambda k, pair, x: k * pair[0] * x)(4, (X, Y), Y)) == (8,)
    assert plain(every(lambda pair, x: pair[0] * x)(ms.mutable((X, Y)), Y)) == ((3, 0), 2)
    assert ops.GradOperation()(lambda: X)() == ()


def test_positions_weights_and_ids():
    net = Product()
    assert plain(ms.grad(net, (1,))(X, Y)) == 10
    assert plain(ms.grad(net, (1, 0))(X, Y)) == (10, 15)
    assert plain(ms.grad(net, None, net.w)(X, Y)) == 6
    assert plain(ms.value_and_grad(net, weights=[net.w])(X, Y)) == (30, (15, (6,)))
    found = ms.grad(net, (0, 1), [net.w], return_ids=True)(X, Y)
    assert plain(found) == (((0, 15), (1, 10)), (("w", 6),))
    assert plain((ms.get_grad(found, 1), ms.get_grad(found, net.w))) == (10, 6)
    with pytest.raises(RuntimeError, match="no gradient"):
        ms.get_grad(found, net.unused)
    with pytest.raises(ValueError, match="both be None"):
        ms.grad(net, None)


def test_frozen_weight_gets_zeros():
    net = Product()
    net.w.requires_grad = False
    assert plain(ms.grad(net, None, net.w)(X, Y)) == 0


def test_several_outputs_and_aux():
    def both(x):
        return x * x, x * 10

    assert plain(ms.grad(both)(X)) == 14
    assert plain(ms.grad(both, has_aux=True)(X)) == (4, (20,))
    assert plain(ops.GradOperation(sens_param=True)(both)(X, (Y, X))) == 32
    with pytest.raises(ValueError, match="has_aux"):
        ms.grad(lambda x: x, has_aux=True)(X)
    with pytest.raises(ValueError, match="2 outputs"):
        ops.GradOperation(sens_param=True)(both)(X, Y)
    with pytest.raises(ValueError, match=r"sens.*\(2,\)"):
        ops.GradOperation(sens_param=True)(lambda x: x * 2)(X, Tensor([1.0, 2.0]))


def test_control_flow_stop_gradient_and_no_grad():
    def doubled_until_large(x):
        while x < 10:
            x = x * 2
        return x

    def partly_recorded(x):
        with ms._no_grad():
            frozen = x * x
        return frozen * x * ops.stop_gradient(x)

    assert plain(ms.grad(doubled_until_large)(X)) == 8
    assert plain(ms.grad(partly_recorded)(X)) == 8


def test_set_grad_forward_is_reused_once_and_only_if_nothing_changed():
    net = Product().set_grad()
    gradient = ops.GradOperation(get_by_list=True)(net, ParameterTuple([net.w]))
    net(X, Y)
    assert (plain(gradient(X, Y)), net.calls) == ((6,), 1)
    assert (plain(gradient(X, Y)), net.calls) == ((6,), 2)
    net(X, Y)
    assert (plain(gradient(Y, Y)), net.calls) == ((9,), 4)
    net(X, Y)
    net.w.set_data(Tensor(7.0))
    assert (plain(ms.grad(net)(X, Y)), net.calls) == (21, 6)


def test_vjp_and_jvp():
    def f(a, b):
        return a * a * b, a + b

    value, pull_back = ms.vjp(f, X, Y)
    assert plain(value) == (12, 5)
    assert plain(pull_back(Tensor(1.0), Tensor(0.0))) == (12, 4)
    assert plain(pull_back((Tensor(0.0), Tensor(2.0)))) == (2, 2)
    assert plain(ms.jvp(f, (X, Y), (Tensor(1.0), Tensor(10.0)))) == ((12, 5), (52, 11))
    assert plain(ms.jvp(f, (X, Y), (X, X), has_aux=True)) == (12, 32, 5)
    assert plain(ops.linearize(f, (X, Y))[1](X, X)) == (32, 4)
    assert plain(nn.Jvp(f)(X, Y, (X, X))[1]) == (32, 4)
    assert plain(nn.Vjp(f)(X, Y, (X, X))[1]) == (26, 10)


@pytest.mark.parametrize("jacobian", [ms.jacrev, ms.jacfwd])
def test_jacobians(jacobian):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    x = Tensor([1.0, 2.0, 3.0])
    of_matrix, of_x = jacobian(lambda m, v: m @ v, (0, 1))(Tensor(matrix), x)
    np.testing.assert_array_equal(of_x, matrix)
    np.testing.assert_array_equal(of_matrix, np.eye(2)[:, :, None] * [1, 2, 3])
    hessian = jacobian(ms.grad(lambda v: v**3))(x)
    np.testing.assert_array_equal(hessian, np.diag([6, 12, 18]))


def test_vmap():
    rows = Tensor([[1.0, 2.0], [3.0, 4.0]])
    assert plain(ms.vmap(lambda a, b: a * b, (1, None), 0)(rows, X)) == [[2, 6], [4, 8]]
    assert plain(ms.vmap(ms.grad(lambda a: a * a))(rows)) == [[2, 4], [6, 8]]


def test_unlisted_weights_are_those_used_in_their_order():
    a, b, frozen = (Parameter(Tensor([v]), requires_grad=v > 0) for v in (2.0, 3.0, -1.0))
    gradients = ops.GradOperation(get_by_list=True)(lambda: (b * frozen * b, a))()
    assert [g.item() for g in gradients] == [-6, 1]


def test_a_weight_passed_as_an_argument_has_both_gradients_and_one_run_of_its_hook():
    w = Parameter(Tensor([2.0]))
    w.register_hook(lambda g: 10 * g)
    assert [g.item() for g in ms.grad(lambda v: v * v + w, 0, w)(w)] == [40, 50]


def test_set_data_gives_new_memory_and_keeps_the_weight_in_every_scope():
    w = Parameter(Tensor([2.0]), "w")

    def f(x):
        view, before = w[:], w * w * x
        with ms._no_grad():
            w.set_data(Tensor([3.0]))
        w.set_data(w + 2)
        assert view.item() == 2
        return before + w * w * x

    assert ms.grad(f, None, w)(Tensor(1.0)).item() == 4 + 10
    w.set_data(Tensor([2.0]))
    assert ms.grad(lambda: ms.grad(f)(Tensor(1.0)) + w, None, w)().item() == 4 + 10 + 1


def test_data_is_a_constant_on_the_same_memory():
    w = Parameter(Tensor([2.0]), "w")
    early = w.data
    gradients = ms.grad(lambda x: (x * w).data * x * w * early, 0, w)(Tensor([3.0]))
    assert [g.item() for g in gradients] == [24, 36]
    w.data.mul_(2)
    w.data += 1
    assert (w.item(), w.data.name) == (5, "w")
    w.data.set_data(Tensor([7.0]))
    assert w.item() == pickle.loads(pickle.dumps(w.data)).item() == 7


def test_setting_elements_after_stop_gradient_spares_the_input():
    def f(x):
        y = x.exp()
        target, earlier = (pair := ops.stop_gradient({"y": y[1:]}))["y"], pair["y"][0]
        target[0][1] = 2 * x[0, 0]
        assert target.tolist() == [[1, 0]] and earlier.tolist() == [1, 1]
        return y.sum() + (target * y[1:]).sum() + earlier.sum()

    value, gradient = ms.value_and_grad(f)(ops.zeros((2, 2)))
    assert (value.item(), gradient.tolist()) == (7, [[3, 1], [2, 1]])


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("use", [lambda x: x * 1, lambda x: x[:1], lambda x: x[Tensor([0])]])
def test_the_gradients_of_many_uses_of_a_half_are_summed_in_float32(dtype, use):
    def f(x):
        y = x + 0
        return [use(y) for _ in range(4096)]

    gradient = ms.grad(f)(ops.ones(2, dtype))
    assert (gradient.dtype, gradient[0].item()) == (dtype, 4096)
