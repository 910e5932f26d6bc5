"""The annotation files of COCO, PASCAL VOC, ModelArts manifests and CelebA."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict
from xml.etree import ElementTree

import numpy as np

from sporeling._damage import MALFORMED, damaged
from sporeling.dataset._formats.text_files import filled_lines

# For each of COCO's tasks: its columns, and the key of each in an annotation
COCO_TASKS = {
    "Detection": {"bbox": "bbox", "category_id": "category_id", "iscrowd": "iscrowd"},
    "Stuff": {"segmentation": "segmentation", "iscrowd": "iscrowd"},
    "Panoptic": {name: name for name in ("bbox", "category_id", "iscrowd", "area")},
    "Keypoint": {"keypoints": "keypoints", "num_keypoints": "num_keypoints"},
    "Captioning": {"captions": "caption"},
}


class _Object(TypedDict):
    bbox: list[float]
    keypoints: list[float]
    segmentation: list[list[float]] | dict[str, list[float] | str]
    category_id: int
    iscrowd: int
    area: float
    num_keypoints: int
    caption: str


class Sample(NamedTuple):
    """An image's file or name, and the values of its other columns."""

    name: str
    values: Sequence[np.ndarray]


def _filled_up(rows: Sequence[Sequence[float]]) -> np.ndarray:
    table = np.full((len(rows), max(map(len, rows), default=0)), -1, np.float32)
    for place, row in zip(table, rows, strict=True):
        place[: len(row)] = row
    return table


def _outlines(item: _Object) -> list[list[float]]:
    """Return an object's polygons, or the lengths of the runs in its mask."""
    if not isinstance(found := item["segmentation"], dict):
        return found
    if isinstance(counts := found["counts"], str):
        raise ValueError("its mask is compressed, and must be a list of run lengths")
    return [counts]


def _coco_column(key: str, items: list[_Object]) -> np.ndarray:
    if key == "segmentation":
        return _filled_up([outline for item in items for outline in _outlines(item)])
    # Labelling tools often leave out `iscrowd`.
    values = [{"iscrowd": 0, **item}[key] for item in items]
    if key == "caption":
        return np.array(values, str).reshape(len(items), 1)
    if None in values:
        raise ValueError(f"'{key}' is null")
    if key == "keypoints":
        return _filled_up([item["keypoints"] for item in items])
    if key == "bbox":
        return np.array(values, np.float32).reshape(len(items), 4)
    return np.array([int(value) for value in values], np.uint32).reshape(len(items), 1)  # type: ignore[call-overload]


def read_coco(path: Path, task: str) -> tuple[list[Sample], dict[str, list[int]]]:
    """Return the images that have annotations, in the file's order, and the classes."""
    place = ""
    try:
        content = json.loads(path.read_bytes())
        has_classes = task in ("Detection", "Panoptic")
        classes = {
            entry["name"]: [entry["id"], *([entry["isthing"]] if task == "Panoptic" else [])]
            for entry in (content["categories"] if has_classes else ())
        }
        known = {entry["id"] for entry in content["categories"]} if has_classes else set()
        objects: dict[object, list[_Object]] = {}
        for position, entry in enumerate(content["annotations"]):
            place = f"annotation {position}"
            for item in entry["segments_info"] if task == "Panoptic" else [entry]:
                if has_classes and item["category_id"] not in known:
                    raise ValueError(f"the category {item['category_id']!r} is not listed")
                objects.setdefault(entry["image_id"], []).append(item)
        samples = []
        for position, image in enumerate(content["images"]):
            place = f"image {position}"
            if items := objects.get(image["id"]):
                place = f"the annotations of the image with the id {image['id']}"
                values = [_coco_column(key, items) for key in COCO_TASKS[task].values()]
                samples.append(Sample(str(image["file_name"]), values))
    except MALFORMED as error:
        raise damaged(path, error, place) from error
    return samples, classes


class VocObject(NamedTuple):
    """One box of an image: its left, top, width and height."""

    name: str
    box: tuple[float, ...]
    difficult: int
    truncated: int


def _voc_object(node: ElementTree.Element) -> VocObject:
    def text(name: str, default: str = "") -> str:
        if not (found := (node.findtext(name) or "").strip() or default):
            raise ValueError(f"it has no <{name}>")
        return found

    corners = "xmin", "ymin", "xmax", "ymax"
    left, top, right, bottom = (float(text(f"bndbox/{name}")) for name in corners)
    flags = (
        int(text(name, "0") not in ("0", "false", "False", "Unspecified"))
        for name in ("difficult", "truncated")
    )
    return VocObject(text("name"), (left, top, right - left, bottom - top), *flags)


def read_voc(path: Path) -> list[VocObject]:
    """Return the objects of one image."""
    objects: list[VocObject] = []
    place = ""
    try:
        if (root := ElementTree.parse(path).getroot()).tag != "annotation":
            raise ValueError(f"its root must be <annotation>, but is <{root.tag}>")
        for node in root.iterfind("object"):
            place = f"object {len(objects)}"
            objects.append(_voc_object(node))
    except (ElementTree.ParseError, OSError, *MALFORMED) as error:
        raise damaged(path, error, place) from error
    return objects


def _each_line(path: Path, take: Callable[[str], None]) -> None:
    for place, line in filled_lines(path):
        try:
            take(line)
        except MALFORMED as error:
            raise damaged(path, error, place) from error


def read_manifest(path: Path, usage: str) -> list[tuple[str, list[str]]]:
    """Return each file of one usage, and the names of its classes."""
    found = []

    def take(line: str) -> None:
        entry = json.loads(line)
        if entry["usage"].lower() == usage:
            names = [str(label["name"]) for label in entry["annotation"]]
            found.append((entry["source"].removeprefix("file://"), names))

    _each_line(path, take)
    return found


def read_celeba(path: Path) -> list[Sample]:
    """Return each image and its attributes, which follow a line of their count and one of names."""
    heading: list[list[str]] = []
    samples: list[Sample] = []

    def take(line: str) -> None:
        if len(heading) < 2:
            heading.append(line.split())
            int(*heading[0])
            return
        name, *marks = line.split()
        if len(marks) != len(heading[1]) or not {*marks} <= {"1", "-1", "0"}:
            raise ValueError(f"a name and {len(heading[1])} times 1 or -1 must follow")
        samples.append(Sample(name, [np.array([mark == "1" for mark in marks], np.uint32)]))

    _each_line(path, take)
    if not heading or len(samples) != int(*heading[0]):
        claimed = heading[0][0] if heading else "some"
        raise damaged(path, f"it announces {claimed} images, but lists {len(samples)}")
    return samples


def read_partition(path: Path) -> Mapping[str, int]:
    """Return the part of CelebA that each image is in."""
    parts = {}

    def take(line: str) -> None:
        if len(words := line.split()) != 2 or words[1] not in ("0", "1", "2"):
            raise ValueError("it must be a name and 0, 1 or 2")
        parts[words[0]] = int(words[1])

    _each_line(path, take)
    return parts
