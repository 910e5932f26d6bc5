"""Optional dependencies, imported when a feature first needs them."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or raise an ImportError that names the extra which provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs '{module}'. Install it with: pip install 'sporeling[{extra}]'"
        ) from error
