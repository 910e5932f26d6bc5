"""The gradients of the losses. Each class has the attributes of the operator it derives from."""

# mypy takes the classes that `_primitive` makes for functions, which cannot be base classes.
# mypy: disable-error-code="valid-type, misc"

from sporeling import _core
from sporeling.common.tensor import Tensor
from sporeling.ops.losses import _classification_losses as classification
from sporeling.ops.losses import _losses as distance
from sporeling.ops.machinery._layer_support import pull_back
from sporeling.ops.primitive import _Described


def _of_prediction(op: _Described, dout: Tensor, x: Tensor, *others: Tensor | None) -> Tensor:
    def weighted(x: Tensor) -> Tensor:
        result = op._run(x, *others)
        # The gradient of a reduced loss may come with the shape (1,).
        return _core.mul(result[0] if isinstance(result, tuple) else result, dout)

    return pull_back(weighted, None, x)[0]


class BinaryCrossEntropyGrad(classification.BinaryCrossEntropy):
    """The gradient of the prediction in `BinaryCrossEntropy`."""

    def __call__(
        self, input: Tensor, target: Tensor, grad_output: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        return _of_prediction(self, grad_output, input, target, weight)


class SigmoidCrossEntropyWithLogitsGrad(classification.SigmoidCrossEntropyWithLogits):
    """The gradient of the logits in `SigmoidCrossEntropyWithLogits`."""

    def __call__(self, logits: Tensor, label: Tensor, dout: Tensor) -> Tensor:
        return _of_prediction(self, dout, logits, label)


class KLDivLossGrad(classification.KLDivLoss):
    """The gradient of the log-probabilities in `KLDivLoss`."""

    def __call__(self, grad: Tensor, x: Tensor, target: Tensor) -> Tensor:
        return _of_prediction(self, grad, x, target)


class NLLLossGrad(classification.NLLLoss):
    """The gradient of the log-probabilities in `NLLLoss`."""

    def __call__(
        self,
        logits: Tensor,
        loss_grad: Tensor,
        labels: Tensor,
        weight: Tensor,
        total_weight: Tensor,
    ) -> Tensor:
        each = classification.NLLLoss("none", self.ignore_index)
        dout = loss_grad / total_weight if self.reduction == "mean" else loss_grad
        return _of_prediction(each, dout, logits, labels, weight)


class SmoothL1LossGrad(distance.SmoothL1Loss):
    """The gradient of the prediction in `SmoothL1Loss`."""

    def __call__(self, prediction: Tensor, target: Tensor, dout: Tensor) -> Tensor:
        return _of_prediction(self, dout, prediction, target)


class SoftMarginLossGrad(distance.SoftMarginLoss):
    """The gradient of the prediction in `SoftMarginLoss`."""

    def __call__(self, predict: Tensor, label: Tensor, dout: Tensor) -> Tensor:
        return _of_prediction(self, dout, predict, label)


class MultiMarginLossGrad(distance.MultiMarginLoss):
    """The gradient of the scores in `MultiMarginLoss`."""

    def __call__(
        self, y_grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None = None
    ) -> Tensor:
        return _of_prediction(self, y_grad, x, target, weight)


class MultilabelMarginLossGrad(distance.MultilabelMarginLoss):
    """The gradient of the scores in `MultilabelMarginLoss`."""

    def __call__(self, y_grad: Tensor, x: Tensor, target: Tensor, is_target: Tensor) -> Tensor:
        return _of_prediction(self, y_grad, x, target)
