"""wick.join: weights whose codes, scales and zeros are separate tensors."""

import pickle

import ml_dtypes
import numpy as np
import pytest
import torch

import checkpoints as made
import wick
from support import refused

OWN = """
pairs = format {
  block = 64, group = 32,
  layout = { { "d", f16, 2 }, { "qs", u8, 24 }, { "zeros", u8 }, { "spare", u8 } },
  code = function(b, i)
    local first = 3 * i
    local function bit(k) return bits(b.qs[(first + k) // 8], (first + k) % 8, 1) << k end
    return bit(0) | bit(1) | bit(2)
  end,
  scale = function(b, g) return b.d[g] end,
  zero = function(b, g) return bits(b.zeros, 3 * g, 3) end,
}
mine = checkpoint {
  weight = "weight", bits = { 3, 4 }, formats = { pairs, u4_g32 },
  codes = { "codes", u8, packs = "outputs" },
  scales = { "steps" },
  zeros = { "middles", u16, transposed = true },
  settings = { bits = "width" },
}"""


def assert_holds(q, values, format=None):
    assert q.shape == values.shape
    assert q.format == (format or q.format)
    assert np.array_equal(wick.dequantize(q), values)


def assert_multiplies(q, values):
    """x is at most 1, so rounding it moves no element by more than 1 / 254."""
    for rows in (1, 9):
        x = np.float32(made.rng.uniform(-1, 1, (rows, values.shape[1])))
        exact, sizes = np.float64(x) @ values.T, np.float64(abs(values)).sum(1)
        for weight in (q, wick.pack(q)):
            assert np.all(abs(wick.linear(x, weight) - exact) <= sizes * (1 / 254 + 1e-5))
        assert np.all(abs(wick.linear(x, q, precision="f32") - exact) <= sizes * 1e-5)


@pytest.mark.parametrize("is_reordered", [False, True])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptq(bits, version, is_reordered):
    name = "gptq" if version == 1 else "gptq_v2"
    for length, group, format in [(256, 128, "u4_g128"), (192, 64, "u4_g32"), (96, 16, "u4_g16")]:
        parts, values = made.gptq((96, length), bits, group, version, is_reordered)
        q = wick.join(name, **parts)
        is_mapped = is_reordered or (bits, group) == (8, 16)
        assert_holds(q, values, ("u8_g32" if bits == 8 else format) + "+map" * is_mapped)
    assert_multiplies(q, values)


@pytest.mark.parametrize(
    ("length", "group", "format"),
    [(384, 384, "u4_g128"), (512, 256, "u4_g128"), (160, 128, "u4_g32"), (120, 40, "u4_g16+map")],
)
def test_any_group_size_with_no_g_idx(length, group, format):
    parts, values = made.gptq((32, length), group=group, dtype=ml_dtypes.bfloat16)
    given = -1 if group == length else group
    assert_holds(wick.join("gptq", parts, g_idx=None, group_size=given), values, format)
    assert_holds(wick.join("gptq", parts), values, format)


def test_groups_of_uneven_sizes_are_padded():
    codes, scales, zeros, _ = made.integers((40, 200), 4, 50, np.float32)
    groups = made.rng.choice(4, 200, p=[0.6, 0, 0.1, 0.3])
    parts = {"qweight": made.packed(codes, 4).T, "qzeros": made.packed(zeros.T, 4)}
    q = wick.join("gptq_v2", parts, scales=scales.T, g_idx=groups)
    assert_holds(q, values := made.values_of(codes, scales, zeros, groups))
    assert_multiplies(q, values)


@pytest.mark.parametrize("shape", [(8, 128), (200, 384), (3, 72, 256)])
@pytest.mark.parametrize("group", [32, 128])
def test_awq(shape, group):
    parts, values = made.awq(shape, group)
    assert_holds(wick.join("awq", **parts), values, f"u4_g{group}")


def onnx_product(x, parts, **attributes):
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    node = helper.make_node(
        "MatMulNBits", ["x", *parts], ["y"], domain="com.microsoft", **attributes
    )
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy"]
    constants = [numpy_helper.from_array(array, name) for name, array in parts.items()]
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "product", *ends, constants)
    model = helper.make_model(graph, opset_imports=sets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


@pytest.mark.parametrize("zero_type", [None, np.uint8, np.float32])
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("length", "group"), [(80, 16), (100, 32), (256, 128), (300, 256)])
def test_matmul_nbits(length, group, bits, zero_type):
    parts, values = made.matmul_nbits((37, length), bits, group, zero_type)
    attributes = {"K": length, "N": 37, "bits": bits, "block_size": group}
    assert_holds(q := wick.join("matmul_nbits", parts, **attributes), values)
    assert_multiplies(q, values)
    flat = {name: x if name == "B" else x.reshape(-1) for name, x in parts.items()}
    assert_holds(wick.join("matmul_nbits", flat, **attributes), values)
    if bits == 4 or zero_type is not np.float32:  # which ONNX Runtime lacks
        identity = np.eye(length, dtype=np.float32)
        theirs = onnx_product(identity, parts, **attributes).T
        step = abs(parts["scales"]).repeat(group, 1)[:, :length]
        assert np.all(abs(theirs - values) <= step * 2.0 ** (bits - 22))


