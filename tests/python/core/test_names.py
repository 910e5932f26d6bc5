"""Names that are refused, and small ones that have no row in the op table."""

import importlib
import subprocess
import sys

import numpy as np
import pytest

import sporeling as ms
from sporeling import mint, ops
from sporeling._facade._refused import REFUSED


@pytest.mark.parametrize("owner", REFUSED)
def test_every_refused_name_imports_and_says_why(owner):
    classes = (ms.nn.Cell, ms.Model, ms.Parameter, ms.Tensor, ms.UntypedStorage)
    holder = {cls.__name__: cls for cls in classes}.get(owner) or importlib.import_module(owner)
    for reason, names in REFUSED[owner].items():
        for name in names.split():
            with pytest.raises(NotImplementedError) as caught:
                getattr(holder, name)()()
            assert str(caught.value) == f"'{name}' is not provided: {reason}."


def test_modules_of_refused_names_import_under_the_switch():
    source = """
from mindspore.nn.probability.bijector import Exp
from mindspore.train.quant import quant
import mindspore as ms
assert ms.nn.probability.bijector.Exp is Exp and not hasattr(ms.train.quant, "other")
ms.rewrite.SymbolTree.create("net")
"""
    command = [sys.executable, "-c", f"import sporeling.compat as c; c.install(){source}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "NotImplementedError: 'SymbolTree' is not provided" in done.stderr


def test_ops_has_other_names_for_functions_of_mint():
    x = ms.Tensor([[[1.0, 3.0], [0.0, 4.0]]])
    assert ops.diff_ext(x, dim=1).tolist() == [[[-1, 1]]]
    assert ops.einsum_ext("bii", x).tolist() == [5]
    assert ops.baddbmm_ext(x, x, x, beta=0).tolist() == [[[1, 15], [0, 16]]]
    assert ops.adaptive_avg_pool2d_ext(x, 1).item() == 2
    assert ops.mse_loss_ext(x, x + 2).item() == ops.float_power_ext(x, 2).min().item() + 4 == 4
    assert ops.isnan_ext(x / x).tolist() == [[[False, False], [True, False]]]
    assert ops.bernoulli_ext(x.sign()).tolist() == [[[1, 1], [0, 1]]]
    assert ops.inplace_sigmoid(x) is x
    assert x[0, 1, 0] == 0.5


def test_scipy_inverts_integers_as_float64():
    inverse = ms.scipy.linalg.inv(ms.Tensor([[1, 2], [3, 4]]))
    np.testing.assert_allclose(inverse.asnumpy(), [[-2, 1], [1.5, -0.5]], 1e-12)


def test_frombuffer_shares_what_can_be_written():
    memory = bytearray([1, 0, 2, 0, 3, 0])
    x = ms.frombuffer(memory, dtype=ms.int16, count=1, offset=2)
    memory[2] = 7
    assert (x.tolist(), x.get_bytes()) == ([7], bytes([7, 0]))


def test_hints_about_a_tensors_memory_change_nothing():
    x = ms.Tensor([1.0])
    x.data_sync(True)
    x.flush_from_cache()
    assert x.pin_memory().requires_grad_().set_const_arg() is x
    assert (x.is_pinned(), x.is_shared(), x.is_meta, x.const_arg) == (False, False, False, True)


def test_names_of_the_runtime_are_at_the_top_level_and_in_common():
    assert ms.get_current_device() == ("CPU", 0)
    assert (ms.synchronize, ms.empty_cache) == (ms.runtime.synchronize, ms.runtime.empty_cache)
    assert ms.common.recompute is ms.recompute


def test_statistics_of_parts_join_to_those_of_the_whole():
    x = np.random.default_rng(0).normal(size=(5, 3, 2))
    parts = [mint.batch_norm_stats(ms.Tensor(part), 0.1) for part in (x[:1], x[1:])]
    running = [ops.ones(3, ms.float64), ops.ones(3, ms.float64)]
    joined = mint.batch_norm_gather_stats_with_counts(
        ms.Tensor(x),
        *map(ops.stack, zip(*parts, strict=True)),
        *running,
        0.25,
        0.1,
        ms.Tensor([2, 8]),
    )
    mean, variance = x.mean((0, 2)), x.var((0, 2))
    expected = [mean, (variance + 0.1) ** -0.5, 0.75 + mean / 4, 0.75 + variance * 10 / 9 / 4]
    np.testing.assert_allclose([y.asnumpy() for y in (*joined, *running)], expected)


def test_seed_starts_the_default_generator_from_a_number_that_it_returns():
    picked = ms.seed()
    drawn = ops.rand(4).tolist()
    assert ms.seed() != picked
    ms.manual_seed(picked)
    assert ops.rand(4).tolist() == drawn


def test_pytorchs_habits_get_advice():
    net, loss = ms.nn.Dense(1, 1), ms.Tensor(1.0)
    optimizers = ms.nn.SGD(net.trainable_params()), ms.mint.optim.SGD(net.trainable_params(), 0.1)
    for owner, name, advice in [
        (loss, "backward", "value_and_grad"),
        (net.weight, "grad", "value_and_grad"),
        (net, "eval", r"set_train\(False\)"),
        (net, "parameters", "trainable_params"),
        *((optimizer, "step", r"optimizer\(grads\)") for optimizer in optimizers),
    ]:
        assert name not in dir(owner)
        with pytest.raises(AttributeError, match=f"no attribute '{name}'.*{advice}"):
            getattr(owner, name)


def test_a_program_may_use_those_names_itself():
    class Evaluates:
        def eval(self):
            return "mine"

    class Net(ms.nn.Cell, Evaluates):
        pass

    (net := Net()).parameters = ms.nn.ReLU()
    assert (net.eval(), list(net.name_cells())) == ("mine", ["parameters"])
