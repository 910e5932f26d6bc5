"""A loaded model as a Cell."""

from collections.abc import Mapping
from typing import Any

from sporeling import _arguments as check
from sporeling import _core
from sporeling.common.parameter import Parameter
from sporeling.common.tensor import Tensor
from sporeling.nn.cell import Cell

# Which inputs of an operator are statistics or counters, which a file does not mark
_UNTRAINED = {"BatchNorm": (3, 4), "BatchNormExt": (3, 4), "Assign": (0,), "AssignAdd": (0,)}


def _untrained(graph: _core.Model) -> set[str]:
    found = set()
    for _, inputs, nodes in graph.graphs():
        names = dict(enumerate(inputs)) | {~n: x for n, x in enumerate(graph.parameter_names)}
        for number, (op, sources, _) in enumerate(nodes, len(inputs)):
            given = [names.get(source, "") for source in sources]
            if op in ("Load", "Cast", "Reshape") and given:
                names[number] = given[0]
            found |= {name for n, name in enumerate(given) if n in _UNTRAINED.get(op, ())}
    return found


class GraphCell(Cell):
    """Runs the graph from `load`. Its weights are Parameters, so it can be trained and saved.

    `params_init` gives other values by name. Whether dropout and batch norm act as in training was
    settled by the export, and `set_train` does not change it.

    >>> import os, tempfile
    >>> path = os.path.join(tempfile.mkdtemp(), "dense.mindir")
    >>> ms.export(nn.Dense(2, 1, has_bias=False), ops.ones((1, 2)), file_name=path)
    >>> net = nn.GraphCell(ms.load(path), {"weight": Tensor([[1.0, 10.0]])})
    >>> print(net(Tensor([[3.0, 4.0]])), net.trainable_params()[0].name)
    [[43.]] weight
    """

    def __init__(
        self,
        graph: _core.Model,
        params_init: Mapping[str, Tensor] | None = None,
        obf_random_seed: int | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(graph, _core.Model):
            found = type(graph).__name__
            raise TypeError(check.rule(self, f"'graph' must come from `load`, but got {found}"))
        check.unset(self, obf_random_seed=obf_random_seed is not None)
        given = check.typed(
            self, "params_init", {} if params_init is None else params_init, Mapping
        )
        for name, value in given.items():
            check.typed(
                self, f"params_init[{check.typed(self, 'a name', name, str)!r}]", value, Tensor
            )
        self.graph = graph
        self._keys: list[str] = []
        untrained = _untrained(graph)
        for name, stored in zip(graph.parameter_names, graph.parameters, strict=True):
            value = given.get(name, stored)
            if (value.shape, value.dtype) != (stored.shape, stored.dtype):
                wanted, found = (f"{x.dtype} of shape {x.shape}" for x in (stored, value))
                raise ValueError(check.rule(self, f"'{name}' must be {wanted}, but got {found}"))
            key = name
            while hasattr(self, key) or not key:
                key += "_"
            is_trained = stored.dtype.is_floating_point and name not in untrained
            self._store(key, Parameter(value, name, is_trained))
            self._keys.append(key)

    def construct(self, *inputs: object) -> Any:
        """Run the graph."""
        return self.graph.run(inputs, [vars(self)[key] for key in self._keys])
