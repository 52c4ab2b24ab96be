-- Formats unlike any of GGUF's, for the encoders.

local function two_bits(b, i) return bits(b.qs[i // 4], i % 4 * 2, 2) end
local function nibble(b, i) return bits(b.qs[i // 2], i % 2 * 4, 4) end

-- Codes that straddle bytes and words, under an f32.
straddling = format {
  block = 64, zero = 4,
  layout = { { "d", f32 }, { "qs", u8, 24 } },
  code = function(b, i)
    local function bit(k) return bits(b.qs[(3 * i + k) // 8], (3 * i + k) % 8, 1) << k end
    return bit(0) | bit(1) | bit(2)
  end,
  scale = function(b) return b.d end,
}

-- A negated power of two, times an unsigned factor.
powers = format {
  block = 128, group = 32, zero = 8,
  layout = { { "e", i8 }, { "factors", u8, 2 }, { "qs", u8, 64 } },
  code = nibble,
  scale = function(b, g) return -2 ^ b.e, bits(b.factors[g // 2], g % 2 * 4, 4) + 1 end,
}

-- A table out of order, with a bias.
shuffled = format {
  block = 32, table = { 3, -10, 10, -3 },
  layout = { { "d", bf16 }, { "m", bf16 }, { "qs", u8, 8 } },
  code = two_bits,
  scale = function(b) return b.d end,
  bias = function(b) return b.m end,
}

-- One scale for the block, and a signed bias for each group.
shifted = format {
  block = 96, group = 16, zero = 8,
  layout = { { "d", f16 }, { "m", f16 }, { "shifts", i8, 6 }, { "qs", u8, 48 } },
  code = nibble,
  scale = function(b) return b.d end,
  bias = function(b, g) return -b.m, b.shifts[g] end,
}

-- Groups with their own floats, which are scaled, and of which one has 8 bits.
small_floats = format {
  block = 64, group = 32,
  layout = { { "d", f16, 2 }, { "m", f8e4m3, 2 }, { "qs", u8, 32 } },
  code = nibble,
  scale = function(b, g) return b.d[g] / 4 end,
  bias = function(b, g) return b.m[g] / 64 end,
}

-- Digits in base 3, from the last, with the first of each byte unused.
digits = format {
  block = 32,
  layout = { { "d", bf16 }, { "m", bf16 }, { "qs", u8, 8 } },
  code = function(b, i) return trit(b.qs[i // 4], 4 - i % 4) end,
  scale = function(b) return b.d end,
  bias = function(b) return b.m end,
}
