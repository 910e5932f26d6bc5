"""The arguments of `export` and `load`, what the files hold, and what a loaded model can do."""

import copy
import os
import pickle
import xml.etree.ElementTree as ElementTree

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from optable.exported import RUNNERS, run_onnx
from sporeling import Tensor, _core, mint, nn, ops
from sporeling.programs import _writer
from sporeling.programs._mindir_messages import messages, set_value

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)


def network():
    ms.set_seed(0)
    return nn.SequentialCell(nn.Dense(4, 300), nn.BatchNorm1d(300), nn.ReLU(), nn.Dense(300, 1))


@pytest.fixture
def path(tmp_path):
    ms.export(network(), Tensor(shape=[None, 4], dtype=ms.float32), file_name=tmp_path / "net")
    return tmp_path / "net.mindir"


def edited(path, edit):
    model = messages()["Model"].FromString(path.read_bytes())
    edit(model)
    path.write_bytes(model.SerializeToString())
    return path


def test_a_loaded_model_trains_as_the_original_and_saves(path, tmp_path):
    original, loaded = network(), nn.GraphCell(ms.load(path))
    for net in original, loaded:
        step = nn.TrainOneStepCell(
            nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params(), 0.01)
        )
        original.set_train(False)
        for _ in range(3):
            step(Tensor(X), ops.ones((3, 1)))
    assert {p.name for p in loaded.trainable_params()} == {
        p.name for p in original.trainable_params()
    }
    ms.save_checkpoint(loaded, str(tmp_path / "tuned.ckpt"))
    ms.load_param_into_net(fresh := network(), ms.load_checkpoint(str(tmp_path / "tuned.ckpt")))
    assert_allclose(fresh(Tensor(X)).asnumpy(), original(Tensor(X)).asnumpy(), 1e-4)
    assert not np.allclose(fresh(Tensor(X)).asnumpy(), network()(Tensor(X)).asnumpy(), 1e-2)


def test_a_loaded_model_copies_pickles_and_exports(path, exported):
    net, wanted = nn.GraphCell(ms.load(path)), network()(Tensor(X)).asnumpy()
    for other in copy.deepcopy(net), pickle.loads(pickle.dumps(net)):
        assert_allclose(other(Tensor(X)).asnumpy(), wanted, 1e-5)
    assert_allclose(exported(net, Tensor(shape=[None, 4], dtype=ms.float32))(X)[0], wanted, 1e-4)


def test_results_keep_their_nesting_and_share_nothing_with_the_model(tmp_path):
    weight = ms.Parameter(ops.ones(2), "w")
    ms.export(
        lambda x, n: (x * n, (weight, Tensor([5, 6]), None)),
        ops.ones(2),
        3,
        file_name=tmp_path / "f",
    )
    net = nn.GraphCell(ms.load(tmp_path / "f.mindir"))
    for _ in range(2):
        tripled, (held, constant, nothing) = net(Tensor([1.0, 2.0]))
        assert (tripled.tolist(), held.tolist(), constant.tolist(), nothing) == (
            [3, 6],
            [1, 1],
            [5, 6],
            None,
        )
        held.zero_(), constant.zero_()


def test_weights_that_are_too_large_lie_beside_the_graph(form, tmp_path, monkeypatch):
    monkeypatch.setattr(_writer, "MOST_INLINE_BYTES", 1000)
    ms.export(network(), Tensor(X), file_name=tmp_path / "net", file_format=form)
    graph, data = {
        "MINDIR": ("net_graph.mindir", "net_variables/data_0"),
        "ONNX": ("net.onnx", "net.onnx.data"),
    }[form]
    assert (tmp_path / graph).stat().st_size < 4800 < (tmp_path / data).stat().st_size
    (found,) = RUNNERS[form](str(tmp_path / graph), [Tensor(X)])
    assert_allclose(found.asnumpy(), network()(Tensor(X)).asnumpy(), 1e-4)


def external(location, offset=0, length=4800):
    def edit(model):
        weight = model.graph.parameter[0]
        weight.ClearField("raw_data")
        place = weight.external_data
        place.location, place.offset, place.length = location, offset, length

    return edit


def rename_operators(model):
    model.primitives[0].op_type, model.primitives[1].op_type = "Teleport", "Levitate"


