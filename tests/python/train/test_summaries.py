"""Event files, read back as TensorBoard frames and checks them."""

import io
import resource
import struct

import numpy as np
import pytest
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

import sporeling as ms
from sporeling import Tensor, nn, ops


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def recorded(folder):
    """Return the values by (tag, step)."""
    events = []
    for path in folder.glob("*tfevents*"):
        file = io.BytesIO(path.read_bytes())
        while length := file.read(8):
            assert file.read(4) == masked_crc32c(length)
            events.append(Event.FromString(body := file.read(*struct.unpack("<Q", length))))
            assert file.read(4) == masked_crc32c(body)
    assert events[0].file_version == "brain.Event:2"
    return {(value.tag, event.step): value for event in events for value in event.summary.value}


def test_primitives_and_added_values(tmp_path):
    with ms.SummaryRecord(tmp_path) as record:
        ms.grad(lambda x: ops.ScalarSummary()("損失", x * 2) or x)(Tensor(0.75))
        ops.HistogramSummary()("weights", Tensor([1.0, 2.0, 6.0, np.nan]))
        ops.ImageSummary()("image", ops.ones((1, 3, 2, 5)))
        ops.TensorSummary()("tensor", Tensor([[1, 2]]))
        record.record(7)
        record.add_value("scalar", "rate", Tensor([0.5], ms.bfloat16))
        record.record(8)
        with pytest.raises(ValueError, match="one number"):
            ops.ScalarSummary()("loss", ops.ones(2))
    values = recorded(tmp_path)
    assert (values["損失", 7].simple_value, values["rate", 8].simple_value) == (1.5, 0.5)
    histogram = values["weights", 7].histo
    assert (histogram.min, histogram.max, histogram.sum, sum(histogram.bucket)) == (1, 6, 9, 3)
    image = Image.open(io.BytesIO(values["image", 7].image.encoded_image_string))
    assert image.size == (5, 2) and np.min(image) == 255
    assert np.frombuffer(values["tensor", 7].tensor.tensor_content).tolist() == [1, 2]
    assert ("損失", 8) not in values


def test_collector(tmp_path):
    net = nn.Dense(1, 1, "zeros", has_bias=False)
    model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25), {"mae"})
    rows = ms.dataset.NumpySlicesDataset((np.ones((5, 1, 1), np.float32),) * 2)
    model.fit(1, rows, rows, callbacks=ms.SummaryCollector(str(tmp_path), 2))
    values = recorded(tmp_path)
    losses = {step: value.simple_value for (tag, step), value in values.items() if "loss" in tag}
    assert losses == {step: 0.25 ** (step - 1) for step in (1, 2, 4, 5)}
    assert values["weight/auto", 2].histo.max == 0.75
    assert values["eval/mae", 1].simple_value == 1 / 32


def test_each_tag_has_one_kind_and_a_tensor_has_a_dashboard(tmp_path):
    x = Tensor([[[[0.25]]]])
    for step, kinds in enumerate([["image", "tensor", "scalar"], ["histogram", "image"]]):
        with ms.SummaryRecord(tmp_path) as record:
            for kind in kinds:
                record.add_value(kind, "x", x)
            record.record(step)
    values = recorded(tmp_path)
    assert {key: value.WhichOneof("value") for key, value in values.items()} == {
        ("x", 0): "simple_value",
        ("x/image", 0): "image",
        ("x/tensor", 0): "tensor",
        ("x/text", 0): "tensor",
        ("x/histogram", 1): "histo",
        ("x/image", 1): "image",
    }
    shown = values["x/text", 0]
    assert shown.metadata.plugin_data.plugin_name == "text"
    assert b"[[[[0.25]]]]" in shown.tensor.string_val[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "numbers",
    [
        [-3e30] * 2,
        [0, 0],
        [1.7e308, -1.7e308, 0],
        [0, 5e-324],
        [1, 1 + 2e-16],
        [np.inf, np.nan],
        [],
    ],
)
def test_any_numbers_can_be_recorded(tmp_path, numbers):
    x = Tensor(np.float64(numbers))
    with ms.SummaryRecord(tmp_path, raise_exception=True) as record:
        record.add_value("histogram", "spread", x)
        record.add_value("tensor", "whole", x)
        if numbers:
            record.add_value("scalar", "first", x[0])
            record.add_value("image", "picture", x.reshape(1, 1, 1, -1))
        assert record.record(1)
    histogram = recorded(tmp_path)["spread", 1].histo
    assert sum(histogram.bucket) == histogram.num == np.isfinite(numbers).sum()
    assert list(histogram.bucket_limit) == sorted(set(histogram.bucket_limit))


@pytest.fixture
def room():
    """Sets the size past which no file can grow, or lifts it."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size=limits[0]: resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("free", [0, 500])
def test_recording_outlives_a_full_disk(tmp_path, room, free):
    def recorded_at(step, record):
        record.add_value("tensor", "x", ops.ones(100))
        return record.record(step)

    with pytest.warns(UserWarning, match="could not be written"):
        room(free)
        succeeded = recorded_at(1, record := ms.SummaryRecord(tmp_path))
        with pytest.raises(OSError):
            recorded_at(1, ms.SummaryRecord(tmp_path, raise_exception=True))
        room()
    assert not succeeded and recorded_at(2, record)
    assert set(recorded(tmp_path)) == {("x", 2), ("x/text", 2)}
