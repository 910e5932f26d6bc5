"""MindSpore names that programs import and that Sporeling does not provide.

Each imports, can be subclassed or named as a type, and raises NotImplementedError when called.
"""

import functools
from collections.abc import Callable
from typing import Any

# module -> reason -> names
REFUSED: dict[str, dict[str, str]] = {
    "sporeling._internals": {
        "it belongs to MindSpore's graph runtime": "MSContext init_exec_dataset ms_ctx_param",
    },
    "sporeling.context": {
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
    },
    "sporeling.runtime": {
        "each device has one stream, which programs do not manage": "Event Stream StreamCtx",
    },
    "sporeling": {
        "there are no parameter servers": "set_ps_context get_ps_context reset_ps_context",
        "Sporeling runs eagerly and has no graph to store; save a checkpoint instead": (
            "export load"
        ),
    },
}


@functools.cache
def _refusal(name: str, reason: str) -> type:
    def refuse(self: object, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"'{name}' is not provided: {reason}.")

    return type(name, (), {"__init__": refuse, "__doc__": f"Not provided: {reason}."})


def refused_names(module: str) -> Callable[[str], Any]:
    """Return the module-level `__getattr__` that serves the refused names of `module`."""

    def lookup(name: str) -> Any:
        for reason, names in REFUSED.get(module, {}).items():
            if name in names.split():
                return _refusal(name, reason)
        raise AttributeError(f"module '{module}' has no attribute '{name}'")

    return lookup
