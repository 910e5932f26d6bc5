"""What the user's code and the built-in transforms draw: in workers, in epochs and on resuming."""

import itertools
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sporeling as ms
import sporeling.dataset as ds
from sporeling.common import _streams
from sporeling.dataset import transforms, vision

ROWS = 60


class Source:
    def __init__(self, draw):
        self.draw = draw

    def __getitem__(self, index):
        return index + self.draw()

    def __len__(self):
        return ROWS


class Shuffler(ds.Sampler):
    def __init__(self, draw):
        super().__init__()
        self.draw = draw

    def __iter__(self):
        return iter(np.argsort([self.draw() for _ in range(ROWS)]))

    def __len__(self):
        return ROWS


def numbers(**options):
    return ds.NumpySlicesDataset(np.arange(ROWS, dtype=float), "a", **options)


def workers(count, processes):
    return {"num_parallel_workers": count, "python_multiprocessing": processes}


def epoch(iterator):
    return [row[0].tolist() for row in iterator]


def reader(rows):
    return rows.create_tuple_iterator(output_numpy=True)


SHARED = {
    "numpy": lambda: np.random.normal,
    "python": lambda: random.random,
    "ops": lambda: lambda: ms.ops.rand(1, dtype=ms.float64).item(),
}
OWN = {
    "RandomState": lambda: np.random.RandomState(4).rand,
    "Generator": lambda: np.random.default_rng(4).random,
    "Random": lambda: random.Random(4).random,
}
DRAWS = SHARED | OWN
PLACES = {
    "source": lambda draw, **how: ds.GeneratorDataset(Source(draw), "a", **how),
    "map": lambda draw, **how: numbers().map(lambda a: a + draw(), **how).shuffle(7),
    "per_batch_map": lambda draw, **how: numbers().batch(
        1, per_batch_map=lambda a, _: ([a[0] + draw()],), **how
    ),
}
IN_ORDER = {
    "iterable": lambda draw: ds.GeneratorDataset(lambda: (draw() for _ in range(ROWS)), "a"),
    "sampler": lambda draw: numbers(sampler=Shuffler(draw)),
    "nested": lambda draw: ds.GeneratorDataset(lambda: reader(PLACES["map"](random.random)), "a"),
    "both": lambda draw: PLACES["source"](draw).map(lambda a: a * np.random.rand()).repeat(2),
}


def assert_resumes(make, stop):
    """Read batches as a loop that draws too, and again from the state that it had at `stop`."""

    def steps(rows, count):
        iterator = reader(rows)
        for (batch,) in itertools.islice(itertools.chain(iterator, iterator, iterator), count):
            yield batch.tolist(), np.random.rand(), random.random(), _streams.save_streams()

    def start():
        ms.set_seed(3)
        rows = make().batch(10)
        return rows, len(rows)

    rows, size = start()
    unbroken = list(steps(rows, 3 * size))
    stop = round(stop * size)
    rows, _ = start()
    ms.set_rng_state(unbroken[stop - 1][-1])
    rows.set_init_step(stop)
    resumed = list(steps(rows, 3 * size - stop))
    assert [step[:-1] for step in resumed] == [step[:-1] for step in unbroken[stop:]]


@pytest.mark.parametrize("stop", [0.5, 1, 1.5])
@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("place", [*PLACES, *IN_ORDER])
def test_a_resumed_pipeline_draws_as_an_unbroken_one(place, draw, stop):
    assert_resumes(lambda: (PLACES | IN_ORDER)[place](DRAWS[draw]()), stop)


@pytest.mark.parametrize("save_freq", ["epoch", 4])
def test_a_backup_resumes_a_pipeline_that_draws(tmp_path, save_freq):
    class Stop(ms.train.Callback):
        def on_train_step_end(self, run_context):
            if run_context.original_args().cur_step_num == 9:
                run_context.request_stop()

    def train(*callbacks):
        ms.set_seed(4)
        net, own = ms.nn.Dense(1, 1), random.Random(1)
        rows = PLACES["map"](lambda: own.random() + np.random.rand())
        rows = rows.map(lambda a: (np.float32([a / ROWS]),) * 2, "a", ["x", "y"]).batch(10)
        model = ms.Model(net, ms.nn.MSELoss(), ms.nn.SGD(net.trainable_params()))
        model.train(3, rows, list(callbacks))
        return net.weight.item()

    stopped = train(ms.train.BackupAndRestore(str(tmp_path), save_freq), Stop())
    assert train(ms.train.BackupAndRestore(str(tmp_path), save_freq)) == train() != stopped


