"""Metrics against hand calculation, whole and in batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sporeling import Tensor, nn, train

SCORES = np.array([[0.7, 0.2, 0.1], [0.5, 0.4, 0.1], [0.1, 0.6, 0.3], [0.2, 0.3, 0.5]])
LABELS = np.array([0, 1, 1, 0])
HOT = np.eye(3)[LABELS]
PICKED = np.eye(3)[SCORES.argmax(1)]


@pytest.mark.parametrize(
    ("metric", "inputs", "expected"),
    [
        (nn.Accuracy(), (SCORES, LABELS), 0.5),
        (nn.Accuracy(), (SCORES, HOT), 0.5),
        (nn.Accuracy("multilabel"), (PICKED, HOT), 0.5),
        (nn.Top1CategoricalAccuracy(), (SCORES, LABELS), 0.5),
        (nn.TopKCategoricalAccuracy(2), (SCORES, LABELS), 0.75),
        (nn.Top5CategoricalAccuracy(), (np.tile(np.arange(6), (4, 1)), np.arange(4)), 0.75),
        (nn.Precision(), (SCORES, LABELS), [0.5, 1, 0]),
        (nn.Recall(), (SCORES, LABELS), [0.5, 0.5, 0]),
        (nn.F1(), (SCORES, LABELS), [0.5, 2 / 3, 0]),
        (nn.Fbeta(2), (SCORES, LABELS), [0.5, 5 / 9, 0]),
        (nn.ConfusionMatrix(3), (SCORES, LABELS), [[1, 0, 1], [1, 1, 0], [0, 0, 0]]),
        (nn.ConfusionMatrixMetric(metric_name="specificity"), (PICKED, HOT), [0.75]),
        (nn.MAE(), (SCORES[:, 0], LABELS), 2.3 / 4),
        (nn.MSE(), (SCORES[:, 0], LABELS), 1.59 / 4),
        (nn.Loss(), (SCORES[:, 0],), 1.5 / 4),
        (nn.Perplexity(), (SCORES, LABELS), (0.7 * 0.4 * 0.6 * 0.2) ** -0.25),
        (nn.get_metric_fn("acc").set_indexes([2, 0]), (LABELS, HOT, SCORES), 0.5),
        (
            nn.ROC(pos_label=0),
            (SCORES[:, 0], LABELS),
            [[0, 0, 0.5, 0.5, 1], [0, 0.5, 0.5, 1, 1], [1.7, 0.7, 0.5, 0.2, 0.1]],
        ),
    ],
)
def test_value(metric, inputs, expected):
    assert_allclose(metric(*inputs), expected)
    metric.clear()
    with pytest.raises(RuntimeError, match="no samples"):
        metric.eval()
    for part in slice(2), slice(2, 4):
        metric.update(*(Tensor(x[part]) for x in inputs))
    assert_allclose(metric.eval(), expected)


def test_others():
    assert_allclose(nn.Dice(1.0)([[1, 1, 0]], [[1, 0, 0]]), 0.5)
    assert_allclose(nn.CosineSimilarity()([[3.0, 4.0], [1.0, 0.0]]), [[0, 0.6], [0.6, 0]])
    assert nn.auc([0, 1, 3], [0, 2, 2]) == 5
    assert nn.metrics.metric.Metric is nn.Metric is train.Metric and "acc" in nn.names()
    with pytest.raises(ValueError, match="labels"):
        nn.Accuracy()(SCORES, LABELS[:3])
    with pytest.raises(ValueError, match="For 'MAE', the shapes must agree"):
        nn.MAE()(SCORES, LABELS)
    with pytest.raises(ValueError, match=r"For 'Perplexity', a class must be in \[0, 3\), not -1"):
        nn.Perplexity()(SCORES, LABELS - 1)
    assert_allclose(nn.Perplexity(-1)(SCORES, LABELS - 1), (0.5 * 0.1) ** -0.5)


def test_the_helpers_of_metrics_are_in_nn_too():
    assert isinstance(nn.get_metrics({"accuracy"})["accuracy"], nn.Accuracy)
    assert nn.rearrange_inputs is train.rearrange_inputs


def test_bleu_over_a_corpus():
    candidates, references = (
        [list("abcd"), list("xx")],
        [[list("abxdef"), list("bc")], [list("xy")]],
    )
    # 5 of 6 words and 2 of 4 pairs match. The nearest references have 6 + 2 words.
    brevity = np.exp(1 - 8 / 6)
    metric = nn.BleuScore(2)
    for pair in zip(candidates, references, strict=True):
        metric.update(*([x] for x in pair))
    assert metric.eval() == pytest.approx(brevity * np.sqrt(5 / 6 * 2 / 4))
    smooth = nn.get_metric_fn("bleu_score", 2, True)
    assert smooth(candidates, references) == pytest.approx(brevity * np.sqrt(6 / 7 * 3 / 5))
    assert nn.BleuScore(3)(candidates, references) == 0


@pytest.mark.parametrize(
    ("kind", "order"), [("euclidean", 2), ("taxicab", 1), ("chessboard", np.inf)]
)
def test_distances_between_outlines(kind, order):
    images = np.zeros((2, 9, 9), int)
    images[0, 1:4, 1:5] = images[1, 2:9, 3:8] = 2

    def outline(image):
        inner = np.pad(image, 1)
        sides = inner[2:, 1:-1] & inner[:-2, 1:-1] & inner[1:-1, 2:] & inner[1:-1, :-2]
        return np.argwhere(image & ~sides)

    gaps = np.linalg.norm(outline(images[0])[:, None] - outline(images[1]), order, -1)
    there, back = gaps.min(1), gaps.min(0)
    expected = {
        nn.HausdorffDistance(kind): back.max(),
        nn.HausdorffDistance(kind, 80.0, True): np.percentile(there, 80),
        nn.MeanSurfaceDistance(False, kind): there.mean(),
        nn.MeanSurfaceDistance(True, kind): (there.mean() + back.mean()) / 2,
        nn.RootMeanSquareDistance(True, kind): np.sqrt((np.mean(there**2) + np.mean(back**2)) / 2),
    }
    for metric, value in expected.items():
        assert metric(*images, 2) == pytest.approx(value)
        assert metric(images[0], images[1] * 0, 2) == np.inf
        with pytest.raises(ValueError, match="neither image has the class 1"):
            metric(*images, 1)


def test_occlusion_sensitivity():
    # Each pixel adds its own bit to the score, so a fall names the pixels that were covered.
    model = nn.SequentialCell(
        nn.Flatten(), nn.Dense(6, 1, Tensor([[1.0, 2, 4, 8, 16, 32]]), "zeros")
    )
    given = model, np.ones((1, 1, 2, 3), np.float32), Tensor([0])
    assert nn.OcclusionSensitivity(0.0, 1, 4)(*given).tolist() == [[1, 3, 6], [9, 27, 54]]
    assert nn.OcclusionSensitivity(-1.0, 1, b_box=[-1, -1, 1, 1, 1, -1])(*given).tolist() == [
        54,
        108,
    ]
