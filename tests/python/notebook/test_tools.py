"""The tape's listing and drawing, anomaly mode, the profiler and the HTML forms."""

import csv
import json
import math
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import sporeling as ms
from sporeling import Parameter, Tensor, _core, nn, ops
from sporeling.notebook import AnomalyError, detect_anomaly, record

HOSTILE = '<script>"a" & \\N }</script>'


@pytest.fixture(autouse=True)
def leaves_no_observer():
    yield
    assert _core.swap_observer(None) is None


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.pieces = set(), []
        self.feed(source)
        self.text = "|".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.pieces.append(data)


class Scale(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gain = Parameter(Tensor([3.0, 4.0]))

    def construct(self, x):
        return x * self.gain


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.CellList([Scale(), nn.Flatten()])

    def construct(self, x):
        ops.exp(x)
        return self.blocks[1](self.blocks[0](x)) * 2


def test_the_nodes_of_a_tape():
    tape = record(Net(), Tensor([[[1.0, 2.0]]]))
    x, gain, unused, scaled, flat, doubled = tape.nodes
    assert [node.op for node in tape.nodes] == "Input Parameter Exp Mul Reshape Mul".split()
    assert tape.value.tolist() == [[6, 16]]
    assert (gain.name, scaled.inputs, doubled.inputs) == ("blocks.0.gain", (x, gain), (flat,))
    assert (scaled.cells, flat.cells) == (("Net", "blocks.0"), ("Net", "blocks.1"))
    assert scaled.line == f"test_tools.py:{Scale.construct.__code__.co_firstlineno + 1}"
    assert (scaled.shapes, flat.shapes) == (((1, 1, 2),), ((1, 2),))
    assert [node.saved_bytes for node in (scaled, flat, doubled)] == [16, 0, 0]
    norms = [node.gradient_norm for node in (x, gain, scaled, doubled)]
    assert norms == pytest.approx([10, math.hypot(2, 4), math.hypot(2, 2), math.sqrt(2)])
    assert unused.gradient_norm is unused.backward_seconds is None
    assert scaled.seconds > 0 and scaled.backward_seconds > 0
    assert re.search(r"3 +Mul +blocks.0 +0, 1 +1\u00d71\u00d72", repr(tape))


def test_a_tape_that_holds_a_backward_pass_and_a_write():
    def slope(x):
        y = x * 1
        y[0] = 0.0
        return ms.grad(lambda v: v * v * v)(y)

    x, *_, last = record(slope, Tensor([1.0, 2.0])).nodes
    assert x.gradient_norm == pytest.approx(12)
    reached = [last]
    for node in reached:
        reached += node.inputs
    assert x in reached


def test_the_drawing():
    tape = record(Net(), Tensor([[[1.0, 2.0]]]))
    svg = tape.draw().pipe("svg", encoding="utf-8")
    assert [svg.count(f'class="{kind}"') for kind in ("node", "edge", "cluster")] == [6, 5, 3]
    assert "blocks.0: Scale" in Page(svg).pieces
    assert "saved 16 B, gradient 2.828" in Page(svg).text
    assert "The first 1 of 4 ops" in tape.draw(limit=1).source


def test_an_unrolled_loop_stays_narrow_and_is_drawn_without_routing():
    short, long = (record(nn.LSTM(2, 2), ops.ones((steps, 1, 2))) for steps in (3, 30))
    assert max(map(len, repr(long).splitlines())) < 110
    assert "splines=line" in long.draw().source and "splines=line" not in short.draw().source
    assert long.draw().pipe("svg").count(b'class="node"') == len(long.nodes)


def test_names_are_escaped():
    net = Net()
    net.insert_child_to_cell(HOSTILE, inner := type(HOSTILE, (Scale,), {})())
    net.construct = inner
    inner.gain.name = HOSTILE + "\0"
    tape = record(net, Tensor([1.0, 2.0]))
    pages = [each._repr_html_() for each in (net, inner.gain, tape)]
    for page in map(Page, [*pages, tape.draw().pipe("svg", encoding="utf-8")]):
        assert "script" not in page.tags and HOSTILE in page.text


class Root(nn.Cell):
    def construct(self, x):
        return ops.sqrt(x - 1)


def blames(what):
    line = Root.construct.__code__.co_firstlineno + 1
    return rf'{what}:\n.*test_tools.py", line {line}, in Root\n +return ops.sqrt\(x - 1\)'


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (0.0, "^'Sqrt' made a NaN"),
        (1.0, "backward pass, the gradient of 'Sqrt' made an infinity"),
        (math.nan, "^'Sub' was given a NaN"),
    ],
)
def test_an_anomaly_names_the_op_and_the_line(x, message):
    gradient, x = ms.grad(Root()), Tensor([5.0] * 40 + [x])
    with pytest.raises(AnomalyError, match=blames(message)), detect_anomaly():
        gradient(x)
    assert gradient(x)[0] == 0.25


