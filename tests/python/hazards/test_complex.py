"""Complex tensors: no op drops an imaginary part unnoticed, and they pass in and out unchanged."""

import contextlib
import copy
import pickle

import numpy as np
import pytest

import sporeling as ms
from hazards.cases import each, evaluate
from optable import all_rows
from optable.checks import as_function, check_finite_differences, make_tensors, weighted_sum
from sporeling import Tensor, nn, ops

VALUES = np.array([[1 + 2j, -3j, 0.5], [4 - 1j, 0, -2 + 2j]])


def test_numbers_and_lists_become_complex128():
    assert (Tensor(1j).dtype, Tensor([1, 2j]).dtype) == (ms.complex128, ms.complex128)
    z = Tensor([1 - 2j], ms.complex64)
    assert (z.item(), complex(z), z.tolist()) == (1 - 2j, 1 - 2j, [1 - 2j])
    assert Tensor(1j) and not Tensor(0j)


@pytest.mark.parametrize(
    ("other", "expected"),
    [(ms.bool_, ms.complex64), (ms.int64, ms.complex64), (ms.float64, ms.complex128)],
)
def test_promotion(other, expected):
    z, x = Tensor(VALUES, ms.complex64), ops.ones(3, other)
    assert {y.dtype for y in (z + x, z * x, x / z, x * 1j, ops.stack([z[0], x]))} == {expected}


def test_printing():
    z = Tensor([1 + 2j, 0.5 - 1j], ms.complex64)
    assert repr(z) == "Tensor(shape=[2], dtype=Complex64, value= [1+2j, 0.5-1j])"
    assert repr(z[0]) == "Tensor(shape=[], dtype=Complex64, value= 1+2j)"
    assert str(z) == str(z.asnumpy())
    assert str(z) in z._repr_html_()


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_values_pass_in_and_out(dtype):
    array = VALUES.astype(dtype).T
    z = Tensor.from_numpy(array)
    assert z._address == array.ctypes.data == Tensor.from_dlpack(array)._address
    for back in (z.asnumpy(), np.from_dlpack(z), pickle.loads(pickle.dumps(z)), copy.deepcopy(z)):
        np.testing.assert_array_equal(np.asarray(back), array, strict=True)


def test_checkpoints_keep_or_refuse_them(tmp_path):
    weights = {"z": ms.Parameter(Tensor(VALUES, ms.complex64), name="z")}
    path = str(tmp_path / "z.safetensors")
    ms.save_checkpoint(weights, path, format="safetensors")
    assert ms.load_checkpoint(path, format="safetensors")["z"].tolist() == VALUES.tolist()
    with pytest.raises(TypeError, match="Complex64"):
        ms.save_checkpoint(weights, str(tmp_path / "z.ckpt"))


@each("""
    z < z
    z // 2
    z % 2
    z.max()
    z.argmin()
    z.sort()
    z.floor()
    z.var()
    z.clamp(0, 1)
    ops.relu(z)
    ops.erf(z)
    ops.softmax(z)
    ops.mse_loss(z, z * 2)
    ops.geqrf(z)
    ops.conv1d(z[None], z[None])
    ops.SquareSumAll()(z, z)
    ops.invert(z)
    mnp.around(z)
    mnp.cbrt(z)
    mnp.gcd(z, z)
    z.real().copy_(z)
    z.real().add_(1j)
    z.real().__setitem__(0, 1j)
    ops.full((2,), 1j, dtype=ms.float32)
    float(z[0, 0])
    int(z[0, 0])
""")
def test_what_needs_real_numbers_says_so(source):
    with pytest.raises(TypeError, match=r"[Cc]omplex|real"):
        evaluate(source, z=Tensor(VALUES, ms.complex64))


def check_with_complex_variables(row):
    tensors = make_tensors(row, "float64", row.arrays("float64"))
    function, count = as_function(row, tensors), len(row.variables)
    parts = [tensors[name] for name in row.variables]
    random = np.random.default_rng(1)
    parts += [Tensor(np.asarray(random.uniform(0.1, 0.4, x.shape))) for x in parts]

    def of_parts(*parts):
        return function(*map(ops.Complex(), parts[:count], parts[count:]))

    check_finite_differences(of_parts, parts, row.spellings[0])


@pytest.mark.filterwarnings("ignore")
def test_every_op_refuses_them_or_has_the_right_gradient():
    passed = 0
    for row in filter(lambda row: row.grad, all_rows().values()):
        with contextlib.suppress(TypeError):
            check_with_complex_variables(row)
            passed += 1
    assert passed > 200


def test_the_gradient_is_that_of_the_real_part_plus_i_times_that_of_the_other():
    z = Tensor(VALUES)
    gradient = ms.grad(lambda z: (z.real() ** 2 + 3 * z.imag()).sum())(z)
    np.testing.assert_allclose(gradient.asnumpy(), 2 * VALUES.real + 3j)
    np.testing.assert_allclose(ms.grad(ops.exp)(z).asnumpy(), np.exp(VALUES).conj())


@each("""
    z[0] = z[1] * z[0]
    z[:, [2, 0]] = z[:, :2] * 2j
    z[x > 0] = 1j
    z[1] = x[0]
    z.mul_(z.conj())
    z.real()[0] = z.imag()[1] * y[0]
    z.T.imag().mul_(z.T.real())
    view = z.imag(); z[1] *= z[0]; z = view * z
    view = z[1]; z.real().mul_(y); z = view * z
    square = z * z; z.imag()[:] = 0; z = z + square
""")
def test_writes_through_views_of_either_kind(source):
    def written(z, x, y):
        names = {"z": z, "x": x, "y": y}
        exec(source, names)
        return names["z"]

    def function(x, y):
        return weighted_sum(written(ops.Complex()(x, y), x, y))

    x, y = np.random.default_rng(0).normal(size=(2, 2, 3))
    parts = [Tensor(x), Tensor(y)]
    check_finite_differences(function, parts, "first order")
    first = ms.grad(lambda x, y: function(x, y) ** 2, (0, 1))
    check_finite_differences(lambda x, y: weighted_sum(first(x, y)), parts, "second order")


def test_the_parts_are_views():
    z = Tensor(VALUES)
    z.imag()[0] = 7
    z[1] = z[0].conj()
    assert z.tolist() == [[1 + 7j, 7j, 0.5 + 7j], [1 - 7j, -7j, 0.5 - 7j]]


def test_a_half_precision_cell_leaves_them_whole():
    class Spectrum(nn.Cell):
        def construct(self, z):
            return ops.irfft(ops.fft(z * z).conj() / 3 + ops.Complex()(z.imag(), z.real()))

    z = Tensor(VALUES / 7, ms.complex64)
    assert Spectrum().to_float(ms.float16)(z).tolist() == Spectrum()(z).tolist()


def test_eigenvectors_solve_the_equation():
    turn = np.array([[0.0, -1.0], [1.0, 0.0]])
    for matrix in (turn, VALUES[:, :2]):
        values, vectors = (x.asnumpy() for x in ops.Eig(True)(Tensor(matrix)))
        np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-14)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    with pytest.raises(RuntimeError, match="no gradient"):
        ms.grad(lambda a: ops.eigvals(a).imag())(Tensor(turn))
