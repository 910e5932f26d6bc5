"""mindcv, mindyolo and mindocr: a small model of each trains, is evaluated and exports."""

import checks
import mindspore as ms
import numpy as np
import onnxruntime
from mindspore import dataset, nn

# It warns of each float16 constant that it cannot fold.
onnxruntime.set_default_logger_severity(3)
RANDOM = np.random.default_rng(0)


def first(outputs):
    return outputs[0] if isinstance(outputs, tuple | list) else outputs


def exports(network, x):
    """Require that MindIR and ONNX files give the network's result, on other inputs than traced."""
    network.set_train(False)
    wanted = first(network(x)).asnumpy()
    for kind in "MINDIR", "ONNX":
        ms.export(network, ms.ops.ones_like(x), file_name="model", file_format=kind)
    replayed = first(nn.GraphCell(ms.load("model.mindir"))(x)).asnumpy()
    session = onnxruntime.InferenceSession("model.onnx")
    elsewhere = session.run(None, {session.get_inputs()[0].name: x.asnumpy()})[0]
    for found in replayed, elsewhere:
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-3)
    return "MindIR and ONNX agree"


class Losses(ms.Callback):
    def __init__(self):
        self.values = []

    def on_train_step_end(self, run_context):
        self.values.append(first(run_context.original_args().net_outputs).item())


def classifier():
    import mindcv
    from mindcv.utils import create_trainer

    ms.set_seed(0)
    labels = np.arange(16, dtype=np.int32) % 4
    images = RANDOM.normal(size=(4, 3, 32, 32))[labels] + RANDOM.normal(size=(16, 3, 32, 32)) / 4
    rows = dataset.NumpySlicesDataset((images.astype(np.float32), labels), ["image", "label"])
    network = mindcv.create_model("mobilenet_v2_035_96", num_classes=4)
    optimizer = mindcv.create_optimizer(network.trainable_params(), "adamw", 2e-3)
    options = {"amp_level": "O0", "amp_cast_list": None, "loss_scale_type": "fixed"}
    trainer = create_trainer(network, mindcv.create_loss("CE"), optimizer, {"accuracy"}, **options)
    # The moving statistics of its batch norms take up to 150 steps to catch up with the weights.
    trainer.train(200, rows.batch(16), [losses := Losses()], dataset_sink_mode=False)
    accuracy = trainer.eval(rows.batch(16), dataset_sink_mode=False)["accuracy"]
    assert accuracy == 1, accuracy
    result = f"{checks.learned(losses.values)}; accuracy {accuracy}"
    return f"{result}; {exports(network, ms.Tensor(images[:2], ms.float32))}"


def detector():
    from mindyolo import models
    from mindyolo.utils import metrics, train_step_factory
    from mindyolo.utils.config import Config

    ms.set_seed(0)
    halving = [[-1, 1, "ConvNormAct", [width, 3, 2]] for width in (8, 16, 16)]
    neck = [
        [-1, 1, "C2f", [16, True]],
        [-1, 1, "ConvNormAct", [32, 3, 2]],
        [-1, 1, "SPPF", [32, 5]],
    ]
    joined = [[-1, 1, "Upsample", [None, 2, "'nearest'"]], [[-1, 3], 1, "Concat", [1]]]
    layout = {"stride": [8, 16], "reg_max": 16, "depth_multiple": 1, "width_multiple": 1}
    layout["backbone"] = halving + neck
    layout["head"] = [*joined, [[7, 5], 1, "YOLOv8Head", ["nc", "reg_max", "stride"]]]
    network = models.create_model("yolov8", Config(layout), num_classes=2)
    # Each image has one bright square: its image, class, centre and size.
    boxes = np.array([[[0, 0, 0.375, 0.375, 0.5, 0.5]], [[1, 1, 0.625, 0.5, 0.5, 0.5]]], np.float32)
    corners = 64 * np.hstack([boxes[:, 0, 2:4] + side * boxes[:, 0, 4:] / 2 for side in (-1, 1)])
    images = RANDOM.uniform(0, 0.2, (2, 3, 64, 64)).astype(np.float32)
    for index, (left, top, right, bottom) in enumerate(corners.astype(int)):
        images[index, index, top:bottom, left:right] = 1
    images = ms.Tensor(images)
    loss = models.create_loss("YOLOv8Loss", box=7.5, cls=0.5, dfl=1.5, stride=[8, 16], nc=2)
    step = train_step_factory.create_train_step_fn(
        *("detect", network.set_train(), loss, nn.Adam(network.trainable_params(), 5e-3), 1),
        scaler=train_step_factory.get_loss_scaler("static"),
        reducer=train_step_factory.get_gradreducer(False, None),
        ms_jit=True,
    )
    losses = [step(images, ms.Tensor(boxes))[0].item() for _ in range(200)]
    predictions = first(network.set_train(False)(images)).asnumpy()
    best = np.array(
        [found[0] for found in metrics.non_max_suppression(predictions, conf_free=True)]
    )
    assert best[:, 5].tolist() == [0, 1] and np.abs(best[:, :4] - corners).max() < 4, best
    return f"{checks.learned(losses)}; both boxes found; {exports(network, images)}"


def reader():
    from mindocr import build_loss, build_metric, build_model, build_postprocess
    from mindocr.utils.model_wrapper import NetWithLossWrapper
    from mindocr.utils.train_step_wrapper import TrainOneStepWrapper

    ms.set_seed(0)
    network = build_model(
        {
            "backbone": {"name": "rec_vgg7"},
            "neck": {"name": "RNNEncoder", "hidden_size": 32},
            "head": {"name": "CTCHead", "out_channels": 37},
        },
        amp_level="O0",
    )
    texts = ["042", "137", "905", "268"]
    glyphs = RANDOM.normal(size=(10, 3, 32, 16)).astype(np.float32)
    labels = np.array([[int(digit) for digit in text] for text in texts], np.int32)
    images = ms.Tensor(np.stack([np.concatenate(glyphs[row], -1) for row in labels]))
    loss = build_loss("CTCLoss", pred_seq_len=11, max_label_len=3, batch_size=4)
    rates = {network.backbone: 3e-4, network.neck: 3e-3, network.head: 5e-2}
    optimizer = nn.Adam(
        [{"params": part.trainable_params(), "lr": lr} for part, lr in rates.items()]
    )
    step = TrainOneStepWrapper(NetWithLossWrapper(network, loss), optimizer, ms.Tensor(1.0))
    losses = [step.set_train()(images, ms.Tensor(labels))[0].item() for _ in range(150)]
    decode = build_postprocess({"name": "RecCTCLabelDecode"})
    metric = build_metric({"name": "RecMetric"})
    metric.update(read := decode(network.set_train(False)(images)), np.array(texts))
    accuracy = metric.eval()["acc"]
    assert accuracy > 0.999, (read, losses[::10])
    return f"{checks.learned(losses)}; accuracy {accuracy:.2f}; {exports(network, images)}"


checks.run({"mindcv": classifier, "mindyolo": detector, "mindocr": reader})
