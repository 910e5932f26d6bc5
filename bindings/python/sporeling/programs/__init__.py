"""Models as files: `export` writes MindIR and ONNX, and `load` reads MindIR."""

from sporeling.programs._exporting import export
from sporeling.programs._loading import Graph, load

__all__ = ["Graph", "export", "load"]
