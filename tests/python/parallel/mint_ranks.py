"""What every rank of one launch checks of `mint.distributed`, for any number of ranks."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint
from mindspore.mint import distributed as dist
from pytest import raises

assert dist.is_available() and not dist.is_initialized()
dist.init_process_group()
RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1


def part(owner, index, rows=2):
    """Integers that tell whose they are and which."""
    return np.arange(3 * rows).reshape(rows, 3) + 100 * owner + 1000 * index


def blank(rows=2):
    """Not contiguous, so that a write into a copy shows."""
    return mint.full((3, rows), -1).T


def same(got, expected):
    if isinstance(got, list):
        return len(got) == len(expected) and all(map(same, got, expected))
    return got.tolist() == np.asarray(expected).tolist()


def check_one_tensor():
    everyones = np.array([part(r, 0) for r in RANKS])
    total, least, copied = (Tensor(everyones[RANK]) for _ in range(3))
    assert dist.all_reduce(total) is None
    dist.reduce(least, LAST, ms.ops.ReduceOp.MIN, async_op=True).wait()
    dist.broadcast(copied, LAST)
    assert same([total, copied], [everyones.sum(0), everyones[LAST]])
    assert same(least, everyones[0 if RANK == LAST else RANK])
    for whole in blank(2 * SIZE), mint.zeros((SIZE, 2, 3), dtype=ms.int64):
        dist.all_gather_into_tensor(whole, Tensor(everyones[RANK]))
        assert same(whole, everyones.reshape(whole.shape))
    dist.reduce_scatter_tensor(share := blank(), Tensor(part(RANK, 0, 2 * SIZE)), "max")
    assert same(share, part(LAST, 0, 2 * SIZE)[2 * RANK : 2 * RANK + 2])
    dist.barrier()


def check_parts_of_different_sizes():
    """Rank r has or gets r rows, so the first has none."""
    mine, everyones = Tensor(part(RANK, 0, RANK)), [part(r, 0, r) for r in RANKS]
    dist.all_gather(found := [blank(r) for r in RANKS], mine)
    assert same(found, everyones)
    found = [blank(r) for r in RANKS] if RANK == LAST else None
    dist.gather(mine, found, LAST)
    assert found is None or same(found, everyones)
    dist.all_gather_into_tensor_uneven(whole := blank(sum(RANKS)), mine, list(RANKS))
    assert same(whole, np.vstack(everyones))

    parts = [Tensor(part(RANK, r, r)) for r in RANKS]
    dist.scatter(share := blank(RANK), parts if RANK == LAST else None, LAST)
    assert same(share, part(LAST, RANK, RANK))
    arriving = [part(r, RANK, RANK) for r in RANKS]
    dist.reduce_scatter(share := blank(RANK), parts)
    assert same(share, sum(arriving))
    dist.reduce_scatter_tensor_uneven(share, mint.cat(parts), list(RANKS), "min")
    assert same(share, arriving[0])
    dist.all_to_all(found := [blank(RANK) for _ in RANKS], parts)
    assert same(found, arriving)
    dist.all_to_all_single(whole := blank(RANK * SIZE), mint.cat(parts), None, list(RANKS))
    assert same(whole, np.vstack(arriving))


def check_gradients():
    """Of the sum of the ranks' losses, in which rank r weighs what it gets by r + 1."""

    def summed(x):
        dist.all_reduce(y := x * 1)
        return y * (RANK + 1)

    def listed(x):
        dist.all_gather(found := [mint.zeros(1) for _ in RANKS], x)
        return mint.cat(found) * (RANK + 1)

    def for_the_last(x):
        dist.reduce(y := x * 1, LAST)
        return y * (RANK + 1)

    total, own = SIZE * (SIZE + 1) / 2, 0 if RANK == LAST else RANK + 1
    found = [ms.grad(loss)(Tensor([1.0])).item() for loss in (summed, listed, for_the_last)]
    assert found == [total, total, SIZE + own]


def check_objects():
    everyones = [{"rank": r, "text": "x" * 50 * r} for r in RANKS]
    dist.all_gather_object(found := [None] * SIZE, everyones[RANK])
    assert found == everyones
    dist.gather_object(everyones[RANK], found := [None] * SIZE, LAST)
    assert found == (everyones if RANK == LAST else [None] * SIZE)
    dist.scatter_object_list(found := [None], everyones if RANK == LAST else None, LAST)
    assert found == [everyones[RANK]]
    dist.broadcast_object_list(found := [everyones[RANK], Tensor(RANK)], LAST)
    assert (found[0], found[1].item()) == (everyones[LAST], LAST)


def check_a_group_and_messages():
    if SIZE < 3:
        return
    ends = dist.new_group([LAST, 1])
    assert (dist.get_process_group_ranks(ends), dist.get_world_size(ends)) == ([1, LAST], 2)
    assert (dist.get_global_rank(ends, 0), dist.get_group_rank(ends, LAST)) == (1, 1)
    x, words = Tensor([RANK]), [str(RANK)]
    if RANK == 1:
        dist.send(x, LAST, ends, tag=2)
        dist.recv_object_list(words, LAST, ends)
    elif RANK == LAST:
        dist.recv(x, 1, ends, tag=2)
        dist.send_object_list(words, 1, ends)
    if RANK in (1, LAST):
        dist.all_reduce(x, group=ends)
        assert (x.item(), words) == (2, [str(LAST)])
    else:
        with raises(ValueError, match=f"but got rank {RANK}"):
            dist.barrier(ends)
    dist.destroy_process_group(ends)
    with raises(ValueError, match="no group"):
        dist.get_rank(ends)


def check_misuse():
    x = Tensor([1.0])
    with raises(ValueError, match=f"each of {SIZE} ranks, but got {SIZE + 1}"):
        dist.all_gather([x] * (SIZE + 1), x)
    with raises(ValueError, match=f"must have {SIZE} elements"):
        dist.all_gather_into_tensor(mint.zeros(SIZE + 1), x)
    with raises(TypeError, match="must be Float32"):
        dist.all_gather_into_tensor(mint.zeros(SIZE, dtype=ms.int32), x)
    with raises(NotImplementedError, match="no gradient"):
        ms.grad(lambda y: dist.gather(y, [x] * SIZE))(x)
    with raises(ValueError, match="mpirun"):
        dist.init_process_group(world_size=SIZE + 1)


def check_parts_that_differ():
    if SIZE == 1:
        return
    x = mint.ones((2, 3) if RANK else (3, 2))
    with raises(ValueError, match="the shape that is sent"):
        dist.all_gather([mint.zeros_like(x) for _ in RANKS], x)
    with raises(ValueError, match="the shape that is sent"):
        dist.all_to_all([mint.zeros_like(x) for _ in RANKS], [x] * SIZE)
    y = mint.ones(2, dtype=ms.int32 if RANK else ms.float32)
    with raises(ValueError, match=r"Float32 .* Int32"):
        dist.all_gather([mint.zeros_like(y) for _ in RANKS], y)
    parts = [mint.ones(2 if i == RANK else 1) for i in RANKS]
    with raises(ValueError, match="the same dtypes and shapes"):
        dist.reduce_scatter(mint.zeros(2), parts)


for name, function in list(globals().items()):
    if name.startswith("check_"):
        function()
assert (dist.is_initialized(), dist.get_backend()) == (True, "hccl")
dist.destroy_process_group()
assert not dist.is_initialized()
print(f"rank {RANK} passed")
