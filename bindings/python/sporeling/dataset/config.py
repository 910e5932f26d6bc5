"""Settings shared by every data pipeline."""

import enum
import os
from collections.abc import Callable, Sequence
from typing import Any

from sporeling import _arguments as check
from sporeling.common import seed as _seeds
from sporeling.dataset.debug import DebugHook, PrintMetaDataHook

_DEFAULT_SEED = 5489
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_chosen: dict[str, Any] = {}


def set_seed(seed: int) -> None:
    """Fix shuffling and random transforms. Also seeds `random` and NumPy's global generator.

    `seed` is from 0 to 2**32 - 1. `ms.set_seed` sets this seed too.

    >>> def order():
    ...     dataset.config.set_seed(7)
    ...     return [x.item() for (x,) in dataset.NumpySlicesDataset(np.arange(9), shuffle=True)]
    >>> order() == order()
    True
    """
    _seeds._seed_data(check.integer("set_seed", "seed", seed, 0, 2**32 - 1))


def get_seed() -> int:
    """Return the seed from `set_seed` here or at the top level, or 5489 if there is none."""
    seed = _chosen_seed()
    return _DEFAULT_SEED if seed is None else seed


def _chosen_seed() -> int | None:
    return 1 if _seeds._data_seed is None and get_debug_mode() else _seeds._data_seed


def set_prefetch_size(size: int) -> None:
    """Set how many finished rows (batches, after `batch`) an iterator keeps ready.

    The default is 16. More of them smooth out slow rows, and take more memory.

    >>> dataset.config.set_prefetch_size(4)
    >>> dataset.config.get_prefetch_size()
    4
    """
    _chosen["prefetch_size"] = check.integer("set_prefetch_size", "size", size, 1, 2**31 - 1)


def get_prefetch_size() -> int:
    """Return how many finished rows an iterator keeps ready."""
    return _chosen.get("prefetch_size", 16)


def set_num_parallel_workers(num: int) -> None:
    """Set the number of workers for the stages that do not name one."""
    _chosen["workers"] = check.integer("set_num_parallel_workers", "num", num, 1, 256)


def get_num_parallel_workers() -> int:
    """Return the number of workers for built-in stages that do not name one."""
    return _chosen.get("workers", min(8, _CORES))


def _worker_count(asked: int | None, built_in: bool) -> int:
    """A user's function may keep state, so it runs on several workers only when asked to."""
    if get_debug_mode():
        return 1
    if built_in:
        return min(asked or get_num_parallel_workers(), _CORES)
    return asked or _chosen.get("workers", 1)


def set_callback_timeout(timeout: int) -> None:
    """Set how many seconds `sync_wait` waits for an update. The default is 60."""
    _chosen["callback_timeout"] = check.integer("set_callback_timeout", "timeout", timeout, 1)


def get_callback_timeout() -> int:
    """Return how many seconds `sync_wait` waits for an update."""
    return _chosen.get("callback_timeout", 60)


class ErrorSamplesMode(enum.IntEnum):
    """What becomes of a row on which a `map` fails. See `set_error_samples_mode`."""

    RETURN = 0
    REPLACE = 1
    SKIP = 2


def set_error_samples_mode(error_samples_mode: ErrorSamplesMode) -> None:
    """Choose what becomes of a row on which a `map` fails, such as a damaged image.

    RETURN, the default, raises. SKIP leaves the row out, so the size of a dataset is found by
    reading it. REPLACE repeats the good row before it. Both log each row that they drop.

    >>> dataset.config.set_error_samples_mode(dataset.ErrorSamplesMode.SKIP)
    >>> rows = dataset.NumpySlicesDataset(["1", "two", "3"], shuffle=False)
    >>> [x.item() for (x,) in rows.map(int)]
    [1, 3]
    """
    _chosen["error_samples_mode"] = check.typed(
        "set_error_samples_mode", "error_samples_mode", error_samples_mode, ErrorSamplesMode
    )


def get_error_samples_mode() -> ErrorSamplesMode:
    """Return what becomes of a row on which a `map` fails."""
    return _chosen.get("error_samples_mode", ErrorSamplesMode.RETURN)


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: list[DebugHook] | None = None) -> None:
    """Make pipelines work on one thread, a row at a time, and only while the loop waits for one.

    The hooks see the input of each `map`, and the output of each of its operations. Without a seed,
    the seed is 1.

    >>> dataset.config.set_debug_mode(True)
    >>> _ = list(dataset.NumpySlicesDataset([[2, 3]]).map(np.mean))
    [Dataset debugger] Print the [INPUT] of the operation [mean].
    Column 0. The dtype is [int64]. The shape is [(2,)].
    [Dataset debugger] Print the [OUTPUT] of the operation [mean].
    Column 0. The dtype is [float64]. The shape is [()].
    """
    owner, hooks = "set_debug_mode", debug_hook_list or [PrintMetaDataHook()]
    for hook in check.typed(owner, "debug_hook_list", hooks, list):
        check.typed(owner, "debug_hook_list", hook, DebugHook)
    is_on = check.typed(owner, "debug_mode_flag", debug_mode_flag, bool)
    _chosen["debug_hooks"] = tuple(hooks) if is_on else ()


def get_debug_mode() -> bool:
    """Tell whether the debug mode is on."""
    return bool(_debug_hooks())


def _debug_hooks() -> Sequence[DebugHook]:
    return _chosen.get("debug_hooks", ())


def _recorded(
    name: str, default: bool | int
) -> tuple[Callable[..., None], Callable[[], bool | int]]:
    """Make the setter and getter of an option that tunes MindSpore's engine and no result."""

    def setter(*args: object, **kwargs: object) -> None:
        """Record an option of MindSpore's data engine. It has no effect here."""
        value = next(iter((*args, *kwargs.values())), None)
        _chosen[name] = check.typed(f"set_{name}", "value", value, type(default))

    def getter() -> bool | int:
        """Return the recorded value of an option of MindSpore's data engine."""
        return _chosen.get(name, default)

    return setter, getter


set_auto_num_workers, get_auto_num_workers = _recorded("auto_num_workers", False)
set_auto_offload, get_auto_offload = _recorded("auto_offload", False)
set_autotune_interval, get_autotune_interval = _recorded("autotune_interval", 0)
set_enable_autotune, get_enable_autotune = _recorded("enable_autotune", False)
set_enable_shared_mem, get_enable_shared_mem = _recorded("enable_shared_mem", True)
set_enable_watchdog, get_enable_watchdog = _recorded("enable_watchdog", True)
set_fast_recovery, get_fast_recovery = _recorded("fast_recovery", True)
set_numa_enable, get_numa_enable = _recorded("numa_enable", False)
set_monitor_sampling_interval, get_monitor_sampling_interval = _recorded(
    "monitor_sampling_interval", 1000
)
set_multiprocessing_timeout_interval, get_multiprocessing_timeout_interval = _recorded(
    "multiprocessing_timeout_interval", 300
)
