"""Where the time goes, op by op."""

import collections
import csv
import dataclasses
import json
import os
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.notebook import _tables
from sporeling.notebook._watching import unwatch, watch

# Scripts leave a profiler on for a whole run. The table counts every op; the trace keeps the last.
_MOST_EVENTS = 200_000
# MindSpore's options that choose among hardware counters and report formats.
_HINTS = """
    activities aic_metrics aicore_metrics data_process data_simplification experimental_config
    hbm_ddr is_detail is_show_op_path job_id l2_cache mstx op_time optypes_not_deal optypes_to_deal
    parallel_strategy pcie profile_communication profile_framework profile_memory profiler_level
    record_shapes subgraph sync_enable timeline_limit with_stack
""".split()


@dataclasses.dataclass
class _Total:
    calls: int = 0
    seconds: float = 0
    longest: float = 0
    output_bytes: int = 0


class _Timer:
    def __init__(self) -> None:
        self.totals: dict[str, _Total] = collections.defaultdict(_Total)
        self.events: collections.deque[Any] = collections.deque(maxlen=_MOST_EVENTS)

    def before_op(self, op: str) -> None:
        self._started = time.perf_counter()

    def after_op(self, op: str, inputs: Sequence[object], outputs: Sequence[Tensor]) -> None:
        _core.synchronize(outputs[0])
        seconds = time.perf_counter() - self._started
        total = self.totals[op]
        total.calls += 1
        total.seconds += seconds
        total.longest = max(total.longest, seconds)
        total.output_bytes += sum(x.nbytes for x in outputs)
        shapes = [x.shape for x in inputs if isinstance(x, Tensor)]
        self.events.append((op, self._started, seconds, shapes))


class Profiler(_tables.Tabular):
    """Times each op of this thread, from now or `start` until `stop`, or within a `with` block.

    Showing it gives a table per op. `schedule(step)` tells whether to time a step, of which
    `step()` ends each, and `on_trace_ready(profiler)` is called after each timed stretch.

    `summary` returns that table's rows, and `analyse` writes it and a timeline under `output_path`.

    >>> x = Tensor([1.0, 2.0])
    >>> with ms.Profiler() as profiler:
    ...     y = x * x * x
    >>> [(row["op"], row["calls"]) for row in profiler.summary()]
    [('Mul', 2)]
    """

    def __init__(
        self,
        *,
        output_path: str | os.PathLike[str] = "./data",
        start_profile: bool = True,
        schedule: Callable[[int], bool] | None = None,
        on_trace_ready: Callable[["Profiler"], object] | None = None,
        **hints: object,
    ) -> None:
        for name in hints.keys() - _HINTS:
            warnings.warn(check.rule(self, f"there is no option '{name}'"), stacklevel=2)
        self._output_path = Path(output_path)
        self._schedule, self._on_trace_ready = schedule, on_trace_ready
        self._timer = _Timer()
        self._metadata: dict[str, Any] = {}
        self._step = 0
        self._started = self._timing = False
        if check.typed(self, "start_profile", start_profile, bool):
            self.start()

    def start(self) -> None:
        """Begin timing, or go on after `stop`."""
        self._started = True
        self._follow_schedule()

    def stop(self) -> None:
        """End timing."""
        self._started = False
        self._follow_schedule()

    def step(self) -> None:
        """Note the end of a training step, for `schedule`."""
        self._step += 1
        self._follow_schedule()

    def _follow_schedule(self) -> None:
        wanted = self._started and (self._schedule is None or bool(self._schedule(self._step)))
        if wanted != self._timing:
            self._timing = wanted
            (watch if wanted else unwatch)(self._timer)
            if not wanted and self._on_trace_ready is not None:
                self._on_trace_ready(self)

    def __enter__(self) -> "Profiler":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def add_metadata(self, key: str, value: str) -> None:
        """Store a string in the trace."""
        self._metadata[key] = check.typed(self, "value", value, str)

    def add_metadata_json(self, key: str, value: str) -> None:
        """Store a value, given as JSON, in the trace."""
        self._metadata[key] = json.loads(value)

    def summary(self) -> list[dict[str, Any]]:
        """Return each op's `calls`, `seconds`, `longest` call and `output_bytes`, slowest first."""
        rows = [{"op": op, **vars(total)} for op, total in self._timer.totals.items()]
        return sorted(rows, key=lambda row: -row["seconds"])

    def op_analyse(self, op_name: str | list[str], device_id: int | None = None) -> str:
        """Return as JSON the rows of `summary` for one op or several."""
        names = [op_name] if isinstance(op_name, str) else op_name
        return json.dumps([row for row in self.summary() if row["op"] in names])

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline in the Trace Event format, which Perfetto opens."""
        lane = {"ph": "X", "pid": os.getpid(), "tid": 0}
        events = [
            {**lane, "name": op, "ts": start * 1e6, "dur": taken * 1e6, "args": {"inputs": shapes}}
            for op, start, taken, shapes in self._timer.events
        ]
        Path(path).write_text(json.dumps({"traceEvents": events, "metadata": self._metadata}))

    def analyse(
        self,
        offline_path: None = None,
        pretty: bool = False,
        step_list: None = None,
        mode: str = "",
    ) -> None:
        """Stop, and write the table and the trace into the folder `profiler` of `output_path`."""
        check.unset(self, offline_path=offline_path, step_list=step_list)
        self.stop()
        self._write(self._output_path)

    def _write(self, output_path: Path) -> None:
        (folder := output_path / "profiler").mkdir(parents=True, exist_ok=True)
        rank = os.environ.get("RANK_ID", "0")
        self.save_trace(folder / f"trace_{rank}.json")
        with open(folder / f"ops_{rank}.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, ["op", *vars(_Total())])
            writer.writeheader()
            writer.writerows(self.summary())

    def _table(self) -> _tables.Table:
        totals = self.summary()
        whole = sum(row["seconds"] for row in totals)
        rows = [
            (
                row["op"],
                f"{row['calls']:,}",
                f"{row['seconds'] / whole:.1%}",
                *map(
                    _tables.seconds, (row["seconds"], row["seconds"] / row["calls"], row["longest"])
                ),
                _tables.size(row["output_bytes"]),
            )
            for row in totals
        ]
        caption = f"{sum(row['calls'] for row in totals):,} ops took {_tables.seconds(whole)}"
        header = ("Op", "Calls", "Share", "Total", "Mean", "Longest", "Written")
        return _tables.Table(caption, header, rows, words=1)
