"""Arrays that are not NumPy's: how to view them, which stream they are on, and how to make more.

The extension module calls these functions. It puts the op's and the operand's names before the
message of any Error.
"""

import sys
from typing import Any

from wick._core import Array, Error, dlpack_version
from wick._cuda import CUDA_DEVICES, load_wheels_nvrtc

DEFAULT_STREAM = 1  # what both DLPack and the driver call the legacy default stream

# The names that NumPy, ml_dtypes and PyTorch all use.
LONG_NAMES = {
    "bool": "bool",
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}


def dtype_name(dtype: object) -> str:
    """Wick's name for a dtype of NumPy's or PyTorch's."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    name = name.removeprefix("torch.").removesuffix("_")
    if name not in SHORT_NAMES:
        raise Error(f"is {dtype!r}, which is not one of Wick's dtypes")
    return SHORT_NAMES[name]


def torch_of(x: object) -> Any:
    """PyTorch, if x is one of its tensors; else None."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(x, torch.Tensor) else None


def checked_tensor(torch: Any, x: Any, is_output: bool) -> Any:
    """A tensor whose memory holds x's values, and nothing that would be lost with it."""
    if x.requires_grad:
        raise Error("requires grad: pass its detach(), or use wick.differentiable")
    if x.layout is not torch.strided or x.is_nested:
        raise Error(f"is {'nested' if x.is_nested else x.layout}, but must be dense")
    if not (x.is_cpu or x.is_cuda):
        raise Error(f"is on the device {x.device}, but must be on the CPU or on CUDA")
    if type(x) is not torch.Tensor and (
        type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    ):
        raise Error(f"is a {type(x).__name__}, whose values are not simply its memory")
    if torch.autograd.forward_ad.unpack_dual(x).tangent is not None:
        raise Error("has a tangent, which Wick does not carry forward; pass its primal")
    if x.is_neg():
        if is_output:
            raise Error("has its negative bit set, so it cannot be written in place")
        return x.resolve_neg()
    return x


def stream_of(x: Any, torch: Any) -> int | None:
    """The stream that the library of a CUDA array queues work on, if it says."""
    if torch:
        return int(torch.cuda.current_stream(x.device).cuda_stream) or DEFAULT_STREAM
    if isinstance(x, Array):
        return x.stream
    try:
        stream: int | None = x.__cuda_array_interface__.get("stream")
    except (AttributeError, TypeError, ValueError, RuntimeError):  # it lacks some dtypes too
        return None
    return stream or None


def capsule_of(x: Any, stream: int | None) -> object:
    try:
        return x.__dlpack__(stream=stream, max_version=dlpack_version)
    except TypeError:  # from before DLPack 1.0
        return x.__dlpack__() if stream is None else x.__dlpack__(stream=stream)


def export(x: Any, is_output: bool, stream: int) -> tuple[object, int, bool]:
    """A capsule of x, ready for use on the call's stream, which is 0 until an array chooses it.

    Also gives that stream, and whether the call must wait for its work to end. It must unless x's
    library uses the same stream, since DLPack orders only the work that came before.
    """
    torch = torch_of(x)
    if torch:
        x = checked_tensor(torch, x, is_output)
        if x.is_cpu:
            return torch.to_dlpack(x), stream, False
    elif not hasattr(x, "__dlpack__"):
        wanted = "an array" if is_output or isinstance(x, int | float) else "an array or a number"
        raise Error(f"must be {wanted}, not {type(x).__name__}")
    elif x.__dlpack_device__()[0] not in CUDA_DEVICES:
        return capsule_of(x, None), stream, False
    load_wheels_nvrtc()
    own = stream_of(x, torch)
    stream = stream or own or DEFAULT_STREAM
    capsule = torch.to_dlpack(x) if torch and own == stream else capsule_of(x, stream)
    return capsule, stream, own != stream


def allocate(
    like: Any, dtype: str, shape: tuple[int, ...], strides: tuple[int, ...]
) -> tuple[object, object] | None:
    """A new array of the same kind and its capsule, or None if Wick must allocate it."""
    torch = torch_of(like)
    if not torch:
        return None
    made = torch.empty_strided(
        shape, strides, dtype=getattr(torch, LONG_NAMES[dtype]), device=like.device
    )
    return made, torch.to_dlpack(made)


def package_of(thing: object) -> str:
    return str(getattr(thing, "__module__", None)).partition(".")[0]


def adopt(like: Any, result: Array) -> object:
    """A result as an array of the same library, if that can take one in."""
    if hasattr(like, "__array_namespace__"):
        convert = getattr(like.__array_namespace__(), "from_dlpack", None)
        return convert(result) if convert else result
    package = package_of(type(like))
    convert = getattr(sys.modules.get(package), "from_dlpack", None)
    return convert(result) if convert and package_of(convert) == package else result


def note_write(x: object) -> object:
    """Lets autograd notice that a tensor which it saved has been overwritten."""
    torch = torch_of(x)
    if torch:
        torch.autograd.graph.increment_version(x)
    return x
