"""The work of an op follows what it is asked for. It is counted in elements that kernels write."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from optable.references import multilabel_margin, regions_aligned
from sporeling import Tensor, _core, nn, ops


class Written:
    """Counts the elements of the results of the ops that run in its block."""

    elements = 0

    def __enter__(self):
        self._outer = _core.swap_observer(self)
        return self

    def __exit__(self, *error):
        _core.swap_observer(self._outer)

    def before_op(self, name):
        pass

    def after_op(self, name, inputs, outputs):
        places = {x.untyped_storage().data_ptr() for x in inputs if isinstance(x, Tensor)}
        self.elements += sum(
            y.size for y in outputs if y.untyped_storage().data_ptr() not in places
        )


def written(function, *arguments):
    with Written() as count:
        function(*arguments)
    assert count.elements > 0
    return count.elements


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def boxes(count, least, most, side):
    random = np.random.default_rng(1)
    corners = random.uniform(0, side - most, (count, 2))
    return np.float32(np.hstack([corners, corners + random.uniform(least, most, (count, 2))]))


def regions(*parts):
    return np.pad(np.vstack(parts), ((0, 0), (1, 0))).astype(np.float32)


@pytest.mark.parametrize("differentiated", [False, True])
def test_each_region_is_sampled_at_its_own_cost(differentiated):
    features, align = ops.ones((1, 16, 60, 60)), ops.ROIAlign(3, 3, 1.0, 0)
    work = ms.grad(align) if differentiated else align
    small, large = boxes(300, 2, 5, 60), [[0, 0, 59, 59]]
    costs = [written(work, features, Tensor(regions(*rois))) for rois in ([small], [large])]
    assert written(work, features, Tensor(regions(small, large))) < 1.1 * sum(costs)


@pytest.mark.parametrize(("channels", "samples"), [(2, 0), (700, 0), (700, 3)])
def test_regions_of_mixed_sizes_and_their_gradient(channels, samples):
    x, rois = normal(2, channels, 30, 40), regions(boxes(9, 1, 9, 30), [[-5, -5, 44, 33]] * 2)
    rois[::2, 0] = 1
    align = ops.ROIAlign(2, 3, 1.0, samples)
    expected = regions_aligned(x, rois, (2, 3), 1.0, samples, 1)
    assert_allclose(align(Tensor(x), Tensor(rois)).asnumpy(), expected, atol=1e-5)
    # The op is linear, so <g, op(x)> is <gradient, x>.
    g = normal(*expected.shape, seed=1)
    gradient = ms.grad(lambda y: align(y, Tensor(rois)) * Tensor(g))(Tensor(x)).asnumpy()
    assert_allclose((gradient * x).sum(dtype=float), (g * expected).sum(), atol=2e-3)


def test_a_few_position_sensitive_regions_of_a_large_image():
    x, pool = Tensor(normal(2, 8, 200, 300)), ops.nn_ops.PSROIPooling(1.0, 2, 2)
    rois = Tensor([[1.0, 250, 20, 262, 30], [0, 3, 150, 11, 156], [0, 400, 400, 410, 410]]).T[None]
    assert written(pool, x, rois) < x.size / 50
    got, array = pool(x, rois).asnumpy(), x.asnumpy()
    assert_allclose(got[0, 1, 1, 0], array[1, 6, 25:30, 250:256].mean(), 1e-5)
    assert_allclose(got[1, 0, 0, 1], array[0, 1, 150:153, 7:11].mean(), 1e-5)
    assert not got[2].any()
    gradient = ms.grad(pool)(x, rois).asnumpy()
    assert_allclose([gradient.sum(), gradient[1, 6, 29, 255]], [16, 1 / 30], 1e-5)


POINTS = Tensor([[[[-0.9, 0.3], [0.999, -0.999], [1.5, 0.0]]]])
FEW_READS = [
    lambda x: ops.grid_sample(x, POINTS),
    lambda x: ops.grid_sample(x, POINTS, "nearest", "reflection"),
    lambda x: ops.grid_sample(x.reshape(1, 4, 16, 32, 32), POINTS[:, None, :, :, [0, 1, 1]]),
    lambda x: ops.crop_and_resize(
        x.permute(0, 2, 3, 1), Tensor([[0.1, 0.2, 1.0, 1.2]]), Tensor([0]), (3, 3)
    ),
    lambda x: ops.ROIAlign(2, 2, 1.0)(x, Tensor([[0.0, 90, 100, 140, 127]])),
    lambda x: ops.deformable_conv2d(
        x,
        ops.ones((3, 4, 2, 2), x.dtype),
        Tensor(normal(1, 24, 2, 2)),
        (2, 2),
        (1, 1, 100, 100),
        (0, 0, 0, 0),
        deformable_groups=2,
    ),
]


@pytest.mark.parametrize("read", FEW_READS)
@pytest.mark.parametrize("dtype", [ms.float32, ms.float16])
def test_a_few_reads_copy_no_image(read, dtype):
    channels_last = Tensor(normal(1, 128, 128, 4), dtype).permute(0, 3, 1, 2)
    assert written(read, channels_last.contiguous()) < channels_last.size / 4
    if read is not FEW_READS[2]:
        assert written(read, channels_last) < channels_last.size / 4


def test_a_few_points_read_as_many_do():
    x = normal(1, 2, 40, 40)
    x[0, :, -1, -1] = np.inf
    grid = Tensor(np.random.default_rng(0).uniform(-1.3, 1.3, (1, 200, 5, 2)), ms.float32)
    grid[0, 0, :2] = Tensor([[1.2, 1.2], [np.nan, 0]])
    many = ops.grid_sample(Tensor(x), grid).asnumpy()
    few = [ops.grid_sample(Tensor(x), part).asnumpy() for part in grid.split(10, 1)]
    assert_allclose(np.concatenate(few, 2), many, atol=1e-6)
    assert not many[0, :, 0, 0].any()


def overlaps_of(corners):
    low, high = corners[:, :2], corners[:, 2:]
    sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    shared, areas = sides.clip(0).prod(-1), (high - low).prod(-1)
    return shared / (areas[:, None] + areas - shared)


@pytest.mark.parametrize("most", [0, 1, 40, 150, 700, 5000])
@pytest.mark.parametrize("side", [70, 900])
def test_suppression_is_greedy_wherever_it_stops(most, side):
    corners, scores = boxes(1500, 20, 50, side), normal(1500)
    overlaps, expected = overlaps_of(corners), []
    for i in np.argsort(-scores):
        expected += [i] * (len(expected) < most and not (overlaps[i, expected] > 0.4).any())
    rest = Tensor(scores), most, 0.4, -9.0
    assert ops.NonMaxSuppressionV3()(Tensor(corners), *rest).tolist() == expected
    assert ops.NonMaxSuppressionWithOverlaps()(Tensor(overlaps), *rest).tolist() == expected


def test_suppression_stops_at_the_boxes_asked_for():
    corners, scores = Tensor(boxes(20_000, 5, 40, 900)), Tensor(normal(20_000))
    assert written(ops.NonMaxSuppressionV3(), corners, scores, 20, 0.5, -9.0) < 40 * 20_000
    combined = corners[None, :, None], scores[None, :, None], 20_000, 20, 0.5, -9.0
    assert written(ops.CombinedNonMaxSuppression(), *combined) < 40 * 20_000
    matrix = ops.zeros((1, 1)).broadcast_to((20_000, 20_000))
    assert written(ops.NonMaxSuppressionWithOverlaps(), matrix, scores, 20, 0.5, -9.0) < 40 * 20_000


def test_multilabel_margin_loss_with_lists_of_any_length():
    x, labels = normal(5, 2000), np.full((5, 2000), -1)
    x[1, 7] = -np.inf
    for row, length in enumerate([0, 2, 1000, 1999, 2000]):
        labels[row, :length] = np.random.default_rng(row).permutation(2000)[:length]
    got = ops.multilabel_margin_loss(Tensor(x), Tensor(labels), "none")
    assert_allclose(got.asnumpy(), multilabel_margin(x.astype(float), labels), 1e-6)
    assert written(ms.grad(ops.multilabel_margin_loss), Tensor(x), Tensor(labels)) < 200 * x.size
    assert ops.multilabel_margin_loss(Tensor(x[:1]), Tensor(labels[:1])).item() == 0
    x[1, labels[1, 0]] = np.nan
    assert ops.multilabel_margin_loss(Tensor(x[1]), Tensor(labels[1])).isnan()


@pytest.mark.parametrize(
    "metric", [nn.Precision(), nn.Recall(), nn.F1(), nn.ConfusionMatrix(3000)], ids=type
)
def test_a_batch_of_a_metric_costs_nothing_for_each_pair_of_classes(metric):
    scores = normal(4, 3000)
    metric.clear()
    metric.update(scores, scores.argmax(1))
    tracemalloc.start()
    metric.update(scores, scores.argmax(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 / 8 and np.count_nonzero(metric.eval()) == 4
