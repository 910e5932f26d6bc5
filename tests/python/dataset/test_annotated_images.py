"""COCO, VOC, manifests and CelebA."""

import pytest

import sporeling.dataset as ds
from dataset import sample_files

IN_ORDER = {"shuffle": False, "decode": True}


def table(rows):
    """Return the rows, with one pixel standing for each picture."""
    return [
        [value.flat[0] if value.ndim == 3 else value.tolist() for value in row]
        for row in rows.create_tuple_iterator(output_numpy=True)
    ]


def coco(folder, task="Detection", **options):
    name = "panoptic.json" if task == "Panoptic" else "objects.json"
    return ds.CocoDataset(folder, folder / name, task, **IN_ORDER, **options)


READERS = {
    "coco": coco,
    "voc": lambda folder: ds.VOCDataset(folder, "Detection", **IN_ORDER),
    "manifest": lambda folder: ds.ManifestDataset(folder / "pets.manifest", **IN_ORDER),
    "celeba": lambda folder: ds.CelebADataset(folder, usage="test", **IN_ORDER),
}


@pytest.mark.parametrize(
    ("task", "columns"),
    [
        ("Detection", [[[1, 1, 2, 3.5], [3, 1, 2, 3.5]], [[7], [3]], [[0], [1]]]),
        ("Panoptic", [[[1, 1, 2, 3.5], [3, 1, 2, 3.5]], [[7], [3]], [[0], [1]], [[4], [4]]]),
        ("Stuff", [[[1, 2, 3, 4, 5, 6], [1, 2, 3, -1, -1, -1]], [[0], [1]]]),
        ("Keypoint", [[[1, 2, 2, 3, 4, 1], [1, 2, 2, 3, 4, 3]], [[2], [2]]]),
        ("Captioning", [[["café 1"], ["café 3"]]]),
    ],
)
def test_coco(task, columns, tmp_path):
    sample_files.coco(tmp_path)
    first, second = table(coco(tmp_path, task))
    assert first[0] == 20 and second == [0, *columns]


def test_the_name_of_the_file_comes_only_when_renamed(tmp_path):
    sample_files.coco(tmp_path)
    rows = coco(tmp_path, extra_metadata=True)
    assert list(next(rows.create_dict_iterator())) == ["image", "bbox", "category_id", "iscrowd"]
    assert [row[-1] for row in table(rows.rename("_meta-filename", "file"))] == ["2", "0"]
    assert rows.get_class_indexing() == {"dog": [7], "cat": [3]}


def test_voc(tmp_path):
    sample_files.voc(tmp_path)
    assert table(ds.VOCDataset(tmp_path, **IN_ORDER)) == [[128, ord("b")], [128, ord("a")]]
    assert table(READERS["voc"](tmp_path)) == [
        [128, [[1, 2, 10, 20], [1.5, 2, 1.5, 2]], [[1], [0]], [[1], [0]], [[0], [0]]],
        [128, [[1, 1, 4, 4]], [[2]], [[0]], [[1]]],
    ]
    cats = ds.VOCDataset(tmp_path, "Detection", class_indexing={"cat": 5}, **IN_ORDER)
    assert table(cats.project("label")) == [[[[5]]]]


def test_manifest_and_celeba(tmp_path):
    rows = ds.ManifestDataset(sample_files.manifest(tmp_path), **IN_ORDER)
    assert table(rows) == [[0, 1], [10, [0, 1]]] and rows.num_classes() == 2
    sample_files.celeba(tmp_path)
    assert table(READERS["celeba"](tmp_path)) == [[10, [1, 0, 0]]]
    assert table(ds.CelebADataset(tmp_path, extensions=[".BMP"], **IN_ORDER)) == [[20, [1, 1, 0]]]


@pytest.mark.parametrize("kind", READERS)
def test_files_saved_on_windows_give_the_same_rows(kind, tmp_path):
    getattr(sample_files, kind)(tmp_path)
    clean = table(READERS[kind](tmp_path))
    for path in tmp_path.rglob("*"):
        if path.suffix in (".json", ".xml", ".txt", ".manifest"):
            path.write_bytes(
                (path.read_text() + "\n").replace("\n", "\r\n\r\n").encode("utf-8-sig")
            )
    assert table(READERS[kind](tmp_path)) == clean


@pytest.mark.parametrize(
    ("kind", "name", "old", "new", "words"),
    [
        (
            "coco",
            "objects.json",
            '"category_id": 7',
            '"category_id": 8',
            "annotation 0: the category",
        ),
        ("coco", "objects.json", "[2, 1, 2, 3.5]", "[2, 1]", "the image with the id 12"),
        ("coco", "objects.json", "]}", "", "line 1"),
        ("voc", "Annotations/b.xml", "<xmin>1.5</xmin>", "", "object 1: it has no <bndbox/xmin>"),
        ("voc", "Annotations/a.xml", "</annotation>", "", "line 3"),
        ("manifest", "pets.manifest", '"usage": "eval"', '"use": 1', "line 3: 'usage' is missing"),
        ("celeba", "list_attr_celeba.txt", "1 -1 -1", "1 -1", "line 4"),
        ("celeba", "list_attr_celeba.txt", "3.bmp 1 1 -1\n", "", "announces 3 images, but lists 2"),
    ],
)
def test_damage_is_named(kind, name, old, new, words, tmp_path):
    getattr(sample_files, kind)(tmp_path)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(RuntimeError, match=f"{name}' is damaged.*{words}"):
        table(READERS[kind](tmp_path))
