"""DLPack under the path that MindSpore gives it."""

from sporeling.common._dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
