"""Quantized weights whose columns are stored in another order, or among padding."""

import gc
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import wick
from support import refused

random = np.random.default_rng(21)


def normal(*shape: int) -> Any:
    return random.standard_normal(shape).astype("f")


def shuffled(length: int, stored: int) -> Any:
    return random.permutation(np.r_[np.arange(length), np.full(stored - length, -1)])


def gathered(x: Any, columns: Any) -> Any:
    return np.where(columns >= 0, x[..., columns], 0)


def weights(*rows: int, length: int = 83, stored: int = 96) -> tuple[Any, Any, Any]:
    """A weight with a map, the same blocks with none, and the map."""
    plain, columns = wick.quantize(normal(*rows, stored), "q4_1"), shuffled(length, stored)
    return wick.Quantized(plain.data, "q4_1", columns=columns), plain, columns


def test_it_is_the_weight_that_its_columns_make() -> None:
    q, plain, columns = weights(2, 5)
    assert (q.shape, q.nbytes, q.format) == ((2, 5, 83), plain.nbytes, "q4_1+map")
    assert q.format.unmapped is plain.format
    assert plain.format.columns is None
    assert q.format.columns == tuple(columns)
    values = wick.dequantize(q)
    assert np.array_equal(
        values[..., columns[columns >= 0]], wick.dequantize(plain)[..., columns >= 0]
    )
    assert np.array_equal(wick.dequantize(q[1, 1:4]), values[1, 1:4])
    assert np.array_equal(wick.index_select(q, np.array([4, 0]), 1), values[:, [4, 0]])


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("precision", [None, "f32"])
def test_a_product_is_that_of_the_gathered_x(rows: int, precision: Any) -> None:
    q, plain, columns = weights(37)
    x = normal(rows, 83)
    expected = wick.linear(gathered(x, columns), plain, precision=precision)
    assert np.array_equal(wick.linear(x, q, precision=precision), expected)
    assert np.array_equal(wick.linear(x, wick.pack(q), precision=precision), expected)


def test_the_map_goes_wherever_the_format_does() -> None:
    q = weights(4)[0]
    for copy in (
        pickle.loads(pickle.dumps(q)),
        wick.Quantized(torch.tensor(q.data), q.format),
        wick.Quantized.frombuffer(q.tobytes(), q.format, q.shape),
    ):
        assert np.array_equal(wick.dequantize(copy), wick.dequantize(q))
        assert copy.format in {q.format}
    assert q.format != weights(4)[0].format
    assert wick.Quantized.zeros((2, 83), q.format).data.shape == (2, 60)


def test_views_and_packed_weights_keep_the_map_alive() -> None:
    q, x = weights(20)[0], normal(83)
    expected, view, packed = wick.linear(x, q), q[:16], wick.pack(q)
    del q
    assert np.array_equal(wick.linear(x, view), expected[:16])
    del view
    gc.collect()
    _others = [weights(1) for _ in range(4)]  # whose maps would take the memory of a freed one
    assert np.array_equal(wick.linear(x, packed), expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (range(31), "a positive multiple of 32"),
        (range(64), "rows of 20 bytes, but the 64 entries of its column map take 40"),
        ([*range(31), 7], "entries 7 and 31 of the map both hold column 7"),
        ([*range(1, 32), -1], "entry 30 of the map is 31"),
        ([-1] * 32, "every entry of the map is -1"),
        (np.arange(32.0), "32-bit integers"),
        (np.arange(32).reshape(1, 32), "32-bit integers"),
        ([2**32, *range(1, 32)], "32-bit integers"),
        (5, "32-bit integers"),
    ],
)
def test_a_bad_map_is_refused(columns: Any, message: str) -> None:
    with refused(message):
        wick.Quantized(np.zeros((2, 20), np.uint8), "q4_1", columns=columns)


def test_what_cannot_follow_a_map_refuses_it() -> None:
    q, _, columns = weights(1, 1, 4, length=32, stored=32)
    x = normal(1, 1, 4, 32)
    with refused("quantize: out cannot have a column map"):
        wick.quantize(x, out=q)
    with refused("attention: k cannot have a column map"):
        wick.attention(x, q, x)
    with refused("has a column map already"):
        wick.Quantized(q.data, q.format, columns=columns)
    with refused("the column map is for rows of 32"):
        wick.Quantized.zeros((2, 64), q.format)


def test_a_file_refuses_a_map(tmp_path: Path) -> None:
    with refused("has a column map"):
        wick.save(tmp_path / "w.gguf", {"w": weights(2)[0]})


def test_a_trace_shows_the_map_and_the_stored_bytes(tmp_path: Path) -> None:
    q = weights(4)[0]
    with wick.tracing(tmp_path / "calls.json"):
        wick.linear(normal(83), q)
    events = json.loads((tmp_path / "calls.json").read_text())
    facts = next(event["args"] for event in events if event.get("name") == "linear")
    weight = facts["inputs"][1]
    assert "q4_1" in facts["kernels"]  # as WICK_OPS names it
    assert (weight["format"], weight["shape"], weight["extent"]) == ("q4_1+map", [4, 83], q.nbytes)
