"""How a Cell registers, names and runs what it holds."""

import copy
from collections import OrderedDict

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


@pytest.mark.parametrize(
    ("method", "own_name", "member"),
    [
        ("insert_param_to_cell", "w", lambda: Parameter(1.0)),
        ("insert_child_to_cell", "child", Leaf),
        ("register_buffer", "kept", lambda: Tensor(1.0)),
    ],
)
def test_registering_replaces_only_a_member_of_the_same_kind(method, own_name, member):
    net = Leaf()
    net.child, net.placeholder = Leaf(), None
    for name in (own_name, "placeholder", "new"):
        getattr(net, method)(name, value := member())
        assert getattr(net, name) is value
    for name in {"w", "child", "kept", "construct", "a.b", ""} - {own_name}:
        with pytest.raises(KeyError, match="the name must be"):
            getattr(net, method)(name, member())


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


class Counted(Leaf):
    seen = 0

    def get_extra_state(self):
        return {"seen": self.seen}

    def set_extra_state(self, state):
        self.seen = state["seen"]


def test_extra_state_travels_with_the_tensors():
    source, target = (nn.SequentialCell(OrderedDict({"a.b": Counted()})) for _ in range(2))
    source[0].seen = 4
    state = source.state_dict()
    assert list(state) == ["a.b.w", "a.b.step", "a.b.kept", "a.b._extra_state"]
    assert (target.load_state_dict(state), target[0].seen) == (([], []), 4)
    del state["a.b._extra_state"]
    assert target.load_state_dict(state, False).missing_keys == ["a.b._extra_state"]
    for call in (Leaf().get_extra_state, lambda: Leaf().set_extra_state(1)):
        with pytest.raises(RuntimeError, match="must be defined"):
            call()


def test_hooks_rename_a_key_on_its_way_out_and_back():
    def to_old(cell, state, prefix, metadata):
        state[prefix + "old"] = state.pop(prefix + "w") * 10

    def from_old(cell, state, prefix, metadata, strict, missing, unexpected, errors):
        assert all(path.startswith("late.") for path in state)
        state[prefix + "w"] = state.pop(prefix + "old")

    net, calls = Pair(), []
    net.late.register_state_dict_pre_hook(lambda *args: calls.append(args))
    net.late.register_state_dict_post_hook(to_old)
    state = net.state_dict()
    assert calls == [(net.late, "late.", False)]
    assert Pair().load_state_dict(state, False) == (["late.w"], ["late.old"])
    with net.late.register_load_state_dict_pre_hook(from_old):
        net.load_state_dict(state)
    assert (net.late.w.item(), "late.old" in state) == (20, True)
    with pytest.raises(RuntimeError, match=r"late\.old"):
        net.load_state_dict(state)


def test_hooks_decide_what_is_an_error():
    net = Leaf()
    net.register_load_state_dict_post_hook(lambda cell, mismatch: mismatch.missing_keys.clear())
    assert net.load_state_dict({}) == ([], [])
    net.register_load_state_dict_pre_hook(lambda *args: args[-1].append("too old"))
    with pytest.raises(RuntimeError, match="too old"):
        net.load_state_dict({}, strict=False)
    net.register_state_dict_post_hook(lambda cell, state, *_: state)
    with pytest.raises(RuntimeError, match="must return None"):
        net.state_dict()


def test_to_empty_lets_go_of_the_memory_and_keeps_the_parameters():
    net = Pair()
    weight, before = net.late.w, net.late.w.asnumpy()
    net.to_empty(device="CPU").load_state_dict(Pair().state_dict())
    weight[0] = 5
    assert (net(Tensor(1.0)).item(), before.tolist()) == (10, [2])


def test_hints_for_the_compiler_are_recorded_and_change_no_value():
    net = Pair().set_boost("less_bn")
    net.offload()
    net.remove_redundant_parameters()
    net.update_cell_type("second_order")
    assert (net.get_flags(), net.cell_type) == ({"less_bn": True}, "second_order")
    assert net(Tensor(1.0)).item() == 4
    with pytest.raises(ValueError, match="less_bn"):
        net.set_boost("more_bn")


def test_a_ranks_own_parameters_are_not_for_broadcasting():
    net = Leaf()
    net.w.layerwise_parallel = True
    assert list(net.parameters_broadcast_dict()) == ["step"]


def test_scopes_name_the_path_and_the_classes():
    net = nn.SequentialCell(Pair())
    net.generate_scope()
    assert (net.get_scope(), net[0].late.get_scope()) == (None, "Default/0-Pair/late-Leaf")
