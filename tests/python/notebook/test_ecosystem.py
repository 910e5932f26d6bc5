"""Tensors among other libraries. These tests hold for NumPy 1.26 and for NumPy 2."""

import ast
import copy
import gc
import pickle
import re
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sporeling as ms
from sporeling import Tensor, nn, ops

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
LAYOUTS = {
    "plain": lambda a: a,
    "fortran": lambda a: a.T,
    "strided": lambda a: a[1:, ::2],
    "reversed": lambda a: a[::-1, ::-2],
    "scalar": lambda a: a[1, 2, ...],
    "empty": lambda a: a[:0],
}
SHARERS = [Tensor.from_numpy, ms.from_dlpack]
needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2.1", reason="DLPack 1.0 came with NumPy 2.1")


def grid(dtype="float32"):
    return np.arange(12).reshape(3, 4).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_protocol_shares_each_dtype(dtype):
    array = grid(dtype)
    for share in SHARERS:
        x = share(array)
        assert x.dtype is getattr(ms, dtype)
        for view in (np.asarray(x), np.asarray(memoryview(x)), np.from_dlpack(x), x.asnumpy()):
            assert_array_equal(view, array, strict=True)
            assert np.shares_memory(view, array)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    array = LAYOUTS[layout](grid())
    for share in SHARERS:
        x = share(array)
        assert_array_equal((x + 0).asnumpy(), array, strict=True)
        assert_array_equal(np.from_dlpack(x), array, strict=True)
        assert np.shares_memory(np.from_dlpack(x), array) == (layout not in ("reversed", "empty"))
        assert x.asnumpy().flags.c_contiguous


@pytest.mark.parametrize("share", [SHARERS[0], pytest.param(SHARERS[1], marks=needs_numpy_2)])
def test_read_only_memory_is_never_written(share):
    array = grid()
    array.flags.writeable = False
    x = share(array)
    x[0] = 7
    assert_array_equal(array, grid())
    assert x.tolist() == [[7] * 4, *grid()[1:].tolist()]


@pytest.mark.parametrize("share", SHARERS)
@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview, ms.to_dlpack])
def test_memory_lives_exactly_as_long_as_its_last_user(share, export):
    array = grid()
    alive, user = weakref.ref(array), export(share(array))
    del array
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_array_outlives_its_tensor(export):
    array = export(ops.ones((100_000,)))
    others = [ops.zeros((100_000,)) for _ in range(4)]
    assert array.all() and not others[0].any()


@pytest.mark.parametrize("share", SHARERS)
def test_borrowed_memory_is_not_reused_for_results(share):
    array = grid()
    ops.relu(share(array) - 5)
    ops.GradOperation(sens_param=True)(lambda x: ops.relu(x) * 3 + x)(share(array), share(array))
    assert_array_equal(array, grid())


def test_a_write_through_dlpack_does_not_reach_the_tape():
    def square_then_spoil(x):
        y = x * x
        ms.from_dlpack(x)[...] = 100
        return y

    assert ms.grad(square_then_spoil)(x := Tensor([3.0])).item() == 6
    assert x.item() == 100


def test_a_write_through_dlpack_reaches_packed_weights():
    conv, x = nn.Conv2d(32, 32, 3, pad_mode="valid", weight_init="ones"), ops.ones((1, 32, 8, 8))
    assert conv(x).max() == 288
    shared = ms.from_dlpack(conv.weight)
    for value in (2, 3):
        shared[...] = value
        assert conv(x).max() == 288 * value
    shared[...] = 4
    del shared
    assert conv(x).max() == 288 * 4


def test_capsules():
    from sporeling.utils.dlpack import from_dlpack, to_dlpack

    x = Tensor([1.5, 2], ms.bfloat16)
    capsule = to_dlpack(x)
    y = from_dlpack(capsule)
    assert (y.dtype, y.tolist(), y._address) == (ms.bfloat16, [1.5, 2], x._address)
    assert Tensor.from_dlpack(x.to_dlpack())._address == x._address
    assert from_dlpack(x.__dlpack__(max_version=(1, 0), copy=True))._address != x._address
    assert x.__dlpack_device__() == (1, 0)
    for refused in (capsule, [1.0]):
        with pytest.raises(TypeError, match="For 'from_dlpack'"):
            from_dlpack(refused)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))


