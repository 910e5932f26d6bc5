"""Prefetching, worker threads and processes, their failures and their end."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import sporeling as ms
import sporeling.dataset as ds
from sporeling.dataset import transforms, vision


class Source:
    def __init__(self, read, size=24):
        self.read, self.size = read, size

    def __getitem__(self, index):
        return self.read(index)

    def __len__(self):
        return self.size


def in_source(function, workers, processes):
    options = {"num_parallel_workers": workers, "python_multiprocessing": processes}
    return ds.GeneratorDataset(Source(function), "a", shuffle=False, **options)


def in_map(function, workers, processes):
    rows = ds.NumpySlicesDataset(np.arange(24), "a", shuffle=False)
    return rows.map(function, num_parallel_workers=workers, python_multiprocessing=processes)


def values(rows):
    return [row[0].tolist() for row in rows.create_tuple_iterator(output_numpy=True)]


def threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("sporeling-data")]


places = pytest.mark.parametrize("place", [in_source, in_map])
modes = pytest.mark.parametrize("mode", [(1, False), (3, False), (3, True)], ids=str)


@places
@modes
def test_order_is_kept(place, mode):
    assert values(place(lambda i: (ms.Tensor(int(i)) * 2,), *mode)) == list(range(0, 48, 2))


@places
@pytest.mark.parametrize("processes", [False, True])
def test_workers_run_at_the_same_time(place, processes):
    meeting = multiprocessing.Barrier(2)

    def meet(i):
        if i < 2:
            meeting.wait(60)
        return os.getpid()

    owners = set(values(place(meet, 2, processes)))
    assert len(owners - {os.getpid()}) == (2 if processes else 0)


@places
@modes
def test_an_exception_reaches_the_caller_and_ends_the_workers(place, mode):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        values(place(lambda i: 1 // (int(i) - 13), *mode))
    assert not threads() and not multiprocessing.active_children()


@places
def test_a_dead_worker_is_reported(place):
    with pytest.raises(RuntimeError, match="ended without a result"):
        values(place(lambda i: os._exit(1) if i == 5 else i, 2, True))


@modes
def test_leaving_a_loop_ends_the_workers(mode):
    for _ in in_source(int, *mode).repeat():
        assert threads()
        break
    assert not threads() and not multiprocessing.active_children()


def test_rows_are_read_ahead():
    reached = threading.Event()
    iterator = iter(
        ds.GeneratorDataset(Source(lambda i: i == 9 and not reached.set()), "a", shuffle=False)
    )
    next(iterator)
    assert reached.wait(60)


def test_worker_processes_do_not_repeat_each_others_random_numbers():
    ms.set_seed(0)
    rows = in_source(lambda _: np.random.rand(), 3, True)
    assert len(set(values(rows))) == 24
    assert values(rows) == values(rows)


def test_random_transforms_do_not_depend_on_the_workers():
    ms.set_seed(0)
    images = ds.NumpySlicesDataset(np.tile(np.arange(64).reshape(8, 8), (40, 1, 1)), "a")
    steps = [vision.RandomCrop(2), lambda image: image]
    alone, shared = (values(images.map(steps, num_parallel_workers=n)) for n in (1, 3))
    assert alone == shared and len({image[0][0] for image in alone}) > 10


def test_exit_with_a_pipeline_running():
    program = """
import sys, sporeling as ms
assert not {"sporeling.dataset", "sporeling.train", "PIL", "google.protobuf"} & set(sys.modules)
rows = ms.dataset.GeneratorDataset(list(range(99)), "a", num_parallel_workers=2).repeat()
iterator = iter(rows.map(lambda a: (ms.ops.ones((200, 200)) @ ms.ops.ones((200, 200))).sum()))
next(iterator)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_programs_signal_handlers_do_not_run_in_workers(tmp_path):
    def note(*_):
        (tmp_path / str(os.getpid())).touch()

    def signalled(i):
        os.kill(os.getpid(), signal.SIGUSR1)
        return i

    before = signal.signal(signal.SIGUSR1, note)
    try:
        assert values(in_source(signalled, 2, True)) == list(range(24))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert not os.listdir(tmp_path)


def test_exit_with_workers_that_outlive_sigterm():
    program = """
import signal, weakref
weakref.finalize(weakref, int)  # puts finalizers after multiprocessing's own exit
import sporeling as ms
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
iterator = iter(ms.dataset.GeneratorDataset(list(range(999)), "a", num_parallel_workers=2).repeat())
next(iterator)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, b"")


def test_the_parts_of_a_concatenation_have_workers_in_turn():
    parts = [in_map(int, 2, True) for _ in range(5)]
    alive = [len(multiprocessing.active_children()) for _ in parts[0].concat(parts[1:])]
    assert len(alive) == 120 and max(alive) == 2


def test_a_subclass_is_built_in_unless_it_has_a_call_of_its_own():
    class Halved(vision.Rescale):
        def __init__(self):
            super().__init__(0.5, 0)

    class Counting(Halved):
        def __call__(self, value):
            return super().__call__(value) + 1

    class Chain(transforms.Compose):
        pass

    rows = ds.NumpySlicesDataset(np.arange(3), "a", shuffle=False)
    plain, own = (rows.map(Chain([kind()])) for kind in (Halved, Counting))
    assert (plain._job.built_in, own._job.built_in) == (True, False)
    assert (values(plain), values(own)) == ([0, 0.5, 1], [1, 1.5, 2])
