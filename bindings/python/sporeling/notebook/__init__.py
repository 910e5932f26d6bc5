"""Tools for looking inside a running model. They work in a terminal too."""

from sporeling.notebook._anomalies import AnomalyError, detect_anomaly
from sporeling.notebook._profiler import Profiler
from sporeling.notebook._tape import Node, Tape, record

__all__ = ["AnomalyError", "Node", "Profiler", "Tape", "detect_anomaly", "record"]
