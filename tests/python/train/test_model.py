"""`Model`, its callbacks, and resuming."""

import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
import sporeling.dataset as ds
from sporeling import Tensor, nn, train
from sporeling.train.callback import _CallbackManager, _InternalCallbackParam
from sporeling.train.callback._callback import _mean_loss

X = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)
Y = X @ np.float32([[1], [-2], [3]])


def batches(shuffle=False):
    return ds.NumpySlicesDataset((X, Y), ["x", "y"], shuffle=shuffle).batch(4)


def regression(rate=0.1, **options):
    net = nn.Dense(3, 1, "zeros", has_bias=False)
    return ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), rate), **options)


def by_hand(order):
    """Return the losses and the weight of `regression` on the batches in `order`."""
    weight, losses = np.zeros((3, 1)), []
    for x, y in ((X[4 * i : 4 * i + 4], Y[4 * i : 4 * i + 4]) for i in order):
        losses.append(np.mean((x @ weight - y) ** 2))
        weight -= 0.1 * x.T @ (x @ weight - y) / 2
    return losses, weight


class Losses(ms.Callback):
    def __init__(self, fail_at=None):
        self.seen, self.fail_at = [], fail_at

    def step_end(self, run_context):
        self.seen.append(_mean_loss(run_context.original_args().net_outputs))
        if len(self.seen) == self.fail_at:
            raise KeyboardInterrupt


def test_train_eval_and_predict():
    model = regression(metrics={"loss", "mse"})
    model.train(2, batches(), losses := Losses())
    expected, weight = by_hand([0, 1, 2] * 2)
    assert_allclose(losses.seen, expected, 1e-5)
    error = np.mean((X @ weight - Y) ** 2)
    assert model.eval(batches()) == pytest.approx({"loss": error, "mse": error}, 1e-5)
    assert_allclose(model.predict(Tensor(X)).asnumpy(), X @ weight, 1e-5)
    assert not model.predict_network.training


def test_sink_size_runs_on_through_the_dataset():
    regression().train(2, batches(), losses := Losses(), dataset_sink_mode=True, sink_size=2)
    assert_allclose(losses.seen, by_hand([0, 1, 2, 0])[0], 1e-5)


def test_loops_of_ones_own():
    helper = ms.DatasetHelper(batches(), False)
    assert helper.types_shapes() == ([ms.float32] * 2, [[4, 3], [4, 1]])
    step = ms.connect_network_with_dataset(regression().train_network, helper)
    losses = [float(step(*batch)) for batch in helper]
    losses.append(float(ms.data_sink(step, batches(), 2)()))
    assert_allclose(losses, np.delete(by_hand([0, 1, 2, 0, 1])[0], 3), 1e-5)
    manager = _CallbackManager([recorded := Losses()])
    manager.step_end(ms.RunContext(_InternalCallbackParam(net_outputs=(Tensor([1.0, 2.0]), 0))))
    assert recorded.seen == [1.5]


def test_the_order_of_events():
    seen = []

    def note(event):
        def hook(run_context):
            state = run_context.original_args()
            seen.append(f"{event}:{state.cur_epoch_num}.{state.cur_step_num}")

        return hook

    events = "train_begin train_step_end eval_begin eval_end train_epoch_end train_end".split()
    callback = ms.LambdaCallback(**{f"on_{event}": note(event) for event in events})
    regression(metrics={"loss"}).fit(2, batches().take(1), batches(), 2, callback)
    assert " ".join(seen) == (
        "train_begin:0.0 train_step_end:1.1 train_epoch_end:1.1 train_step_end:2.2 "
        "eval_begin:2.0 eval_end:2.3 train_epoch_end:2.2 train_end:2.2"
    )


def test_evaluating_in_a_callback_does_not_end_training_mode():
    net, modes = nn.SequentialCell(nn.Dense(3, 1)), []
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()), {"loss"})
    net[0].register_forward_pre_hook(lambda cell, _: modes.append(cell.training))
    evaluate = ms.LambdaCallback(on_train_step_end=lambda _: model.eval(batches().take(1)))
    model.train(1, batches(), evaluate)
    assert modes == [True, False] * 3