@pytest.mark.parametrize("bits", range(1, 9))
def test_pack_quantized(bits):
    for shape, group in [((70, 256), 128), ((5, 100), 100), ((2, 33, 64), 32)]:
        for is_symmetric in (True, False):
            is_reordered = group == 128 and not is_symmetric
            parts, values = made.pack_quantized(shape, bits, group, is_symmetric, is_reordered)
            assert_holds(wick.join("pack_quantized", parts), values)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_bitsandbytes(kind, is_nested):
    for shape, group in [((3, 96), 64), ((5, 192), 128), ((8, 64), 32), ((70, 512), 64)]:
        parts, values = made.bitsandbytes(shape, kind, group, is_nested)
        assert_holds(q := wick.join(f"bnb_{kind}", parts), values)
    assert q.format == kind
    assert_multiplies(q, values)
    parts["weight"] = parts["weight"].reshape(-1).view(ml_dtypes.bfloat16)[:, None]
    assert_holds(wick.join(f"bnb_{kind}", parts), values)


def test_short_names_and_settings_in_place_of_a_state():
    parts, values = made.bitsandbytes((4, 128))
    q = wick.join("bnb_nf4", weight=parts["weight"], absmax=parts["weight.absmax"], shape=(4, 128))
    assert_holds(q, values, "nf4")


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu])
def test_fp8(dtype):
    for shape, tile, format in [
        ((301, 384), (128, 128), "f8_g128"),
        ((2, 9, 96), (1, 32), "f8_g32"),
        ((9, 256), (1, 256), "f8_g128"),
        ((9, 100), (9, 100), "f8_g128+map"),
    ]:
        parts, values = made.scaled_fp8(shape, tile, dtype)
        assert_holds(q := wick.join("scaled_fp8", parts), values, format)
    assert_multiplies(q, values)


def test_fp8_scales_may_lack_axes():
    for shape, tile, sizes in [((5, 64), 5, ()), ((5, 64), 1, (5,)), ((3, 5, 64), 5, (3,))]:
        parts, values = made.scaled_fp8(shape, (tile, 64), name="weight_scale")
        scale = parts["weight_scale"].reshape(sizes)
        assert_holds(wick.join("scaled_fp8", parts, weight_scale=scale), values)


def test_mxfp4_experts():
    parts, values = made.mxfp4((3, 70, 96))
    q = wick.join("mxfp4_blocks", blocks=parts["_blocks"], scales=parts["_scales"])
    assert_holds(q, values, "mxfp4")
    assert_multiplies(q[1], values[1])
    x, index = np.eye(96, dtype=np.float32), np.arange(96)[:, None] % 3
    picked = wick.indexed_linear(x, q, index, precision="f32")
    assert np.array_equal(picked[:, 0], values[index[:, 0], :, np.arange(96)])
    parts, values = made.mxfp4((7, 64), is_blocked=False)
    assert_holds(wick.join("mxfp4_packed", parts), values, "mxfp4")


def test_every_f16_scale_is_held_exactly():
    scales = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 1)
    codes = np.full((1 << 16, 1, 16), 0x99, np.uint8)
    q = wick.join("matmul_nbits", B=codes, scales=scales, bits=4)
    assert np.array_equal(wick.dequantize(q)[:, :1], scales, equal_nan=True)


def test_torch_tensors_give_torch_blocks_and_results_pickle():
    parts, values = made.gptq((32, 256), is_reordered=True)
    q = wick.join("gptq", {name: torch.tensor(x.T.copy()).t() for name, x in parts.items()})
    assert isinstance(q.data, torch.Tensor)
    assert_holds(pickle.loads(pickle.dumps(q)), values)
    gptq = wick.get_checkpoints()["gptq"]
    assert pickle.loads(pickle.dumps(gptq)) is gptq
    assert (gptq.tensors[0], gptq.settings) == ("qweight", ("bits", "group_size"))


def test_the_blocks_do_not_depend_on_the_threads():
    parts, _ = made.awq((520, 256))
    try:
        results = {wick.set_threads(n) or wick.join("awq", parts).tobytes() for n in (1, 3)}
    finally:
        wick.set_threads(0)
    assert len(results) == 1


def test_a_checkpoint_of_your_own(tmp_path):
    (path := tmp_path / "own.lua").write_text(OWN)
    module = wick.compile(path)
    for bits, dtype, format in [(3, np.float16, "pairs"), (3, "f4", "u4_g32"), (4, "f2", "u4_g32")]:
        codes, scales, zeros, groups = made.integers((72, 512), bits, 32, dtype)
        parts = {"codes": made.packed(codes.T, bits, np.uint8).T, "steps": scales}
        parts["middles"] = made.packed(zeros, bits, np.uint16).T
        with refused("steps is"):
            wick.join(module.mine, parts | {"steps": scales[:50]}, width=bits)
        q = wick.join(module.mine, parts, width=bits)
        assert_holds(q, made.values_of(codes, scales, zeros, groups), format)


