-- GGUF's formats in which one index gives several elements. A codebook gives the low bits of their
-- codes, and the bit above is a sign or a shift of their own.
local books = require "codebooks"

local function bit(bytes, i) return bits(bytes[i // 8], i % 8, 1) end
local function nibble(bytes, i) return bits(bytes[i // 2], i % 2 * 4, 4) end

--- The sign of element i. `seven(n)` has those of the n-th eight, whose last makes the count even.
local function sign(i, seven)
  local first = i // 32 * 4
  local all = with_parity(seven(first), seven(first + 1), seven(first + 2), seven(first + 3))
  return bits(all, i % 32, 1)
end

--- The same from a word that has the signs of 32 elements, and their factor above them.
local function sign_in(word, i) return sign(i, function(n) return bits(word, n % 4 * 7, 7) end) end
local function factor_in(word) return 2 * bits(word, 28, 4) + 1 end

local three_sizes = { 8, 25, 43, 0, -8, -25, -43, 0 }

iq2_xxs = format {
  doc = "Eight sizes from a codebook of 256, and their signs, in blocks of 256.",
  gguf = 16, block = 256, group = 32, table = three_sizes,
  layout = { { "d", f16 }, { "qs", u32, 16 } },
  code = function(b, i)
    local indices, signs = b.qs[i // 32 * 2], b.qs[i // 32 * 2 + 1]
    return books.iq2_xxs(bits(indices, i // 8 % 4 * 8, 8), i % 8) | sign_in(signs, i) << 2
  end,
  scale = function(b, g) return b.d / 8, factor_in(b.qs[2 * g + 1]) end,
}

iq2_xs = format {
  doc = "Eight sizes from a codebook of 512, and their signs, in blocks of 256.",
  gguf = 17, block = 256, group = 16, table = three_sizes,
  layout = { { "d", f16 }, { "qs", u16, 32 }, { "scales", u8, 8 } },
  code = function(b, i)
    local own = sign(i, function(n) return bits(b.qs[n], 9, 7) end)
    return books.iq2_xs(bits(b.qs[i // 8], 0, 9), i % 8) | own << 2
  end,
  scale = function(b, g) return b.d / 8, 2 * nibble(b.scales, g) + 1 end,
}

iq2_s = format {
  doc = "Eight sizes from a codebook of 1,024, and their signs, in blocks of 256.",
  gguf = 22, block = 256, group = 16, table = three_sizes,
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "signs", u8, 32 }, { "qh", u8, 8 },
    { "scales", u8, 8 } },
  code = function(b, i)
    local index = b.qs[i // 8] | bits(b.qh[i // 32], i // 8 % 4 * 2, 2) << 8
    return books.iq2_s(index, i % 8) | bit(b.signs, i) << 2
  end,
  scale = function(b, g) return b.d / 8, 2 * nibble(b.scales, g) + 1 end,
}

iq3_xxs = format {
  doc = "Four sizes from a codebook of 256, and their signs, in blocks of 256.",
  gguf = 18, block = 256, group = 32,
  table = { 2, 6, 10, 14, 18, 22, 26, 31, -2, -6, -10, -14, -18, -22, -26, -31 },
  layout = { { "d", f16 }, { "qs", u8, 64 }, { "signs", u32, 8 } },
  code = function(b, i)
    return books.iq3_xxs(b.qs[i // 4], i % 4) | sign_in(b.signs[i // 32], i) << 3
  end,
  scale = function(b, g) return b.d / 2, factor_in(b.signs[g]) end,
}

iq3_s = format {
  doc = "Four sizes from a codebook of 512, and their signs, in blocks of 256.",
  gguf = 21, block = 256, group = 32,
  table = { 1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15 },
  layout = { { "d", f16 }, { "qs", u8, 64 }, { "qh", u8, 8 }, { "signs", u8, 32 },
    { "scales", u8, 4 } },
  code = function(b, i)
    return books.iq3_s(b.qs[i // 4] | bit(b.qh, i // 4) << 8, i % 4) | bit(b.signs, i) << 3
  end,
  scale = function(b, g) return b.d, 2 * nibble(b.scales, g) + 1 end,
}

-- In eighths: -1, 0 or 1, moved up by one eighth, or down.
local shifted = { -7, 1, 9, 0, -9, -1, 7, 0 }

iq1_s = format {
  doc = "Eight of -1, 0 or 1 from a codebook, with a shift for each 32 of a block of 256.",
  gguf = 19, block = 256, group = 32, table = shifted,
  layout = { { "d", f16 }, { "qs", u8, 32 }, { "qh", u16, 8 } },
  code = function(b, i)
    local high = b.qh[i // 32]
    local index = b.qs[i // 8] | bits(high, i // 8 % 4 * 3, 3) << 8
    return books.iq1(index, i % 8) | bits(high, 15, 1) << 2
  end,
  scale = function(b, g) return b.d / 8, 2 * bits(b.qh[g], 12, 3) + 1 end,
}

iq1_m = format {
  doc = "Eight of -1, 0 or 1 from a codebook, with a shift for each 8 of a block of 256.",
  gguf = 29, block = 256, group = 16, table = shifted,
  layout = { { "qs", u8, 32 }, { "qh", u8, 16 }, { "scales", u16, 4 } },
  code = function(b, i)
    local high = nibble(b.qh, i // 8)
    return books.iq1(b.qs[i // 8] | bits(high, 0, 3) << 8, i % 8) | bits(high, 3, 1) << 2
  end,
  scale = function(b, g)
    local function top(n) return bits(b.scales[n], 12, 4) << 4 * n end
    local d = as_float(top(0) | top(1) | top(2) | top(3), f16)
    return d / 8, 2 * bits(b.scales[g // 4], g % 4 * 3, 3) + 1
  end,
}
