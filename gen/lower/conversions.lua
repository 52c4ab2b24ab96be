-- Conversions that a target lacks, built from those it has without ever rounding twice.
local P = require "ir.primitives"
local types = require "ir.types"

local named = types.named
local f32, f64, i32, u32, i64, u64 =
  named.f32, named.f64, named.i32, named.u32, named.i64, named.u64

-- Small floats ------------------------------------------------------------------------------------

--- A small float's exponent bias, the f32 bits that it drops, and its code for infinity or NaN.
---@param t Type
---@return integer, integer, integer
local function geometry(t)
  local top = t.finite_only and (1 << t.bits - 1) - 1
    or (1 << t.exponent_bits) - 1 << t.mantissa_bits
  return (1 << t.exponent_bits - 1) - 1, 23 - t.mantissa_bits, top
end

---@param x Node
---@return Node
local function widen_small(x)
  local t = x.type
  local bias, dropped, top = geometry(t)
  local code = P.convert(P.bitcast(x, types.integer(t.bits)), i32)
  if t.exponent_bits == f32.exponent_bits then return P.bitcast(code << dropped, f32) end
  local size = code & (1 << t.bits - 1) - 1
  local subnormal = P.bitcast(P.convert(size, f32) * 2.0 ^ (1 - bias - t.mantissa_bits), i32)
  local result = (size << dropped) + (127 - bias << 23)
  result = P.select(P.lt(size, 1 << t.mantissa_bits), subnormal, result)
  result = P.select(P.lt(size, top), result, size << dropped | 0x7f800000)
  return P.bitcast(result | (code ~ size) << 32 - t.bits, f32)
end

--- An 8-bit float by way of the f16 that has its bits. If its exponent is shorter, that is scaled,
--- and the one code that is NaN carries into the exponent's top bit.
---@param x Node
---@return Node
local function widen_as_half(x)
  local t = x.type
  local spare = 5 - t.exponent_bits
  local bits = P.convert(P.bitcast(x, named.i8), named.i16) << 8 - spare
  if spare > 0 then
    bits = bits & ~0x4000
    bits = bits | (bits + 0x80) & 0x4000
  end
  return P.convert(P.bitcast(bits, named.f16), f32) * 2.0 ^ (15 - geometry(t))
end

--- Drops low bits, rounding to even. A carry runs into the exponent, as it should.
---@param bits Node
---@param dropped integer
---@param offset integer added first
---@return Node
local function round_off(bits, dropped, offset)
  return bits + (offset + (1 << dropped - 1) - 1) + (bits >> dropped & 1) >> dropped
end

--- The bits of the nearest small float, in a u32.
---@param x Node an f32
---@param t Type
---@return Node
local function small_code(x, t)
  local bias, dropped, top = geometry(t)
  local nan, bits = top | 1 << t.mantissa_bits - 1, P.bitcast(x, u32)
  local code
  if t.exponent_bits == f32.exponent_bits then
    code = P.select(P.eq(x, x), round_off(bits, dropped, 0), nan)
  else
    local size = P.min(P.abs(x), t.finite_only and t.highest or 2.0 ^ (bias + 1))
    -- Adding a number whose last place is the smallest subnormal makes the hardware round.
    local shifter = P.constant(x.graph, f32, 2.0 ^ (1 - bias + dropped))
    local subnormal = P.bitcast(size + shifter, u32) - P.bitcast(shifter, u32)
    local normal = round_off(P.bitcast(size, u32), dropped, bias - 127 << 23)
    code = P.select(P.lt(size, 2.0 ^ (1 - bias)), subnormal, normal)
    code = P.select(P.eq(x, x), code, nan) | (bits >> 31 << t.bits - 1)
  end
  return code
end

---@param x Node an f32
---@param t Type
---@return Node
local function narrow_small(x, t)
  return P.bitcast(P.convert(small_code(x, t), types.integer(t.bits)), t)
end

-- Rounding to odd: an inexact result gets its last bit set, so a later rounding is still right. ---

---@param x Node a 64-bit integer
---@return Node f64
local function odd_f64(x)
  local sticky = (x | (x & 0x7ff) + 0x7ff) & ~0x7ff
  return P.convert(P.select(P.eq(P.abs(x) >> 53, 0), x, sticky), f64)
