"""Sources in memory, the stages of a pipeline, samplers and iterators."""

import csv
import io
import itertools

import numpy as np
import pytest

import sporeling as ms
import sporeling.dataset as ds


def numbers(count=7, **options):
    return ds.NumpySlicesDataset(np.arange(count), ["a"], **{"shuffle": False, **options})


def pairs():
    return ds.GeneratorDataset([(i, 10 * i) for i in range(3)], ["a", "b"], shuffle=False)


def sampled(sampler, count=7):
    return numbers(count, shuffle=None, sampler=sampler)


def column(rows, place=0):
    return [np.asarray(row[place]).tolist() for row in rows]


class Evens(ds.Sampler):
    def __iter__(self):
        return iter(range(0, self.dataset_size, 2))


def shifted(rows, info):
    return ([row + 100 * info.get_batch_num() for row in rows],)


def ragged():
    return ds.GeneratorDataset(lambda: ((np.ones(n, int),) for n in (1, 3, 2, 4)), "a")


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: numbers().batch(3), [[0, 1, 2], [3, 4, 5], [6]]),
        (lambda: numbers().batch(3, True).repeat(2), [[0, 1, 2], [3, 4, 5]] * 2),
        (lambda: numbers(3).repeat(2).batch(4), [[0, 1, 2, 0], [1, 2]]),
        (lambda: numbers(6).batch(lambda i: i.get_batch_num() + 1), [[0], [1, 2], [3, 4, 5]]),
        (lambda: numbers(3).batch(2, per_batch_map=shifted), [[0, 1], [102]]),
        (lambda: numbers().skip(2).take(3), [2, 3, 4]),
        (lambda: numbers(2).repeat().take(5), [0, 1, 0, 1, 0]),
        (lambda: numbers().filter(lambda a: a % 3 == 0), [0, 3, 6]),
        (lambda: numbers(2) + numbers(3), [0, 1, 0, 1, 2]),
        (lambda: numbers(3).skip(1).flat_map(lambda a: numbers(int(a))), [0, 0, 1]),
        (lambda: numbers(3).apply(lambda rows: rows.map(lambda a: a * 2)), [0, 2, 4]),
        (lambda: numbers(num_shards=3, shard_id=2), [2, 5, 1]),
        (lambda: numbers(num_samples=2), [0, 1]),
        (lambda: sampled(ds.SequentialSampler(2, 3)), [2, 3, 4]),
        (lambda: sampled(ds.SubsetSampler([4, 1])), [4, 1]),
        (lambda: sampled(ds.IterSampler(iter([4, 1]))), [4, 1]),
        (lambda: sampled(ds.WeightedRandomSampler([0, 0, 1], 2), 3), [2, 2]),
        (lambda: sampled(Evens()), [0, 2, 4, 6]),
        (lambda: numbers(1) + ds.PaddedDataset([{"a": np.array(9)}]), [0, 9]),
        (lambda: ds.GeneratorDataset(((i,) for i in range(3)), "a"), [0, 1, 2]),
        (lambda: ds.GeneratorDataset(io.StringIO("x\ny"), "a"), ["x\n", "y"]),
        (lambda: ds.GeneratorDataset(csv.reader(["x,1", "y,2"]), ["a", "b"]), ["x", "y"]),
        (lambda: sampled(itertools.chain([4], [1])), [4, 1]),
        (lambda: sampled(ds.IterSampler(itertools.cycle([4, 1]), 3)), [4, 1, 4]),
        (lambda: ds.GeneratorDataset(itertools.count, "a", num_samples=2), [0, 1]),
        (lambda: ds.GeneratorDataset(["x", "yz"], "a", shuffle=False).batch(2), [["x", "yz"]]),
        (lambda: ds.GeneratorDataset([5, 6, 7], "a", batch_sampler=[[2, 0], [1]]), [[7, 5], [6]]),
        (lambda: ragged().take(2).padded_batch(2, pad_info={}), [[[1, 0, 0], [1, 1, 1]]]),
        (
            lambda: ragged().bucket_batch_by_length(["a"], [3], [2, 2]),
            [[[1, 0], [1, 1]], [[1, 1, 1, 0], [1, 1, 1, 1]]],
        ),
    ],
)
def test_rows_and_size_in_every_epoch(make, rows):
    dataset = make()
    assert dataset.get_dataset_size() == len(dataset) == len(rows)
    iterator = dataset.create_tuple_iterator(num_epochs=2, output_numpy=True)
    assert column(iterator) == column(iterator) == rows
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(iterator)


