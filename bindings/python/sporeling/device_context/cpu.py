"""The host's processor, which counts as one device."""

from sporeling import runtime

__all__ = ["device_count", "is_available"]


def is_available() -> bool:
    """Return whether tensors can be put on such a device.

    >>> ms.device_context.cpu.is_available() == ms.runtime.is_available("CPU")
    True
    """
    return runtime.is_available("CPU")


def device_count() -> int:
    """Return how many such devices there are.

    >>> ms.device_context.cpu.device_count() == ms.runtime.device_count("CPU")
    True
    """
    return runtime.device_count("CPU")


threads_num = runtime._tuning_hint
