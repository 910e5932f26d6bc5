"""Loading CANN, cards, threads, memory, errors and the fallback."""

import os
import re
import threading
import warnings

import numpy as np
import pytest

import sporeling as ms
from ascend.double import NO_FALLBACK, ROOT, configure, controls, count, isolated, python
from sporeling import _core, ops

ON_CARD = {"SPORELING_DEVICE": "Ascend"}
LEAVES_WORK_BEHIND = "import sporeling as ms; kept = ms.Tensor([1.0, 2.0]) * 2"


@isolated()
def test_the_double_has_the_same_operators_and_prototypes():
    letters = {"In": "T", "Out": "O", "Number": "S", "Ints": "IA", "Flags": "BA", "Ins": "TL"}
    letters |= {"DType": "DT", "int8_t": "i8", "int64_t": "i64", "uint64_t": "u64"}
    letters |= {"float": "f32", "double": "f64", "NoInts": "IA"}
    source = (ROOT / "devices/ascend/operators.h").read_text()
    declared = re.findall(r'Operator<([^>]*)>\s+\w+\(\s*"(\w+)"\)', source)
    assert len(declared) == source.count("Operator<") > 0
    ms.set_device("Ascend")
    for parameters, name in declared:
        ours = [letters.get(p, p) for p in parameters.replace(",", " ").split()]
        assert controls().aclDoubleSignature(name.encode()).decode().split() == ours, name
    simulated = "".join(path.read_text() for path in ROOT.glob("tests/acl_double/ops/*.cpp"))
    names = re.findall(r"^(?:ACLNN|UNARY|WITH_TENSOR)\((\w+)", simulated, re.MULTILINE)
    assert {f"aclnn{name}" for name in names} == {name for _, name in declared}


def test_without_cann_the_error_names_the_remedy_and_the_cpu_works(tmp_path):
    program = """
import sporeling as ms
try:
    ms.set_context(device_target="Ascend")
except RuntimeError as error:
    print(error)
print(ms.runtime.is_available("Ascend"), (ms.Tensor([2]) * 3).tolist())
"""
    message, outcome = python("-c", program, ASCEND_HOME_PATH=str(tmp_path)).stdout.splitlines()
    for part in ("libascendcl", f"{tmp_path}/lib64", "SPORELING_DEVICE=CPU"):
        assert part in message
    assert outcome == "False [6]"


def test_a_library_that_does_not_load_is_named(tmp_path):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libascendcl.so").write_text("not a library")
    done = python("-c", LEAVES_WORK_BEHIND, ASCEND_HOME_PATH=str(tmp_path), **ON_CARD)
    assert f"{tmp_path}/lib64/libascendcl.so: " in done.stderr


@pytest.mark.parametrize("layout", ["classic", "split"])
def test_exit_finishes_queued_work_and_leaks_nothing(layout):
    done = python("-c", LEAVES_WORK_BEHIND, layout=layout, **ON_CARD)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("owner", ["0", "1"])
def test_only_the_one_who_started_acl_ends_it(owner):
    settings = {"ACL_DOUBLE_FAIL": "aclFinalize", "ACL_DOUBLE_INITIALIZED": owner}
    done = python("-c", LEAVES_WORK_BEHIND, **ON_CARD, **settings)
    assert done.returncode == 0
    assert ("aclFinalize failed" in done.stderr) == (owner == "0")


def test_a_fault_that_nobody_read_is_printed_at_exit():
    done = python("-c", LEAVES_WORK_BEHIND, **ON_CARD, ACL_DOUBLE_FAULT="aclnnMul:1:507015")
    assert done.returncode == 0
    assert "507015" in done.stderr


@isolated()
def test_tensors_move_between_cards_but_do_not_mix():
    assert ms.runtime.device_count("Ascend") == 2
    ms.set_context(device_target="Ascend", device_id=1)
    x = ms.Tensor([1.0, 2.0])
    y = x.move_to("Ascend:0")
    assert (x.device, y.device, ms.get_context("device_target")) == (
        "Ascend:1",
        "Ascend:0",
        "Ascend",
    )
    assert [(x + 1).tolist(), (y * 3).tolist()] == [[2, 3], [3, 6]]
    assert ms.grad(lambda v: (v.move_to("Ascend:0") * y).sum())(x).tolist() == [1, 2]
    for other in (y, x.move_to("CPU")):
        with pytest.raises(RuntimeError, match=f"'Add'.* Ascend:1 and {other.device}"):
            x + other
    with pytest.raises(RuntimeError, match="visible cards, 2, but got 2"):
        ms.set_device("Ascend", 2)


