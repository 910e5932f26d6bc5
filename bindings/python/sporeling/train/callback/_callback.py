"""The base of callbacks, what they are told, and how several are called."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor


class RunState(dict[str, Any]):
    """The state of a run, as a dict whose keys are also attributes.

    Training has `cur_epoch_num` and `cur_step_num`, which count from 1, the totals `epoch_num`
    and `batch_num` (steps in an epoch), `net_outputs`, `train_network`, `optimizer` and
    `train_dataset_element`. An evaluation ends with `metrics`.

    >>> state = ms.train.callback.RunState(cur_step_num=3)
    >>> state.cur_step_num, state.get("metrics")
    (3, None)
    """

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"The run has no '{key}' at this point; it has {list(self)}.")
        return self[key]

    def __setattr__(self, key: str, value: object) -> None:
        self[key] = value


class RunContext:
    """What a callback receives: the state of the run, and a way to stop it.

    `original_args()` gives the state, whose entries `RunState` lists.

    >>> def stop_at_three(run_context):
    ...     if run_context.original_args().cur_step_num == 3:
    ...         run_context.request_stop()
    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer)
    >>> model.train(100, rows.batch(1), ms.LambdaCallback(on_train_step_end=stop_at_three))
    >>> optimizer.global_step.item()
    3
    """

    _inside_fit = False

    def __init__(self, original_args: dict[str, Any]) -> None:
        self._original_args: Any = check.typed(self, "original_args", original_args, dict)
        self._stop_requested = False

    def original_args(self) -> RunState:
        """Return the state: `cur_epoch_num`, `cur_step_num`, `net_outputs` and so on."""
        return self._original_args

    def request_stop(self) -> None:
        """End the run after the present step."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        """Tell whether a stop was requested."""
        return self._stop_requested


def _mean_loss(loss: object) -> Any:
    """Return the mean of a step's loss as a float. Of several outputs the loss is the first."""
    if isinstance(loss, tuple | list) and loss and isinstance(loss[0], Tensor):
        loss = loss[0]
    return float(loss.asnumpy().astype(np.float64).mean()) if isinstance(loss, Tensor) else loss


def _step_in_epoch(state: RunState) -> int:
    return (state.cur_step_num - 1) % state.batch_num + 1


Hook = Callable[[Any, RunContext], None]
_Callback = TypeVar("_Callback", bound="Callback")
_Handler = Callable[[RunContext], object] | None


def _forward(event: str, evaluation: bool = False) -> Hook:
    def hook(self: "Callback", run_context: RunContext) -> None:
        # A 1.x callback cannot tell the evaluation inside `fit` from training, so it is spared it.
        if not (evaluation and run_context._inside_fit):
            getattr(self, event)(run_context)

    hook.__doc__ = f"Calls `{event}` unless overridden."
    return hook


class Callback:
    """The base of callbacks, which override some of its methods.

    Those that begin with `on_train_` or `on_eval_` belong to one of the two; the six plain ones
    serve both. A callback is also entered as a context manager around the run.

    Each method gets a `RunContext`. Several callbacks are called in the order of their list.

    >>> class ShowLoss(ms.Callback):
    ...     def on_train_epoch_end(self, run_context):
    ...         state = run_context.original_args()
    ...         print(state.cur_epoch_num, state.net_outputs.item())
    >>> net = nn.Dense(1, 1, weight_init="ones", has_bias=False)
    >>> optimizer = nn.SGD(net.trainable_params(), learning_rate=0.25)
    >>> rows = dataset.NumpySlicesDataset((np.float32([[1], [1]]), np.float32([[5], [5]])))
    >>> model = ms.Model(net, nn.MSELoss(), optimizer)
    >>> model.train(2, rows.batch(2), [ShowLoss()])
    1 16.0
    2 4.0
    """

    # The attributes that a backup keeps
    _resumed: tuple[str, ...] = ()
    _runs_last = False

    def __enter__(self: _Callback) -> _Callback:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def begin(self, run_context: RunContext) -> None:
        """Called before the run."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch."""

    def step_begin(self, run_context: RunContext) -> None:
        """Called before each step."""

    def step_end(self, run_context: RunContext) -> None:
        """Called after each step."""

    def epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch."""

    def end(self, run_context: RunContext) -> None:
        """Called after the run."""

    on_train_begin = _forward("begin")
    on_train_epoch_begin = _forward("epoch_begin")
    on_train_step_begin = _forward("step_begin")
    on_train_step_end = _forward("step_end")
    on_train_epoch_end = _forward("epoch_end")
    on_train_end = _forward("end")
    on_eval_begin = _forward("begin", evaluation=True)
    on_eval_epoch_begin = _forward("epoch_begin", evaluation=True)
    on_eval_step_begin = _forward("step_begin", evaluation=True)
    on_eval_step_end = _forward("step_end", evaluation=True)
    on_eval_epoch_end = _forward("epoch_end", evaluation=True)
    on_eval_end = _forward("end", evaluation=True)


_EVENTS = [name for name in vars(Callback) if not name.startswith("_")]


class LambdaCallback(Callback):
    """A callback made from functions of the run context, one for each event that matters."""

    def __init__(
        self,
        on_train_epoch_begin: _Handler = None,
        on_train_epoch_end: _Handler = None,
        on_train_step_begin: _Handler = None,
        on_train_step_end: _Handler = None,
        on_train_begin: _Handler = None,
        on_train_end: _Handler = None,
        on_eval_epoch_begin: _Handler = None,
        on_eval_epoch_end: _Handler = None,
        on_eval_step_begin: _Handler = None,
        on_eval_step_end: _Handler = None,
        on_eval_begin: _Handler = None,
        on_eval_end: _Handler = None,
    ) -> None:
        for event, function in locals().items():
            if event in _EVENTS and function is not None:
                setattr(self, event, check.function(self, event, function))


class CallbackManager(Callback):
    """Passes each event on to several callbacks in turn.

    >>> first = ms.LambdaCallback(on_train_begin=lambda run_context: print("begun"))
    >>> with ms.train.callback.CallbackManager([first, first]) as both:
    ...     both.on_train_begin(ms.RunContext({}))
    begun
    begun
    """

    def __init__(self, callbacks: Callback | Sequence[Callback] | None) -> None:
        if not isinstance(callbacks, list | tuple):
            callbacks = [] if callbacks is None else [callbacks]  # type: ignore[list-item]
        self.callbacks = [check.typed("Model", "callbacks", item, Callback) for item in callbacks]
        self.callbacks.sort(key=lambda callback: callback._runs_last)

    def __enter__(self) -> "CallbackManager":
        with contextlib.ExitStack() as entered:
            for callback in self.callbacks:
                entered.enter_context(callback)
            self._entered = entered.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._entered.__exit__(*error)


def _broadcast(event: str) -> Hook:
    def hook(self: CallbackManager, run_context: RunContext) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(run_context)

    return hook


for _event in _EVENTS:
    setattr(CallbackManager, _event, _broadcast(_event))

# MindSpore programs import these names, and pickles of db3eda7 have them.
_InternalCallbackParam, _CallbackManager = RunState, CallbackManager
