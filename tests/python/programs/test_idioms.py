"""Habits of MindSpore programs that cross the parts of the package."""

import copy
import importlib

import numpy as np
import pytest
from sporeling.ops._grad.grad_base import bprop_getters

import sporeling as ms
from sporeling import Parameter, Tensor, nn, ops


def vector(*values):
    return Tensor(values, ms.float32)


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(vector(2, 3))

    def construct(self, x):
        return x * self.weight


class MasksItsInput(Scale):
    def construct(self, x):
        x[0] = 7
        return x * self.weight


def test_a_graph_program_may_write_to_a_differentiated_input(graph_mode):
    assert ms.grad(MasksItsInput())(vector(1, 1)).tolist() == [0, 3]


def test_set_grad_leaves_the_inputs_writable():
    net, x = MasksItsInput().set_grad(), vector(1, 1)
    assert net(x).tolist() == [14, 3]
    assert ops.GradOperation(get_by_list=True)(net)(x)[0].tolist() == [7, 1]


def test_a_kept_forward_is_dropped_when_weights_are_replaced():
    net, x = Scale().set_grad(), vector(1, 1)
    net(x)
    net.weight.set_data(vector(4, 5))
    net.weight.set_data(vector(6, 7))
    assert ms.grad(net)(x).tolist() == [6, 7]


def test_a_weight_may_be_assigned_by_subscript_while_differentiated():
    net = Scale()

    def clamped(x):
        net.weight[0] = 1
        return net(x)

    of_x, of_weight = ms.grad(clamped, 0, net.weight)(vector(4, 5))
    assert (of_x.tolist(), of_weight.tolist()) == ([1, 3], [4, 5])


def test_keyword_inputs_get_gradients():
    gradients = ops.GradOperation(get_all=True)(lambda a, b: a * b)(vector(2), b=vector(3))
    assert [g.item() for g in gradients] == [3, 2]


def test_a_backup_of_a_parameter_survives_set_data():
    weight = Parameter(vector(1, 2))
    array, value = weight.asnumpy(), weight.value()
    weight.set_data(vector(3, 4))
    assert (array.tolist(), value.tolist(), weight.tolist()) == ([1, 2], [1, 2], [3, 4])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_independent_and_passes_gradients(duplicate):
    x = vector(1, 2)
    duplicate(x)[0] = 9
    assert x.tolist() == [1, 2]
    assert ms.grad(lambda x: duplicate(x) * 2)(x).tolist() == [2, 2]


def test_counters_of_either_shape_add_up():
    step = Parameter(Tensor(1, ms.int32))
    ops.AssignAdd()(step, Tensor([2], ms.int32))
    assert (step.shape, step.item()) == ((), 3)


@pytest.mark.parametrize(("scale", "flags"), [(1.0, 0), (2.0**16, 8)])
def test_the_npu_status_reports_an_overflowing_gradient(scale, flags):
    net = Scale().to_float(ms.float16)
    status = ops.NPUAllocFloatStatus()()
    ops.NPUClearFloatStatus()(status)
    ms.grad(lambda x: net(x).astype(ms.float32) * scale, None, net.weight)(vector(1, 1))
    ops.NPUGetFloatStatus()(status)
    assert status.sum().item() == flags


class Times(ops.PrimitiveWithInfer):
    @ops.prim_attr_register
    def __init__(self, factor):
        pass


class TimesByMethods(Times):
    def vm_impl(self, x):
        return Tensor(x.asnumpy() * self.factor)

    def get_bprop(self):
        return lambda x, out, dout: (dout * self.factor,)


ops.vm_impl_registry.register(Times)(lambda op: lambda x: Tensor(x.asnumpy() * op.factor))
bprop_getters.register(Times)(lambda op: lambda x, out, dout: (dout * op.factor,))


@pytest.mark.parametrize("kind", [Times, TimesByMethods])
def test_an_operator_written_in_python(kind):
    operator = kind(3)
    value, gradient = ms.value_and_grad(operator)(vector(2))
    assert (value.item(), gradient.item()) == (6, 3)
    assert (ops.get_vm_impl_fn(operator) is None) == (kind is TimesByMethods)


