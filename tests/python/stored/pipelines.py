"""Writes transforms, samplers and datasets into a file, with what they give. See `write.py`."""

import pickle
import sys
from pathlib import Path

import numpy as np

import sporeling as ms
from sporeling import dataset as ds
from sporeling.dataset import transforms, vision

IMAGE = np.arange(0, 240, 5, dtype=np.uint8).reshape(4, 4, 3)
CORNERS = [[0, 0], [3, 0], [3, 3], [0, 3]]


def numbers(**options):
    return ds.NumpySlicesDataset(np.arange(8), "x", **options)


def objects():
    flip, rows = vision.HorizontalFlip(), numbers(shuffle=False)
    return [
        *(vision.Resize(2, vision.Inter.NEAREST), vision.CenterCrop(2), vision.RandomCrop(3, 1)),
        *(vision.RandomResizedCrop(2, interpolation=vision.Inter.NEAREST), vision.TenCrop(2)),
        *(vision.Pad(1, padding_mode=vision.Border.EDGE), vision.RandomHorizontalFlip(1)),
        *(vision.ResizedCrop(0, 0, 2, 2, 2), vision.Rotate(90), vision.Affine(90, (0, 0), 1, 0)),
        *(vision.Perspective(CORNERS, CORNERS), vision.Erase(0, 0, 1, 1), vision.CutOut(2)),
        *(vision.AdjustHue(0.5), vision.RandomColorAdjust(hue=(0.5, 0.5)), vision.RandomSolarize()),
        *(vision.Posterize(2), vision.ToTensor(), vision.Normalize([1], [2]), vision.Grayscale()),
        *(vision.UniformAugment([flip], 1), vision.RandomSelectSubpolicy([[(flip, 1)]])),
        *(vision.py_transforms.Cutout(2), transforms.py_transforms.Compose([flip])),
        *(transforms.RandomApply([flip], 1), transforms.RandomChoice([flip])),
        *(transforms.RandomOrder([flip]), transforms.Mask(transforms.Relational.GT, 9)),
        *(ds.RandomSampler(), ds.SequentialSampler(2), ds.SubsetRandomSampler([1, 4, 5])),
        *(ds.DistributedSampler(2, 1), ds.WeightedRandomSampler([1, 0, 2]), ds.IterSampler([3, 1])),
        *(numbers(), ds.GeneratorDataset([1, 2, 3], "x"), ds.PaddedDataset([{"x": 1}])),
        *(rows.map(transforms.OneHot(8)), rows.batch(3), rows.padded_batch(3), rows.filter(bool)),
        *(rows.shuffle(4), rows.repeat(2), rows.take(2), rows.skip(2), rows.project("x")),
        *(rows.zip(rows.rename("x", "y")), rows + rows, rows.split([3, 5], False)[0]),
        rows.skip(1).split([3, 4], False)[1],
        rows.batch(3).bucket_batch_by_length(["x"], [3], [1, 2]),
    ]


def answer(thing):
    ms.set_seed(1)
    if isinstance(thing, ds.Sampler):
        thing = numbers(sampler=thing)
    if isinstance(thing, ds.Dataset):
        # One more stage, which only a whole Dataset can add.
        rows = thing.take(99).create_tuple_iterator(output_numpy=True)
        return [[value.tolist() for value in row] for row in rows]
    return np.array(thing(IMAGE)).tolist()


if __name__ == "__main__":
    things = objects()
    fresh = pickle.dumps(things)
    Path(sys.argv[1]).write_bytes(pickle.dumps((fresh, list(map(answer, things)))))
