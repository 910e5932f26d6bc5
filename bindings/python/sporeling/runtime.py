"""The devices at run time: which are there, waiting for them, and their memory."""

import gc
import os
from types import SimpleNamespace

from sporeling import _core
from sporeling.common.tensor import Tensor

__all__ = [
    "cpu_fallback_counts", "device_count", "empty_cache", "is_available", "max_memory_allocated",
    "max_memory_reserved", "memory_allocated", "memory_reserved", "memory_stats", "memory_summary",
    "reset_max_memory_allocated", "reset_max_memory_reserved", "reset_peak_memory_stats",
    "synchronize",
]  # fmt: skip


def is_available(device_target: str) -> bool:
    """Return whether tensors can be put on this kind of device."""
    try:
        _core.device_name(device_target)
    except (RuntimeError, ValueError):
        return False
    return True


def device_count(device_target: str | None = None) -> int:
    """Return how many devices there are of this kind, or of the kind in use."""
    kind = device_target or _core.device_name(None).partition(":")[0]
    if kind.lower() != "ascend":
        return int(is_available(kind))
    try:
        return _core.card_count()
    except RuntimeError:
        return 0


def get_current_device() -> tuple[str, int]:
    """Return the kind and the number of the device in use."""
    kind, _, number = _core.device_name(None).partition(":")
    return kind, int(number or 0)


def synchronize() -> None:
    """Wait until the device in use has finished its queued work."""
    _core.synchronize(None)


def empty_cache() -> None:
    """Give the memory that is cached for reuse back to the system."""
    _core.release_idle_memory(None)
    _core.release_idle_memory("CPU")


def memory_allocated(device_target: str | None = None) -> int:
    """Return the bytes that tensors and kernels hold on a device, or on the one in use.

    Blocks count as the allocator has rounded them, by at most an eighth. Not counted are memory
    shared from NumPy, and CPU tensors of up to 512 bytes, which lie inside their own header.

    >>> before = ms.runtime.memory_allocated()
    >>> x = ops.ones(2**20)
    >>> ms.runtime.memory_allocated() - before
    4194304
    """
    return _core.memory_use(device_target)[0]


def max_memory_allocated(device_target: str | None = None) -> int:
    """Return the most that `memory_allocated` has been since the start or the last reset.

    >>> _ = ops.ones(2**20).sum()
    >>> ms.runtime.max_memory_allocated() >= 4 * 2**20
    True
    """
    return _core.memory_use(device_target)[1]


def memory_reserved(device_target: str | None = None) -> int:
    """Return the bytes of `memory_allocated` and of the idle blocks that are kept for reuse.

    >>> ms.runtime.memory_reserved() >= ms.runtime.memory_allocated()
    True
    """
    return _core.memory_use(device_target)[2]


def max_memory_reserved(device_target: str | None = None) -> int:
    """Return the most that `memory_reserved` has been since the start or the last reset.

    >>> ms.runtime.max_memory_reserved() >= ms.runtime.memory_reserved()
    True
    """
    return _core.memory_use(device_target)[3]


def reset_max_memory_allocated(device_target: str | None = None) -> None:
    """Lower `max_memory_allocated` to the present value.

    >>> ms.runtime.reset_max_memory_allocated()
    """
    _core.reset_memory_peaks(device_target, True, False)


def reset_max_memory_reserved(device_target: str | None = None) -> None:
    """Lower `max_memory_reserved` to the present value.

    >>> ms.runtime.reset_max_memory_reserved()
    """
    _core.reset_memory_peaks(device_target, False, True)


def reset_peak_memory_stats(device_target: str | None = None) -> None:
    """Lower both peaks to their present values.

    >>> ms.runtime.reset_peak_memory_stats()
    >>> ms.runtime.max_memory_allocated() == ms.runtime.memory_allocated()
    True
    """
    _core.reset_memory_peaks(device_target, True, True)


def memory_stats(device_target: str | None = None) -> dict[str, int]:
    """Return the bytes that are allocated, reserved and idle, and the two peaks.

    >>> ms.runtime.memory_stats()["total_allocated_memory"] == ms.runtime.memory_allocated()
    True
    """
    allocated, most_allocated, reserved, most_reserved = _core.memory_use(device_target)
    return {
        "total_reserved_memory": reserved,
        "total_allocated_memory": allocated,
        "total_idle_memory": reserved - allocated,
        "total_eager_free_memory": 0,
        "max_reserved_memory": most_reserved,
        "max_allocated_memory": most_allocated,
    }


def memory_summary(device_target: str | None = None) -> str:
    """Return `memory_stats` as a table, in MiB.

    >>> ms.runtime.memory_summary().split()[0]
    'total_reserved_memory'
    """
    stats = memory_stats(device_target)
    return "\n".join(f"{name:24}{count / 2**20:12.1f} MiB" for name, count in stats.items())


def is_initialized(device_target: str) -> bool:
    """Return whether such a device is ready. Asking opens it, so that is `is_available`."""
    return is_available(device_target)


def get_device_name(device_id: int = 0, device_target: str | None = None) -> str:
    """Return the name of an Ascend chip, or 'CPU'."""
    kind = device_target or get_current_device()[0]
    # A host's cards are alike, and opening another rank's would take some of its memory.
    is_visible = 0 <= device_id < device_count(kind)
    return _core.chip_name(kind if is_visible else f"{kind}:{device_id}") or kind


def get_device_capability(device_id: int = 0, device_target: str | None = None) -> None:
    """Return None: only a GPU has a compute capability, and so a list of architectures."""


get_arch_list = get_device_capability


def get_device_properties(device_id: int = 0, device_target: str | None = None) -> SimpleNamespace:
    """Return the `name` of the CPU, and the machine's `total_memory` and `free_memory` in bytes."""
    kind = device_target or get_current_device()[0]
    if kind != "CPU":
        raise NotImplementedError(
            f"For 'get_device_properties', only CPU is known, but got {kind}."
        )
    page = os.sysconf("SC_PAGE_SIZE")
    total, free = (page * os.sysconf(f"SC_{pages}_PAGES") for pages in ("PHYS", "AVPHYS"))
    return SimpleNamespace(name=kind, total_memory=total, free_memory=free)


def cpu_fallback_counts() -> dict[str, int]:
    """Return how often each op has run on the CPU because its device could not run it."""
    return _core.cpu_fallback_counts()


def ms_memory_recycle() -> None:
    """Collect unreachable tensors, then call `empty_cache`."""
    gc.collect()
    empty_cache()


def run_check() -> None:
    """Multiply two small tensors on the device in use, and print the outcome."""
    x = Tensor([1.0, 2.0])
    if (x * x).tolist() != [1, 4]:
        raise RuntimeError(f"For 'run_check', {x.device} gave {x * x} for the squares of {x}.")
    print(f"Sporeling is installed, and multiplies correctly on {x.device}.")


def _tuning_hint(*args: object, **kwargs: object) -> None:
    """Do nothing: this only tunes MindSpore's own runtime."""


set_cpu_affinity = set_memory = launch_blocking = dispatch_threads_num = _tuning_hint
set_kernel_launch_group = set_kernel_launch_capture = _tuning_hint
