"""The devices at run time: which are there, waiting for them, and their memory."""

import gc
import itertools

from sporeling import _core
from sporeling.common.tensor import Tensor

__all__ = ["cpu_fallback_counts", "device_count", "empty_cache", "is_available", "synchronize"]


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
    missing = (i for i in itertools.count() if not is_available(f"{kind}:{i}"))
    return 1 if kind == "CPU" else next(missing)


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
