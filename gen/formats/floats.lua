-- Levels that are floats, for a word of four codes in each lane. Where a target looks bytes up
-- faster than words, each byte of the floats is found for all the codes at once.
local P = require "ir.primitives"
local gather = require "formats.gather"
local types = require "ir.types"
local values = require "formats.values"

local named, EACH_BYTE = types.named, gather.EACH_BYTE
local f32, i32, u8, u16, u32 = named.f32, named.i32, named.u8, named.u16, named.u32

--- The lowest byte of each code's float, then the next, and so on.
---@alias Planes Node[]

---@param format Format
---@param codes Node
---@return Planes
local function planes_of_table(format, codes)
  local planes = {}
  for byte = 1, 4 do
    local entries = {}
    for i = 1, 16 do
      entries[i] = string.pack("<f", format.table[i] or 0):byte(byte)
    end
    planes[byte] = P.lookup_bytes(codes, entries)
  end
  return planes
end

--- E4M3 is first given a longer exponent, in which its subnormals are normal and only 0 has a 0.
---@param codes Node
---@return Planes
local function planes_of_e4m3(codes)
  local added, exponents = { [9] = 32 }, { 0 }
  for size = 0, 7 do
    local power = size > 0 and math.floor(math.log(size, 2)) or 0
    added[size + 1] = size > 0 and 8 * (power + 1) + (size << 3 - power) - size or 0
  end
  for i = 1, 15 do
    exponents[i + 1], added[i + 9] = 58 + i, 0
  end
  local size = P.bitcast(codes & 0x7f * EACH_BYTE, u8)
  local more = P.lookup_bytes(P.bitcast(P.min(size, 8), u32), added)
  local wide = P.bitcast(size + P.bitcast(more, u8), u32)
  local top = P.bitcast(P.lookup_bytes(wide >> 4 & 0x0f * EACH_BYTE, exponents), u8)
  top = P.bitcast(P.select(P.eq(size, 0x7f), 0x7f, top), u32) | codes & 0x80 * EACH_BYTE
  local zero = P.constant(codes.graph, u32, 0)
  return { zero, zero, wide << 4 & 0xf0 * EACH_BYTE, top }
end

--- Interleaves planes, so that each quarter of a piece becomes a piece of floats.
---@param planes Planes
---@return Node[]
local function interleaved(planes)
  local function zip(t, half, a, b)
    return (half == 0 and P.zip_low or P.zip_high)(P.bitcast(a, t), P.bitcast(b, t))
  end
  local floats = {}
  for i = 0, 3 do
    local low, high = zip(u8, i // 2, planes[1], planes[2]), zip(u8, i // 2, planes[3], planes[4])
    floats[i + 1] = P.bitcast(zip(u16, i % 2, low, high), f32)
  end
  return floats
end

--- The level of each of the four codes.
---@param format Format
---@param target Target
---@param bytes Node as `values.levels` gives them
---@return Node[] f32
return function(format, target, bytes)
  local permuted = target.permuted and target.permuted[4]
  if permuted and format.level_dtype == named.f8e4m3 then
    return interleaved(planes_of_e4m3(P.transpose_bytes(bytes)))
  elseif permuted and format.has_float_levels and format.table then
    local count = #format.table
    if count > permuted and count <= 16 then
      return interleaved(planes_of_table(format, P.transpose_bytes(bytes)))
    end
  end
  local levels = {}
  for i = 1, 4 do
    levels[i] = values.level(format, P.bitcast(bytes << 32 - 8 * i, i32) >> 24)
  end
  return levels
end
