"""Settings of the whole process: the device, the threads and the mode."""

import os
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.parallel._auto_parallel_context import (
    ParallelMode,
    get_auto_parallel_context,
    reset_auto_parallel_context,
    set_auto_parallel_context,
)

__all__ = [
    "COMPATIBLE", "GRAPH_MODE", "LAX", "PYNATIVE_MODE", "STRICT", "ParallelMode",
    "get_auto_parallel_context", "get_context", "reset_auto_parallel_context",
    "set_auto_parallel_context", "set_context",
]  # fmt: skip

GRAPH_MODE = 0
PYNATIVE_MODE = 1
STRICT = 0
COMPATIBLE = 1
LAX = 2

# Accepted and remembered. They tune a graph compiler or a device's runtime, and change no result.
_HINTS: dict[str, Any] = {
    **dict.fromkeys(
        """
        save_graphs enable_graph_kernel enable_reduce_precision reserve_class_name_in_scope
        enable_auto_mixed_precision enable_sparse enable_compile_cache check_bprop grad_for_scalar
        pynative_synchronize enable_dump enable_profiling enable_task_sink enable_loop_sink
        enable_mem_reuse enable_hccl save_ms_model precompile_only disable_format_transform
        support_binary enable_parallel_split enable_ge
        """.split(),
        False,
    ),
    **dict.fromkeys(
        """
        save_graphs_path graph_kernel_flags max_device_memory variable_memory_max_size
        mempool_block_size compile_cache_path save_dump_path profiling_options env_config_path
        auto_tune_mode memory_optimize_level memory_offload ascend_config gpu_config jit_config
        aoe_tune_mode aoe_config op_timeout runtime_num_threads inter_op_parallel_num exec_order
        debug_level print_file_path jit_level infer_boost host_scheduling_max_threshold
        """.split()
    ),
    "max_call_depth": 1000,
    "jit_syntax_level": LAX,
}
_settings = {"mode": PYNATIVE_MODE, "device_id": None, "deterministic": "OFF", **_HINTS}


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose where new tensors go. SPORELING_DEVICE, if set, overrides `device_target`.

    Until a `device_id` is given, the card is that of the variable DEVICE_ID, or else that of this
    process's rank on its host.
    """
    check.typed("set_device", "device_target", device_target, str)
    check.one_of("set_device", "device_target", device_target, ["CPU", "GPU", "Ascend", "Davinci"])
    if device_id is not None:
        _settings["device_id"] = check.integer("set_device", "device_id", device_id, 0, 4095)
    name = os.environ.get("SPORELING_DEVICE") or device_target.replace("Davinci", "Ascend")
    if name == "GPU":
        raise RuntimeError(
            "For 'set_device', Sporeling has no GPU backend. Set SPORELING_DEVICE=CPU, or pass "
            "--device CPU to 'python -m sporeling', to run this program on the CPU."
        )
    index = _settings["device_id"]
    _core.set_default_device(name if ":" in name or index is None else f"{name}:{index}")


def set_context(**kwargs: Any) -> None:
    """Set `device_target`, `device_id` or `mode` for the whole process.

    `device_target` is "CPU" or "Ascend", and says where new tensors go; the variable
    SPORELING_DEVICE overrides it. `mode` is `PYNATIVE_MODE` or `GRAPH_MODE`, and either runs
    eagerly. Options that only tune MindSpore's compiler are accepted and have no effect. An unknown
    one raises ValueError.

    >>> ms.set_context(device_target="CPU", mode=ms.GRAPH_MODE)
    >>> ms.get_context("mode") == ms.GRAPH_MODE
    True
    """
    for name in kwargs.keys() - {"device_target", *_settings}:
        raise ValueError(f"For 'set_context', there is no option '{name}'.")
    if "mode" in kwargs:
        check.typed("set_context", "mode", kwargs["mode"], int)
        check.one_of("set_context", "mode", kwargs["mode"], [GRAPH_MODE, PYNATIVE_MODE])
    if "deterministic" in kwargs:
        check.one_of("set_context", "deterministic", kwargs["deterministic"], ["ON", "OFF"])
    check.unset("set_context", print_file_path=kwargs.get("print_file_path"))
    if "device_id" in kwargs and "device_target" not in kwargs:
        kwargs["device_target"] = get_context("device_target")
    if "device_target" in kwargs:
        set_device(kwargs.pop("device_target"), kwargs.pop("device_id", None))
    _settings.update(kwargs)
    _core.set_graph_mode(_settings["mode"] == GRAPH_MODE)
    _core.set_deterministic(_settings["deterministic"] == "ON")


def get_context(attr_key: str) -> Any:
    """Return a setting. `device_target` is the device really in use.

    `attr_key` is the name of an option of `set_context`.

    >>> ms.set_context(device_target="CPU")
    >>> ms.get_context("device_target"), ms.get_context("device_id")
    ('CPU', 0)
    """
    if attr_key == "device_target":
        return _core.device_name(None).partition(":")[0]
    if attr_key == "device_id":
        return int(_core.device_name(None).partition(":")[2] or _settings[attr_key] or 0)
    if attr_key not in _settings:
        raise ValueError(f"For 'get_context', there is no option {attr_key!r}.")
    return _settings[attr_key]


def set_deterministic(deterministic: bool) -> None:
    """Make results on a card repeat from run to run, which slows some gradients.

    CPU results always repeat for one seed and one thread count.
    """
    check.typed("set_deterministic", "deterministic", deterministic, bool)
    _settings["deterministic"] = "ON" if deterministic else "OFF"
    _core.set_deterministic(deterministic)


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    """Note a limit of the graph compiler. Python's own limit is what applies."""
    _settings["max_call_depth"] = check.integer("set_recursion_limit", "limit", recursion_limit, 1)


def set_num_threads(count: int) -> None:
    """Set how many threads CPU kernels use."""
    _core.set_num_threads(count)


def get_num_threads() -> int:
    """Return how many threads CPU kernels use."""
    return _core.num_threads()
