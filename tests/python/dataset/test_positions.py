"""Going to a row without reading those before it: resuming, skipping, shards and splits."""

import itertools

import numpy as np
import pytest

import sporeling as ms
import sporeling.dataset as ds


class Logged:
    def __init__(self, size, read, first=0):
        self.size, self.read, self.first = size, read, first

    def __getitem__(self, index):
        self.read.append(self.first + index)
        return self.first + index

    def __len__(self):
        return self.size


def epochs(rows, count=1):
    iterator = rows.create_tuple_iterator(output_numpy=True)
    return [[row[0].tolist() for row in iterator] for _ in range(count)]


def sharded(rows):
    rows.use_sampler(ds.DistributedSampler(4, 1, shuffle=False))
    return rows


INDEXED = {
    "map": lambda a, b: a.map(lambda x: x * 2).rename("a", "c").project("c"),
    "batch": lambda a, b: a.batch(7),
    "batch sizes": lambda a, b: a.batch(lambda info: 1 + info.get_batch_num() % 5),
    "per_batch_map": lambda a, b: a.batch(3, per_batch_map=lambda x, i: ([i.get_batch_num()],)),
    "shuffle": lambda a, b: a.shuffle(50).batch(4, True),
    "shuffled batches": lambda a, b: (a + b).batch(7).repeat(2).shuffle(20),
    "skip and take": lambda a, b: a.skip(11).take(280),
    "zip": lambda a, b: a.zip(b.rename("a", "b")),
    "concat": lambda a, b: a + b + a,
    "shards": lambda a, b: sharded(a + b),
    "split": lambda a, b: (a + b).map(abs).split([0.6, 0.4])[0],
}
IN_ORDER = {
    "filter": lambda a, b: a.filter(lambda x: x % 3).batch(4),
    "concat of a filter": lambda a, b: a + b.filter(lambda x: x % 3) + a,
    "shards of a filter": lambda a, b: sharded(a + b.filter(lambda x: x % 3)),
    "split of a filter": lambda a, b: a.filter(lambda x: x % 3).split([0.6, 0.4])[0],
    "repeated filter": lambda a, b: a.filter(lambda x: x % 3).repeat(2).shuffle(9),
}


@pytest.mark.parametrize("name", INDEXED | IN_ORDER)
def test_resuming_gives_the_rest_and_reads_little_else(name):
    ms.set_seed(5)
    read = []
    sources = [ds.GeneratorDataset(Logged(300, read, first), "a") for first in (0, 300)]
    rows = (INDEXED | IN_ORDER)[name](*sources)
    _, second = epochs(rows, 2)
    for left in len(second) // 2, 3:
        rows.set_init_step(2 * len(second) - left)
        read.clear()
        assert epochs(rows) == [second[-left:]]
    assert name in IN_ORDER or len(read) < 30


def test_skipped_rows_and_those_of_other_shards_are_not_read():
    read = []
    rows = ds.GeneratorDataset(Logged(40, read), "a", shuffle=False)
    assert epochs(rows.map(abs).skip(37)) == [read] == [[37, 38, 39]]
    read.clear()
    assert epochs(sharded(rows.map(abs) + rows)) == [read] == [[*range(1, 40, 4)] * 2]


def test_resuming_an_endless_dataset():
    ms.set_seed(5)
    rows = ds.NumpySlicesDataset(np.arange(10), "a").repeat().batch(4)
    unbroken = [row[0].tolist() for row in itertools.islice(rows, 12)]
    rows.set_init_step(8)
    assert [row[0].tolist() for row in itertools.islice(rows, 4)] == unbroken[8:]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "stage", [lambda rows: rows, lambda rows: rows.map(abs), lambda rows: rows.filter(np.isfinite)]
)
def test_parts_are_mixed_and_reshuffled_whatever_comes_before(stage, shuffle):
    rows = stage(ds.NumpySlicesDataset(np.arange(50), "a", shuffle=shuffle))
    (first, second), (other, again) = (epochs(part, 2) for part in rows.split([30, 20]))
    assert sorted(first + other) == sorted(second + again) == list(range(50))
    assert set(first) == set(second) and first != sorted(first) and (first != second) == shuffle
    if not shuffle:
        assert epochs(rows.split([30, 20], randomize=False)[1]) == [list(range(30, 50))]


def test_a_users_sampler_does_not_move_rows_between_parts():
    class Shuffler(ds.Sampler):
        def __iter__(self):
            return iter(np.random.permutation(self.dataset_size))

    rows = ds.NumpySlicesDataset(np.arange(30), "a", sampler=Shuffler()).map(abs)
    (first, second), (other,) = map(epochs, rows.split([20, 10]), (2, 1))
    assert set(first) == set(second) == set(range(30)) - set(other)


def test_samplers_choose_among_the_rows_of_a_part():
    _, part = ds.NumpySlicesDataset(np.arange(12), "a", shuffle=False).split([6, 6], False)
    part.use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
    assert epochs(part) == [[7, 9, 11]]
    part.add_sampler(ds.SubsetSampler([2, 0]))
    assert epochs(part) == [[11, 7]]
    assert [epochs(half) for half in part.split([1, 1], False)] == [[[11]], [[7]]]


def test_long_pipelines():
    one = ds.NumpySlicesDataset([0], "a")
    deep = wide = one
    for _ in range(60):
        deep = deep.map(lambda a: a + 1).rename("a", "a").batch(1)
    for _ in range(1500):
        wide = one + wide
    assert np.ravel(epochs(deep)).tolist() == [60] and len(epochs(wide)[0]) == len(wide) == 1501


def test_a_shuffle_that_cannot_happen_is_announced():
    with pytest.warns(UserWarning, match="read in order"):
        ds.GeneratorDataset(lambda: iter(range(3)), "a", shuffle=True)