DAMAGE = {
    "operators that are not provided: 'Levitate', 'Teleport'": rename_operators,
    "needs 17592186044416000 bytes, but got 4800": lambda m: m.graph.parameter[0].dims.__setitem__(
        slice(None), [2**42, 1000]
    ),
    "at most 3, but got 4": lambda m: setattr(m, "mind_ir_version", 4),
    "'nowhere' is used where it is not defined": lambda m: m.graph.node[-1].input.append("nowhere"),
    "defined twice": lambda m: m.graph.node.append(m.graph.node[-1]),
    "has no output": lambda m: m.graph.ClearField("output"),
    "not a MindIR file": lambda m: m.ClearField("graph"),
    "model's folder, but got '../outside'": external("../outside"),
    "model's folder, but got 'link'": external("link"),
    "too few": external("inside", 1),
    "too few for the tensors": external("inside", -1, 2),
    "cannot be opened": external("absent"),
    "not a regular file": external("pipe"),
}


@pytest.mark.parametrize(("message", "edit"), DAMAGE.items())
def test_a_damaged_model_is_refused_at_load(message, edit, path):
    (folder := path.parent / "folder").mkdir()
    for data in folder / "inside", path.parent / "outside":
        data.write_bytes(bytes(4800))
    (folder / "link").symlink_to(path.parent / "outside")
    os.mkfifo(folder / "pipe")
    with pytest.raises(ValueError, match=message):
        ms.load(edited(path, edit).rename(folder / "net.mindir"))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"PK\3\4" * 99, "not a MindIR"), (b"\xd8\x5e\x3a\x7f" * 9, "encrypted")],
)
def test_a_foreign_file_is_refused(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        ms.load(path)


def test_an_onnx_file_is_no_mindir(tmp_path):
    ms.export(network(), Tensor(X), file_name=tmp_path / "net", file_format="ONNX")
    with pytest.raises(ValueError, match="cannot be used"):
        ms.load((tmp_path / "net.onnx").rename(tmp_path / "net.mindir"))


def test_endless_recursion_raises(path):
    def recurse(model):
        del model.graph.node[:]
        model.graph.node.add(
            input=[model.graph.input[0].name], output=["again"], op_type="REF::main"
        )
        model.graph.node.add(input=["again"], output=[model.graph.output[0].name], op_type="Neg")

    with pytest.raises(ValueError, match="calls may nest"):
        nn.GraphCell(ms.load(edited(path, recurse)))(Tensor(X))


def test_the_oldest_form_of_attributes(tmp_path):
    model = messages()["Model"](producer_name="MindSpore")
    model.graph.input.add(name="x")
    model.graph.output.add(name="y")
    pad = model.graph.node.add(input=["x"], output=["padded"], op_type="Pad")
    described = "scalar:Tuple[Tuple[value1,value2,],Tuple[value3,value4,],]"
    pad.attribute.add(name="paddings", ref_attr_name=described, type=7, ints=[1, 0, 0, 2])
    product = model.graph.node.add(input=["padded", "padded"], output=["y"], op_type="MatMul")
    set_value(product.attribute.add(name="transpose_a", ref_attr_name="scalar:value0"), True)
    (path := tmp_path / "old.mindir").write_bytes(model.SerializeToString())
    padded = np.pad(X, [(1, 0), (0, 2)])
    assert_allclose(nn.GraphCell(ms.load(path))(Tensor(X)).asnumpy(), padded.T @ padded, 1e-5, 1e-6)


def test_an_operator_that_python_composes_is_named_without_python(path):
    ms.export(ops.cholesky, ops.eye(2), file_name=path)
    assert nn.GraphCell(ms.load(path))(ops.eye(2) * 4).tolist() == [[2, 0], [0, 2]]
    with pytest.raises(ValueError, match="not provided in C\\+\\+: 'Cholesky'"):
        _core.Model(bytes(path), None)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        ms.export(nn.ReLU(), Tensor(X), file_name=path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


FUSED = {
    "LayerNormalization": nn.LayerNorm((4,)),
    "Gelu": nn.GELU(False),
    "Resize": nn.Upsample((6, 8), mode="bilinear"),
    "Attention": lambda x: mint.nn.functional.scaled_dot_product_attention(x, x, x),
    "RMSNormalization": lambda x: ops.rms_norm(x, ops.ones(4))[0],
}


@pytest.mark.parametrize(("name", "net"), FUSED.items(), ids=FUSED)
def test_onnx_gets_its_fused_operators(name, net, tmp_path):
    x, path = Tensor(X[None, None]), f"{tmp_path}/fused.onnx"
    ms.export(net, x * 2, file_name=path, file_format="ONNX")
    assert operators(path).count(name) == 1 and len(operators(path)) <= 4
    assert_allclose(run_onnx(path, [x])[0].asnumpy(), net(x).asnumpy(), 1e-4, 1e-6)


def test_onnx_names_and_weights_as_inputs(tmp_path):
    net, path = nn.Dense(4, 2), f"{tmp_path}/dense.onnx"
    axes = {"rows": {0: "batch"}, "scores": {0: "batch"}}
    options = {"input_names": ["rows"], "output_names": ["scores"], "dynamic_axes": axes}
    ms.onnx.export(net, Tensor(X[:1]), file_name=path, export_params=False, **options)
    graph = onnx.load(path).graph
    sizes = {
        x.name: [n.dim_param or n.dim_value for n in x.type.tensor_type.shape.dim]
        for x in [*graph.input, *graph.output]
    }
    assert sizes == {"rows": ["batch", 4], "weight": [2, 4], "bias": [2], "scores": ["batch", 2]}
    (found,) = run_onnx(path, [Tensor(X), ops.ones((2, 4)), ops.zeros(2)])
    assert_allclose(found.asnumpy(), X.sum(1, keepdims=True).repeat(2, 1), 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda p: ms.export(nn.ReLU(), Tensor(X), file_name=p, file_format="AIR"),
            NotImplementedError,
            "AIR",
        ),
        (
            lambda p: ms.export(nn.ReLU(), Tensor(X), file_name=p, file_format="TF"),
            ValueError,
            "file_format",
        ),
        (
            lambda p: ms.export(nn.ReLU(), Tensor(X), file_name=p, enc_key=b"k" * 16),
            NotImplementedError,
            "encryption",
        ),
        (lambda p: ms.export(nn.ReLU(), X, file_name=p), TypeError, "ndarray"),
        (lambda p: ms.export(nn.Dense(9, 2), Tensor(X), file_name=p), ValueError, "inner sizes"),
        (
            lambda p: ms.export(ops.inverse, ops.eye(2), file_name=p, file_format="ONNX"),
            NotImplementedError,
            "'MatrixSolve'",
        ),
        (
            lambda p: ms.onnx.export(nn.ReLU(), Tensor(X), file_name=p, dynamic_axes={"y": [0]}),
            ValueError,
            "'y'",
        ),
        (
            lambda p: ms.onnx.export(
                nn.ReLU(), Tensor(X), file_name=p, dynamic_axes={"output_7": [0]}
            ),
            ValueError,
            "output_7",
        ),
        (lambda p: ms.load(p, dec_key=b"k" * 16), NotImplementedError, "encryption"),
        (lambda p: ms.load(p.with_suffix(".ckpt")), ValueError, "ends in"),
        (lambda p: ms.load(p.with_name("absent.mindir")), ValueError, "No such file"),
        (lambda p: nn.GraphCell(p), TypeError, "from `load`"),
        (
            lambda p: nn.GraphCell(ms.load(p), {"0.bias": ops.ones(2)}),
            ValueError,
            "'0.bias' must be",
        ),
        (lambda p: nn.GraphCell(ms.load(p))(), ValueError, "takes 1 inputs, but got 0"),
        (lambda p: nn.GraphCell(ms.load(p))(X), TypeError, "ndarray"),
        (lambda p: nn.GraphCell(ms.load(p))(ops.ones((2, 9))), ValueError, "operator 'MatMul'"),
    ],
)
def test_bad_arguments(call, error, message, path):
    with pytest.raises(error, match=message):
        call(path)


def test_a_loaded_model_is_drawn_with_its_names_as_text(tmp_path):
    weight = ms.Parameter(ops.ones(2), '<b>"w" & \\N')
    ms.export(lambda x: x * weight if x.sum() > 0 else -x, ops.ones(2), file_name=tmp_path / "f")
    graph = ms.load(tmp_path / "f.mindir")
    texts = {
        "".join(x.itertext()).strip() for x in ElementTree.fromstring(graph._repr_svg_()).iter()
    }
    assert {"x", "Mul", "Neg", "Switch", weight.name} <= texts
    assert "The first 2 of" in graph.draw(2).source


def test_the_old_paths_lead_here():
    from sporeling.train.serialization import export, load

    assert (export, load, ms.train.export) == (ms.export, ms.load, ms.export)