@pytest.mark.parametrize(
    ("variables", "card"),
    [
        ({}, 0),
        ({"DEVICE_ID": "1"}, 1),
        ({"MPI_LOCALRANKID": "1", **ON_CARD}, 1),
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "3"}, 1),
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "1", "DEVICE_ID": "0"}, 0),
    ],
)
def test_each_rank_takes_its_own_card(variables, card):
    program = """
import sporeling as ms
ms.set_context(device_target="Ascend")
print(ms.Tensor(1).device, ms.get_context("device_id"))
ms.set_device("Ascend", 1 - ms.get_context("device_id"))
print(ms.Tensor(1).move_to("CPU").move_to("Ascend").device)
"""
    done = python("-c", program, **variables)
    assert done.stdout.split() == [f"Ascend:{card}", str(card), f"Ascend:{1 - card}"], done.stderr


@isolated(DEVICE_ID="1")
def test_questions_open_no_other_card():
    assert (ms.runtime.device_count("Ascend"), count("aclrtSetDevice")) == (2, 0)
    ms.set_device("Ascend")
    assert ms.runtime.is_available("Ascend") and ms.hal.get_device_name() == "Ascend910B3"
    assert count("aclrtSetDevice") == 1


@pytest.mark.parametrize(("value", "message"), [("x", "DEVICE_ID must be"), ("2", "but got 2")])
def test_a_device_id_that_names_no_card_raises(value, message):
    assert message in python("-c", LEAVES_WORK_BEHIND, DEVICE_ID=value, **ON_CARD).stderr


@isolated(**NO_FALLBACK)
def test_gradients_repeat_when_asked_to():
    def outcomes():
        x = ms.Tensor(np.random.default_rng(0).normal(size=(8, 8, 8)), ms.float32)
        rows = ms.Tensor([1, 1, 1, 2, 2, 2, 3, 3])
        functions = (
            lambda w: w[rows] * x,
            lambda w: ops.conv1d(x, w[..., :3]),
            lambda w: ops.rms_norm(x, w[0])[0],
            lambda w: _core.attend(x, w, x, [], 0.1, "no", 0, False, False)[0],
        )
        return [len({ms.grad(f)(x).asnumpy().tobytes() for _ in range(4)}) for f in functions]

    ms.set_deterministic(True)
    for card in (0, 1):
        ms.set_device("Ascend", card)
        assert outcomes() == [1] * 4
    ms.set_context(deterministic="OFF")
    assert min(outcomes()) > 1
    ms.set_context(deterministic="ON")
    assert outcomes() == [1] * 4


