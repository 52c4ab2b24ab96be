"""The encoders of formats with few levels, float levels, zeros or sums, against references."""

import ctypes
import os
from ctypes import c_int64, c_void_p
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest

import wick
from support import ROOT, refused

CODEBOOKS = "iq1_m iq1_s iq2_s iq2_xs iq2_xxs iq3_s iq3_xxs".split()

random = np.random.default_rng(9)
normal = (random.standard_normal((16, 768)) * 0.02).astype("f")
heavy = (random.standard_t(3, (16, 768)) * 0.02).astype("f")
uneven = np.exp(2 * random.standard_normal(768)).astype("f")


def round_trip(x: Any, name: str, importance: Any = None) -> Any:
    return wick.dequantize(wick.quantize(x, name, importance))


def error_of(decoded: Any, x: Any, importance: Any = 1) -> float:
    return float(np.sqrt((importance * (decoded - x) ** 2).sum() / (importance * x**2).sum()))


def check_against(reference: Any, name: str, slack: float = 1) -> None:
    """Ours is no worse, importance makes it better, and the reference's weights come back."""
    for x in (normal, heavy):
        theirs, ours = reference(x).reshape(x.shape).astype("f"), round_trip(x, name)
        assert error_of(ours, x) <= slack * error_of(theirs, x)
        assert error_of(round_trip(x, name, uneven), x, uneven) < error_of(ours, x, uneven)
        for decoded in (theirs, ours):
            np.testing.assert_allclose(round_trip(decoded, name), decoded, rtol=3e-7, atol=0)


def test_only_codebooks_have_no_encoder() -> None:
    formats = wick.get_formats()
    assert [name for name in formats if not formats[name].has_encoder] == CODEBOOKS
    for name in CODEBOOKS:
        with refused(f"quantize: {name} has no encoder"):
            wick.quantize(normal, name)


@pytest.mark.parametrize("name", ["tq1_0", "tq2_0"])
def test_ternary_weights_get_ggufs_bytes(name: str) -> None:
    kind = gguf.GGMLQuantizationType[name.upper()]
    check_against(lambda x: gguf.dequantize(gguf.quantize(x, kind), kind), name)
    ternary = (random.integers(-1, 2, normal.shape) * 0.3125).astype("f")
    assert wick.quantize(ternary, name).tobytes() == gguf.quantize(ternary, kind).tobytes()
    for importance in (None, uneven):
        sizes = np.abs(round_trip(heavy, name, importance)).reshape(-1, 256)
        assert ((sizes == 0) | (sizes == sizes.max(axis=1, keepdims=True))).all()


def test_signs_get_their_mean_size() -> None:
    def reference(x: Any) -> Any:
        blocks = x.reshape(-1, 128)
        return np.sign(blocks) * np.abs(blocks).mean(axis=1, keepdims=True).astype("e")

    check_against(reference, "q1_0", slack=1.0001)


@pytest.mark.skipif("WICK_GGML" not in os.environ, reason="WICK_GGML names no build of ggml")
@pytest.mark.parametrize("name", ["nvfp4", "q1_0", "q8_1", "q8_K", "tq1_0", "tq2_0"])
def test_ggmls_encoders_do_no_better(name: str) -> None:
    ggml = ctypes.CDLL(str(Path(os.environ["WICK_GGML"], "libggml-base.so")))

    def reference(x: Any) -> Any:
        q = wick.Quantized.zeros(x.shape, name.lower())
        encode = getattr(ggml, f"quantize_row_{name}_ref")
        encode(c_void_p(x.ctypes.data), c_void_p(q.data.ctypes.data), c_int64(x.size))
        return wick.dequantize(q)

    check_against(reference, name.lower(), slack=1.0001)


def test_nvfp4_has_a_range() -> None:
    x = normal.copy()
    x[3, 40] = -2688
    assert round_trip(x, "nvfp4")[3, 40] == -2688
    x[3, 40], x[3, 64] = 2700, np.nan  # in a later block, but an earlier group of it
    with refused("x[3, 40] is 2700, which overflows a scale of nvfp4"):
        wick.quantize(x, "nvfp4")


def spanning(x: Any, group: int, top: int, has_zero: bool = True) -> Any:
    """Rounds to even levels from each group's least to its greatest, as GPTQ's RTN does."""
    groups = x.reshape(-1, group)
    low = np.minimum(groups.min(axis=1, keepdims=True), 0)
    step = (np.maximum(groups.max(axis=1, keepdims=True), 0) - low) / top
    zero = np.round(-low / step) if has_zero else -low / step
    return (np.clip(np.round(groups / step + zero), 0, top) - zero) * step


@pytest.mark.parametrize(
    ("name", "group", "top"),
    [("u4_g128", 128, 15), ("u4_g32", 32, 15), ("u4_g16", 16, 15), ("u8_g32", 32, 255)],
)
def test_zeros_beat_rounding_from_least_to_greatest(name: str, group: int, top: int) -> None:
    check_against(lambda x: spanning(x, group, top), name)


@pytest.mark.parametrize("name", ["nf4", "fp4", "f8_g128", "f8_g32"])
def test_float_levels_beat_rounding_under_the_greatest_size(name: str) -> None:
    found = wick.get_formats()[name]
    blocks = np.repeat(np.arange(256, dtype="B"), found.block_bytes).reshape(256, -1)
    blocks[:, :4] = np.ones(1, "f").view("B")
    levels = np.unique(wick.dequantize(wick.Quantized(blocks, name)))
    levels = levels[np.isfinite(levels)]

    def reference(x: Any) -> Any:
        groups = x.reshape(-1, found.block)
        scale = np.abs(groups).max(axis=1, keepdims=True) / levels[-1]
        return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, groups / scale)] * scale

    check_against(reference, name)


@pytest.mark.parametrize(("name", "top"), [("small_floats", 15), ("digits", 2)])
def test_a_users_format_has_the_same_search(name: str, top: int) -> None:
    own = getattr(wick.compile(ROOT / "tests/python/format_ops.lua"), name)
    decoded = round_trip(normal, own)
    rounded = spanning(normal, 32, top, has_zero=False).reshape(normal.shape)
    assert error_of(decoded, normal) < 1.05 * error_of(rounded, normal)
    assert error_of(round_trip(decoded, own), decoded) < 2e-7
