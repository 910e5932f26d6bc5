"""GPUs, of which there are none: Sporeling has no backend for them."""

from sporeling import runtime

__all__ = ["device_count", "is_available"]


def is_available() -> bool:
    """Return whether tensors can be put on such a device.

    >>> ms.device_context.gpu.is_available() == ms.runtime.is_available("GPU")
    True
    """
    return runtime.is_available("GPU")


def device_count() -> int:
    """Return how many such devices there are.

    >>> ms.device_context.gpu.device_count() == ms.runtime.device_count("GPU")
    True
    """
    return runtime.device_count("GPU")


conv_allow_tf32 = matmul_allow_tf32 = runtime._tuning_hint
conv_dgrad_algo = conv_fprop_algo = conv_wgrad_algo = runtime._tuning_hint
