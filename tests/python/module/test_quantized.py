"""Quantized and packed weights, and their bytes against the `gguf` package's."""

import ctypes
import mmap
import os
import pickle
from ctypes import c_int64, c_void_p
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import torch

import wick
from support import ROOT, refused

NAMES = "iq4_nl iq4_xs mxfp4 q2_k q3_k q4_0 q4_1 q4_k q5_0 q5_1 q5_k q6_k q8_0".split()
every_format = pytest.mark.parametrize("name", NAMES)

random = np.random.default_rng(8)
normal = (random.standard_normal((64, 768)) * 0.02).astype("f")
heavy = (random.standard_t(3, (64, 768)) * 0.02).astype("f")
uneven = np.exp(2 * random.standard_normal(768)).astype("f")


def kind_of(name: str) -> Any:
    return gguf.GGMLQuantizationType[name.upper()]


def error_of(decoded: Any, x: Any, importance: Any = None) -> float:
    """Relative to x's own size."""
    weights = 1 if importance is None else importance
    return float(np.sqrt((weights * (decoded - x) ** 2).sum() / (weights * x**2).sum()))


def error_of_rounding(x: Any, levels: int, group: int) -> float:
    """That of plain rounding to even levels, from minus to plus each group's greatest size."""
    groups = x.reshape(-1, group)
    size = np.abs(groups).max(axis=1, keepdims=True)
    step = 2 * size / (levels - 1)
    return error_of(np.round((groups + size) / step) * step - size, groups)


@every_format
def test_gguf_decodes_our_blocks(name: str) -> None:
    q = wick.quantize(heavy, name)
    decoded = gguf.dequantize(np.frombuffer(q.tobytes(), np.uint8).reshape(64, -1), kind_of(name))
    np.testing.assert_array_equal(decoded, wick.dequantize(q))
    bits = int(name.lstrip("imqxfp")[0])
    assert error_of(decoded, heavy) < error_of_rounding(heavy, 2**bits, 128)


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4"])
def test_ggufs_own_blocks_have_no_less_error_and_come_back(name: str) -> None:
    for x in (normal, heavy):
        theirs = gguf.dequantize(gguf.quantize(x, kind_of(name)), kind_of(name))
        assert error_of(wick.dequantize(wick.quantize(x, name)), x) <= error_of(theirs, x)
        np.testing.assert_array_equal(wick.dequantize(wick.quantize(theirs, name)), theirs)


@pytest.mark.skipif("WICK_GGML" not in os.environ, reason="WICK_GGML names no build of ggml")
@every_format
def test_ggmls_blocks_have_no_less_error_and_come_back(name: str) -> None:
    ggml = ctypes.CDLL(str(Path(os.environ["WICK_GGML"], "libggml-base.so")))
    for x in (normal, heavy):
        for importance in (None, uneven):
            ours, theirs = wick.quantize(x, name, importance), wick.quantize(x * 0, name)
            ggml.ggml_quantize_chunk(
                ours.format.gguf_type,
                c_void_p(x.ctypes.data),
                c_void_p(theirs.data.ctypes.data),
                *map(c_int64, (0, *x.shape)),
                None if importance is None else c_void_p(importance.ctypes.data),
            )
            errors = [error_of(wick.dequantize(q), x, importance) for q in (ours, theirs)]
            assert errors[0] <= errors[1] < 0.5
            decoded = wick.dequantize(theirs)
            np.testing.assert_array_equal(wick.dequantize(wick.quantize(decoded, name)), decoded)


@pytest.mark.parametrize(
    ("name", "levels", "group"),
    [("straddling", 8, 64), ("powers", 16, 32), ("shuffled", 4, 32), ("shifted", 16, 96)],
)
def test_a_users_format_is_encoded_too(name: str, levels: int, group: int) -> None:
    own = getattr(wick.compile(ROOT / "tests/python/format_ops.lua"), name)
    q = wick.quantize(normal, own)
    plain, favoured = wick.dequantize(q), wick.dequantize(wick.quantize(normal, own, uneven))
    assert error_of(plain, normal) < error_of_rounding(normal, levels, group)
    assert error_of(favoured, normal, uneven) < 0.9 * error_of(plain, normal, uneven)
    for decoded in (plain, favoured):
        assert error_of(wick.dequantize(wick.quantize(decoded, own)), decoded) < 2e-7
    assert np.abs(wick.dequantize(wick.quantize(normal * 0, own))).max() < 1e-30
    assert (own.gguf_type, pickle.loads(pickle.dumps(q)).format) == (None, name)


