"""NumPy arrays: viewed where they can be, and copied or refused where they cannot."""

import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import wick
from strategies import DTYPES, Array
from support import refused, run_python


def misaligned() -> Array:
    x = np.zeros(17, np.uint8)[1:].view(np.float32)
    x[:] = range(4)
    return x


def packed_field() -> Array:
    """Its first element is aligned, but its stride is 5 bytes."""
    x = np.zeros(4, [("value", "f4"), ("flag", "u1")])["value"]
    x[:] = range(4)
    return x


def swapped() -> Array:
    return np.arange(4, dtype=np.dtype("f4").newbyteorder())


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_kept(dtype: str) -> None:
    x = np.array([0, 1, 1]).astype(DTYPES[dtype])
    result = wick.copy(x)
    assert type(result) is np.ndarray
    assert (result.dtype, result.tolist()) == (x.dtype, [0, 1, 1])
    assert wick.cast(x, "i32").tolist() == [0, 1, 1]


@pytest.mark.parametrize("dtype", [np.longlong, np.ulonglong, np.intc, np.intp])
def test_other_spellings_of_a_dtype(dtype: Any) -> None:
    assert wick.add(np.ones(2, dtype), 1).tolist() == [2, 2]


@pytest.mark.parametrize(
    "dtype",
    ["c8", "g", "O", "U1", "S4", "M8[s]", "m8[s]", "V2", "i4,i4", "float8_e4m3fnuz", "int4"],
)
def test_a_dtype_that_wick_lacks_is_refused(dtype: str) -> None:
    with refused("copy: x is", "not one of Wick's dtypes"):
        wick.copy(np.zeros(2, dtype))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_views_are_not_copied(dtype: str) -> None:
    x = np.ones((512, 512), DTYPES[dtype])
    x.flags.writeable = False
    out = np.empty_like(x)
    tracemalloc.start()
    wick.add(x.T[::-1], np.broadcast_to(x[0], x.shape), out=out[:, ::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert (out == 2).all()


@pytest.mark.parametrize("make", [misaligned, packed_field, swapped])
def test_what_cannot_be_viewed_is_copied_in_and_refused_as_out(make: Any) -> None:
    x = make()
    result = wick.add(x, 1)
    assert (result.dtype, result.tolist()) == (np.float32, [1, 2, 3, 4])
    with refused("add: out is", "cannot be written in place"):
        wick.add(result, 1, out=x)
    assert x.tolist() == [0, 1, 2, 3]


def test_outputs_that_cannot_be_written() -> None:
    x = np.arange(4.0).reshape(2, 2)
    with refused("neg: out is read-only"):
        wick.neg(x, out=np.frombuffer(bytes(32)).reshape(2, 2))
    with refused("neg: out is a NumPy scalar"):
        wick.neg(x[0, 0], out=x[0, 0])
    with refused("add:", "out"):
        wick.add(x, x.T, out=x)
    assert x.tolist() == [[0, 1], [2, 3]]
    assert wick.add(x, x, out=x).tolist() == [[0, 2], [4, 6]]


def test_scalars_and_ranks() -> None:
    assert wick.neg(np.float32(2)) == np.array(-2, np.float32)
    assert wick.neg(np.ones((1,) * 8)).shape == (1,) * 8
    assert wick.neg(np.ones((3, 0))).shape == (3, 0)
    with refused("neg: x has 9 axes, but the most is 8"):
        wick.neg(np.ones((1,) * 9))


def test_subclasses(tmp_path: Path) -> None:
    mapped = np.memmap(tmp_path / "mapped", np.int32, "w+", shape=2)
    assert wick.add(mapped, 5, out=mapped) is mapped
    assert mapped.tolist() == [5, 5]
    with refused("neg: x is a masked array"):
        wick.neg(np.ma.masked_equal([1.0, 2.0], 2))


def test_a_result_follows_its_inputs_layout() -> None:
    channels_last = np.ones((2, 4, 5, 3), np.float32).transpose(0, 3, 1, 2)
    bias = np.ones((3, 1, 1), np.float32)
    assert wick.add(bias, channels_last).strides == channels_last.strides
    assert wick.neg(np.ones((4, 6))[::-1, ::2]).flags.c_contiguous


def test_too_large_a_result_is_an_error() -> None:
    with refused("neg: out"):
        wick.neg(np.broadcast_to(np.int8(1), (2**29, 2**29)))


def test_bf16_is_imported_when_first_made() -> None:
    code = "import numpy, wick; print(wick.cast(numpy.ones(1), 'bf16').dtype)"
    assert run_python(code) == "bfloat16\n"


def test_bf16_without_ml_dtypes_says_what_is_missing() -> None:
    code = """if 1:
        import sys, numpy, wick
        sys.modules["ml_dtypes"] = None
        try: wick.cast(numpy.ones(1), "bf16")
        except wick.Error as error: print(error)"""
    assert "cast: out would be bf16, which NumPy has only with the package ml" in run_python(code)
