"""Callbacks that change the learning rate or end the training."""

import math
import warnings
from collections.abc import Callable

import numpy as np

from sporeling import _arguments as check
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.train.callback._callback import Callback, RunContext, RunState, _mean_loss

_BETTER_WHEN_HIGHER = ("acc", "auc", "bleu", "dice", "f1", "fbeta", "iou", "prec", "recall", "top")


def _rate_of(owner: Callback, state: RunState) -> tuple[Parameter, float]:
    """Return the Parameter that holds the optimizer's learning rate, and its value."""
    optimizer = state.optimizer or getattr(state.train_network, "optimizer", None)
    rate = getattr(optimizer, "learning_rate", None)
    if not isinstance(rate, Parameter) or rate.size != 1:
        raise ValueError(check.rule(owner, "the optimizer must have one constant learning rate"))
    # The shortest decimal of the float32, so that 0.1 arrives as 0.1
    return rate, float(str(rate.asnumpy().flat[0]))


class LearningRateScheduler(Callback):
    """After each step, sets the rate to `learning_rate_function(rate, step)`."""

    def __init__(self, learning_rate_function: Callable[[float, int], float]) -> None:
        self.learning_rate_function = learning_rate_function

    def step_end(self, run_context: RunContext) -> None:
        """Set the rate."""
        state = run_context.original_args()
        rate, old = _rate_of(self, state)
        rate.set_data(float(self.learning_rate_function(old, state.cur_step_num)))


class _Watcher(Callback):
    """Counts the epochs since the monitored value last improved by more than `min_delta`."""

    def __init__(
        self, monitor: str, min_delta: float, patience: int, verbose: bool, mode: str
    ) -> None:
        self.monitor = check.typed(self, "monitor", monitor, str)
        self.min_delta = abs(check.number(self, "min_delta", min_delta))
        self.patience = check.integer(self, "patience", patience)
        self.verbose = check.typed(self, "verbose", verbose, bool)
        if check.one_of(self, "mode", mode, ["auto", "min", "max"]) == "auto":
            mode = "max" if any(word in monitor.lower() for word in _BETTER_WHEN_HIGHER) else "min"
        self._sign = 1 if mode == "max" else -1
        self.best, self.wait = -self._sign * math.inf, 0

    def on_train_begin(self, run_context: RunContext) -> None:
        """Forget an earlier run."""
        self.best, self.wait = -self._sign * math.inf, 0

    def _beats(self, value: float, other: float) -> bool:
        return self._sign * (value - other) > self.min_delta

    def _value(self, state: RunState) -> float | None:
        results = state.get("eval_results", {})
        if self.monitor in results:
            return float(np.mean(results[self.monitor]))
        if self.monitor == "loss" and "valid_dataset" not in state:
            return _mean_loss(state.net_outputs)
        if results or "valid_dataset" not in state:
            known = list(results) or ["loss"]
            warnings.warn(check.rule(self, f"'{self.monitor}' is not among {known}"), stacklevel=2)
        return None


class EarlyStopping(_Watcher):
    """Ends the training after `patience` epochs in which `monitor` has not improved.

    `monitor` names a metric of `fit`, or is "eval_loss"; without evaluation it can be "loss".
    """

    _resumed = "best", "wait", "stopped_epoch", "_best_weights"

    def __init__(
        self,
        monitor: str = "eval_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: bool = False,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.stopped_epoch = 0
        self._best_weights: dict[str, Tensor] = {}

    def on_train_begin(self, run_context: RunContext) -> None:
        """Forget an earlier run."""
        super().on_train_begin(run_context)
        self.stopped_epoch, self._best_weights = 0, {}

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Note an improvement, or stop."""
        state = run_context.original_args()
        if (value := self._value(state)) is None:
            return
        self.wait += 1
        if self._beats(value, self.best):
            self.best = value
            if self.restore_best_weights:
                self._best_weights = {
                    holding.path: Tensor(holding.tensor)
                    for holding in state.train_network._holdings()
                    if holding.tensor is not None
                }
            if self.baseline is None or self._beats(value, self.baseline):
                self.wait = 0
        if self.wait >= max(self.patience, 1):
            self.stopped_epoch = state.cur_epoch_num
            run_context.request_stop()
            for holding in state.train_network._holdings():
                if holding.path in self._best_weights:
                    holding.write(self._best_weights[holding.path])
            if self.verbose:
                print(f"Epoch {self.stopped_epoch:05d}: early stopping")


class ReduceLROnPlateau(_Watcher):
    """Multiplies the rate by `factor` after `patience` epochs in which `monitor` has not improved.

    It then waits `cooldown` epochs before it counts again.
    """

    _resumed = "best", "wait", "cooldown_counter"

    def __init__(
        self,
        monitor: str = "eval_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: bool = False,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, min_delta, patience, verbose, mode)
        if not 0 < check.number(self, "factor", factor) < 1:
            raise ValueError(check.rule(self, f"'factor' must be in (0, 1), but got {factor}"))
        self.factor, self.min_lr = factor, check.number(self, "min_lr", min_lr, 0)
        self.cooldown, self.cooldown_counter = check.integer(self, "cooldown", cooldown), 0

    def on_train_begin(self, run_context: RunContext) -> None:
        """Forget an earlier run."""
        super().on_train_begin(run_context)
        self.cooldown_counter = 0

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """Note an improvement, or lower the rate."""
        state = run_context.original_args()
        if (value := self._value(state)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience:
                self.wait, self.cooldown_counter = 0, self.cooldown
                rate, old = _rate_of(self, state)
                rate.set_data(new := min(old, max(old * self.factor, self.min_lr)))
                if self.verbose and new != old:
                    epoch = f"Epoch {state.cur_epoch_num:05d}"
                    print(f"{epoch}: ReduceLROnPlateau reducing learning rate to {new:g}.")
