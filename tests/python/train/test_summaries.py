"""Event files, read back as TensorBoard frames and checks them."""

import io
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
