import copy
import pickle
import time
from collections import OrderedDict

import numpy as np
import pytest

import sporeling as ms
from sporeling import nn


def scale(factor=1):
    return nn.Dense(1, 1, factor, has_bias=False)


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


def factors(cells):
    return [cell.weight.item() for cell in cells]


ONE = ms.Tensor([1.0])


def test_a_sequence_is_made_of_cells_a_list_or_an_ordered_dict():
    assert nn.SequentialCell(scale(2), scale(3))(ONE).item() == 6
    assert names(nn.SequentialCell([scale(), nn.ReLU(), scale()])) == ["0.weight", "2.weight"]
    assert names(nn.SequentialCell(OrderedDict(a=scale()))) == ["a.weight"]
    assert nn.SequentialCell()(ONE) is ONE


def test_a_repeated_cell_runs_each_time_and_is_listed_once():
    net = nn.SequentialCell([scale(2)] * 3)
    assert (net(ONE).item(), len(net), len(net.trainable_params())) == (8, 3, 1)


def test_editing_a_sequence_changes_what_it_runs():
    net = nn.SequentialCell(scale(2), scale(3), scale(5))
    net[1] = scale(7)
    del net[0]
    net.append(scale(11))
    setattr(net, "1", scale(13))
    assert factors(net) == factors(net.cell_list) == [7, 13, 11]
    assert net(ONE).item() == 7 * 13 * 11
    assert names(net) == ["0.weight", "1.weight", "2.weight"]


def test_a_new_attribute_is_a_child_but_no_step():
    net = nn.SequentialCell(scale(2))
    net.head = scale(3)
    assert (net(ONE).item(), names(net)) == (2, ["0.weight", "head.weight"])


@pytest.mark.parametrize("container", [nn.SequentialCell, nn.CellList])
def test_a_slice_shares_its_cells_and_keeps_their_names(container):
    whole = container([scale(2), scale(3), scale(5)])
    part = whole[1:]
    assert isinstance(part, container)
    assert part[0] is whole[-2]
    assert factors(part.append(scale(7))) == [3, 5, 7]
    assert names(whole) == ["0.weight", "1.weight", "2.weight"]


def test_list_edits_renumber():
    cells = nn.CellList([scale(2)])
    cells += [scale(3), scale(5)]
    cells.insert(1, scale(7))
    del cells[:1]
    assert (factors(cells), names(cells)) == ([7, 3, 5], ["0.weight", "1.weight", "2.weight"])


def test_a_cell_that_joins_a_container_is_named_like_its_members():
    root = nn.Cell()
    root.empty, root.filled = nn.CellList(), nn.SequentialCell(nn.ReLU(), scale())
    root.named = nn.CellDict({"a": scale()})
    root.empty.append(scale())
    root.filled.append(scale())
    root.named["b"] = scale()
    paths = ["0", "filled.1", "filled.2", "named.a", "named.b"]
    assert names(root) == [f"{path}.weight" for path in paths]


def test_names_that_clash_are_repaired_for_an_optimizer():
    root = nn.Cell()
    root.first, root.second = nn.CellList(), nn.CellList()
    root.first.append(scale())
    root.second.append(scale())
    assert [p.name for p in root.trainable_params()] == ["first.0.weight", "second.0.weight"]


def test_without_auto_prefix_names_stay():
    assert names(nn.CellList([scale()], auto_prefix=False)) == ["weight"]


def test_a_deep_copy_is_independent():
    net = nn.SequentialCell(scale(2), nn.SequentialCell(scale(3)))
    twin = copy.deepcopy(net)
    twin[1][0].weight.set_data(ms.Tensor([[5.0]]))
    twin.append(scale(7))
    assert (net(ONE).item(), twin(ONE).item()) == (6, 70)
    assert names(twin) == [*names(net), "2.weight"]


def test_a_deep_copy_of_a_recurrent_layer_keeps_its_paths():
    net = nn.SequentialCell(nn.GRU(1, 1, has_bias=False))
    twin = nn.CellList([nn.ReLU(), copy.deepcopy(net[0])])
    assert names(twin) == ["1.weight_ih_l0", "1.weight_hh_l0"]
    assert not np.shares_memory(twin[1].weight_ih_l0.asnumpy(), net[0].weight_ih_l0.asnumpy())


