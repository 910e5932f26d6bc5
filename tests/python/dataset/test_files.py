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
    for number in range(1, 6):
        write(tmp_path / f"cifar-10-batches-bin/data_batch_{number}.bin", CIFAR)
    write(tmp_path / "cifar-10-batches-bin/test_batch.bin", CIFAR[:3073])
    images, labels = whole(ds.Cifar10Dataset(tmp_path, "train", shuffle=False))
    assert_array_equal(images, np.tile(PHOTOS.transpose(0, 2, 3, 1), (5, 1, 1, 1)))
    assert labels.tolist() == [0, 1, 2] * 5 and len(ds.Cifar10Dataset(tmp_path)) == 16
    assert whole(ds.Cifar10Dataset(tmp_path, sampler=ds.PKSampler(1)))[1].tolist() == [0, 1, 2]
    write(tmp_path / "train.bin", bytes([19, 99]) + PHOTOS[0].tobytes())
    row = next(ds.Cifar100Dataset(tmp_path).create_dict_iterator())
    assert (row["coarse_label"].item(), row["fine_label"].item()) == (19, 99)


@pytest.mark.parametrize(("numbers", "rows"), [("1245", 1), ("1234", 1), ("2", 1), ("1", 10_000)])
def test_missing_cifar_batches_are_named(tmp_path, numbers, rows):
    for number in numbers:
        write(tmp_path / f"data_batch_{number}.bin", CIFAR[:3073] * rows)
    with pytest.raises(RuntimeError, match=f"no .*data_batch_{min(set('12345') - set(numbers))}"):
        len(ds.Cifar10Dataset(tmp_path))


def test_half_of_a_dataset_does_not_pass_for_all(tmp_path):
    write(tmp_path / "train-images-idx3-ubyte", IMAGES)
    write(tmp_path / "train-labels-idx1-ubyte", LABELS)
    with pytest.warns(UserWarning, match="no files for 'test'"):
        assert len(ds.MnistDataset(tmp_path, "all")) == 3
    write(tmp_path / "t10k-labels-idx1-ubyte", LABELS)
    with pytest.raises(RuntimeError, match="no t10k-images"):
        len(ds.MnistDataset(tmp_path))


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
    strays = "README.md ant/Thumbs.db ant/.DS_Store ant/._a.JPG ant/x.txt ant/.git/a.jpg"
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
    for name in "train/ant/2020/images/a train/bee/b val/ant/c val/bee/d val/bee/more/e".split():
        write(tmp_path / f"{name}.png", b"")
    assert len(ds.ImageFolderDataset(tmp_path / "train")) == 2
    with pytest.raises(RuntimeError, match=r"If these are classes, pass '.*train'"):
        len(ds.ImageFolderDataset(tmp_path))
    with pytest.raises(RuntimeError, match=r"are in '.*bee' and '.*more'"):
        len(ds.ImageFolderDataset(tmp_path / "val"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("__MACOSX/ant/a.png", r"\['__MACOSX'\].*not classes"),
        ("ant/.e.png", r"hidden images.*\.e\.png"),
        ("loose.png", r"outside.*loose\.png"),
    ],
)
def test_what_is_left_out_is_announced(folder, name, words):
    write(folder / name, (folder / "ant/b.png").read_bytes())
    with pytest.warns(UserWarning, match=words):
        assert whole(ds.ImageFolderDataset(folder, decode=True))[1].sum() == 2


def test_pictures_are_told_by_name_or_by_signature(folder):
    write(folder / "ant/download", (folder / "ant/b.png").read_bytes())
    write(folder / "ant/weather.grib", b"GRIB\0\0\0\1" + bytes(64))
    write(folder / "ant/clip.mpg", b"\0\0\1\xb3" + bytes(range(1, 65)))
    assert len(list(ds.ImageFolderDataset(folder, decode=True))) == 7
    write(folder / "ant/IMG_7", b"\0\0\0\x18ftypheix" + bytes(64))
    with pytest.raises(RuntimeError, match="IMG_7"):
        list(ds.ImageFolderDataset(folder, decode=True))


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
