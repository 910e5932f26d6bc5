"""The entry point that programs use to prepare a Model for the THOR optimizer."""

from sporeling import _arguments as check
from sporeling.nn.cell import Cell
from sporeling.train.model import Model

__all__ = ["ConvertModelUtils", "ConvertNetUtils"]


class ConvertNetUtils:
    """Prepares a network for THOR.

    >>> ms.train.ConvertNetUtils().convert_to_thor_net(nn.Dense(2, 1))
    """

    def convert_to_thor_net(self, net: Cell) -> None:
        """Leave `net` as it is: `nn.thor` measures the ordinary layers too."""
        check.typed(self, "net", net, Cell)


class ConvertModelUtils:
    """Prepares a Model for THOR."""

    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: Cell,
        loss_fn: object = None,
        optimizer: Cell | None = None,
        metrics: object = None,
        amp_level: str = "O0",
        loss_scale_manager: object = None,
        keep_batchnorm_fp32: bool = False,
    ) -> Model:
        """Return `model`: run eagerly, a second-order optimizer needs no loop of its own."""
        return model
