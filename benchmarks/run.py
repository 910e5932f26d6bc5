"""Run the same programs in Sporeling and its peers, in turns, and print a Markdown report."""

import argparse
import contextlib
import json
import os
import re
from pathlib import Path

import records
import reports
import text
from harness import COMPILING, PEERS_PYTHON, PYTORCHES, RUNTIMES, Harness

# Each report, and the runtimes that it takes by default.
REPORTS = {
    "table": (reports.table, ("sporeling", *PYTORCHES, "mindspore", "numpy")),
    "generation": (reports.generation, ("sporeling", *PYTORCHES, "llama_cpp")),
    "replay": (reports.replay, ("sporeling", *PYTORCHES, *COMPILING)),
    "tracing": (reports.tracing, ("sporeling",)),
    "half": (reports.half, ("sporeling",)),
    "memory": (reports.memory, ("sporeling", *PYTORCHES)),
    "imports": (reports.imports, ("sporeling", "pytorch", "mindspore", "numpy")),
    "scaling": (reports.scaling, ("sporeling",)),
    "records": (records.records, ("sporeling", "mindspore")),
    "regions": (reports.regions, ("sporeling",)),
    "text": (text.text, ("sporeling", "mindspore")),
    "ops": (reports.ops, ("sporeling", "pytorch")),
    "pipelines": (reports.pipelines, ("sporeling", "mindspore")),
    "transforms": (reports.transforms, ("sporeling", "mindspore")),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, but got {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{report.__doc__}" for name, (report, _) in REPORTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"reports:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("report", nargs="?", default="table", choices=REPORTS)
    add("--only", default="", metavar="PATTERN", help="a regular expression for workload names")
    add("--runtimes", nargs="+", choices=RUNTIMES, help="default: those that suit the report")
    add("--rounds", type=positive, default=5, help="turns to take the best of (default: 5)")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: all CPUs")
    add(
        "--cap",
        type=positive,
        default=5,
        metavar="SECONDS",
        help="a cell takes no more turns after this time, "
        "and a call that lasts four times as long is given up (default: 5)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    options = parser.parse_args()
    chosen = set(options.runtimes or REPORTS[options.report][1])
    options.runtimes = [name for name in RUNTIMES if name in chosen]
    try:
        re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if options.report == "half" and chosen - {"sporeling", "mindspore"}:
        parser.error("only sporeling and mindspore have to_float")
    if chosen - {"sporeling", "sporeling-traced", "numpy"} and not PEERS_PYTHON.exists():
        parser.error(f"{PEERS_PYTHON} is missing: `make bench` installs the peers there")
    return options


def main() -> None:
    options = parse_options()
    report, _ = REPORTS[options.report]
    harness = Harness(options.runtimes, options.threads, options.rounds, options.cap)
    with contextlib.closing(harness):
        rows = report(harness, options.only)
    if not rows:
        raise SystemExit(f"No workload's name matches {options.only!r}.")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    setting = {
        "report": options.report,
        "processor": processor[1] if processor else os.uname().machine,
        "threads": options.threads,
        "rounds": options.rounds,
        "versions": {each.runtime: each.version for each in harness.workers if each.version},
    }
    print("\n{processor}; threads: {threads}; rounds: {rounds}.".format(**setting))
    if options.json:
        options.json.write_text(json.dumps(setting | {"rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