def test_a_function_with_its_own_backward():
    class Cube(ms._Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.save_for_backward(x * factor)
            sign = x.sign()
            ctx.mark_non_differentiable(sign)
            return Tensor(np.power(x.asnumpy(), 3) * factor), sign

        @staticmethod
        def backward(ctx, of_cube, of_sign):
            assert ctx.needs_input_grad == (True, False)
            return of_cube * ctx.saved_tensors[0] + of_sign, None

    assert ms.grad(lambda x: Cube.apply(x, 5))(vector(2)).item() == 10


@pytest.mark.parametrize(
    "path",
    [
        "ops.function.grad.grad_func.grad",
        "ops._primitive_cache._get_cache_prim",
        "ops.signature.make_sig",
        "common.jit_config.JitConfig",
        "nn.grad.Jvp",
        "train.metrics.accuracy.Accuracy",
        "dataset.core.config.get_seed",
    ],
)
def test_deep_module_paths(path):
    module, _, name = path.rpartition(".")
    assert callable(getattr(importlib.import_module(f"sporeling.{module}"), name))


@pytest.mark.parametrize("counts_steps", [False, True])
def test_a_hand_written_optimizer_of_either_generation_follows_its_schedule(counts_steps):
    class Descent(nn.Optimizer):
        target = nn.Optimizer.target.setter(lambda self, value: self._set_base_target(value))

        def construct(self, gradients):
            ops.assign_sub(self.parameters[0], self.get_lr() * gradients[0])
            if counts_steps:
                self.assignadd(self.global_step, self.global_step_increase_tensor)

    weight = Parameter(vector(0))
    optimizer = Descent([1.0, 10.0, 100.0], [weight])
    optimizer.target = "Ascend"
    assert optimizer.target == "Ascend"
    for _ in range(3):
        optimizer((vector(1),))
    assert weight.item() == -111


def test_layers_offer_their_primitives_to_subclasses():
    x, norm = Tensor([[1.0, 3.0]]), nn.LayerNorm((2,))
    np.testing.assert_allclose(norm.layer_norm(x, norm.gamma, norm.beta)[0], [[-1, 1]], 1e-6)
    assert nn.Softmax(0).softmax(x).tolist() == [[1, 1]]
    assert nn.Dropout(p=0.25).dropout.keep_prob == 0.75


def test_dropout_can_be_switched_off_afterwards():
    dropout = nn.Dropout(p=0.9).set_train()
    dropout.p = 0
    assert dropout(ops.ones(8)).tolist() == [1] * 8


def test_the_executor_switches_recording_off_and_on():
    executor = ms.common.api._pynative_executor

    def square(x):
        for _ in range(2):
            executor.set_enable_grad(False)
        constant = x * 1
        assert not executor.grad_flag()
        executor.set_enable_grad(True)
        return constant * x

    assert ms.grad(square)(vector(3)).item() == 3


def test_the_helpers_of_hand_written_layers():
    shapes = [p.shape for p in nn.RNNCellBase(2, 3, True, 4).get_parameters()]
    assert shapes == [(12, 2), (12, 3), (12,), (12,)]
    for mode, padding in [("valid", 0), ("same", 0), ("pad", 1)]:
        layer = nn.Conv1dTranspose(1, 1, 3, 2, mode, padding, dilation=2)
        flags = (mode == name for name in ("valid", "same", "pad"))
        length = nn._deconv_output_length(*flags, 5, 3, 2, 2, 2 * padding)
        assert layer(ops.ones((1, 1, 5))).shape == (1, 1, length)


def test_the_rarer_validators():
    validator = ms._checkparam
    assert validator._check_3d_int_or_tuple("stride", 2, "Conv", ret_five=True) == (1, 1, 2, 2, 2)
    assert validator.check_axis_in_range(-1, 3) == 2
    with pytest.raises(ValueError, match="a b"):
        validator.check_str_by_regular("a b")
    with pytest.raises(TypeError, match="sizes"):
        validator.check_element_type_of_iterable("sizes", (1, 2.0), [int])


def test_a_graph_program_resets_a_counter_with_a_number(graph_mode):
    class Accumulation(ms.boost.GradientAccumulation):
        def construct(self, grads):
            add = ops.partial(ms.boost.gradient_accumulation_op, self._max_accumulation_step)
            self.hyper_map(add, self._grad_accumulation, grads)
            self._accumulation_step += 1
            if self._accumulation_step == self._max_accumulation_step:
                self.optimizer(self._grad_accumulation)
                self._accumulation_step = 0

    weight = Parameter(vector(0), "weight")
    accumulate = Accumulation(2, nn.SGD([weight], 1.0))
    accumulate((vector(2),))
    accumulate((vector(4),))
    assert (weight.item(), accumulate._accumulation_step.item()) == (-3, 0)


def test_callbacks_are_told_that_nothing_is_sunk():
    seen = []
    note = ms.LambdaCallback(on_train_end=lambda c: seen.append(c.original_args()))
    data = ms.dataset.NumpySlicesDataset((np.ones((1, 2), "float32"),) * 2)
    net = Scale()
    ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(1, data, note, True)
    assert seen[0].dataset_sink_mode is False


def test_no_shape_is_open():
    assert not ops.is_sequence_value_unknown((2, 3)) and not ops.is_sequence_shape_unknown((2, 3))
