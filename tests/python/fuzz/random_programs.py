"""Checks random programs on the default device, and prints how many.

PYTHONPATH=tests/python python -m fuzz.random_programs --minutes 30
"""

import argparse
import itertools
import time
import warnings

import hypothesis

import sporeling as ms
from fuzz.networks import check_network
from fuzz.program_checks import COUNTS, check_batching, check_gradients, check_values
from fuzz.steps import PROGRAMS


def check_programs(count, seed):
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(PROGRAMS)
    def check(program):
        check_values(program)
        check_gradients(program)
        check_batching(program)
        COUNTS["programs"] += 1

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*CPU", RuntimeWarning)
        check()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=200, help="for each seed")
    parser.add_argument("--networks", type=int, default=200, help="for each seed")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--minutes", type=float, default=0, help="go on to further seeds")
    options = parser.parse_args()
    # Two runs of a program are compared bit for bit, also on a card.
    ms.set_deterministic(True)
    end = time.monotonic() + 60 * options.minutes
    for seed in itertools.count(options.seed):
        check_programs(options.programs, seed)
        for i in range(options.networks):
            check_network(seed * options.networks + i)
        print(
            f"Up to seed {seed}:",
            ", ".join(f"{n} {name}" for name, n in COUNTS.items()),
            flush=True,
        )
        if time.monotonic() >= end:
            break


if __name__ == "__main__":
    main()