GPTQ = made.gptq((32, 256))[0]
NF4 = made.bitsandbytes((4, 128), is_nested=True)[0]
ONNX = made.matmul_nbits((4, 64), zero_type=np.float32)[0]
STATE = "weight.quant_state.bitsandbytes__nf4"
REFUSALS = [
    ("gtpq", GPTQ, "there is no checkpoint 'gtpq'; there are awq"),
    ("gptq", GPTQ | {"qzeros": None}, "gptq: it needs the tensor qzeros"),
    ("gptq", GPTQ | {"bias": GPTQ["g_idx"]}, "it has no 'bias'; it takes the tensors qweight"),
    ("gptq", GPTQ | {"desc_act": 1}, "and the settings bits group_size"),
    ("gptq", GPTQ | {"scales": GPTQ["qzeros"]}, "scales is i32, but must be f16 or bf16 or f32"),
    ("gptq", GPTQ | {"scales": "half"}, "join: scales must be an array"),
    ("gptq", GPTQ | {"scales": GPTQ["scales"].T}, "scales is [32, 2], which does not suit a"),
    ("gptq", GPTQ | {"scales": GPTQ["scales"][:0]}, "scales has no elements"),
    ("gptq", GPTQ | {"qzeros": GPTQ["qzeros"][:1]}, "qzeros is [1, 4], which does not suit"),
    ("gptq", GPTQ | {"qweight": GPTQ["qweight"][0]}, "qweight is [32], but needs 2 axes"),
    ("gptq", GPTQ | {"g_idx": GPTQ["g_idx"][:200]}, "a weight of [32, 200] in 4 bits"),
    ("gptq", GPTQ | {"g_idx": GPTQ["g_idx"] * 2}, "g_idx[128] is 2, but scales has 2 groups"),
    ("gptq", GPTQ | {"g_idx": GPTQ["g_idx"] - 1}, "g_idx[0] is -1"),
    ("gptq", GPTQ | {"g_idx": GPTQ["g_idx"] * 0}, "g_idx is all 0"),
    ("gptq", GPTQ | {"bits": 8}, "in 8 bits"),
    ("gptq", GPTQ | {"bits": 5}, "bits is 5, but must be one of 4, 2, 3, 8"),
    ("gptq", GPTQ | {"bits": 4.5}, "bits must be a positive integer"),
    ("gptq", GPTQ | {"g_idx": None, "group_size": 64}, "with that group_size"),
    ("gptq", made.gptq((32, 192), group=96)[0] | {"g_idx": None}, "96 or of 128; give group_size"),
    ("gptq", made.gptq((32, 256), group=2)[0], "128 groups, which are too small"),
    ("awq", GPTQ | {"g_idx": None}, "awq: scales is [2, 32], which does not suit"),
    ("matmul_nbits", ONNX, "the codes may have 4 bits or 2; give bits"),
    ("matmul_nbits", ONNX | {"bits": 4, "K": 65}, "B is [4, 2, 16], which does not suit"),
    ("matmul_nbits", ONNX | {"bits": 4, "block_size": 48}, "but block_size is 48"),
    ("matmul_nbits", ONNX | {"bits": 4, "zero_points": np.full((4, 2), 7.5, "f4")}, "is 7.5, but"),
    ("matmul_nbits", ONNX | {"bits": 4, "zero_points": np.full((4, 2), 16, "f4")}, "0 to 15"),
    ("bnb_nf4", NF4 | {STATE: None}, "give nested_blocksize"),
    ("bnb_nf4", NF4 | {STATE: NF4[STATE][1:]}, "must be the bytes of a JSON object"),
    ("bnb_nf4", NF4 | {"shape": (4, 256)}, "weight is [256, 1], which does not suit"),
    ("bnb_nf4", NF4 | {"shape": (1 << 30,) * 3}, "is too large"),
    ("bnb_nf4", NF4 | {"shape": (512, 1)}, "rows of 1 codes are not whole bytes"),
    ("bnb_nf4", NF4 | {"nested_blocksize": 2}, "but must have 4 elements"),
    ("bnb_nf4", NF4 | {"weight.nested_absmax": None}, "needs a table and scales of its own"),
    ("scaled_fp8", made.scaled_fp8((192, 128))[0], "96 or of 128; give weight_block_size"),
]


@pytest.mark.parametrize(("name", "parts", "message"), REFUSALS, ids=range(len(REFUSALS)))
def test_parts_that_disagree_are_refused(name, parts, message):
    with pytest.raises(wick.Error) as raised:
        wick.join(name, parts)
    assert message in str(raised.value)
