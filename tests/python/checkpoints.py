"""Random valid checkpoints. Each function gives one weight's tensors, by the checkpoint's names,
and the f32 values that its library decodes them to, as [outputs, inputs]."""

import json

import ml_dtypes
import numpy as np

NF4 = [-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453]
NF4 += [-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0]
NF4 += [0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224]
NF4 += [0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0]
FP4 = np.float32([0, 0.0625, 8, 12, 4, 6, 2, 3, 0, -0.0625, -8, -12, -4, -6, -2, -3]) / 12
E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])

rng = np.random.default_rng(21)


def pieces(length, size):
    return -(-length // size)


def packed(items, bits, dtype=np.int32):
    """The items of each row, one after another from the lowest bit, in whole elements."""
    stream = (items[..., None] >> np.arange(bits) & 1).reshape(*items.shape[:-1], -1)
    padding = [(0, 0)] * (items.ndim - 1) + [(0, -stream.shape[-1] % (8 * dtype().itemsize))]
    stream = np.pad(stream, padding).astype(np.uint8)
    return np.ascontiguousarray(np.packbits(stream, -1, bitorder="little")).view(dtype)


def turned(x):
    return np.ascontiguousarray(x.swapaxes(-1, -2))


def random_scales(shape, dtype):
    return (rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(-16, -2, shape)).astype(dtype)


def integers(shape, bits, group, dtype, is_reordered=False):
    """Codes, scales, zeros and each column's group."""
    groups = np.arange(shape[-1], dtype=np.int32) // group
    sizes = (*shape[:-1], groups[-1] + 1)
    codes, zeros = rng.integers(0, 1 << bits, shape), rng.integers(0, 1 << bits, sizes)
    groups = rng.permutation(groups) if is_reordered else groups
    return codes, random_scales(sizes, dtype), zeros, groups


def values_of(codes, scales, zeros, groups):
    return scales.astype(np.float32)[..., groups] * np.float32(codes - zeros[..., groups])


def gptq(shape, bits=4, group=128, version=1, is_reordered=False, dtype=np.float16):
    codes, scales, zeros, groups = integers(shape, bits, group, dtype, is_reordered)
    parts = {"qweight": turned(packed(codes, bits)), "scales": turned(scales), "g_idx": groups}
    parts["qzeros"] = packed(turned(zeros) - (version == 1), bits)
    return parts, values_of(codes, scales, zeros, groups)


def awq(shape, group=128):
    def interleaved(x):
        runs = turned(x).reshape(*turned(x).shape[:-1], -1, 8)
        return packed(runs[..., [0, 2, 4, 6, 1, 3, 5, 7]].reshape(turned(x).shape), 4)

    codes, scales, zeros, groups = integers(shape, 4, group, np.float16)
    parts = {"qweight": interleaved(codes), "qzeros": interleaved(zeros), "scales": turned(scales)}
    return parts, values_of(codes, scales, zeros, groups)


def matmul_nbits(shape, bits=4, group=32, zero_type=np.uint8):
    rows, length = shape
    whole = rows, pieces(length, group) * group
    codes, scales, zeros, groups = integers(whole, bits, group, np.float32)
    parts = {"B": packed(codes.reshape(rows, -1, group), bits, np.uint8), "scales": scales}
    if zero_type is None:
        zeros[:] = 1 << bits - 1
    else:
        is_packed = zero_type is np.uint8
        parts["zero_points"] = packed(zeros, bits, np.uint8) if is_packed else zero_type(zeros)
    return parts, values_of(codes, scales, zeros, groups)[:, :length]


def pack_quantized(shape, bits=4, group=128, is_symmetric=True, is_reordered=False):
    codes, scales, zeros, groups = integers(shape, bits, group, ml_dtypes.bfloat16, is_reordered)
    parts = {"weight_packed": packed(codes, bits), "weight_scale": scales}
    parts["weight_shape"] = np.int64(shape)
    if is_symmetric:
        zeros[:] = 1 << bits - 1
    else:
        parts["weight_zero_point"] = turned(packed(turned(zeros), bits))
    if is_reordered:
        parts["weight_g_idx"] = groups
    return parts, values_of(codes, scales, zeros, groups)


def bitsandbytes(shape, kind="nf4", group=64, is_nested=False):
    table = np.float32(NF4 if kind == "nf4" else FP4)
    codes = rng.integers(0, 16, np.prod(shape), np.uint8)
    scales = abs(random_scales(pieces(codes.size, group), np.float32))
    state = {"quant_type": kind, "blocksize": group, "dtype": "bfloat16", "shape": shape}
    parts = {"weight": (codes[::2] << 4 | codes[1::2])[:, None], "weight.quant_map": table}
    parts["weight.absmax"] = scales
    if is_nested:
        inner = parts["weight.absmax"] = rng.integers(0, 256, scales.size, np.uint8)
        levels = parts["weight.nested_quant_map"] = np.sort(np.float32(rng.uniform(-1, 1, 256)))
        outer = parts["weight.nested_absmax"] = scales[::256].copy()
        state |= {"nested_blocksize": 256, "nested_dtype": "float32", "nested_offset": 0.0123}
        scales = levels[inner] * outer.repeat(256)[: inner.size] + np.float32(0.0123)
    text = np.frombuffer(json.dumps(state).encode(), np.uint8)
    parts[f"weight.quant_state.bitsandbytes__{kind}"] = text
    return parts, (table[codes] * scales.repeat(group)[: codes.size]).reshape(shape)


def scaled_fp8(shape, tile=(128, 128), dtype=np.float32, name="weight_scale_inv"):
    codes = rng.choice(np.uint8([c for c in range(256) if c % 128 != 127]), shape)
    codes = codes.view(ml_dtypes.float8_e4m3fn)
    sizes = (*shape[:-2], pieces(shape[-2], tile[0]), pieces(shape[-1], tile[1]))
    scales = abs(random_scales(sizes, np.float32)).astype(dtype)
    spread = scales.astype(np.float32).repeat(tile[0], -2).repeat(tile[1], -1)
    values = codes.astype(np.float32) * spread[..., : shape[-2], : shape[-1]]
    return {"weight": codes, name: scales}, values


def mxfp4(shape, is_blocked=True):
    codes = rng.integers(0, 16, (*shape[:-1], shape[-1] // 32, 32))
    powers = rng.integers(110, 128, codes.shape[:-1], np.uint8)
    values = np.ldexp(E2M1[codes], powers[..., None].astype(np.int32) - 127).reshape(shape)
    if is_blocked:
        return {"_blocks": packed(codes, 4, np.uint8), "_scales": powers}, values
    pairs = packed(codes.reshape(shape), 4, np.uint8)
    return {"weight_packed": pairs, "weight_scale": powers}, values
