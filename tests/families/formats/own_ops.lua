-- Formats that a user might declare. Between them they take the routes that no built-in one does.

--- `width` bits from bit `first` of an array of bytes, which may cross from one byte to the next.
local function across(bytes, first, width)
  local low = math.min(width, 8 - first % 8)
  local x = bits(bytes[first // 8], first % 8, low)
  return low == width and x or x | bits(bytes[first // 8 + 1], 0, width - low) << low
end

-- A block shorter than a vector's piece, whose codes cross bytes.
three = format {
  block = 32, zero = 4,
  layout = { { "d", f16 }, { "qs", u8, 12 } },
  code = function(b, i) return across(b.qs, 3 * i, 3) end,
  scale = function(b) return b.d end,
}

-- Sums of seven bits overflow soon. The factors are too wide to share a byte.
seven = format {
  block = 128, group = 64, zero = 10,
  layout = { { "d", f32 }, { "m", bf16 }, { "scales", u8, 2 }, { "mins", i8, 2 }, { "qs", u8, 112 },
    { "spare", u8, 2 } },
  code = function(b, i) return across(b.qs, 7 * i, 7) end,
  scale = function(b, g) return -b.d, b.scales[g] + 1 end,
  bias = function(b, g) return b.m, b.mins[g] end,
}

-- One bit, through a table, in three units to a block.
signs = format {
  block = 96, table = { -1, 1 },
  layout = { { "qs", u32, 3 }, { "e", u8 } },
  code = function(b, i) return bits(b.qs[i // 32], i % 32, 1) end,
  scale = function(b) return 2 ^ (bits(b.e, 1, 4) - 12) end,
}
