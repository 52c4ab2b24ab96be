-- The types of the IR: every dtype, and a mask type for each width.
local constants = require "constants"

---@class Type
---@field name string
---@field bits integer
---@field bytes integer
---@field c string the C type of one element in memory
---@field code integer? its number in `wick_dtype`; masks have none
---@field compute Type what arithmetic on it is done in: itself, unless it is a storage type
---@field is_float boolean?
---@field is_integer boolean?
---@field is_signed boolean?
---@field is_mask boolean?
---@field is_storage boolean? held as plain bits, and only ever converted
---@field exponent_bits integer
---@field mantissa_bits integer
---@field finite_only boolean? it has no infinities, and one NaN for each sign
---@field lowest number
---@field highest number for u64 this wraps to -1, as Lua's integers are signed

local types = {}

---@type table<string, Type>
local named = {}
---@type Type[] the dtypes
local dtypes = {}

local Type = { __tostring = function(t) return t.name end }

---@param t table
---@return Type
local function define(t)
  t.bytes, t.compute = t.bits // 8, t.compute or t
  named[t.name] = setmetatable(t, Type)
  if not t.is_mask then
    dtypes[#dtypes + 1] = t
    t.code = constants["WICK_" .. t.name:upper()]
  end
  return t
end

---@param name string
---@param exponent integer
---@param mantissa integer
---@param c string? nil for a storage type
---@return table
local function float(name, exponent, mantissa, c)
  local bits = 1 + exponent + mantissa
  local highest = (2 - 2.0 ^ -mantissa) * 2.0 ^ ((1 << exponent - 1) - 1)
  return {
    name = name,
    bits = bits,
    c = c or ("uint%d_t"):format(bits),
    is_float = true,
    is_signed = true,
    is_storage = not c,
    exponent_bits = exponent,
    mantissa_bits = mantissa,
    lowest = -highest,
    highest = highest,
  }
end

types.widths = { 8, 16, 32, 64 }

for _, bits in ipairs(types.widths) do
  define { name = "m" .. bits, bits = bits, c = "bool", is_mask = true }
end
define {
  name = "bool",
  bits = 8,
  c = "uint8_t",
  is_storage = true,
  compute = named.m8,
  lowest = 0,
  highest = 1,
}
for _, bits in ipairs(types.widths) do
  define {
    name = "u" .. bits,
    bits = bits,
    c = ("uint%d_t"):format(bits),
    is_integer = true,
    lowest = 0,
    highest = (1 << bits) - 1,
  }
  define {
    name = "i" .. bits,
    bits = bits,
    c = ("int%d_t"):format(bits),
    is_integer = true,
    is_signed = true,
    lowest = -1 << bits - 1,
    highest = (1 << bits - 1) - 1,
  }
end
define(float("f16", 5, 10))
define(float("bf16", 8, 7))
define(float("f32", 8, 23, "float"))
define(float("f64", 11, 52, "double"))
define(float("f8e4m3", 4, 3))
define(float("f8e5m2", 5, 2))
named.f8e4m3.finite_only, named.f8e4m3.lowest, named.f8e4m3.highest = true, -448.0, 448.0
for _, t in ipairs(dtypes) do
  if t.is_float and t.is_storage then t.compute = named.f32 end
end

types.named, types.dtypes = named, dtypes

---@param bits integer
---@return Type
function types.mask(bits) return named["m" .. bits] end

---@param bits integer
---@param signed boolean?
---@return Type
function types.integer(bits, signed) return named[(signed and "i" or "u") .. bits] end

--- The dtypes that pass a test, in a fixed order.
---@param test fun(t: Type): any
---@return Type[]
function types.matching(test)
  local chosen = {}
  for _, t in ipairs(dtypes) do
    chosen[#chosen + 1] = test(t) and t or nil
  end
  return chosen
end

---@param x any
---@return boolean
function types.is_type(x) return getmetatable(x) == Type end

--- An integer as type `t` would hold it.
---@param t Type
---@param value integer
---@return integer
function types.wrap(t, value)
  local low = value & (1 << t.bits) - 1
  if t.is_signed and t.bits < 64 and low > t.highest then return low - (1 << t.bits) end
  return low
end

--- The nearest number that a float type holds, to even. Past its range, that is an infinity.
---@param t Type
---@param value number
---@return number
function types.round(t, value)
  if t.bits == 64 or value ~= value then return value end
  local size = math.min(math.abs(value * 1.0), 2 * t.highest)
  local exponent = (string.unpack("<i8", string.pack("<d", size)) >> 52) - 1023
  local last_place = math.max(exponent, 2 - (1 << t.exponent_bits - 1)) - t.mantissa_bits
  local shifter = 2.0 ^ (52 + last_place)
  size = size + shifter - shifter
  return (size > t.highest and math.huge or size) * (value < 0 and -1 or 1)
end

return types
