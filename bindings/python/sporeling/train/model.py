"""`Model`: the loops that train, evaluate and predict."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from sporeling import _arguments as check
from sporeling.context import ParallelMode as ParallelMode
from sporeling.context import get_auto_parallel_context
from sporeling.nn.cell import Cell
from sporeling.nn.metrics import Loss, get_metrics
from sporeling.nn.wrap._auto_parallel import AutoParallel
from sporeling.nn.wrap.cell_wrapper import LossFn, WithEvalCell
from sporeling.nn.wrap.grad_reducer import _start_alike
from sporeling.parallel._weights import LayoutEntry
from sporeling.train import amp
from sporeling.train.callback import Callback, CallbackManager, RunContext, RunState
from sporeling.train.callback._progress import ProgressBar
from sporeling.train.dataset_helper import DatasetHelper

if TYPE_CHECKING:
    from sporeling.dataset import Dataset

__all__ = ["Model"]

Callbacks = Callback | Sequence[Callback] | None


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Model:
    """A network with what it needs to be trained and evaluated.

    Without `loss_fn` the network returns the loss itself, and without `optimizer` it also takes
    the step. `eval_indexes` says where the loss, the prediction and the label are among the
    outputs of `eval_network`. `kwargs` are those of `amp.build_train_network`.

    With `loss_fn` a batch has two columns, the data and the label. `metrics` is a set of names
    such as "accuracy", or a dict of `nn.Metric`s. `amp_level` is a level of
    `amp.auto_mixed_precision`.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer, metrics={"mae"})
    >>> model.train(1, rows.batch(1))
    >>> model.eval(rows.batch(2))
    {'mae': 1.0}
    """

    # Counts evaluations by all Models. One made by a callback leaves shared layers in eval mode.
    _evaluations = 0

    def __init__(
        self,
        network: Cell,
        loss_fn: LossFn | None = None,
        optimizer: Cell | None = None,
        metrics: dict[str, Any] | set[str] | None = None,
        eval_network: Cell | None = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: object,
    ) -> None:
        self._network = check.typed(self, "network", network, Cell)
        self._loss_fn, self._optimizer = loss_fn, optimizer
        # It only tunes the boost levels above O0, and those are refused.
        kwargs.pop("boost_config_dict", None)
        check.unset(self, boost_level=boost_level != "O0")
        self._loss_scale_manager = amp._loss_scale_manager(amp_level, kwargs)
        if optimizer is not None:
            options = {**kwargs, "loss_scale_manager": self._loss_scale_manager}
            self._train_network = amp.build_train_network(
                network, optimizer, loss_fn, amp_level, boost_level, **options
            )
        elif kwargs.get("loss_scale_manager") is not None:
            raise ValueError(check.rule(self, "'loss_scale_manager' needs an 'optimizer'"))
        else:
            self._train_network = amp._with_loss(network, loss_fn, amp_level, kwargs)
        _start_alike(self._train_network)
        self._metric_fns = get_metrics(metrics)
        if self._metric_fns and eval_network is None:
            if loss_fn is None:
                raise ValueError(check.rule(self, "'metrics' need 'loss_fn' or 'eval_network'"))
            eval_network, eval_indexes = WithEvalCell(network, loss_fn), [0, 1, 2]
        if eval_indexes is not None and len(eval_indexes) != 3:
            raise ValueError(check.rule(self, f"'eval_indexes' must hold 3, not {eval_indexes}"))
        self._eval_network, self._eval_indexes = eval_network, eval_indexes

    @property
    def train_network(self) -> Cell:
        """The Cell that takes a training step."""
        return self._train_network

    @property
    def eval_network(self) -> Cell | None:
        """The Cell whose outputs go to the metrics."""
        return self._eval_network

    @property
    def predict_network(self) -> Cell:
        """The network itself."""
        return self._network

    def build(
        self,
        train_dataset: "Dataset | None" = None,
        valid_dataset: "Dataset | None" = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
    ) -> None:
        """Do nothing: there is no graph to compile ahead of time."""

    def train(
        self,
        epoch: int,
        train_dataset: "Dataset",
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train from the end of `initial_epoch` to the end of `epoch`.

        In sink mode a `sink_size` makes an epoch that many steps. Callbacks see every step.

        `train_dataset` is batched already, and each batch makes one step, in training mode.
        `callbacks` is one `Callback` or a list. A later call goes on from the weights as they are.

        >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
        >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
        >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
        >>> model = ms.Model(net, nn.MSELoss(), optimizer)
        >>> model.train(2, rows.batch(2), callbacks=ms.LossMonitor())
        epoch: 1 step: 1, loss is 16.0
        epoch: 2 step: 1, loss is 4.0
        """
        helper = DatasetHelper(train_dataset, dataset_sink_mode, sink_size)
        self._train(epoch, helper, callbacks, initial_epoch)

    def fit(
        self,
        epoch: int,
        train_dataset: "Dataset",
        valid_dataset: "Dataset | None" = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Train, and evaluate after every `valid_frequency` epochs or after those that it lists."""
        if not isinstance(valid_frequency, list):
            period = check.integer(self, "valid_frequency", valid_frequency, 1)
            valid_frequency = list(range(period, check.integer(self, "epoch", epoch) + 1, period))
        if valid_dataset is not None:
            self._require_metrics()

        def validate(state: RunState, manager: CallbackManager) -> None:
            if valid_dataset is not None and state.cur_epoch_num in valid_frequency:
                training = {key: state[key] for key in ("cur_step_num", "batch_num", "net_outputs")}
                run_context = RunContext(state)
                run_context._inside_fit = True
                self._evaluate(valid_dataset, run_context, manager)
                state.eval_results = dict(state.metrics)
                if "loss" in state.metrics:
                    state.eval_results["eval_loss"] = state.metrics["loss"]
                state.update(training)

        helper = DatasetHelper(train_dataset, dataset_sink_mode, sink_size)
        self._train(epoch, helper, callbacks, initial_epoch, validate)

    def _train(
        self,
        epochs: int,
        helper: DatasetHelper,
        callbacks: Callbacks,
        initial_epoch: int,
        validate: Callable[[RunState, CallbackManager], None] | None = None,
    ) -> None:
        check.integer(self, "epoch", epochs, 1)
        check.integer(self, "initial_epoch", initial_epoch, 0, epochs - 1)
        steps = self._steps_in(helper)
        manager = CallbackManager(callbacks)
        if _in_notebook():
            manager.callbacks.append(ProgressBar())
        state = RunState(
            mode="train",
            network=self._network,
            train_network=self._train_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            loss_scale_manager=self._loss_scale_manager,
            train_dataset=helper.dataset,
            train_dataset_element=None,
            net_outputs=None,
            epoch_num=epochs,
            batch_num=steps,
            cur_epoch_num=initial_epoch,
            cur_step_num=0,
            initial_step=getattr(helper.dataset, "get_init_step", int)(),
            # Callbacks that read True expect to run once per epoch, on a wrapped network.
            dataset_sink_mode=False,
            list_callback=manager.callbacks,
            parallel_mode=get_auto_parallel_context("parallel_mode"),
            device_number=get_auto_parallel_context("device_num"),
            latest_ckpt_file=None,
        )
        run_context = RunContext(state)
        with manager, contextlib.ExitStack() as cleanup:
            cleanup.callback(helper.release)
            manager.on_train_begin(run_context)
            # Read only now, since a callback may have restored a backup.
            state.cur_step_num = state.initial_step
            if start := state.initial_step or initial_epoch * steps:
                helper._seek(start)
            for epoch in range(start // steps + 1, epochs + 1):
                if run_context.get_stop_requested():
                    break
                state.cur_epoch_num = epoch
                self._train_epoch(helper, run_context, manager)
                state.pop("metrics", None), state.pop("eval_results", None)
                if validate:
                    validate(state, manager)
                manager.on_train_epoch_end(run_context)
            manager.on_train_end(run_context)

    def _as_given(self, network: Cell) -> Cell:
        """Return one of the networks, under the options of an `AutoParallel` that it came from."""
        given = self._network
        return given._around(network) if isinstance(given, AutoParallel) else network

    def _steps_in(self, helper: DatasetHelper) -> int:
        if not (steps := helper.sink_size()):
            raise ValueError(check.rule(self, "the dataset is empty, or smaller than one batch"))
        return steps

    def _train_epoch(
        self, helper: DatasetHelper, run_context: RunContext, manager: CallbackManager
    ) -> None:
        state = run_context.original_args()
        step, scales = self._train_network, self._loss_scale_manager
        steps_before, run_step = state.cur_step_num, self._as_given(step)
        step.set_train()
        evaluations = Model._evaluations
        manager.on_train_epoch_begin(run_context)
        for batch in helper:
            if evaluations != Model._evaluations or not self._network.training:
                step.set_train()
                evaluations = Model._evaluations
            if self._loss_fn is not None and len(batch) != 2:
                rule = f"'loss_fn' needs 2 columns (data, label), not {len(batch)}"
                raise ValueError(check.rule(self, rule))
            state.cur_step_num += 1
            state.train_dataset_element = batch
            manager.on_train_step_begin(run_context)
            state.net_outputs = outputs = run_step(*batch)
            if scales and self._optimizer and scales.get_drop_overflow_update():
                scales.update_loss_scale(bool(outputs[1]))
            manager.on_train_step_end(run_context)
            if run_context.get_stop_requested():
                return
        if state.cur_step_num == steps_before:
            rule = "an epoch had no data. The source's `__iter__` must start again at the first row"
            warnings.warn(check.rule(self, rule), stacklevel=4)

    def _require_metrics(self) -> None:
        if not self._metric_fns:
            raise ValueError(check.rule(self, "evaluation needs 'metrics', but none were given"))

    def eval(
        self, valid_dataset: "Dataset", callbacks: Callbacks = None, dataset_sink_mode: bool = False
    ) -> dict[str, Any]:
        """Run through the dataset in evaluation mode, and return the value of each metric.

        The keys are those of `metrics`. The network stays in evaluation mode afterwards.

        >>> rows = dataset.NumpySlicesDataset((np.float32([[0, 1], [1, 0]]), np.int32([1, 1])))
        >>> model = ms.Model(nn.Identity(), nn.CrossEntropyLoss(), metrics={"accuracy"})
        >>> model.eval(rows.batch(2))
        {'accuracy': 0.5}
        """
        self._require_metrics()
        check.typed(self, "dataset_sink_mode", dataset_sink_mode, bool)
        with CallbackManager(callbacks) as manager:
            state = RunState(
                mode="eval",
                network=self._network,
                dataset_sink_mode=False,
                list_callback=manager.callbacks,
            )
            self._evaluate(valid_dataset, RunContext(state), manager)
        return state.metrics

    def _evaluate(
        self, dataset: "Dataset", run_context: RunContext, manager: CallbackManager
    ) -> None:
        network, state = self._eval_network, run_context.original_args()
        assert network is not None
        helper, run_step = DatasetHelper(dataset, False), self._as_given(network)
        state.update(
            eval_network=network,
            valid_dataset=dataset,
            batch_num=self._steps_in(helper),
            cur_step_num=0,
        )
        Model._evaluations += 1
        network.set_train(False)
        for metric in self._metric_fns.values():
            metric.clear()
        manager.on_eval_begin(run_context)
        manager.on_eval_epoch_begin(run_context)
        try:
            for batch in helper:
                state.cur_step_num += 1
                state.eval_dataset_element = batch
                manager.on_eval_step_begin(run_context)
                state.net_outputs = outputs = run_step(*batch)
                manager.on_eval_step_end(run_context)
                self._update_metrics(outputs if isinstance(outputs, tuple | list) else (outputs,))
                if run_context.get_stop_requested():
                    break
        finally:
            helper.release()
        manager.on_eval_epoch_end(run_context)
        state.metrics = {name: metric.eval() for name, metric in self._metric_fns.items()}
        manager.on_eval_end(run_context)

    def _update_metrics(self, outputs: Sequence[object]) -> None:
        indexes = self._eval_indexes
        for metric in self._metric_fns.values():
            places = indexes and (indexes[:1] if isinstance(metric, Loss) else indexes[1:])
            metric.update(*([outputs[place] for place in places] if places else outputs))

    def predict(self, *predict_data: object, backend: None = None, config: None = None) -> Any:
        """Call the network in evaluation mode.

        `predict_data` are the network's inputs, with their batch axis. The result is its output.

        >>> model = ms.Model(nn.SequentialCell(nn.Dropout(p=0.5), nn.ReLU()))
        >>> model.predict(Tensor([[-1.0, 2.0]])).tolist()
        [[0.0, 2.0]]
        """
        check.unset(self, backend=backend, config=config)
        Model._evaluations += 1
        return self._network.set_train(False)(*predict_data)

    def infer_predict_layout(
        self, *predict_data: object, skip_backend_compile: bool = False
    ) -> dict[str, LayoutEntry]:
        """Cut the parameters of a split model as `predict` would, and return their layouts.

        >>> ms.Model(nn.Dense(2, 1)).infer_predict_layout(ops.ones((4, 2)))
        {}
        """
        return self._network.set_train(False).compile(*predict_data).parameter_layout_dict

    def infer_train_layout(
        self, train_dataset: "Dataset", dataset_sink_mode: bool = True, sink_size: int = -1
    ) -> dict[str, LayoutEntry]:
        """Cut a split model and its optimizer's state as `train` would, and return the layouts.

        A checkpoint of each rank's slices can be loaded after that.

        >>> net, rows = nn.Dense(1, 1), dataset.NumpySlicesDataset((np.ones((2, 1), "f"),) * 2)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
        >>> model.infer_train_layout(rows.batch(2))
        {}
        """
        helper = DatasetHelper(train_dataset, False)
        self._steps_in(helper)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(helper.release)
            step = self._as_given(self._train_network).set_train()
            return step.compile(*next(iter(helper))).parameter_layout_dict
