"""Settings of MindSpore's search for a way to split a model. They change nothing here."""

from sporeling import _arguments as check

__all__ = ["get_algo_parameters", "reset_algo_parameters", "set_algo_parameters"]

_DEFAULTS = {
    "fully_use_devices": False,
    "elementwise_op_strategy_follow": False,
    "enable_algo_approxi": False,
    "algo_approxi_epsilon": 0.1,
    "tensor_slice_align_enable": False,
    "tensor_slice_align_size": 16,
}
_chosen: dict[str, float] = {}


def set_algo_parameters(**kwargs: float) -> None:
    """Remember settings of the search."""
    for name, value in kwargs.items():
        check.one_of("set_algo_parameters", "the option", name, _DEFAULTS)
        check.typed("set_algo_parameters", name, value, type(_DEFAULTS[name]))
    _chosen.update(kwargs)


def get_algo_parameters(attr_key: str) -> float:
    """Return a setting of the search."""
    check.one_of("get_algo_parameters", "attr_key", attr_key, _DEFAULTS)
    return _chosen.get(attr_key, _DEFAULTS[attr_key])


def reset_algo_parameters() -> None:
    """Restore the default settings of the search."""
    _chosen.clear()


def _set_multi_subgraphs(multi_subgraph: bool = True) -> None:
    """Accept a hint for the search."""
