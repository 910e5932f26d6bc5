"""Draw the speed against PyTorch from the file that `run.py --json` wrote."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure


def draw(results: dict[str, Any]) -> Figure:
    rows = results["rows"]
    figure = Figure(figsize=(10, 1.2 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        speed = row["speed"]
        if speed is not None:
            colour = "#2a7f62" if speed >= 1 else "#d9822b"
            axes.barh(place, speed - 1, left=1, color=colour)
        label = "not measured" if speed is None else f"{speed:.2f}x"
        end = (max(speed or 1, 1), place)
        axes.annotate(label, end, (5, 0), textcoords="offset points", va="center", size=8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows], size=8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(None, 1.4 * axes.get_xlim()[1]))
    axes.set_xlabel("Sporeling's speed over the faster PyTorch's")
    axes.set_title("{processor}, threads: {threads}".format(**results), size=10)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file of the main table")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    if results["report"] != "table":
        parser.error(f"needs the report 'table', but got {results['report']!r}")
    # The same results then give the same small file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sporeling"}):
        draw(results).savefig(options.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
