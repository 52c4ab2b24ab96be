-- Checkpoints that keep a weight's codes, scales and zeros in separate tensors, and the block
-- formats that they are joined into. Every scale is an f32, which holds an f16 or a bf16 exactly.

local function nibble(b, i) return bits(b.qs[i // 32 * 16 + i % 16], i // 16 % 2 * 4, 4) end
local function byte(b, i) return b.qs[i] end
local function scale(b) return b.scale end

local function nibbles_in(block)
  return format {
    doc = ("4 bits, with a float scale and a zero for each %d."):format(block),
    block = block,
    layout = { { "scale", f32 }, { "qs", u8, block // 2 }, { "zero", u8 } },
    code = nibble, scale = scale,
    zero = function(b) return bits(b.zero, 0, 4) end,
  }
end

u4_g128 = nibbles_in(128)
u4_g32 = nibbles_in(32)

u4_g16 = format {
  doc = "4 bits, with a float scale and a zero for each 16 of a block of 32.",
  block = 32, group = 16,
  layout = { { "scales", f32, 2 }, { "qs", u8, 16 }, { "zeros", u8 } },
  code = nibble,
  scale = function(b, g) return b.scales[g] end,
  zero = function(b, g) return bits(b.zeros, 4 * g, 4) end,
}

u8_g32 = format {
  doc = "8 bits, with a float scale and a zero for each 32.",
  block = 32,
  layout = { { "scale", f32 }, { "qs", u8, 32 }, { "zero", u8 } },
  code = byte, scale = scale,
  zero = function(b) return b.zero end,
}

local function floats_in(block)
  return format {
    doc = ("Floats of f8e4m3, with a float scale for each %d."):format(block),
    block = block,
    layout = { { "scale", f32 }, { "qs", f8e4m3, block } },
    code = byte, scale = scale,
  }
end

f8_g128 = floats_in(128)
f8_g32 = floats_in(32)

local function levels_in_64(doc, levels)
  return format {
    doc = doc,
    block = 64, table = levels,
    layout = { { "scale", f32 }, { "qs", u8, 32 } },
    code = nibble, scale = scale,
  }
end

-- The levels are those of appendix E of "QLoRA" (Dettmers and others, 2023).
nf4 = levels_in_64("16 quantiles of the normal distribution, in blocks of 64.", {
  -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
  -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
  0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
  0.7229568362236023, 1.0,
})

-- These are bitsandbytes' own: 4-bit floats with one tiny level, over the largest.
fp4 = levels_in_64("bitsandbytes' 4-bit floats, in blocks of 64.", {
  0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4,
  0, -1 / 192, -2 / 3, -1, -1 / 3, -1 / 2, -1 / 6, -1 / 4,
})

local integer_formats = { u4_g128, u4_g32, u4_g16, u8_g32 }

local function gptq_with(doc, plus, config)
  return checkpoint {
    doc = doc,
    weight = "weight", bits = { 4, 2, 3, 8 }, formats = integer_formats,
    codes = { "qweight", transposed = true },
    scales = { "scales", transposed = true },
    zeros = { "qzeros", transposed = true, packs = "outputs", plus = plus },
    groups = { "g_idx", optional = true },
    settings = { bits = "bits", group = "group_size" },
    config = config,
  }
end

gptq = gptq_with("GPTQ, whose zeros are stored less one.", 1, {
  quant_method = { "gptq", "" }, checkpoint_format = { "gptq", "" }, format = { "gptq", "" },
  version = { "gptq", "" },
})

gptq_v2 = gptq_with("GPTQ, with its zeros stored as they are.", 0, {
  quant_method = { "gptq", "" }, checkpoint_format = "gptq_v2",
})

local interleaved = { 0, 2, 4, 6, 1, 3, 5, 7 }

awq = checkpoint {
  doc = "AWQ, in its GEMM layout.",
  weight = "weight", bits = { 4 }, formats = { u4_g128, u4_g32, u4_g16 },
  codes = { "qweight", transposed = true, packs = "outputs", order = interleaved },
  scales = { "scales", transposed = true },
  zeros = { "qzeros", transposed = true, packs = "outputs", order = interleaved },
  settings = { bits = { "bits", "w_bit" }, group = { "group_size", "q_group_size" } },
  config = { quant_method = { "awq", "" }, version = { "gemm", "" }, format = { "gemm", "" } },
}

matmul_nbits = checkpoint {
  doc = "The inputs and attributes of ONNX Runtime's MatMulNBits.",
  bits = { 4, 2, 8 }, formats = integer_formats,
  codes = { "B", u8, blocked = true },
  scales = { "scales" },
  zeros = { "zero_points", u8, f16, bf16, f32, optional = true },
  groups = { "g_idx", optional = true },
  settings = { bits = "bits", group = "block_size", outputs = "N", inputs = "K" },
}

pack_quantized = checkpoint {
  doc = "The packed integers of compressed-tensors.",
  weight = "weight", bits = { 4, 1, 2, 3, 5, 6, 7, 8 }, formats = integer_formats,
  codes = { "weight_packed" },
  scales = { "weight_scale", tiled = true },
  zeros = { "weight_zero_point", packs = "outputs", optional = true },
  groups = { "weight_g_idx", optional = true },
  shape = { "weight_shape" },
  settings = {
    bits = "config_groups.group_0.weights.num_bits",
    group = "config_groups.group_0.weights.group_size",
  },
}

local function bitsandbytes(name, levels)
  return checkpoint {
    doc = ("bitsandbytes' %s, whose scales may be quantized too."):format(name:upper()),
    weight = "weight", bits = { 4 }, formats = { levels },
    codes = { "weight", u8, f16, bf16, f32, flat = true, order = { 1, 0 } },
    scales = { "weight.absmax", f32, u8 },
    scale_table = { "weight.nested_quant_map", optional = true },
    scale_scales = { "weight.nested_absmax", optional = true },
    state = { "weight.quant_state.bitsandbytes__" .. name },
    unused = { "weight.quant_map", optional = true },
    settings = {
      shape = "shape", group = "blocksize",
      scale_group = "nested_blocksize", scale_offset = "nested_offset",
    },
  }
end

bnb_nf4 = bitsandbytes("nf4", nf4)
bnb_fp4 = bitsandbytes("fp4", fp4)

scaled_fp8 = checkpoint {
  doc = "FP8, with a scale for the tensor, or for each row, group or tile.",
  weight = "weight", bits = { 8 }, formats = { f8_g128, f8_g32 },
  codes = { "weight", f8e4m3 },
  scales = { "weight_scale", "weight_scale_inv", f16, bf16, f32, u8, tiled = true },
  settings = { group = { "weight_block_size", "config_groups.group_0.weights.block_structure" } },
}

mxfp4_blocks = checkpoint {
  doc = "MXFP4 as gpt-oss holds it.",
  weight = "", bits = { 4 }, formats = { mxfp4 },
  codes = { "_blocks", u8, blocked = true },
  scales = { "_scales", u8 },
}

mxfp4_packed = checkpoint {
  doc = "MXFP4 in plain rows, as compressed-tensors holds it.",
  weight = "weight", bits = { 4 }, formats = { mxfp4 },
  codes = { "weight_packed", "weight", u8 },
  scales = { "weight_scale", u8 },
}
