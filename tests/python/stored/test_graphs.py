"""Models that MindSpore wrote run here."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import sporeling as ms
from stored import graphs

FOLDER = Path(__file__).parent / "mindspore"
releases = pytest.mark.parametrize("release", ["2.0", "2.10"])


@releases
def test_a_loop_with_a_branch_and_a_side_effect(release):
    net = ms.nn.GraphCell(ms.load(FOLDER / f"loop-{release}.mindir"))
    found = [[y.tolist() for y in net(ms.Tensor(x))] for x in ([40.0, 50.0], [70.0, -250_000.0])]
    # The second call turns more often than calls may nest.
    assert found == [[[-45, -55], 0, 5], [[250_170, -249_970], 5, 125_020]]
    assert net.trainable_params() == []


@releases
def test_layers_and_their_gradients(release):
    loaded, x = (
        ms.nn.GraphCell(ms.load(FOLDER / f"layers-{release}.mindir")),
        graphs.floats(2, 2, 8, 8),
    )
    found = []
    for net in loaded, graphs.layers():
        weights = sorted(net.trainable_params(), key=lambda weight: weight.name)
        value, gradients = ms.value_and_grad(lambda x, net=net: net(x)[:, 0], None, weights)(
            ms.Tensor(x**2)
        )
        found.append([value, *gradients])
    for actual, expected in zip(*found, strict=True):
        assert_allclose(actual.asnumpy(), expected.asnumpy(), 1e-3, 1e-6)
