-- How each CPU target sums products of bytes. kernels/support/panel has the methods themselves.

---@class DotMethod
---@field name string as in wick_NAME_add
---@field products integer? that one step adds to each 16-bit sum; nil if the sums have 32 bits
---@field unsigned integer? the greatest code, if it takes unsigned ones
---@field is_crossed boolean? it takes codes and activations of 16 bits, and so needs a stage

---@class Dots
---@field header string
---@field lanes integer rows of a panel in one vector
---@field tile_rows integer of activations, whose sums for a whole panel fill the registers
---@field methods DotMethod[] the first that suits a format is used

local x86 = {
  { name = "pairs", products = 2, unsigned = 128 },
  { name = "crossed", is_crossed = true },
  { name = "signs", products = 2 },
}

---@type table<string, Dots>
return {
  portable = {
    header = "panel/portable.h",
    lanes = 4,
    tile_rows = 2,
    methods = { { name = "pairs", products = 2 } },
  },
  avx2 = { header = "panel/x86.h", lanes = 8, tile_rows = 4, methods = x86 },
  avx512 = { header = "panel/x86.h", lanes = 16, tile_rows = 8, methods = x86 },
  avx512_vnni = {
    header = "panel/x86.h",
    lanes = 16,
    tile_rows = 8,
    methods = { { name = "fours", unsigned = 255 } },
  },
  neon = {
    header = "panel/neon.h",
    lanes = 4,
    tile_rows = 2,
    methods = { { name = "singles", products = 1 } },
  },
  neon_dot = {
    header = "panel/neon.h",
    lanes = 4,
    tile_rows = 4,
    methods = { { name = "fours" } },
  },
}
