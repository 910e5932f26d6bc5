"""Callbacks that print or remember how a run goes."""

import math
import time
from typing import Any

from sporeling import _arguments as check
from sporeling.train.callback._callback import Callback, RunContext, _mean_loss, _step_in_epoch


class LossMonitor(Callback):
    """Prints the loss every `per_print_times` steps (0 for never). NaN or infinity raises.

    The steps are counted over the whole run, and shown within their epoch. The loss is that of
    the step alone. In `Model.fit` it also prints the metrics.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer)
    >>> model.train(2, rows.batch(1), ms.LossMonitor(per_print_times=2))
    epoch: 1 step: 2, loss is 4.0
    epoch: 2 step: 2, loss is 0.25
    """

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = check.integer(self, "per_print_times", per_print_times)

    def step_end(self, run_context: RunContext) -> None:
        """Check the loss, and print it if it is time to."""
        state = run_context.original_args()
        loss = _mean_loss(state.net_outputs)
        place = f"epoch: {state.get('cur_epoch_num', 1)} step: {_step_in_epoch(state)}"
        if isinstance(loss, float) and not math.isfinite(loss):
            raise ValueError(check.rule(self, f"the loss must be finite, but is {loss} at {place}"))
        if self._per_print_times and state.cur_step_num % self._per_print_times == 0:
            print(f"{place}, loss is {loss}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Print the metrics, if `fit` has just evaluated them."""
        self.epoch_end(run_context)
        state = run_context.original_args()
        if state.get("metrics"):
            print(f"Eval result: epoch {state.cur_epoch_num}, metrics: {state.metrics}", flush=True)


class TimeMonitor(Callback):
    """Prints the time of each epoch and of its mean step. `data_time` adds the wait for data.

    `data_size` is the number of steps in an epoch. `Model` supplies that, so it can be left out.

    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer)
    >>> model.train(1, rows.batch(1), ms.TimeMonitor())
    Train epoch time: ... ms, per step time: ... ms
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size, self.data_time = data_size, check.typed(self, "data_time", data_time, bool)
        self.epoch_time = self._idle_since = time.time()
        self._waited = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        """Start the clock."""
        self.epoch_time = self._idle_since = time.time()
        self._waited = 0.0

    def step_begin(self, run_context: RunContext) -> None:
        """Count the time since the last step as a wait for data."""
        self._waited += time.time() - self._idle_since

    def step_end(self, run_context: RunContext) -> None:
        """Note the time."""
        self._idle_since = time.time()

    def epoch_end(self, run_context: RunContext) -> None:
        """Print the times."""
        state = run_context.original_args()
        total = (time.time() - self.epoch_time) * 1000
        steps = state.get("batch_num") or self.data_size or 1
        line = f"epoch time: {total:5.3f} ms, per step time: {total / steps:5.3f} ms"
        if self.data_time:
            line += f", per step data time: {self._waited * 1000 / steps:5.3f} ms"
        print(state.get("mode", "train").title(), line, flush=True)


class History(Callback):
    """Keeps each epoch's last loss, as `history["net_output"]`, and its metrics."""

    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        """Add this epoch's values."""
        state = run_context.original_args()
        self.epoch["epoch"].append(state.get("cur_epoch_num", 1))
        values = {"net_output": _mean_loss(state.net_outputs), **state.get("metrics", {})}
        for name, value in values.items():
            self.history.setdefault(name, []).append(value)
