"""Ascend cards."""

from sporeling import runtime

__all__ = ["device_count", "is_available"]


def is_available() -> bool:
    """Return whether tensors can be put on such a device.

    >>> ms.device_context.ascend.is_available() == ms.runtime.is_available("Ascend")
    True
    """
    return runtime.is_available("Ascend")


def device_count() -> int:
    """Return how many such devices there are.

    >>> ms.device_context.ascend.device_count() == ms.runtime.device_count("Ascend")
    True
    """
    return runtime.device_count("Ascend")


precision_mode = op_precision_mode = conv_allow_hf32 = matmul_allow_hf32 = runtime._tuning_hint
op_compile = aoe_tune_mode = aoe_job_type = aclnn_cache = runtime._tuning_hint
execute_timeout = debug_option = aclinit_config = runtime._tuning_hint
