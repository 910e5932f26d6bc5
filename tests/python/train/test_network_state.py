"""What a checkpoint takes from a network, and which entry goes back to which part."""

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, nn
from sporeling.experimental import optim

pytestmark = pytest.mark.filterwarnings("error")
formats = pytest.mark.parametrize("format", ["ckpt", "safetensors"])


def scale(factor=0):
    return nn.Dense(1, 1, factor, has_bias=False)


def holding(**members):
    cell = nn.Cell()
    for name, member in members.items():
        setattr(cell, name, member)
    return cell


def entries(*names):
    return {name: Tensor([[float(i + 1)]]) for i, name in enumerate(names)}


class Stateful(nn.Dense):
    def __init__(self, n):
        super().__init__(1, 1, n, has_bias=False)
        self.register_buffer("total", Tensor([n, n]))
        self.register_buffer("turn", Tensor(np.complex64([n * 1j])))
        self.register_buffer("spread", Tensor([n]).broadcast_to((3,)))
        self.register_buffer("late", Tensor([n]) if n else None)
        self.register_buffer("cache", Tensor(n), persistent=False)
        self.notes = {1: (n, "é", None), "table": np.int16([n])}

    def get_extra_state(self):
        return self.notes

    def set_extra_state(self, state):
        self.notes = state


def bare(layer):
    return layer


def nested(layer):
    return holding(body=layer)


def in_training(layer):
    optimizer = nn.Momentum(layer.trainable_params(), 0.1, 0.9)
    return nn.TrainOneStepCell(nn.WithLossCell(layer, nn.MSELoss()), optimizer)


@formats
@pytest.mark.parametrize(
    ("saved_in", "loaded_in"),
    [(bare, bare), (nested, bare), (in_training, bare), (in_training, in_training)],
)
def test_buffers_and_extra_state_go_with_the_weights(tmp_path, format, saved_in, loaded_in):
    ms.save_checkpoint(saved_in(Stateful(7)), path := tmp_path / f"a.{format}")
    ms.load_checkpoint(path, loaded_in(fresh := Stateful(0)))
    found = [x.tolist() for x in fresh.buffers()]
    assert (fresh.weight.item(), found) == (7, [[7, 7], [7j], [7, 7, 7], [7], 0])
    assert fresh.notes[1] == (7, "é", None) and fresh.notes["table"].tobytes() == b"\7\0"


def test_a_part_that_is_saved_alone_keeps_the_names_of_the_whole(tmp_path):
    ms.save_checkpoint(nested(Stateful(7)).body, tmp_path / "a.ckpt")
    values = ms.load_checkpoint(tmp_path / "a.ckpt")
    assert ms.load_param_into_net(fresh := nested(Stateful(0)), values, True) == ([], [])
    assert fresh.body.total.tolist() == [7, 7]


def test_state_that_is_left_out_is_announced(tmp_path):
    net = Stateful(1)
    net.notes = object()
    with pytest.warns(UserWarning, match="'_extra_state' is not saved"):
        ms.save_checkpoint(net, tmp_path / "a.ckpt")
    with pytest.warns(UserWarning, match="not loaded: total"):
        assert ms.load_param_into_net(net, entries("weight", "other.total"))[0] == []


@pytest.mark.parametrize("copy", ["adam_m", "exp_avg_sq", "opt.accum", "ema", "net_EMA", "linear"])
def test_a_prefix_leads_to_the_weights_wherever_they_stand(copy):
    ms.load_param_into_net(net := scale(), entries(f"{copy}.weight", "the.network.weight"))
    assert net.weight.item() == 2


def test_an_optimizers_state_does_not_stand_in_for_a_weight_that_was_left_out():
    net = holding(body=scale(), head=scale())
    with pytest.warns(UserWarning, match="not loaded: head.weight"):
        ms.load_param_into_net(net, entries("body.weight", "vhat.head.weight", "ema.head.weight"))
    assert net.head.weight.item() == 0


def test_an_average_is_loaded_when_there_is_nothing_else():
    ms.load_param_into_net(net := scale(), entries("ema.weight"))
    assert net.weight.item() == 1


