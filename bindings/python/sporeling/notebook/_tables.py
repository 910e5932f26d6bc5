"""Tables as text and as HTML, and the quantities in them."""

import dataclasses
import html
from collections.abc import Callable, Sequence

_MOST_ROWS = 60


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * scale:.{1 if value * scale < 100 else 0}f} {unit}"


def size(count: int) -> str:
    for scale, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B" if count else ""


def number(value: float | None) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def some(items: Sequence[str]) -> str:
    return ", ".join(items if len(items) <= 4 else [*items[:2], "…", items[-1]])


def shapes(several: Sequence[Sequence[int]]) -> str:
    return some(["\N{MULTIPLICATION SIGN}".join(map(str, shape)) or "scalar" for shape in several])


def muted(text: str) -> str:
    """Return text as HTML that recedes, on light and dark pages alike."""
    return f'<span style="opacity:.65">{html.escape(text)}</span>'


@dataclasses.dataclass
class Table:
    """The first `words` columns are aligned left, and the rest are numbers."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(
                cell.ljust(width) if i < self.words else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )
        return "\n".join([self.caption, *padded])

    def html(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ["left"] * self.words + ["right"] * (len(cells) - self.words)
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{side};padding:2px 6px">{html.escape(cell)}</{tag}>'
                    for side, cell in zip(sides, cells, strict=True)
                )
            )

        body = "".join(row("td", cells) for cells in self.rows[:_MOST_ROWS])
        hidden = len(self.rows) - _MOST_ROWS
        return (
            f"<div>{html.escape(self.caption)}</div>"
            '<table style="margin:4px 0;font-size:12px;white-space:nowrap">'
            f"<thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>"
            + (muted(f"{hidden:,} more rows. print() shows them all.") if hidden > 0 else "")
        )


class Tabular:
    """Shows itself as its `_table`, at the prompt and in a notebook."""

    _table: Callable[..., Table]

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
