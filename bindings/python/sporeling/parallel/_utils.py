"""The private helpers of MindSpore's parallel package that public training scripts import."""

from functools import partial

from sporeling.parallel._auto_parallel_context import get_auto_parallel_context

_get_global_rank = partial(get_auto_parallel_context, "global_rank")
_get_parameter_broadcast = partial(get_auto_parallel_context, "parameter_broadcast")
_get_full_batch = partial(get_auto_parallel_context, "full_batch")
_get_pipeline_stages = partial(get_auto_parallel_context, "pipeline_stages")
_get_enable_parallel_optimizer = partial(get_auto_parallel_context, "enable_parallel_optimizer")


def _get_parallel_mode() -> str:
    """Return the `ParallelMode` in use.

    >>> ms.parallel._utils._get_parallel_mode()
    'stand_alone'
    """
    return get_auto_parallel_context("parallel_mode")


def _get_device_num() -> int:
    """Return the number of processes that train together.

    >>> ms.parallel._utils._get_device_num()
    1
    """
    return get_auto_parallel_context("device_num")


def _get_gradients_mean() -> bool:
    """Return whether the processes' gradients are averaged, and not summed.

    >>> ms.parallel._utils._get_gradients_mean()
    False
    """
    return get_auto_parallel_context("gradients_mean")


_get_mirror_mean = _get_gradients_mean


def _is_in_auto_parallel_mode() -> bool:
    return _get_parallel_mode() in ("semi_auto_parallel", "auto_parallel")


def _is_sharding_propagation() -> bool:
    return get_auto_parallel_context("search_mode") == "sharding_propagation"


def _need_to_full() -> bool:
    """Return False: a split call joins the ranks' batches itself."""
    return False
