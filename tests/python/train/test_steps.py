"""Training steps, loss scaling and mixed precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Parameter, Tensor, amp, boost, nn, ops
from sporeling.boost.grad_accumulation import gradient_accumulation_op, gradient_clear_op


class Times(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(3.0)
        self.calls = 0

    def construct(self, x):
        self.calls += 1
        return self.w * x


def descent(net, **options):
    return nn.SGD(net.trainable_params(), 1.0, **options)


def square_error(output, label):
    return (output - label) ** 2


def test_wrappers():
    net, x, label = Times(), Tensor(2.0), Tensor(1.0)
    assert nn.WithLossCell(net, square_error)(x, label) == 25
    assert nn.WithEvalCell(net, square_error)(x, label) == (25, 6, 1)
    assert nn.WithGradCell(net, square_error, Tensor(2.0))(x, label) == (40,)
    weights = ms.ParameterTuple([net.w])
    assert nn.ForwardValueAndGrad(net, weights, True, True)(x) == (6, ((3,), (2,)))
    nn.ParameterUpdate(net.w)(x)
    assert net.w == 2 and net.w.name == "w"


def test_one_step():
    net = Times()
    step = nn.TrainOneStepCell(net, descent(net, loss_scale=4.0), 4.0, return_grad=True)
    assert step(Tensor(2.0)) == (6, {"w": 8})
    assert (net.w, net.calls) == (1, 1)


def test_a_step_of_the_users_runs_the_network_once():
    class Step(nn.TrainOneStepWithLossScaleCell):
        def construct(self, x):
            loss = self.network(x)
            status, scale = self.start_overflow_check(loss, self.scale_sense)
            grads = self.grad(self.network, self.weights)(x, scale)
            unscale = ops.partial(nn.wrap.loss_scale._grad_scale, scale)
            grads = self.grad_reducer(self.hyper_map(unscale, grads))
            if not self.process_loss_scale(self.get_overflow_status(status, grads)):
                self.optimizer(grads)
            return loss

    net = Times()
    assert Step(net, descent(net), nn.FixedLossScaleUpdateCell(8))(Tensor(2.0)) == 6
    assert (net.w, net.calls) == (1, 1)


OVERFLOWS = [False, True, False, False, False, False]
SCALES = [8, 8, 4, 4, 8, 8]


def test_an_overflow_drops_the_step_and_lowers_the_scale():
    net = Times()
    step = nn.TrainOneStepWithLossScaleCell(
        net, descent(net), nn.DynamicLossScaleUpdateCell(8, 2, 2)
    )
    results = [step(Tensor(1e38 if overflow else 1.0))[1:] for overflow in OVERFLOWS]
    assert results == list(zip(OVERFLOWS, SCALES, strict=True))
    assert net.w == 3 - 5


def test_scalers_and_managers_follow_the_same_rule():
    scaler, manager = amp.DynamicLossScaler(8, 2, 2), amp.DynamicLossScaleManager(8, 2, 2)
    for overflow, scale in zip(OVERFLOWS, SCALES, strict=True):
        assert scaler.scale(Tensor(1.0)) == manager.get_loss_scale() == scale
        scaler.adjust(amp.all_finite([Tensor([1.0, np.inf if overflow else 3e38]), Tensor([1])]))
        manager.update_loss_scale(overflow)
    (half,) = amp.StaticLossScaler(2**17).unscale((Tensor(1024.0, ms.float16),))
    assert (half.item(), half.dtype) == (2**-7, ms.float16)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize(
    ("level", "halved"),
    [("O0", ""), ("O1", "dense"), ("O2", "dense tanh"), ("O3", "dense norm tanh")],
)
def test_levels(level, halved, dtype):
    layers = {"dense": nn.Dense(3, 4), "norm": nn.BatchNorm1d(4), "tanh": nn.Tanh()}
    net, x = nn.SequentialCell(*layers.values()), Tensor(np.eye(3, dtype=np.float32))
    expected, seen = net(x).asnumpy(), {}
    for layer in layers.values():
        layer.register_forward_hook(lambda cell, _, y: seen.update({cell: y.dtype}))
    y = amp.auto_mixed_precision(net, level, dtype)(x)
    assert [name for name, layer in layers.items() if seen[layer] is dtype] == halved.split()
    assert y.dtype is ms.float32 and {p.dtype for p in net.get_parameters()} == {ms.float32}
    assert_allclose(y.asnumpy(), expected, atol=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"level": "O1"},
        {"level": "O2"},
        {"level": "O2", "cast_model_type": ms.bfloat16},
        {"level": "O3", "loss_scale_manager": amp.FixedLossScaleManager()},
    ],
)
def test_training_in_half_precision_converges(options):
    ms.set_seed(0)
    x = Tensor(np.random.randn(32, 3), ms.float32)
    net = nn.SequentialCell(nn.Dense(3, 8), nn.BatchNorm1d(8), nn.Dense(8, 1))
    optimizer = nn.Momentum(net.trainable_params(), 0.02, 0.5)
    step = amp.build_train_network(net, optimizer, nn.MSELoss(), **options)
    for _ in range(60):
        step(x, x[:, :1] - x[:, 1:2])
    assert nn.MSELoss()(net(x), x[:, :1] - x[:, 1:2]) < 0.01


def test_gradient_accumulation():
    net = Times()
    accumulate = boost.GradientAccumulation(2, descent(net))
    weights = [(accumulate(None, (Tensor(g),)), net.w.item())[1] for g in (1.0, 3.0, 5.0, 7.0)]
    assert weights == [3, 1, 1, -5]
    assert gradient_accumulation_op(4, net.w, Tensor(8.0)) == -3
    assert gradient_clear_op(net.w) == 0


class Tracking(nn.Dense):
    def __init__(self):
        super().__init__(1, 1, "ones", "zeros")
        self.register_buffer("largest", Tensor([0.0]))

    def construct(self, x):
        ops.assign(self.largest, ops.maximum(self.largest, x.max()))
        return super().construct(x)


def test_a_step_that_overflows_spoils_no_statistic():
    net = nn.SequentialCell(Tracking(), nn.BatchNorm1d(1))
    optimizer = nn.SGD(net.trainable_params())
    step = nn.TrainOneStepWithLossScaleCell(net, optimizer, Tensor(2.0)).set_train()
    assert not step(Tensor([[1.0], [3.0]]))[1]
    assert step(Tensor([[np.inf], [3.0]]))[1]
    assert (net[0].largest.item(), net[1].moving_mean.item()) == pytest.approx((3, 0.2))


def test_instance_statistics_stay_finite_in_a_hand_written_step():
    norm = nn.InstanceNorm1d(1).set_train()
    ms.grad(norm)(Tensor([[[np.nan, 1.0]]]))
    assert (norm.moving_mean.item(), norm.moving_variance.item()) == (0, 1)


@pytest.mark.parametrize(
    "lower",
    [lambda step: ms.amp.auto_mixed_precision(step, "O3"), lambda s: s.to_float(ms.float16)],
)
def test_a_lower_precision_never_reaches_the_update(lower):
    net = nn.Dense(1, 1, "ones", has_bias=False)
    step = nn.TrainOneStepCell(net, nn.Adagrad(net.trainable_params(), 3.0, 1e-5))
    lower(step)(Tensor([[1.0]]))
    assert net.get_flags()["fp16"]
    assert net.weight.item() == pytest.approx(1 - 1e-5 / 2, abs=2e-7)
