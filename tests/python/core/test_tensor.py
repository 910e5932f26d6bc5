"""Making tensors, their dtypes, their protocols and their errors."""

import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, ParameterTuple, Tensor, ops
from sporeling.common.initializer import One


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (1.0, ms.float32),
        ([1, 2.5], ms.float32),
        ([], ms.float32),
        (1, ms.int64),
        ([True], ms.bool_),
        (np.float64(1), ms.float64),
        (np.ones(2), ms.float64),
        (np.ones(2, ">i2"), ms.int16),
        ([Tensor(1, ms.int32), 2], ms.int32),
    ],
)
def test_default_dtype(data, dtype):
    assert Tensor(data).dtype is dtype


@pytest.mark.parametrize("data", [None, "1", [1, [2]], ["1"], {1: 2}, [None]])
def test_what_is_no_tensor(data):
    with pytest.raises(TypeError, match="Tensor"):
        Tensor(data)


def test_other_ways_to_make_one():
    assert Tensor(shape=(2,), dtype=ms.int32, init=One()).tolist() == [1, 1]
    assert Tensor(shape=[None, 3], dtype=ms.float32).shape == (-1, 3)
    assert ms.tensor([2**63], ms.uint64).item(0) == 2**63
    array = np.zeros(2, np.float32)
    copied, shared = Tensor(array), ms.from_numpy(array)
    array[0] = 1
    assert (copied.tolist(), shared.tolist()) == ([0, 0], [1, 0])
    assert ms.is_tensor(shared)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (ms.int64, ms.float16, ms.float16),
        (ms.uint8, ms.int8, ms.int16),
        (ms.float16, ms.bfloat16, ms.float32),
        (ms.bool_, ms.uint32, ms.uint32),
        (ms.int8, 1, ms.int8),
        (ms.bool_, 1, ms.int64),
        (ms.int32, 1.5, ms.float32),
        (ms.float16, np.float64(2), ms.float16),
    ],
)
def test_promotion(left, right, expected):
    other = Tensor(1, right) if isinstance(right, ms.Type) else right
    assert (Tensor([1], left) + other).dtype is (other - Tensor([1], left)).dtype is expected
    if isinstance(other, Tensor):
        other = other.reshape(1)
    assert (Tensor([1], left) * other).dtype is (other * Tensor([1], left)).dtype is expected


@pytest.mark.parametrize("combine", [operator.mul, operator.truediv, ops.mul, ops.div])
def test_a_float_without_axes_widens_no_product(combine):
    halves, large = Tensor([2**-10], ms.float16), Tensor(2.0**17)
    assert combine(halves, large).dtype is combine(large, halves).dtype is ms.float16
    assert combine(Tensor([2.0]), Tensor(2, ms.float64)).dtype is ms.float32
    assert combine(halves[0], large).dtype is combine(Tensor([2]), large).dtype is ms.float32
    assert (halves * large).item() == 128
    assert ops.RealDiv()(halves, large).dtype is ms.float32


def test_a_list_of_more_than_numbers_has_a_subscript_for_each_axis():
    array = np.arange(24).reshape(2, 3, 4)
    x = Tensor(array)
    for key in [[0, 1], (2, 0)], [slice(1), 2], [None, 1], [1, ..., [3, 0]]:
        assert x[key].tolist() == array[tuple(key)].tolist()
    assert x[[Tensor(1), Tensor(2)]].tolist() == array[1, 2].tolist()
    assert x[[1, 0]].shape == (2, 3, 4) and x[[[1, 0]],].shape == (1, 2, 3, 4)
    x[[[0, 1], [1, 2]]] = array[[0, 1], [1, 2]] = -1
    assert x.tolist() == array.tolist()


def test_a_tensor_is_a_sequence():
    x = Tensor([[1, 2], [3, 4]])
    assert [row.tolist() for row in reversed(x)] == [[3, 4], [1, 2]]
    assert np.ones(x[1]).shape == (3, 4) and np.hstack(x).tolist() == [1, 2, 3, 4]
    assert x.__imod__(2).tolist() == [[1, 0], [1, 0]] and x[1, 1] == 4


