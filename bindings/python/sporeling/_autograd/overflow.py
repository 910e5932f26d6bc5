"""The overflow flag of a saturating device, which loss-scale cells clear and then read."""

import math
import threading
from collections.abc import Sequence

from sporeling import _core
from sporeling.common.sparse_tensor import held
from sporeling.common.tensor import Tensor


class _Flag(threading.local):
    watching = False
    raised = False

    def clear(self) -> None:
        """Lower the flag, and check the gradients that are computed until it is read."""
        self.watching, self.raised = True, False

    def check(self, gradients: Sequence[Tensor]) -> None:
        """Raise the flag if a gradient is not finite."""
        self.raised = self.raised or not all(
            _core.all(abs(held(g)) < math.inf, None, False) for g in gradients
        )

    def read(self) -> bool:
        """Stop checking, and return whether the flag has been raised since it was cleared."""
        self.watching = False
        return self.raised


flag = _Flag()
