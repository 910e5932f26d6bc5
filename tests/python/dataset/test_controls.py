"""The error-samples and debug modes, `sync_wait`, and the cache that is accepted."""

import pickle
import time

import numpy as np
import pytest

import sporeling.dataset as ds
from sporeling.common import seed as seeds
from sporeling.dataset import config, vision


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    monkeypatch.setattr(config, "_chosen", {})
    monkeypatch.setattr(seeds, "_data_seed", None)


def numbers(count=8):
    return ds.NumpySlicesDataset(np.arange(count), ["a"], shuffle=False)


def column(rows):
    return [row[0].tolist() for row in rows.create_tuple_iterator(output_numpy=True)]


def picky(x):
    if x in (0, 3, 4):
        raise ValueError("not this one")
    return x


@pytest.mark.parametrize("workers", [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize(
    ("mode", "expected"), [("SKIP", [1, 2, 5, 6, 7]), ("REPLACE", [1, 1, 2, 2, 2, 5, 6, 7])]
)
def test_failing_rows_are_skipped_or_replaced(mode, expected, workers):
    rows = numbers().map(picky, num_parallel_workers=workers[0], python_multiprocessing=workers[1])
    config.set_error_samples_mode(ds.ErrorSamplesMode[mode])
    assert column(rows) == expected and len(rows) == len(expected)
    assert column(rows.skip(3)) == expected[3:]
    assert column(rows.batch(4))[1] == expected[4:]


def test_a_replacement_is_a_whole_row_of_its_own():
    def doubled_in_place(x):
        x *= 2
        return x

    config.set_error_samples_mode(ds.ErrorSamplesMode.REPLACE)
    rows = ds.NumpySlicesDataset({"b": [10, 20, 30], "a": [2, 3, 4]}, shuffle=False)
    assert column(rows.map(picky, "a").map(doubled_in_place, "b")) == [20, 20, 20]
    with pytest.raises(RuntimeError, match="every row failed"):
        column(numbers(1).map(picky))


class Noting(ds.DebugHook):
    def __init__(self):
        self.seen = []

    def compute(self, columns):
        self.seen.append((self.prev_op_name, self.is_first_op, int(columns[0])))


def test_the_debug_mode_shows_each_step_and_never_works_ahead():
    config.set_debug_mode(True, [hook := Noting()])
    rows = iter(numbers().skip(2).map([np.square, ds.transforms.TypeCast(np.int8)], None, None, 4))
    assert next(rows)[0].item() == 4
    time.sleep(0.05)
    assert hook.seen == [("square", True, 2), ("square", False, 4), ("TypeCast", False, 4)]
    assert config.get_seed() == 1
    config.set_debug_mode(False)
    assert column(numbers(3).map(np.square)) == [0, 1, 4] and len(hook.seen) == 3


def test_the_debug_mode_draws_as_the_plain_one():
    images = np.arange(6 * 25, dtype=np.uint8).reshape(6, 5, 5, 1)
    steps = [vision.RandomCrop(2), vision.RandomHorizontalFlip(), lambda x: x + np.random.rand()]

    def read():
        config.set_seed(5)
        return column(ds.NumpySlicesDataset(images).map(steps))

    plain = read()
    config.set_debug_mode(True)
    assert read() == plain


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize("batch_first", [False, True])
def test_an_update_steers_the_next_batch(seed, batch_first):
    if seed:
        config.set_seed(seed)
    config.set_callback_timeout(2)
    shifts = [0]
    rows = numbers(6).batch(2) if batch_first else numbers(6)
    rows = rows.sync_wait("c", callback=shifts.append).map(lambda x: x + shifts[-1], None, None, 2)
    rows = rows if batch_first else rows.batch(2)
    assert len(rows.filter(lambda x: True)) == 3 and rows.output_shapes() == [[2]]
    iterator, found = rows.create_tuple_iterator(), []
    for _ in range(2):
        for step, (x,) in enumerate(iterator, 1):
            found.append(x.tolist())
            time.sleep(0.01)
            rows.sync_update("c", data=100 * step)
    assert found == [[0, 1], [102, 103], [204, 205], [300, 301], [102, 103], [204, 205]]


def test_waiting_ends_without_updates_and_with_the_loop():
    rows = numbers(3).sync_wait("c")
    iterator = iter(rows)
    next(iterator)
    iterator.stop()
    config.set_callback_timeout(1)
    assert column(pickle.loads(pickle.dumps(rows))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: numbers().sync_wait("c").shuffle(2), RuntimeError, "before 'sync_wait'"),
        (lambda: numbers().sync_wait("c").sync_wait("c"), RuntimeError, "'c' is in use"),
        (lambda: numbers().sync_wait("c").sync_update("d"), RuntimeError, r"\['c'\]"),
        (lambda: numbers().map(abs, cache=3), TypeError, "DatasetCache"),
        (lambda: config.set_debug_mode(True, [print]), TypeError, "DebugHook"),
        (lambda: config.set_error_samples_mode(2), TypeError, "ErrorSamplesMode"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
