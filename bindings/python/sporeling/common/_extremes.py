"""The result of `x.max(1)`: a pair in recent MindSpore releases, and just the values in 1.x."""

from collections.abc import Callable
from typing import Any


class Extremes(tuple[Any, Any]):
    """(values, indices). Where a pair makes no sense, as in arithmetic, it acts as the values.

    >>> values, indices = Tensor([[1, 5], [7, 2]]).max(1)
    >>> values.tolist(), indices.tolist()
    ([5, 7], [1, 0])
    """

    __slots__ = ()

    values = property(lambda self: self[0])
    indices = property(lambda self: self[1])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.values, name)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return self.values.__array__(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if isinstance(key, int | slice) else self.values[key]


def _on_values(name: str) -> Callable[..., Any]:
    def operator(self: Extremes, *other: Any) -> Any:
        if other and type(other[0]) is tuple:
            return getattr(tuple, name, lambda *_: NotImplemented)(self, *other)
        return getattr(self.values, name)(*other)

    return operator


for _name in "add sub mul truediv floordiv mod pow".split():
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Extremes, _method, _on_values(_method))
for _name in "lt le gt ge eq ne neg abs float int".split():
    setattr(Extremes, f"__{_name}__", _on_values(f"__{_name}__"))
