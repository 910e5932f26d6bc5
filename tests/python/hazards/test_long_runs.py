"""Short forms of the runs behind `make soak`."""

import pytest

from hazards.long_runs import FULL_LENGTHS, in_new_process

SHORT_LENGTHS = {
    "training": 1000,
    "kept_losses": 1000,
    "changing_shapes": 150,
    "eight_threads": 10,
    "forks": 10,
    "exits": 3,
    "interrupts": 1000,
    "kills": 2,
    "repeats": 8,
}


@pytest.mark.parametrize("name", FULL_LENGTHS)
def test_long_run(name):
    assert in_new_process(name, SHORT_LENGTHS[name])
