"""Every quantized type of GGUF, against the `gguf` package."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest

import wick
from blocks import random_blocks

# The package's table has 40 bytes for q8_1, from before ggml made halves of its two floats.
SIZES = {**gguf.GGML_QUANT_SIZES, gguf.GGMLQuantizationType.Q8_1: (32, 36)}
KINDS = {kind.name.lower(): kind for kind, (block, _) in SIZES.items() if block > 1}
every_type = pytest.mark.parametrize("name", KINDS)

# Those that the package cannot decode, from a block to a row.
DEFINITIONS = {
    "q8_1": lambda b: b[:, :2].view("f2").astype("f") * b[:, 4:].view("i1"),
    "q8_k": lambda b: b[:, :4].view("f") * b[:, 4:260].view("i1"),
    "q1_0": lambda b: (
        b[:, :2].view("f2").astype("f")
        * (2 * np.unpackbits(b[:, 2:], axis=1, bitorder="little").astype("f") - 1)
    ),
}


def decoded(data: Any, name: str) -> Any:
    blocks = data.reshape(-1, SIZES[KINDS[name]][1])
    with np.errstate(all="ignore"):
        values = DEFINITIONS.get(name, lambda b: gguf.dequantize(b, KINDS[name]))(blocks)
    return values.reshape(*data.shape[:-1], -1)


def without_bias(data: Any, name: str) -> Any:
    blocks = data.reshape(-1, SIZES[KINDS[name]][1]).copy()
    if at := {"q4_1": 2, "q5_1": 2, "q2_k": 82, "q4_k": 2, "q5_k": 2}.get(name):
        blocks[:, at : at + 2] = 0
    return blocks.reshape(data.shape)


def test_the_formats_have_ggufs_numbers_and_sizes() -> None:
    found = {
        name: (each.gguf_type, each.block, each.block_bytes)
        for name, each in wick.get_formats().items()
        if each.gguf_type is not None
    }
    assert found == {name: (kind, *SIZES[kind]) for name, kind in KINDS.items()}
    assert list(found) == sorted(found)


@every_type
def test_random_blocks_decode_to_the_same_bits(name: str) -> None:
    """There are enough to have each entry of a codebook of 2,048 about fifteen times."""
    data = np.random.default_rng(1).integers(0, 256, (1000, SIZES[KINDS[name]][1]), np.uint8)
    expected = decoded(data, name)
    is_valid = np.isfinite(expected).all(axis=1)
    assert is_valid.sum() > 900
    found = wick.dequantize(wick.Quantized(data[is_valid], name))
    np.testing.assert_array_equal(found.view("u4"), expected[is_valid].view("u4"))


@every_type
@pytest.mark.parametrize("rows", [1, 3, 14])
def test_products_keep_to_their_bound(name: str, rows: int) -> None:
    """Each block of x is of whole numbers up to 127, which rounding to 8 bits keeps."""
    weight = random_blocks(wick.get_formats()[name], 21, 512)
    x = np.random.default_rng(rows).integers(-127, 128, (rows, 512)).astype("f")
    x[:, ::16] = 127
    values = decoded(weight.data, name).astype("d")
    scaled = decoded(without_bias(weight.data, name), name)
    sizes = np.abs(scaled) + np.abs(scaled - values)
    bound = (2 * 512 / weight.format.block + 24) * 2.0**-24 * (np.abs(x) @ sizes.T)
    plain, packed = wick.linear(x, weight), wick.linear(x, wick.pack(weight))
    assert (np.abs(plain - x @ values.T) <= bound).all()
    np.testing.assert_array_equal(packed, plain)


def test_a_file_with_every_type_opens(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(gguf.GGML_QUANT_SIZES, KINDS["q8_1"], SIZES[KINDS["q8_1"]])
    writer, written = gguf.GGUFWriter(tmp_path / "all.gguf", "test"), {}
    for kind, (block, size) in SIZES.items():
        written[kind] = np.random.default_rng(kind).integers(0, 60, (3, 256 // block * size), "B")
        writer.add_tensor(kind.name, written[kind], raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    tensors = wick.load(tmp_path / "all.gguf")
    for kind, data in written.items():
        found, name = tensors[kind.name], kind.name.lower()
        assert (found.shape, found.tobytes()) == ((3, 256), data.tobytes())
        if name in KINDS:
            np.testing.assert_array_equal(wick.dequantize(found), decoded(data, name))
