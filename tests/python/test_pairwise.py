"""Pairwise ops against NumPy, on the CPU target in use, or with WICK_ON_GPU on the emulator.

The floats are small whole numbers, so that every order of adding them gives the same bits.
"""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import wick
from support import refused

Array = NDArray[Any]
ON_GPU = "WICK_ON_GPU" in os.environ
TILED = {"blocks", "direct", "dots", "tiles"}

# Rows, depth and columns: for dot products, for tiles, for either transposed, and for a depth that
# is taken in several parts.
SHAPES = [(3, 301, 21), (35, 37, 70), (41, 45, 2), (2, 4201, 5)]
if not ON_GPU:
    SHAPES += [(1, 33, 300), (8, 64, 9), (15, 7, 23), (13, 100, 131), (70, 2100, 83)]


def total(terms: Array) -> Array:
    return np.asarray(terms.sum(-1, dtype=np.float64))


def hashed(terms: Array, start: int) -> Array:
    result = np.full(terms.shape[:-1], start, np.uint32)
    for term in np.moveaxis(terms, -1, 0):
        result = result * np.uint32(31) + term
    return result


def differing_bits(x: Array, y: Array) -> Array:
    return total(np.unpackbits(np.ascontiguousarray(x ^ y).view(np.uint8), axis=-1))


DEFINITIONS: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "squared": ("f2 f4 f8", lambda x, y: total((x - y) ** 2)),
    "chebyshev": ("f4", lambda x, y: abs(x - y).max(-1)),
    "least_sum": ("f4 i2", lambda x, y: (x + y).min(-1)),
    "greatest_difference": ("f4", lambda x, y: (x - y).max(-1)),
    "hamming": ("u1 i2 u8", differing_bits),
    "shifted": ("f4", lambda x, y: total(abs(x - 2 * y + (2 + x.shape[-1])))),
    "count_below": ("f4", lambda x, y: total(x < y)),
    "hash": ("u4", lambda x, y: hashed(x - y, 2)),
}
CASES = [(name, dtype) for name, (dtypes, _) in DEFINITIONS.items() for dtype in dtypes.split()]


def draw(*shape: int, dtype: str = "f4", most: int = 2) -> Array:
    random = np.random.default_rng(shape)
    if dtype[0] == "f":
        return random.integers(-most, most + 1, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, np.dtype(dtype), endpoint=True)


def expected(name: str, x: Array, y: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return DEFINITIONS[name][1](x[..., :, None, :], y[..., None, :, :])


def layouts(x: Array) -> Iterator[Array]:
    yield x
    yield np.asfortranarray(x)
    yield np.repeat(x[..., ::-1], 2, -1)[..., ::-2]


class Ops:
    """Calls an op on the device under test, and keeps what the trace says of that call."""

    def __init__(self, trace: Path) -> None:
        self.module, self.trace = wick.compile(Path(__file__).with_name("pairwise_ops.lua")), trace
        self.facts: dict[str, Any] = {}

    def general(self, name: str, *inputs: Array, **options: Any) -> Array:
        given: list[Any] = list(inputs)
        if ON_GPU:
            from stand_in import Tensor

            given = [Tensor(x, 0) for x in inputs]
        with wick.tracing(self.trace):
            result = getattr(self.module, name)(*given, **options)
        events = json.loads(self.trace.read_text())
        self.facts = next(event["args"] for event in events if event.get("name") == name)
        return np.from_dlpack(result, device="cpu")

    def tiled(self, name: str, *inputs: Array, **options: Any) -> Array:
        result = self.general(name, *inputs, **options)
        assert self.facts["variant"] in TILED, self.facts
        return result


@pytest.fixture(scope="module")
def ops(tmp_path_factory: pytest.TempPathFactory) -> Ops:
    return Ops(tmp_path_factory.mktemp("trace") / "calls.json")


def assert_same(result: Array, wanted: Array) -> None:
    np.testing.assert_array_equal(result, wanted.astype(result.dtype), strict=True)


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_tiles_give_what_the_definition_does(ops: Ops, name: str, dtype: str) -> None:
    most = 2 if name in {"squared", "shifted", "count_below"} else 10000
    for rows, depth, columns in SHAPES:
        x, y = (
            draw(rows, depth, dtype=dtype, most=most),
            draw(columns, depth, dtype=dtype, most=most),
        )
        wanted = expected(name, x, y)
        assert_same(ops.tiled(name, x, y), wanted)
        for a in [] if ON_GPU else layouts(x):
            for b in layouts(y):
                assert_same(ops.tiled(name, a, b), wanted)


@pytest.mark.parametrize("name", ["greatest_difference", "hash"])
@pytest.mark.parametrize("rows", [1, 4, 36])
def test_factors_may_lie_along_their_lines(ops: Ops, name: str, rows: int) -> None:
    dtype, (depth, columns) = DEFINITIONS[name][0], (75, 44) if ON_GPU else (1500, 1100 // rows)
    x, y = draw(depth, rows, dtype=dtype, most=9999).T, draw(depth, columns, dtype=dtype).T
    assert_same(ops.tiled(name, x, y), expected(name, x, y))


def test_groups_broadcast(ops: Ops) -> None:
    x, y = draw(2, 1, 9, 40), draw(3, 50, 40)
    assert_same(ops.tiled("shifted", x, y), expected("shifted", x, y))
    assert_same(ops.tiled("shifted", x, y, p=-5), expected("shifted", x - 7, y))


@pytest.mark.parametrize("name", ["squared", "chebyshev", "least_sum", "greatest_difference"])
@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES[:4])
def test_nan_wins_wherever_it_is(ops: Ops, name: str, rows: int, depth: int, columns: int) -> None:
    x, y = draw(rows, depth), draw(columns, depth)
    x[0, 0], y[-1, -1], x[-1, depth // 2], y[0, depth // 2] = np.nan, -np.nan, np.inf, np.inf
    assert_same(ops.tiled(name, x, y), expected(name, x, y))


@pytest.mark.parametrize(("rows", "depth", "columns"), SHAPES[:2])
def test_minus_zero_is_below_zero(ops: Ops, rows: int, depth: int, columns: int) -> None:
    x, y = np.zeros((rows, depth), "f4"), np.zeros((columns, depth), "f4")
    x[1, 20] = -0.0
    is_second = np.arange(rows)[:, None].repeat(columns, 1) == 1
    assert_same(np.signbit(ops.tiled("least_sum", x, -y)), is_second)
    assert_same(np.signbit(ops.tiled("greatest_difference", -x, y)), ~is_second)


@pytest.mark.skipif(ON_GPU, reason="the stand-in has no empty tensors")
def test_no_terms_leave_the_identity(ops: Ops) -> None:
    x, y = draw(9, 0), draw(20, 0)
    assert_same(ops.general("least_sum", x, y), np.full((9, 20), np.inf))
    assert_same(ops.tiled("nearest", x, y, epilogue=wick.neg), np.full((9, 20), -np.inf))


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (5, 7, 3), (900, 3, 4)])
def test_thin_matrices_need_no_tiles(ops: Ops, rows: int, depth: int, columns: int) -> None:
    x, y = draw(rows, depth), draw(columns, depth)
    assert_same(ops.general("squared", x, y), expected("squared", x, y))
    assert ops.facts["variant"] not in TILED
    assert "slow" not in ops.facts


