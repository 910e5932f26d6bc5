"""Helpers that run while a library is being imported."""

import functools
import inspect
import logging
from collections.abc import Callable, Collection
from typing import ParamSpec, TypeVar

from sporeling import log
from sporeling._facade._checkparam import IN, check_isinstance, check_number, check_value_type

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Decorator = Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]
# Called with an argument's value and its name
_Rule = Callable[[object, str], object]


def _unchanged(function: _Result) -> _Result:
    """Return the function: it runs anew on every call, and is never compiled."""
    return function


_function_forbid_reuse = jit_forbidden_register = _unchanged


def _args_type_validator_check(*in_order: _Rule, **by_name: _Rule) -> _Decorator[..., object]:
    """Return a decorator that puts each given argument to its rule."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        signature = inspect.signature(function)
        rules = dict(zip(signature.parameters, in_order, strict=False)) | by_name

        @functools.wraps(function)
        def checked(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            for name, value in (signature.bind_partial(*args).arguments | kwargs).items():
                if name in rules and value is not None:
                    rules[name](value, name)
            return function(*args, **kwargs)

        return checked

    return decorate


def _valid_type_checks(types: Collection[type], class_name: str | None = None) -> _Rule:
    """Return the rule that a value is of one of `types`."""
    return lambda value, name: check_value_type(name, value, list(types), class_name)


def _valid_value_checks(types: Collection[object], class_name: str | None = None) -> _Rule:
    """Return the rule that a value is one of `types`."""
    return lambda value, name: check_number(name, value, types, IN, class_name)


def args_type_check(*in_order: type, **by_name: type) -> _Decorator[..., object]:
    """Return a decorator that requires these classes, or None, of a function's arguments."""

    def rule(kind: type) -> _Rule:
        def require(value: object, name: str) -> None:
            try:
                check_isinstance(name, value, kind)
            except ValueError as error:
                raise TypeError(*error.args) from None

        return require

    named = {name: rule(kind) for name, kind in by_name.items()}
    return _args_type_validator_check(*map(rule, in_order), **named)


def deprecated(
    version: str, substitute: str, use_substitute_name: bool = False
) -> _Decorator[..., object]:
    """Return a decorator that leaves a function as it is: old spellings stay here."""
    return _unchanged


def _get_logger() -> logging.Logger:
    """Return the standard logger behind `log`."""
    return log.logger


class _LogActionOnce:
    """Decorates functions, so that only the first call under `key` logs its warnings."""

    _called: set[str] = set()  # noqa: RUF012

    def __init__(self, logger: object, key: str, no_warning: bool = False) -> None:
        self.key, self.no_warning = key, no_warning

    def __call__(self, function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        def is_no_warning(record: logging.LogRecord) -> bool:
            return record.levelno != logging.WARNING

        @functools.wraps(function)
        def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            if self.no_warning or self.key in self._called:
                log.logger.addFilter(is_no_warning)
            self._called.add(self.key)
            try:
                return function(*args, **kwargs)
            finally:
                log.logger.removeFilter(is_no_warning)

        return call
