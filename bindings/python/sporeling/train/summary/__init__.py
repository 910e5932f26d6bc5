"""Event files for TensorBoard."""

from sporeling.train.summary.summary_record import SummaryRecord

__all__ = ["SummaryRecord"]
