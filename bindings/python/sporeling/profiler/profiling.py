"""Where MindSpore 1.x kept the profiler."""

from sporeling.notebook import Profiler

__all__ = ["Profiler"]