def test_monitors(capsys):
    callbacks = [ms.LossMonitor(4), ms.TimeMonitor(3), history := ms.History()]
    regression().train(2, batches(), callbacks)
    expected, _ = by_hand([0, 1, 2] * 2)
    first, loss, _ = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"Train epoch time: [\d.]+ ms, per step time: [\d.]+ ms", first)
    assert_allclose(float(loss.removeprefix("epoch: 2 step: 1, loss is ")), expected[3], 1e-5)
    assert_allclose(history.history["net_output"], expected[2::3], 1e-5)
    with pytest.raises(ValueError, match="finite"):
        regression(1e30).train(1, batches(), ms.LossMonitor(0))


def test_a_source_that_does_not_start_again_is_noticed():
    rows = zip(X, Y, strict=True)
    once = ds.GeneratorDataset(lambda: rows, ["x", "y"]).batch(4)
    with pytest.warns(UserWarning, match="an epoch had no data") as caught:
        regression().train(1, once)
    assert caught[0].filename == __file__


def test_callbacks_that_steer():
    model = regression(0.0, metrics={"loss"})
    model.fit(9, batches(), batches(), callbacks=(stopper := ms.EarlyStopping(patience=2)))
    assert stopper.stopped_epoch == 3
    model.fit(1, batches(), batches(), callbacks=stopper)
    assert stopper.stopped_epoch == 0
    for callback, factor in [
        (ms.LearningRateScheduler(lambda rate, step: rate * 2 if step == 4 else rate), 2),
        (ms.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=1), 0.25),
    ]:
        model = regression(1e-6, metrics={"loss"})
        model.fit(3, batches(), batches(), callbacks=callback)
        assert_allclose(float(model.train_network.optimizer.learning_rate), 1e-6 * factor)


@pytest.mark.parametrize("async_save", [False, True])
def test_checkpoints_are_named_and_kept(tmp_path, async_save):
    config = ms.CheckpointConfig(
        2, keep_checkpoint_max=2, async_save=async_save, append_info=["epoch_num", "step_num"]
    )
    for _ in range(2):
        regression().train(3, batches(), saver := ms.ModelCheckpoint("p", str(tmp_path), config))
    names = ["p-3_2.ckpt", "p-3_3.ckpt", "p_1-3_2.ckpt", "p_1-3_3.ckpt"]
    assert sorted(os.listdir(tmp_path)) == names
    values = ms.load_checkpoint(saver.latest_ckpt_file_name)
    assert (int(values["epoch_num"]), int(values["step_num"])) == (3, 9)
    assert_allclose(values["weight"].asnumpy().T, by_hand([0, 1, 2] * 3)[1], 1e-5)


def noisy_model(seed):
    """Every kind of state: moments, a schedule, running statistics, a loss scale and dropout."""
    ms.set_seed(seed)
    net = nn.SequentialCell(nn.Dense(3, 8), nn.BatchNorm1d(8), nn.Dropout(p=0.5), nn.Dense(8, 1))
    optimizer = nn.Adam(net.trainable_params(), nn.CosineDecayLR(0.01, 0.1, 12))
    scales = ms.DynamicLossScaleManager(8, 3, 2)
    ds.config.set_seed(1)
    rows = batches(True).map(ds.transforms.RandomApply([np.negative]), "x")
    return ms.Model(net, nn.MSELoss(), optimizer, loss_scale_manager=scales), rows


@pytest.fixture(scope="module")
def unbroken():
    model, rows = noisy_model(0)
    model.train(4, rows, losses := Losses())
    return losses.seen


@pytest.mark.parametrize(("save_freq", "saved_step"), [("epoch", 6), (4, 4)])
def test_backup_and_restore_gives_the_same_losses(tmp_path, unbroken, save_freq, saved_step):
    model, rows = noisy_model(0)
    with pytest.raises(KeyboardInterrupt):
        model.train(4, rows, [Losses(fail_at=8), ms.BackupAndRestore(tmp_path, save_freq)])
    model, rows = noisy_model(9)
    model.train(4, rows, [losses := Losses(), ms.BackupAndRestore(tmp_path, save_freq)])
    assert losses.seen == unbroken[saved_step:]
    assert not os.listdir(tmp_path)


