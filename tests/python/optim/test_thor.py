"""`nn.thor` against its formula in NumPy, for a loss whose gradient at the output is known."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import sporeling as ms
from sporeling import Tensor, nn

BATCH, RATE = 4, 0.1


def dense(random):
    x = random.normal(size=(BATCH, 3))
    return nn.Dense(3, 2, activation="relu"), x, x


def convolution(random):
    x = random.normal(size=(BATCH, 2, 4, 4))
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)]), (2, 2), (2, 3))
    return nn.Conv2d(2, 3, 2), x, windows.transpose(0, 2, 3, 1, 4, 5).reshape(-1, 8)


def embedding(random):
    ids = random.integers(0, 5, (BATCH, 2))
    return nn.Embedding(5, 3), ids, np.eye(5)[ids.ravel()]


def damped_inverse(matrix, damping):
    return np.linalg.inv(matrix + damping**0.5 * np.eye(len(matrix)))


@pytest.mark.parametrize("loss_scale", [1.0, 64.0])
@pytest.mark.parametrize("case", [dense, convolution, embedding])
def test_steps_follow_the_formula_with_the_factors_of_every_second_step(case, loss_scale):
    ms.set_seed(0)
    random = np.random.default_rng(0)
    layer, dampings = case(random)[0], [0.04, 0.5, 0.25]
    optimizer = nn.thor(layer, RATE, Tensor(dampings), 0.9, 0.01, loss_scale, BATCH, frequency=2)
    weight, velocity = optimizer.parameters[0], 0

    def loss(x, pull):
        return (layer(x) * pull).sum() * loss_scale / BATCH

    for step, damping in enumerate(dampings):
        _, x, rows = case(random)
        x = Tensor(x, ms.int32 if case is embedding else ms.float32)
        y = layer(x).asnumpy()
        pull = random.normal(size=y.shape)
        pulled = pull * (y > 0) if case is dense else pull
        pulled = np.moveaxis(pulled, 1, -1) if case is convolution else pulled
        pulled = pulled.reshape(len(rows), -1)
        if step % 2 == 0:
            outputs = damped_inverse(pulled.T @ pulled / BATCH, damping)
            inputs = damped_inverse(rows.T @ rows / len(rows), damping)
        direction = outputs @ (pulled.T @ rows / BATCH) @ inputs
        direction = direction.T if case is embedding else direction.reshape(weight.shape)
        velocity = 0.9 * velocity + direction + 0.01 * weight.asnumpy()
        expected = weight.asnumpy() - RATE * velocity
        optimizer(ms.grad(loss, None, optimizer.parameters)(x, Tensor(pull, ms.float32)))
        np.testing.assert_allclose(weight.asnumpy(), expected, 1e-4, 1e-5)


def test_it_beats_momentum_on_badly_scaled_inputs():
    random = np.random.default_rng(0)
    x = Tensor(random.normal(size=(32, 3)) * [3, 1, 0.1], ms.float32)
    y = x @ Tensor([[1.0], [-2.0], [20.0]])

    def last_loss(make):
        net = nn.Dense(3, 1, "zeros", has_bias=False)
        step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), make(net))
        return [step(x, y).item() for _ in range(30)][-1]

    second_order = last_loss(lambda net: nn.thor(net, 5.0, 1e-8, 0.0))
    assert second_order < 0.01 * last_loss(lambda n: nn.Momentum(n.trainable_params(), 0.05, 0.9))


def test_clipping_bounds_the_step_and_the_filter_chooses_what_decays():
    net = nn.Dense(2, 1, "ones", "ones")
    options = {"decay_filter": lambda w: "bias" in w.name, "enable_clip_grad": True}
    optimizer = nn.thor(net, 1.0, 0.1, 0.0, 0.5, **options)
    optimizer((Tensor([[30.0, 40.0]]), Tensor([0.0])))
    np.testing.assert_allclose(net.weight.asnumpy(), [[0.4, 0.2]], 1e-5)
    assert net.bias.item() == 0.5


def test_a_checkpoint_holds_the_curvature(tmp_path):
    def trainer():
        layer = nn.Dense(3, 2, "ones", "zeros")
        optimizer = nn.thor(layer, RATE, Tensor([0.1]), 0.9, batch_size=BATCH, frequency=3)
        return nn.TrainOneStepCell(nn.WithLossCell(layer, nn.MSELoss()), optimizer)

    batches = Tensor(np.random.default_rng(1).normal(size=(5, BATCH, 3)), ms.float32)
    unbroken, resumed = trainer(), trainer()
    unbroken(batches[0], batches[0, :, :2])
    ms.save_checkpoint(unbroken, tmp_path / "thor.ckpt")
    ms.load_checkpoint(tmp_path / "thor.ckpt", resumed)
    for x in batches[1:]:
        assert resumed(x, x[:, :2]).item() == unbroken(x, x[:, :2]).item()


@pytest.mark.parametrize(
    ("layer", "plain", "x"),
    [
        (lambda: nn.DenseThor(3, 2), lambda: nn.Dense(3, 2), (4, 3)),
        (lambda: nn.Conv2dThor(2, 3, 3, 2), lambda: nn.Conv2d(2, 3, 3, 2), (4, 2, 5, 5)),
        (lambda: nn.EmbeddingThor(5, 2), lambda: nn.Embedding(5, 2), None),
        (lambda: nn.EmbeddingLookupThor(5, 2), lambda: nn.Embedding(5, 2), None),
    ],
)
def test_the_layers_for_thor_train_as_the_ordinary_ones(layer, plain, x):
    nets = layer(), plain()
    ms.load_param_into_net(nets[1], nets[0].parameters_dict())
    x = ms.Tensor([4, 0, 4, 1]) if x is None else ms.ops.randn(x)
    for net in nets:
        ms.train.ConvertNetUtils().convert_to_thor_net(net)
        optimizer = nn.thor(net, 0.1, 0.01, 0.9, batch_size=4, frequency=1)
        for _ in range(2):
            optimizer(
                ms.grad(lambda net=net: (net(x) - 1).square().mean(), None, optimizer.parameters)()
            )
    for ours, theirs in zip(*(net.trainable_params() for net in nets), strict=True):
        np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), 1e-5, 1e-7)
