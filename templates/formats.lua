-- GGUF's quantized formats. Each says where a block keeps its bits; the kernels follow from that.
-- An element's value is scale * (code - zero) - bias, or with a table, scale * table[code].

--- Field i of an array of bytes. Each run of `span` bytes holds the next `span` fields in its
--- lowest `width` bits, the `span` after those in the bits above, and so on up.
local function layered(bytes, i, width, span)
  local layers = 8 // width
  return bits(bytes[i // (span * layers) * span + i % span], i // span % layers * width, width)
end

local function nibble(b, i) return layered(b.qs, i, 4, 16) end
local function five_bits(b, i) return nibble(b, i) | bits(b.qh, i, 1) << 4 end
local function byte(b, i) return b.qs[i] end
local function d(b) return b.d end
local function minus_m(b) return -b.m end

q4_0 = format {
  doc = "4 bits around zero, in blocks of 32.",
  gguf = 2, block = 32, zero = 8,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  code = nibble, scale = d,
}

q4_1 = format {
  doc = "4 bits above a minimum, in blocks of 32.",
  gguf = 3, block = 32,
  layout = { { "d", f16 }, { "m", f16 }, { "qs", u8, 16 } },
  code = nibble, scale = d, bias = minus_m,
}

q5_0 = format {
  doc = "5 bits around zero, in blocks of 32.",
  gguf = 6, block = 32, zero = 16,
  layout = { { "d", f16 }, { "qh", u32 }, { "qs", u8, 16 } },
  code = five_bits, scale = d,
}

q5_1 = format {
  doc = "5 bits above a minimum, in blocks of 32.",
  gguf = 7, block = 32,
  layout = { { "d", f16 }, { "m", f16 }, { "qh", u32 }, { "qs", u8, 16 } },
  code = five_bits, scale = d, bias = minus_m,
}

q8_0 = format {
  doc = "8 bits around zero, in blocks of 32.",
  gguf = 8, block = 32,
  layout = { { "d", f16 }, { "qs", i8, 32 } },
  code = byte, scale = d,
}

q8_1 = format {
  doc = "8 bits around zero, in blocks of 32 that also hold their sum.",
  gguf = 9, block = 32, levels = { -127, 127 }, sums = "sum",
  layout = { { "d", f16 }, { "sum", f16 }, { "qs", i8, 32 } },
  code = byte, scale = d,
}

q8_k = format {
  doc = "8 bits around zero, in blocks of 256 that also hold the sum of each 16.",
  gguf = 15, block = 256, levels = { -127, 127 }, sums = "sums",
  layout = { { "d", f32 }, { "qs", i8, 256 }, { "sums", i16, 16 } },
  code = byte, scale = d,
}

q2_k = format {
  doc = "2 bits, with a 4-bit scale and minimum for each 16 of a block of 256.",
  gguf = 10, block = 256, group = 16,
  layout = { { "scales", u8, 16 }, { "qs", u8, 64 }, { "d", f16 }, { "dmin", f16 } },
  code = function(b, i) return layered(b.qs, i, 2, 32) end,
  scale = function(b, g) return b.d, bits(b.scales[g], 0, 4) end,
  bias = function(b, g) return b.dmin, bits(b.scales[g], 4, 4) end,
}

q3_k = format {
  doc = "3 bits around zero, with a 6-bit scale for each 16 of a block of 256.",
  gguf = 11, block = 256, group = 16, zero = 4,
  layout = { { "hmask", u8, 32 }, { "qs", u8, 64 }, { "low", u8, 8 }, { "high", u8, 4 },
    { "d", f16 } },
  code = function(b, i) return layered(b.qs, i, 2, 32) | layered(b.hmask, i, 1, 32) << 2 end,
  scale = function(b, g)
    return b.d, (layered(b.low, g, 4, 8) | layered(b.high, g, 2, 4) << 4) - 32
  end,
}

--- One of eight 6-bit numbers. The first four are whole in `own`, under the top bits of the others,
--- whose low bits are a nibble of `shared`.
local function six_bits(own, shared, nibble_at, g)
  if g < 4 then return bits(own[g], 0, 6) end
  return bits(shared[g - 4], nibble_at, 4) | bits(own[g - 4], 6, 2) << 4
end

local function six_bit_scale(b, g) return b.d, six_bits(b.scales, b.rest, 0, g) end
local function six_bit_minimum(b, g) return b.dmin, six_bits(b.mins, b.rest, 4, g) end

q4_k = format {
  doc = "4 bits, with a 6-bit scale and minimum for each 32 of a block of 256.",
  gguf = 12, block = 256, group = 32,
  layout = { { "d", f16 }, { "dmin", f16 }, { "scales", u8, 4 }, { "mins", u8, 4 },
    { "rest", u8, 4 }, { "qs", u8, 128 } },
  code = function(b, i) return layered(b.qs, i, 4, 32) end,
  scale = six_bit_scale, bias = six_bit_minimum,
}

q5_k = format {
  doc = "5 bits, with a 6-bit scale and minimum for each 32 of a block of 256.",
  gguf = 13, block = 256, group = 32,
  layout = { { "d", f16 }, { "dmin", f16 }, { "scales", u8, 4 }, { "mins", u8, 4 },
    { "rest", u8, 4 }, { "qh", u8, 32 }, { "qs", u8, 128 } },
  code = function(b, i) return layered(b.qs, i, 4, 32) | layered(b.qh, i, 1, 32) << 4 end,
  scale = six_bit_scale, bias = six_bit_minimum,
}

q6_k = format {
  doc = "6 bits around zero, with an 8-bit scale for each 16 of a block of 256.",
  gguf = 14, block = 256, group = 16, zero = 32,
  layout = { { "ql", u8, 128 }, { "qh", u8, 64 }, { "scales", i8, 16 }, { "d", f16 } },
  code = function(b, i) return layered(b.ql, i, 4, 64) | layered(b.qh, i, 2, 32) << 4 end,
  scale = function(b, g) return b.d, b.scales[g] end,
}

local nonlinear = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 }

iq4_nl = format {
  doc = "16 uneven levels, in blocks of 32.",
  gguf = 20, block = 32, table = nonlinear,
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  code = nibble, scale = d,
}

iq4_xs = format {
  doc = "16 uneven levels, with a 6-bit scale for each 32 of a block of 256.",
  gguf = 23, block = 256, group = 32, table = nonlinear,
  layout = { { "d", f16 }, { "high", u16 }, { "low", u8, 4 }, { "qs", u8, 128 } },
  code = nibble,
  scale = function(b, g)
    return b.d, (layered(b.low, g, 4, 1) | bits(b.high, 2 * g, 2) << 4) - 32
  end,
}

-- Twice each 4-bit float, so that it is whole. The scales are halved to match.
local doubled_fp4 = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 }

