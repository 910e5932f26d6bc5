"""What libraries ask of the framework beyond its public API. `make libraries` runs real ones."""

import copy
import importlib
import inspect
import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from sporeling import Parameter, Tensor, dataset, mint, nn, ops
from sporeling._facade._inherited import INHERITED


def module(path):
    return importlib.import_module(f"sporeling.{path}")


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def launched(tmp_path, source):
    (script := tmp_path / "program.py").write_text(source)
    done = python("-m", "sporeling", script)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


EVERY_PATH = """
import importlib, types
import mindspore as ms
from sporeling._facade import _aliases, _paths

aliases = [path for paths in _aliases.ALIASES.values() for path in paths.split()]
count = 0
for path in *_paths.modules(), *aliases:
    module = importlib.import_module(f"mindspore.{path}".rstrip("."))
    for name in _paths.modules()[path].names if path in _paths.modules() else ():
        count += getattr(module, name) is not module
functions = ms.run_check, ms.train.data_sink, ms.profiler.schedule, ms.parallel.shard, ms.recompute
functions += ms.common.mutable, ms.common.lazy_inline
print(count, any(isinstance(x, types.ModuleType) for x in functions))
"""


def test_every_listed_path_imports_and_hides_no_function(tmp_path):
    count, hides = launched(tmp_path, EVERY_PATH)
    assert int(count) > 5000 and hides == "False"


def test_what_mindspore_lacks_does_not_import():
    with pytest.raises(ImportError):
        module("ops.no_such_module")
    for path in "ops", "mint", "_c_expression", "train.serialization", "parallel.shard":
        assert not hasattr(module(path), "no_such_name") and not hasattr(module(path), "_nor_this")


def test_a_provided_name_is_found_under_each_of_its_paths():
    assert module("mint.nn.layer.conv").Conv2d is mint.nn.Conv2d is not nn.Conv2d
    assert module("experimental.optim.adamw").AdamW is ms.experimental.optim.AdamW
    assert module("numpy.array_ops").moveaxis is ms.numpy.moveaxis
    assert module("ops.function.array_func").split_ext is mint.split
    assert module("hal.memory").memory_stats is ms.memory_stats is ms.runtime.memory_stats
    assert (ops.Tensor, mint.functional) == (Tensor, mint.nn.functional)


def test_an_inner_name_raises_on_every_use():
    function = module("train._utils").get_parameter_redundancy
    constant = module("train.callback._checkpoint").SAVE_DIR
    for use in function, lambda: bool(constant), lambda: [*constant], lambda: constant + "x":
        with pytest.raises(NotImplementedError, match="is not provided"):
            use()


@pytest.mark.parametrize("name", ["RNNTLoss", "MoeDistributeDispatch"])
def test_a_refused_operator_is_made_and_set_up_but_not_called(name):
    operator = getattr(ops.auto_generate, name)(1, x=2).shard(((1,),)).add_prim_attr("a", 1)
    with pytest.raises(NotImplementedError, match=name):
        operator(Tensor(1.0))


def test_only_the_switch_shows_a_distribution(tmp_path):
    source = "import importlib.metadata as m, mindspore\n"
    source += "print(m.version('mindspore'), mindspore.__version__)"
    assert launched(tmp_path, source) == ["2.7.0"] * 2
    plain = python("-c", "import sporeling, importlib.metadata as m; m.version('mindspore')")
    assert "PackageNotFoundError" in plain.stderr


def test_only_the_launcher_restores_numpys_old_names(tmp_path):
    source = """
import numpy as np
print(np.zeros(1, np.float).dtype, np.int(2.5), np.array([1], np.object).dtype, np.NaN, np.Inf)
print(np.product([2, 3]), np.asscalar(np.ones(1)), hasattr(np, "nothing"), "float" in dir(np))
"""
    assert launched(tmp_path, source) == "float64 2 object nan inf 6 1.0 False False".split()
    source = "import sporeling.compat as c, numpy; c.install(); numpy.float"
    assert "AttributeError" in python("-c", source).stderr


