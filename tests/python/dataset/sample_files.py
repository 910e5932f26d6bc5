"""Small datasets in each format, written without the code that reads them."""

import json
import struct
from pathlib import Path

from PIL import Image


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def _checksum(data):
    """CRC-32C bit by bit, masked as TFRecord stores it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 & -(crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number, content):
    return _varint(8 * number + 2) + _varint(len(content)) + content


def _feature(values):
    if values and isinstance(values[0], bytes):
        return _field(1, b"".join(_field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return _field(2, _field(1, struct.pack(f"<{len(values)}f", *values)))
    return _field(3, _field(1, b"".join(map(_varint, values))) if values else b"")


def example(**features):
    entries = (_field(1, k.encode()) + _field(2, _feature(v)) for k, v in features.items())
    return _field(1, b"".join(_field(1, entry) for entry in entries))


def framed(content):
    length = struct.pack("<Q", len(content))
    return length + _checksum(length) + content + _checksum(content)


def tfrecord(rows):
    return b"".join(framed(example(**row)) for row in rows)


def picture(path, shade=9, mode="RGB"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image = Image.new(mode, (3, 2), shade if mode == "P" else (shade,) * 3)
    if mode == "P":
        image.putpalette([level for level in range(256) for _ in range(3)])
    image.save(path)
    return str(path)


def coco(folder):
    """Image n has the shade 10n. Image 1 has no objects, and the file lists 2, 0, 1."""

    def annotation(number, image, category, **others):
        return {
            "id": number,
            "image_id": 10 + image,
            "category_id": category,
            "bbox": [number, 1, 2, 3.5],
            "iscrowd": 0,
            "area": 4.5,
            "num_keypoints": 2,
            "keypoints": [1, 2, 2, 3, 4, number],
            "segmentation": [[1, 2, 3, 4, 5, 6]],
            "caption": f"café {number}",
        } | others

    for n in range(3):
        picture(folder / f"{n}.png", 10 * n)
    found = [
        annotation(1, 0, 7),
        annotation(2, 2, 3, segmentation=[[1, 2, 3, 4], [5, 6]]),
        annotation(3, 0, 3, iscrowd=1, segmentation={"counts": [1, 2, 3], "size": [2, 3]}),
    ]
    common = {
        "images": [{"id": 10 + n, "file_name": f"{n}.png"} for n in (2, 0, 1)],
        "categories": [
            {"id": 7, "name": "dog", "supercategory": "pet", "isthing": 1},
            {"id": 3, "name": "cat", "supercategory": "pet", "isthing": 0},
        ],
    }
    segments = [
        {"image_id": 10, "segments_info": found[::2]},
        {"image_id": 12, "segments_info": [found[1]]},
    ]
    write(folder / "objects.json", json.dumps(common | {"annotations": found}))
    write(folder / "panoptic.json", json.dumps(common | {"annotations": segments}))


def voc(folder):
    """The list is b, a. Image b has a dog and a cat, and image a a zebra."""

    def thing(name, flags, *corners):
        sides = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{side}>{value}</{side}>" for side, value in sides)
        part = "<part><name>paw</name></part>"
        return f"<object>{part}<name>{name}</name>{flags}<bndbox>{box}</bndbox></object>"

    objects = {
        "a": thing("zebra", "<truncated>1</truncated>", 1, 1, 5, 5),
        "b": thing("dog", "<difficult>1</difficult>", 1, 2, 11, 22)
        + thing("cat", "", 1.5, 2, 3, 4),
    }
    for name, text in objects.items():
        picture(folder / f"JPEGImages/{name}.jpg", 128)
        picture(folder / f"SegmentationClass/{name}.png", ord(name), "P")
        write(folder / f"Annotations/{name}.xml", f"<annotation>\n{text}\n</annotation>")
    for task in "Main", "Segmentation":
        write(folder / f"ImageSets/{task}/train.txt", "b\na\n")


def manifest(folder):
    entries = [("TRAIN", "dog"), ("train", "cat dog"), ("eval", "ant"), ("train", "")]
    lines = [
        {
            "source": picture(folder / f"{n}.png", 10 * n),
            "usage": usage,
            "annotation": [
                {"type": "modelarts/image_classification", "name": name} for name in names.split()
            ],
        }
        for n, (usage, names) in enumerate(entries)
    ]
    return write(folder / "pets.manifest", "".join(json.dumps(line) + "\n" for line in lines))


def celeba(folder):
    for n, name in enumerate(["1.png", "2.png", "3.bmp"]):
        picture(folder / name, 10 * n)
    marks = "3\nBald Young Hat\n1.png -1  1 1\n2.png 1 -1 -1\n3.bmp 1 1 -1\n"
    write(folder / "list_attr_celeba.txt", marks)
    write(folder / "list_eval_partition.txt", "1.png 0\n2.png 2\n3.bmp 1\n")