def test_a_mapped_file_is_used_in_place(tmp_path: Path) -> None:
    q = wick.quantize(normal, "q6_k")
    (tmp_path / "weights").write_bytes(b"\0" * 32 + q.tobytes())
    with open(tmp_path / "weights", "r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        view = wick.Quantized.frombuffer(memoryview(mapped)[32:], "q6_k", normal.shape)
        np.testing.assert_array_equal(wick.dequantize(view), wick.dequantize(q))
        os.pwrite(file.fileno(), bytes(q.nbytes), 32)
    assert not wick.dequantize(view).any()
    with refused("quantize: out is read-only"):
        wick.quantize(normal, "q6_k", out=view)


def test_a_gguf_file_is_read_as_it_is(tmp_path: Path) -> None:
    q = wick.quantize(normal, "q4_k")
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "test")
    writer.add_tensor("weight", q.data, raw_dtype=kind_of(q.format))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    tensor = gguf.GGUFReader(tmp_path / "model.gguf").tensors[0]
    read = wick.Quantized(tensor.data, tensor.tensor_type.name.lower())
    assert (repr(read), read.tobytes()) == ("<wick.Quantized q4_k (64, 768)>", q.tobytes())
    np.testing.assert_array_equal(wick.linear(heavy, read), wick.linear(heavy, q))


def test_rows_are_sliced_through_the_bytes() -> None:
    q = wick.quantize(normal.reshape(4, 16, 768), "q5_0")
    part = wick.Quantized(q.data[::-2, 3:9, 22:66], q.format)
    np.testing.assert_array_equal(wick.dequantize(part), wick.dequantize(q)[::-2, 3:9, 32:96])
    wick.quantize(np.zeros(part.shape, "f"), "q5_0", out=part)
    assert (wick.dequantize(q)[1, 3] != 0).reshape(-1, 32).any(axis=1).sum() == 22
    assert wick.dequantize(wick.quantize(normal[:0], "q4_0")).shape == (0, 768)
    assert pickle.loads(pickle.dumps(q)).tobytes() == q.tobytes()


def test_results_are_of_the_kind_given() -> None:
    x = torch.from_numpy(normal).bfloat16()
    q = wick.quantize(x, "q8_0", torch.ones(768))
    assert q.tobytes() == wick.quantize(x.float().numpy(), "q8_0", np.ones(768, "f")).tobytes()
    assert isinstance(wick.dequantize(q), torch.Tensor)
    assert wick.linear(x, wick.quantize(normal, "q4_0")).dtype == torch.bfloat16


@pytest.mark.parametrize("name", [None, "q4_k"])
def test_a_packed_weight_stands_for_the_weight(name: str | None) -> None:
    weight = wick.quantize(normal, name) if name else normal.copy()
    expected = heavy @ (wick.dequantize(weight) if name else normal).T
    packed = wick.pack(weight)
    del weight
    wick.set_threads(0)  # which replaces the context that packed it
    assert error_of(wick.linear(heavy, packed), expected) < (0.02 if name else 1e-5)
    assert repr(packed) == f"<wick.Packed {name or 'f32'} (64, 768) for linear>"
    with refused("matmul: b is packed", "linear"):
        wick.matmul(heavy, packed)
    with refused("for this process only"):
        pickle.dumps(packed)


def test_a_packed_filter_is_for_one_geometry() -> None:
    x, weight = heavy.reshape(1, 16, 48, 64), normal[:, :144].reshape(64, 16, 3, 3)
    packed = wick.pack(weight, op="conv2d", padding=1)
    assert error_of(wick.conv2d(x, packed, padding=1), wick.conv2d(x, weight, padding=1)) < 1e-5
    with refused("conv2d: weight was packed for another geometry"):
        wick.conv2d(np.concatenate([x, x], axis=1), packed, padding=1, groups=2)
    with refused("linear: weight is packed", "conv2d"):
        wick.linear(x, packed)


