"""Questions about each kind of device, and hints for tuning it."""

from sporeling.device_context import ascend, cpu, gpu

__all__ = ["ascend", "cpu", "gpu"]
