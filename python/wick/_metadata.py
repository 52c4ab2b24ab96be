"""A file's metadata as Python's values, and those as the C library takes them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from wick._core import Error
from wick._foreign import LONG_NAMES, SHORT_NAMES

if TYPE_CHECKING:
    from wick._files_core import _Item


class Nested(NamedTuple):
    """An array of arrays, as the bytes that GGUF has for them."""

    length: int
    data: bytes


def encode_name(what: str, name: object) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise Error(f"save: a {what} must be a string with no zero byte, not {name!r}")
    return encode(name)


def encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        raise Error(f"save: {text[:100]!r} has no form in UTF-8") from None


def value_of(item: _Item, keeps_dtypes: bool) -> Any:
    _, is_array, count, dtype, data = item
    if isinstance(data, tuple):
        return list(data) if is_array else data[0]
    if dtype is None:
        return Nested(count, data)
    import numpy as np

    numbers = np.frombuffer(data, LONG_NAMES[dtype])
    values = numbers if keeps_dtypes else numbers.tolist()
    return values if is_array else values[0]


def numbers_of(value: Any) -> Any:
    """Python's own numbers get the dtypes that llama.cpp expects, if they fit."""
    import numpy as np

    numbers = np.asarray(value)
    if hasattr(value, "dtype") or (numbers.ndim and numbers.size and hasattr(value[0], "dtype")):
        return numbers.astype(numbers.dtype.newbyteorder("="))
    if numbers.dtype.kind == "f" and (abs(numbers[np.isfinite(numbers)]) < 3e38).all():
        return numbers.astype(np.float32)
    usual = np.int32 if numbers.ndim or (numbers.dtype.kind == "i" and numbers < 0) else np.uint32
    if numbers.dtype.kind == "i" and (numbers.astype(usual) == numbers).all():
        return numbers.astype(usual)
    return numbers


def item_of(key: str, value: Any) -> _Item:
    name = encode_name("key", key)
    if isinstance(value, str):
        return name, False, 1, None, (encode(value),)
    if isinstance(value, Nested):
        return name, True, value.length, None, value.data
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return name, True, len(value), None, tuple(map(encode, value))
    try:
        numbers = numbers_of(value)
    except (ValueError, TypeError):
        numbers = None
    if numbers is None or numbers.ndim > 1 or numbers.dtype.name not in SHORT_NAMES:
        raise Error(f"save: the metadata {key!r} must be a string, a number or a list of either")
    return name, numbers.ndim == 1, numbers.size, SHORT_NAMES[numbers.dtype.name], numbers.tobytes()