def with_element(value: float) -> Any:
    x = normal.copy()
    x[5, 300] = value
    return x


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wick.quantize(normal, "q9"), "quantize: there is no format 'q9'; there are "),
        (lambda: wick.quantize(normal[:, :96], "q4_k"), "q4_k must be a multiple of 256"),
        (lambda: wick.quantize([1.0] * 32, "q4_0"), "x must be an array, not list"),
        (lambda: wick.quantize(np.ones(32, int), "q4_0"), "quantize: x is i64"),
        (lambda: wick.quantize(with_element(np.nan), "q4_0"), "x[5, 300] is nan"),
        (lambda: wick.quantize(with_element(1e9), "q4_k"), "overflows a scale of q4_k"),
        (lambda: wick.quantize(normal, "q4_0", uneven[1:]), "importance has shape [767]"),
        (lambda: wick.quantize(normal, "q4_0", out=with_element(0)), "out must be a Quantized"),
        (lambda: wick.Quantized.frombuffer(bytes(35), "q4_0", [64]), "35 bytes, but the shape"),
        (lambda: wick.Quantized.frombuffer(bytes(18), "q4_0", [-1, 32]), "negative"),
        (lambda: wick.Quantized.frombuffer("text", "q4_0", [32]), "contiguous buffer"),
        (lambda: wick.Quantized(normal, "q4_0"), "array of uint8"),
        (lambda: wick.Quantized(np.zeros(19, "B"), "q4_0"), "rows of 19 bytes"),
        (lambda: wick.dequantize(wick.Quantized(np.zeros(36, "B")[::2], "q4_0")), "side by side"),
        (lambda: wick.dequantize(wick.Quantized(np.zeros(19, "B")[1:], "q4_0")), "not aligned"),
        (lambda: wick.exp(wick.quantize(normal, "q4_0")), "exp: x is quantized as q4_0"),
        (lambda: wick.pack(normal, op="lineal"), "there is no op 'lineal'"),
        (lambda: wick.pack(normal, stride=2), "stride"),
        (lambda: wick.pack([1.0]), "pack: weight must be an array"),
    ],
)
def test_bad_input_is_refused(call: Any, message: str) -> None:
    with refused(message):
        call()


@pytest.mark.parametrize("name", ["q8_0", "q4_0"])
@pytest.mark.parametrize("device", [None, "cpu"])
def test_rows_are_appended_to_a_cache(name: str, device: str | None) -> None:
    rows = np.random.default_rng(2).standard_normal((3, 6, 64), np.float32)
    cache = wick.Quantized.zeros((3, 9, 64), name, device)
    assert isinstance(cache.data, torch.Tensor if device else np.ndarray)
    wick.quantize(rows[:, :5], out=cache[:, :5])
    wick.quantize(rows[:, 5], out=cache[:, 5])
    assert cache[:, :6].tobytes() == wick.quantize(rows, name).tobytes()
    assert not wick.dequantize(cache[:, 6:]).any()


def test_an_index_gives_a_view_of_whole_rows() -> None:
    pool = wick.Quantized.zeros((4, 3, 2, 64), "q8_0")
    shapes = np.empty(pool.shape)
    at: Any = np.s_
    for index in (
        at[1],
        at[np.int64(1), :, -1],
        at[..., 1:, :],
        at[None, ::-2, ...],
        at[0, 0, 0, :],
    ):
        assert pool[index].shape == shapes[index].shape
        assert np.shares_memory(pool[index].data, pool.data)
    for index in (at[..., :34], at[0, 0, 0, :34], at[0, 0, 0, :34, ...], at[..., None]):
        with refused("the last axis holds blocks"):
            pool[index]
    for index in ([0, 1], True, np.array([1])):
        with refused("integers and slices"):
            pool[index]
    with refused("there is no format None"):
        wick.quantize(shapes)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_blocks_decode_to_any_float_dtype(dtype: torch.dtype) -> None:
    q = wick.quantize(torch.from_numpy(heavy), "q4_k")
    expected, index = wick.dequantize(q).to(dtype), torch.tensor([5, 0])
    assert wick.dequantize(q).dtype == torch.float32
    results = [wick.dequantize(q, dtype=dtype), wick.dequantize(q, out=torch.empty_like(expected))]
    torch.testing.assert_close(results, [expected, expected], rtol=0, atol=0)
    rows = wick.index_select(q, index, 0, out=torch.empty(2, 768, dtype=dtype))
    assert torch.equal(rows, expected[index])
