"""The 1.x path of `sporeling.train.metrics.metric`."""

from sporeling.train.metrics.metric import Metric, rearrange_inputs

__all__ = ["Metric", "rearrange_inputs"]
