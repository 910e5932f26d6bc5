"""The entry point that programs use to prepare a Model for the THOR optimizer."""

from typing import Any

from sporeling.train.model import Model

__all__ = ["ConvertModelUtils"]


class ConvertModelUtils:
    """Prepares a Model for THOR."""

    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: Any,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        amp_level: str = "O0",
        loss_scale_manager: Any = None,
        keep_batchnorm_fp32: bool = False,
    ) -> Model:
        """Return `model`: run eagerly, a second-order optimizer needs no loop of its own."""
        return model
