"""The word `lookup`, against NumPy's indexing."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

import wick
from support import command, refused

OPS = Path(__file__).parents[1] / "lookup_ops.lua"
LEVELS = np.array([-1, -0.5, -0.25, 0, 0.125, 0.25, 0.5, 1], np.float32)


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(OPS)


def entries(count: int, dtype: np.dtype[Any]) -> Any:
    def entry(i: int) -> float:
        mixed = (i * 0x1F3D5B79A3C5E7 + 2**63) % 2**64 - 2**63
        if dtype.kind == "f":
            return (mixed % 2001 - 1000) / 8
        if dtype.kind == "b":
            return mixed % 7 % 2
        factor = -1 if dtype.kind == "i" and i % 2 == 0 else 3 - i % 2
        return mixed % (1 << 8 * dtype.itemsize - 2) * factor

    return np.array([entry(i) for i in range(1, count + 1)], dtype)


@pytest.mark.parametrize("name", ["bool", "u8", "i16", "f16", "u32", "f32", "i64", "f64"])
@pytest.mark.parametrize("index_dtype", [np.uint8, np.int16, np.int64])
def test_an_index_is_clamped_to_the_table(ops: Any, name: str, index_dtype: Any) -> None:
    limits = np.iinfo(index_dtype)
    index = np.array([*range(-9, 730), 2**32 + 1, limits.min, limits.max]).astype(index_dtype)
    results = getattr(ops, "to_" + name)(index)
    for count, result in zip((1, 5, 16, 20, 100, 256, 700), results, strict=True):
        expected = entries(count, result.dtype)[index.astype(np.int64).clip(0, count - 1)]
        np.testing.assert_array_equal(result, expected)


def test_entries_keep_their_bits(ops: Any) -> None:
    table = np.array([-0.0, np.inf, np.nan, 0.1, 1e-45], np.float32)
    for index, places in (
        (np.array([False, True]), [0, 1]),
        (np.array([-128, 1, 2, 3, 4, 127], np.int8), [0, 1, 2, 3, 4, 4]),
        (np.array([3, 2**31, 2**32 - 1], np.uint32), [3, 4, 4]),
        (np.array([0, 2**32, 2**63], np.uint64), [0, 4, 4]),
    ):
        assert ops.special(index).tobytes() == table[places].tobytes()


def test_the_largest_table(ops: Any) -> None:
    index = np.arange(65536, dtype=np.uint16)
    np.testing.assert_array_equal(ops.largest(index), entries(65536, index.dtype))


def test_the_primitive_takes_the_low_bits(ops: Any) -> None:
    assert ops.wrapped(np.arange(-2, 6, dtype=np.int32)).tolist() == [30, 30, 10, 20] * 2


def test_rows_and_indexed_ops_have_tables(ops: Any) -> None:
    codes = np.random.default_rng(0).integers(0, 256, (30, 77), np.uint8)
    np.testing.assert_array_equal(ops.row_total(codes, axis=1), LEVELS[codes & 7].sum(1))
    halves = np.stack([codes >> 4, codes], -1).reshape(30, -1)
    np.testing.assert_array_equal(ops.unpack(codes), LEVELS[halves & 7])


def test_every_target_agrees_with_the_reference() -> None:
    assert " 0 failed" in command("check", OPS, "--samples", 2000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cast(x, f32), f32, { 1 }", "needs an integer index, but was given a traced f32"),
        ("x, { 1 }", "lookup needs a dtype"),
        ("x, f32, x", "needs a Lua list of numbers, but was given a traced u8"),
        ("x, f32, {}", "takes 1 to 65536 entries, but was given 0"),
        ("x, f32, { [0] = 1, 2 }", "has an entry 0"),
        ("x, f32, { 1, x }", "entry 2 is a traced u8"),
        ("x, u8, { 1, 256 }", "entry 2 is 256, which does not fit u8"),
    ],
)
def test_a_bad_table_is_refused(tmp_path: Path, arguments: str, message: str) -> None:
    path = tmp_path / "bad.lua"
    path.write_text(f"f = op {{ u8, function(x) return lookup({arguments}) end }}")
    with refused("bad.lua:1", message):
        wick.compile(path)
