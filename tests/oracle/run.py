"""Compares Sporeling with the real MindSpore, and with PyTorch on published weights.

    make oracle [ARGS="table --families arithmetic --verbose"]

It fails on a difference that differences.md does not explain, and on an explanation there that no
longer applies.
"""

import argparse
import collections
import subprocess
import sys
from pathlib import Path

import checkpoints
import data_sources
import explanations
import exports
import golden_runs
import names
import paths
import table
import transforms
from peer import Peer

HERE = Path(__file__).parent
PYTHON = HERE.parents[1] / ".peers/bin/python"
PARTS = (
    "names",
    "paths",
    "table",
    "checkpoints",
    "golden_runs",
    "exports",
    "data_sources",
    "transforms",
    "real_weights",
    "cpp_decoder",
)


def report(differences, explained):
    unexplained, stale = explanations.reconcile(differences, explained)
    groups = collections.defaultdict(list)
    for difference in unexplained:
        groups[difference.aspect, difference.subject].append(difference)
    for (aspect, subject), group in groups.items():
        dtypes = " ".join(dict.fromkeys(d.dtype for d in group if d.dtype))
        print(f"DIFFERENT {aspect}: {subject}" + f" on {dtypes}" * bool(dtypes))
        for difference in group[:1] if dtypes else group:
            print(f"    {difference.description[:300]}")
    return len(unexplained), stale


def compare_with_mindspore(options):
    differences, aspects = [], set()
    with Peer(PYTHON, options.cache) as peer:
        if "names" in options.parts:
            differences += names.differences(peer, options.verbose)
            aspects.add("signature")
        if "table" in options.parts:
            differences += table.differences(peer, options.families, options.verbose)
            if not options.families:
                aspects |= explanations.ASPECTS - {"signature"}
    print()
    unexplained, stale = report(differences, explanations.read(explanations.PAGE.read_text()))
    # A partial run cannot tell whether the others apply.
    stale = [explanation for explanation in stale if explanation.aspects <= aspects]
    for explanation in stale:
        print(f"NO LONGER DIFFERENT {', '.join(sorted(explanation.aspects))}: {explanation.name}")
    print(f"{len(differences)} differences, {unexplained} unexplained; {len(stale)} stale reasons")
    return not unexplained and not stale


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--families", nargs="+", default=(), help="files of optable/rows")
    parser.add_argument("--cache", help="a file that keeps MindSpore's answers between runs")
    parser.add_argument("--verbose", action="store_true", help="list what is lacking or skipped")
    options = parser.parse_args()
    options.parts = options.parts or PARTS
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")

    passed = True
    if {"names", "table"} & set(options.parts):
        passed &= compare_with_mindspore(options)
    if "paths" in options.parts:
        passed &= paths.compare(PYTHON) == 0
    if "checkpoints" in options.parts:
        passed &= checkpoints.compare(PYTHON) == 0
    if "golden_runs" in options.parts:
        passed &= golden_runs.compare(PYTHON) == 0
    if "data_sources" in options.parts:
        passed &= data_sources.compare(PYTHON) == 0
    if "transforms" in options.parts:
        passed &= transforms.compare(PYTHON) == 0
    if "exports" in options.parts:
        with Peer(PYTHON) as peer:
            passed &= exports.compare(peer) == 0
    for part in sorted({"real_weights", "cpp_decoder"} & set(options.parts)):
        passed &= subprocess.run([sys.executable, HERE / f"{part}.py"]).returncode == 0
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