class Halving(ms.Callback):
    def on_train_epoch_begin(self, run_context):
        rate = run_context.original_args().optimizer.learning_rate
        rate.set_data(rate / 2)


class Wobbly(nn.Dense):
    """Its noise has a seed of its own, and a buffer counts its calls."""

    def __init__(self):
        super().__init__(3, 1, "ones", "zeros")
        self.noise = ms.ops.StandardNormal(seed=4)
        self.register_buffer("calls", Tensor(0))

    def construct(self, x):
        self.calls = self.calls + 1.0
        return super().construct(x) + self.noise((1,)) / self.calls + np.random.rand()


@pytest.mark.parametrize(("save_freq", "fail_at"), [("epoch", 8), (1, 5), (2, 12)])
def test_a_backup_holds_what_callbacks_count_and_change(tmp_path, save_freq, fail_at):
    def run(*first):
        ms.set_seed(2)
        net, scales = Wobbly(), ms.DynamicLossScaleManager(8, 2, 5)
        optimizer = nn.SGD(net.trainable_params(), 0.1)
        stopper = ms.EarlyStopping("loss", 99, 4, restore_best_weights=True)
        steering = [
            ms.ReduceLROnPlateau("loss", 0.5, 2, min_delta=99),
            ms.LearningRateScheduler(lambda rate, step: rate * 0.9),
        ]
        model = ms.Model(net, nn.MSELoss(), optimizer, loss_scale_manager=scales)
        model.train(9, batches(), [*first, *steering, Halving(), stopper, losses := Losses()])
        ending = stopper.stopped_epoch, scales.get_loss_scale(), net.weight.tolist()
        return losses.seen[-3:], net.calls.item(), ending

    expected = run()
    assert expected[1] == 3 and expected[2][:2] == (5, 64)
    with pytest.raises(KeyboardInterrupt):
        run(ms.BackupAndRestore(tmp_path, save_freq), Losses(fail_at))
    assert run(ms.BackupAndRestore(tmp_path, save_freq)) == expected


@pytest.mark.parametrize(("has_bias", "optimizer"), [(False, nn.SGD), (True, nn.Adam)])
def test_a_backup_of_more_or_other_parameters_is_refused(tmp_path, has_bias, optimizer):
    def run(net, optimizer):
        model = ms.Model(net, nn.MSELoss(), optimizer(net.trainable_params()))
        model.train(1, batches(), ms.BackupAndRestore(tmp_path, delete_checkpoint=False))

    run(nn.Dense(3, 1), nn.SGD)
    with pytest.raises(ValueError, match="backup of this network"):
        run(other := nn.Dense(3, 1, "zeros", has_bias=has_bias), optimizer)
    assert not other.weight.any()


def test_resuming_from_a_checkpoint_gives_the_same_losses(tmp_path, unbroken):
    model, rows = noisy_model(0)
    config = ms.CheckpointConfig(3, append_info=["epoch_num", "rng_state"])
    model.train(2, rows, ms.ModelCheckpoint("p", str(tmp_path), config))
    model, rows = noisy_model(9)
    values = ms.load_checkpoint(tmp_path / "p-2_3.ckpt", model.train_network)
    ms.set_rng_state(values["rng_state"])
    model.train(4, rows, losses := Losses(), initial_epoch=int(values["epoch_num"]))
    assert losses.seen == unbroken[6:]


def test_the_top_level_has_every_name_of_train():
    public = {name for name, value in vars(train).items() if callable(value) and name[0] != "_"}
    assert public <= set(dir(ms))
    model = regression()
    assert train.ConvertModelUtils().convert_to_thor_model(model, None) is model


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: regression().train(0, batches()), ValueError, "epoch"),
        (lambda: regression().train(1, [(X, Y)]), TypeError, "GeneratorDataset"),
        (lambda: regression().train(1, batches().batch(9, True)), ValueError, "empty"),
        (lambda: regression().train(1, batches().project("x")), ValueError, "2 columns"),
        (lambda: regression().train(1, batches(), [print]), TypeError, "Callback"),
        (lambda: regression().eval(batches()), ValueError, "metrics"),
        (lambda: regression(metrics={"mae"}).eval(batches().skip(3)), ValueError, "empty"),
        (lambda: ms.save_mindir(None), NotImplementedError, "export"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
