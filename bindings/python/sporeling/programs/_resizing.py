"""Which calls of Resample are the resizing that formats have, and their pairs as one."""

import math

from sporeling.programs._dataflow import Attributes, Flow
from sporeling.programs._varying import each

_ALIGNMENTS = "asymmetric", "half_pixel", "align_corners"


def alignments(attributes: Attributes, length: int) -> list[str]:
    """Return the usual ways to place the outputs that agree with a call's."""

    def agrees(name: str, length: int, size: int, start: float, step: float) -> bool:
        wanted = (length - 1) / max(size - 1, 1) if name == "align_corners" else length / size
        first = (wanted - 1) / 2 if name == "half_pixel" else 0
        first += 0.5 if attributes["filter"] == 0 and name != "asymmetric" else 0
        return math.isclose(step, wanted) and math.isclose(start, first, abs_tol=1e-9)

    numbers = length, attributes["size"], attributes["start"], attributes["step"]
    return [n for n in _ALIGNMENTS if each(lambda *x, n=n: agrees(n, *x), *numbers) is True]


def is_resizing(attributes: Attributes, shape: tuple[int, ...], filters: int) -> bool:
    """Return whether a call resizes images, by one of the first `filters` filters."""
    axis = attributes["axis"]
    if attributes["transposed"] or attributes["filter"] >= filters:
        return False
    # Any nearest one can be a gather.
    is_usual = len(shape) == 4 and axis >= 2 and bool(alignments(attributes, shape[axis]))
    return is_usual or attributes["filter"] == 0


def join_resizings(flow: Flow) -> None:
    """Give each Resample its "alignments", and let one of rows and one of columns be one node."""
    makers = {node.outputs[0]: node for node in flow.nodes if node.op == "Resample"}
    for node in makers.values():
        own, shape = node.attributes, flow.specs[node.inputs[0]].shape
        step = own["step"]
        # Other runtimes find the nearest element in float32, and would miss some whole positions.
        is_exact = own["filter"] or (
            isinstance(step, float) and step and max(step, 1 / step) % 1 == 0
        )
        is_image = len(shape) == 4 and own["axis"] >= 2
        own["alignments"] = alignments(own, shape[own["axis"]]) if is_exact and is_image else []
        if (first := makers.get(node.inputs[0])) and not first.attributes.get("is_joined"):
            other = first.attributes
            shared = [name for name in own["alignments"] if name in other["alignments"]]
            if shared and other["filter"] == own["filter"] and other["axis"] != own["axis"]:
                node.inputs, own["alignments"], own["is_joined"] = first.inputs, shared, True