@isolated(**ON_CARD)
def test_threads_share_the_cards():
    totals = {}

    def work(number):
        x = ms.Tensor(np.full(140_000, number, np.float32), device=f"Ascend:{number % 2}")
        picks = ms.Tensor([0, -1], device=x.device)
        totals[number] = [_core.take(x + step, picks, 0).sum().item() for step in range(3)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {n: [2 * (n + step) for step in range(3)] for n in range(4)}


@isolated(**ON_CARD)
def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    x = ms.Tensor([1.0, 2.0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        with pytest.raises(RuntimeError, match="fork"):
            x + 1
        del x
        raise SystemExit
    assert os.waitpid(child, 0)[1] == 0
    assert (x + 1).tolist() == [2, 3]


@isolated(**ON_CARD)
def test_uploads_keep_their_values_without_a_wait():
    array = np.zeros(5_000_000, np.float32)
    tensors = []
    for value in range(3):
        array[:] = np.arange(array.size) + value
        tensors.append(ms.Tensor(array))
    assert count("synchronizations") == 0
    for value, x in enumerate(tensors):
        np.testing.assert_array_equal(x.asnumpy(), np.arange(array.size) + value)


@isolated(**ON_CARD)
def test_memory_is_reused_and_given_back():
    def step():
        return (ms.Tensor(np.ones(1000, np.float32)) * 2 + 1).sum().item()

    assert [step() for _ in range(100)] == [3000] * 100
    # Each step makes four tensors, and the double asks for workspaces of several sizes.
    assert count("aclrtMallocAlign32") < 20
    assert count("aclrtMallocHost") == 1
    assert ms.runtime.memory_reserved() == count("device_bytes") > ms.runtime.memory_allocated()
    ms.runtime.empty_cache()
    assert count("device_bytes") == ms.runtime.memory_reserved() == 0


@isolated(**ON_CARD)
def test_the_card_tells_its_name():
    assert ms.hal.get_device_name().startswith("Ascend") and ms.hal.get_device_name() != "Ascend"
    assert ms._c_expression.MSContext().get_ascend_soc_version() == ms.hal.get_device_name().lower()
    assert ms.device_context.ascend.is_available()


@isolated(**ON_CARD, ACL_DOUBLE_CAPACITY=str(2**20))
def test_out_of_memory_raises_after_the_cache_is_emptied():
    for size in (200_000, 150_000, 180_000):
        ops.ones(size)
    kept = ops.ones(200_000)
    with pytest.raises(MemoryError, match=r"'Add', Ascend:0 is out of memory.* 800000 bytes"):
        kept + 1
    assert kept[-2:].tolist() == [1, 1]


@isolated(**ON_CARD)
def test_no_room_for_a_workspace_leaks_no_executor():
    x = ms.Tensor([1.0, 2.0])
    configure("CAPACITY", str(count("device_bytes")))
    with pytest.raises(MemoryError, match="'Copy'"):
        for _ in range(20):
            _core.copy_into(x, 3)
    assert (count("executors"), count("descriptors")) == (0, 0)


@isolated(**ON_CARD)
def test_failures_name_the_op_and_the_code_and_leave_the_card_usable():
    x = ms.Tensor([1.0, 4.0])
    for function in ("aclnnExpGetWorkspaceSize", "aclnnExp"):
        configure("FAIL", f"{function}:1:561002")
        with pytest.raises(RuntimeError, match=rf"'Cosh', {function} .* error 561002: (?!no mess)"):
            _core.cosh(x)
    configure("FAULT", "aclnnSqrt:1:507035")
    late = _core.sqrt(x)
    with pytest.raises(RuntimeError, match=r"'Ascend:0', work .* earlier .* 507035: (?!no mess)"):
        late.asnumpy()
    assert _core.sqrt(x).tolist() == [1, 2]


@isolated(**ON_CARD, ACL_DOUBLE_MISSING="aclnnExp")
def test_a_missing_operator_fails_alone():
    x = ms.Tensor([1.0, 4.0])
    with pytest.raises(RuntimeError, match="'Exp', CANN must provide aclnnExp"):
        _core.exp(x)
    assert _core.sqrt(x).tolist() == [1, 2]


@isolated(**ON_CARD, **NO_FALLBACK)
def test_a_bad_index_raises_at_the_next_read_and_writes_nothing():
    x = ms.Tensor([1.0, 2.0, 3.0])
    for bad in (3, -4, 2**40):
        indices = ms.Tensor([0, bad])
        with pytest.raises(IndexError, match=rf"'Gather'.* \[-3, 3\) .* got {bad}\."):
            _core.take(x, indices, 0).tolist()
        for mode in ("add", "assign"):
            _core.scatter_into(x, [indices], 7, 0, False, True, mode)
            with pytest.raises(IndexError, match=f"'Scatter'.* got {bad}"):
                ms.runtime.synchronize()
    with pytest.raises(IndexError, match=r"\[0, 3\) .* got -1\."):
        _core.nll_loss(x[None], ms.Tensor([-1]), None).tolist()
    assert x.tolist() == [1, 2, 3]


@isolated(**ON_CARD, ACL_DOUBLE_MISSING="aclnnSin")
def test_the_fallback_warns_once_counts_and_writes_back():
    x = ms.Tensor([1.0, 2.0, 3.0, 4.0])
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        sines = [_core.sin(x) for _ in range(2)]
        _core.scatter_into(x[1::2], [ms.Tensor([1, 1])], 3, 0, False, True, "mul")
    assert [str(w.message).split()[0] for w in seen] == ["'Sin'", "'Scatter'"]
    assert ms.runtime.cpu_fallback_counts() == {"Scatter": 1, "Sin": 2}
    assert sines[0].device == "Ascend:0"
    np.testing.assert_allclose(sines[0].asnumpy(), np.sin([1, 2, 3, 4]), 1e-6)
    assert x.tolist() == [1, 2, 3, 36]


@isolated(**ON_CARD, **NO_FALLBACK)
def test_the_fallback_can_be_an_error():
    with pytest.raises(RuntimeError, match=r"'Lgamma'.*SPORELING_CPU_FALLBACK=error"):
        _core.lgamma(ms.Tensor([1.0]))
