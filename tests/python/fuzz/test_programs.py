"""A seeded sample of random programs. `random_programs.py` runs more."""

import random

import pytest

import sporeling as ms
from ascend.double import python
from fuzz import networks
from fuzz.program_checks import check_gradients, check_values
from fuzz.random_programs import check_programs
from fuzz.steps import compose


def test_random_programs_on_the_cpu():
    check_programs(300, seed=0)


def test_random_networks_replay_to_the_bit():
    for seed in range(200):
        networks.check_network(seed)
    assert min(networks.COUNTS[name] for name in ("BatchStatistics", "Chain", "Followed")) > 10


def test_random_programs_on_ascend():
    done = python(
        "-m", "fuzz.random_programs", "--programs=120", "--networks=0", SPORELING_DEVICE="Ascend"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "120 programs" in done.stdout


@pytest.mark.parametrize(
    ("check", "name", "faulty"),
    [
        (check_values, "copy", lambda x: x),
        (check_values, "mul_", lambda x, y: x * y),
        (check_gradients, "add_", lambda x, y: x.copy_(x + ms.ops.stop_gradient(y))),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, check, name, faulty):
    monkeypatch.setattr(ms.Tensor, name, faulty)
    with pytest.raises(AssertionError):
        for seed in range(300):
            check(compose(random.Random(seed)))