@pytest.mark.parametrize(
    ("make", "last"),
    [
        (lambda: pairs().map(lambda b: b + 1, "b"), {"a": 2, "b": 21}),
        (lambda: pairs().map(lambda a: (a, -a), "a", ["c", "d"]), {"c": 2, "d": -2, "b": 20}),
        (lambda: pairs().map(lambda b, a: b - a, ["b", "a"], "c"), {"c": 18}),
        (lambda: pairs().map(abs, "a", column_order=["b", "a"]), {"b": 20, "a": 2}),
        (lambda: pairs().rename("a", "c").project(["b", "c"]), {"b": 20, "c": 2}),
        (lambda: ds.zip((pairs().project("b"), numbers(2))), {"b": 10, "a": 1}),
    ],
)
def test_columns(make, last):
    *_, row = make().create_dict_iterator()
    assert list(row) == make().get_col_names() == list(last)
    assert {name: value.item() for name, value in row.items()} == last


def test_questions_about_a_pipeline():
    arrays = {"x": np.zeros((7, 2), np.float32), "y": np.zeros(7, np.int32)}
    batches = ds.NumpySlicesDataset(arrays).batch(3)
    assert isinstance(batches, ds.BatchDataset) and isinstance(batches, ds.Dataset)
    rows = batches.repeat(2)
    assert (rows.get_batch_size(), rows.get_repeat_count()) == (3, 2)
    assert rows.output_shapes() == [[3, 2], [3]]
    assert rows.output_types() == [np.float32, np.int32]
    assert [value.dtype for value in next(iter(rows))] == [ms.float32, ms.int32]


@pytest.mark.parametrize(
    "make",
    [
        lambda: numbers(50, shuffle=True),
        lambda: numbers(50, shuffle=ds.Shuffle.GLOBAL),
        lambda: numbers(50).shuffle(10),
        lambda: sampled(ds.RandomSampler(), 50),
        lambda: sampled(ds.SubsetRandomSampler(range(50)), 50),
    ],
)
def test_shuffling_follows_the_seed_and_changes_with_the_epoch(make):
    def two_epochs(set_seed, seed):
        set_seed(seed)
        iterator = make().create_tuple_iterator(output_numpy=True)
        return column(iterator), column(iterator)

    first, second = two_epochs(ds.config.set_seed, 1)
    assert sorted(first) == sorted(second) == list(range(50)) and first != second
    assert two_epochs(ms.set_seed, 1) == (first, second) != two_epochs(ms.set_seed, 2)
    assert ds.config.get_seed() == 2


def test_shuffled_shards_cover_the_rows_once():
    shards = [column(sampled(ds.DistributedSampler(3, shard), 30)) for shard in range(3)]
    assert sorted(itertools.chain(*shards)) == list(range(30))
    assert shards[0] != sorted(shards[0])


@pytest.mark.parametrize("staged", [False, True])
def test_split_keeps_its_parts_apart_over_epochs(staged):
    rows = numbers(20, shuffle=True)
    parts = (rows.map(abs) if staged else rows).split([0.75, 0.25])
    large, small = (part.create_tuple_iterator(output_numpy=True) for part in parts)
    kept = set(column(small))
    assert len(kept) == 5 and set(column(small)) == kept
    assert set(column(large)) == set(column(large)) == set(range(20)) - kept


def test_a_source_may_reuse_its_buffer():
    def source():
        buffer = np.zeros(1)
        for buffer[0] in range(40):
            yield (buffer,)

    assert column(ds.GeneratorDataset(source, "a")) == [[i] for i in range(40)]


def test_a_generator_that_failed_does_not_pass_for_a_shorter_one():
    rows = ds.GeneratorDataset((6 // (3 - i) for i in range(6)), "a")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            list(rows)


def test_init_step_resumes_inside_a_later_epoch():
    ms.set_seed(0)
    rows = numbers(shuffle=True)
    iterator = rows.create_tuple_iterator(output_numpy=True)
    _, second, third = (column(iterator) for _ in range(3))
    rows.set_init_step(9)
    iterator = rows.create_tuple_iterator(output_numpy=True)
    assert (column(iterator), column(iterator)) == (second[2:], third)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: numbers().batch(0), ValueError, "batch_size"),
        (lambda: numbers(num_shards=2), ValueError, "shard_id"),
        (lambda: numbers().project("z"), RuntimeError, "no column 'z'"),
        (lambda: numbers().map(lambda a: (a, a)), RuntimeError, "1 output columns"),
        (lambda: numbers().split([3, 3]), RuntimeError, "7 rows"),
        (lambda: sampled([7]), RuntimeError, r"\[0, 7\)"),
        (lambda: ragged().batch(2), RuntimeError, "column 'a' must agree in shape"),
        (lambda: ds.GeneratorDataset([(1, 2)], "a"), RuntimeError, "1 column names"),
        (lambda: ds.NumpySlicesDataset(([1], [1, 2])), ValueError, "shapes"),
        (lambda: ds.SVHNDataset("x"), NotImplementedError, "GeneratorDataset"),
    ],
)
def test_mistakes_are_named(make, error, words):
    with pytest.raises(error, match=words):
        list(make())
