"""MNIST, CIFAR and image folders, as people have them and as they get damaged."""

import contextlib
import gzip
import struct
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import sporeling.dataset as ds
from sporeling.dataset import vision

RANDOM = np.random.default_rng(0)
DIGITS = RANDOM.integers(0, 256, (3, 28, 28), np.uint8)
PHOTOS = RANDOM.integers(0, 256, (3, 3, 32, 32), np.uint8)
IMAGES = struct.pack(">4I", 0x803, 3, 28, 28) + DIGITS.tobytes()
LABELS = struct.pack(">2I", 0x801, 3) + bytes([7, 0, 9])
CIFAR = b"".join(bytes([label]) + photo.tobytes() for label, photo in enumerate(PHOTOS))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def whole(rows):
    return next(rows.batch(100).create_tuple_iterator(output_numpy=True))


@pytest.mark.parametrize("kind", [ds.MnistDataset, ds.FashionMnistDataset, ds.KMnistDataset])
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("train-{}-idx{}-ubyte", bytes),
        ("train-{}-idx{}-ubyte.gz", gzip.compress),
        ("train-{}-idx{}-ubyte", gzip.compress),
        ("train-{}.idx{}-ubyte", bytes),
        ("MNIST/raw/train-{}-idx{}-ubyte", bytes),
        ("train-{0}-idx{1}-ubyte/train-{0}-idx{1}-ubyte", bytes),
    ],
)
def test_mnist(tmp_path, kind, name, pack):
    folder = tmp_path / "données 数据"
    write(folder / name.format("images", 3), pack(IMAGES))
    write(folder / name.format("labels", 1), pack(LABELS))
    write(folder / "._train-images-idx3-ubyte", b"stray")
    images, labels = whole(kind(str(folder), shuffle=False))
    assert_array_equal(images, DIGITS[..., None], strict=True)
    assert_array_equal(labels, np.uint32([7, 0, 9]), strict=True)
    with pytest.raises(RuntimeError, match="no files for the usage 'test'"):
        len(kind(folder, "test"))


def test_a_file_beside_its_archive_is_read_once(tmp_path):
    for name, content in ("t10k-images-idx3-ubyte", IMAGES), ("t10k-labels-idx1-ubyte", LABELS):
        write(tmp_path / name, content)
        write(tmp_path / f"{name}.gz", gzip.compress(content))
    assert len(ds.MnistDataset(tmp_path)) == 3


def test_cifar(tmp_path):
    write(tmp_path / "cifar-10-batches-bin/data_batch_1.bin", CIFAR)
    write(tmp_path / "cifar-10-batches-bin/test_batch.bin", CIFAR[:3073])
    images, labels = whole(ds.Cifar10Dataset(tmp_path, "train", shuffle=False))
    assert_array_equal(images, PHOTOS.transpose(0, 2, 3, 1))
    assert labels.tolist() == [0, 1, 2] and len(ds.Cifar10Dataset(tmp_path)) == 4
    assert whole(ds.Cifar10Dataset(tmp_path, sampler=ds.PKSampler(1)))[1].tolist() == [0, 1, 2]
    write(tmp_path / "train.bin", bytes([19, 99]) + PHOTOS[0].tobytes())
    row = next(ds.Cifar100Dataset(tmp_path).create_dict_iterator())
    assert (row["coarse_label"].item(), row["fine_label"].item()) == (19, 99)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        IMAGES[:-1],
        IMAGES + b"\0",
        gzip.compress(IMAGES)[:-20],
        LABELS,
        b"<!DOCTYPE html><title>404</title>",
        struct.pack(">4I", 0x803, 2**20, 28, 28),
        struct.pack(">4I", 0x803, *[2**32 - 1] * 3),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named(tmp_path, content):
    write(tmp_path / "train-labels-idx1-ubyte", LABELS)
    for kind, name in (
        (ds.MnistDataset, "train-images-idx3-ubyte"),
        (ds.Cifar10Dataset, "test_batch.bin"),
    ):
        write(tmp_path / name, content)
        with pytest.raises(RuntimeError, match=f"{name}' is damaged"):
            list(kind(tmp_path))


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        (ds.MnistDataset, "train-images-idx3-ubyte", IMAGES),
        (ds.MnistDataset, "train-images-idx3-ubyte", gzip.compress(IMAGES)),
        (ds.Cifar10Dataset, "test_batch.bin", CIFAR),
    ],
    ids=["plain", "gzipped", "cifar"],
)
def test_mutated_headers_cost_little_memory(tmp_path, kind, name, content):
    write(tmp_path / "train-labels-idx1-ubyte", LABELS)
    random = np.random.default_rng(1)
    tracemalloc.start()
    try:
        for _ in range(100):
            mutated = bytearray(content)
            mutated[random.integers(24)] = random.integers(256)
            write(tmp_path / name, mutated)
            with contextlib.suppress(RuntimeError):
                assert len(kind(tmp_path)) == 3
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