def test_asarray_shares_or_refuses_when_it_may_not_copy():
    x = ops.zeros((2, 2))
    x.__array__(copy=False)[0, 1] = 3
    assert x[0, 1] == 3
    for source, dtype in (x[:, 0], None), (x, np.float64):
        with pytest.raises(ValueError, match="can be shared"):
            source.__array__(dtype, copy=False)


def test_an_explicit_real_dtype_drops_the_imaginary_part():
    assert Tensor(2 - 1j, ms.int32).item() == 2


def test_no_trip_through_a_narrower_type():
    assert (Tensor(2**53 + 1) + 0).item() == 2**53 + 1
    assert (Tensor(3, ms.float64) * 0.1).item() == 3 * 0.1
    assert not Tensor(16777217, ms.int32) == 16777216.0  # noqa: SIM201
    assert Tensor(44, ms.uint8) != 300
    assert Tensor(0.1, ms.float16) == 0.1


@pytest.mark.parametrize(
    ("source", "exception", "message"),
    [
        ("x + x.T", ValueError, r"'Add'.*\(2, 3\) and \(3, 2\)"),
        ("x @ x", ValueError, r"'MatMul'.*\(2, 3\) and y \(2, 3\)"),
        ("x.reshape(-1, -1)", ValueError, r"'Reshape'.*\(-1, -1\)"),
        ("x.sum(2)", ValueError, r"'ReduceSum'.*got 2"),
        ("x + x.astype(ms.uint16)", TypeError, "'Add'.*Float32 and UInt16"),
        ("x & x", TypeError, "'BitwiseAnd'.*Float32"),
        ("x[2]", IndexError, "got 2"),
        ("x[0, 0, 0]", IndexError, "at most 2"),
        ("x[[2**40]]", IndexError, str(2**40)),
        ("x[1.5]", IndexError, "float"),
        ("bool(x)", ValueError, r"\(2, 3\)"),
        ("len(x[0, 0])", TypeError, "0-d"),
        ("ms.ops.ones((2**32, 2**32))", ValueError, "at most"),
        ("ms.ops.ones((2**40,))", MemoryError, "bytes"),
        ("Tensor.__new__(Tensor).shape", TypeError, "without data"),
    ],
)
def test_errors_name_the_op_and_what_arrived(source, exception, message):
    with pytest.raises(exception, match=message):
        eval(source, {"x": Tensor(np.ones((2, 3), np.float32)), "ms": ms, "Tensor": Tensor})


def test_views_and_overlapping_writes():
    x = Tensor([1, 2, 3, 4])
    alias = x
    x[1:] = x[:-1]
    x.reshape(2, 2)[1][1] = 9
    x += 1
    assert (alias.tolist(), x.tolist()) == ([1, 1, 2, 9], [2, 2, 3, 10])
    wide = ms.ops.broadcast_to(Tensor([1]), (2,))
    wide[0] = 5
    assert wide.tolist() == [5, 1]


@pytest.mark.parametrize("dtype", [ms.float32, ms.bfloat16, ms.int64])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_an_offloaded_tensor_keeps_its_values_whatever_happens_to_the_file(shape, dtype, tmp_path):
    values = np.arange(np.prod(shape)).reshape(shape).T
    x, file = Tensor(values, dtype), tmp_path / "x.bin"
    assert x.offload_file_path() == ""
    assert x.offload(str(file))
    assert x.offload_file_path() == str(file)
    assert file.read_bytes() == values.astype(ms.dtype_to_nptype(dtype)).tobytes()
    file.write_bytes(b"")
    x += 1
    assert (x.dtype, x.tolist()) == (dtype, (values + 1).tolist())
    assert list(tmp_path.iterdir()) == [file]


def test_offload_and_delete_free_the_memory(tmp_path):
    for free in (lambda x: x.offload(str(tmp_path / "x.bin")), lambda x: x.delete_()):
        array = np.ones(100, np.float32)
        x, alive = Tensor.from_numpy(array), weakref.ref(array)
        del array
        assert (alive() is not None) == (x.device == "CPU")
        with pytest.raises(RuntimeError, match="being differentiated"):
            ms.grad(free)(Tensor(1.0))
        free(x)
        assert alive() is None
    assert x.shape == (0,)


