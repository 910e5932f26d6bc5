"""What rows of the op table cannot say about `sporeling.numpy`: dtypes, copies and noise."""

import numpy as np
import pytest

import sporeling as ms
import sporeling.numpy as mnp


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("int64", "float16", mnp.float16),
        ("uint8", "int8", mnp.int16),
        ("uint32", "int32", mnp.int64),
        ("uint64", "int8", mnp.float64),
        (bool, int, mnp.int32),
        (int, float, mnp.float32),
    ],
)
def test_promotion(first, second, common):
    a, b = mnp.ones(2, first), mnp.ones(2, second)
    assert mnp.promote_types(first, second) is mnp.result_type(a, second) is common
    assert mnp.add(a, b).dtype is mnp.where(True, a, b).dtype is common


def test_a_number_counts_as_32_bits_but_is_rounded_only_once():
    assert mnp.add(mnp.ones(1, "int8"), 300).tolist() == [301]
    assert mnp.add(mnp.ones(1, "float16"), 0.5).dtype is mnp.float32
    assert mnp.maximum(mnp.ones(1, "float16"), 0.5).dtype is mnp.float16
    assert mnp.add(mnp.zeros(1, "float64"), 0.1).tolist() == [0.1]
    assert mnp.array([0.1], "float64").tolist() == [0.1]


def test_array_copies_and_asarray_does_not():
    x = mnp.zeros(2)
    copies = [mnp.array(x), mnp.copy(x), mnp.full((2,), x), mnp.pad(x, 0, "edge")]
    same = mnp.asarray(x)
    x[0] = 5
    assert [copy.tolist() for copy in copies] == [[0, 0]] * 4
    assert same.tolist() == [5, 0]
    assert mnp.array_str(x) == "[5. 0.]"


def test_noise_has_its_shape_dtype_and_moments():
    ms.set_seed(1)
    uniform, normal, whole = mnp.rand(50, 80), mnp.randn((50, 80)), mnp.randint(2, 5, (50, 80))
    assert uniform.shape == normal.shape == whole.shape == (50, 80)
    assert (uniform.dtype, normal.dtype, whole.dtype) == (mnp.float32, mnp.float32, mnp.int32)
    moments = [(x.asnumpy().mean(), x.asnumpy().var()) for x in (uniform, normal)]
    np.testing.assert_allclose(moments, [(0.5, 1 / 12), (0, 1)], atol=0.08)
    assert set(whole.asnumpy().flat) == {2, 3, 4}
    assert mnp.randint(1).tolist() == [0]
    with pytest.raises(ValueError, match="dtype"):
        mnp.rand(2, dtype=int)


def test_extremes_of_nothing_but_nan_are_nan():
    x = mnp.full((2,), mnp.nan)
    assert all(mnp.isnan(f(x)) for f in (mnp.nanmax, mnp.nanmin, mnp.nanmean, mnp.nanvar))


def test_a_matrix_norm_takes_lists():
    assert mnp.norm([[1, 2], [2, 4]], "fro").item() == 5
