"""`dataset.dataloader`."""

import collections
import multiprocessing
import os
import random
import time

import numpy as np
import pytest

import sporeling as ms
from sporeling.dataset import dataloader as loading
from sporeling.dataset.dataloader import DataLoader

Pair = collections.namedtuple("Pair", "x y")


class Calling(loading.Dataset):
    def __init__(self, function, count=4):
        self.function, self.count = function, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function(index)


class Streams(loading.IterableDataset):
    def __iter__(self):
        worker = loading.get_worker_info().id
        return iter(range(10 * worker, 12 * worker + 3))


def lists(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_keep_the_structure_of_samples(workers):
    samples = [{"p": Pair(n, n / 2), "t": (ms.Tensor([n]), str(n))} for n in range(3)]
    first, last = loader = DataLoader(samples, 2, num_workers=workers)
    assert (first["p"].x.dtype, first["p"].y.dtype) == (ms.int64, ms.float64)
    assert first["t"][0].tolist() == [[0], [1]] and last["t"][1] == ("2",) and len(loader) == 2
    chosen = DataLoader(range(9), batch_sampler=[[4], [1, 2]], collate_fn=sum, num_workers=workers)
    assert list(chosen) == [4, 3]
    assert list(DataLoader(["a", None], None, num_workers=workers)) == ["a", None]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 3, "persistent_workers": True}]
)
def test_the_order_follows_the_generator_alone(options):
    loader = DataLoader(
        range(7), 3, True, generator=np.random.default_rng(1), drop_last=True, **options
    )
    expected = np.random.default_rng(1)
    for _ in range(2):
        assert lists(loader) == expected.permutation(7)[:6].reshape(2, 3).tolist()
    del loader
    assert not multiprocessing.active_children()


def test_workers_draw_apart_and_again_alike():
    def drawn(_):
        return random.random(), np.random.rand(), ms.ops.rand(1).item()

    def read():
        generator = np.random.default_rng(0)
        loader = DataLoader(Calling(drawn), None, num_workers=2, generator=generator)
        return [*loader, *loader]

    assert read() == read() and len(np.unique(read())) == 24


def test_each_worker_has_a_stream_that_starts_again():
    loader = DataLoader(Streams(), 2, num_workers=2, persistent_workers=True)
    next(iter(loader))
    assert lists(loader) == lists(loader) == [[0, 1], [10, 11], [2], [12, 13], [14]]


def test_a_slow_sample_may_be_overtaken():
    def slow_first(index):
        time.sleep(0.5 * (index == 0))
        return index

    found = list(DataLoader(Calling(slow_first), None, num_workers=2, in_order=False))
    assert found[0] == 1 and sorted(found) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("function", "timeout", "words"),
    [
        (lambda _: {}["key"], 0, "KeyError: 'key'"),
        (lambda _: os._exit(1), 0, "ended without a result"),
        (lambda _: time.sleep(60), 0.1, "timed out"),
    ],
)
def test_a_failing_worker_reaches_the_loop(function, timeout, words):
    with pytest.raises(RuntimeError, match=words):
        list(DataLoader(Calling(function), num_workers=1, timeout=timeout))
    assert not multiprocessing.active_children()


def test_replicas_share_one_order_for_each_epoch():
    samplers = [loading.DistributedSampler(range(7), 3, rank, seed=4) for rank in range(3)]
    for sampler in samplers:
        sampler.set_epoch(2)
    dealt = np.transpose([list(sampler) for sampler in samplers]).ravel()
    assert dealt.tolist() == np.resize(np.random.default_rng(6).permutation(7), 9).tolist()
    assert list(loading.DistributedSampler(range(3), shuffle=False)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), ValueError, "excludes 'shuffle'"),
        (lambda: DataLoader(Streams(), shuffle=True), ValueError, "IterableDataset"),
        (lambda: DataLoader([1], prefetch_factor=2), ValueError, "num_workers"),
        (lambda: loading.default_collate([[1], [1, 2]]), RuntimeError, "equal size"),
        (lambda: loading.default_collate([None]), TypeError, "NoneType"),
    ],
)
def test_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