def test_views_have_one_storage_that_can_be_overwritten_and_viewed():
    x = Tensor([0.0, 1.0, 2.0, 3.0])
    storage = x[2:].untyped_storage()
    assert (storage.data_ptr(), storage.device, storage.dtype) == (x.data_ptr(), "CPU", ms.float32)
    assert (storage.nbytes(), storage.size(), len(storage), storage.element_size()) == (
        16,
        16,
        16,
        1,
    )
    odd = Tensor(0.0).set_(storage, 1, (2,), (2,))
    storage.copy_(Tensor(np.float32([5, 6, 7, 8]).view(np.int64)).storage())
    assert (x.tolist(), odd.tolist(), storage.is_shared()) == ([5, 6, 7, 8], [6, 8], False)
    with pytest.raises(ValueError, match="16 bytes, but got 4"):
        storage.copy_(Tensor(1.0).storage())
    with pytest.raises(ValueError, match="dtype"):
        Tensor(0).set_(storage)


def test_python_protocols():
    x = Tensor([[1.5, 2.0]])
    assert (x.dim(), x.ndimension(), x.numel(), x.nelement(), x.size) == (2, 2, 2, 2, 2)
    assert (x.shape(), x.strides, x.nbytes, x.itemsize) == ((1, 2), (8, 4), 8, 4)
    assert [float(v) for v in x[0]] == [1.5, 2]
    assert (int(x[0, 0]), "abc"[Tensor(1)], f"{x[0, 0]:.2f}") == (1, "b", "1.50")
    assert (2 in x, x == None, x in {x}) == (True, False, True)  # noqa: E711
    assert x.init_data() is x.to_tensor() is x.value() is x
    assert x.move_to("CPU").numpy().tolist() == x.copy().tolist()
    assert x.assign_value(Tensor([1])).tolist() == [1]


def test_repr_and_str():
    assert repr(Tensor([75.0])) == "Tensor(shape=[1], dtype=Float32, value= [ 7.50000000e+01])"
    assert repr(Tensor(1.0)) == "Tensor(shape=[], dtype=Float32, value= 1)"
    rows = repr(Tensor(np.arange(49).reshape(7, 7))).splitlines()
    assert rows[1::3] == ["[[ 0,  1,  2 ...  4,  5,  6],", " ...", " [42, 43, 44 ... 46, 47, 48]])"]
    assert str(Tensor([1, 2])) == "[1 2]"
    assert len(repr(ms.ops.broadcast_to(Tensor(1), (10**6, 10**6)))) < 300


def test_a_cycle_through_an_attribute_is_collected():
    x = Tensor(1) + 1
    x.itself = x
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_parameter_copies(duplicate):
    original = Parameter(Tensor([1, 2], ms.bfloat16), "w", requires_grad=False)
    twin = duplicate(original)
    original.set_data(Tensor([3, 4]))
    assert repr(twin) == "Parameter (name=w, shape=(2,), dtype=BFloat16, requires_grad=False)"
    assert (twin.tolist(), original.tolist()) == ([1, 2], [3, 4])
    assert duplicate(ms.float32) is ms.float32


def test_parameter_rules():
    source = Tensor([1.0, 2.0])
    w = Parameter(source, "w")
    w.set_data(w * 2)
    assert source.tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        w.set_data(Tensor([1, 2, 3]))
    (moment,) = ParameterTuple([w]).clone("moment", "zeros")
    assert (moment.name, moment.tolist()) == ("moment.w", [0, 0])
    with pytest.raises(ValueError, match="'w' twice"):
        ParameterTuple([w, w.clone()])


@pytest.mark.parametrize("flag", ["requires_grad", "layerwise_parallel", "parallel_optimizer"])
@pytest.mark.parametrize("value", [False, True])
def test_a_parameters_flags_are_booleans_that_its_copies_keep(flag, value):
    w = Parameter(1.0, **{flag: value})
    twin = w.clone("zeros")
    setattr(w, flag, not value)
    assert (getattr(twin, flag), getattr(w, flag)) == (value, not value)
    with pytest.raises(TypeError, match=flag):
        setattr(w, flag, 1)


def test_a_shape_hashes_as_its_tuple():
    for shape in (), (4,), (2, 0, 3):
        assert {shape: "found"}[Tensor(np.ones(shape)).shape] == "found"