@formats
def test_of_two_like_networks_the_first_is_loaded_with_a_warning(tmp_path, format):
    ms.save_checkpoint(holding(online=scale(1), aim=scale(2)), path := tmp_path / f"a.{format}")
    with pytest.warns(UserWarning, match="both 'online.' and 'aim.'"):
        ms.load_checkpoint(path, net := scale())
    assert net.weight.item() == 1


def test_one_entry_fills_one_parameter():
    net = holding(weight=Parameter([[0.0]]), inner=scale())
    with pytest.warns(UserWarning, match="not loaded"):
        missing, _ = ms.load_param_into_net(net, entries("model.inner.weight"))
    assert (missing, net.weight.item(), net.inner.weight.item()) == (["weight"], 0, 1)


def test_lists_that_were_filled_late_are_told_apart_by_their_paths():
    net = holding(left=nn.CellList(), right=nn.CellList())
    net.right.append(scale())
    values = entries("m.left.0.weight", "m.right.0.weight")
    ms.load_param_into_net(net, values)
    assert net.right[0].weight.item() == 2
    net.left.append(scale())
    ms.load_param_into_net(net, values)
    assert (net.left[0].weight.item(), net.right[0].weight.item()) == (1, 2)


def test_like_names_in_two_tuples_stay_apart():
    first, second = (ms.ParameterTuple([Parameter(x, "w")]) for x in (1.0, 2.0))
    assert [x.item() for x in holding(a=first, b=second).state_dict().values()] == [1, 2]


def test_an_optimizer_takes_the_state_that_mindspore_saves_for_it():
    optimizer = optim.Adagrad([Parameter(Tensor([0.0], ms.float16), "w")])
    optim.lr_scheduler.StepLR(optimizer, 2)
    values = {p.name: Tensor(p) for p in optimizer.get_parameters() if not p.name.startswith("w.")}
    values["accum.w"] = Tensor([3.0], ms.float16)
    assert ms.load_param_into_net(optimizer, values, strict_load=True) == ([], [])
    assert (optimizer.accum[0].item(), optimizer.accum[0].dtype) == (3, ms.float32)


LOADERS = [ms.load_param_into_net, nn.Cell.load_state_dict]


@pytest.mark.parametrize("load", LOADERS)
def test_a_network_can_take_its_own_weights_under_each_others_names(load):
    net = holding(a=scale(1), b=scale(2))
    load(net, {"a.weight": net.b.weight, "b.weight": net.a.weight})
    assert (net.a.weight.item(), net.b.weight.item()) == (2, 1)


@pytest.mark.parametrize("load", LOADERS)
@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (np.int64([-128, 127]), ms.int8, [-128, 127]),
        (np.float64([2049, np.inf]), ms.float16, [2048, np.inf]),
        (np.int64([1, 128]), ms.int8, None),
        (np.int32([1, -1]), ms.uint32, None),
        (np.uint64([1, 2**63]), ms.int64, None),
        (np.float32([np.inf, -65520]), ms.float16, None),
        (np.float64([1, 1e39]), ms.bfloat16, None),
        (np.complex128([1, 1e39j]), ms.complex64, None),
    ],
)
def test_a_value_is_rounded_but_never_wrapped_or_overflowed(load, value, dtype, expected):
    net = holding(x=Parameter(Tensor([0, 0], dtype)))
    if expected is None:
        with pytest.raises(RuntimeError, match="'x' must fit"):
            load(net, {"x": Tensor(value)})
    else:
        load(net, {"x": Tensor(value)})
    assert net.x.tolist() == (expected or [0, 0])


@pytest.mark.parametrize("value", [0.5, np.nan, 2.0**31])
def test_a_float_fills_an_integer_only_if_it_is_one(value):
    net = holding(x=Parameter(0))
    net.load_state_dict({"x": Tensor(3.0)})
    with pytest.raises(RuntimeError, match="'x' must fit"):
        net.load_state_dict({"x": Tensor(value)})
    assert net.x.item() == 3


def test_only_further_axes_of_one_at_the_end_are_dropped():
    net = holding(x=Parameter([0.0, 0.0]))
    ms.load_param_into_net(net, {"x": Tensor([[1.0], [2.0]])}, strict_load=True)
    assert net.x.tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="same shape"):
        ms.load_param_into_net(net, {"x": Tensor([[1.0, 2.0]])})
