"""The callback that records a run for TensorBoard."""

import numbers
import re
from typing import Any

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor
from sporeling.train.callback._callback import Callback, RunContext, RunState, _mean_loss
from sporeling.train.serialization import Path
from sporeling.train.summary import SummaryRecord

_SWITCHES = ["collect_metric", "collect_input_data", "histogram_regular"]
# These describe graphs and lineage for MindInsight, which TensorBoard has no place for.
_UNUSED = [f"collect_{x}" for x in ("graph", "dataset_graph", "train_lineage", "eval_lineage")]


class SummaryCollector(Callback):
    """Records the first step, the last, and every `collect_freq`th as TensorBoard events.

    It takes the loss, the metrics, histograms of the first five parameters or of those that match
    `histogram_regular`, the first batch of images, and what the summary primitives were given.
    """

    def __init__(
        self,
        summary_dir: Path,
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        given = check.typed(self, "collect_specified_data", collect_specified_data or {}, dict)
        chosen = dict(given)
        landscape = chosen.pop("collect_landscape", None)
        check.unset(self, custom_lineage_data=custom_lineage_data, collect_landscape=landscape)
        for key in chosen:
            check.one_of(self, "collect_specified_data", key, _SWITCHES + _UNUSED)
        self._chosen = dict.fromkeys(_SWITCHES, keep_default_action) | chosen
        self._period = check.integer(self, "collect_freq", collect_freq, 1)
        tensor_period = collect_tensor_freq or collect_freq
        self._tensor_period = check.integer(self, "collect_tensor_freq", tensor_period, 1)
        self._record = SummaryRecord(
            summary_dir, max_file_size=max_file_size, export_options=export_options
        )
        self._recorded_step = 0

    def __exit__(self, *error: object) -> None:
        self._recorded_step = 0

    def on_train_step_end(self, run_context: RunContext) -> None:
        """Record the step if it is due."""
        state = run_context.original_args()
        first = state.train_dataset_element[0]
        images = isinstance(first, Tensor) and first.ndim == 4 and first.shape[1] in (1, 3)
        if not self._recorded_step and images and first.size and self._chosen["collect_input_data"]:
            self._record.add_value("image", "input_data/auto", first)
        if not self._recorded_step or state.cur_step_num % self._period == 0:
            self._collect(state)

    def on_train_end(self, run_context: RunContext) -> None:
        """Record the last step, unless that has been done."""
        state = run_context.original_args()
        if self._recorded_step not in (0, state.cur_step_num):
            self._collect(state)

    def on_eval_end(self, run_context: RunContext) -> None:
        """Record the metrics that are numbers."""
        state = run_context.original_args()
        for name, value in state.metrics.items():
            if self._chosen["collect_metric"] and isinstance(value, numbers.Real):
                self._record.add_value("scalar", f"eval/{name}", Tensor(float(value)))
        self._record.record(state.get("cur_epoch_num", 0))

    def _collect(self, state: RunState) -> None:
        loss = _mean_loss(state.net_outputs)
        if self._chosen["collect_metric"] and isinstance(loss, float):
            self._record.add_value("scalar", "loss/auto", Tensor(loss))
        pattern, parameters = self._chosen["histogram_regular"], state.network.trainable_params()
        if isinstance(pattern, str):
            parameters = [item for item in parameters if re.match(pattern, item.name)]
        else:
            parameters = parameters[:5] if pattern else []
        for parameter in parameters:
            self._record.add_value("histogram", f"{parameter.name}/auto", parameter)
        step = state.cur_step_num
        tensors = not self._recorded_step or step % self._tensor_period == 0
        self._record.record(step, plugin_filter=lambda plugin: tensors or plugin != "tensor")
        self._recorded_step = step