mxfp4 = format {
  doc = "4-bit floats that share a power of two, in blocks of 32.",
  gguf = 39, block = 32, table = doubled_fp4,
  layout = { { "e", u8 }, { "qs", u8, 16 } },
  code = nibble,
  scale = function(b) return 2 ^ (b.e - 128) end,
}

--- Half of an E4M3 float, as GGUF reads one: it has no sign and no NaN, and 0x7f is 0.
local halves = {}
for x = 0, 255 do
  local exponent = x // 8 % 16
  halves[x + 1] = x == 0x7f and 0 or exponent == 0 and x % 8 / 1024
    or (8 + x % 8) * 2 ^ (exponent - 11)
end
local halved_fp8 = float_table(halves)

nvfp4 = format {
  doc = "4-bit floats, with an 8-bit float for each 16 of a block of 64.",
  gguf = 40, block = 64, group = 16, table = doubled_fp4,
  layout = { { "d", u8, 4 }, { "qs", u8, 32 } },
  code = function(b, i) return layered(b.qs, i, 4, 8) end,
  scale = function(b, g) return halved_fp8(b.d[g]) end,
}

q1_0 = format {
  doc = "A sign alone, in blocks of 128.",
  gguf = 41, block = 128, table = { -1, 1 },
  layout = { { "d", f16 }, { "qs", u8, 16 } },
  code = function(b, i) return layered(b.qs, i, 1, 1) end,
  scale = d,
}

tq2_0 = format {
  doc = "-1, 0 or 1 in 2 bits, in blocks of 256.",
  gguf = 35, block = 256, zero = 1, levels = { -1, 1 },
  layout = { { "qs", u8, 64 }, { "d", f16 } },
  code = function(b, i) return layered(b.qs, i, 2, 32) end,
  scale = d,
}

tq1_0 = format {
  doc = "-1, 0 or 1, five to a byte, in blocks of 256.",
  gguf = 34, block = 256, zero = 1,
  layout = { { "first", u8, 32 }, { "next", u8, 16 }, { "last", u8, 4 }, { "d", f16 } },
  code = function(b, i)
    if i < 160 then return trit(b.first[i % 32], i // 32) end
    if i < 240 then return trit(b.next[i % 16], (i - 160) // 16) end
    return trit(b.last[i % 4], (i - 240) // 4)
  end,
  scale = d,
}
