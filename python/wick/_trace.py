"""Traces: the parts of wick.span and wick.tracing that need not be quick."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wick import _core


def decorate(span: _core.span, function: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(function):
        raise _core.Error(f"span: it decorates functions, but was given {function!r}")
    pauses = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if any(test(function) for test in pauses):
        raise _core.Error(
            "span: a generator or a coroutine returns before it runs; "
            "use `with wick.span(...)` inside it, between the places where it pauses"
        )

    @functools.wraps(function)
    def spanned(*args: Any, **kwargs: Any) -> Any:
        with span:
            return function(*args, **kwargs)

    return spanned


@contextmanager
def tracing(path: str | os.PathLike[str], limit: int | None) -> Iterator[None]:
    if limit is not None and not 0 < limit < 2**63:
        raise _core.Error(f"tracing: limit is {limit}, but must be a positive number of bytes")
    _core.start_trace(path, limit or 0)
    try:
        yield
    finally:
        try:
            _core.stop_trace()
        except _core.Error as error:  # the block's own work has not failed
            warnings.warn(str(error), RuntimeWarning, stacklevel=3)
