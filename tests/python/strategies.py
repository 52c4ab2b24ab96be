"""Hypothesis strategies for operands: any shape, dtype and layout."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.typing import NDArray

from wick._foreign import LONG_NAMES

Array = NDArray[Any]
Shape = tuple[int, ...]

DTYPES = {name: np.dtype(long) for name, long in LONG_NAMES.items()}
FLOATS = ("f16", "bf16", "f32", "f64")
SIGNED = ("i8", "i16", "i32", "i64")
INTEGERS = (*SIGNED, "u8", "u16", "u32", "u64")


def is_float(dtype: np.dtype[Any]) -> bool:
    return "float" in dtype.name


def values(random: np.random.Generator, name: str, shape: Shape) -> Array:
    """Mostly ordinary values, among which are the dtype's edges."""
    dtype = DTYPES[name]
    if name == "bool":
        return np.asarray(random.random(shape) < 0.5)
    if is_float(dtype):
        limits = ml_dtypes.finfo(dtype)
        sizes = np.array([0, 1, np.inf, np.nan, limits.max, limits.smallest_subnormal], np.float64)
        edges, ordinary = np.concatenate([sizes, -sizes]), random.normal(0, 3, shape)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        edges = np.array([low, high, 0, 1, 2, 7, max(low, -1)], dtype)
        ordinary = random.integers(low, high, shape, dtype, endpoint=True)
    with np.errstate(all="ignore"):
        mixed = np.where(random.random(shape) < 0.25, random.choice(edges, shape), ordinary)
        return mixed.astype(dtype)


@st.composite
def laid_out(draw: st.DrawFn, x: Array, *, backwards: bool = True) -> Array:
    """The same values, in a view with its axes in any order, with gaps and at an offset."""
    order = draw(st.permutations(range(x.ndim)))
    steps = [draw(st.sampled_from([1, 1, 2, -1, -3] if backwards else [1, 1, 2])) for _ in order]
    shape = [x.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    offset = draw(st.integers(0, 3))
    whole = np.zeros(int(np.prod(shape)) + offset, x.dtype)[offset:].reshape(shape)
    index: Any = (*(slice(None, None, step) for step in steps), ...)
    view: Array = whole[index].transpose(np.argsort(order))
    view[...] = x
    return view


def broadcast_shapes(count: int) -> st.SearchStrategy[Sequence[Shape]]:
    """Many short axes or a few long ones, which reach past a vector's tail."""
    return st.one_of(
        arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=3),
        arrays.array_shapes(max_dims=2, min_side=2, max_side=150),
    ).flatmap(lambda shape: st.tuples(*[shapes_within(shape)] * count))


@st.composite
def shapes_within(draw: st.DrawFn, shape: Shape) -> Shape:
    if not draw(st.booleans()):
        return shape
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(draw(st.sampled_from([size, 1])) for size in kept)


@st.composite
def operands(draw: st.DrawFn, dtypes: Sequence[str], *, backwards: bool = True) -> list[Array]:
    """Arrays of these dtypes that broadcast together."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shapes = draw(broadcast_shapes(len(dtypes)))
    return [
        draw(laid_out(values(random, dtype, shape), backwards=backwards))
        for dtype, shape in zip(dtypes, shapes, strict=True)
    ]


def as_tensor(x: Array) -> torch.Tensor:
    """The same memory and layout. It goes by way of integers, since PyTorch refuses ml_dtypes."""
    return torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))


def as_array(x: torch.Tensor) -> Array:
    integers = x.view(getattr(torch, f"int{8 * x.element_size()}"))
    return integers.numpy().view(str(x.dtype).removeprefix("torch."))
