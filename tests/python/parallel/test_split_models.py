"""Models that are split among the ranks of a job, and what one process makes of them."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest

import sporeling as ms
from parallel.launching import assert_passed, launch
from sporeling import nn, ops


@pytest.mark.parametrize(
    ("ranks", "script"),
    [
        *itertools.product([2, 4], ["split_training.py", "split_calls.py", "split_storage.py"]),
        (2, "split_table.py"),
    ],
)
def test_on_several_ranks(ranks, script, tmp_path):
    assert_passed(launch(ranks, Path(__file__).with_name(script), FOLDER=str(tmp_path)), ranks)


def test_one_process_ignores_strategies():
    layout = ms.Layout((2, 2), ("a", "b"))
    net = nn.Dense(4, 2, "ones", "zeros").shard((layout("a", "b"),))
    net.matmul.shard(((2, 2), (1, 2)))
    net = pickle.loads(pickle.dumps(net))
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel")
    try:
        assert net(ops.ones((3, 4))).tolist() == [[4, 4]] * 3
        assert net.matmul(ops.ones((1, 4)), net.weight).tolist() == [[4, 4]]
    finally:
        ms.reset_auto_parallel_context()
    assert ms.shard(net, ((2, 1),)) is net and not net.weight.sliced


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda _: ms.Layout([2], ("a",))),
        (TypeError, lambda _: ms.Layout((2.0,), ("a",))),
        (ValueError, lambda _: ms.Layout((2,), ("a", "b"))),
        (ValueError, lambda _: ms.Layout((2, 2), ("a", "a"))),
        (ValueError, lambda _: ms.Layout((2,), ("None",))),
        (ValueError, lambda layout: layout("c")),
        (ValueError, lambda layout: layout("a", ("b", "a"))),
        (TypeError, lambda layout: ops.Add().shard((layout("a"), (2,)))),
        (TypeError, lambda _: ops.Add().shard((2, 1))),
        (TypeError, lambda _: ops.Add().shard(((2.0,),))),
        (ValueError, lambda _: ops.MatMul().shard(None, ((1, 1),))),
        (ValueError, lambda _: ms.set_auto_parallel_context(dataset_strategy="rows")),
    ],
)
def test_a_strategy_of_the_wrong_form_is_refused_at_once(error, call):
    with pytest.raises(error):
        call(ms.Layout((2, 2), ("a", "b")))


def test_the_slices_of_a_parallel_optimizer_are_merged(tmp_path):
    # Neighbours hold copies of a column, and the optimizer has given each half of its rows.
    (path := tmp_path / "strategy.json").write_text(
        '{"parallel_layout_item": {"w": {"dev_matrix": [2, 2], "tensor_map": [-1, 1],'
        ' "opt_weight_shard_step": 1, "opt_weight_shard_size": 2}}}'
    )
    slices = [ms.Parameter(np.float32([[rank]]), "w") for rank in range(4)]
    merged = ms.merge_sliced_parameter(slices, ms.build_searched_strategy(path))
    assert merged.tolist() == [[0, 2], [1, 3]]
