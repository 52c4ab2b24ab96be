-- Graphs from the gathered bits of a format's fields to what they stand for, on any device.
local P = require "ir.primitives"
local field = require "formats.field"
local gather = require "formats.gather"
local types = require "ir.types"

local named = types.named
local f32, i32, u8, u16, u32 = named.f32, named.i32, named.u8, named.u16, named.u32

local values = {}

--- Adds a number to each byte of a word, with no carries.
---@param word Node
---@param amount integer
---@return Node
function values.add_to_bytes(word, amount)
  return amount == 0 and word or P.bitcast(P.bitcast(word, u8) + amount, u32)
end

--- From the bits of four codes to their levels less `least`, a byte each.
---@param format Format
---@param least integer
---@param bits Node
---@return Node
function values.levels(format, least, bits)
  if format.table then
    local entries = {}
    for i = 1, 16 do
      entries[i] = (format.table[i] or least) - least
    end
    return P.lookup_bytes(bits, entries)
  end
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
  return (P.bitcast(bits, i32) << spare >> spare) + x.offset
end

---@param real Real
---@param bits Node a u32, or as wide as the float
---@return Node f32
function values.real(real, bits)
  local t = real.dtype
  local size
  if t == named.f16 then
    size = P.convert(P.bitcast(P.convert(bits, u16), named.f16), f32)
  elseif t then
    size = P.bitcast(P.convert(bits, u32) << 32 - t.bits, f32)
  else
    local power = values.integer(real.field, P.convert(bits, u32))
    local is_normal = field.range(real.field) >= -126
    size = is_normal and P.bitcast(power + 127 << 23, f32) or P.scale(1, P.convert(power, f32))
  end
  return real.is_negated and -size or size
end

--- A scale or a bias, for one group.
---@param of Coefficient
---@param source PanelSource
---@param group Index
---@param v Index
---@return Node
function values.coefficient(of, source, group, v)
  local real = source.real(of, v)
  return of.factors and real * P.convert(source.factor(of, group, v), f32) or real
end

--- The very float that an element of such a group decodes to.
---@param format Format
---@param level Node i32
---@param ... any the source, group and vector
---@return Node
function values.element(format, level, ...)
  local product = P.convert(level, f32) * values.coefficient(format.scale, ...)
  return format.bias and product - values.coefficient(format.bias, ...) or product
end

return values
