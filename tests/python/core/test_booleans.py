"""Any byte but 0 is a true boolean, as it is to NumPy."""

import copy
import pickle

import numpy as np
import pytest

import sporeling as ms
from sporeling import Tensor, ops

BYTES = np.array([[0, 255, 2, 0, 128, 1, 254, 0, 0, 64, 3]] * 2, np.uint8)
TRUTH = BYTES != 0


def stray():
    return BYTES.copy().view(bool)


def written_later():
    shared = Tensor.from_numpy(array := np.zeros(BYTES.shape, bool))
    array[:] = stray()
    return shared


def written_through_asnumpy():
    own = ops.zeros(BYTES.shape, ms.bool_)
    own.asnumpy()[:] = stray()
    return own


def written_through_the_storage():
    own = ops.zeros(BYTES.shape, ms.bool_)
    own.untyped_storage().copy_(Tensor(BYTES).untyped_storage())
    return own


def assigned():
    own = ops.zeros(BYTES.shape, ms.bool_)
    own[:] = ms.from_numpy(stray())
    return own


def far_apart():
    array = np.zeros((*BYTES.shape, 200), bool)
    array[..., 0] = stray()
    return ms.from_numpy(array[..., 0])


def from_a_dataset():
    rows = ms.dataset.NumpySlicesDataset(stray()[None], ["mask"])
    return next(rows.create_tuple_iterator())[0]


WAYS_IN = [
    lambda: Tensor(stray()),
    lambda: Tensor(list(stray())),
    lambda: ms.from_numpy(stray()),
    lambda: ms.from_dlpack(stray()),
    lambda: ms.frombuffer(bytearray(BYTES), dtype=ms.bool_).reshape(BYTES.shape),
    lambda: ms.frombuffer(BYTES.tobytes(), dtype=ms.bool_).reshape(BYTES.shape),
    lambda: ms.Parameter(ms.from_numpy(stray()), requires_grad=False),
    lambda: copy.deepcopy(ms.from_numpy(stray())),
    lambda: pickle.loads(pickle.dumps(ms.from_numpy(stray()))),
    written_later,
    written_through_asnumpy,
    written_through_the_storage,
    assigned,
    far_apart,
    from_a_dataset,
]


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_every_way_in(way_in):
    mask, x = way_in(), np.arange(22.0).reshape(2, 11)
    cases = [
        (mask.sum(), TRUTH.sum()),
        (mask.float(), TRUTH),
        (~mask, ~TRUTH),
        (mask == Tensor(TRUTH), np.ones_like(TRUTH)),
        (mask[:, 1:] & mask[:, :-1], TRUTH[:, 1:] & TRUTH[:, :-1]),
        (ops.cat([mask, mask]).cumsum(1), np.vstack([TRUTH, TRUTH]).cumsum(1)),
        (Tensor(x)[mask], x[TRUTH]),
        (ms.grad(lambda y: y * mask)(Tensor(x)), TRUTH),
    ]
    for got, expected in cases:
        assert got.tolist() == expected.tolist()
    assert [int(flag) for flag in mask[0]] == TRUTH[0].tolist()


def test_arrays_as_operands_and_subscripts():
    x = ops.ones(BYTES.shape)
    assert (x * stray()).tolist() == TRUTH.tolist()
    x[stray()] = 5
    assert x[stray()].tolist() == [5] * TRUTH.sum()


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_checkpoints(tmp_path, format):
    path = str(tmp_path / f"masks.{format}")
    ms.save_checkpoint({"mask": ms.from_numpy(stray())}, path, format=format)
    assert ms.load_checkpoint(path, format=format)["mask"].int().tolist() == TRUTH.tolist()


def test_shared_bytes_stay_shared_and_change_only_when_written():
    mask = ms.from_numpy(array := stray())
    mask.sum(), mask.asnumpy()
    assert array.view(np.uint8).tolist() == BYTES.tolist()
    mask[0, 0] = True
    mask[1] ^= Tensor([True] * 11)
    assert array.tolist() == [[True, *TRUTH[0, 1:]], (~TRUTH[1]).tolist()]
