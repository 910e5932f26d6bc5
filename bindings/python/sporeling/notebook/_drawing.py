"""A tape, or a loaded model, in Graphviz's language."""

import collections
import html
import itertools
import math
import operator
from collections.abc import Sequence

from sporeling import _core
from sporeling.notebook import _tables
from sporeling.notebook._node import Node

_STYLE = """
graph [fontname=Helvetica fontsize=10 fontcolor="#52606d" labeljust=l nodesep=0.25 ranksep=0.22]
node [fontname=Helvetica fontsize=9 shape=box style="rounded,filled" color="#9aa5b1" height=0.3]
edge [color="#7b8794" arrowsize=0.6]
"""
# Graphviz takes minutes to route the long edges of an unrolled loop around the nodes.
_HASTY_STYLE = "graph [splines=line nslimit=2 mclimit=0.2]"
_MOST_ROUTED_ROWS = 1000
_FILLS = {"Input": "#e1f3e4", "Parameter": "#fdf3d8"}
_OP_FILL, _UNREACHED_FILL, _BROKEN_FILL = "#e3effc", "#f0f0f0", "#fbd5d5"


def _escaped(text: str) -> str:
    printable = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    # Graphviz expands \N and \G even in HTML labels.
    return html.escape(printable).replace("\\", "\\\\") or " "


def _box(node: Node) -> str:
    facts = [
        ("forward", _tables.seconds(node.seconds)),
        ("back", _tables.seconds(node.backward_seconds)),
        ("saved", _tables.size(node.saved_bytes)),
        ("gradient", _tables.number(node.gradient_norm)),
    ]
    lines = [_tables.shapes(node.shapes)]
    for pair in (facts[:2], facts[2:]):
        lines.append(", ".join(f"{name} {value}" for name, value in pair if value))
    label = "<br/>".join([f"<b>{_escaped(node.name or node.op)}</b>", *filter(None, lines)])
    if node.gradient_norm is None:
        fill = _UNREACHED_FILL
    else:
        fill = _FILLS.get(node.op, _OP_FILL) if math.isfinite(node.gradient_norm) else _BROKEN_FILL
    return f'[label=<{label}> fillcolor="{fill}"]'


def _path(node: Node) -> tuple[str, ...]:
    pairs = zip(node.cells, node.cell_types, strict=True)
    return tuple(name if name == kind else f"{name}: {kind}" for name, kind in pairs)


def _edge(source: Node, node: Node) -> str:
    if source.op == "Parameter":
        return ""
    # A row is left for the weights, or their frame would have to stand beside the one before.
    has_weights = any(each.op == "Parameter" for each in node.inputs)
    return f"[weight=8 minlen={2 if has_weights else 1}]"


def _rows_crossed(ops: Sequence[Node]) -> int:
    """Estimate the length of all edges together. A leaf stands just above its first reader."""
    rows: dict[Node, int] = {}
    total = 0
    for node in ops:
        row = rows[node] = 1 + max((rows.get(source, 0) for source in node.inputs), default=0)
        total += sum(row - rows.setdefault(source, row - 1) for source in node.inputs)
    return total


def dot_source(nodes: Sequence[Node], limit: int) -> str:
    """Draw the first `limit` ops and what they read, with a frame around each Cell's."""
    ops = [node for node in nodes if not node.name]
    paths = {node: _path(node) for node in ops[:limit]}
    for node in ops[:limit]:
        for source in node.inputs:
            paths.setdefault(source, _path(node) if source.op == "Parameter" else ())
    ids = {node: f"n{place}" for place, node in enumerate(nodes)}
    frames = itertools.count()

    def framed(members: Sequence[Node], depth: int) -> list[str]:
        lines, inner = [], collections.defaultdict(list)
        for node in members:
            if len(paths[node]) == depth:
                lines.append(f"{ids[node]} {_box(node)}")
            else:
                inner[paths[node][depth]].append(node)
        for name, within in inner.items():
            lines.append(f"subgraph cluster_{next(frames)} {{")
            lines.append(f'label=<{_escaped(name)}> style=rounded color="#cbd2d9"')
            lines += [*framed(within, depth + 1), "}"]
        return lines

    lines = ["digraph tape {", _STYLE.strip(), *framed(list(paths), 0)]
    for node in ops[:limit]:
        for source in dict.fromkeys(node.inputs):
            lines.append(f"{ids[source]} -> {ids[node]} {_edge(source, node)}")
    if _rows_crossed(ops[:limit]) > _MOST_ROUTED_ROWS:
        lines.append(_HASTY_STYLE)
    if len(ops) > limit:
        lines.append(f'label="The first {limit} of {len(ops)} ops. draw(limit=...) shows more."')
    return "\n".join([*lines, "}"])


def model_source(model: _core.Model, limit: int) -> str:
    """Draw the first `limit` operators of a loaded model, with a frame around each inner graph."""

    def box(name: str, shapes: Sequence[tuple[int, ...]], fill: str) -> str:
        label = "<br/>".join(filter(None, [f"<b>{_escaped(name)}</b>", _tables.shapes(shapes)]))
        return f'[label=<{label}> fillcolor="{fill}"]'

    graphs = model.graphs()
    weights = list(zip(model.parameter_names, model.parameters, strict=True))
    lines, edges, left = ["digraph model {", _STYLE.strip()], [], limit
    for at, (title, inputs, nodes) in enumerate(graphs):
        boxes = [f"g{at}n{n} {box(name, (), _FILLS['Input'])}" for n, name in enumerate(inputs)]
        for number, (op, sources, shapes) in enumerate(nodes[:left], len(inputs)):
            callees = [n - len(weights) - 1 for n in map(operator.invert, sources)]
            called = "".join(f" {graphs[n][0]}" for n in callees if 0 <= n < len(graphs))
            boxes.append(f"g{at}n{number} {box(op + called, shapes, _OP_FILL)}")
            for source in dict.fromkeys(sources):
                if source >= 0:
                    edges.append(f"g{at}n{source} -> g{at}n{number}")
                elif ~source < len(weights):
                    name, value = weights[~source]
                    boxes.append(f"w{~source} {box(name, [value.shape], _FILLS['Parameter'])}")
                    edges.append(f"w{~source} -> g{at}n{number}")
        frame = f'subgraph cluster_{at} {{ label=<{_escaped(title)}> style=rounded color="#cbd2d9"'
        lines += [frame, *boxes, "}"] if at else boxes
        left -= len(nodes)
        if left <= 0:
            break
    if (total := sum(len(nodes) for _, _, nodes in graphs)) > limit:
        lines.append(f'label="The first {limit} of {total} operators. draw(limit=...) shows more."')
    return "\n".join([*lines, *edges, _HASTY_STYLE * (min(total, limit) > 150), "}"])