def test_questions_about_the_machine():
    kinds = ms.device_context.cpu, ms.device_context.gpu, ms.device_context.ascend
    answers = [(kind.is_available(), kind.device_count()) for kind in kinds]
    assert answers == [(True, 1), (False, 0), (False, 0)]
    core = module("_c_expression")
    assert core.MSContext.get_instance().get_ascend_soc_version() == ""
    assert core.MSContext.get_instance().get_param(core.ms_ctx_param.device_target) == "CPU"
    assert ms.hal.get_device_capability(0) is None and ms.hal.is_initialized("CPU")
    properties = module("hal.device").get_device_properties(0)
    assert 0 < properties.free_memory < properties.total_memory and properties.name
    assert not module("communication._comm_helper")._is_initialized()
    module("device_context.ascend.op_precision").precision_mode("force_fp16")
    assert (Tensor(2049.0) + 1).item() == 2050


def test_memory_statistics_follow_the_tensors():
    runtime, size = ms.runtime, 8 * 2**20
    ms.ms_memory_recycle()
    runtime.reset_peak_memory_stats()
    start = runtime.memory_allocated()

    def use():
        now = runtime.memory_allocated(), runtime.memory_reserved()
        peaks = runtime.max_memory_allocated(), runtime.max_memory_reserved()
        return [(count - start) / size for count in (*now, *peaks)]

    kept, dropped = ops.ones(size // 4), ops.ones(size // 2)
    assert use() == [3, 3, 3, 3]
    del dropped
    assert use() == [1, 3, 3, 3] and runtime.memory_stats()["total_idle_memory"] == 2 * size
    runtime.reset_max_memory_allocated()
    runtime.empty_cache()
    assert use() == [1, 1, 1, 3]
    runtime.reset_max_memory_reserved()
    del kept
    mint.empty(2**28)  # Too large to be kept for reuse
    assert use() == [0, 1, 128, 129]


def test_decorators_that_check_arguments():
    @module("_checkparam").args_type_check(int, scale=float)
    def scaled(count, **options):
        return count * options.get("scale", 1)

    assert (scaled(2), scaled(count=2, scale=1.5, other="x")) == (2, 3)
    for args, kwargs in [(("2",), {}), ((2,), {"scale": "x"})]:
        with pytest.raises(TypeError, match="must be an instance"):
            scaled(*args, **kwargs)
    assert module("common.api")._function_forbid_reuse(scaled) is scaled


def test_a_warning_is_logged_once_for_a_key(monkeypatch):
    handler, records = logging.Handler(), []
    handler.emit = records.append
    monkeypatch.setattr(ms.log._get_logger(), "handlers", [handler])
    warn = ms.log._LogActionOnce(ms.log, "a key of this test")(ms.log.warning)
    warn("first"), warn("second"), ms.log.warning("third")
    assert [record.msg for record in records] == ["first", "third"]


class Weight(Tensor):
    def __init__(self, values, requires_grad=True):
        super().__init__(values)
        self.param_info, self.requires_grad = module("_c_expression").ParamInfo(), requires_grad


def by_executor(function, operation, weights, *args, sens=()):
    executor = module("common.api")._pynative_executor
    executor.set_grad_flag(True)
    executor.new_graph(function, *args)
    executor.end_graph(function, function(*args), *args)
    return executor.grad(function, operation, weights, None, *args, *sens)


def test_a_library_drives_the_tape_with_its_own_class_of_weights():
    own, frozen, ours = Weight([2.0]), Weight([5.0], False), Parameter([3.0])
    operation = ops.GradOperation(True, True, True)

    def product(x):
        return own * own * frozen * ours * x

    weights, x, sens = (own, frozen, ours), Tensor([7.0]), [Tensor([0.5])]
    found = by_executor(product, operation, weights, x, sens=sens)
    assert [[g.item() for g in part] for part in found] == [[30], [210, 0, 70]]
    assert by_executor(product, ops.GradOperation(), None, x).item() == 60
    assert (ours.param_info.name, x.param_info) == ("Parameter", None)
    assert own.grad is None and not ms._core.is_recording()
    with pytest.raises(ValueError, match="not followed"):
        by_executor(product, ops.GradOperation(get_by_list=True), (Tensor([1.0]),), x)


def test_a_recording_that_an_error_cut_short_does_not_spoil_the_next():
    with pytest.raises(ZeroDivisionError):
        by_executor(lambda x: 1 / 0, ops.GradOperation(), None, Tensor(1.0))
    assert by_executor(ops.square, ops.GradOperation(), None, Tensor(3.0)).item() == 6
    assert not ms._core.is_recording()


def test_private_helpers_of_checkpoints(tmp_path):
    serialization, path = ms.train.serialization, str(tmp_path / "x.ckpt")
    entries = {
        "net.weight": [[1, 2], "Float32", np.float32([3, 4])],
        "n": [[0], "Int32", np.int32([7])],
    }
    serialization._exec_save(path, entries)
    record = serialization._parse_ckpt_proto(path, None, None, None).value[0]
    assert (record.tag, record.tensor.dims, record.tensor.tensor_type) == (
        "net.weight",
        [1, 2],
        "Float32",
    )
    assert np.frombuffer(record.tensor.tensor_content, np.float32).tolist() == [3, 4]
    net, missing, values = nn.Dense(2, 1), ["weight", "bias"], ms.load_checkpoint(path)
    serialization._load_dismatch_prefix_params(net, values, missing, False)
    assert (net.weight.tolist(), missing, values["n"].tolist()) == ([[3, 4]], ["bias"], 7)


def test_private_helpers_of_precision_and_callbacks():
    amp, x = ms.train.amp, ops.ones((2, 2))
    net = amp._auto_black_list(
        nn.SequentialCell(nn.Dense(2, 2), nn.LayerNorm((2,))), amp.AMP_BLACK_LIST
    )
    assert net(x).dtype is ms.float16 and net[1].fp32
    dense = nn.Dense(1, 1, "ones", has_bias=False)
    white = amp._auto_mixed_precision_rewrite(dense, ms.float16, white_list=amp.AMP_WHITE_LIST)
    assert white(Tensor([[2049.0]])).tolist() == [[2048]]
    handle = module("train.callback._callback")._handle_loss
    assert handle((x, Tensor(False))) is x and handle(Tensor([1.0, 2.0])) == 1.5


def test_private_steps_of_layers():
    cell, x, h = nn.LSTMCell(2, 3), ops.rand(4, 2), ops.rand(4, 3)
    weights = cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh
    w_ih, w_hh, b_ih, b_hh = (w.asnumpy() for w in weights)
    i, f, g, _ = np.split(x.asnumpy() @ w_ih.T + h.asnumpy() @ w_hh.T + b_ih + b_hh, 4, 1)
    memory = h.asnumpy() / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    found = module("nn.layer.rnn_cells")._lstm_cell(x, (h, h), *weights)[1]
    assert_allclose(found.asnumpy(), memory, atol=1e-6)
    functions, one = module("ops.function.nn_func"), ops.ones((1, 1))
    packed = Tensor([[2.0], [3.0], [4.0]]), Tensor([0.0, 1.0, 0.0])
    projected = functions._in_projection_packed(one, one, -one, *packed, False, True)
    assert [y.item() for y in projected] == [2, 4, -4]
    assert functions._check_qkv_shape(3, 3, 3) and not functions._check_qkv_shape(2, 2, 2)
    with pytest.raises(ValueError, match="axes"):
        functions._check_qkv_shape(3, 2, 3)


def test_a_transform_on_mindspores_private_base():
    class Doubled(module("dataset.transforms.transforms").PyTensorOperation):
        def execute_py(self, x):
            return x * 2

    rows = dataset.NumpySlicesDataset([1, 2], ["x"], shuffle=False).map(Doubled())
    assert [x.item() for (x,) in rows] == [2, 4] and Doubled()([1, 2]).tolist() == [2, 4]


def test_no_tensor_is_a_stub():
    assert not isinstance(Tensor(1.0) + 1, module("common._stub_tensor").StubTensor)


def test_a_registered_constructor_hides_its_options_but_ours_show_theirs():
    class Mine(nn.Optimizer):
        @nn.optim.optimizer.opt_init_args_register
        def __init__(self, params, clip=False):
            super().__init__(0.1, params)

    assert "clip" not in inspect.signature(Mine.__init__).parameters
    assert Mine([Parameter([1.0])], True).init_args == {"clip": True}
    assert "beta1" in inspect.signature(nn.Adam).parameters


ARGUMENTS = {"Conv": (2, 2, 1), "Linear": (2, 2), "Embedding": (2, 2), "Pool": (2,), "Norm": (2,)}


@pytest.mark.parametrize("package", INHERITED)
def test_every_inherited_attribute_can_be_read(package):
    for classes, recipes in INHERITED[package].items():
        for name in classes.split():
            arguments = next((x for part, x in ARGUMENTS.items() if part in name), ())
            arguments = {"ChannelShuffle": (2,), "CosineEmbeddingLoss": ()}.get(name, arguments)
            layer = getattr(importlib.import_module(package), name)(*arguments)
            assert all(getattr(layer, attribute) is not None for attribute in recipes), name


@pytest.mark.parametrize(
    ("make", "attribute", "rank"),
    [
        (lambda: nn.MaxPool2d(3, 2, "same"), "max_pool", 4),
        (lambda: nn.AvgPool2d((2, 3), 2), "avg_pool", 4),
        (lambda: nn.MaxPool3d(2, 2), "max_pool", 5),
        (lambda: nn.AvgPool3d(2, 1), "avg_pool", 5),
        (lambda: nn.AdaptiveAvgPool2d(2), "adaptive_avgpool2d", 4),
        (lambda: nn.CELU(2.0), "celu", 2),
        (lambda: nn.LogSoftmax(0), "log_softmax", 2),
        (lambda: nn.Conv3d(5, 2, 3, 2), "conv3d", 5),
        (lambda: nn.Conv3dTranspose(5, 2, 3, 2), "conv3d_transpose", 5),
    ],
)
def test_an_inherited_operator_has_its_layers_settings(make, attribute, rank):
    layer, x = make(), ops.randn((5,) * rank)
    found = getattr(layer, attribute)(x, *layer.trainable_params())
    assert_allclose(found.asnumpy(), layer(x).asnumpy(), atol=1e-5)


def test_the_private_state_of_every_cell():
    cell = nn.ReLU()
    assert (cell._has_config_recompute, cell._get_name(), len(cell._buffers)) == (False, "ReLU", 0)
    cell.recompute()
    cell.register_buffer("passing", Tensor(1), persistent=False)
    cell._buffers.update(passing=Tensor(2), kept=Tensor(3), dropped=Tensor(4))
    del cell._buffers["dropped"]
    assert cell._has_config_recompute and cell._non_persistent_buffers_set == {"passing"}
    assert (cell.passing.item(), list(cell.state_dict())) == (2, ["kept"])


def test_a_subclass_of_a_mint_convolution_calls_its_operator():
    layer = mint.nn.Conv1d(1, 1, 2, padding="same")
    x, weight = Tensor([[[1.0, 2.0, 4.0]]]), Tensor([[[-1.0, 1.0]]])
    y = layer.conv1d(x, weight, None, layer.stride, layer.padding, layer.dilation, layer.groups)
    assert y.tolist() == [[[1, 2, -4]]]


def test_an_appended_value_replaces_a_setting_but_never_a_weight(tmp_path):
    net = nn.Dense(1, 1)
    step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.5))
    ms.save_checkpoint(step, tmp_path / "x", append_dict={"momentum": 0.25, "learning_rate": 2.0})
    saved = ms.load_checkpoint(tmp_path / "x.ckpt")
    assert (saved["momentum"].item(), saved["learning_rate"].item()) == (0.25, 2)
    with pytest.raises(ValueError, match="both named 'bias'"):
        ms.save_checkpoint(step, tmp_path / "x", append_dict={"bias": 1.0})


