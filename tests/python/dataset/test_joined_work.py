"""Joining maps, tabulating transforms and writing straight into batches change no result."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import sporeling as ms
import sporeling.dataset as ds
from sporeling.dataset import transforms, vision

SMALL, LARGE = (np.random.default_rng(0).integers(0, 256, (7, n, n + 3, 3), "u1") for n in (3, 110))
MEAN, STD = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.4])
TO_FLOATS = [vision.Rescale(1 / 255, 0), vision.Normalize(MEAN, STD), vision.HWC2CHW()]


def floats(images):
    return ((images / 255 - MEAN) / STD).transpose(0, 3, 1, 2)


def rows(images):
    return ds.GeneratorDataset(list(zip(images, range(7), strict=True)), ["x", "y"], shuffle=False)


def read(data, column=0):
    return np.concatenate([row[column].asnumpy() for row in data])


@pytest.mark.parametrize("images", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize(
    ("steps", "expected", "dtype"),
    [
        (TO_FLOATS, floats, "float32"),
        ([vision.ToTensor(), vision.Normalize(MEAN, STD, False)], floats, "float32"),
        ([*TO_FLOATS, transforms.TypeCast(ms.float16)], floats, "float16"),
        (TO_FLOATS[:2], lambda x: floats(x).transpose(0, 2, 3, 1), "float32"),
        ([vision.HWC2CHW(), vision.ToType(np.int64)], lambda x: x.transpose(0, 3, 1, 2), "int64"),
        ([vision.HWC2CHW()] * 2, lambda x: x.transpose(0, 2, 3, 1), "uint8"),
        ([vision.NormalizePad([1], [2])], lambda x: np.insert((x - 1.0) / 2, 3, 0, -1), "float32"),
        (
            [vision.Crop((0, 0), 3), vision.Normalize(MEAN, STD, is_hwc=False)],
            lambda x: (x[:, :3, :3] - MEAN[:, None, None]) / STD[:, None, None],
            "float32",
        ),
    ],
)
def test_tables(images, steps, expected, dtype):
    one_by_one = [transforms.Compose(steps)(image) for image in images]
    separate = rows(images)
    for step in steps:
        separate = separate.map(step, "x")
    for data in rows(images).map(steps, "x"), separate:
        for result in read(data.batch(3)), np.stack([x.asnumpy() for x, _ in data]):
            assert result.dtype == dtype
            assert_array_equal(result, one_by_one)
            assert_allclose(result, expected(images), 1e-3 if dtype == "float16" else 1e-6, 1e-5)


@pytest.mark.parametrize(
    "rest",
    [
        lambda data: data.map(transforms.TypeCast(ms.int32), "y").shuffle(3).repeat(2).batch(4),
        lambda data: data.project(["x", "y"]).batch(1),
        lambda data: data.map(lambda x: x + 0, "x").batch(4),
        lambda data: data.map(lambda y, x: (y, x.copy()), ["y", "x"]).batch(4),
        lambda data: data.map(abs, "y", num_parallel_workers=2, python_multiprocessing=True).batch(
            4
        ),
        lambda data: data.filter(lambda x: x.max() > 0, "x").batch(4),
        lambda data: data.padded_batch(4, pad_info={}),
        lambda data: data.batch(4, per_batch_map=lambda x, y, _: ([v + 0 for v in x], y)),
        lambda data: data.batch(2).map(lambda x: x[::-1], "x").map(lambda y: y[::-1], "y"),
    ],
)
def test_what_follows_sees_arrays(rest):
    batches = list(rest(rows(LARGE).map(TO_FLOATS, "x")))
    assert len(batches) > 1
    for images, labels in batches:
        assert_allclose(images.asnumpy(), floats(LARGE[labels.asnumpy()]), atol=1e-5)


def test_each_batch_has_memory_of_its_own():
    data = ds.NumpySlicesDataset(images := LARGE.copy(), "x", shuffle=False).repeat(2).batch(7)
    (first,), (second,) = data
    first += 1
    assert_array_equal(second.asnumpy(), LARGE)
    assert_array_equal(images, LARGE)
    held = ms.Tensor(LARGE)
    ((row,),) = ds.GeneratorDataset([({"a": {"b": held.asnumpy()}},)], "x")
    row["a"]["b"] += 1
    assert_array_equal(held.asnumpy(), LARGE)


def test_rows_of_other_sizes_or_channels_are_named():
    data = ds.GeneratorDataset([LARGE[0], LARGE[1, 1:]], "x", shuffle=False)
    with pytest.raises(RuntimeError, match=r"\(3, 109, 113\) and \(3, 110, 113\)"):
        list(data.map(TO_FLOATS).batch(2))
    with pytest.raises(RuntimeError, match=r"image \(110, 113, 3\) has 3 channels"):
        list(data.map(vision.Normalize([1, 1], [1, 1])).batch(2))


def test_a_failing_row_is_replaced_in_its_batch(monkeypatch):
    monkeypatch.setattr(ds.config, "get_error_samples_mode", lambda: ds.ErrorSamplesMode.REPLACE)
    data = ds.GeneratorDataset([LARGE[0], LARGE[1, ..., :2], LARGE[2]], "x", shuffle=False)
    assert_allclose(read(data.map(TO_FLOATS).batch(3)), floats(LARGE[[0, 0, 2]]), atol=1e-5)


def test_seeded_rows_do_not_depend_on_maps_or_workers():
    steps = [vision.RandomResizedCrop(90), vision.RandomHorizontalFlip(), vision.RandAugment()]
    steps += [vision.RandomColorAdjust(0.4, 0.4, 0.4), vision.RandomHorizontalFlip(), *TO_FLOATS]

    def result(groups, workers):
        ms.set_seed(3)
        data = rows(LARGE).repeat(6)
        for group in groups:
            data = data.map(group, "x", num_parallel_workers=workers)
        expected = read(data.batch(5))
        assert_array_equal(read(pickle.loads(pickle.dumps(data)).batch(4)), expected)
        return expected

    # Functions of the user's keep the maps apart.
    expected = result([group for step in steps for group in ([step], [np.asarray])], 1)
    assert not np.array_equal(expected[:7], expected[7:14])
    assert_array_equal(result([steps], 2), expected)
    assert_array_equal(result([[step] for step in steps], 2), expected)


def test_a_map_hands_on_arrays_and_not_pillow_images():
    data = rows(LARGE).map(vision.ToPIL(), "x").map(vision.Resize(9), "x")
    result = read(data.batch(7))[0]
    assert_array_equal(result, vision.Resize(9)(LARGE[0]))
    assert not np.array_equal(result, vision.Resize(9)(Image.fromarray(LARGE[0])))