def test_one_operand_may_be_both_factors(ops: Ops) -> None:
    x = draw(37, 50, most=1000)
    assert_same(ops.tiled("lead", x), (x[None] - x[:, None]).min(-1))


def test_a_window_may_slide(ops: Ops) -> None:
    patterns, x = draw(20, 9, most=1000), draw(100, most=1000)
    windows = sliding_window_view(x, 9)[::2, ::-1]
    assert_same(ops.tiled("mismatch", patterns, x), (patterns[:, None] - windows).max(-1))


def test_a_window_may_have_several_loops(ops: Ops) -> None:
    x, y = draw(11, 9, 5, dtype="u4"), draw(40, 9, 5, dtype="u4")
    terms = (x[:, None] ^ y).reshape(11, 40, 45)
    turned = [np.ascontiguousarray(each.swapaxes(1, 2)).swapaxes(1, 2) for each in (x, y)]
    for inputs in (x, y), turned:
        assert_same(ops.tiled("image_sum", *inputs), terms.sum(-1))
        assert_same(ops.general("image_hash", *inputs), hashed(terms, 0))
        assert "the order of only one loop" in ops.facts["slow"]
    assert_same(ops.general("image_sum", x, turned[1]), terms.sum(-1))
    assert "not evenly spaced" in ops.facts["slow"]


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (5, 7, 3), (35, 37, 70)])
def test_an_epilogue_gets_the_totals(ops: Ops, rows: int, depth: int, columns: int) -> None:
    x, y = draw(rows, depth, most=1000), draw(columns, depth, most=1000) + 1
    wanted = np.sqrt(abs(x[:, None] - y).min(-1))
    assert_same(ops.tiled("nearest", x, y, epilogue=wick.sqrt), wanted)


@pytest.mark.skipif(ON_GPU, reason="a GPU reports it later")
def test_a_short_factor_is_refused(ops: Ops) -> None:
    with refused("squared: the index 39 is out of range for axis 1 of y"):
        ops.general("squared", draw(9, 40), draw(20, 39))


@pytest.mark.skipif(ON_GPU, reason="threads are the CPU's")
@pytest.mark.parametrize("rows", [2, 150])
def test_no_bit_depends_on_the_threads(ops: Ops, rows: int) -> None:
    random = np.random.default_rng(rows)
    x, y = random.random((rows, 3000), np.float32), random.random((700, 3000), np.float32)
    results = []
    for threads in (1, 3, 0):
        wick.set_threads(threads)
        results.append(ops.tiled("squared", x, y))
    assert_same(results[1], results[0])
    np.testing.assert_allclose(results[0][:2], expected("squared", x[:2].astype("f8"), y), 1e-5)
