"""How a Cell registers, names and runs what it holds."""

import copy

import pytest

import sporeling as ms
from sporeling import Parameter, ParameterTuple, Tensor, nn


class Leaf(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor([2.0]), name="explicit")
        self.step = Parameter(Tensor(0), requires_grad=False)
        self.register_buffer("kept", Tensor([1.0]))

    def construct(self, x):
        self.step += 1
        return x * self.w


class Pair(nn.Cell):
    def __init__(self, auto_prefix=True):
        super().__init__(auto_prefix)
        self.late = None
        self.early = Leaf()
        self.late = Leaf()

    def construct(self, x):
        return self.late(self.early(x))


def names(cell):
    return [p.name for p in cell.get_parameters()]


def test_names_follow_paths():
    assert names(Leaf()) == ["explicit", "step"]
    assert names(Pair()) == ["early.w", "early.step", "late.w", "late.step"]
    assert [path for path, _ in Pair().cells_and_names()] == ["", "early", "late"]


def test_the_first_call_repairs_clashing_names():
    net = Pair(auto_prefix=False)
    assert names(net) == ["explicit", "step"] * 2
    net(Tensor(1.0))
    assert names(net) == names(Pair())


def test_shared_members_are_listed_once():
    net = Pair()
    net.again = net.early
    net.members = ParameterTuple([net.late.w, Parameter(1.0)])
    assert len(net.trainable_params()) == 3
    assert len(net.untrainable_params()) == len(net.cells()) == 2


def test_assigning_a_tensor_writes_into_the_parameter():
    net = Leaf()
    step = net.step
    ms.grad(net)(Tensor(1.0))
    net(Tensor(1.0))
    assert net.step is step
    assert step.item() == 2
    with pytest.raises(TypeError, match="step"):
        net.step = "text"


def test_editing_the_registry_changes_the_attribute():
    net = Pair()
    net._cells["late"] = nn.Identity()
    assert net(Tensor([1.0])).tolist() == [2]
    assert list(net._cells) == ["early", "late"]


def test_a_deep_copy_is_independent():
    net = Pair()
    twin = copy.deepcopy(net)
    twin.early.w.set_data(Tensor([5.0]))
    assert (net(Tensor(1.0)).item(), twin(Tensor(1.0)).item()) == (4, 10)


def test_flags_and_precision():
    net = Pair()
    assert not net.late.training
    assert net.set_train().add_flags_recursive(colour="red").late.get_flags() == {
        "training": True,
        "colour": "red",
    }
    x = Tensor([1.0])
    assert net(x).dtype is ms.float32
    assert net.to_float(ms.float16)(x).dtype is ms.float16
    assert (
        ms.grad(net, None, net.late.w)(x).dtype is net.late.w.dtype is (x * x).dtype is ms.float32
    )
    assert net.late.add_flags(fp32=True) and net(x).dtype is ms.float32


def test_state_dict():
    source, target = Pair(), Pair()
    source.late.kept[0] = 7
    assert list(source.state_dict())[:3] == ["early.w", "early.step", "early.kept"]
    target.load_state_dict(source.state_dict())
    assert target.get_buffer("late.kept").tolist() == [7]
    assert target.load_state_dict({"other": Tensor(1)}, strict=False).unexpected_keys == ["other"]
    with pytest.raises(RuntimeError, match=r"early\.w"):
        target.load_state_dict({**source.state_dict(), "early.w": Tensor([1.0, 2.0])})