end

---@param x Node any number
---@return Node f32
local function odd_f32(x)
  if x.type == f32 or x.type.bits <= 16 then return P.convert(x, f32) end
  if x.type ~= f64 then x = x.type.bits == 64 and odd_f64(x) or P.convert(x, f64) end
  -- This keeps 16 bits, not 24: then f32 holds them exactly down to where small floats are zero.
  local bits, low = P.bitcast(x, u64), (1 << 37) - 1
  return P.convert(P.bitcast((bits | (bits & low) + low) & ~low, f64), f32)
end

-- Integers ----------------------------------------------------------------------------------------

---@param x Node an integer
---@param t Type f32 or f64
---@return Node
local function integer_to_float(x, t)
  local from = x.type
  if from.bits < 32 then return P.convert(P.convert(x, i32), t) end
  if from.bits == 64 and t == f32 then return P.convert(odd_f64(x), t) end
  if t == f32 then
    local high, low = P.bitcast(x >> 16, i32), P.bitcast(x & 0xffff, i32)
    return P.mad(P.convert(high, t), 65536, P.convert(low, t))
  end
  -- Or-ing 32 bits into a power of two's significand adds them to it exactly.
  local function offset(bits, power)
    return P.bitcast(bits | P.bitcast(P.constant(x.graph, f64, power), u64), f64)
  end
  if from == u32 then return offset(P.convert(x, u64), 2.0 ^ 52) - 2.0 ^ 52 end
  if from == i32 then return P.convert(P.convert(x, i64), t) end
  local bits, excess = P.bitcast(x, u64), 2.0 ^ 84 + 2.0 ^ 52
  if from.is_signed then
    bits, excess = bits ~ 1 << 63, excess + 2.0 ^ 63
  end
  return offset(bits >> 32, 2.0 ^ 84) - excess + offset(bits & 0xffffffff, 2.0 ^ 52)
end

---@param x Node f32 or f64
---@param t Type an integer type
---@return Node
local function saturate(x, t)
  local limit = 2.0 ^ (t.is_signed and t.bits - 1 or t.bits)
  local raised = P.greater(x, t.lowest) -- NaN becomes the lowest value too
  if t.is_signed then raised = P.select(P.eq(x, x), raised, 0) end
  if t.bits <= x.type.mantissa_bits then return P.chop(P.lesser(raised, limit - 1), t) end
  return P.select(P.le(limit, x), t.highest, P.chop(raised, t))
end

local conversions = { small_code = small_code }

---@param x Node
---@param t Type
---@return Node
function conversions.chop(x, t)
  if t.bits < 32 then return P.convert(P.chop(x, i32), t) end
  if x.type == f32 and t == u32 then
    local large = P.le(2.0 ^ 31, x)
    local low = P.bitcast(P.chop(P.select(large, x - 2.0 ^ 31, x), i32), t)
    return P.select(large, low ~ 1 << 31, low)
  end
  local whole = P.trunc(P.convert(x, f64))
  local function low_bits(y) return P.bitcast(y + 1.5 * 2.0 ^ 52, u64) end
  if t.bits == 32 then return P.convert(low_bits(whole), t) end
  local high = P.floor(whole * 2.0 ^ -32)
  return P.bitcast(low_bits(high) << 32 | low_bits(whole - high * 2.0 ^ 32) & 0xffffffff, t)
end

---@param x Node
---@param t Type
---@return Node
function conversions.convert(x, t)
  local from = x.type
  if from == named.bool then return P.ne(P.bitcast(x, named.u8), 0) end
  if t == named.bool then return P.bitcast(P.convert(x, named.u8), t) end
  if from.is_storage and from.bits == 8 then
    return P.native("convert.f16", widen_as_half(x), widen_small(x))
  end
  if from.is_storage then return widen_small(x) end
  if t.is_storage then return from == f32 and narrow_small(x, t) or P.convert(odd_f32(x), t) end
  if from.is_float then return saturate(x, t) end
  if t.is_float then return integer_to_float(x, t) end
  local halfway = t.bits > from.bits and from.bits * 2 or from.bits // 2
  assert(halfway ~= t.bits, "a target must convert between neighbouring integer widths")
  return P.convert(P.convert(x, types.integer(halfway, from.is_signed)), t)
end

return conversions