class Subscriptable:
    def __init__(self, *items):
        self.items = items

    def __getitem__(self, position):
        return self.items[position]


def test_what_is_only_subscriptable_is_iterable():
    backwards = Subscriptable(2, 0)
    for sampler in backwards, dataset.SubsetSampler(backwards):
        rows = dataset.NumpySlicesDataset([10, 20, 30], ["x"], sampler=sampler)
        assert [x.item() for (x,) in rows] == [30, 10]
    assert list(module("dataset.dataloader").BatchSampler(backwards, 2, False)) == [[2, 0]]
    optimizer = nn.SGD(Subscriptable(weight := Parameter([1.0])), Subscriptable(0.5, 0.25))
    optimizer((Tensor([1.0]),)), optimizer((Tensor([1.0]),))
    assert weight.item() == 0.25


def test_an_iterable_sampler_goes_with_a_single_shard():
    rows = dataset.GeneratorDataset([10, 20], ["x"], sampler=[1, 0], num_shards=1, shard_id=0)
    assert [x.item() for (x,) in rows] == [20, 10]
    with pytest.raises(ValueError, match="excludes"):
        dataset.GeneratorDataset([10, 20], ["x"], sampler=[1, 0], num_shards=2, shard_id=0)


def test_sizes_one_by_one_as_ranges_and_as_whole_floats():
    x = Tensor([1.0, 2.0])
    assert x.broadcast_to(3, 2).shape == x.broadcast_to(shape=(3, 2)).shape == (3, 2)
    assert x.new_ones(2, 3).shape == x.new_empty(2, 3).shape == x.new_zeros((2, 3), None).shape
    assert x.new_zeros(3, ms.int8).dtype is x.new_ones(1, 1, 1, dtype=ms.int8).dtype is ms.int8
    assert ops.TupleToArray()(range(3)).tolist() == [0, 1, 2]
    assert ops.InvertPermutation()(range(1, -1, -1)) == (1, 0)
    assert ops.Reshape()(x, (4 / 2, 1)).shape == ops.ones((6 / 3, 1)).shape == (2, 1)
    assert ops.Tile()(x, (4 / 2,)).tolist() == [1, 2, 1, 2]
    assert ops.Slice()(x, (2 / 2,), (1,)).item() == ops.StridedSlice()(x, (1,), (4 / 2,), (1,)) == 2
    assert ops.ResizeNearestNeighbor((2 / 2, 8 / 2))(x[None, None, None]).shape == (1, 1, 1, 4)
    for size in 1.5, float("nan"), float("inf"):
        with pytest.raises(TypeError, match="must be an int"):
            x.reshape(size, -1)
    with pytest.raises(TypeError, match="must be an int"):
        x.sum((0.0,))


@pytest.mark.parametrize(
    ("mode", "pad", "widths"), [("same", 0, (0, 1)), ("pad", 1, (1, 1)), ("valid", 0, (0, 0))]
)
def test_im2col_of_the_first_generation(mode, pad, widths):
    x = np.arange(96, dtype=np.float32).reshape(2, 3, 4, 4)
    padded = np.pad(x, [(0, 0), (0, 0), widths, widths])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
    operator = pickle.loads(pickle.dumps(ops.Im2Col(3, mode, pad, stride=2)))
    assert operator(Tensor(x)).tolist() == windows.transpose(1, 4, 5, 0, 2, 3).tolist()
    assert copy.deepcopy(ops.Im2Col(3))(Tensor(x)).shape == (2, 3, 9, 4)


def test_an_optional_argument_is_not_blamed_for_another_none():
    class Cached(nn.Cell):
        cache = None

        def construct(self, x, mask=None):
            return x.shape + self.cache.shape

    with pytest.raises(
        AttributeError, match="'NoneType' object has no attribute 'shape'"
    ) as caught:
        Cached()(Tensor(1.0), mask=None)
    assert "mask" not in str(caught.value)
