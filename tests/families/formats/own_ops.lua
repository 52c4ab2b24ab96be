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

local couples, steps, squares = {}, {}, {}
for n = 0, 15 do
  couples[n + 1], steps[n + 1] = { n * n % 61, 63 - 3 * n }, (1000 + 37 * n) * 2 ^ -18
end
for n = 0, 255 do
  squares[n + 1] = (n - 100) * math.abs(n - 100) / 256
end
local couple, step = codebook(couples), float_table(steps)

-- A codebook of wide codes, in a short block. Each group has its own scale, from a table, and bias.
coupled = format {
  block = 32, group = 16, zero = 30,
  layout = { { "m", f8e5m2, 2 }, { "steps", u8 }, { "qs", u8, 8 } },
  code = function(b, i) return couple(across(b.qs, i // 2 * 4, 4), i % 2) end,
  scale = function(b, g) return step(bits(b.steps, 4 * g, 4)) end,
  bias = function(b, g) return b.m[g] / 4 end,
}

-- Whole bytes through a table of floats, with a bias, and factors that are multiplied.
curved = format {
  block = 64, group = 32, table = squares,
  layout = { { "d", bf16 }, { "m", f16 }, { "scales", u8, 2 }, { "qs", u8, 64 } },
  code = function(b, i) return b.qs[i] end,
  scale = function(b, g) return b.d, 3 * bits(b.scales[g], 2, 1) + 1 end,
  bias = function(b) return b.m end,
}
