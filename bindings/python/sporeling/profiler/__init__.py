"""MindSpore's spellings of `notebook.Profiler`."""

import enum as _enum
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sporeling import _arguments as check
from sporeling.notebook import Profiler

__all__ = [
    "AicoreMetrics", "ExportType", "Profiler", "ProfilerActivity", "ProfilerLevel", "profile",
    "schedule", "tensorboard_trace_handler",
]  # fmt: skip


def _choices(name: str, members: str) -> Any:
    return _enum.Enum(name, {member: member for member in members.split()}, module=__name__)


# Values of the options that are accepted and have no effect.
ProfilerActivity = _choices("ProfilerActivity", "NPU GPU CPU")
ProfilerLevel = _choices("ProfilerLevel", "LevelNone Level0 Level1 Level2")
ExportType = _choices("ExportType", "Db Text")
AicoreMetrics = _choices(
    "AicoreMetrics",
    """
    AiCoreNone ArithmeticUtilization L2Cache Memory MemoryAccess MemoryL0 MemoryUB PipeUtilization
    ResourceConflictRatio
    """,
)
_ExperimentalConfig = dict


def profile(activities: Iterable[_enum.Enum] | None = None, **options: Any) -> Profiler:
    """Return a Profiler that waits for `start` or a `with` block."""
    return Profiler(**{**options, "start_profile": False})


def schedule(
    *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], bool]:
    """After `skip_first` steps, time `active` in each cycle of `wait + warmup + active`.

    `repeat` limits the number of cycles, unless it is 0.
    """
    counts = {"wait": wait, "warmup": warmup, "repeat": repeat, "skip_first": skip_first}
    for name, count in counts.items():
        check.integer("schedule", name, count)
    length = wait + warmup + check.integer("schedule", "active", active, 1)

    def is_timed(step: int) -> bool:
        cycle, place = divmod(step - skip_first, length)
        return cycle >= 0 and place >= wait + warmup and (not repeat or cycle < repeat)

    return is_timed


def tensorboard_trace_handler(
    dir_name: str | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[Profiler], None]:
    """Return an `on_trace_ready` that writes what `analyse` does, under `dir_name/worker_name`."""
    return lambda profiler: profiler._write(
        Path(dir_name or profiler._output_path, worker_name or "")
    )
