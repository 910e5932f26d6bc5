"""Which parts of an input a model's score depends on."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from sporeling import _arguments as check
from sporeling.common.tensor import Tensor
from sporeling.nn.metrics.metric import Metric, _Batch, rearrange_inputs

_Model = Callable[[Tensor], Tensor]


class OcclusionSensitivity(Metric):
    """For each position of one image, how far the score of its class falls when that is covered.

    `pad_val` covers the positions from `margin` before it to `margin - 1` after it, on each axis.
    `b_box` lists a first and a last position to try on each axis, with -1 for the image's end. The
    model sees up to `n_batch` images at a time.

    >>> model = nn.Dense(3, 1, Tensor([[1.0, 2.0, 4.0]]))
    >>> nn.OcclusionSensitivity(margin=1)(model, ops.ones((1, 3)), Tensor(0)).round(3).tolist()
    [1.0, 3.0, 6.0]
    """

    def __init__(
        self,
        pad_val: float = 0.0,
        margin: int | Sequence[int] = 2,
        n_batch: int = 128,
        b_box: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.pad_val = check.number(self, "pad_val", pad_val)
        self.margin = check.typed(self, "margin", margin, int, list, tuple)
        self.n_batch = check.integer(self, "n_batch", n_batch, 1)
        self.b_box = check.typed(self, "b_box", b_box, list, tuple, type(None))
        self.clear()

    def clear(self) -> None:
        """Forget the image."""
        self._falls: np.ndarray | None = None

    @rearrange_inputs
    def update(self, *inputs: _Model | _Batch) -> None:
        """Take a model, a batch of one image and its class, in place of earlier ones."""
        if len(inputs) != 3:
            raise ValueError(check.rule(self, f"it takes 3 inputs, not {len(inputs)}"))
        model: _Model = check.function(self, "the model", inputs[0])  # type: ignore[assignment]
        images, labels = map(self._convert_data, inputs[1:])  # type: ignore[arg-type]
        check.one_of(
            self, "the numbers of images and classes", (len(images), labels.size), [(1, 1)]
        )
        sizes = images.shape[1:]
        box = self.b_box or [-1] * 2 * len(sizes)
        check.one_of(self, "the length of 'b_box'", len(box), [2 * len(sizes)])
        spans = [
            range(n)[max(first, 0) : None if last < 0 else last + 1]
            for n, first, last in zip(sizes, box[::2], box[1::2], strict=True)
        ]
        margins = np.broadcast_to(self.margin, len(sizes))

        def scores(batch: np.ndarray) -> np.ndarray:
            return self._convert_data(model(Tensor(batch)))[:, int(labels.item())]

        places, covered = itertools.product(*spans), []
        while some := list(itertools.islice(places, self.n_batch)):
            batch = images.repeat(len(some), 0)
            for image, place in zip(batch, some, strict=True):
                window = (slice(max(i - m, 0), i + m) for i, m in zip(place, margins, strict=True))
                image[tuple(window)] = self.pad_val
            covered.append(scores(batch))
        self._falls = (scores(images) - np.concatenate(covered)).reshape(list(map(len, spans)))

    def eval(self) -> np.ndarray:
        """Return the falls in the shape of the box, less its axes of size 1."""
        if self._falls is None:
            raise RuntimeError(check.rule(self, "there are no samples yet; call 'update' first"))
        return self._falls.squeeze()