def test_array_conversion_and_buffers():
    x = Tensor(grid())
    assert not np.shares_memory(np.array(x), np.asarray(x))
    assert_array_equal(np.asarray(x.T, np.float64), grid("float64").T, strict=True)
    assert_array_equal(np.stack([x, x]), [grid(), grid()])
    assert bytes(memoryview(x)) == grid().tobytes()
    with pytest.raises(BufferError):
        memoryview(x.T)


def test_mixed_arithmetic():
    x, array = Tensor([1.0, 4.0]), np.array([2, 8], np.float32)
    for result in (x + array, x * np.float64(3), np.float32(3) * x, np.int64(3) * x):
        assert isinstance(result, Tensor) and result.dtype is ms.float32
        assert result.tolist() == [3, 12]
    assert_array_equal(array - x, np.float32([1, 4]), strict=True)
    assert_array_equal(np.sqrt(x), np.float32([1, 2]), strict=True)
    assert ms.grad(lambda x: array * x)(x).tolist() == [2, 8]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(duplicate):
    for x in (Tensor(grid()).T, Tensor([1.5], ms.bfloat16), Tensor(True), ops.ones((0, 2))):
        y = duplicate(x)
        assert (y.shape, y.dtype, y.tolist()) == (x.shape, x.dtype, x.tolist())
    net = nn.SequentialCell(nn.Dense(2, 1, "ones", "zeros"), nn.ReLU())
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    other_net, other_optimizer = duplicate((net, optimizer))
    other_optimizer((-ops.ones((1, 2)), ops.zeros((1,))))
    assert (net(ops.ones((1, 2))).item(), other_net(ops.ones((1, 2))).item()) == (2, 4)


def test_a_cell_without_a_source_file():
    names = {"nn": nn}
    for power in (2, 3):
        exec(f"class Net(nn.Cell):\n  def construct(self, x): return x ** {power}", names)
        assert ms.grad(ms.jit(names["Net"]()))(Tensor(1.0)).item() == power


def test_matplotlib_takes_tensors():
    from matplotlib.figure import Figure

    axes, x = Figure().subplots(), Tensor(grid())
    assert axes.plot(x[0], x[1])[0].get_xydata().T.tolist() == grid()[:2].tolist()
    assert axes.plot([x[1, 1], x[2, 2]])[0].get_xydata()[:, 1].tolist() == [5, 10]
    assert axes.plot(x[2])[0].get_xydata()[:, 1].tolist() == [8, 9, 10, 11]
    assert axes.imshow(x.T).get_array().tolist() == grid().T.tolist()
    assert axes.scatter(x[0], x[1], c=x[2]).get_offsets().T.tolist() == grid()[:2].tolist()
    assert axes.hist(x.reshape(-1), 2)[0].tolist() == [6, 6]
    assert [bar.get_height() for bar in axes.bar(x[0], x[1])] == [4, 5, 6, 7]


def test_the_native_module_has_what_its_stubs_list():
    stubs = ast.parse(Path(ms.__file__).with_name("_core.pyi").read_text())
    named = (node for node in stubs.body if hasattr(node, "name") or hasattr(node, "target"))
    listed = {node.name if hasattr(node, "name") else node.target.id for node in named}
    assert "matmul" in listed
    assert {name for name in listed if name[0] != "_"} <= vars(ms._core).keys()


def test_the_native_module_has_what_the_package_uses():
    """mypy cannot tell, as to the stubs any unlisted name is an elementwise op."""
    source = "".join(path.read_text() for path in Path(ms.__file__).parent.rglob("*.py"))
    used = set(re.findall(r"\b_core\.(\w+)", source)) - {"pyi"}
    assert "relu" in used
    assert used - vars(ms._core).keys() == set()
