"""The floats that files hold and Wick has no dtype for, as ml_dtypes and PyTorch have them."""

from typing import Any

from wick._core import Error
from wick._foreign import torch_of

NUMPY_NAMES = {"f8e8m0": "float8_e8m0fnu", "f4e2m1": "float4_e2m1fn"}
TORCH_NAMES = {"f8e8m0": "float8_e8m0fnu", "f4e2m1": "float4_e2m1fn_x2"}
CODE_TYPES = {long: short for names in (NUMPY_NAMES, TORCH_NAMES) for short, long in names.items()}


def from_codes(name: str, codes: Any, code_type: str) -> Any:
    """Views the bytes of a file as their type. ml_dtypes takes a byte for each f4e2m1."""
    if torch := torch_of(codes):
        return codes.view(getattr(torch, TORCH_NAMES[code_type]))
    import numpy as np

    try:
        import ml_dtypes
    except ImportError:
        raise Error(
            f"load: {name} would be {code_type}, which NumPy has only with the package ml_dtypes"
        ) from None
    if code_type == "f4e2m1":
        *rows, length = codes.shape
        codes = np.stack([codes & 15, codes >> 4], -1).reshape(*rows, 2 * length)
        codes.flags.writeable = False
    return codes.view(getattr(ml_dtypes, NUMPY_NAMES[code_type]))


def to_codes(name: str, x: Any) -> tuple[Any, str | None]:
    """The bytes that a file has for x, and their type; or x and None, if it is of any other."""
    dtype, torch = getattr(x, "dtype", None), torch_of(x)
    long = str(dtype).removeprefix("torch.") if torch else getattr(dtype, "type", object).__name__
    code_type = CODE_TYPES.get(long)
    if not code_type:
        return x, None
    codes = x.view(torch.uint8 if torch else "u1")
    if torch or code_type != "f4e2m1":
        return codes, code_type
    if codes.ndim == 0 or codes.shape[-1] % 2:
        raise Error(f"save: {name} is f4e2m1, so its rows must have an even length")
    return codes[..., ::2] & 15 | codes[..., 1::2] << 4, code_type
