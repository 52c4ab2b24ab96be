-- Graphs from the gathered bits of a format's fields to what they stand for, on any device.
local P = require "ir.primitives"
local field = require "formats.field"
local gather = require "formats.gather"
local types = require "ir.types"

local named = types.named
local f32, i32, u8, u32 = named.f32, named.i32, named.u8, named.u32

local values = {}

--- Adds a number to each byte of a word, with no carries.
---@param word Node
---@param amount integer
---@return Node
function values.add_to_bytes(word, amount)
  return amount == 0 and word or P.bitcast(P.bitcast(word, u8) + amount, u32)
end

--- From the bits of four codes to their entries of a short table less `least`, a byte each.
---@param given number[]
---@param least integer
---@param bits Node
---@return Node
function values.entries(given, least, bits)
  local entries = {}
  for i = 1, 16 do
    entries[i] = given[(i - 1) % #given + 1] - least
  end
  return P.lookup_bytes(bits, entries)
end

--- The same for their levels. Where those are floats, the codes stand for them.
---@param format Format
---@param least integer
---@param bits Node
---@return Node
function values.levels(format, least, bits)
  if format.has_float_levels then return bits end
  if format.table then return values.entries(format.table, least, bits) end
  -- Flipping its sign bit makes a code count from its lowest. To add 128 is also to flip a bit.
  local flips = format.codes[0].is_signed and 1 << format.code_bits - 1 or 0
  local amount = format.lowest - least & 0xff
  if amount == 128 then
    flips, amount = flips ~ 128, 0
  end
  return values.add_to_bytes(flips == 0 and bits or bits ~ flips * gather.EACH_BYTE, amount)
end

---@param x Field
---@param bits Node
---@return Node i32
function values.integer(x, bits)
  local spare = x.is_signed and 32 - #x.bits or 0
  return (P.bitcast(bits, i32) << spare >> spare) * x.step + x.offset
end

---@param real Real
---@param bits Node a u32, or as wide as the float
---@return Node f32
function values.real(real, bits)
  local t = real.dtype
  local size
  if t and t.exponent_bits == f32.exponent_bits then
    size = P.bitcast(P.convert(bits, u32) << 32 - t.bits, f32)
  elseif t then
    size = P.convert(P.bitcast(P.convert(bits, types.integer(t.bits)), t), f32)
  else
    local power = values.integer(real.field, P.convert(bits, u32))
    local is_normal = field.range(real.field) >= -126
    size = is_normal and P.bitcast(power + 127 << 23, f32) or P.scale(1, P.convert(power, f32))
  end
  return real.multiple == -1 and -size or size * real.multiple
end

--- A scale or a bias, for one group.
---@param of Coefficient
---@param source PanelSource
---@param group Index
---@param v Index
---@return Node
function values.coefficient(of, source, group, v)
  local real = source.real(of, group, v)
  return of.factors and real * P.convert(source.factor(of, group, v), f32) or real
end

--- What is taken from an element of a group: its zero, if it has its own, or else its bias.
---@param format Format
---@param source PanelSource
---@param ... Index the group and the vector
---@return Node? f32
function values.offset(format, source, ...)
  local bias = format.bias
  if bias and bias.is_zero then return P.convert(source.factor(bias, ...), f32) end
  return bias and values.coefficient(bias, source, ...)
end

--- The level that one byte of `values.levels` stands for.
---@param format Format
---@param byte Node i8, or an i32 that has its sign
---@return Node f32
function values.level(format, byte)
  local t = format.level_dtype
  if t then return P.convert(P.bitcast(P.convert(byte, named.i8), t), f32) end
  byte = P.convert(byte, i32)
  return format.has_float_levels and P.lookup(byte, f32, format.table) or P.convert(byte, f32)
end

--- The very float that an element of such a group decodes to.
---@param format Format
---@param level Node f32
---@param ... any the source, group and vector
---@return Node
function values.element(format, level, ...)
  local scale, offset = values.coefficient(format.scale, ...), values.offset(format, ...)
  if offset and format.bias.is_zero then return (level - offset) * scale end
  return offset and level * scale - offset or level * scale
end

return values
