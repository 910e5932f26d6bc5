"""Each optimizer against its published rule in NumPy, and what the base class adds to all."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from numpy import abs, maximum, sign, sqrt, where
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import Parameter, Tensor, mint, nn, ops
from sporeling.experimental import optim

# A rule gets the state (the weight `w`, and `a`, `b`, `c` from zero), the gradient and the step.
RULES = {}


def rule(*sources):
    return lambda function: RULES.update(dict.fromkeys(sources, function))


def moments(s, g, beta2=0.999):
    s.a, s.b = 0.9 * s.a + 0.1 * g, beta2 * s.b + (1 - beta2) * g * g


@rule("nn.Momentum(p, 0.1, 0.9, 0.2)", "optim.SGD(p, 0.1, 0.9, 0, 0.2)")
def _(s, g, t):
    s.a = 0.9 * s.a + g + 0.2 * s.w
    s.w -= 0.1 * s.a


@rule("nn.Momentum(p, 0.1, 0.9, use_nesterov=True)", "nn.SGD(p, 0.1, 0.9, nesterov=True)")
def _(s, g, t):
    s.a = 0.9 * s.a + g
    s.w -= 0.1 * (g + 0.9 * s.a)


@rule("nn.SGD(p, 0.1, 0.9, 0.3)", "mint.optim.SGD(p, 0.1, 0.9, 0.3)")
def _(s, g, t):
    s.a = g if t == 1 else 0.9 * s.a + 0.7 * g
    s.w -= 0.1 * s.a


@rule("nn.SGD(p, 0.1, 0.0, 0.3)", "optim.SGD(p, 0.1, 0, 0.3)")
def _(s, g, t):
    s.w -= 0.1 * g


@rule("optim.SGD(p, 0.1, weight_decay=0.2, maximize=True)")
def _(s, g, t):
    s.w += 0.1 * (g - 0.2 * s.w)


@rule(
    *(f"nn.{name}(p, 0.1, eps=0.01)" for name in ("Adam", "LazyAdam", "AdamOffload")),
    "optim.Adam(p, 0.1, eps=0.01)",
)
def _(s, g, t):
    moments(s, g)
    s.w -= 0.1 * sqrt(1 - 0.999**t) / (1 - 0.9**t) * s.a / (sqrt(s.b) + 0.01)


@rule("nn.Adam(p, 0.1, 0.9, 0.5, use_amsgrad=True)", "optim.Adam(p, 0.1, (0.9, 0.5), amsgrad=True)")
def _(s, g, t):
    moments(s, g, 0.5)
    s.c = maximum(s.c, s.b)
    s.w -= 0.1 * sqrt(1 - 0.5**t) / (1 - 0.9**t) * s.a / sqrt(s.c)


@rule("mint.optim.Adam(p, 0.1, eps=0.01, weight_decay=0.2)")
def _(s, g, t):
    moments(s, g + 0.2 * s.w)
    s.w -= 0.1 * s.a / (1 - 0.9**t) / (sqrt(s.b / (1 - 0.999**t)) + 0.01)


@rule(*(f"{name}(p, 0.1, eps=0.01)" for name in ("optim.AdamW", "mint.optim.FusedAdamW")))
def _(s, g, t):
    moments(s, g)
    s.w -= 0.1 * (s.a / (1 - 0.9**t) / (sqrt(s.b / (1 - 0.999**t)) + 0.01) + 0.01 * s.w)


@rule("nn.AdamWeightDecay(p, 0.1, weight_decay=0.2)")
def _(s, g, t):
    moments(s, g)
    s.w -= 0.1 * (s.a / (sqrt(s.b) + 1e-6) + 0.2 * s.w)


@rule("nn.AdaMax(p, 0.1)", "optim.Adamax(p, 0.1)")
def _(s, g, t):
    s.a, s.b = 0.9 * s.a + 0.1 * g, maximum(0.999 * s.b, abs(g))
    s.w -= 0.1 / (1 - 0.9**t) * s.a / s.b


@rule("nn.Lamb(p, 0.1, weight_decay=0.2)")
def _(s, g, t):
    moments(s, g)
    update = s.a / (1 - 0.9**t) / (sqrt(s.b / (1 - 0.999**t)) + 1e-6) + 0.2 * s.w
    s.w -= 0.1 * norm(s.w) / norm(update) * update


@rule("optim.NAdam(p, 0.1)")
def _(s, g, t):
    mu = 0.9 * (1 - 0.5 * 0.96 ** (0.004 * np.arange(1, t + 2)))
    moments(s, g)
    move = (1 - mu[-2]) * g / (1 - mu[:-1].prod()) + mu[-1] * s.a / (1 - mu.prod())
    s.w -= 0.1 * move / sqrt(s.b / (1 - 0.999**t))


@rule("optim.RAdam(p, 0.1, (0.9, 0.9))")
def _(s, g, t):
    moments(s, g, 0.9)
    rho = 19 - 2 * t * 0.9**t / (1 - 0.9**t)
    factor = (
        sqrt((rho - 4) * (rho - 2) * 19 / (15 * 17 * rho) * (1 - 0.9**t) / s.b) if rho > 5 else 1
    )
    s.w -= 0.1 * s.a / (1 - 0.9**t) * factor


@rule("nn.Adagrad(p, 0.3, 0.1)", "optim.Adagrad(p, 0.1, initial_accumulator_value=0.3)")
def _(s, g, t):
    s.a += g * g
    s.w -= 0.1 * g / sqrt(s.a + 0.3)


@rule("nn.ProximalAdagrad(p, 0.3, 0.1, 2.0, 0.4)")
def _(s, g, t):
    s.a += g * g
    rate = 0.1 / sqrt(s.a + 0.3)
    moved = s.w - rate * g
    s.w = sign(moved) * maximum(abs(moved) - 2 * rate, 0) / (1 + 0.4 * rate)


@rule("nn.FTRL(p, 0.3, 0.1, -0.5, 2.0, 0.4)")
def _(s, g, t):
    s.b += g - (sqrt(s.a + 0.3 + g * g) - sqrt(s.a + 0.3)) / 0.1 * s.w
    s.a += g * g
    s.w = where(abs(s.b) > 2, (2 * sign(s.b) - s.b) / (sqrt(s.a + 0.3) / 0.1 + 0.8), 0)


@rule("nn.Adadelta(p, epsilon=0.01)", "optim.Adadelta(p, eps=0.01)")
def _(s, g, t):
    s.a = 0.9 * s.a + 0.1 * g * g
    update = sqrt((s.b + 0.01) / (s.a + 0.01)) * g
    s.b = 0.9 * s.b + 0.1 * update**2
    s.w -= update


@rule("nn.RMSProp(p, 0.1, 0.9, 0.5, 0.01, centered=True)")
def _(s, g, t):
    moments(s, g, 0.9)
    s.c = 0.5 * s.c + 0.1 * g / sqrt(s.b + 0.9**t - s.a**2 + 0.01)
    s.w -= s.c


@rule("optim.RMSprop(p, 0.1, 0.9, 0.01, momentum=0.5)")
def _(s, g, t):
    moments(s, g, 0.9)
    s.c = 0.5 * s.c + g / (sqrt(s.b) + 0.01)
    s.w -= 0.1 * s.c


@rule("nn.Rprop(p, 0.1, step_sizes=(0.03, 0.13))", "optim.Rprop(p, 0.1, step_sizes=(0.03, 0.13))")
def _(s, g, t):
    s.b = np.clip((0.1 if t == 1 else s.b) * where(g * s.a > 0, 1.2, 1), 0.03, 0.13)
    s.b = maximum(where(g * s.a < 0, s.b / 2, s.b), 0.03)
    s.a = where(g * s.a < 0, 0, g)
    s.w -= s.b * sign(s.a)


@rule("nn.ASGD(p, 0.1, 0.5)", "optim.ASGD(p, 0.1, 0.5)")
def _(s, g, t):
    s.w -= 0.1 / (1 + 0.05 * (t - 1)) ** 0.75 * (g + 0.5 * s.w)


@rule("nn.LARS(nn.Momentum(p, 0.1, 0.9, 0.2), coefficient=0.5)")
def _(s, g, t):
    s.a = 0.9 * s.a + 0.5 * norm(s.w) / (norm(g) + 0.2 * norm(s.w) + 1e-5) * (g + 0.2 * s.w)
    s.w -= 0.1 * s.a


@rule("nn.AdaFactor(p)")
def _(s, g, t):
    keep = 1 - t**-0.8
    s.a = keep * s.a + (1 - keep) * (g * g).mean(1, keepdims=True)
    s.b = keep * s.b + (1 - keep) * (g * g).mean(0)
    update = g / sqrt(s.a / s.a.mean() * s.b)
    update *= 0.01 * sqrt(np.mean(s.w**2)) / max(sqrt(np.mean(update**2)), 1)
    s.c = 0.9 * s.c + 0.1 * update
    s.w -= s.c


NAMES = {"nn": nn, "optim": optim, "mint": mint}
START, *GRADIENTS = np.random.default_rng(0).normal(size=(9, 3, 5)).astype(np.float32)


def build(source, dtype=ms.float32):
    weight = Parameter(Tensor(START, dtype), "w")
    return weight, eval(source, {**NAMES, "p": [weight]})


@pytest.mark.parametrize("source", RULES)
def test_rule(source):
    weight, optimizer = build(source)
    state = SimpleNamespace(w=START.astype(float), a=0.0, b=0.0, c=0.0)
    for step, gradient in enumerate(GRADIENTS, 1):
        optimizer((Tensor(gradient),))
        RULES[source](state, gradient.astype(float), step)
        assert_allclose(weight.asnumpy(), state.w, rtol=1e-4, atol=1e-5, err_msg=f"step {step}")


@pytest.mark.parametrize("source", RULES)
def test_parameters_hold_the_whole_state(source):
    weight, optimizer = build(source)
    for gradient in GRADIENTS[:4]:
        optimizer((Tensor(gradient),))
    resumed_weight, resumed = build(source)
    assert ms.load_param_into_net(resumed, optimizer.parameters_dict()) == ([], [])
    copied = copy.deepcopy(optimizer)
    for each in optimizer, resumed, copied:
        each((Tensor(GRADIENTS[4]),))
    assert_array_equal(resumed_weight.asnumpy(), weight.asnumpy())
    assert_array_equal(copied.parameters[0].asnumpy(), weight.asnumpy())


@pytest.mark.parametrize("source", RULES)
def test_half_precision_stays_close_and_finite(source):
    gradient = GRADIENTS[0] * (abs(GRADIENTS[0]) > 0.5)
    results = []
    for dtype in ms.float32, ms.float16:
        weight, optimizer = build(source, dtype)
        optimizer((Tensor(gradient, dtype),))
        assert weight.dtype is dtype
        results.append(weight.asnumpy())
    assert_allclose(results[1], results[0], atol=5e-3, equal_nan=False)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
@pytest.mark.parametrize("source", RULES)
def test_state_of_narrow_weights_is_that_of_float32_ones(source, dtype):
    (narrow, optimizer), (wide, reference) = build(source, dtype), build(source)
    for gradient in GRADIENTS[:3]:
        tiny = Tensor(gradient * 1e-4, dtype)
        wide.set_data(narrow)
        optimizer((tiny,))
        reference((tiny.float(),))
    assert_allclose(narrow.tolist(), wide.tolist(), 2**-7, 1e-6, equal_nan=False)
    for found, wanted in zip(optimizer.get_parameters(), reference.get_parameters(), strict=True):
        if found is not narrow:
            assert_allclose(found.asnumpy(), wanted.asnumpy(), 1e-4, err_msg=found.name)


@pytest.mark.parametrize("dtype", [ms.float16, ms.bfloat16])
def test_a_checkpoint_with_narrow_state_loads_strictly(dtype):
    _, optimizer = build("nn.Adam(p)", dtype)
    values = optimizer.parameters_dict() | {"moment1.w": Parameter(Tensor(START, dtype))}
    assert ms.load_param_into_net(optimizer, values, True) == ([], [])
    assert optimizer.moment1[0].tolist() == Tensor(START, dtype).tolist()
    with pytest.raises(RuntimeError):
        ms.load_param_into_net(build("nn.Adam(p)")[1], {"moment1.w": values["moment1.w"]}, True)


def test_a_fused_step_on_long_strided_halves():
    start, gradient = np.random.default_rng(1).normal(size=(2, 70, 33)).astype(np.float16)
    weight, velocity = Tensor(start.T.copy()).T, ops.ones(start.shape)
    ops.ApplyMomentum()(weight, velocity, 0.5, Tensor(gradient), 0.25)
    assert_array_equal(velocity.asnumpy(), gradient.astype(np.float32) + 0.25)
    assert_allclose(weight.asnumpy(), start - 0.5 * velocity.asnumpy(), 1e-3, 1e-6)


@pytest.mark.parametrize("source", RULES)
def test_integer_weights_are_refused(source):
    weight, optimizer = build(source, ms.int32)
    with pytest.raises(TypeError, match="floating"):
        optimizer((Tensor(GRADIENTS[0] * 9, ms.int32),))
    assert_array_equal(weight.asnumpy(), START.astype(np.int32))


@pytest.mark.parametrize("source", RULES)
def test_a_weight_is_listed_once(source):
    tied, other = ones("tied", "other")
    with pytest.raises(ValueError, match="'tied' twice"):
        eval(source, {**NAMES, "p": [tied, other, tied]})


@pytest.mark.parametrize("method", ["decay_weight", "gradients_centralization", "scale_grad"])
@pytest.mark.parametrize("kind", [nn.SGD, nn.Adam, nn.RMSProp, nn.FTRL, nn.ASGD])
def test_a_replaced_method_prepares_the_gradients(kind, method):
    def flip(self, gradients):
        return tuple(-g for g in gradients)

    subclassed = type("Climber", (kind,), {method: flip})(ones("w"))
    patched, plain = kind(ones("w")), kind(ones("w"))
    setattr(patched, method, flip.__get__(patched))
    for optimizer, gradient in (subclassed, 3.0), (patched, 3.0), (plain, -3.0):
        optimizer((Tensor([gradient] * 2),))
    assert firsts(subclassed.parameters) == firsts(patched.parameters) == firsts(plain.parameters)


@pytest.mark.parametrize("kind", [nn.SGD, nn.Adagrad])
@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, [3, 2]),
        ({"decay_flags": [False, True]}, [2, 3]),
        ({"exec_weight_decay": False}, [2, 2]),
        ({"weight_decay": 12.0}, [5, 2]),
        ({"need_scale": False}, [12, 8]),
        ({"reciprocal_scale": Tensor(0.5)}, [6, 4]),
        ({"optim_filter": (False, True)}, [0, 2]),
        ({"get_lr": lambda: (2.0, 3.0)}, [6, 6]),
    ],
)
def test_settings_are_read_at_each_step(kind, settings, steps):
    weights = ones("w", "gamma")
    frozen_sums = {"accum": 1.0, "update_slots": False} if kind is nn.Adagrad else {}
    optimizer = kind(weights, learning_rate=1.0, weight_decay=1.0, loss_scale=4.0, **frozen_sums)
    optimizer([Tensor([-4.0, -4.0]), Tensor([0.0, 0.0])])
    for name, value in settings.items():
        setattr(optimizer, name, value)
    optimizer([Tensor([8.0, 8.0])] * 2)
    assert_allclose(1 - np.array(firsts(weights)), steps)


def test_a_decoupled_decay_can_be_switched_on():
    weights = ones("w", "gamma")
    optimizer = nn.AdamWeightDecay(weights, 0.5)
    optimizer.weight_decay = Tensor(0.5)
    optimizer([Tensor([0.0, 0.0])] * 2)
    assert firsts(weights) == [0.75, 1]


def test_rprop_obeys_its_limits_by_name():
    weights = ones("w")
    optimizer = nn.Rprop(weights, 0.5)
    optimizer.step_size_max = 0.25
    optimizer([Tensor([1.0, 1.0])])
    assert firsts(weights) == [0.75]


@pytest.mark.parametrize("counts_steps", [False, True])
def test_a_schedule_follows_updates_and_not_calls(counts_steps):
    class OnRequest(nn.Optimizer):
        def construct(self, gradient, updates):
            rate = self.get_lr()
            if updates:
                ops.assign_sub(self.parameters[0], rate * gradient)
                if counts_steps:
                    self.assignadd(self.global_step, self.global_step_increase_tensor)

    weights = ones("w")
    optimizer = OnRequest([1.0, 10.0, 100.0, 1000.0], weights)
    for updates in False, False, True, False, True, True:
        optimizer(Tensor([1.0, 1.0]), updates)
    assert firsts(weights) == [-110]


def ones(*names, shape=(2,)):
    return [Parameter(np.ones(shape, np.float32), name) for name in names]


def firsts(weights):
    return [weight.asnumpy().flat[0] for weight in weights]


def test_state_has_mindspores_names_and_shapes():
    def state(optimizer):
        return {p.name: p.shape for p in optimizer.get_parameters()}

    common = {"global_step": (1,), "learning_rate": (), "w": (2,)}
    assert state(nn.Momentum(ones("w"), 0.1, 0.9)) == common | {"momentum": (), "moments.w": (2,)}
    assert state(nn.AdamWeightDecay(ones("w"))) == common | {"adam_m.w": (2,), "adam_v.w": (2,)}
    powers = {"beta1_power": (), "beta2_power": ()}
    assert state(nn.Adam(ones("w"))) == common | powers | {"moment1.w": (2,), "moment2.w": (2,)}


@pytest.mark.parametrize("optimizer", [nn.FTRL, nn.AdaFactor])
def test_some_optimizers_decay_norm_parameters_too(optimizer):
    results = []
    for decay in 0.0, 0.2:
        weights = ones("bias", "bn.gamma")
        optimizer(weights, weight_decay=decay)([Tensor([8.0, 8.0])] * 2)
        results.append(firsts(weights))
    assert results[1][0] == results[1][1] != results[0][1]


def test_a_flat_list_spares_norm_parameters_and_the_loss_scale_spares_the_decay():
    weights = ones("bias", "bn.gamma", "bn.beta")
    nn.SGD(weights, 0.5, weight_decay=0.2, loss_scale=8.0)([Tensor([8.0, 8.0])] * 3)
    assert_allclose(firsts(weights), [0.4, 0.5, 0.5], rtol=1e-6)


def test_the_flags_of_a_flat_list_follow_the_names_for_subclasses_that_keep_their_own_decay():
    optimizer = nn.Optimizer(0.1, ones("w", "gamma"))
    assert (optimizer.decay_flags, optimizer.exec_weight_decay) == ((True, False), False)


def test_groups_have_their_own_rates_and_decays_and_order():
    a, gamma, c = ones("a", "gamma", "c")
    groups = [
        {"params": [a, gamma], "weight_decay": nn.WarmUpLR(1.0, 1)},
        {"params": iter([c]), "lr": [0.5, 0.25]},
        {"order_params": [c, gamma, a]},
    ]
    optimizer = nn.SGD(groups, 0.1)
    assert optimizer.is_group and optimizer.is_group_lr and optimizer.dynamic_lr
    assert_allclose([float(rate) for rate in optimizer.get_lr()], [0.5, 0.1, 0.1])
    for _ in range(2):
        optimizer([Tensor([g, g]) for g in (1.0, 2.0, 3.0)])
    assert_allclose(firsts([c, gamma, a]), [0.25, 0.8 - 0.28, 0.7 - 0.37], rtol=1e-6)
    with pytest.raises(IndexError, match="rates for 2 steps"):
        optimizer([a, a, a])


def test_a_rate_can_be_set_between_steps():
    (weight,) = ones("w")
    optimizer = nn.Momentum([weight], 0.1, 0.0)
    ops.assign(optimizer.get_lr_parameter(weight), Tensor(0.5))
    optimizer([Tensor([1.0, 1.0])])
    optimizer.learning_rate = Tensor(0.25)
    optimizer([Tensor([1.0, 1.0])])
    assert firsts([weight]) == [0.25]


def test_gradient_centralization():
    (weight,) = ones("w", shape=(2, 16))
    gradient = np.arange(32, dtype=np.float32).reshape(2, 16)
    nn.SGD([{"params": [weight], "grad_centralization": True}], 1.0)([Tensor(gradient)])
    assert_array_equal(weight.asnumpy(), 1 - (gradient - [[7.5], [23.5]]))


def test_an_optimizer_of_the_users():
    from sporeling.nn.optim.optimizer import opt_init_args_register

    descend = ops.MultitypeFuncGraph("descend")
    descend.register("Tensor", "Tensor", "Tensor")(lambda lr, w, g: ops.assign_sub(w, lr * g))

    class Plain(nn.Optimizer):
        @opt_init_args_register
        def __init__(self, params, learning_rate, weight_decay=0.5):
            super().__init__(learning_rate, params, weight_decay, 4.0)

        def construct(self, gradients):
            gradients = self.decay_weight(self.flatten_gradients(gradients))
            gradients = self.scale_grad(self.gradients_centralization(gradients))
            step = ops.partial(descend, self.get_lr())
            self.assignadd(self.global_step, self.global_step_increase_tensor)
            return self.hyper_map(step, self.parameters, gradients)

    weights = ones("w", "gamma")
    optimizer = Plain(weights, [0.0, 0.1])
    for _ in range(2):
        optimizer((Tensor([4.0, 4.0]),) * 2)
    assert_allclose(firsts(weights), [0.85, 0.9])
    assert optimizer.init_args == {"weight_decay": 0.5}
    assert optimizer.decay_flags == (True, False)


def test_a_group_can_be_added_later():
    a, b = ones("a", "b")
    optimizer = optim.SGD([a], 0.1, 0.9)
    optimizer.add_param_group({"params": b, "lr": 0.5})
    optimizer.param_groups[0]["lr"] = 0.25
    optimizer([Tensor([1.0, 1.0])] * 2)
    assert firsts([a, b]) == [0.75, 0.5]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("nn.Adam([])", ValueError),
        ("nn.Adam([p[0] * 1])", TypeError),
        ("nn.Adam(p, -0.1)", ValueError),
        ("nn.Adam(p, 'fast')", TypeError),
        ("nn.Adam(p, beta1=1.0)", ValueError),
        ("nn.Adam(p, loss_scale=0.0)", ValueError),
        ("nn.Adam([{'params': p, 'rate': 1}])", KeyError),
        ("nn.Adam([{'params': p}, {'params': p}])", RuntimeError),
        ("nn.Adam([{'params': p}, {'order_params': p + p}])", ValueError),
        ("nn.Adam(p)(p + p)", ValueError),
        ("nn.Adam(p)([p[0][0]])", ValueError),
        ("nn.Adagrad(p)([p[0][0]])", ValueError),
        ("optim.Adagrad(p)([p[0][0]])", ValueError),
        ("nn.SGD(p, nesterov=True)", ValueError),
        ("nn.Rprop(p, etas=(1.1, 1.2))", ValueError),
        ("optim.Adam(p, betas=(0.9, 1.0))", ValueError),
        ("nn.thor(p, 0.1, 0.1, 0.9)", TypeError),
    ],
)
def test_bad_arguments(source, error):
    with pytest.raises(error):
        build(source)


@pytest.mark.parametrize("kind", [nn.Momentum, nn.Adam])
def test_idle_state_decays_to_zero(kind):
    weight = ms.Parameter(ms.ops.ones(20), "weight")
    optimizer = kind([weight], 0.1, 0.75)
    for step in range(400):
        optimizer((ms.ops.ones(20) * (step == 0),))
    [state] = optimizer.moments if kind is nn.Momentum else optimizer.moment1
    assert state.tolist() == [0] * 20