def test_dict_operations():
    cells = nn.CellDict({"a": scale(2)})
    cells.update([("b", scale(3)), ("a", scale(5))])
    assert (list(cells.keys()), factors(cells.values())) == (["a", "b"], [5, 3])
    assert cells.pop("a").weight.item() == 5
    assert ("a" in cells, len(cells), dict(cells.items())) == (False, 1, {"b": cells["b"]})
    cells.clear()
    assert names(cells) == []


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda: nn.SequentialCell([abs]), TypeError),
        (lambda: nn.SequentialCell({"a": scale()}), TypeError),
        (lambda: nn.CellList([scale()])[1], IndexError),
        (lambda: nn.CellList([scale()])["0"], TypeError),
        (lambda: nn.CellList().insert(1, scale()), IndexError),
        (lambda: nn.CellList()(ONE), NotImplementedError),
        (lambda: nn.CellDict()["a"], KeyError),
        (lambda: nn.CellDict({"a.b": scale()}), KeyError),
        (lambda: nn.CellDict({"keys": scale()}), KeyError),
        (lambda: nn.CellDict({"a": nn.CellList()}), TypeError),
    ],
)
def test_misuse(action, error):
    with pytest.raises(error):
        action()


def test_nested_positions_give_the_keys_of_mindspores_checkpoints():
    blocks = nn.CellList()
    for _ in range(3):
        blocks.append(nn.SequentialCell(scale()))
    assert names(blocks) == ["0.0.weight", "0.1.0.weight", "0.2.0.weight"]


def test_as_in_mindspore_only_an_empty_sequence_is_false():
    assert not nn.CellList() and not nn.SequentialCell()
    assert nn.CellList([scale()]) and nn.CellDict()


def test_the_name_is_found_behind_many_members_without_parameters():
    root = nn.Cell()
    root.body = nn.SequentialCell([*(nn.ReLU() for _ in range(40)), scale()])
    root.body.append(scale())
    assert names(root) == ["body.40.weight", "body.41.weight"]


EDITS = {
    "append": (nn.SequentialCell, lambda c, i, cell: c.append(cell)),
    "insert last": (nn.CellList, lambda c, i, cell: c.insert(len(c), cell)),
    "replace": (nn.SequentialCell, lambda c, i, cell: c.__setitem__(-1 - i % 5, cell)),
    "setattr": (nn.CellList, lambda c, i, cell: setattr(c, str(i % 5), cell)),
    "child": (nn.SequentialCell, lambda c, i, cell: c.insert_child_to_cell(f"new{i}", cell)),
    "key": (
        lambda cells: nn.CellDict((f"k{i}", cell) for i, cell in enumerate(cells)),
        lambda c, i, cell: c.update({f"k{len(c)}": cell}),
    ),
}


@pytest.mark.parametrize(("make", "edit"), EDITS.values(), ids=EDITS)
def test_an_edit_takes_no_longer_in_a_large_container(make, edit):
    def seconds(size):
        container, cells = make([nn.ReLU() for _ in range(size)]), [scale() for _ in range(300)]
        start = time.process_time()
        for i, cell in enumerate(cells):
            edit(container, i, cell)
        return time.process_time() - start

    assert min(seconds(5000) for _ in range(2)) < 5 * seconds(20)


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_what_is_stored_around_setattr_is_no_member(twin):
    net = nn.Cell()
    net.own = net.former = scale()
    del net.former
    object.__setattr__(net, "former", scale(3))
    vars(net)["target"] = ms.Parameter(1.0, "target")
    other = twin(net).set_train()
    assert list(other.state_dict()) == ["own.weight"]
    assert (other.former.weight.item(), other.former.training) == (3, False)
    other.former = other.former
    assert (list(other.name_cells()), list(net.name_cells())) == (["own", "former"], ["own"])


def test_only_a_dict_of_clashing_names_renames_them_and_no_display():
    root = nn.Cell(auto_prefix=False)
    root.a, root.b = scale(), scale()
    assert "2 parameters" in root._repr_html_() and "Dense" in repr(root)
    assert names(root) == ["weight", "weight"]
    assert list(root.parameters_dict()) == ["a.weight", "b.weight"]
