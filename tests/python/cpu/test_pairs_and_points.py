"""Distances, samples and running extremes at sizes that cross the kernels' blocks."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sporeling import Tensor, grad, ops


@pytest.mark.parametrize("order", [1.0, 2.0, np.inf])
@pytest.mark.parametrize(("rows", "others", "depth"), [(70, 131, 5), (150, 3, 300), (1, 17, 1)])
def test_distances(rows, others, depth, order):
    rng = np.random.default_rng(0)
    a, b, g = (
        rng.standard_normal(shape).astype(np.float32)
        for shape in ((2, rows, depth), (others, depth), (2, rows, others))
    )
    gaps = a[:, :, None].astype(float) - b
    lengths = np.linalg.norm(gaps, order, -1, True)
    assert_allclose(ops.cdist(Tensor(a), Tensor(b), order).asnumpy(), lengths[..., 0], 2e-6)
    if order < np.inf:
        pulls = g[..., None] * (np.sign(gaps) if order == 1 else gaps / lengths)
        loss = lambda a, b: (ops.cdist(a, b, order) * Tensor(g)).sum()  # noqa: E731
        of_a, of_b = grad(loss, (0, 1))(Tensor(a), Tensor(b))
        assert_allclose(of_a.asnumpy(), pulls.sum(2), atol=1e-4)
        assert_allclose(of_b.asnumpy(), -pulls.sum((0, 1)), atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "unit"), [("f4", 1e30), ("f4", 1e-30), ("f8", 1e300), ("f8", 1e-300)]
)
def test_distances_whose_squares_leave_the_range(dtype, unit):
    x = np.array([[0, 0], [3, 4], [np.nan, 0]]) * unit
    expected = np.array([5, np.nan, np.nan]) * unit
    assert_allclose(ops.pdist(Tensor(x.astype(dtype))).asnumpy(), expected, 1e-6)


@pytest.mark.parametrize("lengths", [(9, 14), (4, 5, 6)])
def test_grid_sample_and_its_transpose(lengths):
    rng, rank = np.random.default_rng(0), len(lengths)
    images = rng.standard_normal((2, 19, *lengths))
    grid = rng.uniform(-1.5, 1.5, (2, *[1] * (rank - 2), 37, 31, rank))
    places = np.moveaxis((grid[..., ::-1] + 1) / 2 * (np.array(lengths) - 1), -1, 1)
    expected = [
        [ndimage.map_coordinates(plane, at, order=1, mode="grid-constant") for plane in image]
        for image, at in zip(images, places, strict=True)
    ]
    read = lambda x: ops.grid_sample(x, Tensor(grid), align_corners=True)  # noqa: E731
    assert_allclose(read(Tensor(images)).asnumpy(), expected, atol=1e-12)
    g = rng.standard_normal(np.shape(expected))
    spread = grad(lambda x: (read(x) * Tensor(g)).sum())(Tensor(images)).asnumpy()
    assert np.vdot(spread, images) == pytest.approx(np.vdot(g, expected))


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("points", [3, 300])
def test_half_images_are_read_as_their_float32_copies_are(points, mode):
    rng = np.random.default_rng(0)
    images = Tensor(rng.standard_normal((2, 3, 20, 30)).astype(np.float16))
    grid = Tensor(rng.uniform(-1.2, 1.2, (2, 1, points, 2)).astype(np.float32))
    for read in (
        (lambda x: ops.grid_sample(x, grid, mode)),
        lambda x: grad(ops.grid_sample, 1)(x, grid, mode),
    ):
        assert_allclose(read(images).asnumpy(), read(images.float()).asnumpy(), 1e-3, 1e-4)


def test_points_outside_read_no_pixel():
    image = Tensor(np.full((1, 1, 2, 2), np.inf, np.float32))
    grid = Tensor([[[[9, 0], [-np.inf, 0], [0, 3e38], [np.nan, 0], [0, 0]]]])
    assert_array_equal(ops.grid_sample(image, grid).asnumpy().ravel(), [0, 0, 0, np.nan, np.inf])


def test_gradient_of_sliding_windows_by_slices():
    x, direction = np.random.default_rng(0).standard_normal((2, 2, 5, 30, 40))
    g = np.random.default_rng(1).standard_normal(ops.unfold(Tensor(x), (3, 2), 1, 1).shape)
    found = grad(lambda x: (ops.unfold(x, (3, 2), 1, 1) * Tensor(g)).sum())(Tensor(x)).asnumpy()
    padded = np.pad(direction, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))
    assert np.vdot(found, direction) == pytest.approx(
        np.vdot(g, windows.transpose(0, 1, 4, 5, 2, 3))
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_running_extremes_and_products(axis):
    x = np.random.default_rng(0).integers(0, 50, (40, 300)).astype(np.float32)
    x[7, 9] = x[7, 20] = x[30, 9] = np.nan
    values, places = (t.asnumpy() for t in ops.cummax(Tensor(x), axis))
    best = np.maximum.accumulate(x, axis)
    latest = np.maximum.accumulate(np.indices(x.shape)[axis] * ((x == best) | np.isnan(x)), axis)
    assert_array_equal(values, best)
    assert_array_equal(places, latest)
    x = 1 + np.nan_to_num(x.astype(float)) / 5000
    tails = np.flip(np.flip(x.cumprod(axis), axis).cumsum(axis), axis)
    assert_allclose(grad(lambda x: ops.cumprod(x, axis))(Tensor(x)).asnumpy(), tails / x)


@pytest.mark.parametrize(("length", "r"), [(7, 1), (7, 3), (4, 4), (3, 5), (0, 2)])
def test_combinations_come_in_order(length, r):
    x = Tensor(np.arange(length))
    for repeats, choose in enumerate(
        (itertools.combinations, itertools.combinations_with_replacement)
    ):
        found = ops.combinations(x, r, bool(repeats))
        assert (found.tolist(), found.shape[1]) == (list(map(list, choose(range(length), r))), r)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (0, 2), (2, 0)])
def test_cells_of_triangles(shape):
    for offset in range(-7, 8):
        rows, columns = shape
        assert_array_equal(ops.tril_indices(*shape, offset), np.tril_indices(rows, offset, columns))
        assert_array_equal(ops.triu_indices(*shape, offset), np.triu_indices(rows, offset, columns))