@pytest.mark.parametrize("place", ["source", "per_batch_map"])
@pytest.mark.parametrize(
    ("draw", "processes"), [*((name, False) for name in SHARED), *((name, True) for name in DRAWS)]
)
def test_resuming_with_several_workers(place, draw, processes):
    assert_resumes(lambda: PLACES[place](DRAWS[draw](), **workers(2, processes)), 1.5)


@pytest.mark.parametrize("draw", DRAWS)
def test_worker_processes_replay_no_number(draw):
    ms.set_seed(2)
    parts = [ds.GeneratorDataset(Source(DRAWS[draw]()), "a", **workers(3, True)) for _ in "ab"]
    iterator = reader(parts[0] + parts[1])
    assert len({value % 1 for value in epoch(iterator) + epoch(iterator)}) == 4 * ROWS


@pytest.mark.parametrize("draw", DRAWS)
def test_a_new_iterator_draws_new_numbers_in_threads(draw):
    ms.set_seed(2)
    source = Source(DRAWS[draw]())
    first, second = (epoch(reader(ds.GeneratorDataset(source, "a"))) for _ in range(2))
    assert len({*first, *second}) == 2 * ROWS


def test_the_programs_seed_decides_what_threads_draw():
    def noise(seed):
        np.random.seed(seed)
        return epoch(reader(PLACES["map"](np.random.rand)))

    ms.set_seed(2)
    assert noise(5) == noise(5) != noise(6)


def test_a_pipeline_that_does_not_draw_leaves_the_programs_generators_alone():
    ms.set_seed(2)
    drawn = [np.random.rand() for _ in PLACES["map"](int)]
    assert_array_equal(drawn, np.random.RandomState(2).rand(ROWS))


def test_code_that_seeds_itself_gets_that_sequence():
    def rows():
        np.random.seed(8)
        yield from (np.random.rand() for _ in range(ROWS))

    ms.set_seed(2)
    expected = np.random.RandomState(8).rand(2 * ROWS)
    assert_array_equal(epoch(reader(ds.GeneratorDataset(rows, "a"))), expected[:ROWS])
    own = reader(ds.GeneratorDataset(Source(np.random.RandomState(8).rand), "a", shuffle=False))
    assert_array_equal(epoch(own) + epoch(own), np.tile(np.arange(ROWS), 2) + expected)


def test_the_noise_of_two_columns_differs_in_threads():
    ms.set_seed(2)
    rows = ds.NumpySlicesDataset((np.zeros(9), np.zeros(9)), ["a", "b"])
    for name in "ab":
        rows = rows.map(lambda value: value + np.random.rand(), name)
    assert all(a != b for a, b in reader(rows))


def test_an_evaluation_inside_an_epoch_does_not_disturb_resuming():
    ms.set_seed(2)
    rows = PLACES["map"](np.random.rand)
    iterator = reader(rows)
    next(iterator)
    epoch(reader(PLACES["source"](np.random.rand)))
    state, rest = _streams.save_streams(), epoch(iterator)
    ms.set_seed(2)
    ms.set_rng_state(state)
    rows.set_init_step(1)
    assert epoch(reader(rows)) == rest


class Mirror(vision.RandomVerticalFlip):
    pass


def test_like_transforms_keep_a_mask_with_its_image():
    ms.set_seed(2)
    grid = np.tile(np.arange(36, dtype=np.uint8).reshape(1, 6, 6, 1), (ROWS, 1, 1, 3))
    rows = ds.NumpySlicesDataset((grid, grid), ["photo", "mask"])
    rows = rows.map([vision.RandomInvert(0), np.copy, vision.RandomCrop(5)], "photo")
    rows = rows.rename("photo", "image").map([vision.RandomCrop(3), Mirror()], "image")
    steps = [vision.RandomCrop(5), vision.RandomCrop(3), vision.RandomVerticalFlip()]
    rows = rows.map(transforms.Compose(steps), "mask")
    images, masks = next(reader(rows.batch(ROWS)))
    assert_array_equal(images, masks)
    assert len(np.unique(images, axis=0)) > 15


def test_transforms_of_one_column_draw_independently():
    ms.set_seed(2)
    rows = ds.NumpySlicesDataset(np.tile(np.arange(4).reshape(1, 2, 2), (400, 1, 1)), "a")
    across, down = vision.RandomHorizontalFlip(), vision.RandomVerticalFlip()
    for flipped in rows.map([across, down]), rows.map(across).map([across, down, down]):
        counts = np.bincount([image[0, 0] for (image,) in reader(flipped)], minlength=4)
        assert counts.min() > 70
