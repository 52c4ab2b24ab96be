"""Wick's kernels for NumPy arrays, PyTorch tensors and anything else that speaks DLPack.

Every op of the registry is an attribute, such as `wick.silu`, and `help` describes each one.
`wick.compile` gives ops of your own the same interface.
"""

# Every import here delays each user of the package, so the rest wait until they are needed.
import os

from wick import _core
from wick._core import Array, Error, Op, Packed, flush_trace, is_tracing, set_threads, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from contextlib import AbstractContextManager
    from typing import Any

    from wick._compile import Module, Sources

__version__ = _core.version
_ops = _core.builtins()
_homes = {  # of the names that are imported when first needed
    **dict.fromkeys(["Format", "Quantized", "get_formats", "pack", "quantize"], "_weights"),
    **dict.fromkeys(["Checkpoint", "get_checkpoints", "join"], "_checkpoints"),
    **dict.fromkeys(["TensorFile", "load", "save"], "_files"),
}
_ops.pop("quantize", None)  # it needs an output in the format, which the function makes
__all__ = ["Array", "Error", "Op", "Packed", "compile", "differentiable"]
__all__ += ["get_target", "get_threads", "set_threads"]
__all__ += ["deferred_errors", "synchronize"]
__all__ += ["flush_trace", "is_tracing", "span", "tracing"]


def compile(path: "str | os.PathLike[str]") -> "Module":
    """Builds a template file, or finds it in the cache. Its ops are attributes of the result."""
    from wick._compile import compile_file

    return compile_file(path)


def differentiable(op: Op, backward: "Op | None" = None) -> "Callable[..., Any]":
    """Makes a PyTorch custom op of an op and its backward, which for a built-in is NAME_backward.

    The result is called as the op is, and works with autograd and torch.compile.
    """
    from wick import _autograd

    return _autograd.differentiable(op, backward or _find(None, f"{op.__name__}_backward"))


def tracing(
    path: "str | os.PathLike[str]", *, limit: "int | None" = None
) -> "AbstractContextManager[None]":
    """Records every thread's calls during a `with` block, in a file of at most `limit` bytes."""
    from wick import _trace

    return _trace.tracing(path, limit)


def deferred_errors() -> "AbstractContextManager[None]":
    """Within a `with` block, GPU calls don't wait to check their data. `synchronize` raises."""
    from wick import _cuda

    return _cuda.deferred_errors()


def synchronize(array: "Any" = None) -> None:
    """Waits for an array's GPU, or for all that Wick has used, and raises any deferred error."""
    from wick import _cuda

    _cuda.synchronize(array)


def get_threads() -> int:
    """How many threads a call may use."""
    return _core.describe_context()[1]


def get_target() -> str:
    """The CPU target in use, such as "avx2". WICK_TARGET caps it."""
    return _core.describe_context()[0]


def _find(sources: "Sources | None", name: str) -> Op:
    if sources is None:
        return _ops[name] if name in _ops else __getattr__(name)
    from wick._compile import module_of

    op: Op = getattr(module_of(sources), name)
    return op


def _reduce(sources: "Sources | None", name: str) -> tuple[object, ...]:
    """How an op pickles: by its name, and a user's op with the text of its templates."""
    return _find, (sources, name)


def __getattr__(name: str) -> "Any":
    if name in _homes:
        from importlib import import_module

        return globals().setdefault(name, getattr(import_module(f"wick.{_homes[name]}"), name))
    reason = _core.why_missing(name) if name.isidentifier() else None
    raise AttributeError(reason or f"module 'wick' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_homes})


# From here on, names such as abs and round are ops.
globals().update(_ops)
__all__ += [*_homes, *_ops]
del TYPE_CHECKING
