"""A backward pass shows each weight's gradient as soon as nothing can add to it."""

import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling._autograd.recording import Recording


def announced(function, weights):
    shown = []
    grads = Recording(function, (), (), weights).announced_gradients(
        weights, lambda i, grad: shown.append((i, grad.dtype, grad.tolist()))
    )
    assert all((grads[i].dtype, grads[i].tolist()) == (dtype, g) for i, dtype, g in shown)
    return [(i, values) for i, _, values in shown]


@pytest.mark.parametrize("dtype", [ms.float32, ms.float16])
def test_a_weight_comes_once_after_its_earliest_use(dtype):
    a, b, c = (Parameter(Tensor(value, dtype)) for value in (2, 3, 5))
    # a * a * b * c, of which the product with b is the first to be computed
    assert announced(lambda: b * 1 * a * c * a, [a, b, c]) == [(2, 12), (0, 60), (1, 20)]


def test_frozen_unused_hooked_and_sparse_weights_are_not_shown():
    frozen, unused, hooked, plain = (Parameter(Tensor(2.0), requires_grad=i > 0) for i in range(4))
    hooked.register_hook(lambda grad: grad * 10)
    lookup = nn.EmbeddingLookup(5, 1)
    weights = [frozen, unused, hooked, lookup.embedding_table, plain]
    shown = announced(lambda: frozen * hooked * plain + lookup(Tensor([1])).sum(), weights)
    assert shown == [(4, 4)]


def test_a_gradient_within_the_function_counts():
    w = Parameter(Tensor(3.0))
    slope = ms.grad(lambda x: w * w * x)
    assert announced(lambda: slope(Tensor(1.0)) + w, [w]) == [(0, 7)]


def test_the_listeners_error_leaves_the_pass():
    w = Parameter(Tensor(3.0))
    with pytest.raises(ZeroDivisionError):
        Recording(lambda: w * w, (), (), [w]).announced_gradients([w], lambda i, grad: 1 / i)
    assert ms.grad(lambda: w * w, None, w)().item() == 6
