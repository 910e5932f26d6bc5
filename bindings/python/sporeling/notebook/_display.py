"""Tensors and Cells as HTML."""

import html
import math
from collections.abc import Iterator

from sporeling import _core
from sporeling.common import dtype as mstype
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor, _Placeholder
from sporeling.nn.cell import Cell
from sporeling.notebook._tables import muted, number

# A long axis shows this many entries at each end.
_EDGE = 4
_BLOCK_ELEMENTS = 1 << 20
_OPEN_DEPTH = 2
_MONOSPACE = "font-family:var(--jp-code-font-family,monospace);font-size:13px"


def _blocks(x: Tensor) -> Iterator[Tensor]:
    """Cut a tensor into views small enough that temporaries cost no memory to speak of."""
    if x.size <= _BLOCK_ELEMENTS:
        yield x
        return
    axis = max((a for a in range(x.ndim) if x.shape[a] > 1), key=x._strides.__getitem__)
    half = x.shape[axis] // 2
    for part in _core.split(x, [half, x.shape[axis] - half], axis):
        yield from _blocks(part)


def _survey(x: Tensor) -> tuple[float, float, int]:
    """Return the least and the greatest number, and how many elements are NaN."""
    # A broadcast's repeats are read once.
    distinct = x[tuple(slice(None) if stride else slice(1) for stride in x._strides)]
    low, high, nans = math.inf, -math.inf, 0
    for block in _blocks(distinct):
        greatest = _core.item(_core.amax(block, None, False))
        if math.isnan(greatest):
            missing = block != block
            nans += int(_core.sum(_core.cast(missing, mstype.int32), None, False))
            greatest = _core.item(_core.amax(_core.where(missing, -math.inf, block), None, False))
            block = _core.where(missing, math.inf, block)
        low, high = min(low, _core.item(_core.amin(block, None, False))), max(high, greatest)
    return low, high, nans * (x.size // distinct.size)


def _shown(size: int) -> list[int | None]:
    """Return the positions to show, with None for the gap."""
    if size <= 2 * _EDGE + 2:
        return list(range(size))
    return [*range(_EDGE), None, *range(size - _EDGE, size)]


def _entry(text: str, style: str = "opacity:.5") -> str:
    return f'<td style="padding:2px 8px;text-align:right;{style}">{text}</td>'


def _grid(matrix: Tensor, numbered_rows: bool) -> str:
    rows, columns = map(_shown, matrix.shape)
    values = {
        (i, j): _core.item(matrix[i, j])
        for i in rows
        for j in columns
        if i is not None and j is not None
    }
    largest = max((abs(value) for value in values.values() if math.isfinite(value)), default=0)

    def value_entry(value: float) -> str:
        if not math.isfinite(value):
            return _entry(number(value), "background:#d32f2f;color:white")
        hue = "33,150,243" if value > 0 else "255,152,0"
        return _entry(
            number(value), f"background:rgba({hue},{abs(value) / (largest or 1) / 3:.2f})"
        )

    lines = [[_entry(""), *(_entry("" if j is None else str(j)) for j in columns)]]
    for i in rows:
        cells = [
            _entry("⋮" if i is None else "⋯")
            if i is None or j is None
            else value_entry(values[i, j])
            for j in columns
        ]
        lines.append([_entry("" if i is None else str(i)), *cells])
    body = "".join(
        f'<tr style="background:none">{"".join(line if numbered_rows else line[1:])}</tr>'
        for line in lines
    )
    return f'<table style="margin:2px 0;font-size:12px">{body}</table>'


def tensor_html(tensor: Tensor) -> str:
    """Return the shape, dtype, device, range and NaN count, and the corners of the first matrix."""
    x = _core.stop_gradient(tensor)
    title = f"Parameter {tensor.name}" if isinstance(tensor, Parameter) else "Tensor"
    facts, remark, grid = [str(x.shape), str(x.dtype), x.device], "", ""
    if x.ndim == 0:
        remark = f" = {x}"
    elif x.dtype.is_complex:
        grid = f"<pre>{x}</pre>"
    elif x.size:
        low, high, nans = _survey(x)
        if nans < x.size:
            facts.append(f"{number(low)} to {number(high)}")
        if x.ndim > 2:
            facts.append(f"showing [{'0, ' * (x.ndim - 2)}:, :]")
        if nans:
            remark = f' <b style="color:#d32f2f">{nans:,} NaN</b>'
        grid = _grid(x[None] if x.ndim == 1 else x[(0,) * (x.ndim - 2)], x.ndim > 1)
    head = f"<b>{html.escape(title)}</b> {muted(' · '.join(facts))}{remark}"
    return f'<div style="{_MONOSPACE}">{head}{grid}</div>'


def _count(cell: Cell) -> str:
    total = sum(weight.size for weight in cell.get_parameters())
    trainable = sum(weight.size for weight in cell.get_parameters() if weight.requires_grad)
    frozen = f" ({trainable:,} trainable)" if trainable < total else ""
    return f"{total:,} parameters{frozen}" if total else ""


def _branch(label: str, cell: Cell, depth: int, seen: set[int]) -> str:
    def line(left: str, right: str) -> str:
        return f'<span style="float:right;margin-left:2em">{html.escape(right)}</span>{left}'

    title = f"{html.escape(label)}<b>{html.escape(cell.cls_name)}</b>"
    if id(cell) in seen:
        return f'<div style="padding-left:1.1em">{title} {muted("shared, as above")}</div>'
    seen.add(id(cell))
    children = cell._children()
    inside = [f"<div>{muted(settings)}</div>"] if (settings := cell.extend_repr()) else []
    for name, weight in cell.parameters_and_names(expand=False):
        facts = f"{weight.shape} {weight.dtype}{'' if weight.requires_grad else ', not trained'}"
        inside.append(f"<div>{html.escape(name)} {muted(facts)}</div>")
    inside += [_branch(f"{name}: ", child, depth + 1, seen) for name, child in children]
    if not inside:
        return f'<div style="padding-left:1.1em">{title}</div>'
    return (
        f"<details{' open' if depth == 0 or (children and depth < _OPEN_DEPTH) else ''}>"
        f'<summary style="cursor:pointer;display:list-item">{line(title, _count(cell))}</summary>'
        '<div style="margin-left:.3em;padding-left:1em;border-left:1px solid #8884">'
        f"{''.join(inside)}</div></details>"
    )


def cell_html(cell: Cell) -> str:
    """Return a tree that folds, with the number of parameters under each Cell."""
    tree = _branch("", cell, 0, set())
    return f'<div style="{_MONOSPACE};line-height:1.6;max-width:44em">{tree}</div>'


def html_of(shown: Tensor | Cell) -> str | None:
    """Return what a notebook shows for a tensor or a Cell. A placeholder has no values to show."""
    if isinstance(shown, Cell):
        return cell_html(shown)
    return None if isinstance(shown, _Placeholder) else tensor_html(shown)