@pytest.fixture
def folder(tmp_path):
    pictures = {
        "ant/a.JPG": Image.new("RGB", (6, 4), (90, 90, 90)),
        "ant/b.png": Image.new("L", (6, 4), 90),
        "ant/c.PNG": Image.new("RGBA", (6, 4), (90, 90, 90, 5)),
        "ant/d.png": Image.new("I;16", (6, 4), 90 * 257),
        "猫/é 1.bmp": Image.new("L", (6, 4), 90).convert("P"),
        "猫/é 2.jpeg": Image.new("CMYK", (6, 4), (165, 165, 165, 0)),
    }
    for name, picture in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        picture.save(tmp_path / name)
    strays = "README.md ant/Thumbs.db ant/.DS_Store ant/._a.JPG ant/x.txt __MACOSX/a.jpg .git/a.jpg"
    for name in strays.split():
        write(tmp_path / name, b"stray")
    return tmp_path


def test_image_folder(folder):
    rows = ds.ImageFolderDataset(folder, shuffle=False, num_parallel_workers=2)
    assert rows.get_class_indexing() == {"ant": 0, "猫": 1} and rows.batch(2).num_classes() == 2
    for decoded in (
        rows.map(vision.Decode()),
        ds.ImageFolderDataset(folder, shuffle=False, decode=True),
    ):
        images, labels = whole(decoded)
        assert_array_equal(images, np.full((6, 4, 6, 3), 90, np.uint8), strict=True)
        assert_array_equal(labels, np.int32([0, 0, 0, 0, 1, 1]), strict=True)
    with pytest.warns(UserWarning, match="猫"):
        assert len(ds.ImageFolderDataset(folder, extensions=[".png"])) == 3
    chosen = ds.ImageFolderDataset(folder, class_indexing={"猫": 5}, decode=True)
    assert whole(chosen)[1].tolist() == [5, 5]


def test_images_in_deeper_folders(tmp_path):
    for name in "train/ant/images/a train/bee/b val/ant/c val/bee/d val/bee/more/e".split():
        write(tmp_path / f"{name}.png", b"")
    assert len(ds.ImageFolderDataset(tmp_path / "train")) == 2
    with pytest.raises(RuntimeError, match=r"If these are classes, pass '.*val'"):
        len(ds.ImageFolderDataset(tmp_path))
    with pytest.warns(UserWarning, match=r"not those in '.*more'"):
        assert len(ds.ImageFolderDataset(tmp_path / "val")) == 2


def test_a_class_without_images_is_named(folder):
    with pytest.warns(UserWarning, match=r"no images for the classes \['Ant'\]"):
        assert len(ds.ImageFolderDataset(folder, class_indexing={"Ant": 0, "猫": 1})) == 2
    write(folder / "annotations/a.xml", b"<a/>")
    with pytest.warns(UserWarning, match=r"no images for the classes \['annotations'\]"):
        assert len(ds.ImageFolderDataset(folder)) == 6


@pytest.mark.parametrize("size", [0, 45])
def test_a_damaged_image_is_named(folder, size):
    write(folder / "ant/cut.png", (folder / "ant/c.PNG").read_bytes()[:size])
    rows = ds.ImageFolderDataset(folder)
    for decoded in (
        ds.ImageFolderDataset(folder, decode=True),
        rows.shuffle(4).map(vision.RandomCropDecodeResize(4)),
        rows.map([vision.Decode(), np.copy], num_parallel_workers=2, python_multiprocessing=True),
    ):
        with pytest.raises(RuntimeError, match=r"cut\.png"):
            list(decoded)


@pytest.mark.parametrize(("mode", "value"), [("F", 0.5), ("I", 200)])
def test_measurements_are_not_decoded_as_black(folder, mode, value):
    Image.new(mode, (6, 4), value).save(folder / "ant/scan.tif")
    with pytest.raises(RuntimeError, match=r"scan\.tif.*no known white"):
        list(ds.ImageFolderDataset(folder, decode=True))


def test_a_missing_or_empty_folder(tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        ds.MnistDataset(tmp_path / "absent")
    with pytest.raises(RuntimeError, match="a folder of images for each class"):
        len(ds.ImageFolderDataset(tmp_path))