def test_anomalies_in_updates_and_custom_gradients():
    class Broken(Scale):
        def bprop(self, x, out, dout):
            return (dout / 0,)

    weight = Parameter(Tensor([3e38]), "weight")
    with detect_anomaly():
        with pytest.raises(AnomalyError, match="gradient of 'Broken' made an infinity"):
            ms.grad(Broken())(Tensor([1.0, 1.0]))
        with pytest.raises(AnomalyError, match="made an infinity"):
            nn.Momentum([weight], 1.0, 0.9)((Tensor([-3e38]),))


def test_a_mask_is_no_anomaly():
    def attend(x):
        bias = ops.full((3,), -math.inf, dtype=x.dtype)
        bias[:2] = 0
        return ops.softmax(x.masked_fill(Tensor([False, False, True]), -math.inf) + bias)[0]

    with detect_anomaly():
        assert ms.grad(attend)(Tensor([1.0, 1.0, 1.0])).tolist() == [0.25, -0.25, 0]


def calls(profiler):
    return {row["op"]: row["calls"] for row in profiler.summary()}


def test_the_profilers_table_and_trace(tmp_path):
    from sporeling.profiler.profiling import Profiler

    x = Tensor(np.ones((2, 3), np.float32))
    profiler = Profiler(output_path=tmp_path, is_detail=True)
    ops.exp(x + x + 1)
    profiler.add_metadata("run", "first")
    profiler.analyse()
    ops.exp(x)
    assert calls(profiler) == {"Add": 2, "Exp": 1}
    assert json.loads(profiler.op_analyse("Add"))[0]["output_bytes"] == 48
    assert "3 ops took" in repr(profiler) and "Exp" in Page(profiler._repr_html_()).pieces

    trace = json.loads((tmp_path / "profiler/trace_0.json").read_text())
    first, second, third = trace["traceEvents"]
    assert (first["ph"], third["name"], first["args"]["inputs"]) == ("X", "Exp", [[2, 3], [2, 3]])
    assert first["ts"] < first["ts"] + first["dur"] <= second["ts"]
    assert trace["metadata"] == {"run": "first"}
    rows = csv.DictReader((tmp_path / "profiler/ops_0.csv").read_text().splitlines())
    seconds = {row["op"]: float(row["seconds"]) for row in rows}
    assert seconds["Add"] * 1e6 == pytest.approx(first["dur"] + second["dur"])


def test_a_schedule(tmp_path):
    tools, x = ms.profiler, Tensor(1.0)
    with tools.profile(
        [tools.ProfilerActivity.CPU],
        schedule=tools.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1),
        on_trace_ready=tools.tensorboard_trace_handler(str(tmp_path)),
        experimental_config=tools._ExperimentalConfig(profiler_level=tools.ProfilerLevel.Level0),
    ) as profiler:
        for step in range(14):
            ops.exp(x.broadcast_to((step,)))
            profiler.step()
    events = json.loads((tmp_path / "profiler/trace_0.json").read_text())["traceEvents"]
    assert [event["args"]["inputs"] for event in events] == [[[3]], [[4]], [[7]], [[8]]]


def test_profilers_stop_in_any_order():
    x, outer, inner = Tensor(1.0), ms.Profiler(), ms.Profiler()
    outer.stop()
    ms.grad(ops.tanh)(x)
    inner.stop()
    assert calls(outer) == {} and {"Tanh", "TanhGrad"} <= calls(inner).keys()


def test_a_tensors_summary():
    values = np.zeros((3, 1000, 1000), np.float32)
    values[0, 0, 1], values[0, -1, -1], values[1, 500, 7], values[2, 3, 3] = 0.5, 0.25, -7, 9
    values[1, 2, :5] = np.nan
    page = Page(Tensor(values)._repr_html_())
    assert "(3, 1000, 1000) · Float32 · CPU · -7 to 9 · showing [0, :, :]| |5 NaN" in page.text
    assert {"0.5", "0.25", "999"} <= set(page.pieces) and len(page.pieces) < 120


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (Tensor([math.nan, 2]).broadcast_to((10**12, 2)), "2 to 2| |1,000,000,000,000 NaN"),
        (Tensor([math.nan]), "CPU| |1 NaN"),
        (Tensor([-math.inf, 1.5], ms.bfloat16), "-inf to 1.5"),
        (Tensor([True, False]), "False to True"),
        (Tensor(np.array([2**64 - 1], np.uint64)), "to 18446744073709551615"),
        (Tensor(0.1), "= 0.1"),
        (Tensor(np.ones((0, 2))), "(0, 2)"),
    ],
    ids=range(7),
)
def test_unusual_tensors(x, expected):
    assert expected in Page(x._repr_html_()).text


def test_a_cells_tree_counts_shared_weights_once():
    dense = nn.Dense(1000, 2)
    text = Page(nn.SequentialCell(dense, nn.BatchNorm1d(2), dense)._repr_html_()).text
    assert text.startswith("2,010 parameters (2,006 trainable)|SequentialCell|2,002 parameters|0: ")


def test_the_tools_are_not_loaded_until_used():
    source = """
import sys, sporeling as ms
net = ms.nn.Dense(1, 1)
ms.Model(net).train(1, ms.dataset.NumpySlicesDataset(ms.ops.ones((1, 1)).asnumpy()))
print([*sys.modules.keys() & {"sporeling.notebook", "IPython", "graphviz", "mpi4py"}])
"""
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "[]\n"
