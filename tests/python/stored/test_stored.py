"""What each release stored still opens, and behaves as it did there."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sporeling as ms
from sporeling import ops
from stored import pipelines, write

RELEASES = [path.parent for path in Path(__file__).parent.glob("*/expected.npz")]
pytestmark = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


@pytest.mark.parametrize("name", ["plain.ckpt", "checked.ckpt", "checked.safetensors"])
def test_checkpoints(folder, name):
    values = ms.load_checkpoint(folder / name, crc_check=name.startswith("checked"))
    for dtype in write.DTYPES:
        assert_array_equal(values[dtype].asnumpy(), write.X.astype(dtype), strict=True)
    assert values["bf"].dtype is ms.bfloat16
    assert_allclose(values["bf"].tolist(), write.X, 2**-8)


def test_extras_and_the_random_state(folder):
    values = ms.load_checkpoint(folder / "plain.ckpt")
    assert (values["epoch"].item(), values["note"]) == (3, "größe")
    ms.set_rng_state(values["rng_state"])
    assert_array_equal(ops.rand(3).asnumpy(), np.load(folder / "expected.npz")["draws"])


def test_a_backup_resumes(folder, tmp_path):
    steps = []
    count = ms.LambdaCallback(on_train_step_end=steps.append)
    backup = shutil.copytree(folder / "backup", tmp_path / "backup")
    write.train(net := write.network(), ms.BackupAndRestore(str(backup)), count)
    assert len(steps) == 4
    assert_allclose(net[0].weight.asnumpy(), np.load(folder / "expected.npz")["unbroken"], 1e-4)


def test_pickles(folder):
    things = pickle.loads((folder / "objects.pickle").read_bytes())
    *plain, brain, imaginary = things["tensors"]
    for x, dtype in zip(plain, write.DTYPES, strict=True):
        assert_array_equal(x.asnumpy(), write.X.astype(dtype), strict=True)
    assert_array_equal(imaginary.asnumpy(), write.X * 1j)
    assert (brain.dtype, things["dtype"]) == (ms.bfloat16, ms.float16)
    assert (things["parameter"].name, things["parameter"].requires_grad) == ("w", False)
    expected = np.load(folder / "expected.npz")
    for name, found in write.answers(things).items():
        in_halves = name in ("wrapped", "gradient", "o1", "o2", "half_adam")
        tolerance = 2e-3 if in_halves else 1e-5
        assert_allclose(found, expected[name], tolerance, tolerance, err_msg=name, strict=True)


def test_pickles_of_pipelines(folder):
    stored, expected = pickle.loads((folder / "pipelines.pickle").read_bytes())
    for things in pickle.loads(stored), pickle.loads(pickle.dumps(pipelines.objects())):
        for thing, made, answer in zip(things, pipelines.objects(), expected, strict=True):
            assert type(thing) is type(made)
            assert pipelines.answer(thing) == answer, thing
